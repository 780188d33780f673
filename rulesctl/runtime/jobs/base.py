"""What every job offers, whether its rules run here or on a server."""

from abc import abstractmethod
from collections.abc import Callable, Collection, Mapping
from functools import partial
from types import TracebackType
from typing import Any, Self, TypeVar, overload

from rulesctl.language.markers import ABSENT
from rulesctl.model.decisions import Decision
from rulesctl.model.errors import JobRefused, PayloadError
from rulesctl.model.messages import SPEAKERS, Speaker
from rulesctl.model.rules import PHASES
from rulesctl.runtime.calls.checkpoints import Checkpoints, Context, Request
from rulesctl.runtime.calls.procedures import drive, drive_async
from rulesctl.runtime.calls.waiting import deadline_in, wait
from rulesctl.runtime.interrupts import run_whole
from rulesctl.runtime.telemetry import Measurement
from rulesctl.runtime.threads import off_loop, uninterrupted

Function = TypeVar("Function", bound=Callable[..., Any])


def as_context(given: Context) -> dict[str, Any]:
    if not isinstance(given, Mapping | None):
        raise PayloadError("A context is a mapping of names to values.")
    return dict(given or {})


def as_phases(given: Collection[str]) -> list[str]:
    if isinstance(given, str) or not set(given) <= set(PHASES):
        raise JobRefused('`phases` lists the checkpoints that the host runs, such as ["before", "after"].')
    return list(given)


def as_speakers(given: Collection[str]) -> list[str]:
    if isinstance(given, str) or not set(given) <= set(SPEAKERS):
        raise JobRefused('`speakers` lists those whose messages the host reports, such as ["user", "agent"].')
    return list(given)


class BaseJob(Checkpoints):
    watcher: Callable[[Measurement], None] | None = None  # is told of each checkpoint

    def before(
        self,
        tool: str,
        input: Any,
        *,
        step_id: str | None = None,
        context: Context = None,
        keeps_input: bool = True,
        runs_as: Any = ABSENT,
    ) -> Decision:
        """The checkpoint before a step. Returns at once, a pause included.

        A host that will have only the filtered input for `after` says `keeps_input=False`. The step is then rejected
        if that would mislead a rule. `runs_as` is the filtered input with the tool's defaults filled in.
        """
        request = Request(tool, input, ABSENT, step_id, context, False, keeps_input, runs_as)
        return run_whole(partial(self.check, request), self.withdraw)

    def after(
        self,
        tool: str,
        input: Any,
        output: Any,
        *,
        step_id: str | None = None,
        context: Context = None,
        failed: bool = False,
        runs_as: Any = ABSENT,
    ) -> Decision:
        """The checkpoint after a step, given its original input. With `failed`, the output is an error's text."""
        request = Request(tool, input, output, step_id, context, failed, True, runs_as)
        return run_whole(partial(self.check, request), self.withdraw)

    def message(self, speaker: Speaker, text: str, *, step_id: str | None = None, context: Context = None) -> Decision:
        """The one checkpoint of a message. Pass on `decision.input["text"]`, and only if the outcome is `continue`."""
        return run_whole(partial(self.check, Request.message(speaker, text, step_id, context)), self.withdraw)

    @abstractmethod
    def message_once(self, speaker: Speaker, text: str, occurrence: int, message_id: str | None = None) -> Decision:
        """`message` for a host that replays its history, in which this is the `occurrence`-th with that text.

        One that the job has decided gets the same outcome and is not recorded again, unless it has a new `message_id`.
        """

    @property
    @abstractmethod
    def checks_replies(self) -> bool:
        """Whether an active rule applies to the agent's messages, so that none may be shown before its checkpoint."""

    @abstractmethod
    def hearing(self, speakers: Collection[str]) -> "BaseJob":
        """The job for a host that reports only these speakers, with `unsupportedController` applied to it."""

    def paused_output(self, tool: str, input: Any, *, step_id: str | None = None) -> Decision | None:
        """The open pause after this very call, which has therefore run already. It claims and records nothing."""
        preview = self.preview(Request(tool, input, step_id=step_id))
        return preview.pause if preview.ran else None

    @abstractmethod
    def finish(self, *, failed: bool = False, leave_paused: bool = False) -> None:
        """Ends the job. While a checkpoint is paused this raises JobRefused or, with `leave_paused`, does nothing."""

    def wait(self, decision: Decision, timeout: float | None = None) -> Decision:
        """The decision once a person has acted, or the same pause at the time-out."""
        return drive(wait(self, decision, deadline_in(timeout)))

    async def wait_async(self, decision: Decision, timeout: float | None = None) -> Decision:
        return await drive_async(wait(self, decision, deadline_in(timeout)))

    async def before_async(self, tool: str, input: Any, **options: Any) -> Decision:
        return await uninterrupted(partial(self.before, tool, input, **options), self.withdraw)

    async def after_async(self, tool: str, input: Any, output: Any, **options: Any) -> Decision:
        return await uninterrupted(partial(self.after, tool, input, output, **options), self.withdraw)

    async def message_async(self, speaker: Speaker, text: str, **options: Any) -> Decision:
        return await uninterrupted(partial(self.message, speaker, text, **options), self.withdraw)

    async def finish_async(self, **options: bool) -> None:
        await off_loop(self.finish, **options)

    @overload
    def guard(
        self,
        function: Function,
        /,
        *,
        name: str | None = ...,
        timeout: float | None = ...,
        ignore: Collection[str] = ...,
    ) -> Function: ...
    @overload
    def guard(
        self,
        function: str | None = ...,
        /,
        *,
        name: str | None = ...,
        timeout: float | None = ...,
        ignore: Collection[str] = ...,
    ) -> Callable[[Function], Function]: ...
    def guard(
        self,
        function: Any = None,
        /,
        *,
        name: str | None = None,
        timeout: float | None = None,
        ignore: Collection[str] = (),
    ) -> Any:
        """Checks a sync or async function before and after each call.

        The tool's name is the function's unless given. A pause is waited out, for at most `timeout` seconds.
        Parameters named in `ignore`, such as a database handle, are no part of the step.
        """
        from rulesctl.runtime.calls.guard import guarded

        if callable(function):
            return guarded(self, function, name, timeout, ignore)
        return lambda later: guarded(self, later, function or name, timeout, ignore)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, traceback: TracebackType | None) -> None:
        self.finish(failed=error is not None, leave_paused=True)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, kind: type | None, error: BaseException | None, traceback: TracebackType | None) -> None:
        await off_loop(self.__exit__, kind, error, traceback)
