"""The inbox: paused steps, and deciding them."""

from contextlib import suppress
from typing import Annotated, Literal, NamedTuple

from fastapi import Form, Request, Response
from starlette.responses import RedirectResponse

from rulesctl.model.decisions import RuleResult
from rulesctl.model.errors import NotFound
from rulesctl.model.rules import Rule
from rulesctl.model.settings import Controls
from rulesctl.runtime.events import Action, Checked, Event
from rulesctl.runtime.store.jobs import job_of
from rulesctl.runtime.store.pauses import Waiting
from rulesctl.runtime.store.releases import stored_rulebook
from rulesctl.runtime.store.tokens import hash_of
from rulesctl.server.console.fields import Fields, fields_of, remembered_fields
from rulesctl.server.console.rendering import link, page
from rulesctl.server.console.routing import paged, router
from rulesctl.server.records import Records
from rulesctl.server.site import Reader, caller_of, records_of
from rulesctl.server.wire import Json

routes = router()
_PAGE = 20
_laid_out: dict[object, tuple[Fields, Fields]] = {}


class Card(NamedTuple):
    waiting: Waiting
    causes: list[tuple[RuleResult, Rule]]  # each rule as the job has it, which may be older than the channel's
    others: list[RuleResult]
    controls: Controls
    fields: Fields
    remembered: Fields
    actions: tuple[Action, ...]
    version: str


def _version(*waiting: Waiting) -> str:
    """Changes when what is shown of these should."""
    return hash_of(repr([(each.pause.id, each.pause.waits, each.pause.note) for each in waiting]))[:16]


def _fields(event: Event, paths: tuple[str, ...], most: int, characters: int) -> tuple[Fields, Fields]:
    """The step's and the remembered ones. Kept, or one very large step would slow every look at the inbox."""
    key = (event.hash, paths, most, characters)
    if (fields := _laid_out.get(key)) is None:
        if len(_laid_out) >= 5 * _PAGE:
            _laid_out.clear()
        checked = event.body_as(Checked)
        step = fields_of(checked.payload or {}, paths, most, characters)
        fields = _laid_out[key] = step, remembered_fields(checked.remembered, most, characters)
    return fields


def _card(records: Records, waiting: Waiting, event: Event, most: int, characters: int) -> Card:
    pause = waiting.pause
    with records.store.read() as connection:
        job = job_of(connection, pause.run)
        rulebook = stored_rulebook(connection, job.digest)
    names = {cause.rule for cause in pause.causes}
    rules = {rule.id: rule for rule in rulebook.rules if rule.id in names}
    paths = tuple(path for cause in pause.causes for path in cause.paths)
    return Card(
        waiting,
        [(cause, rules[cause.rule]) for cause in pause.causes],
        [result for result in pause.results if not result.holds_up],
        job.terms.controls,
        *_fields(event, paths, most, characters),
        records.actions(waiting),
        _version(waiting),
    )


@routes.get("/")
def inbox(request: Request, done: str = "", number: int = 1) -> Response:
    if not caller_of(request).may("read") and caller_of(request).may("controller"):
        return RedirectResponse("/controller", 303)
    records, decided = records_of(request), None
    with suppress(NotFound):
        decided = records.paused(done)[0].pause if done else None
    waiting = records.waiting()
    shown = paged(waiting, number, _PAGE)
    cards = [_card(records, *records.paused(each.pause.id), most=12, characters=400) for each in shown.items]
    return page(request, "inbox", cards=cards, shown=shown, decided=decided, version=_version(*waiting))


@routes.get("/pulse")
def pulse(records: Reader) -> Response:
    """Every open page asks for this, and fetches itself again only if it has changed."""
    waiting = records.waiting()
    return Json({"waiting": len(waiting), "version": _version(*waiting)})


@routes.get("/checkpoints/{id}")
def checkpoint(request: Request, records: Reader, id: str) -> Response:
    version = _version(*records.waiting())
    waiting, event = records.paused(id)
    card = _card(records, waiting, event, most=300, characters=5000)
    checked = event.body_as(Checked)
    return page(
        request, "checkpoint", card=card, payload=checked.payload, remembered=checked.remembered, version=version
    )


@routes.post("/checkpoints/{id}")
def decide(
    records: Reader,
    id: str,
    action: Annotated[Literal["approve", "reject", "deny", "reevaluate"], Form()],
    reason: Annotated[str, Form()] = "",
) -> Response:
    reason = reason.replace("\r\n", "\n")  # a browser sends two characters for each line break that it counted as one
    records.decide(id, "deny" if action == "reject" else action, reason, keep_going=action == "reject")
    return RedirectResponse(link("/", done=id), 303)
