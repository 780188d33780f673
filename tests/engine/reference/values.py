"""Following paths, into JSON text too, and reading what is at their ends."""

import json
import re

MISSING, BROKEN = object(), object()


def keys_of(path):
    return [key for key in path.replace("[*]", "").split(".") if key]


def parse(text, start):
    """The JSON value there and its end, or BROKEN and how far it was JSON."""
    try:
        return json.JSONDecoder(strict=False).raw_decode(text, start)
    except json.JSONDecodeError as error:
        return BROKEN, len(text) if "Unterminated" in error.msg else error.pos


def pieces(text):
    """The JSON in a text, with BROKEN for what is broken, and the words beside it."""
    found, rest = [], text.strip()
    while rest[:1] in ("{", "[", '"'):
        value, end = parse(rest, 0)
        if value is BROKEN or (isinstance(value, str) and enter(value) is value):
            break
        found, rest = [*found, value], rest[end:].strip()
    if re.match(r"""[\s\[]*\{\s*(["']|\w*(:|$))""", rest):
        return [*found, BROKEN], ""
    if rest and "{" not in text.strip().removesuffix(rest):
        found, rest = [], text
    words, at = "", 0
    while at < len(rest):
        opens = re.match(r'[\[\s]*\{\s*"[^"]*":|"\[*\{\\+"', rest[at:]) and not rest[at].isspace()
        value, end = parse(rest, at) if opens else (BROKEN, 0)
        if value is not BROKEN:
            found, at = [*found, value], end
        elif end == len(rest) and not re.search("[{}]", words):
            return [*found, BROKEN], words
        else:
            words, at = words + rest[at], at + 1
    return found, words


def enter(value):
    if not isinstance(value, str):
        return value
    found = [enter(each) for each in pieces(value)[0]]
    return BROKEN if BROKEN in found else value if not found else found[0] if len(found) == 1 else found


def is_all_json(text):
    found, words = pieces(text)
    return bool(found) and not words and all(is_all_json(each) for each in found if isinstance(each, str))


def hides(value, keys):
    """Whether the keys may lead into a Python `repr` among words."""
    if not isinstance(value, str):
        return False
    found, words = pieces(value)
    loose, named = re.findall(r"'(\w)': \d", words), [key for key in keys if "*" not in key]
    first = next(key for key in keys if key != "**")
    here = (first in loose or (first == "*" and loose)) and all(key in value for key in named)
    return here or any(hides(each, keys) for each in found)


def walk(value, keys):
    if not keys:
        return [value]
    value, key = BROKEN if hides(value, keys) else enter(value), keys[0]
    if value is BROKEN:
        return [BROKEN]
    if isinstance(value, list):
        return [found for item in value for found in walk(item, keys)] or [MISSING]
    if not isinstance(value, dict):
        return [MISSING]
    if key == "**":
        return walk(value, keys[1:]) + [found for item in value.values() for found in walk(item, keys)]
    children = list(value.values()) if key == "*" else [value.get(key, MISSING)]
    return [found for child in children for found in walk(child, keys[1:])] or [MISSING]


def at(value, keys):
    found = walk(value, keys)
    return ([each for each in found if each is not MISSING] or [MISSING]) if "**" in keys else found


def flatten(values):
    return [each for value in values for each in (flatten(value) if isinstance(value, list) and value else [value])]


def scalars(value):
    if isinstance(value, dict | list):
        return [each for item in (value.values() if isinstance(value, dict) else value) for each in scalars(item)]
    return [value, *(scalars(held_by(value)) if isinstance(value, str) else [])]


def held_by(text):
    return [each for each in pieces(text)[0] if each is not BROKEN]


def kind_of(value):
    return {bool: "boolean", int: "number", float: "number", str: "word"}.get(type(value))


def is_empty(value):
    return value is MISSING or value is None or value in ("", [], {})


def read(value, kind):
    if value is BROKEN:
        return [BROKEN]
    if kind == "empty":
        return [is_empty(value)]
    if value is MISSING or value is None or value == []:
        return []
    if kind == "word":
        inside = scalars(value) if isinstance(value, dict) else [value]
        return [each if isinstance(each, str) else json.dumps(each) for each in inside if each is not None]
    if isinstance(value, str) and kind == "boolean":
        return [{"true": True, "false": False}.get(value.lower(), BROKEN)]
    if isinstance(value, str) and re.fullmatch(r"-?(0|[1-9]\d*)(\.\d+)?([eE][-+]?\d+)?", value, re.ASCII):
        return [json.loads(value)]
    return [value if kind_of(value) == kind and value == value else BROKEN]


def inside(value, kind):
    """The values that a text at the end of a path gives as the JSON that it holds."""
    if not isinstance(value, str) or kind not in ("word", "empty"):
        return []
    if kind == "word":
        return read({"": held_by(value)}, kind)
    if value == "null":
        return [True]
    found = flatten([enter(value)]) if is_all_json(value) and enter(value) is not BROKEN else []
    return [each for item in found for each in [is_empty(item), *inside(item, kind)]]


def everything(side, kind):
    whole = enter(side)
    if whole is BROKEN and kind in ("number", "boolean"):
        return [BROKEN]
    whole = side if whole is BROKEN or (isinstance(side, str) and not is_all_json(side)) else whole
    if kind == "empty":
        return [True] if is_empty(whole) else [each == "" for each in scalars(whole) if isinstance(each, str)]
    return [each if each == each else BROKEN for each in scalars(whole) if kind_of(each) == kind]
