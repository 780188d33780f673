"""Fetching a channel's release and its bundle, and putting both through verification."""

import os
import time
import warnings
from collections.abc import Callable
from contextlib import closing
from functools import lru_cache
from typing import NamedTuple

from rulesctl import limits
from rulesctl.bundle import state
from rulesctl.bundle.contents import digest_of
from rulesctl.bundle.envelope import DAY, show_time
from rulesctl.bundle.storage import Folder, Source, Unreachable, bundle_key, channel_key, scheme_of
from rulesctl.bundle.trust import Trust
from rulesctl.bundle.verification import (
    Release,
    authenticate,
    may_stand_in,
    open_bundle,
    require_current,
    require_no_rival,
)
from rulesctl.model.errors import Error, SourceUnavailable, UntrustedBundle
from rulesctl.model.rulebook import Rulebook

TIMEOUT = 20.0
MAX_STALE = 24 * 60 * 60.0


class Loaded(NamedTuple):
    release: Release
    data: bytes  # the bundle's
    rulebook: Rulebook


class StaleRelease(UserWarning):
    """The source is down, and the last release that this machine accepted from it is in use."""


def _log_daily(text: str) -> None:
    """Logs a text at most once a day, since a server loads again every few seconds.

    It is logged and not raised as a Python warning, which a `warnings` filter could turn into an outage.
    """
    _log_once(text, int(time.time() // DAY))


@lru_cache(maxsize=256)
def _log_once(text: str, day: int) -> None:
    import logging

    logging.getLogger("rulesctl").warning("%s", text.replace("\n", " "))


def load_verified(
    source: str | os.PathLike[str],
    trust: Trust,
    channel: str,
    digest: str | None = None,
    *,
    token: str | None = None,
    timeout: float = TIMEOUT,
    max_stale: float = MAX_STALE,
    warn: Callable[[str], None] = _log_daily,
) -> Loaded:
    """Fetches and verifies a channel's release and its bundle.

    Times are in seconds. `timeout` covers all of one load's requests together. `warn` is told of a near expiry.
    """
    if not timeout > 0:
        raise Error(f"The time-out must be more than 0 seconds, not {timeout}.")
    scheme, load = scheme_of(source), _Load(trust, channel, digest, warn)
    if scheme is None:
        folder = Folder(source)
        return load.accept(folder, folder.read(load.key, limits.RELEASE_BYTES), folder.read)
    if scheme in ("http", "https"):
        from rulesctl.bundle.web import Website

        token = os.environ.get("RULESCTL_SOURCE_TOKEN") if token is None else token
        with closing(Website(str(source), token, timeout)) as site:
            return load.remote(site, site.read_unless_same, max_stale)
    from rulesctl.bundle.buckets import Bucket

    bucket = Bucket(str(source), timeout, overall=True)
    return load.remote(bucket, lambda key, most, *_: (bucket.read(key, most), None), max_stale)


# Given a file's key, its cap, and a known copy with its ETag: the file, and its ETag.
_ReadAgain = Callable[[str, int, bytes | None, str | None], tuple[bytes | None, str | None]]


class _Load:
    def __init__(self, trust: Trust, channel: str, digest: str | None, warn: Callable[[str], None]) -> None:
        self.key = channel_key(channel)
        self._trust, self._channel, self._digest, self._warn = trust, channel, digest, warn
        # The floor is read first: one that another process raises meanwhile must not make this answer look stale.
        self._floor = state.read_floor(trust.workspace, channel)

    def accept(self, source: Source, envelope: bytes | None, read: Callable[[str, int], bytes | None]) -> Loaded:
        """Verifies a release and opens its bundle. Every release goes through here, wherever its bytes came from."""
        if envelope is None:
            raise SourceUnavailable(
                f"{source} has no release on the channel `{self._channel}`.\nCheck both names, or publish one."
            )
        release = authenticate(envelope, self._trust, self._channel)
        require_current(release, self._trust, self._floor, time.time())
        data = read(bundle_key(release.statement.digest), limits.BUNDLE_BYTES)
        if data is None:
            raise SourceUnavailable(
                f"{source} lacks the bundle {release.statement.digest} that its release names.\nPublish again."
            )
        rulebook = open_bundle(release, data, self._digest)
        if release.floor != self._floor:
            require_no_rival(release, state.raise_floor(self._trust.workspace, self._channel, release.floor))
        if warning := release.statement.predicate.expiry_warning():
            self._warn(warning)
        return Loaded(release, data, rulebook)

    def remote(self, source: Source, read_again: _ReadAgain, max_stale: float) -> Loaded:
        place = state.place_of(source, self._trust.workspace, self._channel)
        kept, asked = state.read_kept(place), time.time()
        at_hand = {bundle_key(digest_of(kept.bundle)): kept.bundle} if kept else {}
        known = (kept.release, kept.etag) if kept and self._authentic(kept.release) else (None, None)
        try:
            envelope, etag = read_again(self.key, limits.RELEASE_BYTES, *known)
            loaded = self.accept(source, envelope, lambda key, most: at_hand.get(key) or source.read(key, most))
        except Unreachable as outage:  # and nothing else: an answer that fails verification is never papered over
            if kept is None or not max_stale:
                raise
            return self._stand_in(source, kept, outage, max_stale)
        state.keep(place, loaded.release, loaded.data, etag, asked)
        return loaded

    def _authentic(self, envelope: bytes) -> bool:
        """Whether trusted keys signed this copy.

        If not, the source must send its own, which may carry other signatures.
        """
        try:
            authenticate(envelope, self._trust, self._channel)
        except UntrustedBundle:
            return False
        return True

    def _stand_in(self, source: Source, kept: state.KeptRelease, outage: Unreachable, max_stale: float) -> Loaded:
        confirmed = f"last confirmed current at {show_time(kept.confirmed)}"
        if not may_stand_in(kept.confirmed, time.time(), max_stale):
            raise Unreachable(f"{outage}\nThe release kept on this machine is too old to use: it was {confirmed}.")
        try:
            loaded = self.accept(source, kept.release, lambda key, most: kept.bundle)
        except UntrustedBundle as refusal:
            raise UntrustedBundle(f"{outage}\nThe release kept on this machine can't stand in. {refusal}") from None
        message = f"{outage} Using the bundle {loaded.release.statement.digest[:12]}, {confirmed}."
        warnings.warn(message, StaleRelease, stacklevel=5)  # the line that called `rulesctl.load`
        return loaded
