"""Listing jobs, and stopping them."""

from collections.abc import Iterable, Iterator

from rulesctl.model.errors import NotFound
from rulesctl.runtime.events import WORKSPACE_RUN
from rulesctl.runtime.people import Person, as_reason
from rulesctl.runtime.store import Connection, Store
from rulesctl.runtime.store.event_filter import Filter
from rulesctl.runtime.store.jobs import ListedJob, list_jobs
from rulesctl.runtime.store.runs import Run, find_run

_PAGE = 1000


def all_jobs(store: Store, missions: Filter, state: str | None) -> Iterator[ListedJob]:
    """The jobs in these missions, newest first."""
    past = ""
    while True:
        with store.read() as connection:
            page = list_jobs(connection, missions, _PAGE, past, state)
        yield from page
        if len(page) < _PAGE:
            return
        past = page[-1].cursor


def require_runs(connection: Connection, person: Person, runs: Iterable[str], doing: str) -> None:
    for run in runs:
        if run == WORKSPACE_RUN or find_run(connection, run) is None:
            raise NotFound(f"The store holds no job `{run[:80]}`, so nothing was changed.\nCheck the id and the store.")
        person.require_for_run(connection, run, doing)


def stop(store: Store, person: Person, reason: str, runs: Iterable[str]) -> list[str]:
    """Stops the runs for good, all or none. Returns those that had not been stopped already."""
    reason, runs = as_reason(reason), sorted(set(runs))  # one order of locks for everyone
    with store.write() as connection:
        require_runs(connection, person, runs, "stop jobs")
        going = [run for run in (Run(connection, id) for id in runs) if run.state != "stopped"]
        for run in going:
            run.end("stopped", f"Stopped by {person.email}: {reason}", by=person.email)
    return [run.id for run in going]
