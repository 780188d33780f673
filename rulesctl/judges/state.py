"""The step as a judge is shown it, and how many tokens text may take."""

import json
import re
from typing import Any

from rulesctl import limits
from rulesctl.judges.questions import Unusable


def state_for(tool: str, shown: dict[str, Any], key: str) -> dict[str, Any]:
    state = {"tool": tool, "phase": "after" if "output" in shown else "before", **shown}
    text = json.dumps(state, ensure_ascii=False)
    # Chinese and Japanese take about a token a character, where English takes one for four.
    if len(text) + 3 * (len(text) - len(text.encode("ascii", "ignore"))) > limits.CONTROLLER_CHARACTERS:
        raise Unusable(f"the step is over {limits.CONTROLLER_CHARACTERS // 4:,} tokens, more than it can read")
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
    """No tokenizer in use gets below this: few join words, and none joins most of them."""
    return len(re.findall(r"\w+", text)) // 2
