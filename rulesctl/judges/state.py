"""The step as a judge is shown it, and how many tokens text may take."""

import json
import re
from collections.abc import Callable, Sequence
from typing import Any

from rulesctl import limits
from rulesctl.judges.questions import State, Unusable
from rulesctl.model.messages import SPEAKER_OF, Speaker

Conversation = Sequence[tuple[Speaker, str | None]]  # oldest first. A text is None if it was too long to keep


def state_for(tool: str, shown: dict[str, Any], key: str) -> State:
    about = {"speaker": SPEAKER_OF[tool]} if tool in SPEAKER_OF else {"tool": tool}
    return _sendable({**about, "phase": "after" if "output" in shown else "before", **shown}, key)


def with_messages(state: State, conversation: Conversation | None, key: str, fits: Callable[[State], bool]) -> State:
    """The state with as many of the latest messages as fit, each whole. They must reach back to the user's last one."""
    if conversation is None:
        raise Unusable("the conversation is unknown")
    speakers = [speaker for speaker, _ in reversed(conversation)]
    needed = speakers.index("user") + 1 if "user" in speakers else min(1, len(speakers))
    kept: list[dict[str, str]] = []
    for speaker, text in reversed(conversation):
        if text is None or len(text) > limits.CONTROLLER_CHARACTERS:
            break
        more = [_sendable({"speaker": speaker, "text": text}, key, limits.MESSAGE_BYTES), *kept]
        longer = state | {"conversation": more, "olderMessagesLeftOut": True}
        if len(_json(longer)) > limits.CONTROLLER_CHARACTERS or not fits(longer):
            break
        kept = more
    if len(kept) < needed:
        raise Unusable("the messages since the user's last one do not fit beside the step")
    return state | {"conversation": kept} | ({"olderMessagesLeftOut": True} if len(kept) < len(conversation) else {})


def _json(state: State) -> str:
    return json.dumps(state, ensure_ascii=False)


def _sendable(state: State, key: str, most: int = limits.CONTROLLER_CHARACTERS) -> State:
    if len(text := _json(state)) > most:
        raise Unusable(f"the step is over {most:,} characters, more than it can read")
    # JSON has no NaN and UTF-8 no lone surrogate, so both go as text. The key is never part of the state.
    return _without(json.loads(text.encode(errors="replace"), parse_constant=str), key)  # type: ignore[no-any-return]


def _without(node: Any, key: str) -> Any:
    if isinstance(node, dict):
        return {_without(name, key): _without(value, key) for name, value in node.items()}
    if isinstance(node, list):
        return [_without(item, key) for item in node]
    # A short key is a local server's placeholder, and replacing it would garble ordinary words.
    return node.replace(key, "[credential]") if isinstance(node, str) and len(key) >= 8 else node


def most_tokens(text: str) -> int:
    """A cautious count for an unknown tokenizer: one for every four letters of a word, and one for any other byte."""
    rest, pieces = re.subn(r" ?[A-Za-z][a-z]{0,3}", "", text)
    return pieces + len(rest.encode(errors="replace"))


def fewest_tokens(text: str) -> int:
    """A lower bound on the text's tokens, for any tokenizer in use: few join words, and none joins most of them."""
    return len(re.findall(r"\w+", text)) // 2
