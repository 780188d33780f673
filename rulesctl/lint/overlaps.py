"""Checks on one rule against the others."""

from collections.abc import Hashable, Iterator
from typing import Any

from msgspec.structs import replace

from rulesctl.language.expressions import AllOf, AnyOf, Condition, Earlier, Leaf, Not, Total
from rulesctl.language.paths import parse_path, show_path
from rulesctl.language.reads import look_backs
from rulesctl.lint import places
from rulesctl.model.rules import Edit, Rule
from rulesctl.model.tool_names import covers, matches_any
from rulesctl.source.document import Document
from rulesctl.source.problems import Pointer, Problem
from rulesctl.source.workspace import Workspace


def _duplicates(workspace: Workspace) -> Iterator[tuple[str, Problem]]:
    seen: dict[Hashable, Document] = {}
    # Wider scopes first, so that it is the rule that adds nothing which is reported.
    for document in sorted(workspace.documents, key=lambda each: len(each.scope)):
        rule = document.content
        if not isinstance(rule, Rule) or rule.status == "inactive":
            continue
        tools = rule.tool or (rule.tools[0] if len(rule.tools) == 1 else frozenset(rule.tools))
        effect = (rule.severity, rule.rejects, rule.edits, rule.log_level, repr(rule.escalation))
        when = (rule.status, rule.for_evals, rule.phases, tools, rule.except_tools)
        key = (when, _meaning(rule.condition), rule.judged, effect)
        first = seen.setdefault((rule.scope, key), document)
        for length in range(len(rule.scope)):
            first = seen.get((rule.scope[:length], key), first)
        if first is not document and first.id != rule.id:
            message = f"This rule does the same as `{first.id}` in {first.path}."
            fix = "Delete one, or change what was meant to differ."
            yield document.path, document.problem("duplicate", message, fix, "id", severity="warning")


def _meaning(node: Condition) -> Hashable:
    """The same for conditions that differ only in order and in titles."""
    if type(node) is Leaf:
        if node.title or len(node.values) > 1:
            return replace(node, title="", values=tuple(sorted(set(node.values), key=repr)))
    elif type(node) is AllOf or type(node) is AnyOf:
        parts = frozenset(map(_meaning, node.parts))
        return next(iter(parts)) if len(parts) == 1 else (type(node), parts)
    elif type(node) is Not:
        return Not, _meaning(node.part)
    return node


def _repeated_parts(workspace: Workspace) -> Iterator[tuple[str, Problem]]:
    for document in workspace.documents:
        if document.kind == "Rule":
            lists = [node.parts for node, _ in document.places if isinstance(node, AllOf | AnyOf)]
        elif len(document.places) > 1 and len(dict(document.places)) < len(document.places):
            lists = [tuple(node for node, _ in document.places)]
        else:
            continue
        for parts in lists:
            seen: dict[Hashable, Condition] = {}
            for part in parts:
                if seen.setdefault(_meaning(part), part) is not part:
                    message, fix = "This condition is already in the list.", "Remove it, or change what should differ."
                    place = document.place_of(part)
                    yield document.path, document.problem("duplicate", message, fix, *place, severity="warning")


def _filtered_facts(workspace: Workspace) -> Iterator[tuple[str, Problem]]:
    """What a filter removes is never stored, so a job can't compare or add it up later."""
    written = [(each, each.rule) for each in workspace.documents if each.kind == "Rule" and each.rule]
    memories = [(document, node) for document, rule in written for node in look_backs(rule.condition)]
    filters = [rule for rule in workspace.rulebook.rules if rule.edits and rule.status == "active"] if memories else []
    for document, node in memories:
        fields: list[tuple[str, Pointer]] = [(field, ("same", at)) for at, field in enumerate(node.same)]
        fields += [(node.of, ("of",))] if isinstance(node, Total) and node.of else []
        for other in filters:
            if document.scope[: len(other.scope)] != other.scope[: len(document.scope)] or not _meets(other, node):
                continue
            for field, keys in fields:
                if any(_removes(edit, field) for edit in other.edits):
                    message = (
                        f"The filter `{other.id}` removes `{show_path(field)}`, so the job can't remember it,"
                        " and this condition is unknown from then on."
                    )
                    fix, place = "Use a field that no filter removes.", places.memory_place(document, node, *keys)
                    yield document.path, document.problem("filtered-field", message, fix, *place, severity="warning")


def _meets(rule: Rule, node: Earlier | Total) -> bool:
    names = (*node.tools, *rule.tools, *([rule.tool] if rule.tool else []))
    return any(covers(rule, name) and matches_any(name, node.tools) for name in names)


def _removes(edit: Edit, field: str) -> bool:
    from rulesctl.engine.filters.edits import apply_edits

    path, side = parse_path(field), parse_path(edit.field).side
    if edit.pattern is not None or not (side == path.side or (side == "payload" and path.side != "context")):
        return False
    payload: Any = 1
    for key in reversed(path.keys):
        payload = {str(key): payload}
    return apply_edits(payload, [edit]) is not payload


CHECKS = (_duplicates, _repeated_parts, _filtered_facts)
