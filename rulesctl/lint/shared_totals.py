"""Shared totals that leave out some of the jobs that they name: a job adds only to the totals of its own rules."""

from collections import defaultdict
from collections.abc import Iterator

from rulesctl.language.reads import shared_totals
from rulesctl.lint import places
from rulesctl.model.rulebook import scope_name
from rulesctl.model.rules import Scope
from rulesctl.source.problems import Problem
from rulesctl.source.workspace import Workspace


def _partial_totals(workspace: Workspace) -> Iterator[tuple[str, Problem]]:
    found = [
        (document, total)
        for document in workspace.documents
        if document.kind == "Rule" and (rule := document.rule) and rule.status in ("active", "shadow")
        for total in shared_totals(rule.condition)
    ]
    keepers: dict[object, set[Scope]] = defaultdict(set)
    for document, total in found:
        keepers[total.summed].add(document.scope)
    for document, total in found:
        home = document.scope[:1] if total.across == "mission" else ()
        if keepers[total.summed].isdisjoint({(), home}):
            message = (
                f"This sum is across {scope_name(home)}, but the rule belongs to {scope_name(document.scope)}."
                " The calls of other jobs are not added to it."
            )
            folder = f"missions/{home[0]}/" if home else "the top of the policies"
            fix = f"Move the rule to {folder}, or put a `shadow` rule with the same `total` there."
            place = places.memory_place(document, total, "across")
            yield document.path, document.problem("partial-total", message, fix, *place, severity="warning")


CHECKS = (_partial_totals,)
