"""Rendering the console's templates. Whatever a template prints is escaped."""

import json
import re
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
from rulesctl.model.approvals import ApprovalTerms
from rulesctl.model.messages import SPEAKER_OF
from rulesctl.model.rulebook import scope_name
from rulesctl.runtime.events import DONE
from rulesctl.runtime.store.halts import Halt
from rulesctl.server.console.cookies import COOKIE, proof_for
from rulesctl.server.console.wording import ago, event_words, label, time_words
from rulesctl.server.site import records_of, site_of

# Characters that show as nothing, or turn their neighbours around. An approver must see that they are there.
_UNSEEN = re.compile(
    "[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\xad\u034f\u061c\u180e\u200b-\u200f\u2028-\u202e\u2060-\u206f\u3164"
    "\ud800-\udfff\ufeff\ufff9-\ufffb\U000e0000-\U000e01ef]"
)
_ONCE = ("done", "keep")  # parameters that a link back to a page leaves out
_TITLES = {403: "Not permitted", 404: "Not found", 409: "That is no longer possible", 422: "That can't be used"}


def _visible(value: Any) -> Any:
    if isinstance(value, str) and not isinstance(value, Markup):
        return _UNSEEN.sub(lambda found: json.dumps(found[0])[1:-1].replace("\x7f", r"\u007f"), value)
    return "" if value is None else value


def _pretty(value: Any) -> str:
    """The value as indented JSON. A very large one stays on one line, since indenting would multiply its size."""
    flat = json.dumps(value, ensure_ascii=False)
    return flat if len(flat) > 100_000 else json.dumps(value, indent=2, ensure_ascii=False)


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
    "words": label,
    "when": time_words,
    "ago": ago,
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
    "done": DONE.__getitem__,
    "period": lambda seconds: ApprovalTerms(timeout=seconds).words.replace("within", "After"),
    "is_message": SPEAKER_OF.__contains__,
    "short": lambda id: id if len(id) <= 40 else f"{id[:16]}…{id[-20:]}",
    "headline": lambda event: event_words(event)[0],
    "particulars": lambda event: event_words(event)[1],
}


def csrf_of(request: Request) -> str:
    return proof_for(request.cookies.get(COOKIE, ""))


def _halts_seen(request: Request) -> list[Halt]:
    caller = getattr(request.state, "caller", None)
    return records_of(request).halts() if caller and caller.may("read") else []


def page(request: Request, template: str, status: int = 200, **values: Any) -> HTMLResponse:
    shared = {
        "caller": getattr(request.state, "caller", None),
        "channel": site_of(request).channel,
        "csrf": csrf_of(request),
        "halts_in_force": _halts_seen(request) if template != "failure" else [],
        "here": link(request.url.path, {key: text for key, text in request.query_params.items() if key not in _ONCE}),
        "query": dict(request.query_params),
    }
    return HTMLResponse(_templates.get_template(f"{template}.html").render(shared | values), status)


def failure_page(request: Request, status: int, message: str, headers: dict[str, str]) -> HTMLResponse:
    phrase = HTTPStatus(status).phrase
    lines = ["There is no such page."] if message == "Not Found" else message.splitlines()
    response = page(request, "failure", status, heading=_TITLES.get(status, phrase.capitalize()), lines=lines)
    response.headers.update(headers)
    return response
