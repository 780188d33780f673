"""A paused step, laid out for whoever decides it."""

from typing import NamedTuple

from rulesctl.model.decisions import RuleResult
from rulesctl.model.rules import Rule
from rulesctl.model.settings import Controls
from rulesctl.runtime.approvals.fate import Fate, actions_on, fate_of
from rulesctl.runtime.events import Action, Checked, Event
from rulesctl.runtime.store.jobs import job_of
from rulesctl.runtime.store.pauses import Waiting
from rulesctl.runtime.store.releases import stored_rulebook
from rulesctl.runtime.store.trail import find_event
from rulesctl.server.console.fields import Fields, fields_of, remembered_fields
from rulesctl.server.records import Records

_MOST_LAID_OUT = 200
_laid_out: dict[object, tuple[bool, Fields, Fields]] = {}


class Card(NamedTuple):
    waiting: Waiting
    causes: list[tuple[RuleResult, Rule]]  # each rule as the job has it, which may be older than the channel's
    others: list[RuleResult]
    controls: Controls
    altered: bool  # its event is not as it was recorded, so the fields may not be what the job would run
    fields: Fields
    remembered: Fields
    actions: tuple[Action, ...]
    history: list[Event]
    fate: Fate


def card_for(records: Records, waiting: Waiting, most: int, characters: int) -> Card:
    """The card for a paused step, with at most `most` fields, each cut to `characters` characters."""
    pause = waiting.pause
    with records.store.read() as connection:
        job, event = job_of(connection, pause.run), find_event(connection, pause.id)
        rulebook = stored_rulebook(connection, job.digest)
        history, fate = actions_on(connection, pause) if pause.note else [], fate_of(connection, pause)
    names = {cause.rule for cause in pause.causes}
    rules = {rule.id: rule for rule in rulebook.rules if rule.id in names}
    paths = tuple(path for cause in pause.causes for path in cause.paths)
    return Card(
        waiting,
        [(cause, rules[cause.rule]) for cause in pause.causes],
        [result for result in pause.results if not result.holds_up],
        job.terms.controls,
        *_fields(records, event, paths, most, characters),
        records.actions(waiting),
        history,
        fate,
    )


def _fields(
    records: Records, event: Event, paths: tuple[str, ...], most: int, characters: int
) -> tuple[bool, Fields, Fields]:
    """Whether the event was altered, and its fields.

    They are cached, or one very large step would slow every look at the inbox.
    """
    key = (hash(event), event.hash, paths, most, characters)
    if (found := _laid_out.get(key)) is None:
        if len(_laid_out) >= _MOST_LAID_OUT:
            _laid_out.clear()
        payload, remembered = (body.payload, body.remembered) if isinstance(body := event.body, Checked) else ({}, {})
        fields = fields_of(payload or {}, paths, most, characters), remembered_fields(remembered, most, characters)
        found = _laid_out[key] = bool(records.altered([event])), *fields
    return found
