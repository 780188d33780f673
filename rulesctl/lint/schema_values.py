"""The cause and the fix, for a value that a schema refuses."""

import json
from typing import Any

from rulesctl.language.suggestions import did_you_mean
from rulesctl.lint.lookalikes import as_computed, meant_expression
from rulesctl.lint.shapes import TYPE_OF, TYPE_WORDS
from rulesctl.lint.synonyms import meant
from rulesctl.model.wording import count_of

_BOUNDS = {"minimum": "at least", "maximum": "at most", "exclusiveMinimum": "above"}
_WANTED = TYPE_WORDS | {"integer": "a whole number"}
_SIZES = {"Items": "item", "Length": "character", "Properties": "key"}


def subject_of(error: Any) -> str:
    if "propertyNames" in error.schema_path:
        return f"The key `{error.instance[:80]}`"
    names = [part for part in error.path if isinstance(part, str)]
    if not names:
        return "This document"
    return f"`{names[-1][:80]}`" if isinstance(error.path[-1], str) else f"This item of `{names[-1]}`"


def bad_value(error: Any, spelling: str | None) -> tuple[str, str, str]:
    """The code, the cause and the fix. `spelling` is the value as it was typed, if that was without quotes."""
    subject, keyword, wanted, value = subject_of(error), error.validator, error.validator_value, error.instance
    shown = (spelling or (value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)))[:80]
    if keyword == "type":
        return "value-type", *_wrong_type(error, shown, is_quoted=isinstance(value, str) and spelling is None)
    if keyword == "format":
        cause, fix = str(error.cause).rsplit("\n", 1)
        what = "pattern" if wanted == "re2" else "path"
        return what, f"`{shown}` is not a valid {what}: {cause}.", fix
    if keyword == "oneOf" and len(given := [key for each in wanted for key in each["required"] if key in value]) > 1:
        message = f"{subject} has both `{given[0]}` and `{given[1]}`, and takes one operator."
        return "bad-value", message, "Write a condition for each, under `all:` or `any:`."
    if "errorMessage" in error.schema and keyword != "maxLength":
        cause, fix = error.schema["errorMessage"].split("\n")
        return "bad-value", f"{subject} {cause}.", fix
    if keyword in ("enum", "const"):
        choices = [
            each if isinstance(each, str) else json.dumps(each) for each in (wanted if keyword == "enum" else [wanted])
        ]
        close = meant(shown, choices)
        message = f"{subject} can't be `{shown}`" + did_you_mean(close)
        return "bad-value", message, f"Write {'one of: ' if len(choices) > 1 else ''}{', '.join(choices)}."
    if keyword in _BOUNDS:
        return "bad-value", f"{subject} can't be {shown}.", f"Write a number that is {_BOUNDS[keyword]} {wanted}."
    if keyword[3:] in _SIZES:
        size = count_of(wanted, _SIZES[keyword[3:]])
        if keyword.startswith("min"):
            fix = f"Add {_keys(error.schema)}." if keyword == "minProperties" else "Add what is missing."
            return "bad-value", f"{subject} needs at least {size}.", fix
        return "bad-value", f"{subject} takes at most {size}.", "Shorten it."
    return "bad-value", f"{subject} lists the same thing twice.", "Remove one."


def _keys(schema: dict[str, Any]) -> str:
    """What a mapping of this schema holds."""
    if "if" in schema and "properties" not in schema:
        return "one condition, such as {field: input.amount, greaterThan: 100}"
    if required := schema.get("required"):
        return " and ".join(f"`{key}:`" for key in required)
    return " or ".join(f"`{key}:`" for key in schema.get("properties", ())) or "keys and their values"


def _wrong_type(error: Any, shown: str, is_quoted: bool) -> tuple[str, str]:
    subject, found = subject_of(error), TYPE_OF.get(type(error.instance), "null")
    wanted = [error.validator_value] if isinstance(error.validator_value, str) else error.validator_value
    *others, last = [_WANTED[name] for name in wanted if name != "null"]
    expected = f"{', '.join(others)}{',' * (len(others) > 1)} or {last}" if others else last
    fix = f"Write a mapping with {_keys(error.schema)}." if "object" in wanted else f"Write {expected}."
    if found == "null":
        fix = "Write one. Quote text that starts with `#` or is `null`." if "string" in wanted else fix
        return f"{subject} has no value; it must be {expected}.", fix
    if found in ("array", "object"):
        fix = "Write a list, each item after `- `." if wanted == ["array"] else fix
        fix += " Quote text that starts with `[` or `{`, or holds `: `." if "string" in wanted else ""
        return f"{subject} must be {expected}, not {TYPE_WORDS[found]}.", fix
    message = f"{subject} must be {expected}, but `{shown}` reads as {TYPE_WORDS[found]}."
    if "integer" in wanted and "string" not in wanted:
        return f"{subject} must be {expected}, not `{shown}`{' in quotes' * is_quoted}.", "Write plain digits."
    if "string" in wanted:
        return f"{message[:-1]}; quote it.", f'Put it in quotes: "{shown}".'
    if is_quoted and ("number" in wanted or "boolean" in wanted):
        message = f"{subject} must be {expected}, but in quotes `{shown}` is text."
    if "number" in wanted and "array" in wanted and (expression := meant_expression(shown)):
        return message, f"To compare with what it names, write `{as_computed(expression)}`."
    if "number" in wanted:
        return message, "Write plain digits, such as 1500 or 0.5: no quotes, separators, units or leading zero."
    return message, f"Write it as a list: [{shown}]." if "array" in wanted else fix
