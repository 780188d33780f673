"""`notFrom`: whether the values of a field are in any of its sources."""

from collections.abc import Callable, Iterator
from typing import Any

from rulesctl.engine.access import Compile, Evaluate
from rulesctl.engine.facts.conversation import recent_texts
from rulesctl.engine.readers import reader
from rulesctl.engine.sources import Source
from rulesctl.engine.step import Step, Truth
from rulesctl.engine.two_ways import TwoWays
from rulesctl.language.expressions import Expression, Name, NotFrom, Recall, Select, find, walk
from rulesctl.language.markers import UNREADABLE
from rulesctl.language.tokens import Token
from rulesctl.language.values import UNREADABLE_CAUSE, Unknown

_Opener = Callable[[Step, Any], Source | Unknown]
_TALK: dict[Expression, str] = {Select(Name("conversation"), part): part for part in ("user", "agent")}


class CompiledNotFrom:
    """One `notFrom`, compiled."""

    def __init__(self, node: NotFrom, compile: Compile) -> None:
        self._node, self._read = node, reader(node.values.field, "word", node.values.read_as)
        # A whole conversation is the dearest to read, and most values are in its last messages or in another source.
        talk = [_TALK[source] for source in node.sources if source in _TALK]
        self._sources: list[tuple[Expression | None, _Opener]] = [(None, self._recent(part)) for part in talk]
        self._sources += [
            (source, self._opener(source, compile(source))) for source in sorted(node.sources, key=_TALK.__contains__)
        ]

    def _recent(self, part: str) -> _Opener:
        return lambda step, item: Source(recent_texts(step, part), self._node.values.read_as)

    def _opener(self, node: Expression, evaluate: Evaluate) -> _Opener:
        """A constant is gone through once for all steps, and a plain name or field once for all the rules of a step."""
        read_as, is_constant = self._node.values.read_as, not find(node, Name, Recall)
        is_shared = all(isinstance(each, Name | Recall | Select) and each != Name("item") for each in walk(node))
        constants: dict[Any, Source] = {}

        def opened(step: Step, item: Any) -> Source | Unknown:
            kept = constants if is_constant else step.memo if is_shared else {}
            try:
                if (key := (Source, node, read_as)) not in kept:
                    kept[key] = Source(evaluate(step, item), read_as, is_kept=is_constant)
            except Unknown as unknown:  # one that is absent, such as a Memory that has not been written, holds nothing
                return Source(None, None) if unknown.missing else Unknown(unknown.cause)
            return kept[key]

        return opened

    def values(self, step: Step, item: Any) -> list[Any]:
        """The values to look for. An empty text names nothing, so it is left out."""
        return [each for each in dict.fromkeys(map(_hashable, self._read(step, item))) if each != ""]

    def verdicts(self, step: Step, item: Any) -> Iterator[tuple[Any, bool | Unknown]]:
        """Each value, with whether it is in none of the sources. A source is read only once it is needed."""
        opened: dict[_Opener, Source | Unknown] = {}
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

    def _is_new(self, value: Any, step: Step, item: Any, opened: dict[_Opener, Source | Unknown]) -> bool | Unknown:
        if value is UNREADABLE:
            return Unknown("", self._node.values)
        token, doubt = Token(value), None
        for node, opener in self._sources:
            if opener not in opened:
                opened[opener] = opener(step, item)
            try:
                if isinstance(source := opened[opener], Unknown):
                    doubt = doubt or Unknown(source.cause or UNREADABLE_CAUSE, node)
                elif source.has(value, token, step):
                    return False
            except Unknown as unknown:
                doubt = doubt or (Unknown(unknown.cause, node) if node or step.budget < 0 else None)
            if step.budget < 0:
                break
        return doubt or True


def _hashable(value: Any) -> Any:
    if type(value) is TwoWays:
        return value._replace(held=tuple(map(_hashable, value.held)))
    return "" if type(value) is str and value.isspace() else value
