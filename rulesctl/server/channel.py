"""Following a release channel."""

import logging
import threading
import time

from rulesctl import limits
from rulesctl.bundle.envelope import Predicate
from rulesctl.bundle.loading import MAX_STALE
from rulesctl.bundle.storage import Folder, channel_key, scheme_of
from rulesctl.bundle.trust import read_trust
from rulesctl.bundle.verification import Release, authenticate, require_current
from rulesctl.model.errors import Error
from rulesctl.runtime.jobs.bundle import Bundle, load
from rulesctl.runtime.jobs.releases import note_release
from rulesctl.runtime.store import Store

log = logging.getLogger("rulesctl.server")


class Channel:
    """Holds the newest release that passed verification. One that fails is reported, and changes nothing."""

    def __init__(self, store: Store, source: str, trust_file: str, name: str) -> None:
        self._store, self._source, self._trust_file, self.name = store, source, trust_file, name
        self._folder = None if scheme_of(source) else Folder(source)
        self._lock = threading.Lock()
        self.problem = ""  # why the last look at the source failed
        self.trust = read_trust(trust_file)
        self.bundle = self._load(MAX_STALE)

    @property
    def about(self) -> Predicate:
        return release_of(self.bundle).statement.predicate

    def refresh(self) -> None:
        with self._lock:
            try:
                self.trust = read_trust(self._trust_file)
                if self._may_have_moved():
                    self._take(self._load(max_stale=0))  # no kept copy stands in: the one in hand is as new
            except (Error, OSError) as error:
                if str(error) != self.problem:
                    log.error("Keeping the bundle %s. %s", self.bundle.digest[:12], " ".join(str(error).split()))
                self.problem = str(error)
            else:
                self.problem = ""

    def for_new_job(self) -> Bundle:
        """Raises UntrustedBundle if the release in hand has expired, or its keys are no longer trusted."""
        if self._folder:  # it costs next to nothing to look, so a job sees a publish at once
            self.refresh()
        bundle, trust = self.bundle, self.trust
        require_current(authenticate(release_of(bundle).data, trust, self.name), trust, None, time.time())
        return bundle

    def _may_have_moved(self) -> bool:
        if self._folder is None or self.problem or self.trust != self.bundle.trust:
            return True
        release = release_of(self.bundle)
        require_current(release, self.trust, None, time.time())
        return self._folder.read(channel_key(self.name), limits.RELEASE_BYTES) != release.data

    def _load(self, max_stale: float) -> Bundle:
        bundle = load(self._source, self._trust_file, self.name, max_stale=max_stale)
        note_release(self._store, bundle)  # from here on, every server of the store goes by its roles
        return bundle

    def _take(self, bundle: Bundle) -> None:
        if release_of(bundle).data != release_of(self.bundle).data:
            log.info("The channel `%s` is now at the bundle %s.", self.name, bundle.digest[:12])
        elif bundle.trust == self.bundle.trust:
            return  # the one in hand has its rules compiled
        self.bundle = bundle


def release_of(bundle: Bundle) -> Release:
    assert bundle.release is not None, "a server loads only signed bundles"
    return bundle.release
