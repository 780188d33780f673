"""The store, on SQLite or PostgreSQL. All SQL is in this package, a module for each table, and is written once."""

import os
from functools import lru_cache
from pathlib import Path

from rulesctl.bundle.home import home
from rulesctl.model.errors import StoreError
from rulesctl.runtime.store.backend import Connection
from rulesctl.runtime.store.transactions import Store

__all__ = ["Connection", "Location", "Store", "open_store"]

Location = str | os.PathLike[str] | None


def open_store(location: Location | Store = None) -> Store:
    """Opens a SQLite file or a postgresql:// URL. Default: RULESCTL_STORE, or else a file in the state folder."""
    if isinstance(location, Store):
        return location
    given = os.fspath(location or os.environ.get("RULESCTL_STORE") or "")
    if given.startswith(("postgresql://", "postgres://")):
        return _shared(given)
    if "://" in given or given == ":memory:":
        raise StoreError("A store is the path of a SQLite file, or a URL that starts with postgresql://.")
    return _shared(Path(given).expanduser().absolute() if given else home().absolute() / "store.db", not given)


@lru_cache(maxsize=16)
def _shared(location: str | Path, is_default: bool = False) -> Store:
    if isinstance(location, Path):
        from rulesctl.runtime.store.sqlite import SqliteFile

        return Store(SqliteFile(location, is_default))
    from rulesctl.runtime.store.postgres import PostgresServer

    return Store(PostgresServer(location))
