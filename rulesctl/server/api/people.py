"""Routes for approvers and auditors."""

from itertools import chain, islice
from typing import Annotated, Any, Literal

from fastapi import Query, Request
from fastapi.responses import StreamingResponse
from pydantic import Field

from rulesctl.bundle.contents import as_stored
from rulesctl.model.definitions import is_visible
from rulesctl.model.wording import describe_rule
from rulesctl.runtime.approvals.fate import fate_of
from rulesctl.runtime.audit.chains import Links
from rulesctl.runtime.audit.explain import PAGE, definition_record
from rulesctl.runtime.audit.export import Export
from rulesctl.runtime.events import Checked
from rulesctl.runtime.jobs.following import release_of
from rulesctl.runtime.store.pauses import Waiting
from rulesctl.server.api import bodies, responses
from rulesctl.server.api.routing import router
from rulesctl.server.filters import EventQuery
from rulesctl.server.site import Reader, site_of
from rulesctl.server.wire import Json, encode

routes = router("people", "read")


class _Page(EventQuery):
    order: Literal["oldest", "newest"] = Field("oldest", description="Which come first.")
    limit: int = Field(100, ge=1, le=1000)


def _checkpoint(records: Reader, waiting: Waiting) -> dict[str, Any]:
    return waiting.as_record() | {"actions": records.actions(waiting)}


@routes.get("/checkpoints", response_model=responses.Checkpoints)
def list_checkpoints(records: Reader) -> Json:
    """List the checkpoints that wait for a person, oldest first."""
    return Json({"checkpoints": [_checkpoint(records, each) for each in records.waiting()]})


@routes.get("/checkpoints/{id:name}", response_model=responses.FullCheckpoint)
def get_checkpoint(records: Reader, id: str) -> Json:
    """Read a checkpoint that paused, with its step."""
    waiting, event = records.paused(id)
    pause, checked = waiting.pause, event.body_as(Checked)
    with records.store.read() as connection:
        fate = fate_of(connection, pause)._asdict()
    more = {
        "fate": fate,
        "state": pause.state,
        "open": pause.open,
        "payload": checked.payload,
        "results": pause.results,
    }
    return Json(_checkpoint(records, waiting) | more | {"remembered": checked.remembered or {}})


@routes.post("/checkpoints/{id:name}/decide", response_model=responses.Decided)
def decide(records: Reader, id: str, asked: bodies.Decide) -> Json:
    """Approve, deny or re-evaluate a paused step. A job's token never can."""
    outcome = records.decide(id, asked.action, asked.reason, asked.keep_going)
    return Json({"id": id, "action": asked.action, "by": records.caller.email, "outcome": outcome})


@routes.get("/rules", response_model=responses.Rules)
def list_rules(request: Request, records: Reader, mission: str | None = None, job: str | None = None) -> Json:
    """List the rules that new jobs get: all that the caller can see, or those that apply in one mission or job."""
    channel, rulebook = site_of(request).channel, records.rulebook
    scope = records.scope(mission, job) if mission or job else None
    rules = [
        {"id": rule.id, "name": rule.name, "summary": describe_rule(rule, rulebook.policy.defaults)}
        | {"status": rule.status, "scope": rule.scope}
        | {"inherited": scope is not None and rule.scope != scope, "rule": as_stored(rule)}
        | rulebook.revisions[rule.id].as_record()
        for rule in records.rules()
        if scope is None or rule.applies_in(scope)
    ]
    definitions = [
        definition_record(each, rulebook.revisions[each.id])
        for each in records.definitions()
        if scope is None or is_visible(each, scope)
    ]
    statement = release_of(records.bundle).statement
    about = {"bundle": statement.digest, "release": statement.predicate, "problem": channel.problem or None}
    return Json({**about, "policy": rulebook.policy, "rules": rules, "definitions": definitions})


@routes.get("/events", response_model=responses.Events)
def list_events(records: Reader, asked: Annotated[_Page, Query()]) -> Json:
    """Read the audit trail, a page at a time."""
    events, following = records.page(asked.as_filter(), asked.limit, asked.order == "newest", asked.past)
    return Json({"events": list(map(Links(records.store).record_of, events)), "next": following})


@routes.get("/calls", response_model=responses.Calls)
def export_calls(records: Reader, asked: Annotated[EventQuery, Query()]) -> StreamingResponse:
    """Export the stored steps as recorded calls, with what they lack and why."""
    export = Export(records.store, records.narrowed(asked.as_filter()))
    calls = (b"," * bool(number) + encode(call) for number, call in enumerate(export.calls()))
    chunks = iter(lambda: b"".join(islice(calls, 200)), b"")
    body = chain([b'{"lacks":' + encode(export.lacks()) + b',"calls":['], chunks, [b"]}"])
    return StreamingResponse(body, media_type=Json.media_type, headers={"Rulesctl-Api": "1"})


@routes.get("/explain/{id:name}", response_model=responses.Explanation)
def explain(
    records: Reader,
    id: str,
    limit: Annotated[int, Query(ge=1, le=PAGE)] = PAGE,
    past: Annotated[int | None, Query(ge=0, le=2**53)] = None,
) -> Json:
    """Lead from an event or a run to each rule as it stood, with its revision, note, author and commit."""
    return Json(records.explain(id, limit, past).as_record())
