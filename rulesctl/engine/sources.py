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
from rulesctl.language.tokens import Token, Words, folded, token_texts
from rulesctl.language.values import Unknown, members, type_of

_QUOTED = re.compile(r"`([^`]+)`|\"([^\"\n]+)\"|(?<!\w)'([^'\n]+)'")
_SEARCHES = 12


class Source:
    """The contents of one source, read once however many values are looked for."""

    def __init__(self, held: Any, read_as: str | None, *, is_kept: bool = False) -> None:
        """For the first few values, only the texts that may have the value are read in full.

        After those the whole source is indexed, so that many values take linear time. With `is_kept`, the source
        serves every step, and is indexed from the first value.
        """
        self._held: Any = held.unnoted() if isinstance(held, Remembered) else held
        self._read_as, self._is_whole, self._searches = read_as, True, 0 if is_kept else _SEARCHES
        self._sieved = 0  # how many texts those searches have read
        self._indexes: dict[bool, Words] = {}  # of the texts as they are seen, and as they are written

    def has(self, value: str, token: Token, step: Step) -> bool:
        """Whether the source has the value.

        Raises Unknown if it is not in the known part, and another part is unknown.
        """
        if isinstance(self._held, Remembered):
            with suppress(Unknown):
                if self._held.lookup(value) is not ABSENT:
                    return True
        if self._finds(token, step):
            return True
        if not self._is_whole:
            raise Unknown("not all of it is known")
        return False

    def _finds(self, token: Token, step: Step) -> bool:
        if token.text in self._keys:
            return True
        likely = self._likely_texts(token)
        if self._read_as not in (None, "email"):
            return token.text in (self._named if likely is None else _named_in(likely, self._read_as))
        step.spend(1)
        if likely is not None:
            text = _joined(likely, token.is_plain)
        else:
            if token.is_plain not in self._indexes:
                self._indexes[token.is_plain] = Words(_joined(self._contents[0], token.is_plain))
            if (found := (words := self._indexes[token.is_plain]).has(token)) is not None:
                return found
            text = words.text
        step.spend(len(text) // 1000 + text.count(token.text) // 4)
        return token.is_in(text)

    def _likely_texts(self, token: Token) -> list[str] | None:
        """The texts that may have the token, or None if it is now cheaper to read all of them once."""
        if self._searches <= 0 or self._read_as not in (None, "email", "link"):
            return None
        anchor, more = _link_anchors(token.text) if self._read_as == "link" else (token.anchor, "")
        likely = [text for text, lower in self._lowered if lower is None or (anchor in lower and more in lower)]
        self._searches, self._sieved = self._searches - 1, self._sieved + len(likely)
        if self._sieved > len(self._lowered):
            self._searches = 0
            return None
        return likely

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
    def _keys(self) -> set[str]:
        return token_texts(self._contents[1])

    @cached_property
    def _lowered(self) -> list[tuple[str, str | None]]:
        """Each text with its lower case, or with None if a disguise may hide a value in it."""
        return [
            (text, text.lower() if text.isascii() or not may_be_veiled(text) else None) for text in self._contents[0]
        ]

    @cached_property
    def _named(self) -> set[str]:
        return _named_in(self._contents[0], self._read_as)


def _joined(texts: list[str], as_seen: bool) -> str:
    return "\n".join(map(folded, map(unveiled, texts) if as_seen else texts))


def _named_in(texts: list[str], read_as: str | None) -> set[str]:
    return token_texts(each for text in texts for each in _read(text, read_as) if each is not UNREADABLE)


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
