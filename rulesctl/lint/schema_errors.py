"""Schema failures, said in the author's words: one finding for each slip."""

from collections.abc import Iterator
from functools import cache, partial
from itertools import islice
from typing import Any, get_args

from jsonschema import Draft202012Validator, FormatChecker

from rulesctl.language.comparisons import Operator
from rulesctl.language.suggestions import did_you_mean
from rulesctl.lint.findings import spelling_at
from rulesctl.lint.schema_values import bad_value, subject_of
from rulesctl.lint.synonyms import meant
from rulesctl.source.document import Document
from rulesctl.source.files import SourceFile
from rulesctl.source.problems import Pointer, Problem
from rulesctl.source.schema_grammar import FORMS
from rulesctl.source.schemas import FORMATS, schema

_MOST_ERRORS = 200  # for one document
_OPERATORS = get_args(Operator)


def _check_format(name: str, value: Any) -> bool:
    if isinstance(value, str):
        FORMATS[name](value)
    return True


@cache
def slow_validator(kind: str) -> Draft202012Validator:
    formats = FormatChecker(formats=())
    for name in FORMATS:
        formats.checks(name, raises=ValueError)(partial(_check_format, name))
    return Draft202012Validator(schema(kind), format_checker=formats)


def explain(document: Document, file: SourceFile) -> list[Problem]:
    errors = list(islice(slow_validator(document.kind).iter_errors(document.data), _MOST_ERRORS))
    # A misspelt key is not also reported as missing, nor a wrong type as anything else.
    intended = {(tuple(error.path), close) for error in errors for _, close in _unknown_keys(error)}
    slipped = {path for path, _ in intended}
    mistyped = {tuple(error.path): error for error in reversed(errors) if error.validator == "type"}
    if {((), "remove"), ((), "mask")} & intended:
        intended |= {((), "severity"), ((), "check")}
    problems: list[Problem] = []
    for error in errors:
        path = tuple(error.path)
        at = document.at + path
        if mistyped.get(path, error) is not error:
            continue
        if error.validator == "additionalProperties" and (listed := _list_without_brackets(error, at)):
            problems.append(listed)
        elif error.validator == "additionalProperties":
            unknown = _unknown_keys(error)
            problems += (_unknown_key(error, key, close, at, document) for key, close in unknown)
        elif error.validator == "required":
            missing = [key for key in error.validator_value if key not in error.instance]
            problems += (_missing_key(error, key, at, document) for key in missing if (path, key) not in intended)
        elif "propertyNames" in error.schema_path:
            problems.append(Problem(*bad_value(error, None), (*at, error.instance), on_key=True))
        elif path not in slipped or error.validator not in ("oneOf", "not"):
            problems.append(Problem(*bad_value(error, spelling_at(file, at)), at))
    # Should the two validators ever differ, the document must still not be dropped in silence.
    fallback = Problem("bad-value", "This document does not fit its schema.", "Look for odd characters.", document.at)
    return problems or [fallback]


def _unknown_keys(error: Any) -> Iterator[tuple[str, str | None]]:
    if error.validator == "additionalProperties":
        allowed, given = error.schema["properties"], error.instance
        unused = [key for key in allowed if key not in given]
        unknown = (key for key in given if key not in allowed and not (key == "value" and _spells_operator(error)))
        yield from ((key, None if key in _OPERATORS else meant(key, unused)) for key in islice(unknown, _MOST_ERRORS))


def _list_without_brackets(error: Any, at: Pointer) -> Problem | None:
    """Reports a list that lacks its brackets. In `{equals: admin, root}`, YAML reads `root` as a key with no value."""
    given = error.instance
    strays = [key for key in given if key not in error.schema["properties"]]
    before = list(given)[max(list(given).index(strays[0]) - 1, 0)]
    is_text = before in _OPERATORS and isinstance(given[before], str)
    if not is_text or any(given[key] is not None for key in strays):
        return None
    text = ", ".join([given[before], *strays])[:200]
    message = f"`{strays[0][:80]}` is not a key here, and inside {{ }} a comma ends a value."
    fix = f'For several values write `{before}: [{text}]`, and for one text `"{text}"`.'
    return Problem("unknown-key", message, fix, (*at, strays[0]), on_key=True)


def _spells_operator(error: Any) -> bool:
    """Whether a Rule's leaf is written as a guardrail's would be."""
    return "operator" in error.instance and "equals" in error.schema["properties"]


def _unknown_key(error: Any, key: str, close: str | None, at: Pointer, document: Document) -> Problem:
    allowed, given = error.schema["properties"], error.instance
    message = f"`{key[:80]}` is not a key here" + did_you_mean(close)
    empty = next((name for name in given if name in allowed and given[name] is None), None)
    if close:
        fix = f"Write `{close}`."
    elif given[key] is None:
        fix = "Inside { }, a comma ends a value: quote text that has one, and write numbers without. Else remove it."
    elif empty and list(given).index(empty) < list(given).index(key):
        fix = f"If it belongs under `{empty}:`, indent it further."
    elif key == "operator" and _spells_operator(error):
        fix = "In a Rule the operator is itself the key, as in `greaterThan: 100`."
    elif key in ("across", "within") and "total" in given:
        fix = "Write it inside `total`, beside `tool`."
    elif key in _OPERATORS and at[-1] == "total":
        fix = "Write the comparison beside `total`, not inside it."
    elif key in FORMS and (form := next((name for name in FORMS if name in given and name in allowed), None)):
        fix = f"A condition has one form, and this one has `{form}`. List several under `all:` or `any:`."
    elif key == "enabled" and "status" in allowed:
        fix = "Remove it. To switch a rule off, write `status: inactive`."
    elif error.path and key in schema(document.kind)["properties"].keys() - document.data.keys():
        fix = "It belongs at the top level of the document: indent it less."
    else:
        keys = ", ".join(name for name in allowed if name != "$schema")
        fix = f"Remove it or check its indentation. The keys here are: {keys}."
    return Problem("unknown-key", message, fix, (*at, key), on_key=True)


def _missing_key(error: Any, key: str, at: Pointer, document: Document) -> Problem:
    whole = schema(document.kind)
    about = error.schema.get("properties", {}).get(key)
    if not isinstance(about, dict) and not error.path:
        about = whole["properties"].get(key)
    about = about if isinstance(about, dict) else {}
    if "$ref" in about:
        about = whole["$defs"][about["$ref"].rpartition("/")[2]] | about
    hint = f" It is one of: {', '.join(about['enum'])}." if "enum" in about else f" {about.get('description', '')}"
    fix = f"Add `{key}:`.{hint}".strip()
    return Problem("missing-key", f"{subject_of(error)} needs `{key}`.", fix, at, on_key=True)
