"""What the store and the release hold, as far as one caller may see and act on it. The API and console share it."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice

from msgspec.structs import replace

from rulesctl.model.decisions import Outcome
from rulesctl.model.definitions import Definition
from rulesctl.model.errors import NotFound
from rulesctl.model.rules import Rule, Scope
from rulesctl.runtime import approvals
from rulesctl.runtime.audit.chains import Links
from rulesctl.runtime.audit.explain import PAGE, Explanation, explain
from rulesctl.runtime.events import Action, Event
from rulesctl.runtime.jobs.bundle import Bundle
from rulesctl.runtime.operations import halts
from rulesctl.runtime.operations.jobs import stop
from rulesctl.runtime.people import Person
from rulesctl.runtime.store import Store
from rulesctl.runtime.store.event_filter import Filter
from rulesctl.runtime.store.halts import Halt
from rulesctl.runtime.store.inbox import Found, InboxSearch, count_waiting, search_waiting, state_of_pauses
from rulesctl.runtime.store.jobs import ListedJob, list_jobs
from rulesctl.runtime.store.pauses import Waiting, find_pause, pauses_by_id
from rulesctl.runtime.store.runs import RunRow, find_run
from rulesctl.runtime.store.trail import find_event, read_events
from rulesctl.server.callers import Caller, scope_of


class Records:
    """One caller's view of the store. What belongs to a mission that they can't see is treated as absent."""

    def __init__(self, store: Store, bundle: Bundle, caller: Caller) -> None:
        caller.require("read")
        self.store, self.bundle, self.rulebook = store, bundle, bundle.rulebook
        self.caller, self.visible = caller, caller.missions("read")

    def sees(self, mission: str | None) -> bool:
        return self.visible is None or mission in self.visible

    def scopes(self) -> list[Scope]:
        """The scopes that the caller can see.

        Every reader sees the workspace's, since its rules apply in every mission.
        """
        return [(), *(scope for scope in self.rulebook.scopes if scope and self.sees(scope[0]))]

    def missions(self) -> list[str]:
        return [scope[0] for scope in self.scopes() if len(scope) == 1]

    def scope(self, mission: str | None, job: str | None) -> Scope:
        scope = tuple(name for name in (mission, job) if name)
        if scope not in self.scopes() or (job and not mission):
            raise NotFound("There is no such mission or job among those that you can see.")
        return scope

    def in_mission(self, mission: str) -> Filter:
        return Filter(mission=self.scope(mission, None)[0] if mission else None)

    def rule_typed_as(self, typed: str) -> str:
        """The id of the rule with that id or name, in any letter case.

        Otherwise the text itself, which may name a former rule.
        """
        text, rules = typed.strip(), self.rules()
        exact = (rule.id for rule in rules if rule.id in (typed, text))
        alike = (rule.id for rule in rules if text.casefold() in (rule.id.casefold(), rule.name.casefold()))
        return next(chain(exact, alike), text)

    def rules(self) -> list[Rule]:
        return [rule for rule in self.rulebook.rules if not rule.scope or self.sees(rule.scope[0])]

    def rule(self, id: str) -> Rule:
        if found := next((rule for rule in self.rules() if rule.id == id), None):
            return found
        raise NotFound("The release in force has no such rule among those that you can see.")

    def definitions(self) -> list[Definition]:
        return [each for each in self.rulebook.definitions.values() if not each.scope or self.sees(each.scope[0])]

    def definition(self, id: str) -> Definition:
        if found := next((each for each in self.definitions() if each.id == id), None):
            return found
        raise NotFound("The release in force has no such Value or Memory among those that you can see.")

    def waiting(self) -> list[Waiting]:
        return [each for each in approvals.waiting(self.store) if self.sees(each.mission)]

    def search_waiting(self, search: InboxSearch) -> list[Found]:
        with self.store.read() as connection:
            return search_waiting(connection, search._replace(missions=self.narrowed(search.missions)))

    def count_waiting(self) -> int:
        with self.store.read() as connection:
            return count_waiting(connection, self.narrowed(Filter()))

    def pauses(self, ids: Sequence[str]) -> list[Waiting]:
        with self.store.read() as connection:
            found = pauses_by_id(connection, [id for id in ids if id.isprintable()])
        return [each for each in found if self.sees(each.mission)]

    def version(self) -> str:
        """A hash that changes with anything that a paused step's card shows."""
        with self.store.read() as connection:
            return hashlib.sha256(repr(state_of_pauses(connection)).encode()).hexdigest()[:16]

    def paused(self, id: str) -> tuple[Waiting, Event]:
        """A checkpoint that paused, whether or not it still waits."""
        event = self.event(id)
        with self.store.read() as connection:
            return Waiting(find_pause(connection, id), event.mission, event.time), event

    def actions(self, waiting: Waiting) -> tuple[Action, ...]:
        return waiting.pause.actions if self.caller.may("decide", scope_of(waiting.mission)) else ()

    def decide(self, id: str, action: Action, reason: str, keep_going: bool) -> Outcome:
        self.caller.require("decide")
        person = self.decider(scope_of(self.paused(id)[0].mission))
        return approvals.act(self.store, id, action, person, reason, keep_going=keep_going)

    def decider(self, scope: Scope, doing: str | None = None) -> Person:
        self.caller.require("decide", scope, doing)
        return Person(self.caller.email)

    def jobs(self, wanted: Filter, most: int, past: str = "", state: str | None = None) -> list[ListedJob]:
        with self.store.read() as connection:
            return list_jobs(connection, self.narrowed(wanted), most, past, state)

    def run(self, id: str) -> RunRow:
        with self.store.read() as connection:
            if (row := find_run(connection, id)) and self.sees(row.mission):
                return row
        raise NotFound("There is no such job among those that you can see.")

    def run_typed_as(self, typed: str) -> str:
        """The id of a run that the caller can see, with any spaces removed that it picked up when it was pasted."""
        with suppress(NotFound):
            return self.run(typed).id
        return self.run(typed.strip()).id

    def stop(self, run: str, reason: str) -> list[str]:
        return stop(self.store, self.decider(scope_of(self.run(run).mission), "stop jobs"), reason, [run])

    def halts(self) -> list[Halt]:
        """The halts that the caller can see. One that covers every job concerns every reader."""
        return [halt for halt in halts.in_force(self.store) if halt.mission is None or self.sees(halt.mission)]

    def add_halt(
        self, reason: str, tool: str | None, mission: str | None, seconds: int | None
    ) -> tuple[Halt, str | None]:
        return halts.add(self.store, self.decider(scope_of(mission), "halt calls"), reason, tool, mission, seconds)

    def lift_halt(self, id: str, reason: str) -> Halt:
        if halt := next((each for each in self.halts() if each.id == id), None):
            return halts.lift(self.store, self.decider(scope_of(halt.mission), "lift halts"), reason, id)
        raise NotFound("No such halt is in force among those that you can see.")

    def narrowed(self, wanted: Filter) -> Filter:
        return replace(wanted, visible=self.visible)

    def events(self, wanted: Filter, *, newest_first: bool = False, past: int | None = None) -> Iterator[Event]:
        return read_events(self.store, self.narrowed(wanted), newest_first=newest_first, past=past)

    def page(self, wanted: Filter, size: int, newest_first: bool, past: int | None) -> tuple[list[Event], int | None]:
        """The events, and the `past` that gives the next page, if there is one."""
        events = list(islice(self.events(wanted, newest_first=newest_first, past=past), size + 1))
        return events[:size], events[size - 1].number if len(events) > size else None

    def altered(self, events: Iterable[Event]) -> set[int]:
        """The numbers of the events that are not as they were recorded."""
        links = Links(self.store)
        return {event.number for event in sorted(events, key=lambda each: each.number) if links.is_altered(event)}

    def event(self, id: str) -> Event:
        with self.store.read() as connection, suppress(NotFound):
            if self.sees((event := find_event(connection, id)).mission):
                return event
        raise NotFound("There is no such event or checkpoint among those that you can see.")

    def explain(self, id: str, limit: int = PAGE, past: int | None = None) -> Explanation:
        try:
            explanation = explain(self.store, id, limit, past)
        except NotFound:
            explanation = None
        if explanation and self.sees(explanation.mission):
            # A run id may have been refused for one mission before it was started for another.
            events = [event for event in explanation.events if self.sees(event.mission)]
            if events or past is not None:
                return explanation._replace(events=events)
        raise NotFound("There is no such event or job among those that you can see.")
