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


def spans(text, pattern):
    """Of the matches in the text, and of those without its disguises. A letter owns the invisible ones after it."""
    letters = list(re.finditer("(?s).[\u00ad\u200b\ufe0f]*", text))
    owners = [letter for letter in letters for _ in unveil(letter[0])]
    hidden = [
        (owners[each.start()].start(), owners[each.end() - 1].end()) for each in re.finditer(pattern, unveil(text))
    ]
    return [each.span() for each in re.finditer(pattern, text)] + hidden


def masked(text, masks):
    found = [(*span, mask.get("with", "[masked]")) for mask in masks for span in spans(text, mask["pattern"])]
    result, done = "", 0
    for start, end, replacement in sorted(found, key=lambda each: (each[0], -each[1], each[2])):
        result += text[done:start] + replacement if start >= done else ""
        done = max(done, end)
    return result + text[done:]


def filtered(value, removes, masks, trail):
    """The trail starts with the name of the side."""
    here = [mask for mask in masks if leads_to([*keys_of(mask["field"]), "**"], trail)]
    if isinstance(value, str):
        return masked(value, here)
    if kind_of(value) == "number":
        named = [mask for mask in here if keys_of(mask["field"])[1:][-1:] not in ([], ["**"])]
        return value if masked(str(value), named) == str(value) else masked(str(value), named)
    if isinstance(value, list):
        return [filtered(item, removes, masks, trail) for item in value]
    if not isinstance(value, dict):
        return value
    kept = [key for key in value if not any(leads_to(keys_of(path), [*trail, key]) for path in removes)]
    unchanged, result = [key for key in kept if masked(key, here) == key], {}
    for key in kept:
        names = [masked(key, here), *(f"{masked(key, here)} ({number})" for number in range(2, len(kept) + 2))]
        name = key if key in unchanged else next(each for each in names if each not in [*unchanged, *result])
        result[name] = filtered(value[key], removes, masks, [*trail, key])
    return result
