"""Templates, and the words that they put things in. Whatever a template prints is escaped."""

import json
import re
from datetime import UTC, datetime
from http import HTTPStatus
from typing import Any
from urllib.parse import urlencode

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from starlette.requests import Request
from starlette.responses import HTMLResponse

from rulesctl.language.spelling import spell
from rulesctl.language.wording import cel_texts, lets_in
from rulesctl.model import wording
from rulesctl.model.errors import StoreError
from rulesctl.model.rulebook import scope_name
from rulesctl.runtime.events import Acted, CallAbandoned, Checked, Event, JobEnded
from rulesctl.server.console.cookies import COOKIE, proof_for
from rulesctl.server.site import site_of

# Characters that show as nothing, or turn their neighbours around. An approver must see that they are there.
_UNSEEN = re.compile(
    "[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\xad\u034f\u061c\u180e\u200b-\u200f\u2028-\u202e\u2060-\u206f\u3164"
    "\ud800-\udfff\ufeff\ufff9-\ufffb\U000e0000-\U000e01ef]"
)
_WORDS = {
    "mustPass": "Must pass",
    "approvalRequired": "Approval required",
    "mustPassViolation": "A must-pass rule is violated",
    "approvalRequiredViolation": "Approval is required",
    "controllerFailure": "The controller fails",
    "unsupportedController": "A host lacks a checkpoint",
    "controller-test": "Controller test",
    "probability": "Probability of yes",
    "noul": "Probability of yes",  # as older events have it
}
_DONE = {"approve": "Approved", "deny": "Denied", "reevaluate": "Re-evaluated"}
_HEADLINES = {
    "start": "Job started",
    "resume": "Job resumed",
    "waiting": "Job waits for a host",
    "refusal": "Job refused",
    "controller-test": "Controller tested",
    "release": "New release",
    "tool": "Tool changed",
    "halt": "Calls halted",
    "lift": "Halt lifted",
    "erasure": "Run erased",
}
_TITLES = {403: "Not permitted", 404: "Not found", 409: "That is no longer possible", 422: "That can't be used"}


def _visible(value: Any) -> Any:
    if isinstance(value, str) and not isinstance(value, Markup):
        return _UNSEEN.sub(lambda found: json.dumps(found[0])[1:-1].replace("\x7f", r"\u007f"), value)
    return "" if value is None else value


def _words(name: str) -> str:
    return _WORDS.get(name) or re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).capitalize()


def _moment(time: str | int) -> datetime:
    return datetime.fromtimestamp(time, UTC) if isinstance(time, int) else datetime.fromisoformat(time).astimezone(UTC)


def _when(time: str | int, pattern: str = "%Y-%m-%d %H:%M") -> str:
    try:
        return _moment(time).strftime(pattern)
    except (ValueError, OverflowError):  # the page that reports a damaged trail must still open
        return str(time)


def _ago(time: str) -> str:
    seconds = (datetime.now(UTC) - _moment(time)).total_seconds()
    units = (("day", 86400), ("hour", 3600), ("minute", 60))
    spans = (f"{wording.count_of(int(seconds // size), unit)} ago" for unit, size in units if seconds >= size)
    return next(spans, "just now")


def _pretty(value: Any) -> str:
    """Indenting a very large value would multiply its size."""
    flat = json.dumps(value, ensure_ascii=False)
    return flat if len(flat) > 100_000 else json.dumps(value, indent=2, ensure_ascii=False)


def _told(event: Event) -> tuple[str, str]:
    """An event in a few words, and the rest of its summary."""
    try:
        match body := event.body:
            case Checked():
                step = f"{body.phase} {body.tool}"
                return step[0].upper() + step[1:], body.summary.removeprefix(step).removeprefix(": ")
            case CallAbandoned():
                return f"Call {body.state}", body.tool
            case Acted():
                return f"{_DONE[body.action]} by {body.by}", body.reason
            case JobEnded():
                return f"Job {body.state}", body.reason
        return _HEADLINES[event.kind], body.summary
    except StoreError:  # the page that reports a damaged trail must still open
        return "Unreadable event", ""


def link(path: str, *base: dict[str, Any], **query: Any) -> str:
    given = {name: value for each in (*base, query) for name, value in each.items()}
    text = urlencode({name: value for name, value in given.items() if value not in (None, "")}, errors="replace")
    return f"{path}?{text}" if text else path


_templates = Environment(
    loader=PackageLoader("rulesctl.server.console"),
    autoescape=True,
    undefined=StrictUndefined,
    finalize=_visible,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.globals |= {"link": link, "count_of": wording.count_of}
_templates.filters |= {
    "words": _words,
    "when": _when,
    "ago": _ago,
    "number": "{:,}".format,
    "pretty": _pretty,
    "described": wording.describe_rule,
    "defined": wording.describe_definition,
    "kind": lambda definition: type(definition).__name__,
    "from_json": json.loads,
    "cel": spell,
    "cel_texts": cel_texts,
    "lets": lambda expressions: {name: body for each in expressions for name, body in lets_in(each).items()},
    "scope_name": scope_name,
    "headline": lambda event: _told(event)[0],
    "particulars": lambda event: _told(event)[1],
}


def page(request: Request, template: str, status: int = 200, **values: Any) -> HTMLResponse:
    shared = {
        "caller": getattr(request.state, "caller", None),
        "channel": site_of(request).channel,
        "csrf": proof_for(request.cookies.get(COOKIE, "")),
        "query": dict(request.query_params),
    }
    return HTMLResponse(_templates.get_template(f"{template}.html").render(shared | values), status)


def failure_page(request: Request, status: int, message: str, headers: dict[str, str]) -> HTMLResponse:
    phrase = HTTPStatus(status).phrase
    lines = ["There is no such page."] if message == "Not Found" else message.splitlines()
    response = page(request, "failure", status, heading=_TITLES.get(status, phrase.capitalize()), lines=lines)
    response.headers.update(headers)
    return response
