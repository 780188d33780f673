"""From a decision to the rules behind it as they stood, and to their commits. It needs only the store."""

from typing import Any, NamedTuple

from rulesctl.model.errors import NotFound
from rulesctl.model.rules import Revision, Rule
from rulesctl.model.wording import describe_rule
from rulesctl.runtime.events import Acted, Checked, Event
from rulesctl.runtime.store import Store
from rulesctl.runtime.store.jobs import find_job
from rulesctl.runtime.store.releases import stored_rulebook
from rulesctl.runtime.store.runs import find_run
from rulesctl.runtime.store.trail import Filter, find_event, follow_ups, read_events


class Explanation(NamedTuple):
    run: str
    state: str
    mission: str | None
    bundle: str | None
    events: list[Event]  # a checkpoint with its follow-ups, or a whole run
    rules: list[tuple[Rule, Revision | None]]  # an unsigned bundle has no revisions

    def as_record(self) -> dict[str, Any]:
        rules = [
            {"id": rule.id, "name": rule.name, "summary": describe_rule(rule), "rule": rule}
            | (at.as_record() if at else {})
            for rule, at in self.rules
        ]
        return {**self._asdict(), "events": [event.as_record() for event in self.events], "rules": rules}


def explain(store: Store, id: str) -> Explanation:
    """`id` is a run's, a checkpoint's or any other event's."""
    with store.read() as connection:
        try:
            event = None if find_run(connection, id) else find_event(connection, id)
        except NotFound:
            raise NotFound(f"The store holds no checkpoint or run `{id[:80]}`.\nCheck the id, and the store.") from None
        first = find_event(connection, event.checkpoint) if event and event.checkpoint else event
        run = first.run if first else id
        job = find_job(connection, run)
        rulebook = stored_rulebook(connection, job.digest) if job else None
        row = find_run(connection, run)
        events = [first, *follow_ups(connection, first)] if first else []
    events = events or list(read_events(store, Filter(run=run)))
    names = {name for each in events if isinstance(body := each.body, Checked | Acted) for name in body.rules()}
    rules = [(rule, rulebook.revisions.get(rule.id)) for rule in rulebook.rules if rule.id in names] if rulebook else []
    state, mission = (row.state, row.mission) if row else ("", None)
    return Explanation(run, state, mission, job.digest if job else None, events, rules)
