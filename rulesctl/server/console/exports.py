"""Downloading the audit trail."""

import csv
import io
from collections.abc import Iterator
from functools import cache
from itertools import chain, islice
from typing import Annotated, Any, Literal

from fastapi import Query, Request, Response
from starlette.responses import StreamingResponse

from rulesctl.model.errors import Error
from rulesctl.model.rules import Revision
from rulesctl.runtime.audit.chains import Links
from rulesctl.runtime.audit.export import Export
from rulesctl.runtime.events import Acted, Checked, Event, ReleaseSeen, to_json
from rulesctl.runtime.store.event_filter import Filter
from rulesctl.runtime.store.releases import stored_rulebook
from rulesctl.server import wire
from rulesctl.server.console.audit import AuditQuery, filter_for
from rulesctl.server.console.rendering import page
from rulesctl.server.console.routing import router
from rulesctl.server.records import Records
from rulesctl.server.site import Reader

routes = router()
_COLUMNS = "id,time,kind,outcome,mission,run,fired,summary,hash,rules,revision,commit,note,altered"
_NONE = "No step was checked among these events."


class _Export(AuditQuery):
    format: Literal["jsonl", "csv", "calls"] = "jsonl"


@routes.get("/audit/export")
def export(request: Request, records: Reader, asked: Annotated[_Export, Query()]) -> Response:
    wanted, headers, lacks = filter_for(records, asked), dict[str, str](), list[str]()
    if asked.format == "csv":
        lines, kind, name = _csv_lines(records, wanted), "text/csv", "audit.csv"
    elif asked.format == "jsonl":
        events = map(Links(records.store).record_of, records.events(wanted))
        lines, kind, name = map(_line, events), "application/jsonl", "audit.jsonl"
    else:
        calls = Export(records.store, records.narrowed(wanted))
        lines, kind, name = map(_line, calls.calls()), "application/jsonl", "calls.jsonl"
        headers, lacks = {"Rulesctl-Lacks": to_json(calls.lacks())}, [each["message"] for each in calls.lacks()]
    chunks = iter(lambda: b"".join(islice(lines, 200)), b"")
    # The first is read now, so that a store that is down gives a page and not an empty file.
    if not (first := next(chunks, b"")) and asked.format == "calls":
        return page(request, "failure", heading="There are no recorded calls to download", lines=lacks or [_NONE])
    headers |= {"Content-Disposition": f'attachment; filename="{name}"'}
    return StreamingResponse(chain([first], chunks), media_type=kind, headers=headers)


def _line(value: Any) -> bytes:
    return wire.encode(value) + b"\n"


def _csv_lines(records: Records, wanted: Filter) -> Iterator[bytes]:
    """The events as CSV, with a byte order mark so that a spreadsheet reads UTF-8.

    In a cell, each rule has a line of its own.
    """

    @cache
    def revisions_in(bundle: str) -> dict[str, Revision]:
        try:
            with records.store.read() as connection:
                return stored_rulebook(connection, bundle).revisions
        except Error:  # an altered event may name any bundle
            return {}

    def revisions(event: Event) -> dict[str, Revision | None]:
        match body := event.body:
            case Checked() | Acted():
                return {rule: revisions_in(body.bundle).get(rule) for rule in body.rules()}
            case ReleaseSeen():
                return {change.rule: change.revision for change in body.changes}
        return {}

    links = Links(records.store)
    yield _COLUMNS.encode("utf-8-sig") + b"\r\n"
    for event in records.events(wanted):
        named, line = revisions(event), io.StringIO()
        cells = [event.id, event.time, event.kind, event.outcome, event.mission, event.run, ", ".join(event.fired)]
        cells += [event.body.summary, event.hash, "\n".join(named)]
        for field in ("number", "commit", "note"):
            cells.append("\n".join(" ".join(str(getattr(each, field, "")).split()) for each in named.values()))
        cells.append("yes" if links.is_altered(event) else "")
        csv.writer(line, quoting=csv.QUOTE_ALL).writerow(map(_inert, cells))
        yield line.getvalue().encode(errors="backslashreplace")


def _inert(cell: object) -> str:
    """The cell as text that a spreadsheet will not run as a formula."""
    text = str(cell or "")
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
