"""Whether the controller answers."""

import hashlib
from typing import NamedTuple

from rulesctl.judges import api_key, judge
from rulesctl.model.rules import Rule, YesNo
from rulesctl.model.settings import Controller
from rulesctl.runtime.events import WORKSPACE_RUN, ControllerTested, Event, to_json
from rulesctl.runtime.store import Store
from rulesctl.runtime.store.runs import Run
from rulesctl.runtime.store.trail import Filter, read_events

_PROBE = Rule("readiness", "Readiness", ("before",), judged=YesNo("Is this step a greeting?"), severity="warning")


class Readiness(NamedTuple):
    ready: bool
    reason: str  # why not
    model: str | None  # the one that answered
    time: str


def _fingerprint(settings: Controller) -> str:
    """Changes with the URL, the model or the key. It is too short to confirm a guess at the key."""
    return hashlib.sha256(to_json([settings.base_url, settings.model, api_key(settings)]).encode()).hexdigest()[:6]


def _readiness(event: Event) -> Readiness:
    tested = event.body_as(ControllerTested)
    return Readiness(tested.ready, tested.reason, tested.model, event.time)


def probe_controller(store: Store, settings: Controller, by: str | None = None) -> Readiness:
    """Asks one live question, and records what came of it."""
    [result] = judge(settings, [_PROBE], "reply_to_user", {"input": {"text": "Good morning!"}})
    ready = result.verdict != "failed"
    reason, model = "" if ready else result.detail, (result.answer or {}).get("model")
    tested = ControllerTested(ready, reason, model, settings.base_url, _fingerprint(settings), by)
    with store.write(create=True) as connection:
        return _readiness(Run(connection, WORKSPACE_RUN, create=True).record(tested))


def last_readiness(store: Store, settings: Controller) -> Readiness | None:
    """The last test's result, unless the URL, model or key has changed since."""
    last = next(read_events(store, Filter(kind="controller-test", run=WORKSPACE_RUN), newest_first=True), None)
    return _readiness(last) if last and last.body_as(ControllerTested).settings == _fingerprint(settings) else None
