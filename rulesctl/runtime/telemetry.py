"""Each checkpoint as a span and as metrics. Neither holds a value from the step."""

import sys
import time
from collections.abc import Callable
from functools import cache, wraps
from typing import Any, NamedTuple, TypeVar

from rulesctl.model.decisions import Decision
from rulesctl.model.messages import SPEAKER_OF
from rulesctl.runtime.calls.checkpoints import Request

_TRACING = "opentelemetry.context"  # a program that has not loaded it has no provider
Method = TypeVar("Method", bound=Callable[..., Decision | None])
SECONDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0)  # the buckets


class Measurement(NamedTuple):
    request: Request | None  # None if a pause could not be taken up by its id alone
    answer: Decision | Exception
    seconds: float

    @property
    def outcome(self) -> str:
        return self.answer.outcome if isinstance(self.answer, Decision) else "error"

    @property
    def phase(self) -> str:
        return self.request.phase if self.request else ""

    @property
    def fired(self) -> list[str]:
        return self.answer.fired if isinstance(self.answer, Decision) else []

    @property
    def rule(self) -> str:
        """The first rule that held the step up, if any did."""
        results = self.answer.results if isinstance(self.answer, Decision) and self.outcome != "continue" else ()
        return next((each.rule for each in results if each.holds_up), "")


def measured(method: Method) -> Method:
    """Decorates a job's method that decides a request or a pause, so that it is traced and the
    job's `watcher` is told.
    """

    @wraps(method)
    def measure(job: Any, given: Request | Decision) -> Decision | None:
        if job.watcher is None and _TRACING not in sys.modules:
            return method(job, given)
        answer: Decision | Exception | None = None
        started = time.perf_counter()
        try:
            return (answer := method(job, given))
        except Exception as error:
            answer = error
            raise
        finally:
            if answer is not None:
                request = given if isinstance(given, Request) else given.pending or _paused_request(job, answer)
                report(job, Measurement(request, answer, time.perf_counter() - started))

    return measure  # type: ignore[return-value]


def _paused_request(job: Any, answer: Decision | Exception) -> Request | None:
    return job.paused_request(answer.checkpoint_id) if isinstance(answer, Decision) else None


def report(job: Any, measurement: Measurement) -> None:
    if _TRACING in sys.modules:
        _trace(job.run_id, measurement)
    if job.watcher:
        job.watcher(measurement)


@cache
def _instruments() -> tuple[Any, Any, Any, Any]:
    from opentelemetry import metrics, trace

    meter = metrics.get_meter("rulesctl")
    return (
        trace.get_tracer("rulesctl"),
        meter.create_counter("rulesctl.checkpoints", "{checkpoint}", "Checkpoints decided."),
        meter.create_counter("rulesctl.rules.fired", "{rule}", "Rules that fired."),
        meter.create_histogram(
            "rulesctl.checkpoint.duration", "s", "Time to decide.", explicit_bucket_boundaries_advisory=SECONDS
        ),
    )


def _trace(run_id: str, measurement: Measurement) -> None:
    from opentelemetry.trace import StatusCode

    tracer, checkpoints, fired, duration = _instruments()
    request, answer, seconds = measurement
    labels = {"rulesctl.outcome": measurement.outcome, "rulesctl.phase": measurement.phase}
    labels |= {"error.type": type(answer).__name__} if isinstance(answer, Exception) else {}
    by_rule = labels | {"rulesctl.rule": measurement.rule}
    checkpoints.add(1, by_rule)
    duration.record(seconds, by_rule)
    for rule in measurement.fired:
        fired.add(1, labels | {"rulesctl.rule": rule})
    # The span is made afterwards, so that a look at a pause that still waits leaves none.
    end = time.time_ns()
    span = tracer.start_span(f"rulesctl.checkpoint {measurement.phase}".strip(), start_time=end - int(seconds * 1e9))
    if span.is_recording():
        about: dict[str, Any] = {"gen_ai.conversation.id": run_id, "rulesctl.fired": measurement.fired}
        if isinstance(answer, Exception):
            span.set_status(StatusCode.ERROR)  # without its text, which may quote the step
        else:
            about["rulesctl.checkpoint.id"] = answer.checkpoint_id
            if request and request.tool in SPEAKER_OF:
                about["rulesctl.speaker"] = SPEAKER_OF[request.tool]
            elif request:
                about |= {"gen_ai.tool.name": request.tool, "gen_ai.tool.call.id": request.step_id}
        span.set_attributes({key: value for key, value in (by_rule | about).items() if value})
    span.end(end)
