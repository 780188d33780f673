"""What one server's routes share, and how a route asks for it."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated, TypeVar

from fastapi import Depends, Request

from rulesctl.runtime.jobs.following import Channel
from rulesctl.runtime.store import Store
from rulesctl.server.callers import Caller, identify
from rulesctl.server.chain_check import ChainCheck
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
        # By secret, and whether it is a session's: the look-up that is under way, and the one that waits for it.
        self._begun: dict[tuple[str, bool], asyncio.Task[Caller | None]] = {}
        self._queued: dict[tuple[str, bool], asyncio.Task[Caller | None]] = {}

    async def briefly(self, work: Callable[[], R]) -> R:
        """Runs a short read. Those have threads of their own, which a slow controller can't use up."""
        return await asyncio.get_running_loop().run_in_executor(self._readers, work)

    async def identify(self, secret: str, *, session: bool = False) -> Caller | None:
        """The caller who has this secret.

        Requests with one token share a look-up, but only one that begins after all of them have arrived.
        """
        if (secret, session) not in self._queued:
            self._queued[secret, session] = asyncio.create_task(self._look_up(secret, session))
        return await asyncio.shield(self._queued[secret, session])

    async def _look_up(self, secret: str, session: bool) -> Caller | None:
        if earlier := self._begun.get((secret, session)):
            await asyncio.wait([earlier])
        self._begun[secret, session] = self._queued.pop((secret, session))
        try:
            return await self.briefly(lambda: identify(self.store, self.channel.about, secret, session=session))
        finally:
            del self._begun[secret, session]


def site_of(request: Request) -> Site:
    return request.app.state.site  # type: ignore[no-any-return]


def caller_of(request: Request) -> Caller:
    return request.state.caller  # type: ignore[no-any-return]


def records_of(request: Request) -> Records:
    site = site_of(request)
    return Records(site.store, site.channel.bundle, caller_of(request))


Reader = Annotated[Records, Depends(records_of)]
