"""`remove` and `mask`, on payloads with no JSON text. A trail is the keys that lead to a value."""

import re

from tests.engine.reference.operators import unveil
from tests.engine.reference.values import keys_of, kind_of


def leads_to(keys, trail):
    if not keys:
        return not trail
    if keys[0] == "**":
        return any(leads_to(keys[1:], trail[skipped:]) for skipped in range(len(trail) + 1))
    return bool(trail) and keys[0] in ("*", trail[0]) and leads_to(keys[1:], trail[1:])


def is_luhn(digits):
    doubled = "".join(str(int(digit) * (1 + at % 2)) for at, digit in enumerate(reversed(digits)))
    return sum(map(int, doubled)) % 10 == 0


def targets(text, mask):
    """Checksums are Luhn's, on one run of digits."""
    group = mask.get("group", 0)
    found = [each for each in re.finditer(mask["pattern"], text) if each[group]]
    return [each.span(group) for each in found if "checksum" not in mask or is_luhn(each[group])]


def spans(text, mask):
    """Of the matches in the text, and of those without its disguises. A letter owns the invisible ones after it."""
    letters = list(re.finditer("(?s).[\u00ad\u200b\ufe0f]*", text))
    owners = [letter for letter in letters for _ in unveil(letter[0])]
    hidden = [(owners[start].start(), owners[end - 1].end()) for start, end in targets(unveil(text), mask)]
    return [(*span, mask.get("with", "[masked]")) for span in targets(text, mask) + hidden]


def shares(lines, at, masks):
    """The parts of one line that are found in all the lines as one text."""
    offset = sum(len(line) + 1 for line in lines[:at])
    found = [span for mask in masks if mask.get("lines") for span in spans("\n".join(lines), mask)]
    cut = [(max(start - offset, 0), min(end - offset, len(lines[at])), text) for start, end, text in found]
    return [span for span in cut if span[0] < span[1]]


def masked(text, masks, more=()):
    found = [*more, *(span for mask in masks for span in spans(text, mask))]
    result, done = "", 0
    for start, end, replacement in sorted(found, key=lambda each: (each[0], -each[1], each[2])):
        result += text[done:start] + replacement if start >= done else ""
        done = max(done, end)
    return result + text[done:]


def filtered(value, removes, masks, trail):
    """The trail starts with the name of the side."""
    here = [mask for mask in masks if leads_to([*keys_of(mask["field"]), "**"], trail)]
    names = [name for key in trail[1:][-1:] for name in (key, unveil(key))]
    here = [mask for mask in here if "key" not in mask or any(re.search(mask["key"], name) for name in names)]
    if isinstance(value, str):
        return masked(value, here)
    if kind_of(value) == "number":
        named = [mask for mask in here if "key" in mask or keys_of(mask["field"])[1:][-1:] not in ([], ["**"])]
        return value if masked(str(value), named) == str(value) else masked(str(value), named)
    if isinstance(value, list):
        if len(value) > 1 and all(isinstance(item, str) for item in value):
            return [masked(item, here, shares(value, at, here)) for at, item in enumerate(value)]
        return [filtered(item, removes, masks, trail) for item in value]
    if not isinstance(value, dict):
        return value
    here = [mask for mask in here if "key" not in mask]
    kept = [key for key in value if not any(leads_to(keys_of(path), [*trail, key]) for path in removes)]
    unchanged, result = [key for key in kept if masked(key, here) == key], {}
    for key in kept:
        names = [masked(key, here), *(f"{masked(key, here)} ({number})" for number in range(2, len(kept) + 2))]
        name = key if key in unchanged else next(each for each in names if each not in [*unchanged, *result])
        result[name] = filtered(value[key], removes, masks, [*trail, key])
    return result
