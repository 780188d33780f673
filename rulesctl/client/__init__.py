"""Jobs on a rulesctl server, with a local job's own interface."""

from collections.abc import Collection, Mapping
from typing import Any

from rulesctl.client.job import RemoteJob, job_path
from rulesctl.client.models import as_sent
from rulesctl.client.transport import Transport
from rulesctl.engine.payloads import convert
from rulesctl.model.errors import JobRefused, NotFound
from rulesctl.runtime.calls.checkpoints import Context
from rulesctl.runtime.jobs.base import as_context, as_phases, as_speakers
from rulesctl.runtime.threads import async_twin

__all__ = ["Client", "RemoteJob"]


class Client:
    """A connection to a rulesctl server.

    `token` defaults to RULESCTL_TOKEN, and `timeout` is the seconds that one request may take in all.

    It is safe to share between threads. A server that can't be reached raises StoreError, and one that does not let the
    token in raises NotPermitted.
    """

    def __init__(self, url: str, token: str | None = None, *, timeout: float = 30.0) -> None:
        self._transport = Transport(url, token, timeout)

    def __repr__(self) -> str:
        return f"<Client {self._transport.name}>"

    def start_job(
        self,
        mission: str | None = None,
        job: str | None = None,
        *,
        run_id: str | None = None,
        controls: Mapping[str, str] | None = None,
        context: Context = None,
        evals: bool = False,
        phases: Collection[str] | None = None,
        speakers: Collection[str] | None = None,
    ) -> RemoteJob:
        """A new job on the server's newest rules or, if the run id exists, that job on its own. Raises JobRefused."""
        host = _host(context, phases, speakers)
        asked = {"mission": mission, "job": job, "run": run_id, "controls": dict(controls or {}), "evals": bool(evals)}
        started = self._transport.ask("POST", "/jobs", asked | as_sent(host))
        return RemoteJob(self._transport, started["run"], **host)

    def resume_job(
        self,
        run_id: str,
        *,
        context: Context = None,
        phases: Collection[str] | None = None,
        speakers: Collection[str] | None = None,
    ) -> RemoteJob:
        """The same job, on the bundle that it started with. One that has completed or failed runs again."""
        host = _host(context, phases, speakers)
        try:
            self._transport.ask("POST", f"{job_path(run_id)}/resume", as_sent(host))
        except NotFound as error:
            raise JobRefused(str(error)) from None
        return RemoteJob(self._transport, run_id, **host)

    def job(self, run_id: str) -> RemoteJob:
        """The job as it stands, with no context. Unlike `resume_job`, this never sets it going again."""
        return RemoteJob(self._transport, run_id, {}, None, None)

    def close(self) -> None:
        """Closes idle connections. The client and its jobs stay usable."""
        self._transport.close()

    start_job_async = async_twin(start_job)
    resume_job_async = async_twin(resume_job)


def _host(context: Context, phases: Collection[str] | None, speakers: Collection[str] | None) -> dict[str, Any]:
    return {
        "context": convert(as_context(context)),
        "phases": None if phases is None else as_phases(phases),
        "speakers": None if speakers is None else as_speakers(speakers),
    }
