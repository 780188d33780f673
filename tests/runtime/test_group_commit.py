"""Threads that write to one SQLite store share syncs, and nothing else."""

import sqlite3
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from rulesctl import StoreError, limits
from rulesctl.runtime.store import open_store, sqlite, transactions


@pytest.fixture
def shared(tmp_path, monkeypatch):
    monkeypatch.setattr(transactions, "_BATCH_SECONDS", 60)
    store = open_store(tmp_path / "store.db")
    with store.write(create=True) as connection:
        connection.execute("CREATE TABLE marks (mark PRIMARY KEY)")
    return store


def committed(store):
    with closing(sqlite3.connect(store.backend.name)) as other:
        return {mark for (mark,) in other.execute("SELECT mark FROM marks")}


def in_a_row(store, *works):
    """Each writes its number and then does its work, while the next waits. Gives what each then saw, or raised."""
    inside = [threading.Event() for _ in works]

    def write(number):
        assert number == 0 or inside[number - 1].wait(30)
        with store.write() as connection:
            connection.execute("INSERT INTO marks VALUES (?)", (number,))
            inside[number].set()
            while number + 1 < len(works) and not store._turns._queue:
                time.sleep(0.001)
            works[number](connection)
        return committed(store)

    with ThreadPoolExecutor(len(works)) as pool:
        writes = [pool.submit(write, number) for number in range(len(works))]
        return [type(each.exception()) if each.exception() else each.result() for each in writes]


def nothing(connection):
    pass


def raising(kind):
    def work(connection):
        raise kind

    return work


def test_they_share_one_commit_and_none_returns_before_it(shared):
    seen = []
    assert in_a_row(shared, nothing, nothing, lambda _: seen.append(committed(shared))) == [{0, 1, 2}] * 3
    assert seen == [set()]


@pytest.mark.parametrize("place", [0, 1, 2])
@pytest.mark.parametrize(
    ("work", "raised"),
    [
        (raising(ValueError), ValueError),
        (raising(KeyboardInterrupt), KeyboardInterrupt),
        (lambda connection: connection.execute("INSERT INTO marks SELECT mark FROM marks"), StoreError),
    ],
)
def test_a_failure_takes_back_only_its_own_work(shared, place, work, raised):
    others = {0, 1, 2} - {place}
    results = in_a_row(shared, *(nothing if number in others else work for number in range(3)))
    assert results == [others if number in others else raised for number in range(3)]


def test_when_sqlite_gives_the_whole_batch_up_none_of_it_is_confirmed(shared):
    def give_up(connection):  # as it may on a full disk
        connection.execute("INSERT OR ROLLBACK INTO marks VALUES (0)")

    assert in_a_row(shared, nothing, give_up, nothing) == [StoreError, StoreError, {2}]


def test_a_commit_that_fails_confirms_nobody(shared):
    def refuse_commits(connection):
        connection._database.set_authorizer(lambda action, what, *_: sqlite3.SQLITE_DENY * (what == "COMMIT"))

    assert in_a_row(shared, nothing, refuse_commits) == [StoreError] * 2
    assert in_a_row(shared, nothing) == [{0}]


def test_writers_wait_a_rewrite_out_but_not_for_one_that_has_died(shared, monkeypatch):
    monkeypatch.setattr(limits, "STORE_SECONDS", 0.5)
    shared.close()

    def write(mark):
        with shared.write() as connection:
            connection.execute("INSERT INTO marks VALUES (?)", (mark,))

    def connect_slowly(*arguments):
        connection = connect(*arguments)
        execute = connection.execute

        def slow_execute(query, *values):
            if query == "VACUUM":
                execute("BEGIN IMMEDIATE")
                writes.extend(pool.submit(write, mark) for mark in range(3))
                time.sleep(1.2)
                execute("COMMIT")
            return execute(query, *values)

        connection.execute = slow_execute
        return connection

    connect, writes = sqlite._Connection, []
    monkeypatch.setattr(sqlite, "_Connection", connect_slowly)
    with ThreadPoolExecutor(3) as pool:
        shared.scrub(whatever_it_takes=True)
    assert [each.exception() for each in writes] == [None] * 3 and committed(shared) == {0, 1, 2}
    with closing(sqlite3.connect(shared.backend.name)) as other, pytest.raises(StoreError, match="locked"):
        other.execute("BEGIN IMMEDIATE")
        write(4)
