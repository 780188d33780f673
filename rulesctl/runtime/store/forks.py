"""Closing SQLite's connections before the process forks.

A child inherits SQLite's belief that it holds the file's locks, and not the locks. Even a new connection there then
takes none, so the parent's exit deletes the log that the child writes to. No connection may be open at a fork.
"""

import os
import threading
import time
import weakref
from typing import Protocol

from rulesctl import limits

INHERITED = (
    "this process was forked while the store was open, so SQLite could corrupt it. "
    "Use the store only after the fork, or use PostgreSQL."
)


class _Pool(Protocol):
    def close(self) -> None: ...


_pools: weakref.WeakSet[_Pool] = weakref.WeakSet()
_busy: set[object] = set()  # the work that has a connection in hand
_forking = threading.RLock()


def close_before_fork(pool: _Pool) -> None:
    with _forking:
        _pools.add(pool)


def hold_off(work: object) -> None:
    """Makes a fork wait until `release` is called for this work."""
    with _forking:
        _busy.add(work)


def release(work: object) -> None:
    _busy.discard(work)


def inherited_a_connection() -> bool:
    """Whether this process was forked by a parent whose work did not end in time."""
    return _inherited


def _before() -> None:
    _forking.acquire()
    deadline = time.monotonic() + 2 * limits.STORE_SECONDS
    while _busy and time.monotonic() < deadline:
        time.sleep(0.001)
    for pool in list(_pools):
        pool.close()


def _in_child() -> None:
    global _forking, _inherited
    _forking, _inherited = threading.RLock(), _inherited or bool(_busy)
    _busy.clear()


_inherited = False
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before, after_in_parent=lambda: _forking.release(), after_in_child=_in_child)
