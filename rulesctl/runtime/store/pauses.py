"""Paused checkpoints."""

from typing import Any, Literal, NamedTuple

import msgspec

from rulesctl.model.decisions import Decision, RuleResult
from rulesctl.model.errors import NotFound
from rulesctl.model.rules import Phase
from rulesctl.runtime.events import Action, Checked, Event, to_json
from rulesctl.runtime.store.backend import Connection
from rulesctl.runtime.store.trail import find_event


class Pause(NamedTuple):
    id: str
    run: str
    tool: str
    phase: Phase
    state: Literal["paused", "approved", "denied"]
    open: bool  # until its decision is claimed, or its job ends
    results: tuple[RuleResult, ...]  # the rules shown, as last judged
    note: str

    @property
    def waits(self) -> bool:
        return self.open and self.state == "paused"

    @property
    def fired(self) -> list[str]:
        return [result.rule for result in self.results if result.fired]

    @property
    def causes(self) -> list[RuleResult]:
        return [result for result in self.results if result.holds_up]

    @property
    def actions(self) -> tuple[Action, ...]:
        """Nobody may approve while a must-pass rule is violated or unjudged."""
        if not self.waits:
            return ()
        must_pass = any(cause.severity == "mustPass" for cause in self.causes)
        return ("deny", "reevaluate") if must_pass else ("approve", "deny", "reevaluate")


class Waiting(NamedTuple):
    pause: Pause
    mission: str | None
    since: str

    def as_record(self) -> dict[str, Any]:
        pause = self.pause
        about = {"id": pause.id, "run": pause.run, "tool": pause.tool, "phase": pause.phase, "mission": self.mission}
        causes = [{"rule": cause.rule, "verdict": cause.verdict, "reason": cause.reason} for cause in pause.causes]
        return {**about, "since": self.since, "causes": causes, "actions": pause.actions}


class PauseKeys(NamedTuple):
    """The hashes by which a pause is found again."""

    fingerprint: str  # of the whole step: what an approval is good for
    input: str  # of the call's input
    given: str  # of the input without the values that the framework filled in


_COLUMNS = "pauses.id, pauses.run, tool, phase, state, open, results, note"


def _pause(row: Any) -> Pause:
    return Pause._make((*row[:5], bool(row[5]), msgspec.json.decode(row[6], type=tuple[RuleResult, ...]), row[7]))


def _select(connection: Connection, where: str, *values: str) -> list[Pause]:
    query = f"SELECT {_COLUMNS} FROM pauses WHERE {where} ORDER BY event"
    return list(map(_pause, connection.execute(query, values).fetchall()))


def find_pause(connection: Connection, id: str) -> Pause:
    if found := _select(connection, "id = ?", find_event(connection, id).id):
        return found[0]
    raise NotFound(f"The checkpoint {id} never paused.\n`rulesctl explain {id}` shows what it decided.")


def pause_of_run(connection: Connection, run: str, id: str) -> Pause:
    if found := id.isprintable() and _select(connection, "id = ? AND run = ?", id, run):
        return found[0]
    raise NotFound(f"The checkpoint {id[:80]} never paused, or belongs to another job.")


def has_open_pause(connection: Connection, run: str) -> bool:
    return connection.execute("SELECT 1 FROM pauses WHERE run = ? AND open = 1 LIMIT 1", (run,)).fetchone() is not None


def open_pauses(connection: Connection, run: str) -> list[Pause]:
    return _select(connection, "run = ? AND open = 1", run)


def open_pauses_of_step(connection: Connection, run: str, fingerprint: str) -> list[Pause]:
    return _select(connection, "run = ? AND open = 1 AND fingerprint = ?", run, fingerprint)


def open_pauses_of_call(connection: Connection, run: str, input_key: str, given_key: str) -> list[Pause]:
    exact = _select(connection, "run = ? AND open = 1 AND input_key = ?", run, input_key)
    return exact + _select(connection, "run = ? AND open = 1 AND given_key = ?", run, given_key)


def waiting_pauses(connection: Connection) -> list[Waiting]:
    """Every checkpoint that waits for a person, oldest first."""
    query = f"""SELECT {_COLUMNS}, mission, time FROM pauses JOIN events ON events.id = event
        WHERE open = 1 AND state = 'paused' ORDER BY event"""
    return [Waiting(_pause(row), *row[-2:]) for row in connection.execute(query).fetchall()]


def paused_step(connection: Connection, pause: Pause) -> tuple[Checked, dict[str, Any]]:
    """The event that paused, and its step as filtered."""
    checked = find_event(connection, pause.id).body_as(Checked)
    return checked, checked.payload or {}


def paused_decision(connection: Connection, pause: Pause) -> Decision:
    """For a process that never saw the step. Polling this decision takes the step up as the store holds it."""
    checked, shown = paused_step(connection, pause)
    return Decision("pause", pause.fired, shown["input"], None, pause.results, pause.id, failed=checked.failed)


def add_pause(connection: Connection, event: Event, keys: PauseKeys) -> None:
    checked = event.body_as(Checked)
    row = (event.id, event.number, event.run, keys.fingerprint, checked.tool, checked.phase, to_json(checked.results))
    query = "INSERT INTO pauses VALUES (?, ?, ?, ?, ?, ?, 'paused', 1, ?, '', ?, ?)"
    connection.execute(query, (*row, keys.input, keys.given))


def save_decision(connection: Connection, pause: Pause) -> None:
    query = "UPDATE pauses SET state = ?, results = ?, note = ? WHERE id = ?"
    connection.execute(query, (pause.state, to_json(pause.results), pause.note, pause.id))


def set_open(connection: Connection, id: str, open: bool) -> None:
    connection.execute("UPDATE pauses SET open = ? WHERE id = ?", (int(open), id))
