"""The meaning of rules, written plainly from docs/conditions.md. It shares no code with rulesctl.

It reads documents rather than the model, so it checks the conversion too. None is unknown.
"""

import json
import operator
import re
import unicodedata

MISSING, BROKEN = object(), object()
NEGATIONS = {
    "doesNotContain": "contains",
    "doesNotEqual": "equals",
    "doesNotStartWith": "startsWith",
    "doesNotEndWith": "endsWith",
}


def either(truths):
    truths = list(truths)
    return True if True in truths else None if None in truths else False


def opposite(truth):
    return None if truth is None else not truth


def both(truths):
    return opposite(either(map(opposite, truths)))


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


def named(found, kind, name, wanted, quantifier):
    """What the comparison says of each value at the end of a named path."""
    truths = []
    for value in flatten(found):
        as_text = [compare(name, each, wanted) for each in read(value, kind)]
        if held := inside(value, kind):
            as_held = quantify([compare(name, each, wanted) for each in held], quantifier)
            positive = name not in (*NEGATIONS, "isNotEmpty")
            text_decides = as_text == [positive] if positive != (quantifier == "every") else not is_all_json(value)
            as_text = as_text if text_decides or as_text == [as_held] else [None]
        truths += as_text
    return truths


def everything(side, kind):
    whole = enter(side)
    if whole is BROKEN and kind in ("number", "boolean"):
        return [BROKEN]
    whole = side if whole is BROKEN or (isinstance(side, str) and not is_all_json(side)) else whole
    if kind == "empty":
        return [True] if is_empty(whole) else [each == "" for each in scalars(whole) if isinstance(each, str)]
    return [each if each == each else BROKEN for each in scalars(whole) if kind_of(each) == kind]


def unveil(text):
    visible = [each for each in text if unicodedata.category(each) != "Cf" and each != "\ufe0f"]
    return unicodedata.normalize("NFKC", "".join(visible))


def clean(text):
    return unicodedata.normalize("NFKC", unveil(text).casefold()).casefold()


def matches(text, pattern):
    # In RE2, `$` is the very end, `\b` is ASCII, and `\z` is Python's `\Z`.
    search = re.compile(pattern.replace("$", r"\Z").replace(r"\z", r"\Z"), re.ASCII).search
    return bool(search(text)) if bool(search(text)) == bool(search(unveil(text))) else None


def contains(text, needle):
    return needle.casefold() in text.casefold() or (clean(needle) != "" and clean(needle) in clean(text))


COMPARE = {
    "equals": operator.eq,
    "greaterThan": operator.gt,
    "greaterThanOrEqual": operator.ge,
    "lessThan": operator.lt,
    "lessThanOrEqual": operator.le,
    "startsWith": str.startswith,
    "endsWith": str.endswith,
    "contains": contains,
    "matchesRegex": matches,
}


def compare(name, value, wanted):
    if value is BROKEN:
        return None
    if name in ("isEmpty", "isNotEmpty"):
        return value == (name == "isEmpty")
    found = either(COMPARE[NEGATIONS.get(name, name)](value, each) for each in wanted)
    return opposite(found) if name in NEGATIONS else found


def quantify(truths, quantifier):
    return either(truths) if quantifier != "every" else bool(truths) and both(truths)


def keys_of(path):
    return [key for key in path.replace("[*]", "").split(".") if key]


def holds(condition, roots, element=MISSING):
    """A `match` check."""
    if "all" in condition or "any" in condition:
        combine, parts = (both, condition["all"]) if "all" in condition else (either, condition["any"])
        return combine(holds(part, roots, element) for part in parts)
    if "not" in condition:
        return opposite(holds(condition["not"], roots, element))
    if "always" in condition:
        return True
    [name] = condition.keys() - {"type", "field", "count", "where", "quantifier"}
    wanted = condition[name] if isinstance(condition[name], list) else [condition[name]]
    keys = keys_of(condition.get("field") or condition["count"])
    start, keys = (roots[keys[0]], keys[1:]) if element is MISSING else (element, keys)
    if "count" in condition:
        return quantify([count(each, condition, name, wanted) for each in at(start, keys)], condition.get("quantifier"))
    kind = "empty" if name.startswith("is") else kind_of(wanted[0])
    if keys or element is not MISSING:
        truths = named(at(start, keys), kind, name, wanted, condition.get("quantifier"))
    else:
        truths = [compare(name, value, wanted) for value in everything(start, kind)]
    return quantify(truths, condition.get("quantifier"))


def count(found, condition, name, wanted):
    elements = [] if found is MISSING or found is None else enter(found)
    if not isinstance(elements, list):
        return None
    truths = [holds(condition.get("where", {"always": True}), None, element) for element in elements]
    possible = {compare(name, truths.count(True) + extra, wanted) for extra in range(truths.count(None) + 1)}
    return possible.pop() if len(possible) == 1 else None


def rule_fires(rule, phase, input, output):
    if rule["when"] not in (phase, "both"):
        return False
    roots = {"input": input, "output": output, "payload": input if phase == "before" else output}
    return holds(rule["check"], roots) is not False


def guardrail_fires(guardrail, phase, input, output):
    rules = guardrail["rules"]
    always = {rule["applyTo"] for rule in rules if "applyTo" in rule}
    compared = [rule for rule in rules if "applyTo" not in rule]
    fields = [field for rule in compared for field in rule["fieldSelector"].get("fields", [])]
    selects_all = any("fields" not in rule["fieldSelector"] for rule in compared)
    after_only = "output" in always or any(field["source"] == "output" for field in fields)
    after_too = "input" not in always and (selects_all or "inputAndOutput" in always)
    if not (not after_only if phase == "before" else after_only or after_too):
        return False
    sides = [input, output] if after_only else [input if phase == "before" else output]
    truths = []
    for rule in compared:
        kind = "empty" if rule["operator"].startswith("is") else rule["$ruleType"]
        name, wanted, quantifier = rule["operator"], [rule.get("value")], rule.get("quantifier")
        selections = [
            named(at(side, keys_of(field["path"])), kind, name, wanted, quantifier)
            for field in rule["fieldSelector"].get("fields", [])
            for side in [input if field["source"] == "input" else output]
        ]
        everywhere = [compare(name, value, wanted) for side in sides for value in everything(side, kind)]
        truths += [quantify(verdicts, quantifier) for verdicts in selections or [everywhere]]
    return both(truths) is not False


def fires(document, phase, input, output):
    return (guardrail_fires if "rules" in document else rule_fires)(document, phase, input, output)


def without(value, keys):
    """The value with a path removed, where no JSON text is on the way."""
    if isinstance(value, list):
        return [without(item, keys) for item in value]
    if not isinstance(value, dict):
        return value
    if keys[0] == "**":
        return {key: without(item, keys) for key, item in without(value, keys[1:]).items()}
    hit = {key for key in value if keys[0] in (key, "*")}
    return {
        key: without(item, keys[1:]) if key in hit else item
        for key, item in value.items()
        if keys[1:] or key not in hit
    }
