"""One source of a `notFrom`, and whether it has a value."""

import re
from contextlib import suppress
from functools import cached_property
from typing import Any

from rulesctl.engine.memory.entries import Remembered
from rulesctl.engine.step import Step
from rulesctl.language import numbers
from rulesctl.language.folding import may_be_veiled, unveiled
from rulesctl.language.markers import ABSENT, UNREADABLE
from rulesctl.language.tokens import Token, folded
from rulesctl.language.values import Unknown, members, type_of

_QUOTED = re.compile(r"`([^`]+)`|\"([^\"\n]+)\"|(?<!\w)'([^'\n]+)'")


class Source:
    """The contents of one source, read once however many values are looked for."""

    def __init__(self, held: Any, read_as: str | None, *, sieves: int = 0) -> None:
        """For the first `sieves` values, only the texts that may have the value are read in full."""
        self._held: Any = held.unnoted() if isinstance(held, Remembered) else held
        self._read_as, self._is_whole, self._sieves = read_as, True, sieves

    def has(self, value: str, token: Token, step: Step) -> bool:
        """Whether the source has the value.

        Raises Unknown if it is not in the known part, and another part is unknown.
        """
        if isinstance(self._held, Remembered):
            with suppress(Unknown):
                if self._held.lookup(value) is not ABSENT:
                    return True
        if self._sieved(token)._finds(token, step):
            return True
        if not self._is_whole:
            raise Unknown("not all of it is known")
        return False

    def _sieved(self, token: Token) -> "Source":
        texts, keys = self._contents
        if not self._sieves or self._read_as not in (None, "email", "link"):
            return self
        self._sieves -= 1
        anchor, more = _link_anchors(token.text) if self._read_as == "link" else (token.anchor, "")
        kept = [text for text in texts if (anchor in (lower := text.lower()) and more in lower) or may_be_veiled(text)]
        if 2 * len(kept) > len(texts):  # then reading all of it once is cheaper than sieving again
            self._sieves = 0
            return self
        return Source([kept, dict.fromkeys(token.keys_like(keys))], self._read_as)

    def _finds(self, token: Token, step: Step) -> bool:
        if token.text in self._exact:
            return True
        if self._read_as not in (None, "email"):
            return False
        step.spend(1)
        text = self._as_seen if token.is_plain else self._as_written
        step.spend(len(text) // 1000 + text.count(token.text) // 4)
        return token.is_in(text)

    @cached_property
    def _contents(self) -> tuple[list[str], list[str]]:
        """The source's texts, and its keys and numbers."""
        texts, keys, waiting = list[str](), list[str](), [self._held]
        for node in waiting:
            kind = type_of(type(node))
            if kind == "text":
                texts.append(node)
            elif kind == "number":
                with suppress(Unknown):
                    keys.append(numbers.as_text(node))
            elif kind == "list":
                waiting += node
            elif kind == "map":
                found, is_whole = members(node)
                keys += [each if type(each) is str else numbers.as_text(each) for each in found]
                self._is_whole &= is_whole
            elif node is UNREADABLE:
                self._is_whole = False
        return ([*texts, *keys], []) if self._read_as else (texts, keys)

    @cached_property
    def _exact(self) -> set[str]:
        texts, keys = self._contents
        if self._read_as not in (None, "email"):
            keys = [each for text in texts for each in _read(text, self._read_as) if each is not UNREADABLE]
        return {Token(key).text for key in keys}

    @cached_property
    def _as_written(self) -> str:
        return "\n".join(map(folded, self._contents[0]))

    @cached_property
    def _as_seen(self) -> str:
        return "\n".join(folded(unveiled(text)) for text in self._contents[0])


def _link_anchors(link: str) -> tuple[str, str]:
    """Its host, and the start of its path, which a text that has the link shows as they are."""
    authority, _, path = link.partition("://")[2].partition("/")
    return authority.split(":")[0], path.partition("&")[0] if path.isascii() else ""


def _read(text: str, read_as: Any) -> list[Any]:
    """What a source's text names, among its other words too."""
    from rulesctl.language.read_as import reread

    if read_as in ("link", "host"):
        is_a_name = "." in text and ":" not in text and "@" not in text and len(text.split()) == 1
        links = reread([text, *[f"https://{text}"] * is_a_name], "link")
        return links if read_as == "link" else reread([*links, text], "host")
    parts = [text, *("".join(groups) for groups in _QUOTED.findall(text))]
    if read_as == "path":
        parts += [word.lstrip("([<").removesuffix(".").rstrip(")]>,;:!?") for word in text.split() if word[-2:] != ".."]
    return reread(parts, read_as)
