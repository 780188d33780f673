"""Following a release channel, for a process that lives long."""

import logging
import os
import threading
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from rulesctl import limits
from rulesctl.bundle.envelope import Predicate
from rulesctl.bundle.storage import Folder, channel_key, scheme_of
from rulesctl.bundle.trust import read_trust
from rulesctl.bundle.verification import Release, authenticate, require_current
from rulesctl.model.decisions import Decision
from rulesctl.model.errors import Error
from rulesctl.model.logs import one_line
from rulesctl.runtime.jobs.bundle import Bundle, load
from rulesctl.runtime.threads import async_twin

if TYPE_CHECKING:
    from rulesctl.runtime.jobs.job import Job

log = logging.getLogger("rulesctl")
_RETRY_SECONDS = 30.0  # after a remote source has failed, so that it does not slow every start


class Channel:
    """Holds the newest release that passed verification. One that fails is reported, and changes nothing."""

    def __init__(
        self,
        source: str,
        trust_file: str,
        name: str,
        poll: float = float("inf"),
        seen: Callable[[Bundle], object] = lambda bundle: None,
        **remote: Any,
    ) -> None:
        """A new job checks a remote source if the last check was `poll` seconds ago.

        `seen` is called with each bundle loaded.
        """
        self._source, self._trust_file, self.name = source, trust_file, name
        self._poll, self._seen, self._remote = poll, seen, remote
        self._folder = None if scheme_of(source) else Folder(source)
        self._locks: dict[int, threading.Lock] = {}  # by process, since a fork may come while it is held
        self.problem = ""  # why the last look at the source failed
        self.trust = read_trust(trust_file)
        self.bundle = self._load()
        self._next_look = time.monotonic() + poll

    @property
    def about(self) -> Predicate:
        return release_of(self.bundle).statement.predicate

    def start_job(self, *arguments: Any, **options: Any) -> "Job":
        """As `Bundle.start_job`, on the newest release."""
        return self.for_new_job().start_job(*arguments, **options)

    def evaluate(self, *arguments: Any, **options: Any) -> Decision:
        """As `Bundle.evaluate`, on the newest release."""
        return self.for_new_job().evaluate(*arguments, **options)

    start_job_async = async_twin(start_job)

    def refresh(self, asked: float = float("inf")) -> None:
        """Looks for a newer release.

        It does nothing if no look is due at the time `asked`, as when another thread has just had one.
        """
        with self._locks.setdefault(os.getpid(), threading.Lock()):
            if asked < self._next_look:
                return
            began = time.monotonic()
            try:
                self.trust = read_trust(self._trust_file)
                if self._may_have_moved():
                    self._take(self._load(max_stale=0))  # no kept copy stands in: the one in hand is as new
            except (Error, OSError) as error:
                if str(error) != self.problem:
                    log.error("Keeping the bundle %s. %s", self.bundle.digest[:12], one_line(error))
                self.problem, self._next_look = str(error), time.monotonic() + max(self._poll, _RETRY_SECONDS)
            else:
                self.problem, self._next_look = "", began + self._poll

    def for_new_job(self) -> Bundle:
        """The bundle for a new job.

        Raises UntrustedBundle if its release has expired, or its keys are no longer trusted.
        """
        if self._folder:  # it costs next to nothing to look, so a job sees a publish at once
            self.refresh()
        elif (now := time.monotonic()) >= self._next_look:
            self.refresh(now)
        bundle, trust = self.bundle, self.trust
        require_current(authenticate(release_of(bundle).data, trust, self.name), trust, None, time.time())
        return bundle

    def _may_have_moved(self) -> bool:
        if self._folder is None or self.problem or self.trust != self.bundle.trust:
            return True
        release = release_of(self.bundle)
        require_current(release, self.trust, None, time.time())
        return self._folder.read(channel_key(self.name), limits.RELEASE_BYTES) != release.data

    def _load(self, **remote: Any) -> Bundle:
        bundle = load(self._source, self._trust_file, self.name, **self._remote | remote)
        self._seen(bundle)
        return bundle

    def _take(self, bundle: Bundle) -> None:
        if release_of(bundle).data != release_of(self.bundle).data:
            log.info("The channel `%s` is now at the bundle %s.", self.name, bundle.digest[:12])
        elif bundle.trust == self.bundle.trust:
            return  # the one in hand has its rules compiled
        self.bundle = bundle


def follow(
    source: str | os.PathLike[str],
    trust: str | os.PathLike[str],
    channel: str = "stable",
    *,
    poll: float = 0,
    **remote: Any,
) -> Channel:
    """As `load`, but each `start_job` uses the newest release that has verified.

    A remote source is asked at every start or, given `poll`, at most once in that many seconds.
    """
    where = os.fspath(source)
    where = where if scheme_of(where) else os.path.abspath(where)  # noqa: PTH100 - a link that is moved is followed
    return Channel(where, os.path.abspath(trust), channel, poll, **remote)  # noqa: PTH100


follow_async = async_twin(follow)


def release_of(bundle: Bundle) -> Release:
    assert bundle.release is not None, "a channel has only signed bundles"
    return bundle.release
