"""Erasing runs. Each keeps its id, the length and head of its chain, and one event that says who erased it and why."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import NamedTuple

from rulesctl.model.errors import Error
from rulesctl.runtime.operations.jobs import require_runs
from rulesctl.runtime.operations.mentions import Mention
from rulesctl.runtime.people import Person, as_reason
from rulesctl.runtime.store import Connection, Store, erasure
from rulesctl.runtime.store.erasure import Erasable
from rulesctl.runtime.store.releases import newest_access
from rulesctl.runtime.store.runs import Run
from rulesctl.runtime.store.tallies import delete_expired
from rulesctl.runtime.timestamps import timestamp

_TURN_SECONDS = 0.05  # of one transaction. Checkpoints get their turn between two


class Selection(NamedTuple):
    """Runs that a person may erase."""

    runs: Callable[[], Iterable[Erasable]]
    before: str | None = None  # for a prune: a run that has been active since is spared
    spared: tuple[str, ...] = ()  # for a text: the runs that have it only in another letter case or a longer number
    kept: tuple[str, ...] = ()  # for a text: the chains that have it and can't be erased, as in a halt's reason


class ErasureSummary(NamedTuple):
    runs: int = 0
    events: int = 0
    running: int = 0

    def plus(self, run: Erasable) -> "ErasureSummary":
        return ErasureSummary(
            self.runs + 1, self.events + run.events, self.running + (run.state in ("running", "waiting"))
        )


def named(store: Store, person: Person, runs: Iterable[str]) -> Selection:
    runs = sorted(set(runs))
    with store.read() as connection:
        require_runs(connection, person, runs, "erase runs")
        found = [each for run in runs if (each := erasure.find_erasable(connection, run))]
    return Selection(lambda: found)


def containing(store: Store, person: Person, text: str) -> Selection:
    """The runs whose data mention the text. Those that only nearly do are `spared`, for the person to judge."""
    if not text.strip():
        raise Error("Give the text to look for, such as a customer's id or address.")
    mention, is_exact = Mention(text.strip()), dict[str, bool]()
    for run, held in erasure.stored_texts(store, mention.is_nearly_in):
        is_exact[run] = is_exact.get(run) or mention.is_in(held)
    with store.read() as connection:
        runs = [run for run in sorted(is_exact) if erasure.find_erasable(connection, run)]
    spared = tuple(run for run in runs if not is_exact[run])
    kept = tuple(run for run in sorted(is_exact.keys() - runs) if is_exact[run])
    return named(store, person, (run for run in runs if is_exact[run]))._replace(spared=spared, kept=kept)


def inactive_before(store: Store, person: Person, moment: datetime) -> Selection:
    if moment > datetime.now(UTC):
        raise Error(f"{moment:%Y-%m-%d %H:%M} is in the future, so every run would go.\nGive an earlier date.")
    with store.read() as connection:
        person.require(newest_access(connection), (), "prune the trail")
    return Selection(lambda: erasure.inactive_since(store, timestamp(moment)), timestamp(moment))


def summarise(selection: Selection) -> ErasureSummary:
    summary = ErasureSummary()
    for run in selection.runs():
        summary = summary.plus(run)
    return summary


def erase(
    store: Store, person: Person, reason: str, selection: Selection, advance: Callable[[int], None] = lambda done: None
) -> ErasureSummary:
    """Erases the runs. If that is cut short, the trail still verifies, and the next erasure of
    them or any prune finishes it.
    """
    reason, summary, runs = as_reason(reason), ErasureSummary(), iter(selection.runs())
    unfinished: tuple[str, int] | None = None
    waiting = _a_few(runs)
    while unfinished or waiting:
        with _then_resting(store), store.write() as connection:
            deadline = time.monotonic() + _TURN_SECONDS
            while (unfinished or waiting) and time.monotonic() < deadline:
                if unfinished is None and (begun := _begin(connection, waiting.pop(), person, reason, selection)):
                    summary, unfinished = summary.plus(begun[0]), (begun[0].run, begun[1])
                if unfinished and erasure.delete_some(connection, *unfinished):
                    unfinished = None
        advance(summary.events)
        waiting = waiting or _a_few(runs)
    _delete_expired_tallies(store)
    store.scrub(whatever_it_takes=selection.before is None)
    return summary


def _delete_expired_tallies(store: Store) -> None:
    while True:
        with _then_resting(store), store.write() as connection:
            if delete_expired(connection, 1000):
                return


@contextmanager
def _then_resting(store: Store) -> Iterator[None]:
    """Long enough for a waiting SQLite writer to wake. It tries every 25 ms at first, and later every 100 ms."""
    began = time.monotonic()
    yield
    if store.backend.writers == 1:
        time.sleep(0.03 if time.monotonic() - began < 0.12 else 0.11)


def _a_few(runs: Iterator[Erasable]) -> list[str]:
    return [run.run for _, run in zip(range(1000), runs, strict=False)][::-1]


def _begin(
    connection: Connection, id: str, person: Person, reason: str, selection: Selection
) -> tuple[Erasable, int] | None:
    """Stops the run and records its erasure. Gives the run as it was, and that event's position."""
    run, found = Run(connection, id), erasure.find_erasable(connection, id)
    if found is None or (selection.before and found.last_active >= selection.before and not run.erasure()):
        return None
    return found, run.erase(person.email, reason).position
