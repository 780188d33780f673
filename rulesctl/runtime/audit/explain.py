"""From a decision to the rules behind it as they stood, and to their commits. It needs only the store."""

from itertools import islice
from typing import Any, NamedTuple

from rulesctl.bundle.contents import as_stored
from rulesctl.model.definitions import Definition
from rulesctl.model.errors import NotFound
from rulesctl.model.rulebook import Rulebook
from rulesctl.model.rules import Revision, Rule
from rulesctl.model.settings import Controls
from rulesctl.model.wording import describe_definition, describe_rule
from rulesctl.runtime.events import Acted, Checked, Event
from rulesctl.runtime.store import Store
from rulesctl.runtime.store.event_filter import Filter
from rulesctl.runtime.store.jobs import find_job
from rulesctl.runtime.store.releases import stored_rulebook
from rulesctl.runtime.store.runs import find_run
from rulesctl.runtime.store.trail import find_event, follow_ups, read_events

PAGE = 1000  # events


class Explanation(NamedTuple):
    run: str
    state: str
    mission: str | None
    bundle: str | None
    events: list[Event]  # a checkpoint with its follow-ups, or a whole run
    rules: list[tuple[Rule, Revision | None]]  # an unsigned bundle has no revisions
    definitions: list[tuple[Definition, Revision | None]]  # the Values and Memories behind those rules
    controls: Controls | None  # the job's
    next: int | None = None  # the `past` of the following page of a run

    def as_record(self) -> dict[str, Any]:
        rules = [
            {"id": rule.id, "name": rule.name, "summary": describe_rule(rule, self.controls), "rule": as_stored(rule)}
            | (at.as_record() if at else {})
            for rule, at in self.rules
        ]
        definitions = [definition_record(*each) for each in self.definitions]
        events = [event.as_record() for event in self.events]
        about = {"run": self.run, "state": self.state, "mission": self.mission, "bundle": self.bundle}
        return {**about, "events": events, "rules": rules, "definitions": definitions, "next": self.next}


def definition_record(definition: Definition, at: Revision | None) -> dict[str, Any]:
    about = {"id": definition.id, "kind": type(definition).__name__, "name": definition.name, "scope": definition.scope}
    return {**about, "summary": describe_definition(definition), **(at.as_record() if at else {})}


def explain(store: Store, id: str, limit: int = PAGE, past: int | None = None) -> Explanation:
    """Explains a run, a checkpoint or any other event. Its events come a page at a time, with their rules."""
    with store.read() as connection:
        try:
            event = None if find_run(connection, id) else find_event(connection, id)
        except NotFound:
            raise NotFound(f"The store holds no checkpoint or run `{id[:80]}`.\nCheck the id, and the store.") from None
        first = find_event(connection, event.checkpoint) if event and event.checkpoint else event
        run = first.run if first else id
        job = find_job(connection, run)
        rulebook = stored_rulebook(connection, job.digest) if job else Rulebook(())
        row = find_run(connection, run)
        events = [first, *follow_ups(connection, first)] if first else []
    later = (each for each in events if each.number > (past or 0))
    events = list(islice(later if first else read_events(store, Filter(run=run), past=past), limit + 1))
    events, following = events[:limit], events[limit - 1].number if len(events) > limit else None
    names = {name for each in events if isinstance(body := each.body, Checked | Acted) for name in body.rules()}
    rules = [(rule, rulebook.revisions.get(rule.id)) for rule in rulebook.rules if rule.id in names]
    behind = dict.fromkeys(each for rule, _ in rules for each in rulebook.definitions_behind(rule))
    definitions = [(each, rulebook.revisions.get(each.id)) for each in behind]
    state, mission = (row.state, row.mission) if row else ("", None)
    digest, controls = (job.digest, job.terms.controls) if job else (None, None)
    return Explanation(run, state, mission, digest, events, rules, definitions, controls, following)
