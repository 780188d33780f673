"""Where releases are kept: the layout of DEST, what any back end offers, and a folder as one."""

import os
import re
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Protocol

from rulesctl.bundle.envelope import CHANNEL_NAME
from rulesctl.model.deadline import Deadline
from rulesctl.model.errors import Error, SourceUnavailable

WAITING = "waiting"
BUCKET_SCHEMES = ("s3", "gs", "az", "abfs", "abfss")


class Unreachable(SourceUnavailable):
    """A server gave no answer, or said that it is failing. Only then may the last good release stand in."""


def deadline_for(server: object, seconds: float) -> Deadline:
    message = f"{server} did not answer in full within the time-out ({seconds:g} s)."
    return Deadline(seconds, lambda: Unreachable(message))


def bundle_key(digest: str) -> str:
    return f"bundles/{digest}.json"


def channel_key(channel: str) -> str:
    return f"channels/{_checked(channel)}.json"


def waiting_key(channel: str) -> str:
    return f"{WAITING}/{_checked(channel)}.json"


def earlier_folder(channel: str) -> str:
    return f"releases/{_checked(channel)}"


def earlier_key(channel: str, release_name: str) -> str:
    return f"{earlier_folder(channel)}/{release_name}.json"


def _checked(channel: str) -> str:
    if not re.match(CHANNEL_NAME, channel):
        raise Error(f"`{channel}` is not a channel name.\nUse up to 64 lower-case letters, digits, `.`, `_` and `-`.")
    return channel


def scheme_of(location: str | os.PathLike[str]) -> str | None:
    """The scheme of a location, such as `https` or `s3`. None for a folder."""
    found = re.match(r"(?i)([a-z][a-z0-9+]+)://", location) if isinstance(location, str) else None
    if found and found[1].lower() not in ("https", "http", *BUCKET_SCHEMES):
        raise Error(f"rulesctl does not know {found[0]}.\nGive a folder's path, or https://, s3://, gs:// or az://.")
    return found[1].lower() if found else None


class Source(Protocol):
    def read(self, key: str, most: int) -> bytes | None:
        """The file's bytes, or None if there is none.

        It reads one byte past `most`, so the caller can tell one that is too large.
        """


class Destination(Source, Protocol):
    def write(self, key: str, data: bytes) -> None:
        """Replaces a file. Readers see the old one or the new one, whole."""

    def swap(self, key: str, expected: bytes | None, data: bytes) -> bool:
        """Writes only if the file still holds `expected`."""

    def delete(self, key: str) -> None: ...

    def names(self, folder: str, after: str = "") -> list[str]:
        """The names of the folder's files that sort after `after`. A bucket gives only about the first thousand."""


def replace_file(target: Path, data: bytes) -> None:
    """Replaces a file atomically. It is on the disk before this returns, so a power cut keeps the order of writes."""
    partial = target.with_name(f".{os.urandom(8).hex()}.partial")
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        with partial.open("xb") as stream:
            stream.write(data)
            stream.flush()
            os.fsync(stream.fileno())
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)
    if os.name == "posix":
        folder = os.open(target.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def _open_at_once(path: str, flags: int) -> int:
    """Opens a file without blocking. A named pipe would otherwise wait for a writer."""
    return os.open(path, flags | getattr(os, "O_NONBLOCK", 0))


class Folder:
    def __init__(self, location: str | os.PathLike[str]) -> None:
        self.root = Path(location).absolute()

    def __str__(self) -> str:
        return os.path.normpath(self.root)

    def read(self, key: str, most: int) -> bytes | None:
        try:
            with open(self.root / key, "rb", opener=_open_at_once) as stream:
                about = os.fstat(stream.fileno())
                if not stat.S_ISREG(about.st_mode):
                    raise SourceUnavailable(f"{self.root / key} is not a plain file.")
                return stream.read(min(most, about.st_size) + 1)
        except FileNotFoundError:
            return None
        except OSError as error:
            raise SourceUnavailable(f"{self.root / key} can't be read: {error.strerror}.") from None

    def write(self, key: str, data: bytes) -> None:
        with self._changing(key) as target:
            replace_file(target, data)

    def swap(self, key: str, expected: bytes | None, data: bytes) -> bool:
        from filelock import FileLock

        # The system drops this lock with the process, so a killed publisher blocks nobody.
        with self._changing(".lock") as lock, FileLock(lock, timeout=60):
            unchanged = self.read(key, len(expected or b"")) == expected
            if unchanged:
                self.write(key, data)
        return unchanged

    def delete(self, key: str) -> None:
        with self._changing(key) as target:
            target.unlink(missing_ok=True)

    def names(self, folder: str, after: str = "") -> list[str]:
        return [path.name for path in (self.root / folder).glob("*") if path.name > after]

    @contextmanager
    def _changing(self, key: str) -> Iterator[Path]:
        """A link left in DEST must not steer a publisher's writes to somewhere else."""
        for part in (Path(key), *Path(key).parents[:-1]):
            if (self.root / part).is_symlink():
                raise Error(f"{self.root / part} is a link, and rulesctl writes through none.\nRemove it.")
        try:
            yield self.root / key
        except OSError as error:
            raise SourceUnavailable(f"{self.root / key} can't be written: {error.strerror or error}") from None
