"""`notFrom`: whether the values of a field are in any of its sources."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from typing import Any

from rulesctl.engine.access import Compile, Evaluate
from rulesctl.engine.memory.entries import Remembered
from rulesctl.engine.readers import reader
from rulesctl.engine.step import Step, Truth
from rulesctl.engine.two_ways import TwoWays
from rulesctl.language import numbers
from rulesctl.language.expressions import Expression, NotFrom
from rulesctl.language.folding import unveiled
from rulesctl.language.markers import ABSENT, UNREADABLE
from rulesctl.language.tokens import Token, folded
from rulesctl.language.values import UNREADABLE_CAUSE, Unknown, members, type_of

_QUOTED = re.compile(r"`([^`]+)`|\"([^\"\n]+)\"|(?<!\w)'([^'\n]+)'")


class _Source:
    """What one source holds at one step. It is gone through once, however many values are looked for."""

    def __init__(self, held: Any, read_as: str | None) -> None:
        self._held, self._read_as = held, read_as
        self._is_whole = True

    def has(self, value: str, token: Token, step: Step) -> bool:
        """Raises Unknown if the value is not in what is known of the source, and that is not all of it."""
        if isinstance(self._held, Remembered):
            with suppress(Unknown):
                if self._held.lookup(value) is not ABSENT:
                    return True
        if token.text in self._exact:
            return True
        if self._read_as in (None, "email"):
            step.spend(1)
            text = self._as_seen if token.is_plain else self._as_written
            step.spend(len(text) // 1000 + text.count(token.text) // 4)
            if token.is_in(text):
                return True
        if not self._is_whole:
            raise Unknown("not all of it is known")
        return False

    @cached_property
    def _contents(self) -> tuple[list[str], list[str]]:
        """Its texts, and its keys and numbers."""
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


class Search:
    """One `notFrom`, compiled."""

    def __init__(self, node: NotFrom, compile: Compile) -> None:
        self._node, self._read = node, reader(node.values.field, "word", node.values.read_as)
        self._sources = [(source, compile(source)) for source in node.sources]

    def values(self, step: Step, item: Any) -> list[Any]:
        """An empty text names nothing, so it is no value."""
        return [each for each in dict.fromkeys(map(_hashable, self._read(step, item))) if each != ""]

    def verdicts(self, step: Step, item: Any) -> Iterator[tuple[Any, bool | Unknown]]:
        """Each value, with whether it is in none of the sources. A source is read only once it is needed."""
        opened: dict[Expression, _Source | Unknown] = {}
        for value in self.values(step, item):
            if type(value) is not TwoWays:
                yield value, self._is_new(value, step, item, opened)
                continue
            verdict = self._is_new(value.as_text, step, item, opened)
            if verdict is True and value.whole:
                held = [self._is_new(each, step, item, opened) for each in value.held if each != ""]
                verdict = True in held or Unknown("", self._node.values)
            yield value.as_text, verdict

    def holds(self, step: Step, item: Any) -> bool:
        decisive, doubt = self._node.quantifier == "any", None
        truth: Truth = False
        for _, verdict in self.verdicts(step, item):
            if verdict is decisive:
                return decisive
            truth, doubt = not decisive, doubt or (verdict if isinstance(verdict, Unknown) else None)
        if doubt:
            raise Unknown(doubt.cause, doubt.where)
        return bool(truth)

    def _is_new(self, value: Any, step: Step, item: Any, opened: dict[Expression, _Source | Unknown]) -> bool | Unknown:
        if value is UNREADABLE:
            return Unknown("", self._node.values)
        token, doubt = Token(value), None
        for node, evaluate in self._sources:
            if node not in opened:
                opened[node] = self._open(evaluate, step, item)
            try:
                if isinstance(source := opened[node], Unknown):
                    doubt = doubt or Unknown(source.cause or UNREADABLE_CAUSE, node)
                elif source.has(value, token, step):
                    return False
            except Unknown as unknown:
                doubt = doubt or Unknown(unknown.cause, node)
            if step.budget < 0:
                break
        return doubt or True

    def _open(self, evaluate: Evaluate, step: Step, item: Any) -> _Source | Unknown:
        """A source that is absent, such as a Memory that has not been written, holds nothing."""
        try:
            return _Source(evaluate(step, item), self._node.values.read_as)
        except Unknown as unknown:
            return _Source(None, None) if unknown.missing else Unknown(unknown.cause)


def _hashable(value: Any) -> Any:
    if type(value) is TwoWays:
        return value._replace(held=tuple(map(_hashable, value.held)))
    return "" if type(value) is str and value.isspace() else value
