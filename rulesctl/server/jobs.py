"""Finding the job that a request is for. A server keeps nothing of a job that another server would lack."""

import unicodedata
from collections.abc import Callable, Collection
from contextlib import suppress
from functools import lru_cache, partial
from typing import Any

from rulesctl.bundle.contents import digest_of
from rulesctl.engine.payloads import convert
from rulesctl.model.errors import JobRefused, NotFound
from rulesctl.model.messages import SPEAKERS
from rulesctl.model.names import check_name
from rulesctl.model.rules import PHASES
from rulesctl.runtime.jobs.following import Channel, release_of
from rulesctl.runtime.jobs.job import Job
from rulesctl.runtime.jobs.releases import rules_of
from rulesctl.runtime.jobs.rules import LoadedRules
from rulesctl.runtime.jobs.starting import Start, attach_job, require_unerased, start_job, take_up
from rulesctl.runtime.store import Store
from rulesctl.runtime.store.jobs import StoredJob, job_of
from rulesctl.runtime.store.releases import find_release
from rulesctl.runtime.store.runs import Run, find_run
from rulesctl.server.callers import Caller, scope_of
from rulesctl.server.metrics import Metrics

Listed = Collection[str] | None  # None where the host does not say
_MOST_JOBS = 10_000
_MOST_BUNDLES = 8


class Jobs:
    def __init__(self, store: Store, channel: Channel) -> None:
        self._store, self._channel, self.metrics = store, channel, Metrics()
        self._stored = lru_cache(maxsize=_MOST_JOBS)(self._read)  # what a job started with never changes
        self._place_of = lru_cache(maxsize=_MOST_BUNDLES)(self._read_place)  # a release's workspace and channel
        self._bundles: dict[str | None, LoadedRules] = {}  # verified and compiled, by release

    def start(self, caller: Caller, run_id: str | None, asked: Start) -> Job:
        """Starts or resumes a job.

        One that is under way goes on with its own bundle, and any other start uses the channel's.
        """
        caller.require("run", scope_of(asked.mission and unicodedata.normalize("NFC", asked.mission)))
        own = None
        if run_id is not None:
            with suppress(NotFound):
                own = self._bundle_of(self.find(caller, run_id))
                with self._store.read() as connection:
                    run = find_run(connection, run_id)
                if run and run.state not in ("running", "waiting"):
                    own = None
        return start_job(own or self._channel.for_new_job(), self._store, run_id, asked)

    def resuming(
        self, caller: Caller, run_id: str, context: dict[str, Any] | None, phases: Listed, speakers: Listed
    ) -> Callable[[Run], Job]:
        """What resumes the job, once its run is locked."""
        stored = self.find(caller, run_id)
        given = self._bundle_of(stored), convert(context or {}), *_or_all(phases, speakers)

        def resume(run: Run) -> Job:
            require_unerased(run)  # it may have been erased since this server read the job
            return take_up(self._store, run, stored, *given)

        return resume

    def find(self, caller: Caller, run_id: str) -> StoredJob:
        check_name(run_id, "A run id")
        stored, place = self._stored(run_id)
        caller.require("run", stored.terms.scope)
        if place != (self._channel.about.workspace, self._channel.name):
            raise JobRefused(f"The run `{run_id}` was not started on this server's channel, `{self._channel.name}`.")
        return stored

    def attach(
        self, caller: Caller, run_id: str, phases: Listed, speakers: Listed, context: dict[str, Any] | None = None
    ) -> Job:
        """The job as it stands. Give `context` for a step, which is refused if it lacks what the store can't keep."""
        stored = self.find(caller, run_id)
        context = dict.fromkeys(stored.terms.unstored) if context is None else context
        attached = partial(attach_job, self._store, stored, self._bundle_of(stored), context)
        job = attached(*_or_all(phases, speakers))
        # A host that does not say what it can run is taken for the one that left the job waiting.
        unsaid = phases is None and speakers is None
        if unsaid and stored.terms.controls.unsupported_controller == "wait" and job.state == "waiting":
            job = attached((), ())
        job.watcher = partial(self.metrics.add, stored.terms.names[0])
        return job

    def _read(self, run_id: str) -> tuple[StoredJob, tuple[str, ...]]:
        with self._store.read() as connection:
            stored = job_of(connection, run_id)
        return stored, self._place_of(stored.release_id)

    def _read_place(self, release_id: str | None) -> tuple[str, ...]:
        with self._store.read() as connection:
            release = find_release(connection, release_id)
        return (release.workspace, release.channel) if release else ()

    def _bundle_of(self, stored: StoredJob) -> LoadedRules:
        bundle, trust = self._bundles.get(stored.release_id), self._channel.trust
        if bundle is None or bundle.trust != trust:
            bundle = self._channel.bundle
            if digest_of(release_of(bundle).data) != stored.release_id or bundle.trust != trust:
                with self._store.read() as connection:
                    bundle = rules_of(connection, stored, trust)
            self._bundles = dict([*self._bundles.items(), (stored.release_id, bundle)][-_MOST_BUNDLES:])
        return bundle


def _or_all(phases: Listed, speakers: Listed) -> tuple[Collection[str], Collection[str]]:
    return PHASES if phases is None else phases, SPEAKERS if speakers is None else speakers
