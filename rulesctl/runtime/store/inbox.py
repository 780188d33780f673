"""Searching the steps that wait for a person."""

import json
from typing import NamedTuple

from rulesctl.runtime.store.backend import Connection
from rulesctl.runtime.store.event_filter import Filter, like, like_result_of
from rulesctl.runtime.store.pauses import WAITING
from rulesctl.runtime.timestamps import now

_MOST_WORDS = 8
_ASCII_LOWER = {code: code + 32 for code in range(ord("A"), ord("Z") + 1)}


class InboxSearch(NamedTuple):
    words: str = ""  # each must be in the step, its run id, its tool or the messages of its rules
    tool: str = ""
    rule: str = ""
    missions: Filter = Filter()  # it may narrow only by mission


class Found(NamedTuple):
    id: str
    mission: str | None
    tool: str


def search_waiting(connection: Connection, search: InboxSearch) -> list[Found]:
    """The waiting steps that the search finds, oldest first."""
    where, values = search.missions.columns_as_sql()
    tests = [("tool = ?", [search.tool])] * bool(search.tool)
    tests += [("results LIKE ? ESCAPE '!'", [like_result_of(search.rule)])] * bool(search.rule)
    tests += map(_holding, search.words.split()[:_MOST_WORDS])
    query = f"""SELECT pauses.id, mission, tool FROM pauses JOIN events ON events.id = event
        WHERE {" AND ".join([WAITING, where, *(test for test, _ in tests)])} ORDER BY event"""
    given = (now(), *values, *(value for _, each in tests for value in each))
    return list(map(Found._make, connection.execute(query, given).fetchall()))


def count_waiting(connection: Connection, missions: Filter) -> int:
    where, values = missions.columns_as_sql()
    joined = " JOIN events ON events.id = event" * (missions != Filter())
    query = f"SELECT count(*) FROM pauses{joined} WHERE {WAITING} AND {where}"
    return int(connection.execute(query, (now(), *values)).fetchone()[0])


def state_of_pauses(connection: Connection) -> tuple[object, ...]:
    """A few numbers that change when any open pause does, if only by timing out."""
    query = """SELECT count(*), sum(event), sum(length(note) + length(state)), max(overtaken_by), count(overtaken_by),
        sum(CASE WHEN deadline <= ? THEN 1 ELSE 0 END) FROM pauses WHERE open = 1"""
    return tuple(connection.execute(query, (now(),)).fetchone())


def _holding(word: str) -> tuple[str, list[str]]:
    """A SQL test for steps that hold the word.

    A database folds only ASCII, so other letters are tried in their usual cases.
    """
    cases = dict.fromkeys([word, word.lower(), word.capitalize(), word.upper()])
    escaped = dict.fromkeys(like(json.dumps(each)[1:-1].lower()) for each in cases)
    tests = [("pauses.id || ' ' || pauses.run || ' ' || tool", like(each.translate(_ASCII_LOWER))) for each in cases]
    tests += [test for each in escaped for test in (("results", each), ("body", f'%"payload":{each}'))]
    distinct = dict.fromkeys(tests)
    either = " OR ".join(f"lower({column}) LIKE ? ESCAPE '!'" for column, _ in distinct)
    return f"({either})", [pattern for _, pattern in distinct]
