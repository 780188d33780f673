"""Whether the controller answers: when it is tested, and when jobs ask it."""

import hashlib
from functools import cache
from typing import NamedTuple

from rulesctl.judges import api_key, judge
from rulesctl.model.decisions import RuleResult
from rulesctl.model.rules import Rule, YesNo
from rulesctl.model.settings import Controller
from rulesctl.runtime.events import WORKSPACE_RUN, Acted, Checked, ControllerTested, Event, to_json
from rulesctl.runtime.store import Store
from rulesctl.runtime.store.event_filter import Filter
from rulesctl.runtime.store.releases import stored_rulebook
from rulesctl.runtime.store.runs import Run
from rulesctl.runtime.store.trail import latest_judgements, read_events

_PROBE = Rule("readiness", "Readiness", ("before",), judged=YesNo("Is this step a greeting?"), severity="warning")
_LATELY = 20  # checkpoints


class Readiness(NamedTuple):
    """What came of the last time that the controller was asked, and how jobs have fared lately."""

    ready: bool
    reason: str  # why not
    model: str | None  # the one that answered
    time: str
    source: str  # who asked: "test" or "job"
    asked: int = 0  # the latest checkpoints at which jobs asked it
    failed: int = 0  # those of them at which it failed


def probe_controller(store: Store, settings: Controller, by: str | None = None) -> Readiness:
    """Asks one live question, and records what came of it."""
    [result] = judge(settings, [_PROBE], "reply_to_user", {"input": {"text": "Good morning!"}})
    tested = ControllerTested(*_state(result), settings.base_url, _fingerprint(settings), by)
    with store.write(create=True) as connection:
        event = Run(connection, WORKSPACE_RUN, create=True).record(tested)
    return _with_counts(_of_test(event), _met_by_jobs(store, settings))


def last_readiness(store: Store, settings: Controller) -> Readiness | None:
    """The state at the last test or the last job's question, whichever is later.

    None if these settings have had neither.
    """
    test = next(read_events(store, Filter(kind="controller-test", run=WORKSPACE_RUN), newest_first=True), None)
    met = _met_by_jobs(store, settings)
    found = dict(met)
    if test and test.body_as(ControllerTested).settings == _fingerprint(settings):
        found[test.number] = _of_test(test)
    return _with_counts(found[max(found)], met) if found else None


def _met_by_jobs(store: Store, settings: Controller) -> dict[int, Readiness]:
    """What jobs lately found of the controller, by event number.

    Jobs whose release names another server or model are left out.
    """
    met: dict[int, Readiness] = {}
    with store.read() as connection:
        endpoint_of = cache(lambda digest: _endpoint(stored_rulebook(connection, digest).controller))
        for event in latest_judgements(connection):
            body = event.body
            assert isinstance(body, Checked | Acted)
            results = [each for each in body.results if each.judged and each.verdict != "skipped"]
            if results and endpoint_of(body.bundle) == _endpoint(settings):
                worst = max(results, key=lambda each: each.verdict == "failed")
                met[event.number] = Readiness(*_state(worst), event.time, "job")
            if len(met) == _LATELY:
                break
    return met


def _state(result: RuleResult) -> tuple[bool, str, str | None]:
    """Whether the controller answered, why not, and its model. An uncertain verdict is still an answer."""
    ready = result.verdict != "failed"
    return ready, "" if ready else result.detail, (result.answer or {}).get("model")


def _of_test(event: Event) -> Readiness:
    tested = event.body_as(ControllerTested)
    return Readiness(tested.ready, tested.reason, tested.model, event.time, "test")


def _with_counts(last: Readiness, met: dict[int, Readiness]) -> Readiness:
    return last._replace(asked=len(met), failed=sum(not each.ready for each in met.values()))


def _endpoint(settings: Controller) -> list[str]:
    """The settings that say which server and model are asked, and how."""
    how = [settings.provider, settings.probabilities] if settings.provider == "openai" else []
    return [settings.base_url, settings.model, *how]


def _fingerprint(settings: Controller) -> str:
    """A short hash of the endpoint and the key. It is too short to confirm a guess at the key."""
    return hashlib.sha256(to_json([*_endpoint(settings), api_key(settings)]).encode()).hexdigest()[:6]
