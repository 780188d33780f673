"""The messages that went on, as filtered, in a job's facts.

Each part that rules read is kept by itself, one fact to a message. So keeping a message, reading the user's last one
and reading the latest ones cost the same at any length.
"""

import hashlib
import json
from collections.abc import Collection
from typing import Any, NamedTuple

from rulesctl import limits
from rulesctl.engine.facts.encoding import decoder_of
from rulesctl.engine.facts.kept import NO_FACTS, UNKNOWN
from rulesctl.engine.step import Facts, Step
from rulesctl.language.markers import ABSENT, UNREADABLE
from rulesctl.language.values import Map
from rulesctl.model.messages import SPEAKER_OF, SPEAKERS, Speaker

LATEST = "latest"  # the part that a judged rule with `withConversation` is shown
SPEAKERS_IN: dict[str, tuple[Speaker, ...]] = {
    "user": ("user",), "agent": ("agent",), "lastUser": ("user",), LATEST: SPEAKERS
}  # fmt: skip
_RECENT = 3
_NAMES = {part: hashlib.sha256(f"conversation {part}".encode()).hexdigest()[:32] for part in SPEAKERS_IN}


class Message(NamedTuple):
    speaker: Speaker
    text: str | None  # None if it was too long to keep


_message = decoder_of(Message)


def keep(parts: Collection[str], step: Step, facts: Facts) -> None:
    """Adds the step's message to these parts."""
    text = step.shown()["input"].get("text", "")
    for part in parts:
        name = _NAMES[part]
        fact = _fact(SPEAKER_OF[step.tool], text)
        if part == "lastUser":
            facts[name] = fact
        elif sizes := _sizes(name, facts):
            count, size = sizes
            if part == LATEST:
                facts[f"{name}at{count % limits.LATEST_MESSAGES}"] = fact
            elif count < limits.CONVERSATION_MESSAGES and size + len(fact) <= limits.CONVERSATION_BYTES:
                facts[f"{name}at{count}"], size = fact, size + len(fact)
            facts[name] = f"{count + 1} {size}"


def latest_messages(facts: Facts | None) -> list[Message] | None:
    """The latest messages of both speakers, oldest first. None if they are unknown.

    In a job, ask while the run is locked. They are kept only if a rule says `withConversation`.
    """
    name, facts = _NAMES[LATEST], NO_FACTS if facts is None else facts
    if (sizes := _sizes(name, facts)) is None:
        return None
    numbers = range(sizes[0])[-limits.LATEST_MESSAGES :]
    found = [_message(facts.get(f"{name}at{number % limits.LATEST_MESSAGES}") or UNKNOWN) for number in numbers]
    return None if None in found else [each for each in found if each]


def part_of(step: Step, part: str) -> Any:
    """A part of the conversation: a list of texts or, for `lastUser`, a text or ABSENT.

    UNREADABLE is what was not kept.
    """
    if (found := step.memo.get((part_of, part))) is None:
        found = step.memo[part_of, part] = _read(part, _facts_of(step))
    return found


def recent_texts(step: Step, part: str) -> list[Any]:
    """The last few messages of `user` or `agent`, read without the rest."""
    name, facts = _NAMES[part], _facts_of(step)
    count, _ = _sizes(name, facts) or (0, 0)
    return [_text(facts.get(f"{name}at{number}")) for number in range(count)[-_RECENT:]]


class Conversation(Map):
    """What the name `conversation` stands for. A part is read when it is asked for."""

    __slots__ = ("_step",)

    def __init__(self, step: Step) -> None:
        self._step = step

    def lookup(self, key: Any) -> Any:
        return part_of(self._step, key)


def _facts_of(step: Step) -> Facts:
    return NO_FACTS if step.facts is None else step.facts


def _read(part: str, facts: Facts) -> Any:
    name = _NAMES[part]
    if part == "lastUser":
        return ABSENT if (fact := facts.get(name)) is None else _text(fact)
    if (sizes := _sizes(name, facts)) is None:
        return UNREADABLE
    kept = dict(facts.under(f"{name}at")) if sizes[0] else {}
    return [_text(kept.get(f"{name}at{number}")) for number in range(sizes[0])]


def _sizes(name: str, facts: Facts) -> tuple[int, int] | None:
    """How many messages the part has had, and the bytes of those that it keeps. None if that is unknown."""
    try:
        count, size = map(int, (facts.get(name) or "0 0").split())
    except ValueError:
        return None
    return count, size


def _fact(speaker: Speaker, text: str) -> str:
    fact = json.dumps([speaker, text])
    return fact if len(fact) <= limits.MESSAGE_BYTES else json.dumps([speaker, None])


def _text(fact: str | None) -> Any:
    message = _message(fact or UNKNOWN)
    return UNREADABLE if message is None or message.text is None else message.text
