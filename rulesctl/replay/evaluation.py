"""Recorded calls put through the rules, in the order in which their checkpoints came. No tool runs."""

import heapq
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import datetime
from functools import cache
from itertools import count

from msgspec.structs import replace

from rulesctl.engine.checker import Checker, decision_for, rules_in_force
from rulesctl.engine.facts.tallies import KeptTallies, Pages
from rulesctl.engine.step import Step
from rulesctl.judges import judge
from rulesctl.language.markers import ABSENT
from rulesctl.model.calls import Call, TrailNotes
from rulesctl.model.decisions import Decision
from rulesctl.model.errors import PayloadError
from rulesctl.model.rulebook import Rulebook
from rulesctl.model.rules import Phase
from rulesctl.model.settings import SITUATIONS, Controls
from rulesctl.replay.gaps import Gaps
from rulesctl.replay.past import Past, Running

_Life = Iterator[datetime | None]  # a call's steps. It yields the time of each that may have to wait for other calls
_NO_TRAIL = TrailNotes()


class Evaluated:
    def __init__(self, call: Call, checker: Checker) -> None:
        self.call, self.checker = call, checker
        self.checkpoints: list[tuple[Step, Decision]] = []  # before and, if the call has an output, after
        self.unjudged: dict[Phase, list[str]] = {}  # the rules that read what the export lacks
        self.is_complete = False


def replay(
    calls: Iterable[Call], evaluators: Sequence["Evaluator"], chosen: Callable[[Call], Sequence["Evaluator"]]
) -> Iterator[list[Evaluated]]:
    """What the evaluators `chosen` for each call make of it, in the calls' order.

    A call that overlaps later ones is held back until its own last step has had its turn.
    """
    waiting: deque[list[Evaluated]] = deque()
    for call in calls:
        for evaluator in evaluators:
            evaluator.advance(call.time)
        waiting.append([evaluator.begin(call) for evaluator in chosen(call)])
        while waiting and all(each.is_complete for each in waiting[0]):
            yield waiting.popleft()
    for evaluator in evaluators:
        evaluator.advance(None)
    yield from waiting


class Evaluator:
    """Replays calls under one rulebook.

    The calls of a run are each other's earlier steps, and all calls add to shared totals.
    """

    def __init__(
        self, rulebook: Rulebook, mission: str | None, job: str | None, *, drafts: bool = False, live: bool = False
    ) -> None:
        self._rulebook, self._live = rulebook, live
        self._given = (mission, job) if rulebook.scope(mission, job) else None
        self._checker = cache(
            lambda names, evals: Checker(rules_in_force(rulebook, rulebook.scope(*names), drafts=drafts, evals=evals))
        )
        self._pasts: dict[str | None, Past] = {}
        self._no_past = Past(KeptTallies())  # for rules that remember nothing
        self._shared: Pages = {}
        self._gaps, self._turns = Gaps(), count()
        self._due: list[tuple[datetime, int, _Life]] = []  # a heap
        self._now: datetime | None = None

    def advance(self, now: datetime | None) -> None:
        """Takes the steps that come before a call of this time: all of them, if it has none or is out of order."""
        until = None if now is None or self._now is None or now < self._now else now
        while self._due and (until is None or self._due[0][0] <= until):
            time, _, life = heapq.heappop(self._due)
            self._go_on(life, time)
        self._now = now

    def begin(self, call: Call) -> Evaluated:
        call.check_name()
        names = self._given or (call.mission, call.job)
        evaluated = Evaluated(call, self._checker(names, (call.trail or _NO_TRAIL).evals))
        past = self._no_past if evaluated.checker.keeper.is_idle else self._pasts.get(call.run)
        if past is None:
            past = Past(KeptTallies(self._shared, next(iter(self._rulebook.scope(*names)), None)))
            if call.run is not None:
                self._pasts[call.run] = past
        self._go_on(self._life(evaluated, past), call.time)
        return evaluated

    def _go_on(self, life: _Life, now: datetime | None) -> None:
        for time in life:
            if time and now and time > now:
                heapq.heappush(self._due, (time, next(self._turns), life))
                return

    def _life(self, evaluated: Evaluated, past: Past) -> _Life:
        call, keeper, trail = evaluated.call, evaluated.checker.keeper, evaluated.call.trail or _NO_TRAIL
        before, counts, running = None, call.ran and not keeper.is_idle, Running()
        if not trail.only_after:
            before = self._check(evaluated, past, "before")
            is_refused = self._would_not_have_run(evaluated)
            counts &= not is_refused
            for start, end in () if is_refused else trail.withdrawn:
                yield start
                self._gaps.note(evaluated.checker, call)
                running = past.let_through(keeper, replace(before, now=start, memo={}), may_overlap=True)
                yield end
                past.withdraw(running)
            yield trail.started
            running = Running()
            if counts:
                started = replace(before, now=trail.started, memo={}) if trail.started else before
                running = past.let_through(keeper, started, may_overlap=bool(call.output_time or trail.unfinished))
        if counts:
            self._gaps.note(evaluated.checker, call)
        if call.output is ABSENT and (trail.unfinished or call.speaker):
            evaluated.is_complete = True
            if trail.ended:
                yield trail.ended
                (past.lose if trail.unfinished == "lost" else past.close)(running)
            return
        yield call.output_time
        pending = past.close(running)
        after = None if call.output is ABSENT else self._check(evaluated, past, "after")
        if counts and (last := after or (before and replace(before, phase="after", memo={}))):
            past.finish(keeper, running, pending, last, failed=call.failed)
        evaluated.is_complete = True

    def _would_not_have_run(self, evaluated: Evaluated) -> bool:
        """Whether these rules would have stopped a job's call, so that it is no earlier step.

        A call from any other log always is one.
        """
        call, decision = evaluated.call, evaluated.checkpoints[0][1]
        if not (decision.refuses and (call.trail or call.speaker)):
            return False
        unsure = evaluated.unjudged.get("before", ())
        sure = [result for result in decision.results if result.rule not in unsure]
        return any(result.calls_for(self._controls(call)) in ("reject", "stop") for result in sure)

    def _check(self, evaluated: Evaluated, past: Past, phase: Phase) -> Step:
        call, checker, trail = evaluated.call, evaluated.checker, evaluated.call.trail or _NO_TRAIL
        output, context, now = ABSENT, call.context, call.time
        if phase == "after":
            output, now = call.output, call.output_time or now
            context = context if trail.output_context is None else trail.output_context
        try:
            step = checker.check(call.tool, call.input, output, context, past.facts, past, now=now)
        except PayloadError as error:
            raise PayloadError(f"Line {call.line}: {error}") from None
        decision = self._decide(step, self._controls(call))
        if trail.halted and decision.outcome != "stop":
            decision = Decision("reject", [], decision.input, note="This call was halted.")
        evaluated.checkpoints.append((step, decision))
        if unjudged := self._gaps.unjudged(checker, call, phase):
            evaluated.unjudged[phase] = unjudged
        return step

    def _controls(self, call: Call) -> Controls:
        """The controls that the call's job chose, as far as this policy permits them."""
        policy = self._rulebook.policy
        if not (call.trail and call.trail.controls):
            return policy.defaults
        chosen = {name: choice for name, choice in call.trail.controls.items() if name in SITUATIONS}
        permitted = {SITUATIONS[name]: choice for name, choice in chosen.items() if choice in policy.permitted(name)}
        return replace(policy.defaults, **permitted)

    def _decide(self, step: Step, controls: Controls) -> Decision:
        decision = decision_for(step, controls)
        if self._live and step.due and not decision.refuses:
            verdicts = judge(self._rulebook.controller, step.due, step.tool, step.shown(), step.conversation)
            return decision_for(step, controls, verdicts)
        return decision
