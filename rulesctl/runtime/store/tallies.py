"""The pages of totals that have a window or that jobs share, and the locks that order the jobs on them.

A page is found by hashes. One that jobs share names no run, so erasing a run frees no room under a cap.
"""

import hashlib
import time
from collections.abc import Callable, Collection, Mapping
from functools import cached_property

from rulesctl.engine.facts.tallies import expiry, settled
from rulesctl.engine.step import Slot
from rulesctl.runtime.store.backend import Connection
from rulesctl.runtime.store.keys import hash_of

_MOST_LOCKS = 16  # for one total. PostgreSQL has room for about 64 for each connection
_UNREADABLE = "unreadable"  # the lock on the calls whose `same` values can't be read, of all totals


class StoredTallies:
    """One run's view of the tallies, for one transaction.

    Locks are taken in one order, so none can wait for another in a circle: the run's, then all of `lock`'s by number,
    then the one for unreadable calls.
    """

    def __init__(self, connection: Connection, run: str) -> None:
        self._connection, self._run = connection, run
        self._read: dict[Slot, dict[int, str]] = {}
        self._locked: set[Slot] = set()
        self.new_pages = 0

    @cached_property
    def _mission(self) -> str | None:
        row = self._connection.execute("SELECT mission FROM runs WHERE id = ?", (self._run,)).fetchone()
        return row[0] if row else None

    def _key(self, slot: Slot) -> str:
        if slot.across == "job":
            return hash_of([self._run, slot.key])
        return _prefix(slot.total) + (slot.key if slot.across == "workspace" else hash_of([self._mission, slot.key]))

    def lock(self, slots: Collection[Slot]) -> None:
        """Makes other jobs wait for these until the transaction ends. Call it once, before any is read.

        Past a few values of one total, it locks that whole total, of which every other job holds a shared lock.
        """
        wanted = {slot for slot in slots if slot.across != "job" and slot.key != slot.total}
        locks: dict[int, bool] = {}
        for total in {slot._replace(key=slot.total) for slot in wanted}:
            keys = [self._key(slot) for slot in wanted if slot.total == total.total]
            locks[_number(self._key(total))] = is_whole = len(keys) > _MOST_LOCKS
            locks |= dict.fromkeys(map(_number, () if is_whole else keys), True)
        if locks:
            self._connection.lock(sorted(locks.items()))
        self._locked |= wanted

    def pages(self, slot: Slot) -> Mapping[int, str]:
        if slot not in self._read:
            query = "SELECT page, value FROM tallies WHERE key = ?"
            self._read[slot] = dict(self._connection.execute(query, (self._key(slot),)).fetchall())
        return self._read[slot]

    def change(self, slot: Slot, page: int, changed: Callable[[str | None], str | None]) -> None:
        if slot.across != "job" and slot not in self._locked:
            self._connection.lock([(_number(_UNREADABLE if slot.key == slot.total else self._key(slot)), True)])
            self._locked.add(slot)
            self._read.pop(slot, None)
        old = self.pages(slot).get(page)
        if text := changed(old):
            self._connection.defer(
                "INSERT INTO tallies VALUES (?, ?, ?, ?, ?)"
                " ON CONFLICT (key, page) DO UPDATE SET value = excluded.value",
                (self._key(slot), page, text, self._run if slot.across == "job" else None, expiry(slot, page)),
            )
            self._read[slot][page] = text
            self.new_pages += old is None


def _prefix(total: str) -> str:
    """What the keys of a shared total start with, so that a person can settle it without knowing its values."""
    return f"{total[:16]}:"


def open_pages(connection: Connection, total: str) -> list[tuple[str, int, str]]:
    """The key, number and text of each page of a shared total that has a call whose amount is not known."""
    query = "SELECT key, page, value FROM tallies WHERE key LIKE ? AND value NOT LIKE ?"
    query += " AND (expires IS NULL OR expires > ?) ORDER BY key, page"
    return list(connection.execute(query, (f"{_prefix(total)}%", "%,0,0", int(time.time()))).fetchall())


def settle_pages(connection: Connection, total: str, most: int) -> list[str]:
    """Settles some of those pages, and gives them as they were."""
    keys = {key for key, _, _ in open_pages(connection, total)[:most]}
    connection.lock([*sorted((_number(key), True) for key in keys), (_number(_UNREADABLE), True)])
    pages = [each for each in open_pages(connection, total) if each[0] in keys]
    # A call with many `same` values locks the whole total instead, and what it has written since must stay.
    query = "UPDATE tallies SET value = ? WHERE key = ? AND page = ? AND value = ?"
    return [text for key, page, text in pages if connection.execute(query, (settled(text), key, page, text)).rowcount]


def _number(key: str) -> int:
    return int.from_bytes(hashlib.sha256(key.encode()).digest()[:8], signed=True)


def delete_expired(connection: Connection, most: int) -> bool:
    """Deletes some pages that no window reaches, and says whether that was all. It waits for no lock."""
    some = f"SELECT key, page FROM tallies WHERE expires <= ? ORDER BY expires LIMIT ?{connection.unless_locked}"
    query = f"DELETE FROM tallies WHERE (key, page) IN ({some})"
    return bool(connection.execute(query, (int(time.time()), most)).rowcount < most)
