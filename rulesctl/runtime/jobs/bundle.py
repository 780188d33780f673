"""A verified set of rules, ready to check steps."""

import os
from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING, Any

from rulesctl.bundle.loading import load_verified
from rulesctl.bundle.trust import read_trust
from rulesctl.engine.payloads import convert
from rulesctl.model.messages import SPEAKERS
from rulesctl.model.rules import PHASES
from rulesctl.runtime.jobs.rules import LoadedRules
from rulesctl.runtime.threads import async_twin

if TYPE_CHECKING:
    from rulesctl.runtime.jobs.job import Job
    from rulesctl.runtime.store import Location, Store


class Bundle(LoadedRules):
    """Verified rules, on which jobs start.

    Get one from `rulesctl.load`. It never changes, and is safe to share between threads.
    """

    def start_job(
        self,
        mission: str | None = None,
        job: str | None = None,
        *,
        run_id: str | None = None,
        controls: Mapping[str, str] | None = None,
        context: Mapping[str, Any] | None = None,
        store: "Location | Store" = None,
        evals: bool = False,
        phases: Collection[str] | None = None,
        speakers: Collection[str] | None = None,
    ) -> "Job":
        """A new job on these rules or, if the run id exists, that job on its own. Raises JobRefused."""
        # Imported here, so that a process that only evaluates never loads the store.
        from rulesctl.runtime.jobs.base import as_context
        from rulesctl.runtime.jobs.starting import Start, start_job
        from rulesctl.runtime.store import open_store

        asked = Start(
            mission,
            job,
            controls or {},
            convert(as_context(context)),
            bool(evals),
            PHASES if phases is None else phases,
            SPEAKERS if speakers is None else speakers,
        )
        return start_job(self, open_store(store), run_id, asked)

    start_job_async = async_twin(start_job)


def load(
    source: str | os.PathLike[str],
    trust: str | os.PathLike[str],
    channel: str = "stable",
    *,
    digest: str | None = None,
    **remote: Any,
) -> Bundle:
    """The channel's current bundle, verified. Raises UntrustedBundle or SourceUnavailable.

    For a remote source: `token` is a bearer token, `timeout` the seconds allowed, and `max_stale` the seconds for
    which the last good release may stand in while the source is down.
    """
    keys = read_trust(trust)
    loaded = load_verified(source, keys, channel, digest, **remote)
    return Bundle(loaded.rulebook, loaded.data, loaded.release.statement.digest, loaded.release, keys)


load_async = async_twin(load)
