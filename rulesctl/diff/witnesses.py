"""The search for steps that one version of a rule treats more strictly than the other."""

from collections.abc import Iterator
from itertools import chain, product
from typing import NamedTuple

from msgspec.structs import replace

from rulesctl.analysis.demands import Demand, at_checkpoint, field_at
from rulesctl.analysis.drafts import Draft, spots
from rulesctl.analysis.queries import examples
from rulesctl.analysis.reach import edits_beyond, tool_names
from rulesctl.analysis.samples import BROKEN, matching
from rulesctl.diff.histories import with_histories
from rulesctl.engine.checker import Checker
from rulesctl.engine.step import Step
from rulesctl.language.markers import ABSENT
from rulesctl.language.paths import parse_path
from rulesctl.model.errors import PayloadError
from rulesctl.model.messages import STEP_OF
from rulesctl.model.names import is_name
from rulesctl.model.rules import Edit, Phase, Rule, Scope
from rulesctl.model.tool_names import covers, mcp_form, model_form


class TriedCall(NamedTuple):
    """A call that the engine has run under both versions."""

    draft: Draft
    scope: Scope
    evals: bool
    strong: Step
    weak: Step


def edits_at(rule: Rule, phase: Phase) -> list[Edit]:
    edits = [replace(edit, field=field_at(edit.field, phase), title="") for edit in rule.edits]
    return [edit for edit in edits if parse_path(edit.field).side != ("output" if phase == "before" else "input")]


def trials(strong: Rule, weak: Rule | None) -> Iterator[TriedCall]:
    """Calls on which `strong` fires: first those with plain values, and first those that `weak` lets by."""
    checkers = {rule is strong: Checker([rule]) for rule in (strong, weak) if rule}
    nothing = Checker([])
    memories = tuple({each.id: each for rule in (weak, strong) if rule for each in rule.memories}.values())
    for strict, alone, phase in product((True, False), (True, False) if weak else (False,), strong.phases):
        goal = [Demand(at_checkpoint(strong.condition, phase), True, strict)]
        if weak and alone:
            goal.append(Demand(at_checkpoint(weak.condition, phase), False, True))
        for tool in _tools(strong, weak):
            start = Draft(tool, phase, {}, memories=memories)
            histories = with_histories(goal, start, strong, weak) if weak and alone else ()
            for draft in chain(histories, examples(goal, start)):
                for filled, (scope, evals) in product(_with_targets(draft, strong, weak), _jobs(strong, weak)):
                    other = checkers[False] if weak and weak.is_in_force(scope, evals=evals) else nothing
                    try:
                        yield TriedCall(filled, scope, evals, filled.checked(checkers[True]), filled.checked(other))
                    except PayloadError:
                        continue


def _jobs(strong: Rule, weak: Rule | None) -> list[tuple[Scope, bool]]:
    """Jobs to which `strong` applies, with and without `weak`."""
    scopes = [weak.scope] if weak and weak.scope != strong.scope and strong.applies_in(weak.scope) else []
    only_evals = weak is not None and strong.for_evals and not weak.for_evals
    return list(product([strong.scope, *scopes], (False, True) if only_evals else (False,)))


def _tools(strong: Rule, weak: Rule | None) -> list[str]:
    """A tool that only `strong` covers, and one that both do."""
    if strong.speaker:
        return [STEP_OF[strong.speaker]]
    names: list[str] = []
    for rule in filter(None, (strong, weak)):
        names += [rule.tool, model_form(rule.tool)] if rule.tool else tool_names(rule.tools + rule.except_tools)
    names += ["any_tool", *(f"mcp__server__{mcp_form(name)}" for name in names)]
    usable = [name for name in names if is_name(name)]
    shared = {bool(weak and covers(weak, name)): name for name in reversed(usable) if covers(strong, name)}
    return [shared[key] for key in sorted(shared)]


def _with_targets(draft: Draft, strong: Rule, weak: Rule | None) -> Iterator[Draft]:
    """The draft with the fields that the rules' filters hide, since a filter does nothing to a call without them."""
    yield draft
    others = edits_at(weak, draft.phase) if weak else []
    edits = edits_at(strong, draft.phase)
    for edit in list(dict.fromkeys([*edits_beyond(edits, others), *edits]))[:8]:
        texts = ["x", "1", ""] if edit.pattern is None else matching(edit.pattern)
        # A number is for a mask that also reads numbers, and for a condition on every text in the step.
        values: list[object] = [*texts, *(int(text) for text in texts if text.isdecimal() and len(text) < 100)]
        if edit.key:
            values += [{key: text} for key in matching(edit.key) for text in texts]
        for spot in spots(edit.field):
            for value in values:
                yield draft.put(spot, value) if draft.at(spot) is ABSENT else draft.add(spot, value)
            yield from (draft.put(spot[:length], " ".join([BROKEN, *spot[length:]])) for length in range(1, len(spot)))
