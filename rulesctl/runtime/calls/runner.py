"""The one way to run a guarded call: check it, run it once, and check what came of it."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import partial
from typing import Any

from rulesctl.engine.payloads import convert
from rulesctl.model.decisions import Decision
from rulesctl.model.errors import Error, JobStopped, PayloadError, StepPaused, StepRejected
from rulesctl.runtime.calls.call import Call, Rebuild
from rulesctl.runtime.calls.checkpoints import Checkpoints, Place, Preview, Request
from rulesctl.runtime.calls.failures import Failure, is_failure
from rulesctl.runtime.calls.procedures import Invoke, Procedure, Work, drive, drive_async
from rulesctl.runtime.calls.states import CallState
from rulesctl.runtime.calls.waiting import claiming, deadline_in, wait

_REFUSALS = {"stop": JobStopped, "reject": StepRejected, "pause": StepPaused}
_MOST_HELD = 1000

_calling: ContextVar[tuple[str, ...]] = ContextVar("calling", default=())  # the runs whose tools this code is inside


def is_inside_a_call(job: Checkpoints) -> bool:
    return job.run_id in _calling.get()


class Runner:
    """Runs calls through a job.

    It raises StepRejected, StepPaused or JobStopped for a call that does not come through.

    A pause is waited out for at most `wait` seconds, or without end if that is None.
    """

    def __init__(self, job: Checkpoints, wait: float | None = 0, *, raises_unreadable: bool = False) -> None:
        """A step that can't be read is rejected or, with `raises_unreadable`, raises PayloadError."""
        self.job, self._wait, self._raises_unreadable = job, wait, raises_unreadable
        # By checkpoint, the results whose output is paused. The store has only what the rules saw of them.
        self._held: dict[str | None, tuple[Decision, Rebuild]] = {}

    def run(self, call: Call) -> Any:
        with self._inside():
            rebuild, output = drive(self._procedure(call))
        return rebuild(output)

    async def run_async(self, call: Call) -> Any:
        with self._inside():
            rebuild, output = await drive_async(self._procedure(call))
        return rebuild(output)

    async def pass_async(self, request: Request) -> Decision:
        """Passes one checkpoint of a step that no tool runs. It raises as `run_async` does."""
        return await drive_async(self._passing(request))

    def _passing(self, request: Request) -> Procedure[Decision]:
        decision = yield claiming(self.job, partial(self.job.check, request))
        return _passed((yield from self._settled(decision)))

    @contextmanager
    def _inside(self) -> Iterator[None]:
        outer = _calling.get()
        _calling.set((*outer, self.job.run_id))
        try:
            yield
        finally:
            _calling.set(outer)

    def ask_ahead(self, call: Call) -> Decision | None:
        """The call's pause while it waits for a person. Otherwise None, and nothing is claimed or recorded."""
        if not call.is_valid:
            return None
        with suppress(PayloadError):  # `run` records such a call, and refuses it
            _, request, preview = self._prepare(call)
            if not preview.ran:
                return self.job.ask_ahead(request)
        return None

    def _procedure(self, call: Call) -> Procedure[tuple[Rebuild, Any]]:
        """The procedure for one call.

        Its caller rebuilds the result, because a generator can't raise a tool's StopIteration.
        """
        try:
            if not call.is_valid:
                return (yield from self._error_only(call))
            decision, rebuild = yield from self._up_to_output(call)
            decision = yield from self._settled(decision, rebuild)
        except PayloadError as error:
            if self._raises_unreadable:
                raise
            raise StepRejected(Decision("reject", [], None, note=str(error))) from None
        return rebuild, _passed(decision).output

    def _error_only(self, call: Call) -> Procedure[tuple[Rebuild, Any]]:
        """Gets the error of a call whose arguments are invalid.

        It is no step, or it would count towards totals and `earlier`.

        Its error may come from the tool's own validators, so it goes on only if no rule would touch it.
        """

        def would_touch(output: Any) -> bool:
            return self.job.would_touch(Request(call.tool, convert(call.input), output, failed=True))

        try:
            result = yield Invoke(call.invoke)
        except Exception as error:
            failure = yield Work(partial(Failure, error, would_touch))
            output, rebuild = failure.output, failure.raise_filtered
        else:
            output, rebuild = call.read(result)
        if (yield Work(partial(would_touch, output))):
            raise PayloadError("Its arguments are not valid, and the error holds something that the rules keep back.")
        return rebuild, output

    def _up_to_output(self, call: Call) -> Procedure[tuple[Decision, Rebuild]]:
        """Gives the decision on the call's output, whether the tool runs now or ran in an earlier attempt."""
        while True:
            asked, request, preview = yield Work(partial(self._prepare, call))
            if preview.pause and preview.ran:
                call.state = call.state.to(CallState.FINISHED)
                stored = preview.pause, partial(call.restore, failed=preview.pause.failed)
                pause, rebuild = self._held.pop(preview.pause.checkpoint_id, stored)
                return (yield from wait(self.job, pause, deadline_in(0))), rebuild
            decision = yield claiming(self.job, partial(self.job.check, request))
            if waited := decision.outcome == "pause":
                call.state = call.state.to(CallState.PAUSED)
                decision = yield from self._settled(decision)
            if decision.outcome != "pause":
                call.state = call.state.to(CallState.REFUSED if decision.refuses else CallState.LET_THROUGH)
            # Meanwhile the job's past may have changed what the filters do, or another task the arguments.
            if _same(_passed(decision).input, preview.input) and not _has_changed(call.input, asked, waited):
                return (yield from self._run_once(call, request, decision))
            yield from self._abandon(call, decision, CallState.WITHDRAWN)
            with suppress(PayloadError):  # `_prepare` records such a call, and refuses it
                yield Work(partial(call.bind, convert(call.input)))
            call.state = call.state.to(CallState.ASKED)

    def _prepare(self, call: Call) -> tuple[Any, Request, Preview]:
        """Binds the call to the arguments that it is to run with.

        Gives a copy of its input, which the tool can't change, and the request for just this call, with its preview.
        """
        try:
            asked = convert(call.input)
            request = Request(call.tool, asked, step_id=call.step_id, filled_in=call.filled_in)
            preview = self.job.preview(request)
            if preview.pause and not preview.ran:
                approved = _with_values_of(preview.pause.input, request.input, call.filled_in)
                if not _same(approved, asked):
                    request = request._replace(input=convert(call.bind(approved)))
                    preview = self.job.preview(request)
            if preview.ran or preview.input is request.input or preview.input is None:
                return asked, request, preview
            return asked, request._replace(runs_as=convert(call.bind(convert(preview.input)))), preview
        except PayloadError:
            with suppress(PayloadError):
                self.job.reject_unreadable(call.tool, "before", step_id=call.step_id)
            raise

    def _run_once(self, call: Call, request: Request, permission: Decision) -> Procedure[tuple[Decision, Rebuild]]:
        call.state, result, error = call.state.to(CallState.RUNNING), None, None
        try:
            result = yield Invoke(call.invoke)
        except GeneratorExit:
            raise
        except BaseException as raised:
            if not is_failure(raised):
                raised.__cause__ = raised.__context__ = None  # no rule has seen the errors that the tool was handling
                yield from self._abandon(call, permission, CallState.LOST)
                raise
            if isinstance(raised, call.signals):
                yield from self._abandon(call, permission, CallState.SUSPENDED)
                raise
            error = raised
        call.state = call.state.to(CallState.FINISHED)
        after = partial(self._check_output, call, request._replace(permit=permission.permit), result, error)
        return (yield Work(after, lambda checked: self.job.withdraw(checked[0])))  # type: ignore[no-any-return]

    def _check_output(
        self, call: Call, request: Request, result: Any, error: BaseException | None
    ) -> tuple[Decision, Rebuild]:
        if error is not None:
            failure = Failure(error, lambda output: self.job.would_touch(request._replace(output=output)))
            return self.job.check(request._replace(output=failure.output, failed=True)), failure.raise_filtered
        try:
            output, rebuild = call.read(result)
        except PayloadError:
            self.job.reject_unreadable(call.tool, "after", step_id=call.step_id)
            raise
        return self.job.check(request._replace(output=output, failed=call.failed(result))), rebuild

    def _settled(self, decision: Decision, rebuild: Rebuild | None = None) -> Procedure[Decision]:
        """Waits out a pause, and any that follows it. A result whose output stays paused is kept for a repeat."""
        deadline = deadline_in(self._wait)
        try:
            while decision.outcome == "pause" and self._wait != 0:
                if (later := (yield from wait(self.job, decision, deadline))) is decision:
                    break
                decision = later
            return decision
        finally:
            if rebuild and decision.outcome == "pause":
                if len(self._held) >= _MOST_HELD:
                    self._held.clear()
                self._held[decision.checkpoint_id] = decision, rebuild

    def _abandon(self, call: Call, permission: Decision, state: CallState) -> Procedure[None]:
        call.state = call.state.to(state)
        with suppress(Error):  # a call that the job hears no more of stays unknown
            yield Work(partial(self.job.abandon, state, permission.permit, call.tool))


def _passed(decision: Decision) -> Decision:
    if decision.outcome != "continue":
        raise _REFUSALS[decision.outcome](decision)
    return decision


def _same(one: Any, other: Any) -> bool:
    """Whether two values have the same JSON text, in which NaN equals itself and 1 is not true."""
    return one is other or json.dumps(convert(one), sort_keys=True) == json.dumps(convert(other), sort_keys=True)


def _has_changed(input: Any, asked: Any, waited: bool) -> bool:
    """Whether the input differs from what was checked.

    One that differs at every reading, such as a clock, counts only after a wait.
    """
    try:
        now = convert(input)
        return not _same(now, asked) and (waited or _same(now, input))
    except PayloadError:
        return True


def _with_values_of(approved: Any, input: Any, places: Sequence[Place]) -> Any:
    """The input with the values that the approver saw in those places, such as an id that is made anew each time."""
    input = convert(input) if places else input
    for *way, last in places:
        with suppress(LookupError, TypeError):
            source, target = approved, input
            for key in way:
                source, target = source[key], target[key]
            target[last] = source[last]
    return input
