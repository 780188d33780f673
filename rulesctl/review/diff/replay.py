"""Recorded calls put through both versions. No tool runs and no controller is asked."""

from collections.abc import Iterable, Iterator
from typing import Any

from msgspec.structs import replace

from rulesctl.engine.filters.edits import Unfilterable, apply_edits
from rulesctl.engine.step import Step
from rulesctl.language.paths import parse_path
from rulesctl.model.calls import Call
from rulesctl.model.decisions import Decision, RuleResult
from rulesctl.model.rulebook import Rulebook
from rulesctl.model.rules import Rule, Scope
from rulesctl.model.wording import count_of
from rulesctl.review.diff.changes import Change, Example, Impact, Replay, Review
from rulesctl.review.diff.witnesses import edits_at

_MOST_EXAMPLES = 3
_WORDS = {None: "withheld", "warning": "warned of", "approvalRequired": "held for approval", "mustPass": "refused"}
_Checkpoint = tuple[Step, Decision]


def with_replay(
    review: Review,
    calls: Iterable[Call],
    mission: str | None = None,
    job: str | None = None,
    *,
    show_values: bool = False,
) -> Review:
    """The review with `replay` set, on it and on each change to a rule or the policy.

    `calls` are read once, in order, as `rulesctl.source.calls.read_calls` gives them. Each runs in the given mission
    and job, or else in its own. One that has none is tried in the scope of every changed rule, so that a mission's
    rule is never reported as touching nothing. Where jobs must name a mission, the workspace's scope stands for each
    mission. Examples hold payloads, as filtered, only with `show_values`.
    """
    from rulesctl.review.evaluation import Evaluator

    changes = {change.id: change for change in review.changes if change.subject in ("rule", "policy")}
    books = _rulebooks(review.rulebook(), changes)
    own = [(Evaluator(books[0], mission, job), Evaluator(books[1], mission, job))]
    guessed = [
        (Evaluator(books[0], *names), Evaluator(books[1], *names))
        for names in ((*scope, None, None)[:2] for scope in _scopes(*books, changes))
    ]
    impacts = {name: Impact() for name in changes}
    total = changed = unplaced = 0
    for call in calls:
        found: dict[str, tuple[bool, Example]] = {}
        for old, new in own if mission or call.mission else guessed or own:
            for was, now in zip(old.evaluate(call).checkpoints, new.evaluate(call).checkpoints, strict=True):
                for name, decisive, words in _differences(was, now, changes):
                    if name not in found or decisive > found[name][0]:
                        values = _values(was[0], now[0]) if show_values else None
                        found[name] = decisive, Example(call.line, call.tool, now[0].phase, *words, values)
        total += 1
        unplaced += not (mission or call.mission)
        changed += any(decisive for decisive, _ in found.values())
        for name, (decisive, example) in found.items():
            _count(impacts[name], decisive, example)
    replayed = (
        replace(each, replay=impacts[each.id]) if changes.get(each.id) is each else each for each in review.changes
    )
    notices = review.notices
    if unplaced and guessed and any(book.needs_mission for book in books):
        notices += (
            f"No mission is named by {count_of(unplaced, 'recorded call')}, so the replay tried each one in every "
            "mission that the change reaches. --mission chooses one.",
        )
    return replace(review, changes=tuple(replayed), notices=notices, replay=Replay(total, changed))


def _rulebooks(new: Rulebook, changes: dict[str, Change]) -> tuple[Rulebook, Rulebook]:
    """The old one is the new with the changes undone. Both know every scope that either does."""
    undone = [change.old for change in changes.values() if change.subject == "rule" and change.old]
    rules = sorted([*undone, *(rule for rule in new.rules if rule.id not in changes)], key=lambda rule: rule.id)
    scopes = {rule.scope[:length] for rule in undone for length in (1, 2) if rule.scope}
    new = replace(new, scopes=tuple(sorted(scopes.union(new.scopes))))
    return replace(new, rules=tuple(rules), policy=changes["policy"].old if "policy" in changes else new.policy), new


def _scopes(old: Rulebook, new: Rulebook, changes: dict[str, Change]) -> list[Scope]:
    """Where to try a call that names no mission."""
    if "policy" in changes:
        scopes = {(), *new.scopes}
    else:
        scopes = {rule.scope for change in changes.values() for rule in (change.old, change.new) if rule}
    if () in scopes and (old.needs_mission or new.needs_mission) and new.scopes:
        scopes |= {scope for scope in new.scopes if len(scope) == 1}
        if old.needs_mission and new.needs_mission:
            scopes.remove(())  # no job can run there
    return sorted(scopes)


def _differences(
    was: _Checkpoint, now: _Checkpoint, changes: dict[str, Change]
) -> Iterator[tuple[str, bool, tuple[str, str]]]:
    """The changes that show at this checkpoint: whether each moves its outcome, and from what to what."""
    outcomes = was[1].outcome, now[1].outcome
    moved = outcomes[0] != outcomes[1]
    old, new = ({each.rule: each for each in side[1].results if not each.shadow} for side in (was, now))
    explained = False
    for name in (old.keys() | new.keys()) & changes.keys():
        results = old.get(name), new.get(name)
        rules = changes[name].old, changes[name].new
        before, after = (_effect(result, rule, now[0]) for result, rule in zip(results, rules, strict=True))
        if before == after:
            continue
        if moved and any(each and each.holds_up for each in results):
            explained = True
            yield name, True, outcomes
        else:
            yield name, False, (before[0], f"{after[0]} differently" if before[0] == after[0] else after[0])
    if moved and not explained and "policy" in changes:
        yield "policy", True, outcomes


def _effect(result: RuleResult | None, rule: Rule, step: Step) -> tuple[str, Any]:
    """What one version of a rule does to the step by itself: in a word, and in full."""
    if result is None or result.verdict == "pass":
        return "untouched", None
    if result.verdict == "skipped":
        return "judged", (rule.judged, rule.severity, rule.rejects)
    if result.verdict != "filtered":
        return _WORDS[result.severity], result.rejects
    edits = edits_at(rule, step.phase)
    given = {side: getattr(step, side) for side in {parse_path(edit.field).side for edit in edits}}
    try:
        left = {
            side: apply_edits(payload, [edit for edit in edits if parse_path(edit.field).side == side])
            for side, payload in given.items()
        }
    except Unfilterable:  # another filter removed the broken text whole
        return "withheld", None
    altered = {side: payload for side, payload in left.items() if payload is not given[side]}
    return ("filtered", altered) if altered else ("untouched", None)


def _shown(step: Step) -> dict[str, Any]:
    output = {"output": step.filtered_output} if step.phase == "after" else {}
    return {"input": step.filtered_input, **output, "context": step.filtered_context}


def _values(was: Step, now: Step) -> dict[str, Any]:
    """What either version filters out stays out, so a payload on which they differ is not shown."""
    old = _shown(was)
    return {side: value for side, value in _shown(now).items() if value is not None and value == old[side]}


def _count(impact: Impact, decisive: bool, example: Example) -> None:
    impact.affected += 1
    impact.changed += decisive
    words = f"{example.was}, now {example.now}"
    impact.outcomes[words] = impact.outcomes.get(words, 0) + 1
    if len(impact.examples) < _MOST_EXAMPLES or impact.outcomes[words] == 1:
        impact.examples.append(example)
