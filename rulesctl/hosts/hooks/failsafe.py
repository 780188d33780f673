"""Turning every failure of the hook into a block, in time.

An agent runs the tool when a hook crashes or is slow. This module needs only the standard library, so that it still
answers when the rest can't be imported.
"""

import json
import sys
import threading
import time
from collections.abc import Callable
from functools import cached_property

from rulesctl.hosts.hooks.agents.base import Agent, Reply

SECONDS = 25.0
BLOCK = 2  # the one exit status that blocks

_MOST_BYTES = 128 * 1024 * 1024  # an input and an output at the payload limit, with room for escapes


class HookRun:
    """One run of the hook. The work goes on a thread of its own, which can be left behind."""

    def __init__(self, host: type[Agent]) -> None:
        self._host = host
        self._started, self._seconds = time.monotonic(), SECONDS
        self._outcome: Reply | str | None = None  # a reply, or why there is none
        self._changed = threading.Condition()

    def limit_to(self, seconds: float) -> None:
        with self._changed:
            self._seconds = seconds
            self._changed.notify()

    @cached_property
    def agent(self) -> Agent | None:
        """The event on standard input, as the agent that sent it. None unless that input is a JSON object."""
        try:
            event = None if sys.stdin.isatty() else json.loads(sys.stdin.buffer.read(_MOST_BYTES))
        except Exception:
            return None
        return self._host.sender_of(event) if isinstance(event, dict) else None

    def answer(self, work: Callable[[], Reply]) -> int:
        """Prints the work's reply or a block, and gives the exit status."""
        try:
            threading.Thread(target=self._attempt, args=(work,), daemon=True).start()
            with self._changed:
                while self._outcome is None and (left := self._started + self._seconds - time.monotonic()) > 0:
                    self._changed.wait(left)
                outcome = self._outcome if self._outcome is not None else f"It took over {self._seconds:g} s."
            if isinstance(outcome, str):
                return self._block(outcome)
            return _print(outcome)
        except BaseException as error:
            return self._block(cause_of(error))

    def _attempt(self, work: Callable[[], Reply]) -> None:
        outcome: Reply | str
        try:
            outcome = work()
        except BaseException as error:
            outcome = cause_of(error)
            self.agent  # noqa: B018 - what a block looks like depends on it
        with self._changed:
            self._outcome = outcome
            self._changed.notify()

    def _block(self, cause: str) -> int:
        agent: Agent | None = vars(self).get("agent")
        kind = agent.kind if agent else None
        try:
            if agent and kind == "after":  # by now, an exit status withholds nothing in most agents
                return _print(_withhold(agent, f"The tool ran, but rulesctl could not check its output. {cause}"))
            if agent and kind == "prompt":
                return _print(agent.object_to(f"rulesctl could not check this prompt, so it is blocked. {cause}"))
            if agent and kind == "reply":  # a block would keep the agent going
                return _print(agent.warn(f"rulesctl could not check this reply. {cause}"))
            print(f"rulesctl could not check this call, so it is blocked. {cause}", file=sys.stderr, flush=True)
        except BaseException:
            return BLOCK
        return BLOCK


def _withhold(agent: Agent, reason: str) -> Reply:
    if (reply := agent.withhold(reason)) is not None:
        return reply
    from rulesctl.hosts.hooks.sessions import expose

    return expose(agent, reason)


def _print(reply: Reply) -> int:
    if reply:
        print(json.dumps(reply), flush=True)
    return 0


def cause_of(error: BaseException) -> str:
    """The cause to show for a failure.

    Only an error written for people is quoted: any other may hold a value from the step.
    """
    if isinstance(error, ImportError | OSError) or type(error).__module__.startswith("rulesctl."):
        return str(error)
    return f"It failed with {type(error).__name__}."
