"""`kind: Rule` and `kind: Guarantee` documents, as the model's."""

from typing import Any

import msgspec

from rulesctl.language.expressions import AllOf, Always, AnyOf, Computed, Condition, Not, Total, atoms, find, short_form
from rulesctl.language.paths import parse_path
from rulesctl.language.periods import read_period
from rulesctl.language.reads import sides_of
from rulesctl.model.approvals import ApprovalTerms
from rulesctl.model.guarantees import Guarantee
from rulesctl.model.rules import PHASES, Edit, Judged, Phase, Rule
from rulesctl.model.tool_names import is_glob, matches_any
from rulesctl.source.document import Document
from rulesctl.source.expressions import ExpressionReader, listed, report_output_of_message

_WHEN: dict[str, tuple[Phase, ...]] = {"before": ("before",), "after": ("after",), "both": PHASES}


def read_rule(document: Document) -> Rule:
    data = document.data
    check = data.get("check")
    judged = msgspec.convert(check, Judged) if check and check["type"] != "match" else None
    key = "onlyIf" if judged else "check"
    reader = ExpressionReader(document)
    condition = reader.condition(data[key], (key,)) if key in data else Always()
    edits = [(Edit(field), ("remove", at)) for at, field in enumerate(data.get("remove", ()))]
    edits += [(_mask(mask), ("mask", at)) for at, mask in enumerate(listed(data.get("mask", [])))]
    if "speaker" in data:
        report_output_of_message(document, [condition], *(parse_path(edit.field).side for edit, _ in edits))
        phases = _WHEN["before"]
    else:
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
        speaker=data.get("speaker"),
        with_conversation=data.get("withConversation", False),
        approval=_approval(data.get("approval", {})),
    )


def _approval(given: dict[str, Any]) -> ApprovalTerms:
    return ApprovalTerms(int(given.get("people", 1)), read_period(given["timeout"]) if "timeout" in given else None)


def read_guarantee(document: Document) -> Guarantee:
    data, reader = document.data, ExpressionReader(document)
    condition = reader.condition(data["if"], ("if",)) if "if" in data else Always()
    message = "A guarantee is about a call on its way to the tool, when there is no output yet."
    _report_early_output(document, condition, message, "Base `if` on the input, the context or earlier steps.")
    return Guarantee(
        id=data["id"],
        name=data["name"],
        at_least=data["atLeast"],
        condition=condition,
        tools=() if data.get("tools") == ["*"] else tuple(data.get("tools", ())),
        except_tools=tuple(data.get("exceptTools", ())),
        scope=document.scope,
        status=data.get("status", "active"),
        description=data.get("description", ""),
    )


def _mask(data: dict[str, Any]) -> Edit:
    return Edit(
        data["field"],
        data["pattern"],
        data.get("with", "[masked]"),
        group=int(data.get("group", 0)),
        checksum=data.get("checksum"),
        key=data.get("key"),
        lines=data.get("lines", False),
    )


def _sides_now(condition: Condition) -> set[str]:
    """The payloads that must be known to check the condition.

    A total of outputs can be checked before, on the calls so far.
    """
    parts = (
        [each.operand for each in find(atom, Computed)] if isinstance(short_form(atom), Total) else [atom]
        for atom in atoms(condition)
    )
    return {side for some in parts for part in some for side in sides_of(part)}


def _adds_own_output(document: Document, condition: Condition) -> bool:
    own = document.data.get("tools", ["*"])
    return any(
        any(map(is_glob, own)) or any(matches_any(name, atom.tools) for name in own)
        for atom in find(condition, Total)
        if atom.phase == "after"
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
