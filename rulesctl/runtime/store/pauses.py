"""Paused checkpoints."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any, Literal, NamedTuple

import msgspec

from rulesctl.model.approvals import ApprovalTerms
from rulesctl.model.decisions import Decision, RuleResult
from rulesctl.model.errors import NotFound
from rulesctl.model.rules import Phase
from rulesctl.model.wording import count_of
from rulesctl.runtime.events import Action, Checked, Event, to_json
from rulesctl.runtime.store.backend import Connection
from rulesctl.runtime.store.trail import find_event
from rulesctl.runtime.timestamps import now, timestamp

PauseState = Literal["paused", "approved", "denied", "expired"]
_LONGEST_TIMEOUT = 100 * 366 * 86_400  # a longer one is past the dates that Python has


class Pause(NamedTuple):
    id: str
    run: str
    tool: str
    phase: Phase
    state: PauseState
    open: bool  # until its decision is claimed, or its job ends
    results: tuple[RuleResult, ...]  # the rules shown, as last judged
    note: str
    people: int = 1  # how many must approve
    approvers: tuple[str, ...] = ()  # those who have
    deadline: str | None = None  # for its approval to be given and claimed

    @property
    def is_refused(self) -> bool:
        return self.state in ("denied", "expired")

    @property
    def waits(self) -> bool:
        return self.open and self.state == "paused"

    @property
    def needs(self) -> str:
        """What the pause still needs, such as "1 more approval by 2027-01-04 16:00:00 UTC"."""
        left = count_of(self.people - len(self.approvers), "more approval" if self.approvers else "approval")
        return f"{left} by {self.deadline[:19].replace('T', ' ')} UTC" if self.deadline else left

    @property
    def fired(self) -> list[str]:
        return [result.rule for result in self.results if result.fired]

    @property
    def causes(self) -> list[RuleResult]:
        return [result for result in self.results if result.holds_up]

    @property
    def actions(self) -> tuple[Action, ...]:
        """What people may do with the pause. Nobody may approve while a must-pass rule is violated or unjudged."""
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
        approval = {"people": pause.people, "approvers": pause.approvers, "deadline": pause.deadline}
        return {**about, "since": self.since, "causes": causes, "actions": pause.actions, **approval}


class PauseKeys(NamedTuple):
    """The hashes by which a pause is found again."""

    fingerprint: str  # of the whole step: what an approval is good for
    input: str  # of the call's input
    given: str  # of the input without the values that the framework filled in


_COLUMNS = "pauses.id, pauses.run, tool, phase, state, open, results, note, people, approvers, deadline"
WAITING = "open = 1 AND state = 'paused' AND (deadline IS NULL OR deadline > ?)"  # given the time


def _pause(row: Any) -> Pause:
    """The pause in a row. It expires by the clock alone, so that no process has to be running for that."""
    results, approvers = msgspec.json.decode(row[6], type=tuple[RuleResult, ...]), tuple(msgspec.json.decode(row[9]))
    pause = Pause._make((*row[:5], bool(row[5]), results, row[7], row[8], approvers, row[10]))
    if pause.state == "expired" or (pause.open and pause.state != "denied" and (pause.deadline or "z") <= now()):
        return pause._replace(
            state="expired", note=f"The pause timed out at {str(pause.deadline)[:19].replace('T', ' ')} UTC."
        )
    return pause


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
    return _with_missions(connection, WAITING, now())


def pauses_by_id(connection: Connection, ids: Sequence[str]) -> list[Waiting]:
    """The pauses with these ids, oldest first, whether or not they still wait."""
    return _with_missions(connection, f"pauses.id IN ({', '.join('?' * len(ids)) or 'NULL'})", *ids)


def _with_missions(connection: Connection, where: str, *values: str) -> list[Waiting]:
    query = (
        f"SELECT {_COLUMNS}, mission, time FROM pauses JOIN events ON events.id = event WHERE {where} ORDER BY event"
    )
    return [Waiting(_pause(row), *row[-2:]) for row in connection.execute(query, values).fetchall()]


def paused_step(connection: Connection, pause: Pause) -> tuple[Checked, dict[str, Any]]:
    """The event that paused, and its step as filtered."""
    checked = find_event(connection, pause.id).body_as(Checked)
    return checked, checked.payload or {}


def paused_decision(connection: Connection, pause: Pause) -> Decision:
    """The paused decision, for a process that never saw the step.

    Polling it takes the step up as the store holds it.
    """
    checked, shown = paused_step(connection, pause)
    return Decision("pause", pause.fired, shown["input"], None, pause.results, pause.id, failed=checked.failed)


def deadline_of(paused_at: str, approval: ApprovalTerms) -> str | None:
    seconds = min(approval.timeout or 0, _LONGEST_TIMEOUT)
    return timestamp(datetime.fromisoformat(paused_at) + timedelta(seconds=seconds)) if seconds else None


def add_pause(connection: Connection, event: Event, keys: PauseKeys, approval: ApprovalTerms) -> None:
    checked = event.body_as(Checked)
    row = (event.id, event.number, event.run, keys.fingerprint, checked.tool, checked.phase, to_json(checked.results))
    query = "INSERT INTO pauses VALUES (?, ?, ?, ?, ?, ?, 'paused', 1, ?, '', ?, ?, ?, '[]', ?, NULL)"
    connection.execute(query, (*row, keys.input, keys.given, approval.people, deadline_of(event.time, approval)))


def save_decision(connection: Connection, pause: Pause) -> None:
    query = "UPDATE pauses SET state = ?, results = ?, note = ?, people = ?, approvers = ?, deadline = ? WHERE id = ?"
    approval = pause.people, to_json(pause.approvers), pause.deadline
    connection.execute(query, (pause.state, to_json(pause.results), pause.note, *approval, pause.id))


def close(connection: Connection, pause: Pause) -> None:
    """Closes a pause whose decision has been claimed, or can no longer be."""
    connection.execute("UPDATE pauses SET open = 0, state = ? WHERE id = ?", (pause.state, pause.id))


def note_overtaken(connection: Connection, event: Event, fingerprint: str) -> None:
    """Notes that the step of an open pause has been checked afresh, at this event."""
    query = "UPDATE pauses SET overtaken_by = ? WHERE run = ? AND open = 1 AND fingerprint = ?"
    connection.execute(query, (event.id, event.run, fingerprint))


def overtaking_event(connection: Connection, pause: Pause) -> Event | None:
    (id,) = connection.execute("SELECT overtaken_by FROM pauses WHERE id = ?", (pause.id,)).fetchone()
    return find_event(connection, id) if id else None


def reopen(connection: Connection, id: str) -> None:
    connection.execute("UPDATE pauses SET open = 1 WHERE id = ?", (id,))
