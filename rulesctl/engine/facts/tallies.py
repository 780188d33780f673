"""Tallies: the sums behind a `total` that has a window, or that jobs share.

A window is cut into 100 buckets, and the bucket in which it starts counts whole, which makes it up to 1% longer.
Each 100 buckets are one page: a line of text with a running sum for each bucket that has calls. So a check reads
a few numbers from three pages, however many calls they hold. Stored pages have this spelling, so it can't change.
"""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Mapping
from datetime import UTC, datetime, timedelta
from fractions import Fraction
from typing import Final, NamedTuple

from rulesctl.engine.step import Slot, Tallies

_BUCKETS: Final = 100
_EPOCH: Final = datetime(1, 1, 1, tzinfo=UTC)  # so that no bucket's number is negative
_UNDATED: Final = -1  # the page of calls that have no time, and the only page of a total with no window


class Tally(NamedTuple):
    """What some calls add up to."""

    low: Fraction | int = 0  # the least and the most that their known amounts can come to
    high: Fraction | int = 0
    unknown: int = 0  # how many calls have an amount that will never be known
    running: int = 0  # how many are yet to give theirs

    def plus(self, other: "Tally", sign: int = 1) -> "Tally":
        low, high, unknown, running = other
        return Tally(
            self.low + sign * low, self.high + sign * high, self.unknown + sign * unknown, self.running + sign * running
        )

    def as_text(self) -> str:
        return ",".join(map(str, self))


NOTHING, UNKNOWN_AMOUNT, RUNNING = Tally(), Tally(unknown=1), Tally(running=1)


def read_tally(text: str) -> Tally:
    """The tally that a stored text spells. A damaged one is unknown."""
    try:
        low, high, unknown, running = text.split(",")
        return Tally(_number(low), _number(high), int(unknown), int(running))
    except (ValueError, ZeroDivisionError):
        return UNKNOWN_AMOUNT


def _number(text: str) -> Fraction | int:
    return Fraction(text) if "/" in text else int(text)


def bucket_at(slot: Slot, now: datetime | None) -> int:
    if slot.within is None or now is None:
        return _UNDATED * _BUCKETS
    return (now - _EPOCH) // timedelta(microseconds=1) // (slot.within * 10**6 // _BUCKETS)


def expiry(slot: Slot, page: int) -> int | None:
    """The Unix time from which no window reaches the page, if there is one."""
    if slot.within is None or page == _UNDATED:
        return None
    return (page + 2) * slot.within + int(_EPOCH.timestamp())


def is_dateless(slot: Slot, now: datetime | None, tallies: Tallies) -> bool:
    """Whether, for want of a time, some call may or may not be in the window."""
    return slot.within is not None and (now is None or _UNDATED in tallies.pages(slot))


def so_far(slot: Slot, now: datetime | None, tallies: Tallies) -> Tally:
    """The sum of the calls in the window.

    Calls up to a window later count too, since clocks differ and files may be unsorted.
    """
    pages = tallies.pages(slot)
    if not pages:
        return NOTHING
    if slot.within is None:
        return _between(pages.get(_UNDATED), 0, _BUCKETS)
    doubtful = _sum(_between(text, 0, _BUCKETS) for text in (pages.values() if now is None else [pages.get(_UNDATED)]))
    doubtful = doubtful._replace(low=doubtful.low - doubtful.high)  # at the least, only the negative amounts count
    if now is None:
        return doubtful
    page, bucket = divmod(bucket_at(slot, now), _BUCKETS)
    spans = {page - 1: (bucket, _BUCKETS), page: (0, _BUCKETS), page + 1: (0, bucket)}
    return _sum([doubtful, *(_between(pages.get(number), *span) for number, span in spans.items() if number >= 0)])


def add(slot: Slot, bucket: int, tally: Tally, tallies: Tallies, sign: int = 1) -> None:
    """Adds a tally to a bucket. With a `sign` of -1 it takes back what was added, unless that has expired and gone."""
    page, position = divmod(bucket, _BUCKETS)

    def changed(text: str | None) -> str | None:
        if text is None and sign < 0:
            return None
        entries, mark = (text or "").split(), f"{position:02}:"
        at = bisect_left(entries, mark)
        if at == len(entries) or not entries[at].startswith(mark):
            entries.insert(at, mark + _before(entries, position).as_text())
        moved = tally
        if sign < 0:  # a call that a person has settled is no longer here to be taken back
            own = read_tally(entries[at][3:]).plus(_before(entries, position), -1)
            moved = tally._replace(unknown=min(tally.unknown, own.unknown), running=min(tally.running, own.running))
        entries[at:] = [each[:3] + read_tally(each[3:]).plus(moved, sign).as_text() for each in entries[at:]]
        return " ".join(entries)

    tallies.change(slot, page, changed)


def whole_page(page: str) -> Tally:
    return _between(page, 0, _BUCKETS)


def settled(page: str) -> str:
    """The page with only its known amounts."""
    return " ".join(each[:3] + Tally(*read_tally(each[3:])[:2]).as_text() for each in page.split())


def _sum(tallies: Iterable[Tally]) -> Tally:
    total = NOTHING
    for each in tallies:
        total = total if each is NOTHING else each if total is NOTHING else total.plus(each)
    return total


def _before(entries: list[str], bucket: int) -> Tally:
    at = len(entries) if bucket == _BUCKETS else bisect_left(entries, f"{bucket:02}:")
    return read_tally(entries[at - 1][3:]) if at else NOTHING


def _between(page: str | None, start: int, stop: int) -> Tally:
    if page is None:
        return NOTHING
    entries = page.split()
    upto, skipped = _before(entries, stop), _before(entries, start)
    return upto if skipped is NOTHING else upto.plus(skipped, -1)


Pages = dict[tuple[str | None, Slot], dict[int, str]]


class KeptTallies:
    """One job's view of tallies in this process alone. Jobs that are given one `shared` share their totals."""

    def __init__(self, shared: Pages | None = None, mission: str | None = None) -> None:
        self._own: Pages = {}
        self._shared, self._mission = {} if shared is None else shared, mission

    def _place(self, slot: Slot) -> tuple[Pages, tuple[str | None, Slot]]:
        holder = self._own if slot.across == "job" else self._shared
        return holder, (self._mission if slot.across == "mission" else None, slot)

    def pages(self, slot: Slot) -> Mapping[int, str]:
        holder, key = self._place(slot)
        return holder.get(key, {})

    def change(self, slot: Slot, page: int, changed: Callable[[str | None], str | None]) -> None:
        holder, key = self._place(slot)
        if text := changed(self.pages(slot).get(page)):
            holder.setdefault(key, {})[page] = text

    def copy(self) -> "KeptTallies":
        copy = KeptTallies({key: dict(pages) for key, pages in self._shared.items()}, self._mission)
        copy._own = {key: dict(pages) for key, pages in self._own.items()}
        return copy


class ForgottenTallies:
    """Tallies that are all unknown."""

    def pages(self, slot: Slot) -> Mapping[int, str]:
        return {_UNDATED: f"00:{UNKNOWN_AMOUNT.as_text()}"}

    def change(self, slot: Slot, page: int, changed: Callable[[str | None], str | None]) -> None:
        pass
