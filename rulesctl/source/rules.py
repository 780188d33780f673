"""A `kind: Rule` document, as a model rule."""

from collections.abc import Callable
from typing import Any, get_args

import msgspec

from rulesctl.language.expressions import (
    AllOf,
    Always,
    AnyOf,
    Condition,
    Count,
    Earlier,
    Kind,
    Leaf,
    Not,
    Operator,
    Total,
    atoms,
    sides_of,
)
from rulesctl.language.paths import parse_path, under
from rulesctl.model.rules import PHASES, Edit, Judged, Phase, Rule
from rulesctl.model.tool_names import is_glob, matches_any
from rulesctl.source.document import Document, whole
from rulesctl.source.problems import Pointer
from rulesctl.source.schemas import element_path

_OPERATORS: frozenset[Operator] = frozenset(get_args(Operator))
_KINDS: dict[type, Kind] = {str: "word", int: "number", float: "number", bool: "boolean"}
_WHEN: dict[str, tuple[Phase, ...]] = {"before": ("before",), "after": ("after",), "both": PHASES}


def read_rule(document: Document) -> Rule:
    data = document.data
    check = data.get("check")
    judged = msgspec.convert(check, Judged) if check and check["type"] != "match" else None
    key = "onlyIf" if judged else "check"
    condition = _condition(document, data[key], (key,), str) if key in data else Always()
    edits = [(Edit(field), ("remove", at)) for at, field in enumerate(data.get("remove", ()))]
    edits += [
        (Edit(mask["field"], mask["pattern"], mask.get("with", "[masked]")), ("mask", at))
        for at, mask in enumerate(_listed(data.get("mask", [])))
    ]
    phases = _filter_phases(document, condition, edits) if edits else _phases(document, condition)
    return Rule(
        id=data["id"],
        name=data["name"],
        phases=phases,
        condition=condition,
        judged=judged,
        severity=data.get("severity"),
        edits=tuple(edit for edit, _ in edits),
        scope=document.scope,
        status=data.get("status", "active"),
        tools=() if data.get("tools") == ["*"] else tuple(data.get("tools", ())),
        except_tools=tuple(data.get("exceptTools", ())),
        rejects="onViolation" in data,
        message="" if data.get("message") == data["name"] else data.get("message", ""),
        description=data.get("description", ""),
    )


def _listed(value: Any) -> tuple[Any, ...]:
    return tuple(value) if isinstance(value, list) else (value,)


def _condition(document: Document, data: dict[str, Any], at: Pointer, path: Callable[[str], str]) -> Condition:
    def inner(parent: dict[str, Any], *keys: str, path: Callable[[str], str]) -> Condition | None:
        return _condition(document, parent[keys[-1]], at + keys, path) if keys[-1] in parent else None

    operator: Any = next(iter(_OPERATORS & data.keys()), None)
    values = () if operator in (None, "isEmpty", "isNotEmpty") else tuple(map(whole, _listed(data[operator])))
    quantifier = data.get("quantifier", "any")
    node: Condition
    if key := next((key for key in ("all", "any") if key in data), None):
        parts = tuple(_condition(document, part, (*at, key, index), path) for index, part in enumerate(data[key]))
        node = AllOf(parts) if key == "all" else AnyOf(parts)
    elif "not" in data:
        node = Not(_condition(document, data["not"], (*at, "not"), path))
    elif "field" in data:
        node = Leaf(
            path(data["field"]), _kind(document, data, values, at), operator, values, quantifier, data.get("as")
        )
    elif "count" in data:
        node = Count(path(data["count"]), operator, values, inner(data, "where", path=element_path), quantifier)
    elif spec := data.get("earlier"):
        where = inner(spec, "earlier", "where", path=str)
        node = Earlier(_listed(spec["tool"]), _same(spec), where, spec.get("latest", False))
    elif spec := data.get("total"):
        node = Total(_listed(spec["tool"]), operator, values, spec.get("of"), _same(spec))
        if node.of and parse_path(node.of).root == "payload":
            message = "A total counts each call once, so it can't add up `payload`."
            document.report("path", message, "Start the path at `input` or `output`.", *at, "total", "of")
    else:
        node = Always()
    return document.placed(node, *at)


def _same(spec: dict[str, Any]) -> tuple[str, ...]:
    """A path that names its root is taken at its word: read from the input, it would match nothing."""
    rooted = ("input.", "input[", "context.", "context[")
    return tuple(field if field.startswith(rooted) else under("input", field) for field in spec.get("same", ()))


def _kind(document: Document, data: dict[str, Any], values: tuple[Any, ...], at: Pointer) -> Kind:
    kinds = {_KINDS[type(value)] for value in values} or {"word"}
    if len(kinds) > 1:
        fix = "Put every value in quotes if they are text, or list two conditions under `any:`."
        document.report("value-type", "This list mixes text, numbers or booleans.", fix, *at)
    elif "as" in data and (kinds != {"word"} or not values):
        fix = "Remove `as`, or use an operator that compares text."
        document.report("value-type", "`as` gives text to compare, and this operator takes none.", fix, *at, "as")
    return min(kinds)


def _sides_now(condition: Condition) -> set[str]:
    """What must be known to check the condition. A total of outputs can be checked before, on the calls so far."""
    return {side for atom in atoms(condition) if not isinstance(atom, Total) for side in sides_of(atom)}


def _adds_own_output(document: Document, condition: Condition) -> bool:
    own = document.data.get("tools", ["*"])
    return any(
        any(map(is_glob, own)) or any(matches_any(name, atom.tools) for name in own)
        for atom in atoms(condition)
        if isinstance(atom, Total) and atom.phase == "after"
    )


def _phases(document: Document, condition: Condition) -> tuple[Phase, ...]:
    sides, when = _sides_now(condition), document.data.get("when")
    if when is None:
        _report_late_input(document, condition, negated=False)
        if "output" not in sides and _adds_own_output(document, condition):
            return PHASES
        return ("after",) if "output" in sides else PHASES if "payload" in sides else ("before",)
    if when != "after":
        fix = "Write `when: after`, or use `payload` for whichever side is being checked."
        _report_early_output(document, condition, f"There is no output yet under `when: {when}`.", fix)
    return _WHEN[when]


def _report_early_output(document: Document, condition: Condition, message: str, fix: str) -> None:
    for atom in atoms(condition):
        if "output" in _sides_now(atom):
            document.report("phase", message, fix, *document.place_of(atom))


def _report_late_input(document: Document, condition: Condition, negated: bool) -> None:
    if isinstance(condition, Not):
        _report_late_input(document, condition.part, not negated)
    elif isinstance(condition, AllOf | AnyOf):
        is_choice = isinstance(condition, AnyOf) != negated
        if is_choice and len({"output" in _sides_now(part) for part in condition.parts}) > 1:
            message = "This mixes input and output branches, so the input would be checked only after the tool has run."
            fix = "Write two rules, or add `when: after` if that is what you mean."
            document.report("phase", message, fix, *document.place_of(condition))
        for part in condition.parts:
            _report_late_input(document, part, negated)


def _filter_phases(document: Document, condition: Condition, edits: list[tuple[Edit, Any]]) -> tuple[Phase, ...]:
    when = document.data.get("when")
    allowed, used = _WHEN[when or "both"], set[Phase]()
    either = _WHEN["after"] if when is None and "output" in sides_of(condition) else allowed
    for edit, at in edits:
        side = parse_path(edit.field).side
        needed = {"input": _WHEN["before"], "output": _WHEN["after"]}.get(side, either)
        if needed[0] not in allowed:
            message = f"A filter on the {side} works {needed[0]} the call, but this rule says `when: {when}`."
            document.report("phase", message, "Remove `when`: a filter takes it from its fields.", *at)
        used.update(needed)
    if when == "both" and len(used) == 1:
        message = f"This filter has fields on one side only, so it works {min(used)} the call and not at both."
        document.report(
            "phase", message, "Remove `when`, or use `payload` for whichever side is being checked.", "when"
        )
    if "before" in used:
        message = "This filter changes input on a condition about output, when the tool has already had the input."
        _report_early_output(document, condition, message, "Base the condition on the input, or filter the output.")
    return tuple(phase for phase in PHASES if phase in used)
