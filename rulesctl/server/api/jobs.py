"""Routes for whoever runs jobs."""

import asyncio
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from fastapi import Request

from rulesctl.engine.payloads import convert
from rulesctl.language.markers import ABSENT
from rulesctl.model.decisions import Decision
from rulesctl.model.messages import SPEAKERS
from rulesctl.model.rules import PHASES
from rulesctl.runtime.calls import checkpoints
from rulesctl.runtime.calls.states import CallState
from rulesctl.runtime.jobs.job import Job
from rulesctl.runtime.jobs.starting import Start
from rulesctl.runtime.store.pauses import Pause, pause_of_run, paused_decision
from rulesctl.runtime.store.runs import Run
from rulesctl.runtime.threads import off_loop
from rulesctl.server.api import bodies, responses
from rulesctl.server.api.routing import router
from rulesctl.server.site import caller_of, site_of
from rulesctl.server.wire import Json

routes = router("jobs", "run")
_NAP_SECONDS = 0.25
_SMALL_BYTES = 64 * 1024  # a longer step is checked alone, since it would hold a batch up


def _about(job: Job, locked: Run | None = None) -> Json:
    mission, name = job.terms.names
    about = {
        "run": job.run_id,
        "state": (locked or job).state,
        "mission": mission,
        "job": name,
        "bundle": job.bundle.digest,
    }
    return Json(about | {"checksReplies": job.checks_replies})


def _shown(decision: Decision, **sent: Any) -> dict[str, Any]:
    """The decision as a response. It is copied field by field, because `pending` holds the step unfiltered."""
    names = ("outcome", "reason", "fired", "input", "output", "note", "failed", "permit")
    shown = {name: getattr(decision, name) for name in names}
    unchanged = [name for name, value in sent.items() if shown[name] is value]
    return {**shown, "checkpoint": decision.checkpoint_id, "unchanged": unchanged, "results": decision.results}


def _step(asked: bodies.Call, **more: Any) -> checkpoints.Request:
    output = asked.output if isinstance(asked, bodies.Returned) else ABSENT
    runs_as = ABSENT if asked.runs_as is None else asked.runs_as
    about: dict[str, Any] = {"step_id": asked.step_id, "runs_as": runs_as, "filled_in": asked.filled_in}
    return checkpoints.Request(asked.tool, asked.input, output, **about, **more)


def _attach(request: Request, run: str, asked: bodies.Host) -> Job:
    context = (asked.context or {}) if isinstance(asked, bodies.Call | bodies.Message) else None
    return site_of(request).jobs.attach(caller_of(request), run, asked.phases, asked.speakers, context)


async def _check(request: Request, run: str, asked: bodies.Host, step: checkpoints.Request, **sent: Any) -> Json:
    def answer(decision: Decision | None) -> Json | None:
        return Json(_shown(decision, **sent)) if decision else None

    is_small = len(await request.body()) <= _SMALL_BYTES
    return await site_of(request).batching.do(
        (lambda: _attach(request, run, asked).task_for(step)) if is_small else None,
        lambda task: answer(task.decision()),
        lambda: Json(_shown(_attach(request, run, asked).check(step), **sent)),
    )


def _pause(request: Request, run: str, id: str) -> Pause:
    site = site_of(request)
    site.jobs.find(caller_of(request), run)
    with site.store.read() as connection:
        return pause_of_run(connection, run, id)


@routes.post("/jobs", response_model=responses.JobAnswer)
async def start_job(request: Request, asked: bodies.Start) -> Json:
    """Start a job on the newest verified release, or resume the one that has this run id."""
    phases = PHASES if asked.phases is None else asked.phases
    speakers = SPEAKERS if asked.speakers is None else asked.speakers
    start = Start(asked.mission, asked.job, asked.controls, convert(asked.context or {}), asked.evals, phases, speakers)
    jobs, caller = site_of(request).jobs, caller_of(request)
    return await off_loop(lambda: _about(jobs.start(caller, asked.run, start)))


@routes.get("/jobs/{run:name}", response_model=responses.JobAnswer)
async def get_job(request: Request, run: str) -> Json:
    """Read a job's state."""
    return await site_of(request).briefly(lambda: _about(_attach(request, run, bodies.Host(phases=None))))


@routes.post("/jobs/{run:name}/resume", response_model=responses.JobAnswer)
async def resume_job(request: Request, run: str, asked: bodies.Resume) -> Json:
    """Take a job up again, on the bundle that it started with. One that has completed or failed runs again."""

    def resuming() -> Callable[[Run], Json]:
        resume = site_of(request).jobs.resuming(caller_of(request), run, asked.context, asked.phases, asked.speakers)
        return lambda locked: _about(resume(locked), locked)

    return await site_of(request).batching.on_run(run, resuming)


@routes.post("/jobs/{run:name}/before", response_model=responses.Decision)
async def before(request: Request, run: str, asked: bodies.Before) -> Json:
    """Check a step before it runs. Run it only if the outcome is `continue`, and with the answer's `input`."""
    return await _check(request, run, asked, _step(asked, keeps_input=asked.keeps_input), input=asked.input)


@routes.post("/jobs/{run:name}/after", response_model=responses.Decision)
async def after(request: Request, run: str, asked: bodies.After) -> Json:
    """Check a step's output, given its original input. Pass on only the answer's `output`."""
    step = _step(asked, failed=asked.failed, permit=asked.permit)
    return await _check(request, run, asked, step, input=asked.input, output=asked.output)


@routes.post("/jobs/{run:name}/message", response_model=responses.Decision)
async def message(request: Request, run: str, asked: bodies.Message) -> Json:
    """Check a message of the user or the agent. Pass on the answer's `input.text`, if the outcome is `continue`."""
    step = checkpoints.Request.message(asked.speaker, asked.text, asked.step_id)
    if asked.occurrence is None:
        return await _check(request, run, asked, step, input=step.input)
    said = asked.speaker, asked.text, asked.occurrence, asked.message_id
    return await off_loop(lambda: Json(_shown(_attach(request, run, asked).message_once(*said))))


@routes.post("/jobs/{run:name}/unreadable", response_model=responses.Decision)
async def reject_unreadable(request: Request, run: str, asked: bodies.Unreadable) -> Json:
    """Record a step that can't be sent. It is rejected, and rules about earlier steps treat it as unknown."""

    def reject() -> Json:
        job = _attach(request, run, asked)
        return Json(_shown(job.reject_unreadable(asked.tool, asked.phase, step_id=asked.step_id)))

    return await off_loop(reject)


@routes.post("/jobs/{run:name}/paused-output", response_model=responses.PausedOutput)
async def paused_output(request: Request, run: str, asked: bodies.Call) -> Json:
    """See whether this very call has run already and paused afterwards. If so, `wait` for it in place of running it."""

    def find() -> Json:
        paused = _attach(request, run, asked).paused_output(asked.tool, asked.input, step_id=asked.step_id)
        return Json({"decision": paused and _shown(paused)})

    return await off_loop(find)


@routes.post("/jobs/{run:name}/preview", response_model=responses.Preview)
async def preview(request: Request, run: str, asked: bodies.Call) -> Json:
    """See how a call's input would be filtered, and whether the call has an open pause. Nothing is recorded."""

    def look() -> Json:
        job = _attach(request, run, asked)
        input, pause, ran = job.preview(_step(asked))
        filtered = {"filtered": input is not asked.input, "input": None if input is asked.input else input}
        return Json({**filtered, "pause": pause and _shown(pause), "ran": ran, "needed": job.needs_preview(asked.tool)})

    return await off_loop(look)


@routes.post("/jobs/{run:name}/ask-ahead", response_model=responses.AskedAhead)
async def ask_ahead(request: Request, run: str, asked: bodies.Call) -> Json:
    """Open a call's pause, if it needs a person. This lets nothing through: the call still needs `before`."""
    pause = await off_loop(lambda: _attach(request, run, asked).ask_ahead(_step(asked)))
    return Json({"decision": pause and _shown(pause, input=asked.input)})


@routes.post("/jobs/{run:name}/would-touch", response_model=responses.Touched)
async def would_touch(request: Request, run: str, asked: bodies.Returned) -> Json:
    """See whether a deterministic rule would filter or withhold an output. Nothing is recorded."""
    return Json({"touched": await off_loop(lambda: _attach(request, run, asked).would_touch(_step(asked)))})


@routes.post("/jobs/{run:name}/abandon", response_model=responses.Abandoned)
async def abandon(request: Request, run: str, asked: bodies.Abandon) -> Json:
    """Say that a call which was let through will not reach `after`. A withdrawn one gives its approval back."""
    await off_loop(lambda: _attach(request, run, asked).abandon(CallState(asked.state), asked.permit, asked.tool))
    return Json({"state": asked.state})


@routes.get("/jobs/{run:name}/output-paths/{tool:name}", response_model=responses.OutputPaths)
async def output_paths(request: Request, run: str, tool: str) -> Json:
    """List the paths by which the job's rules reach a tool's output. They never change."""
    paths = await off_loop(lambda: _attach(request, run, bodies.Host(phases=None)).output_paths(tool))
    return Json({"paths": [each._asdict() for each in paths]})


@routes.post("/jobs/{run:name}/tools", response_model=responses.RefusedTools)
async def note_tools(request: Request, run: str, asked: bodies.ListedTools) -> Json:
    """Report the tools that a server lists. A changed one is recorded, and the answer names those always refused."""
    return Json({"refused": await off_loop(lambda: _attach(request, run, asked).note_tools(asked.server, asked.tools))})


@routes.post("/jobs/{run:name}/wait", response_model=responses.Decision)
async def wait(request: Request, run: str, asked: bodies.Wait) -> Json:
    """Wait for a person, and claim their decision. At the time-out the outcome is still `pause`."""
    site, deadline = site_of(request), time.monotonic() + asked.timeout
    while True:
        pause = await site.briefly(lambda: _pause(request, run, asked.checkpoint))
        # An approval is good once, so it is never claimed for a caller who has left.
        gone = await request.is_disconnected()
        if gone or not pause.waits or site.closing or time.monotonic() >= deadline:
            break
        await asyncio.sleep(min(_NAP_SECONDS, deadline - time.monotonic()))

    def conclude() -> Json:
        with site.store.read() as connection:
            paused = paused_decision(connection, pause)
        return Json(_shown((not gone and _attach(request, run, asked).poll(paused)) or paused))

    return await off_loop(conclude)


@routes.get("/jobs/{run:name}/checkpoints/{id:name}", response_model=responses.PauseState)
async def get_pause(request: Request, run: str, id: str) -> Json:
    """See whether a person has acted, without claiming their decision. Sending the step again claims it."""
    pause = await site_of(request).briefly(lambda: _pause(request, run, id))
    return Json({"state": pause.state, "open": pause.open})


@routes.post("/jobs/{run:name}/finish", response_model=responses.JobAnswer)
async def finish_job(request: Request, run: str, asked: bodies.Finish) -> Json:
    """End the job. It is refused while a checkpoint is paused."""

    def finish(job: Job, locked: Run) -> Json:
        job.finish_locked(locked, failed=asked.failed, leave_paused=asked.leave_paused)
        return _about(job, locked)

    return await site_of(request).batching.on_run(run, lambda: partial(finish, _attach(request, run, asked)))
