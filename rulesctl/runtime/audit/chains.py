"""Finding edited, removed and reordered events."""

from collections.abc import Callable
from typing import Any, NamedTuple

from rulesctl.model.errors import StoreError
from rulesctl.runtime.events import Erased, Event
from rulesctl.runtime.store import Store
from rulesctl.runtime.store.runs import all_runs, chain_hash
from rulesctl.runtime.store.trail import events_by_run, hash_before

Heads = dict[str, tuple[int, str]]  # by run: how many events it has, and the last one's hash
WHOLE_STORE = "(store)"  # in the place of a run, for damage that belongs to none
_PROGRESS_EVERY = 2000
_MOST_RUNS = 10_000


class Damage(NamedTuple):
    run: str
    position: int
    problem: str


class Verified(NamedTuple):
    events: int
    heads: Heads
    damage: list[Damage]  # the first in each run
    erased: dict[str, int]  # by erased run: how many events it has lost


def verify(store: Store, sealed: Heads | None = None, advance: Callable[[int], None] = lambda done: None) -> Verified:
    """Checks the database's own files, and then every chain."""
    if (problem := store.damage()) is None:
        return _verify_chains(store, sealed, advance)
    in_file = Damage(WHOLE_STORE, 0, f"the file is damaged ({problem})")
    try:
        verified = _verify_chains(store, sealed, advance)
    except StoreError:
        return Verified(0, {}, [in_file], {})
    return verified._replace(damage=[in_file, *verified.damage])


def _verify_chains(store: Store, sealed: Heads | None, advance: Callable[[int], None]) -> Verified:
    """Checks every run's chain.

    Jobs may go on writing meanwhile, so a chain may be longer than its recorded head, never shorter.
    """
    with store.read() as connection:
        runs = all_runs(connection)
    witnesses = {
        "the store's own record": {run.id: (run.length, run.head) for run in runs if run.length},
        "the seal": sealed or {},
    }
    marks: dict[tuple[str, int], list[tuple[str, str]]] = {}
    for witness, heads in witnesses.items():
        for run, (length, head) in heads.items():
            marks.setdefault((run, length), []).append((witness, head))
    found: Heads = {}
    damage: dict[str, Damage] = {}
    erased: dict[str, int] = {}
    count, number = 0, 0
    for count, event in enumerate(events_by_run(store), start=1):
        length, head = found.get(event.run, (0, ""))
        places = [(event.position, event.hash)]
        if (erasure := _erasure(event)) and erasure.length >= length:
            erased[event.run] = erased.get(event.run, 0) + erasure.length - length
            places.append((erasure.length, erasure.head))
            length, head = (erasure.length, erasure.head) if erasure.length > length else (length, head)
        disagreeing = (who for at, held in places for who, hash in marks.get((event.run, at), ()) if hash != held)
        problem = _problem(event, length, head, number if event.run in found else 0) or next(
            (f"it is not the event that {who} names" for who in disagreeing), None
        )
        if problem:
            damage.setdefault(event.run, Damage(event.run, length + 1, problem))
        found[event.run], number = (length + 1, event.hash), event.number
        if count % _PROGRESS_EVERY == 0:
            advance(count)
    for witness, heads in witnesses.items():
        for run, (length, _) in heads.items():
            if (have := found.get(run, (0, ""))[0]) < length:
                problem = f"{'the tail is cut' if have else 'the run is gone'}: {witness} has {length:,} events"
                damage.setdefault(run, Damage(run, have + 1, problem))
    return Verified(count, found, list(damage.values()), erased)


def _erasure(event: Event) -> Erased | None:
    try:
        return event.body_as(Erased) if event.kind == Erased.kind else None
    except StoreError:
        return None


def _problem(event: Event, length: int, head: str, previous_number: int) -> str | None:
    if event.position != length + 1:
        return "it was removed or moved"
    if not isinstance(head, str) or chain_hash(head, event[1:-1]) != event.hash:
        return "it was edited or moved"
    return "it was moved" if event.number < previous_number else None


class Links:
    """Tells whether single events are as they were recorded. Only `verify` also finds a chain that was recomputed."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._latest: dict[str, tuple[int, str]] = {}  # by run, so that events in order need no look-up

    def record_of(self, event: Event) -> dict[str, Any]:
        """The event as JSON, with `altered` if it is."""
        return event.as_record() | ({"altered": True} if self.is_altered(event) else {})

    def is_altered(self, event: Event) -> bool:
        position, head = self._latest.get(event.run, (0, ""))
        if not isinstance(event.position, int):
            return True
        if erasure := _erasure(event):
            head = erasure.head
        elif event.position == 1:
            head = ""
        elif position != event.position - 1:
            with self._store.read() as connection:
                head = hash_before(connection, event) or ""
        if len(self._latest) >= _MOST_RUNS:
            self._latest.clear()
        self._latest[event.run] = event.position, event.hash
        return _problem(event, event.position - 1, head, 0) is not None
