"""Rules as code for AI agents."""

import _signal  # type: ignore[import-not-found]  # loaded already, unlike `signal`
import sys

# The command's first line is here, so this is where it starts to hold Ctrl-C; `interrupts` acts on what is held.
# A program that imports the library keeps its own handling.
_held_interrupts: list[int] = []


def _hold_interrupt(number: int, frame: object) -> None:
    _held_interrupts.append(number)


def _is_command() -> bool:
    """Whether this process is the `rulesctl` script or `python -m rulesctl`."""
    started = sys.orig_argv[-len(sys.argv)] if 0 < len(sys.argv) < len(sys.orig_argv) else ""
    name = started.replace("\\", "/").rpartition("/")[2]
    return name in ("rulesctl", "rulesctl.exe", "-mrulesctl") and sys.argv[0] in ("-m", started)


if _is_command() and _signal.getsignal(_signal.SIGINT) is _signal.default_int_handler:
    _signal.signal(_signal.SIGINT, _hold_interrupt)

from importlib import import_module  # noqa: E402
from typing import TYPE_CHECKING  # noqa: E402

__all__ = [
    "Bundle",
    "Decision",
    "Error",
    "Job",
    "JobRefused",
    "JobStopped",
    "NotPermitted",
    "PayloadError",
    "SourceUnavailable",
    "StaleRelease",
    "StepFailed",
    "StepPaused",
    "StepRejected",
    "StoreError",
    "UntrustedBundle",
    "follow",
    "follow_async",
    "load",
    "load_async",
    "resume_job",
    "resume_job_async",
]

if TYPE_CHECKING:
    from rulesctl.bundle.loading import StaleRelease
    from rulesctl.model.decisions import Decision
    from rulesctl.model.errors import (
        Error,
        JobRefused,
        JobStopped,
        NotPermitted,
        PayloadError,
        SourceUnavailable,
        StepFailed,
        StepPaused,
        StepRejected,
        StoreError,
        UntrustedBundle,
    )
    from rulesctl.runtime.jobs.bundle import Bundle, load, load_async
    from rulesctl.runtime.jobs.following import follow, follow_async
    from rulesctl.runtime.jobs.job import Job
    from rulesctl.runtime.jobs.starting import resume_job, resume_job_async
else:

    def __getattr__(name: str) -> object:
        """Names are imported on first use, so that `rulesctl --help` loads no engine."""
        if name == "testing":
            return import_module("rulesctl.testing")
        if name in __all__:
            jobs = (f"runtime.jobs.{module}" for module in ("bundle", "following", "starting"))
            for module in ("model.errors", "bundle.loading", *jobs):
                if (found := getattr(import_module(f"rulesctl.{module}"), name, None)) is not None:
                    globals()[name] = found
                    return found
        raise AttributeError(f"module 'rulesctl' has no attribute {name!r}")
