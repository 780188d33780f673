"""Facts: the short texts, each under a hash, in which a job keeps its past. A check reads a few of them at any step."""

from collections.abc import Iterable
from typing import Final, Literal, NamedTuple

from rulesctl.engine.facts.tallies import ForgottenTallies, KeptTallies
from rulesctl.engine.step import Facts

UNKNOWN: Final = "unknown"
TRUTHS = {"yes": True, "no": False}
_WORDS = {True: "yes", False: "no", None: UNKNOWN}


class KeptFacts(dict[str, str]):
    """Facts in this process alone, for tests and replays."""

    def __init__(self, tallies: KeptTallies | None = None) -> None:
        self.tallies = tallies or KeptTallies()

    def under(self, prefix: str) -> Iterable[tuple[str, str]]:
        return [(key, fact) for key, fact in self.items() if key.startswith(prefix)]

    def copy(self) -> "KeptFacts":
        copy = KeptFacts(self.tallies.copy())
        copy.update(self)
        return copy


class Forgotten:
    """Facts that are all unknown."""

    tallies = ForgottenTallies()

    def get(self, key: str, /) -> str:
        return UNKNOWN

    def __setitem__(self, key: str, value: str, /) -> None:
        pass

    def under(self, prefix: str) -> Iterable[tuple[str, str]]:
        return [(prefix, UNKNOWN)]


NO_FACTS: Final = KeptFacts()  # for a dry run, which never writes any


class Pending(NamedTuple):
    """A fact that a call will write when it finishes."""

    key: str
    # What a fact keeps: whether any call fitted, the last or first call's value, or a total. With `overtaken`, a later
    # call has written it since.
    keep: Literal["any", "latest", "first", "sum", "overtaken"]


def remember_truth(fact: Pending, truth: bool | None, facts: Facts) -> None:
    """Writes a truth to a fact.

    None, for unknown, is also what a lost call leaves in every fact that it was to write.
    """
    if fact.keep == "any" and not truth and (truth is False or facts.get(fact.key) == "yes"):
        return
    if fact.keep not in ("first", "overtaken") or facts.get(fact.key) is None:
        facts[fact.key] = _WORDS[truth]


def agreed(truths: Iterable[bool | None]) -> bool | None:
    """The one truth that they all have, or None if they differ."""
    distinct = set(truths)
    return distinct.pop() if len(distinct) == 1 else None


class Watched:
    """Facts that note what is written to them."""

    def __init__(self, facts: Facts) -> None:
        self._facts, self.tallies = facts, facts.tallies
        self.written: dict[str, str] = {}

    def get(self, key: str, /) -> str | None:
        return self._facts.get(key)

    def __setitem__(self, key: str, value: str, /) -> None:
        self._facts[key] = self.written[key] = value

    def under(self, prefix: str) -> Iterable[tuple[str, str]]:
        return self._facts.under(prefix)
