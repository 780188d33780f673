"""What a checkpoint decides, and how each rule's verdict leads there."""

from collections.abc import Sequence
from typing import Any, Literal

import msgspec

from rulesctl.language.structs import Frozen
from rulesctl.model.rules import Rule, Severity
from rulesctl.model.settings import Controls

Outcome = Literal["continue", "pause", "reject", "stop"]
OUTCOMES: tuple[Outcome, ...] = ("continue", "pause", "reject", "stop")  # weakest first

Verdict = Literal[
    "violation",
    "filtered",  # a filter changed something
    "withheld",  # a filter could not be applied
    "pass",  # a judged rule was kept, or a filter found nothing to change
    "uncertain",  # this and the next two belong to judged rules
    "failed",  # the controller gave no usable answer
    "skipped",  # the controller was not asked
]


class RuleResult(Frozen, frozen=True):
    """One rule's verdict on one step. It holds no value from the step."""

    rule: str
    verdict: Verdict
    message: str
    severity: Severity | None = None
    rejects: bool = False
    judged: bool = False
    shadow: bool = False
    detail: str = ""  # why the result was unknown, uncertain or failed, or that a filter changed nothing
    paths: tuple[str, ...] = ()
    revision: int | None = None
    answer: dict[str, Any] | None = None  # the model that answered, and its numbers

    @property
    def fired(self) -> bool:
        """Whether the rule fired.

        A deterministic rule has a result only if it did, even a filter that then changed nothing.
        """
        return self.verdict == "violation" or not self.judged

    def would_call_for(self, controls: Controls) -> Outcome:
        """The outcome that this result calls for, were the rule not a shadow."""
        if self.verdict == "withheld":
            return "reject"
        if self.severity in (None, "warning") or self.verdict in ("pass", "skipped"):
            return "continue"
        if self.verdict != "violation":
            return controls.controller_failure
        if self.severity == "approvalRequired":
            return controls.approval_required_violation
        if self.rejects:
            return "reject"
        # A deterministic violation could never pass on a second look, so there is nothing to pause for.
        return "stop" if controls.must_pass_violation == "pause" and not self.judged else controls.must_pass_violation

    def calls_for(self, controls: Controls) -> Outcome:
        return "continue" if self.shadow else self.would_call_for(controls)

    @property
    def holds_up(self) -> bool:
        """Whether the step can't simply go on. No choice of controls changes that."""
        return self.calls_for(Controls()) != "continue"

    @property
    def reason(self) -> str:
        return f"{self.message} ({self.detail})" if self.detail else self.message


def result_of(rule: Rule, verdict: Verdict, detail: str = "", answer: dict[str, Any] | None = None) -> RuleResult:
    judged, shadow = rule.judged is not None, rule.status == "shadow"
    message = rule.message or rule.name
    return RuleResult(rule.id, verdict, message, rule.severity, rule.rejects, judged, shadow, detail, answer=answer)


class Decision(msgspec.Struct, frozen=True):
    """What one checkpoint decided.

    `input` and `output` are as filtered, and `output` is None unless the outcome is `continue`.
    """

    outcome: Outcome
    fired: list[str]
    input: Any
    output: Any = None
    results: Sequence[RuleResult] = ()
    checkpoint_id: str | None = None
    note: str = ""  # what a person or the job's state adds to the rules' own messages
    pending: Any = None  # on a pause, what `Job.wait` needs to take the step up again
    failed: bool = False  # the output is what a failed call gave
    permit: str | None = None  # names the call that was let through, where the job has to hear what became of it

    @property
    def refuses(self) -> bool:
        """Whether the outcome is `reject` or `stop`.

        No person or controller is then asked, since neither could change that.
        """
        return self.outcome in ("stop", "reject")

    @property
    def reason(self) -> str:
        """Why the step can't go on, or else its warnings."""
        if self.outcome == "continue":
            causes = [each for each in self.results if each.verdict == "violation" and not each.shadow]
        else:
            causes = [each for each in self.results if each.holds_up]
        reasons = list(dict.fromkeys(filter(None, [self.note, *(each.reason for each in causes)])))
        return "; ".join([*(each.removesuffix(".") for each in reasons[:-1]), *reasons[-1:]])

    def __repr__(self) -> str:
        # Payloads stay out, because a repr ends up in logs and tracebacks.
        return f"Decision(outcome={self.outcome!r}, fired={self.fired!r}, checkpoint_id={self.checkpoint_id!r})"


def decide(results: Sequence[RuleResult], controls: Controls, input: Any, output: Any) -> Decision:
    """The strongest outcome that any rule calls for. `results` are sorted by rule id."""
    outcome: Outcome = "continue"
    fired = []
    for result in results:
        if not result.judged or result.verdict == "violation":  # `result.fired`, inlined for speed
            fired.append(result.rule)
        if result.severity != "warning":
            outcome = max(outcome, result.calls_for(controls), key=OUTCOMES.index)
    return Decision(outcome, fired, input, output if outcome == "continue" else None, results)
