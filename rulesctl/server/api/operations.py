"""Routes for those who run a fleet: listing and stopping jobs, halts, and retention."""

from datetime import UTC, datetime
from typing import Annotated, Self

from fastapi import Query
from pydantic import BaseModel, Field, model_validator

from rulesctl import limits
from rulesctl.runtime.events import JobState
from rulesctl.runtime.operations import halts, retention
from rulesctl.runtime.store.event_filter import Filter
from rulesctl.server.api.bodies import RequestBody
from rulesctl.server.api.routing import router
from rulesctl.server.names import Name
from rulesctl.server.site import Reader
from rulesctl.server.wire import Json

routes = router("operations", "read")


class Reasoned(RequestBody):
    reason: str = Field(min_length=1, max_length=limits.REASON_CHARACTERS)


class NewHalt(Reasoned):
    tool: Name | None = Field(None, description="A glob. Default: every tool.")
    mission: Name | None = Field(None, description="Default: every job.")
    seconds: int | None = Field(None, ge=1, le=halts.LONGEST_SECONDS, description="Default: until it is lifted.")


class Erasure(Reasoned):
    runs: list[Name] | None = Field(None, min_length=1)
    containing: str | None = Field(None, min_length=1)
    before: datetime | None = Field(None, strict=False, description="Prunes the runs last active before then.")
    dry_run: bool = False

    @model_validator(mode="after")
    def _one_selection(self) -> Self:
        if [self.runs, self.containing, self.before].count(None) != 2:
            raise ValueError("give one of `runs`, `containing` and `before`")
        return self


class ListedJob(BaseModel):
    run: str
    state: JobState
    mission: str | None
    started: str
    lastActive: str
    events: int
    bundle: str
    channel: str | None
    sequence: int | None


class ListedJobs(BaseModel):
    jobs: list[ListedJob]
    next: str | None = Field(description="Pass it as `past` for the next page. Null on the last one.")


class Halt(BaseModel):
    id: str
    tool: str
    mission: str | None
    since: str
    until: str | None
    by: str
    reason: str
    warning: str | None = None


class Halts(BaseModel):
    halts: list[Halt]


class Stopped(BaseModel):
    stopped: list[str] = Field(description="Empty if it had been stopped already.")


class Erased(BaseModel):
    erased: bool
    runs: int
    events: int
    running: int
    ids: list[str] = Field(description="Empty for a prune.")
    spared: list[str] = Field(description="Runs that have `containing` only in another letter case or a longer number.")
    kept: list[str] = Field(description="Chains that have it and can't be erased, as in a halt's reason.")


@routes.get("/jobs", response_model=ListedJobs)
def list_jobs(
    records: Reader,
    state: JobState | None = None,
    mission: Name | None = None,
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
    past: Annotated[str, Query(max_length=2 * limits.NAME_CHARACTERS, pattern=r"^[^\x00]*$")] = "",
) -> Json:
    """List jobs, newest first, with their release and last activity."""
    found = records.jobs(Filter(mission=mission), limit + 1, past, state)
    following = found[limit - 1].cursor if len(found) > limit else None
    return Json({"jobs": [job.as_record() for job in found[:limit]], "next": following})


@routes.post("/jobs/{run:name}/stop", response_model=Stopped)
def stop_job(records: Reader, run: str, asked: Reasoned) -> Json:
    """End a job for good, and close its pauses."""
    return Json({"stopped": records.stop(run, asked.reason)})


@routes.get("/halts", response_model=Halts)
def list_halts(records: Reader) -> Json:
    """List the halts in force, oldest first."""
    return Json({"halts": [halt._asdict() for halt in records.halts()]})


@routes.post("/halts", response_model=Halt)
def add_halt(records: Reader, asked: NewHalt) -> Json:
    """From their next checkpoint on, every job on the store has these calls rejected, approved ones too."""
    halt, warning = records.add_halt(asked.reason, asked.tool, asked.mission, asked.seconds)
    return Json(halt._asdict() | {"warning": warning})


@routes.post("/halts/{id:name}/lift", response_model=Halt)
def lift_halt(records: Reader, id: str, asked: Reasoned) -> Json:
    """End a halt."""
    return Json(records.lift_halt(id, asked.reason)._asdict())


@routes.post("/erasures", response_model=Erased)
def erase(records: Reader, asked: Erasure) -> Json:
    """Remove all that the store holds of some runs. It can't be undone, and takes a role in the whole workspace."""
    store, person = records.store, records.decider((), "erase runs")
    if asked.before:
        selection = retention.inactive_before(store, person, asked.before.replace(tzinfo=asked.before.tzinfo or UTC))
    elif asked.containing:
        selection = retention.containing(store, person, asked.containing)
    else:
        selection = retention.named(store, person, asked.runs or ())
    ids = [] if asked.before else [each.run for each in selection.runs()]
    summary = (
        retention.summarise(selection) if asked.dry_run else retention.erase(store, person, asked.reason, selection)
    )
    left = {"spared": selection.spared, "kept": selection.kept}
    return Json({"erased": not asked.dry_run, **summary._asdict(), "ids": ids, **left})
