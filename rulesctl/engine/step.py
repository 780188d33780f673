"""One step at one checkpoint, and what checking it has found."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any, NamedTuple, Protocol

import msgspec

from rulesctl.engine.json_text import Held, json_in
from rulesctl.engine.payloads import PLAIN, convert, visible
from rulesctl.language.expressions import Across
from rulesctl.language.markers import UNREADABLE
from rulesctl.language.paths import Key
from rulesctl.language.values import OUT_OF_STEPS, Unknown
from rulesctl.model.decisions import RuleResult
from rulesctl.model.rules import Phase, Rule

Truth = bool | None  # None is unknown
Test = Callable[["Step", Any], Truth]  # takes the step, and the element inside a `where`


class Slot(NamedTuple):
    """Names the tally of one total, for one combination of `same` values."""

    across: Across
    within: int | None
    total: str  # the hash of what is summed
    key: str  # the hash of that and the `same` values. It equals `total` for calls whose values can't be read


class Tallies(Protocol):
    """The pages of `facts.tallies`, as one job sees them."""

    def pages(self, slot: Slot) -> Mapping[int, str]: ...
    def change(self, slot: Slot, page: int, changed: Callable[[str | None], str | None]) -> None: ...


class Facts(Protocol):
    """What a job remembers of its earlier steps."""

    @property
    def tallies(self) -> Tallies: ...

    def get(self, key: str, /) -> str | None: ...
    def __setitem__(self, key: str, value: str, /) -> None: ...
    def under(self, prefix: str) -> Iterable[tuple[str, str]]: ...


class PendingKeys(Protocol):
    """The keys of the facts that calls still under way may write."""

    def __contains__(self, key: str, /) -> bool: ...
    def under(self, prefix: str) -> Iterable[str]: ...


class Step(msgspec.Struct, gc=False):  # nothing that it holds refers back to it
    """Conditions read `input`, `output` and `context`, which no filter touches. The `filtered_` ones may leave."""

    tool: str
    phase: Phase
    input: Any
    output: Any
    context: Any
    facts: Facts | None
    filtered_input: Any
    filtered_output: Any
    filtered_context: Any
    pending: PendingKeys | None = None
    now: datetime | None = None  # in UTC
    results: Sequence[RuleResult] = ()  # of the deterministic rules that fired
    due: Sequence[Rule] = ()  # the judged rules that the controller must be asked about
    memo: dict[Any, Any] = {}
    as_run: "Step | None" = None  # the same step with the input that the tool gets, if a filter changed that
    remaining_output: Any = None  # a changed `filtered_output` as rules read it, with its aliases and hidden fields
    # The latest messages as (speaker, text), if a rule that is due says `withConversation` and they are known.
    conversation: Sequence[tuple[Any, str | None]] | None = None
    budget: int = 0  # the steps that are left to the expression being worked out
    cause: tuple[str, Any, bool] | None = None  # why the last expression was unknown: the arguments of its Unknown

    def spend(self, steps: int, /) -> None:
        self.budget -= steps
        if self.budget < 0:
            raise Unknown(OUT_OF_STEPS)

    def awaits(self, key: str) -> bool:
        return self.pending is not None and key in self.pending

    def open(self, node: Any, keys: Sequence[Key] = ()) -> Any:
        """A value as a path finds it on its way: the JSON that a text holds is entered.

        Given the `keys` that come next, a text is UNREADABLE too if they may lead into a part that does not parse.
        """
        if type(node) not in PLAIN:
            node = convert(node)
        if type(node) is not str or not (held := self.json_in(node)):
            return node
        return UNREADABLE if held.hides(keys) else held.value if held.parts or held.broken else node

    def json_in(self, text: str) -> Held | None:
        """What the text holds, worked out once."""
        held: Held | None = self.memo.get(text, False)
        if held is False:  # type: ignore[comparison-overlap]
            held = self.memo[text] = json_in(text)
        return held

    def shown(self) -> dict[str, Any]:
        """The step as filtered, in JSON values: all of it that may be stored, shown or sent to the controller."""
        payload = {"input": visible(self.filtered_input, excluded=True)}
        payload |= {"output": visible(self.filtered_output)} if self.phase == "after" else {}
        return payload | ({"context": visible(self.filtered_context)} if self.filtered_context else {})

    def __repr__(self) -> str:
        return f"Step(tool={self.tool!r}, phase={self.phase!r})"
