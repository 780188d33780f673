"""Checks on one rule against the others."""

from collections.abc import Hashable, Iterator

from msgspec.structs import replace

from rulesctl.language.expressions import AllOf, AnyOf, Condition, Leaf, Not, Required
from rulesctl.lint import places
from rulesctl.lint.definitions import Definitions
from rulesctl.model.rules import Rule
from rulesctl.source.document import Document
from rulesctl.source.problems import Problem
from rulesctl.source.workspace import Workspace


def _duplicates(workspace: Workspace) -> Iterator[tuple[str, Problem]]:
    seen: dict[Hashable, Document] = {}
    definitions = Definitions(workspace)
    # Wider scopes first, so that it is the rule that adds nothing which is reported.
    for document in sorted(workspace.documents, key=lambda each: len(each.scope)):
        rule = document.content
        if not isinstance(rule, Rule) or rule.status == "inactive" or document.problems:
            continue
        tools = rule.tool or (rule.tools[0] if len(rule.tools) == 1 else frozenset(rule.tools))
        effect = (rule.severity, rule.rejects, rule.edits, rule.log_level, repr(rule.escalation))
        when = (rule.status, rule.for_evals, rule.phases, rule.speaker, tools, rule.except_tools)
        condition = definitions.with_values(rule.condition, rule.scope) if document.expressions else rule.condition
        key = (when, _meaning(condition), rule.judged, effect)
        first = seen.setdefault((rule.scope, key), document)
        for length in range(len(rule.scope)):
            first = seen.get((rule.scope[:length], key), first)
        if first is not document and first.id != rule.id:
            message = f"This rule does the same as `{first.id}` in {first.path}."
            fix = "Delete one, or change what was meant to differ."
            yield document.path, document.problem("duplicate", message, fix, "id", severity="warning")


def _meaning(node: Condition) -> Hashable:
    """A key that is the same for conditions that differ only in order and in titles."""
    if type(node) is Leaf:
        if node.title or len(node.values) > 1:
            return replace(node, title="", values=tuple(sorted(set(node.values), key=repr)))
    elif type(node) is AllOf or type(node) is AnyOf:
        parts = frozenset(map(_meaning, node.parts))
        return next(iter(parts)) if len(parts) == 1 else (type(node), parts)
    elif type(node) is Not:
        return Not, _meaning(node.part)
    elif type(node) is Required:
        return Required, _meaning(node.form)
    return node


def _repeated_parts(workspace: Workspace) -> Iterator[tuple[str, Problem]]:
    for document in workspace.documents:
        if document.kind in ("Rule", "Memory", "Guarantee"):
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
                    yield document.path, places.problem_at(document, part, ("duplicate", "warning", message, fix))


CHECKS = (_duplicates, _repeated_parts)
