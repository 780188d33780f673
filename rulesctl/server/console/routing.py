"""What the console's routes have in common."""

import re
from collections.abc import Callable, Coroutine, Sequence
from typing import Annotated, Any, Generic, NamedTuple, TypeVar

from fastapi import APIRouter, Query, Request, Response
from fastapi.routing import APIRoute

from rulesctl import limits
from rulesctl.server.console.cookies import require_own_form
from rulesctl.server.site import site_of

Item = TypeVar("Item")
Plain = Annotated[str, Query(max_length=2 * limits.NAME_CHARACTERS, pattern=r"^[^\x00]*$")]  # fit for a query


class _Route(APIRoute):
    """A console route. Every form's origin is checked here, so that no route can forget to."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def checked(request: Request) -> Response:
            if request.method == "POST":
                form = await request.form(max_files=0, max_fields=20, max_part_size=limits.REQUEST_BYTES)
                require_own_form(request, str(form.get("csrf", "")))
            chains = site_of(request).chains
            chains.pages_under_way += 1
            try:
                return await handle(request)
            finally:
                chains.pages_under_way -= 1

        return checked


def router() -> APIRouter:
    return APIRouter(route_class=_Route, include_in_schema=False)


class Paged(NamedTuple, Generic[Item]):
    items: Sequence[Item]
    number: int
    pages: int
    total: int


def paged(items: Sequence[Item], number: int, size: int) -> Paged[Item]:
    """One page of the items. A page past the end is the last one, since the list may have shrunk."""
    pages = max(1, -(-len(items) // size))
    number = min(max(number, 1), pages)
    return Paged(items[(number - 1) * size : number * size], number, pages, len(items))


def own_page(address: str) -> str:
    r"""The address if it is a page of this console, and otherwise `/`.

    A browser reads `//host` and `/\host` as another site.
    """
    return address if re.fullmatch(r"/(?![/\\]|sign-in/)[!-~]*", address) else "/"
