"""Paths into a step, such as `input.cards[*].number`.

The model keeps a path as text: a root, then keys. Authors write the roots `input`, `output`, `payload` and
`context`. Three more stand for what only a guardrail or a `where` can say.
"""

import enum
import json
import re
from functools import lru_cache
from typing import NamedTuple

from rulesctl import limits

AUTHOR_ROOTS = ("input", "output", "payload", "context")
CONVERSATION = "conversation"  # a root that is no part of the step
CONVERSATION_PARTS = ("user", "agent", "lastUser")
KNOWN = "$known"  # the input and, after the call, the output too
RESULT = "$result"  # a guardrail's path `output`: that key of an object, or else the output itself
ITEM = "$item"  # the element that a `where` looks at
ROWS = "[**]"  # after a root: a guardrail's first `[*]`, which also enters the arrays that an object wraps


class Wildcard(enum.Enum):
    KEY = "*"
    DEPTH = "**"


Key = str | Wildcard


class Path(NamedTuple):
    root: str
    keys: tuple[Key, ...]
    deep: bool  # selects every value of the rule's own type below the keys: a root alone, or a last `**`
    rows: bool = False  # the keys are also followed in each array at the top of the root

    @property
    def side(self) -> str:
        return "output" if self.root == RESULT else self.root


_BARE_KEY = r"[^.\[\]]+"
_TOKEN = re.compile(rf'\.(?P<key>{_BARE_KEY})|\.?\[\*?\]|\.?\[(?P<quoted>"(?:[^"\\]|\\.)*")\]')


@lru_cache(maxsize=65536)
def parse_path(text: str) -> Path:
    """The path that a text spells. Raises ValueError, with the cause on one line and the fix on the next."""
    if len(text) > limits.PATH_CHARACTERS:
        raise ValueError(f"it is longer than {limits.PATH_CHARACTERS:,} characters\nShorten it.")
    root = re.split(r"[.\[]", text, maxsplit=1)[0]
    keys: list[Key] = []
    rows = text.startswith(ROWS, len(root))
    at = len(root) + rows * len(ROWS)
    while at < len(text):
        token = _TOKEN.match(text, at)
        if token is None:
            raise ValueError(_why_not(text[at:]))
        if token["key"] is not None:
            keys.append(_bare_key(token["key"]))
        elif token["quoted"] is not None:
            keys.append(_quoted_key(token["quoted"]))
        at = token.end()
    deep = keys[-1] is Wildcard.DEPTH if keys else root not in (RESULT, ITEM)
    if keys and deep:
        keys.pop()
    if keys.count(Wildcard.DEPTH) > 1 or keys[-1:] == [Wildcard.DEPTH]:
        raise ValueError("it has `**` more than once\nKeep one `**`: it already reaches any depth.")
    return Path(root, tuple(keys), deep, rows)


def _bare_key(key: str) -> Key:
    if key in ("*", "**"):
        return Wildcard(key)
    if "*" in key:
        raise ValueError(f'`*` stands for a whole key, not part of one\nUse `*` alone, or ["{key}"] for that very key.')
    if key != key.strip():
        raise ValueError(f'the key `{key}` starts or ends with white space\nRemove it, or write ["{key}"].')
    return key


def _quoted_key(quoted: str) -> str:
    try:
        return str(json.loads(quoted))
    except ValueError:
        raise ValueError(f"{quoted} is not valid quoted text\nDouble each backslash in it.") from None


def _why_not(rest: str) -> str:
    if re.match(r"\.?\[-?\d+\]", rest):
        return "a path can't pick one element by position\nWrite `[*]`: a rule looks at every element."
    if rest.startswith(".") and not rest.startswith(".["):
        return "it has a dot with no key after it\nRemove the dot, or write `**` for any depth."
    return f'`{rest}` can\'t be read\nJoin keys with dots, and write a key that has a dot or bracket as ["a.b"].'


def under(root: str, relative: str) -> str:
    """The path that starts at `root` and goes on as `relative` says."""
    return root + relative if relative.startswith("[") else f"{root}.{relative}"


def spell(root: str, keys: tuple[Key, ...]) -> str:
    """The text that `parse_path` reads as these keys."""
    parts = [root]
    for key in keys:
        if isinstance(key, Wildcard):
            parts.append(f".{key.value}")
        elif re.fullmatch(_BARE_KEY, key) and "*" not in key and key == key.strip():
            parts.append(f".{key}")
        else:
            parts.append(f"[{json.dumps(key, ensure_ascii=False)}]")
    return "".join(parts)


def with_rows(text: str) -> str:
    """A guardrail's path as the model has it: a first `[*]` that keys follow is ROWS."""
    opens = text.startswith(("input[*]", "output[*]"))
    return text.replace("[*]", ROWS, 1) if opens and parse_path(text).keys else text


def without_rows(text: str) -> str:
    return re.sub(rf"^(\w+){re.escape(ROWS)}", r"\1[*]", text) if ROWS in text else text


def show_path(text: str) -> str:
    """A path as its author would say it."""
    if text.startswith(ITEM):
        return text.removeprefix(ITEM).removeprefix(".") or "the element"
    if text.startswith(RESULT):
        return "output" + text.removeprefix(RESULT)
    return "the step" if text == KNOWN else without_rows(text)
