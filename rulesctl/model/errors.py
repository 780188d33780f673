"""Every exception that rulesctl raises on purpose."""

from rulesctl.model.decisions import Decision


class Error(Exception):
    """rulesctl could not do what was asked. The text names the cause, and the fix where there is one."""


class Refused(Error):
    """The request was understood, and the answer is no."""


class UntrustedBundle(Refused):
    """A source answered, and its answer failed verification."""


class SourceUnavailable(Error):
    """A source could not be read."""


class JobRefused(Error):
    """The job may not start, resume or complete."""


class ReleaseExpired(UntrustedBundle, JobRefused):
    """The bundle was loaded in time, and its release has expired since. No new job starts on it."""


class PayloadError(Error):
    """A step can't be read as JSON within the limits, so it can't be checked and must not run."""


class StoreError(Error):
    """The store could not be read or written, so the step must not run."""


class NotPermitted(Refused):
    """The person lacks the role, or nobody may take that action."""


class NotFound(Error):
    """There is no such run, checkpoint, rule or revision."""


class Conflict(Refused):
    """Someone else acted first."""


class StepFailed(Error):
    """A guarded function raised. This holds its text as filtered, where an error of its own type could not."""


class StepRefused(Error):
    """A guarded step did not run, or its output was withheld."""

    def __init__(self, decision: Decision) -> None:
        super().__init__(decision)
        self.decision = decision

    def __str__(self) -> str:
        return self.decision.reason


class StepRejected(StepRefused):
    """This step alone was refused. The job goes on."""


class StepPaused(StepRefused):
    """Nobody decided in time. The same call goes through once it is approved."""


class JobStopped(StepRefused):
    """The job is over, for good."""


def missing_extra(extra: str, purpose: str) -> Error:
    return Error(
        f'{purpose} needs the `{extra}` extra.\nInstall it from the rulesctl checkout: pip install ".[{extra}]"'
    )
