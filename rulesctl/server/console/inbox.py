"""The inbox: finding paused steps, and deciding them."""

from contextlib import suppress
from typing import Annotated, Literal

from fastapi import Form, Query, Request, Response
from starlette.responses import RedirectResponse

from rulesctl.model.errors import Conflict, Error, NotFound, NotPermitted, StoreError
from rulesctl.runtime.approvals.fate import actions_on
from rulesctl.runtime.events import Acted, Checked
from rulesctl.runtime.store.inbox import InboxSearch
from rulesctl.server.console.cards import card_for
from rulesctl.server.console.rendering import csrf_of, link, page
from rulesctl.server.console.routing import Plain, own_page, paged, router
from rulesctl.server.records import Records
from rulesctl.server.site import Reader, caller_of, records_of
from rulesctl.server.wire import Json

routes = router()
_PAGE = {"cards": 20, "list": 100}
_MOST_KEPT = 200


@routes.get("/")
def inbox(
    request: Request,
    search: Plain = "",
    mission: str = "",
    tool: Plain = "",
    rule: Plain = "",
    view: Literal["cards", "list"] = "cards",
    number: int = 1,
    done: str = "",
    keep: Annotated[list[str] | None, Query(max_length=_MOST_KEPT)] = None,
) -> Response:
    """The inbox. An open page asks again with the steps that it shows as `keep`, so that none
    of them leaves it or moves.
    """
    if not caller_of(request).may("read") and caller_of(request).may("controller"):
        return RedirectResponse("/controller", 303)
    records, decided = records_of(request), None
    with suppress(NotFound):
        decided = card_for(records, records.paused(done)[0], 0, 0) if done else None
    version, everything = records.version(), records.search_waiting(InboxSearch())
    wanted = InboxSearch(search, tool, records.rule_typed_as(rule) if rule.strip() else "", records.in_mission(mission))
    found = everything if wanted == InboxSearch() else records.search_waiting(wanted)
    shown = paged([each.id for each in found], number, _PAGE[view])
    steps = records.pauses(keep or shown.items)
    if keep:
        last = max((_number(each.pause.id) for each in steps), default=0)
        room = min(_PAGE[view] - sum(each.pause.waits for each in steps), _MOST_KEPT - len(steps))
        steps += records.pauses([each.id for each in found if _number(each.id) > last][: max(room, 0)])
    cards = [card_for(records, each, *((100, 400) if view == "cards" else (3, 60))) for each in steps]
    choices = {"mission": records.missions(), "tool": sorted({each.tool for each in everything})[:500]}
    filters = {"search": search, "mission": mission, "tool": tool, "rule": rule}
    values = {"cards": cards, "shown": shown, "waiting": len(everything), "decided": decided, "view": view}
    return page(request, "inbox", 200, choices=choices, filters=filters, version=version, **values)


def _number(id: str) -> int:
    return int(id.partition("-")[0])


@routes.get("/pulse")
def pulse(request: Request, records: Reader) -> Response:
    """The inbox's count and version. Every open page polls this, and reloads itself only if the version has changed."""
    waiting = records.count_waiting()
    halts = " ".join(halt.id for halt in records.halts())
    return Json({"waiting": waiting, "version": records.version(), "halts": halts, "csrf": csrf_of(request)})


def _checkpoint_page(request: Request, records: Records, id: str, status: int = 200, **typed: str) -> Response:
    version, (waiting, event) = records.version(), records.paused(id)
    card, body = card_for(records, waiting, 300, 5000), event.body
    payload, remembered = (body.payload, body.remembered) if isinstance(body, Checked) else (None, None)
    return page(
        request, "checkpoint", status, card=card, payload=payload, remembered=remembered, version=version, **typed
    )


@routes.get("/checkpoints/{id}")
def checkpoint(request: Request, records: Reader, id: str) -> Response:
    return _checkpoint_page(request, records, id)


@routes.post("/checkpoints/{id}")
def decide(
    request: Request,
    records: Reader,
    id: str,
    action: Annotated[Literal["approve", "reject", "deny", "reevaluate"], Form()],
    reason: Annotated[str, Form()] = "",
    back: Annotated[str, Form()] = "/",
) -> Response:
    """Decides a step; `reject` denies the step alone.

    Whatever goes wrong is said on its card, beside what was typed.
    """
    reason = reason.replace("\r\n", "\n")  # a browser sends two characters for each line break that it counted as one
    try:
        records.decide(id, "deny" if action == "reject" else action, reason, keep_going=action == "reject")
    except (NotFound, NotPermitted, StoreError):
        raise
    except Error as error:
        if not (isinstance(error, Conflict) and _is_repeat(records, id, action)):
            status = 409 if isinstance(error, Conflict) else 422
            return _checkpoint_page(request, records, id, status, problem=str(error), reason=reason, back=back)
    path, _, query = own_page(back).partition("?")
    return RedirectResponse(f"{link(path, done=id)}{'&' * bool(query)}{query}", 303)


def _is_repeat(records: Records, id: str, action: str) -> bool:
    """Whether this very decision of the caller's has counted already, as after a double tap."""
    pause = records.paused(id)[0].pause
    with records.store.read() as connection:
        history = actions_on(connection, pause)
    return any(
        isinstance(body := event.body, Acted)
        and body.by == records.caller.email
        and action == ("reject" if (body.action, event.outcome) == ("deny", "reject") else body.action)
        for event in history
    )
