"""The job of a host that is started from the command line."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from rulesctl.model.messages import Speaker
    from rulesctl.runtime.jobs.base import BaseJob


class BadFlags(Exception):
    """The command line's flags do not fit together.

    It is no `Error`, so that a hook need not import those at every event.
    """


class Target(NamedTuple):
    """Where a host finds its rules: either a server, or a bundle with its trust file and a store."""

    server: str | None
    source: str | None
    trust: str | None
    channel: str
    store: str | None
    mission: str | None
    job: str | None
    controls: Mapping[str, str]

    def open(self, run_id: str | None, speakers: Collection["Speaker"] = ()) -> "BaseJob":
        """Starts or resumes the job.

        A run that is under way or stopped is taken from the store, so it outlives its source and its release.

        `speakers` are those whose messages the host reports.
        """
        if self.server is not None:
            return self._on_server(self.server, run_id, speakers)
        from rulesctl.model.errors import JobRefused, StoreError
        from rulesctl.model.rules import PHASES
        from rulesctl.runtime.jobs.bundle import load
        from rulesctl.runtime.jobs.starting import Start, resume_job, start_job
        from rulesctl.runtime.store import open_store

        assert self.source is not None and self.trust is not None
        bundle = None
        if run_id is not None:
            with suppress(JobRefused, StoreError):  # it is new; any other cause is raised again by the start
                job = resume_job(run_id, trust=self.trust, store=self.store, speakers=speakers, reopen=False)
                bundle = None if job.state in ("completed", "failed") else job.bundle
        asked = Start(self.mission, self.job, self.controls, {}, False, PHASES, speakers)
        return start_job(bundle or load(self.source, self.trust, self.channel), open_store(self.store), run_id, asked)

    def _on_server(self, url: str, run_id: str | None, speakers: Collection["Speaker"]) -> "BaseJob":
        from rulesctl.client import Client
        from rulesctl.model.errors import JobRefused, NotFound

        client = Client(url)
        try:
            return client.start_job(self.mission, self.job, run_id=run_id, controls=self.controls, speakers=speakers)
        except JobRefused:
            with suppress(NotFound):
                if run_id is not None and (job := client.job(run_id)).state == "stopped":
                    return job
            raise


def as_target(controls: Collection[str], **given: Any) -> Target:
    """The target that the flags' values name. Each control is written NAME=CHOICE. Raises BadFlags."""
    if given["server"] is None:
        if given["source"] is None or given["trust"] is None:
            raise BadFlags("Give --bundle SOURCE and --trust FILE, or --server URL.")
    elif given["source"] or given["trust"] or given["store"] or given["channel"] != "stable":
        raise BadFlags("A server has its own rules and store. Leave out --bundle, --trust, --channel and --store.")
    pairs = [each.partition("=") for each in controls]
    if not all(name and choice for name, _, choice in pairs):
        raise BadFlags("Write a control as NAME=CHOICE, such as --control mustPassViolation=reject.")
    return Target(controls={name: choice for name, _, choice in pairs}, **given)
