"""What the store needs of a database. Queries mark their values with `?`."""

from collections.abc import Sequence
from functools import cache
from typing import Any, Protocol


class Connection(Protocol):
    for_update: str  # what locks the rows of a SELECT
    unless_locked: str  # the same, but it skips rows that are locked already
    types: dict[str, str]  # the column types that differ

    def begin(self, write: bool) -> None: ...
    def execute(self, query: str, values: Sequence[Any] = ()) -> Any: ...
    def defer(self, query: str, values: Sequence[Any]) -> None: ...  # may go with the next. No text of a step
    def new_id(self, table: str) -> str: ...  # an expression that reserves an `id`, or is null
    # Gives the row's `id`, which is its first value: None, or a reserved one, with which it may be sent later.
    def insert(self, table: str, columns: str, row: Sequence[Any]) -> int: ...
    def flush(self) -> None: ...  # sends all that was put off
    def end(self, commit: bool) -> None: ...  # a commit is on disk when this returns
    def has_table(self, name: str) -> bool: ...
    def lock(self, locks: Sequence[tuple[int, bool]]) -> None: ...  # each a number, and whether it is exclusive
    def lock_schema(self) -> None: ...
    def is_current(self) -> bool: ...
    def close(self) -> None: ...


class Backend(Protocol):
    name: str  # safe to show
    errors: tuple[type[Exception], ...]
    writers: int  # how many threads of one process may write at once
    closes_for_fork: bool  # a child can't use the database at all if it inherits a connection

    def connect(self, create: bool) -> Connection: ...
    def damage(self) -> str | None: ...  # what the database's own check finds wrong with its files
    def is_being_rewritten(self) -> bool: ...  # by `scrub`, which writers wait out
    def scrub(self, whatever_it_takes: bool) -> None: ...  # leaves nothing of deleted rows in its files


@cache
def insertion(table: str, columns: str) -> str:
    return f"INSERT INTO {table} ({columns}) VALUES (?{', ?' * columns.count(',')})"
