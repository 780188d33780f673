"""The audit trail: finding, explaining and verifying events."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal, get_args

from fastapi import Query, Request, Response
from msgspec.structs import replace
from starlette.responses import RedirectResponse

from rulesctl.language.suggestions import did_you_mean, nearest
from rulesctl.model.decisions import OUTCOMES
from rulesctl.model.errors import NotFound
from rulesctl.runtime.events import Acted, Checked, Kind
from rulesctl.runtime.marks import FIRED, RESULTS, SHADOWED, StepResult
from rulesctl.runtime.store.counts import total_of
from rulesctl.runtime.store.event_filter import Filter
from rulesctl.server.console.fields import fields_of, remembered_fields
from rulesctl.server.console.rendering import page
from rulesctl.server.console.routing import router
from rulesctl.server.filters import EventQuery
from rulesctl.server.records import Records
from rulesctl.server.site import Reader, site_of

routes = router()
_PAGE = 50
_EFFECTS = {"fired": FIRED, "shadow": SHADOWED} | {each: (each,) for each in SHADOWED}


class AuditQuery(EventQuery):
    result: StepResult | None = None
    effect: Literal[
        "fired", "shadow", "shadow-pause", "shadow-reject", "shadow-stop", "shadow-warning", "shadow-filter", None
    ] = None


def filter_for(records: Records, asked: AuditQuery) -> Filter:
    """The trail's filter for a query.

    Under an outcome, each decision is listed once, and not again when its job hears of it.
    """
    wanted = replace(asked.as_filter(), results=(asked.result,) if asked.result else RESULTS if asked.outcome else None)
    if asked.rule and asked.rule.strip():
        wanted = replace(wanted, rule=records.rule_typed_as(asked.rule), effects=_EFFECTS.get(asked.effect or ""))
    else:
        wanted = replace(wanted, rule=None)
    try:
        return replace(wanted, run=records.run_typed_as(asked.run) if asked.run and asked.run.strip() else None)
    except NotFound:
        return wanted


def _why_none(records: Records, wanted: Filter) -> Iterator[str]:
    """Likely causes of an empty list."""
    if wanted.since and wanted.until and wanted.since >= wanted.until:
        yield "“From” is not earlier than “Before”, so no time is left. Swap the two dates."
    if wanted.rule and wanted.rule not in (ids := [rule.id for rule in records.rules()]):
        yield f"No rule in force has the id or name `{wanted.rule}`{did_you_mean(nearest(wanted.rule, ids))}"
    elif wanted.rule and wanted.outcome not in (None, "continue"):
        yield "With a rule, an outcome finds only the steps that this rule gave it to."
    if wanted.run:
        try:
            records.run(wanted.run)
        except NotFound:
            yield f"There is no run `{wanted.run}` among those that you can see. Give the whole id."
    if wanted.kind == "refusal":
        yield "That kind is for jobs that were refused at their start. For refused steps, choose an outcome."


@routes.get("/audit")
def audit(request: Request, records: Reader, asked: Annotated[AuditQuery, Query()]) -> Response:
    wanted = filter_for(records, asked)
    events, following = records.page(wanted, _PAGE, newest_first=True, past=asked.past)
    checked, verifying = site_of(request).chains.state()
    counts = [count for mission, count in checked.counts.items() if records.sees(mission)] if checked else []
    choices = {"kind": get_args(Kind), "outcome": OUTCOMES, "result": RESULTS, "mission": records.missions()}
    is_all = following is None and asked.past is None
    return page(
        request,
        "audit",
        events=events,
        total=len(events) if is_all else total_of(records.store, records.narrowed(wanted)),
        altered=records.altered(events),
        following=following,
        hints=[] if events else list(_why_none(records, wanted)),
        choices=choices,
        effects=_EFFECTS,
        filters={
            name: text
            for name in AuditQuery.model_fields
            if name != "past" and (text := request.query_params.get(name))
        },
        checked=checked,
        recorded_jobs=(policy := records.rulebook.policy).record_payloads is not True and policy.recorded_jobs,
        verifying=verifying,
        counted=(sum(count[0] for count in counts), sum(count[1] for count in counts)),
        damage=[each for mission, each in checked.damage if records.sees(mission)] if checked else [],
    )


@routes.post("/audit/verify")
def verify(request: Request, records: Reader) -> Response:
    site_of(request).chains.state(again=True)
    return RedirectResponse("/audit", 303)


@routes.get("/events/{id}")
def explain(request: Request, records: Reader, id: str) -> Response:
    event = records.event(id)
    explanation = records.explain(id, 200)
    first, body = explanation.events[0].body, event.body
    results = (body.results if isinstance(body, Checked | Acted) else ()) or getattr(first, "results", ())
    values: dict[str, Any] = {"results": results, "fields": None}
    if isinstance(first, Checked) and first.payload is not None:
        paths = [path for result in first.results for path in result.paths]
        values["fields"] = fields_of(first.payload, paths, 100, 2000)
        values["remembered"] = remembered_fields(first.remembered, 100, 2000)
    altered = records.altered([*explanation.events, event])
    return page(request, "event", event=event, body=body, explanation=explanation, altered=altered, **values)
