"""Recorded calls put through both versions. No tool runs and no controller is asked."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

from msgspec.structs import replace

from rulesctl.diff.changes import Change, Direction, Example, Impact, Replay, Review
from rulesctl.diff.witnesses import edits_at
from rulesctl.engine.filters.edits import Unfilterable, apply_edits
from rulesctl.engine.step import Step
from rulesctl.language.paths import parse_path
from rulesctl.model.calls import Call
from rulesctl.model.decisions import Decision, RuleResult
from rulesctl.model.rulebook import Rulebook
from rulesctl.model.rules import Rule, Scope
from rulesctl.model.wording import count_of

_MOST_EXAMPLES = 3
_WORDS = {None: "withheld", "warning": "warned of", "approvalRequired": "held for approval", "mustPass": "refused"}
_LISTS = {"rule": "rules", "value": "values", "memory": "memories"}  # by subject, where a rulebook holds it
_Checkpoint = tuple[Step, Decision]


def with_replay(
    review: Review,
    calls: Iterable[Call],
    mission: str | None = None,
    job: str | None = None,
    *,
    show_values: bool = False,
) -> Review:
    """The review with `replay` set, on it and on each change to a rule, Value, Memory or the policy.

    `calls` are read once, in order, as `rulesctl.source.calls.read_calls` gives them. Each runs in the given mission
    and job, or else in its own. One that has none is tried in the scope of every changed rule, so that a mission's
    rule is never reported as touching nothing. Where jobs must name a mission, the workspace's scope stands for each
    mission. Examples hold payloads, as filtered, only with `show_values`.
    """
    from rulesctl.replay.evaluation import Evaluator, replay

    changes = {at: each for at, each in enumerate(review.changes) if each.subject in (*_LISTS, "policy")}
    books = _rulebooks(review.rulebook(), changes)
    causes = _Causes(changes, *books)
    own = [(Evaluator(books[0], mission, job), Evaluator(books[1], mission, job))]
    guessed = [
        (Evaluator(books[0], *names), Evaluator(books[1], *names))
        for names in ((*scope, None, None)[:2] for scope in _scopes(*books, causes))
    ]
    impacts = {at: Impact() for at in changes}
    total = changed = unplaced = 0
    unjudged: Counter[str] = Counter()

    def evaluators_for(call: Call) -> list[Evaluator]:
        return [*chain(*(own if mission or call.mission else guessed or own))]

    for evaluated in replay(calls, [*chain(*own, *guessed)], evaluators_for):
        call = evaluated[0].call
        unjudged.update({name for each in evaluated for names in each.unjudged.values() for name in names})
        found: dict[int, tuple[bool, Example]] = {}
        for old, new in zip(evaluated[::2], evaluated[1::2], strict=True):
            for was, now in zip(old.checkpoints, new.checkpoints, strict=True):
                for at, decisive, words in _differences(was, now, causes):
                    if at not in found or decisive > found[at][0]:
                        values = _values(was[0], now[0]) if show_values else None
                        found[at] = decisive, Example(call.line, call.tool, now[0].phase, *words, values)
        total += 1
        unplaced += not (mission or call.mission)
        changed += any(decisive for decisive, _ in found.values())
        for at, (decisive, example) in found.items():
            _count(impacts[at], decisive, example)
    replayed = (replace(each, replay=impacts.get(at)) for at, each in enumerate(review.changes))
    notices = review.notices
    if unplaced and guessed and any(book.needs_mission for book in books):
        notices += (
            f"No mission is named by {count_of(unplaced, 'recorded call')}, so the replay tried each one in every "
            "mission that the change reaches. --mission chooses one.",
        )
    notices += tuple(
        f"The replay can't judge `{name}` on {count_of(count, 'recorded call')}: the export lacks values or steps that "
        "it reads."
        for name, count in sorted(unjudged.items())
        if name in causes.by_rule
    )
    return replace(review, changes=tuple(replayed), notices=notices, replay=Replay(total, changed))


class _Causes:
    """The changes that can make a rule's result differ, each as its position in the review."""

    def __init__(self, changes: dict[int, Change], old: Rulebook, new: Rulebook) -> None:
        self.rules = [{rule.id: rule for rule in book.rules} for book in (old, new)]
        self.policy = next((at for at, change in changes.items() if change.subject == "policy"), None)
        self.filters: list[int] = []  # what they leave is what other rules remember, and check again
        found: dict[str, dict[int, Direction]] = defaultdict(dict)
        for at, change in changes.items():
            touched = {use.rule: use.direction for use in change.uses}
            touched |= {change.id: change.direction} if change.subject == "rule" else {}
            if change.direction != "equivalent" and any(rule.edits for rule in self.versions(touched)):
                self.filters.append(at)
            for name, direction in (dict.fromkeys(change.readers, change.direction) | touched).items():
                found[name][at] = direction
        self.by_rule = {
            name: [at for at in some if some[at] != "equivalent"] or list(some) for name, some in found.items()
        }

    def versions(self, names: Iterable[str]) -> list[Rule]:
        return [side[name] for name in names for side in self.rules if name in side]


def _rulebooks(new: Rulebook, changes: dict[int, Change]) -> tuple[Rulebook, Rulebook]:
    """The old rulebook and the new.

    The old is the new with the changes undone, and both know every scope that either does.
    """
    undone: dict[str, Any] = {each.subject: each.old for each in changes.values() if each.subject == "policy"}
    for subject, key in _LISTS.items():
        by_id = {each.id: each for each in getattr(new, key)}
        by_id |= {change.id: change.old for change in changes.values() if change.subject == subject}
        undone[key] = tuple(by_id[name] for name in sorted(by_id) if by_id[name])
    scopes = {rule.scope[:length] for rule in undone["rules"] for length in (1, 2) if rule.scope}
    new = replace(new, scopes=tuple(sorted(scopes.union(new.scopes))))
    return replace(new, **undone), new


def _scopes(old: Rulebook, new: Rulebook, causes: _Causes) -> list[Scope]:
    """Where to try a call that names no mission."""
    if causes.policy is not None:
        scopes = {(), *new.scopes}
    else:
        scopes = {rule.scope for rule in causes.versions(causes.by_rule)}
    if () in scopes and (old.needs_mission or new.needs_mission) and new.scopes:
        scopes |= {scope for scope in new.scopes if len(scope) == 1}
        if old.needs_mission and new.needs_mission:
            scopes.remove(())  # no job can run there
    return sorted(scopes)


def _differences(was: _Checkpoint, now: _Checkpoint, causes: _Causes) -> Iterator[tuple[int, bool, tuple[str, str]]]:
    """The changes that show at this checkpoint: whether each moves its outcome, and from what to what."""
    outcomes = was[1].outcome, now[1].outcome
    moved = outcomes[0] != outcomes[1]
    old, new = ({each.rule: each for each in side[1].results if not each.shadow} for side in (was, now))
    explained = False
    for name in sorted(old.keys() | new.keys()):
        blamed = causes.by_rule.get(name) or (causes.filters if moved else [])
        if not blamed:
            continue
        results = old.get(name), new.get(name)
        before, after = (_effect(result, rules, now[0]) for result, rules in zip(results, causes.rules, strict=True))
        if before == after:
            continue
        if moved and any(each and each.holds_up for each in results):
            explained = True
            yield from ((at, True, outcomes) for at in blamed)
        else:
            words = before[0], f"{after[0]} differently" if before[0] == after[0] else after[0]
            yield from ((at, False, words) for at in blamed)
    if moved and not explained and causes.policy is not None:
        yield causes.policy, True, outcomes


def _effect(result: RuleResult | None, rules: dict[str, Rule], step: Step) -> tuple[str, Any]:
    """What one version of a rule does to the step by itself: in a word, and in full."""
    if result is None or result.verdict == "pass":
        return "untouched", None
    rule = rules[result.rule]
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
    """The payloads to show in an example.

    One that the versions filter differently is left out, so nothing filtered shows.
    """
    old = _shown(was)
    return {side: value for side, value in _shown(now).items() if value is not None and value == old[side]}


def _count(impact: Impact, decisive: bool, example: Example) -> None:
    impact.affected += 1
    impact.changed += decisive
    words = f"{example.was}, now {example.now}"
    impact.outcomes[words] = impact.outcomes.get(words, 0) + 1
    if len(impact.examples) < _MOST_EXAMPLES or impact.outcomes[words] == 1:
        impact.examples.append(example)
