"""What one server's routes share, and how a route asks for it."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated, TypeVar

from fastapi import Depends, Request

from rulesctl.runtime.jobs.following import Channel
from rulesctl.runtime.store import Store
from rulesctl.runtime.threads import off_loop
from rulesctl.server.batching import Batching
from rulesctl.server.callers import Caller, Secret, find_callers, settled
from rulesctl.server.chain_check import ChainCheck
from rulesctl.server.gathering import Gatherer
from rulesctl.server.jobs import Jobs
from rulesctl.server.oidc import IdentityProvider
from rulesctl.server.records import Records

R = TypeVar("R")


class Site:
    def __init__(self, store: Store, channel: Channel, public_url: str | None = None) -> None:
        self.store, self.channel, self.public_url = store, channel, public_url
        self.jobs, self.chains = Jobs(store, channel), ChainCheck(store)
        self.provider: IdentityProvider | None = None  # for single sign-on
        self.closing = False
        self._readers = ThreadPoolExecutor(6, "rulesctl-read")
        self._callers = Gatherer[Secret, Caller | None](
            lambda secrets: find_callers(store, channel.about, secrets), self.briefly, most_calls=4
        )
        self.batching = Batching(store)

    async def briefly(self, work: Callable[[], R]) -> R:
        """Runs a short read. Those have threads of their own, which a slow controller can't use up."""
        return await asyncio.get_running_loop().run_in_executor(self._readers, work)

    async def identify(self, secret: str, *, session: bool = False) -> Caller | None:
        """The caller who has this secret. Requests that wait together share a look-up."""
        caller = await self._callers.result_for(Secret(secret, session))
        if caller and caller.is_new:  # this writes, and so may wait or fail, which the others must not share
            return await off_loop(settled, self.store, self.channel.about, caller)
        return caller


def site_of(request: Request) -> Site:
    return request.app.state.site  # type: ignore[no-any-return]


def caller_of(request: Request) -> Caller:
    return request.state.caller  # type: ignore[no-any-return]


def records_of(request: Request) -> Records:
    site = site_of(request)
    return Records(site.store, site.channel.bundle, caller_of(request))


Reader = Annotated[Records, Depends(records_of)]
