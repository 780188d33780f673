"""Choosing events by their columns and their marks, in SQL as far as that can tell."""

import re
from datetime import datetime
from typing import Any

import msgspec

from rulesctl.runtime.events import Event, to_json
from rulesctl.runtime.marks import OUTCOMES_OF, Mark, StepResult, marks_of
from rulesctl.runtime.timestamps import timestamp


class Filter(msgspec.Struct, frozen=True):
    kind: str | None = None
    outcome: str | None = None
    run: str | None = None
    mission: str | None = None
    rule: str | None = None  # one that the event names; with a pause, reject or stop, one that caused it
    since: datetime | None = None
    until: datetime | None = None
    visible: frozenset[str] | None = None  # the only missions that the reader may see
    results: tuple[StepResult, ...] | None = None
    effects: tuple[str, ...] | None = None  # of the rule

    @property
    def timestamps(self) -> tuple[str | None, str | None]:
        """`since` and `until`, as the store writes times."""
        return timestamp(self.since) if self.since else None, timestamp(self.until) if self.until else None

    def columns_as_sql(self) -> tuple[str, list[Any]]:
        equal = {"kind": self.kind, "outcome": self.outcome, "run": self.run, "mission": self.mission}
        tests: list[tuple[str, Any]] = [
            (f"{column} = ?", value) for column, value in equal.items() if value is not None
        ]
        since, until = self.timestamps
        tests += [("time >= ?", since)] if since else []
        tests += [("time < ?", until)] if until else []
        clauses, values = [clause for clause, _ in tests], [value for _, value in tests]
        outcomes = self.results and {outcome for result in self.results for outcome in OUTCOMES_OF[result]}
        for column, choices in (("mission", self.visible), ("outcome", outcomes)):
            if choices is not None:
                clauses.append(f"{column} IN ({', '.join('?' * len(choices)) or 'NULL'})")
                values += choices
        return " AND ".join(clauses) or "1 = 1", values

    def as_sql(self) -> tuple[str, list[Any]]:
        """The filter as a WHERE clause and its values.

        That may select too many events, so check each with `confirms`.
        """
        where, values = self.columns_as_sql()
        if self.rule is None:
            return where, values
        return f"{where} AND body LIKE ? ESCAPE '!'", [*values, like_result_of(self.rule)]

    def admits(self, mark: Mark) -> bool:
        """Whether the filter selects this mark. It selects at most one of an event's marks."""
        if mark.rule != (self.rule or "") or (self.results is not None and mark.result not in self.results):
            return False
        if self.rule and self.effects is not None:
            return mark.effect in self.effects
        return not self.rule or self.outcome in (None, "continue", mark.effect)

    def confirms(self, event: Event) -> bool:
        return (self.rule is None and self.results is None) or any(map(self.admits, marks_of(event)))


def like_result_of(rule: str) -> str:
    """The pattern for a column of JSON that holds a result of this rule."""
    return like(f'{{"rule":{to_json(rule)},')


def like(text: str) -> str:
    """The pattern for a column that holds the text, under `ESCAPE '!'`."""
    return "%" + re.sub("[!%_]", r"!\g<0>", text) + "%"
