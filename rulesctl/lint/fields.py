"""Checks on a rule's paths: against the tools' schemas, and by their look where no schema tells."""

import json
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache

from rulesctl.language.comparisons import OPERATORS, OPPOSITE_OF
from rulesctl.language.expressions import (
    AllOf,
    AnyOf,
    Computed,
    Condition,
    Count,
    Earlier,
    FieldValues,
    Leaf,
    Not,
    Total,
)
from rulesctl.language.paths import AUTHOR_ROOTS, ITEM, RESULT, parse_path, show_path
from rulesctl.language.suggestions import did_you_mean, nearest
from rulesctl.lint import places
from rulesctl.lint.catalogue import Catalogue, Spots, Tools, below, entered, tool_names, types_of
from rulesctl.lint.lookalikes import Slip, odd_character
from rulesctl.lint.reads import PathRead, reads
from rulesctl.lint.shapes import TYPE_WORDS
from rulesctl.model.rules import Edit, Rule
from rulesctl.model.tool_names import is_glob
from rulesctl.source.document import Document
from rulesctl.source.problems import Problem

_OR_UPDATE = "If the tool has changed, update the Tools document."
_PART_OF_A_NUMBER = re.compile(r"[-+.eE0-9]*").fullmatch


def check_fields(document: Document, rule: Rule, catalogue: Catalogue) -> Iterator[Problem]:
    if catalogue.in_scope(rule.scope) is None and not rule.edits and not rule.speaker:
        for node, _ in document.places:  # most rules need no check beyond this loop
            if type(node) not in (AllOf, AnyOf, Not) and (
                type(node) is not Leaf or _oddity(node.field) or not node.field.isascii()
            ):
                break
        else:
            return
    for read in reads(rule, catalogue):
        if (not read.end.spots or read.end.unknown) and (slip := _odd_key(read.field)):
            severity = slip[1] if read.end.spots else "error"
            yield document.problem("odd-character", *slip[2:], *read.place(document), severity=severity)
        elif not read.end.spots:
            yield _unknown_field(document, read)
        elif not read.end.unknown:
            yield from _wrong_type(document, read)
            yield from _unknown_values(document, read)
        elif odd := _oddity(read.field):
            yield document.problem("odd-path", *odd, *read.place(document), severity="warning")
    if len(rule.tools) > 1 and catalogue.in_scope(rule.scope):
        yield from _idle_tools(document, rule, catalogue)


@lru_cache(maxsize=4096)
def _oddity(field: str) -> tuple[str, str] | None:
    """The cause and the fix, for a path that is valid and hardly what was meant."""
    root, keys, *_ = parse_path(field)
    first = keys[0] if keys else None
    if root == RESULT and keys:
        return "This looks for a key `output` inside the output.", "`source` names the side: remove `output.`."
    if root == ITEM and first in AUTHOR_ROOTS and len(keys) > 1:
        return f"This looks for a key `{first}` inside each element.", "Under `where`, start the path at the element."
    if first == "$" or (first in ("input", "output") and len(keys) > 1):
        return f"This looks for a key `{first}` inside the {root.lstrip('$')}.", f"Remove the extra `{first}.`."
    if index := next((key for key in keys if isinstance(key, str) and key in ("0", "1", "-1")), None):
        return f"`{index}` is read as a key, not as a position.", "Remove it: a rule looks at every element."
    return None


def _odd_key(field: str) -> Slip | None:
    keys = () if field.isascii() else parse_path(field).keys
    return next((slip for key in keys if isinstance(key, str) and (slip := odd_character(key))), None)


def _names(tools: Tools) -> str:
    return tool_names([tool.name for tool in tools])


def _unknown_field(document: Document, read: PathRead) -> Problem:
    keys, end = parse_path(read.field).keys, read.end
    key = keys[end.missing] if keys else "output"
    close = nearest(key, end.beside) if isinstance(key, str) else None
    message = f"`{show_path(read.field)}` is not a field of {_names(read.tools)}"
    fix = f"The fields there are: {', '.join(end.beside[:20])}." if end.beside else "Shorten the path."
    if odd := _oddity(read.field):
        close, fix = None, odd[1]
    message += did_you_mean(close)
    fix = f"Write `{close}` for `{key}`." if close else fix
    return document.problem("unknown-field", message, f"{fix} {_OR_UPDATE}", *read.place(document))


def _wrong_type(document: Document, read: PathRead) -> Iterator[Problem]:
    node, spots, deep = read.node, read.end.spots, parse_path(read.field).deep
    if isinstance(node, Count):
        found, wanted = types_of(spots), {"array"}
    else:
        spots = below(spots) if deep else entered(spots)
        found, wanted = types_of(spots) - {"array"}, _readable_types(read, deep)
        if not wanted & found and wanted & _spelt_types(spots):
            return
    if wanted and found - {"null"} and not wanted & found:
        has, needs = (" or ".join(TYPE_WORDS[name] for name in sorted(each - {"null"})) for each in (found, wanted))
        needs = "text" if "string" in wanted else needs
        message = f"`{show_path(read.field)}` of {_names(read.tools)} holds {has}, and this needs {needs}."
        fix = f"Name another field, or use a comparison that suits {has}. {_OR_UPDATE}"
        yield document.problem("wrong-type", message, fix, *read.place(document))


def _spelt_types(spots: Spots) -> set[str]:
    """The types that an `enum`'s texts spell: "3" is read as a number, and "true" as a boolean."""
    listed = [value.lower() for spot in spots for value in spot.shape.values or () if isinstance(value, str)]
    numbers = {"number" for text in listed if text and _PART_OF_A_NUMBER(text)}
    return numbers | {"boolean" for text in listed if text in ("true", "false")}


def _readable_types(read: PathRead, deep: bool) -> set[str]:
    """The JSON types that this read can use. Empty if any type will do."""
    node = read.node
    if isinstance(node, Earlier | Total):
        return {"number"} if read.position is None else set()
    if isinstance(node, Edit):
        return set() if node.pattern is None else {"string", "number", "object"}
    if isinstance(node, FieldValues):
        return {"string", "object"} if node.read_as else set()
    if not isinstance(node, Leaf) or not node.values:  # with a value that each step works out, the operator may tell
        return {"number"} if OPERATORS[node.operator].kinds == ("number",) else set()
    if node.kind != "word":
        return {node.kind}
    types = {"string"} if deep else {"string", "object"}
    if not deep and not node.read_as:  # a named number or boolean is read as its JSON text
        texts, is_pattern = [str(value).lower() for value in node.values], node.operator == "matchesRegex"
        types |= {"number"} if is_pattern or any(map(_PART_OF_A_NUMBER, texts)) else set()
        types |= {"boolean"} if is_pattern or any(text in "true false" for text in texts) else set()
    return types


def _unknown_values(document: Document, read: PathRead) -> Iterator[Problem]:
    node = read.node
    if not isinstance(node, Leaf) or "equals" not in (node.operator, OPPOSITE_OF.get(node.operator)) or node.read_as:
        return
    shapes = [spot.shape for spot in entered(read.end.spots) if spot.shape.types - {"array", "null"}]
    if node.kind != "word" or not shapes or any(each.values is None or "object" in each.types for each in shapes):
        return
    listed = [value for each in shapes for value in each.values or () if value is not None]
    subject, texts = f"`{show_path(node.field)}` of {_names(read.tools)}", list(map(str, node.values))
    for at, slip in never_listed(subject, texts, listed, is_shared=places.is_computed(document, node)):
        yield document.problem(slip[0], *slip[2:], *places.value_place(document, node, at))


def never_listed(
    subject: str, texts: list[str], listed: Sequence[object], is_shared: bool
) -> Iterator[tuple[int, Slip]]:
    """The texts that are not in an `enum`, by position. A Value may serve other tools too, and so may list more."""
    choices = list(dict.fromkeys(value if isinstance(value, str) else json.dumps(value) for value in listed))
    unmatched = [choice for choice in choices if choice not in texts]
    strays = [
        (at, text, nearest(text, unmatched if is_shared else choices))
        for at, text in enumerate(texts)
        if text not in choices
    ]
    if is_shared:
        strays = [each for each in strays if each[2]] or (strays[:1] if len(strays) == len(texts) else [])
    for at, text, close in strays:
        yield at, _unknown_value(f"{subject} is never `{text}`{did_you_mean(close)}", choices)


def _unknown_value(message: str, choices: list[str]) -> Slip:
    return "unknown-value", "error", message, f"Write one of: {', '.join(choices[:20])}. {_OR_UPDATE}"


def _idle_tools(document: Document, rule: Rule, catalogue: Catalogue) -> Iterator[Problem]:
    """Reports a rule that works on one of its tools, and can never fire on another."""
    if not all(read.end.spots for read in reads(rule, catalogue)):
        return
    for at, name in enumerate(rule.tools):
        if not is_glob(name) and (tools := catalogue.matching(rule.scope, None, (name,), ())):
            lacking = {id(read.node): read.field for read in reads(rule, catalogue, tools) if not read.end.spots}
            if _needs(rule.condition, lacking) or (rule.edits and all(id(edit) in lacking for edit in rule.edits)):
                message = f"This rule does nothing on `{name}`, which has no `{show_path(min(lacking.values()))}`."
                fix = f"Give `{name}` a rule on its own fields. {_OR_UPDATE}"
                yield document.problem("unknown-field", message, fix, "tools", at, severity="warning")


def _needs(condition: Condition, lacking: dict[int, str]) -> bool:
    if isinstance(condition, AllOf | AnyOf):
        return (any if isinstance(condition, AllOf) else all)(_needs(part, lacking) for part in condition.parts)
    condition = condition.form if isinstance(condition, Computed) else condition
    if isinstance(condition, Count):
        needs_some = condition.operator.startswith("greater") and min(condition.values, default=0) > 0
        return needs_some and id(condition) in lacking
    return isinstance(condition, Leaf) and condition.operator != "isEmpty" and id(condition) in lacking
