"""The messages of a framework that sends its model the whole history at every turn."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import NamedTuple

from rulesctl.model.decisions import Decision
from rulesctl.model.errors import JobStopped, StepPaused, StepRejected
from rulesctl.runtime.calls.runner import is_inside_a_call
from rulesctl.runtime.jobs.base import BaseJob

WITHHELD = "[The rules withheld this message from the user.]"
FROM_A_TOOL = "rulesctl_from_tool"  # a metadata key that marks what a tool wrote in the user's role
_MOST_REMEMBERED = 10_000


class Said(NamedTuple):
    """A user's message in the history."""

    text: str
    id: str | None = None  # only if the model has not answered it yet: it tells a retry from the same words said again


class Conversation:
    """Checks the user's messages and the agent's replies. Its methods block, and raise JobStopped for a stop.

    An agent that runs inside one of the job's tools has another model for its user, whose words must not count as the
    person's. Its messages are no steps: they are checked as that tool's input and output.
    """

    def __init__(self, job: BaseJob) -> None:
        self._job = job
        self._passed: dict[tuple[str, int], tuple[str | None, str]] = {}  # so that a long history costs no look-ups

    def for_model(self, history: Sequence[Said]) -> list[str]:
        """The text that the model is to get for each message. Raises StepPaused while the newest waits for a person."""
        if is_inside_a_call(self._job):
            return [said.text for said in history]
        texts: list[str] = []
        seen = Counter[str]()
        # The latest of a row of equal messages stands for them all, as when a paused one has been sent again.
        for text, group in groupby(history, key=lambda said: said.text):
            row, seen[text] = list(group), seen[text] + 1
            is_newest = len(texts) + len(row) == len(history) and row[-1].id is not None
            texts += [self._heard(row[-1], seen[text], is_newest)] * len(row)
        return texts

    def rewritten(self, history: Mapping[int, Said]) -> dict[int, str]:
        """As `for_model`, for messages by their position. Returns only those whose text the rules change."""
        texts = zip(history, self.for_model(list(history.values())), strict=True)
        return {at: text for at, text in texts if text != history[at].text}

    def _heard(self, said: Said, occurrence: int, is_newest: bool) -> str:
        if not said.text or said.text == WITHHELD:
            return said.text
        if (known := self._passed.get((said.text, occurrence))) and said.id in (None, known[0]):
            return known[1]
        decision = _unless_stopped(self._job.message_once("user", said.text, occurrence, said.id))
        if decision.outcome == "pause":
            if is_newest:
                raise StepPaused(decision)
            return WITHHELD
        text = _text_of(decision) if decision.outcome == "continue" else WITHHELD
        if len(self._passed) >= _MOST_REMEMBERED:
            self._passed.clear()
        self._passed[said.text, occurrence] = said.id, text
        return text

    def holds_replies(self) -> bool:
        """Whether a reply must be whole, and checked, before any of it is streamed."""
        return not is_inside_a_call(self._job) and self._job.checks_replies

    def for_user(self, reply: str, *, is_structured: bool = False) -> str:
        """The reply as filtered, or why it was rejected. Raises StepPaused while it waits for a person.

        No notice would fit a structured reply's type, so rejecting one raises StepRejected.
        """
        if not reply or is_inside_a_call(self._job):
            return reply
        decision = _unless_stopped(self._job.message("agent", reply))
        if decision.outcome == "continue":
            return _text_of(decision)
        if decision.outcome == "pause":
            raise StepPaused(decision)
        if is_structured:
            raise StepRejected(decision)
        return f"The rules withheld this reply: {decision.reason.rstrip('.')}."


def _unless_stopped(decision: Decision) -> Decision:
    if decision.outcome == "stop":
        raise JobStopped(decision)
    return decision


def _text_of(decision: Decision) -> str:
    return str(decision.input.get("text", ""))
