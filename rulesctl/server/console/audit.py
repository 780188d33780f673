"""The audit trail: finding, explaining, verifying and exporting events."""

import csv
import io
from collections.abc import Iterator
from itertools import chain, islice
from typing import Annotated, Any, Literal, get_args

from fastapi import Query, Request, Response
from starlette.responses import RedirectResponse, StreamingResponse

from rulesctl.model.decisions import OUTCOMES
from rulesctl.runtime.audit.export import Export
from rulesctl.runtime.events import Acted, Checked, Event, Kind, to_json
from rulesctl.server import wire
from rulesctl.server.console.fields import fields_of, remembered_fields
from rulesctl.server.console.rendering import page
from rulesctl.server.console.routing import router
from rulesctl.server.filters import Narrowing
from rulesctl.server.site import Reader, site_of

routes = router()
_PAGE = 50
_COLUMNS = ("id", "time", "kind", "outcome", "mission", "run", "fired", "summary", "hash")


class _Export(Narrowing):
    format: Literal["jsonl", "csv", "calls"] = "jsonl"


@routes.get("/audit")
def audit(request: Request, records: Reader, asked: Annotated[Narrowing, Query()]) -> Response:
    events, following = records.page(asked.as_filter(), _PAGE, newest_first=True, past=asked.past)
    checked, verifying = site_of(request).chains.state()
    counts = [count for mission, count in checked.counts.items() if records.sees(mission)] if checked else []
    return page(
        request,
        "audit",
        events=events,
        following=following,
        choices={"kind": get_args(Kind), "outcome": OUTCOMES, "mission": records.missions()},
        filters={
            name: text for name in Narrowing.model_fields if name != "past" and (text := request.query_params.get(name))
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
    explanation = records.explain(id)
    first, body = explanation.events[0].body, event.body
    results = (body.results if isinstance(body, Checked | Acted) else ()) or getattr(first, "results", ())
    values: dict[str, Any] = {"results": results, "fields": None}
    if isinstance(first, Checked) and first.payload is not None:
        paths = [path for result in first.results for path in result.paths]
        values["fields"] = fields_of(first.payload, paths, 100, 2000)
        values["remembered"] = remembered_fields(first.remembered, 100, 2000)
    return page(request, "event", event=event, body=body, explanation=explanation, **values)


@routes.get("/audit/export")
def export(records: Reader, asked: Annotated[_Export, Query()]) -> Response:
    wanted, headers = asked.as_filter(), dict[str, str]()
    if asked.format == "csv":
        lines, kind, name = _csv_lines(records.events(wanted)), "text/csv", "audit.csv"
    else:
        calls = Export(records.store, records.narrowed(wanted)) if asked.format == "calls" else None
        values = calls.calls() if calls else map(Event.as_record, records.events(wanted))
        headers |= {"Rulesctl-Lacks": to_json(calls.lacks())} if calls else {}
        lines = (wire.encode(value) + b"\n" for value in values)
        kind, name = "application/jsonl", "calls.jsonl" if calls else "audit.jsonl"
    chunks = iter(lambda: b"".join(islice(lines, 200)), b"")
    # The first is read now, so that a store that is down gives a page and not an empty file.
    body = chain([next(chunks, b"")], chunks)
    return StreamingResponse(
        body, media_type=kind, headers=headers | {"Content-Disposition": f'attachment; filename="{name}"'}
    )


def _csv_lines(events: Iterator[Event]) -> Iterator[bytes]:
    """The byte order mark tells a spreadsheet that this is UTF-8."""
    yield ",".join(_COLUMNS).encode("utf-8-sig") + b"\r\n"
    for event in events:
        fired, line = ", ".join(event.fired), io.StringIO()
        cells = (event.id, event.time, event.kind, event.outcome, event.mission, event.run, fired, event.body.summary)
        csv.writer(line, quoting=csv.QUOTE_ALL).writerow(map(_inert, (*cells, event.hash)))
        yield line.getvalue().encode(errors="backslashreplace")


def _inert(cell: str | None) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    text = cell or ""
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
