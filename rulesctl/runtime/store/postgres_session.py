"""Sending statements over one connection to PostgreSQL, at the least cost to both ends."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, cast

import psycopg
from psycopg.adapt import PyFormat, Transformer
from psycopg.pq import ExecStatus
from psycopg.pq.abc import PGresult

from rulesctl.runtime.interrupts import in_main_thread

Statement = tuple[str, Sequence[Any]]
_MOST_PREPARED = 200


class Rows:
    """What a statement gave, as a cursor would have it."""

    def __init__(self, rows: list[tuple[Any, ...]], rowcount: int | None) -> None:
        self._rows, self.rowcount = rows, rowcount

    def fetchall(self) -> list[tuple[Any, ...]]:
        return self._rows

    def fetchone(self) -> tuple[Any, ...] | None:
        return self._rows[0] if self._rows else None


class Session:
    """To plan a checkpoint's statements takes the server three times as long as to run them, so they are prepared.

    Not behind a pooler, though: a prepared statement belongs to one server process, and a pooler changes that at each
    transaction. It shows itself by giving a process id of its own making.
    """

    def __init__(self, database: "psycopg.Connection[Any]") -> None:
        self._line, self._cursor, self._values = database.pgconn, psycopg.RawCursor(database), Transformer(database)
        self._names: dict[str, bytes] = {}  # of the queries that are prepared
        self._is_direct: bool | None = None

    def send_together(self, statements: Sequence[Statement], prepare: bool) -> Rows:
        """In one round trip, with their values quoted into the text. Gives the rows of the last."""
        texts: list[bytes] = []
        quote = self._values.as_literal
        for query, values in statements:
            literals = tuple([b"NULL" if each is None else quote(each) for each in values])
            if values and prepare and (name := self._prepared(query, texts.append)):
                texts.append(b"EXECUTE %b(%b)" % (name, b",".join(literals)))
            else:
                texts.append(_template(query) % literals)
        return self._send(b";".join(texts))

    def send_apart(self, query: str, values: Sequence[Any], prepare: bool) -> Rows:
        """With its values as parameters."""
        if in_main_thread() or not (prepare and (name := self._prepared(query, self._send))):
            return self._rows(self._through_psycopg(_numbered(query), values))
        dumped = self._values.dump_sequence(values, [PyFormat.TEXT] * len(values))
        return self._rows(self._line.exec_prepared(name, cast(Any, dumped)))

    def _prepared(self, query: str, send: Callable[[bytes], object]) -> bytes | None:
        if self._is_direct is None:
            self._is_direct = self._send(b"SELECT pg_backend_pid()").fetchone() == (self._line.backend_pid,)
        if query not in self._names and self._is_direct and len(self._names) < _MOST_PREPARED:
            name = b"rulesctl_%d" % len(self._names)
            send(b"PREPARE %b AS %b" % (name, _numbered(query)))
            self._names[query] = name
        return self._names.get(query)

    def _send(self, text: bytes) -> Rows:
        """libpq's wait lets go of Python's lock once. psycopg's does so several times, but lets Ctrl-C in."""
        return self._rows(self._through_psycopg(text, None) if in_main_thread() else self._line.exec_(text))

    def _through_psycopg(self, text: bytes, values: Sequence[Any] | None) -> PGresult:
        return cast(PGresult, self._cursor.execute(text, values).set_result(-1).pgresult)

    def _rows(self, result: PGresult) -> Rows:
        if result.status not in (ExecStatus.TUPLES_OK, ExecStatus.COMMAND_OK):
            raise psycopg.errors.error_from_result(result)
        if not result.ntuples:
            return Rows([], result.command_tuples)
        self._values.set_pgresult(result)
        return Rows(self._values.load_rows(0, result.ntuples, tuple), result.command_tuples)


@lru_cache(maxsize=_MOST_PREPARED)
def _template(query: str) -> bytes:
    return query.replace("%", "%%").replace("?", "%b").encode()


def _numbered(query: str) -> bytes:
    return _template(query) % tuple(b"$%d" % (index + 1) for index in range(query.count("?")))
