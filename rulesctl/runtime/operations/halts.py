"""Halts: an emergency stop for some calls, in every job on a store and whatever its rules."""

import unicodedata
from collections.abc import Iterable

from rulesctl.engine.step import Step
from rulesctl.language.suggestions import did_you_mean, nearest
from rulesctl.model.decisions import Decision
from rulesctl.model.errors import NotFound
from rulesctl.model.names import check_name
from rulesctl.model.tool_names import matches_any
from rulesctl.runtime.events import WORKSPACE_RUN, HaltAdded, HaltLifted
from rulesctl.runtime.people import Person, as_reason
from rulesctl.runtime.store import Connection, Store
from rulesctl.runtime.store.halts import Halt, delete_halt, halts_in_force, save_halt
from rulesctl.runtime.store.releases import newest_access, newest_rulebooks
from rulesctl.runtime.store.runs import Run, has_mission
from rulesctl.runtime.store.trail import recent_tools
from rulesctl.runtime.timestamps import from_now

LONGEST_SECONDS = 366 * 86400


def in_force(store: Store) -> list[Halt]:
    with store.read() as connection:
        return halts_in_force(connection)


def refusal_by(halts: Iterable[Halt], step: Step, mission: str | None) -> Decision | None:
    """The rejection that a step gets if one of the halts covers it."""
    for halt in halts if step.phase == "before" else ():
        if halt.covers(step.tool, mission):
            return Decision("reject", [], step.filtered_input, note=f"This call is halted ({halt.id}): {halt.reason}")
    return None


def add(
    store: Store, person: Person, reason: str, tool: str | None, mission: str | None, seconds: int | None
) -> tuple[Halt, str | None]:
    """Adds a halt. Returns it, and a warning if it may match nothing."""
    reason, tool = as_reason(reason), "*" if tool is None else tool.strip()
    check_name(tool, "A halt's tool")
    until = from_now(seconds) if seconds else None
    if mission is not None:
        check_name(mission := unicodedata.normalize("NFC", mission), "A mission's name")
    with store.read() as connection:
        _authorise(connection, person, mission)
        _require_known(connection, mission)
    with store.write() as connection:
        event = Run(connection, WORKSPACE_RUN, create=True).record(
            HaltAdded(tool, mission, until, person.email, reason)
        )
        save_halt(connection, halt := Halt(event.id, tool, mission, event.time, until, person.email, reason))
    with store.read() as connection:
        return halt, _warning(connection, tool)


def lift(store: Store, person: Person, reason: str, id: str) -> Halt:
    reason = as_reason(reason)
    with store.write() as connection:
        workspace = Run(connection, WORKSPACE_RUN, create=True)
        if (halt := next((each for each in halts_in_force(connection) if each.id == id), None)) is None:
            raise NotFound(f"No halt `{id[:80]}` is in force.\n`rulesctl halts list` shows those that are.")
        _authorise(connection, person, halt.mission)
        delete_halt(connection, id)
        workspace.record(HaltLifted(id, person.email, reason))
    return halt


def _authorise(connection: Connection, person: Person, mission: str | None) -> None:
    person.require(newest_access(connection), () if mission is None else (mission,), "halt calls")


def _require_known(connection: Connection, mission: str | None) -> None:
    rulebooks = newest_rulebooks(connection)
    known = {scope[0] for rulebook in rulebooks for scope in rulebook.scopes if scope}
    if mission is not None and rulebooks and mission not in known and not has_mission(connection, mission):
        message = f"This store knows no mission `{mission}`{did_you_mean(nearest(mission, known))}"
        raise NotFound(f"{message}\nNothing was halted. Check the name, or leave it out to halt every job.")


def _warning(connection: Connection, glob: str) -> str | None:
    if glob == "*":
        return None
    rules = (rule for rulebook in newest_rulebooks(connection) for rule in rulebook.rules)
    known = {name for rule in rules for name in (rule.tool, *rule.tools) if name} | recent_tools(connection)
    if any(matches_any(name, (glob,)) for name in known):
        return None
    return f"No rule names, and no recent call used, a tool like `{glob}`{did_you_mean(nearest(glob, known))}"
