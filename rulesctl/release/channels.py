"""A channel as a publisher finds it. Anyone may have written DEST, so nothing in it is believed unverified."""

import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from rulesctl import limits
from rulesctl.bundle import state
from rulesctl.bundle.storage import Destination, Folder, channel_key, earlier_key, scheme_of
from rulesctl.bundle.trust import Trust
from rulesctl.bundle.verification import Release, authenticate, recognise
from rulesctl.model.errors import Conflict, Error, Refused, UntrustedBundle
from rulesctl.release.trust_file import former_versions
from rulesctl.source.repository import Repository

_REQUEST_SECONDS = 300
_RETIRED_LEAD = 24 * 60 * 60  # how far ahead of the clock a removed key's release may push the sequence


class Publisher(NamedTuple):
    repository: Repository
    destination: Destination
    trust: Trust
    trust_path: Path
    warn: Callable[[str], None]


def open_destination(location: str) -> Destination:
    scheme = scheme_of(location)
    if scheme is None:
        return Folder(location)
    if scheme in ("http", "https"):
        raise Error("A web address can only be read.\nPublish to the folder or the bucket that the host serves.")
    from rulesctl.bundle.buckets import Bucket

    return Bucket(location, _REQUEST_SECONDS)


class PublishedChannel:
    """One channel at DEST. `last` is the release that a new one follows.

    `guards` are those that it must not undo, `last` among them.
    """

    def __init__(self, publisher: Publisher, name: str) -> None:
        self.publisher, self.name = publisher, name
        destination, trust = publisher.destination, publisher.trust
        # What this machine knows is read first, so that a release made meanwhile does not make DEST look old.
        self._place = state.place_of(destination, trust.workspace, name)
        record, floor = state.read_published(self._place), state.read_floor(trust.workspace, name)
        own = recognise(*record, trust.workspace, name) if record else None
        known = max(floor.sequence if floor else -1, own.floor.sequence if own else -1)
        self._least = max(known + 1, trust.min_sequence.get(name, 0))
        self._found = destination.read(channel_key(name), limits.RELEASE_BYTES)
        held, retired = (None, False) if self._found is None else self._identify(self._found, own)

        self.last = max(filter(None, (held, own)), key=lambda each: each.floor.sequence, default=None)
        self.guards = [self.last] if self.last else []
        if own and retired and own is not self.last:
            self.guards.append(own)
        if known > (held.floor.sequence if held else -1) and (held or own):
            publisher.warn(
                f"This machine knows a newer release of `{name}` than {destination} holds. "
                "Unless that went to another DEST, someone has put an old one back, or removed it."
            )

    @property
    def least_sequence(self) -> int:
        return max(self._least, self.last.floor.sequence + 1 if self.last else 0)

    def _identify(self, data: bytes, own: Release | None) -> tuple[Release, bool]:
        """The channel's release, and whether only an earlier trust file vouches for it."""
        trust = self.publisher.trust
        try:
            return authenticate(data, trust, self.name), False
        except UntrustedBundle as error:
            cause = str(error).partition("\n")[0]
        if own:
            with suppress(UntrustedBundle):
                return recognise(data, own.name, trust.workspace, self.name), False
        for former in former_versions(self.publisher.repository, self.publisher.trust_path, trust.workspace):
            try:
                release = authenticate(data, former, self.name)
            except UntrustedBundle:
                continue
            if release.floor.sequence <= max(time.time() + _RETIRED_LEAD, self._least):
                self.publisher.warn(
                    f"The release on `{self.name}` verifies only under an earlier trust file, "
                    "so jobs that have today's refuse it."
                )
                return release, True
            cause = f"Keys that are no longer enough signed it, with the far-off sequence {release.floor.sequence}."
            break
        raise UntrustedBundle(
            f"{self.publisher.destination}/{channel_key(self.name)} can't be verified, and was left alone. {cause}\n"
            "Check DEST and the trust file. If both are right, find out who wrote it, then put the last good release "
            f"back from releases/{self.name}/, or delete the file."
        )

    def history(self) -> Iterator[Release]:
        """The channel's releases, newest first.

        Each names the one before it by its hash, so none can be slipped in or left out.
        """
        release, destination = self.last, self.publisher.destination
        while release:
            yield release
            if (previous := release.statement.predicate.previous) is None:
                return
            key = earlier_key(self.name, previous)
            if (data := destination.read(key, limits.RELEASE_BYTES)) is None:
                raise Refused(
                    f"{destination}/{key} is missing, so nothing before it can be verified.\n"
                    "Restore it, or revert the change in git and publish."
                )
            release = recognise(data, previous, self.publisher.trust.workspace, self.name)

    def install(self, release: Release) -> None:
        """Makes the release current with one swap, the only step that jobs see.

        If another release wins, this one is written nowhere.
        """
        if self.last:
            self._archive(self.last)  # its own publisher may have been killed first
        if not self.publisher.destination.swap(channel_key(self.name), self._found, release.data):
            raise Conflict(f"Another release reached `{self.name}` first.\nPull, and start again.")
        try:
            state.note_published(self._place, release)
            self._archive(release)
        except Error as error:
            self.publisher.warn(f"The release is current, but no copy of it was kept. {error}")

    def _archive(self, release: Release) -> None:
        write_if_different(self.publisher.destination, earlier_key(self.name, release.name), release.data)


def write_if_different(destination: Destination, key: str, data: bytes) -> None:
    """Writes a file that is named by its content, unless it is there intact.

    One that is there may be damaged, or planted.
    """
    if destination.read(key, len(data)) != data:
        destination.write(key, data)
