"""What came of trying to prove a guarantee, and how that is put in words."""

from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from rulesctl.language.markers import ABSENT
from rulesctl.model.call_wording import Markup, describe_call, json_text
from rulesctl.model.calls import Call
from rulesctl.model.decisions import Outcome
from rulesctl.model.guarantees import Guarantee
from rulesctl.model.rulebook import names_of, scope_name
from rulesctl.model.rules import Scope
from rulesctl.model.settings import Controls


class Breach(NamedTuple):
    """A call that the engine has let through, after earlier calls that it has let through too."""

    call: Call
    earlier: tuple[Call, ...]
    scope: Scope
    evals: bool
    controls: Controls
    outcome: Outcome
    filtered: Any = ABSENT  # the input that the tool gets, if a filter changes it
    unknown: str | None = None  # why `if` is unknown for it; None if `if` is true
    uncounted: tuple[tuple[str, str], ...] = ()  # rules that it would meet, each with why it is no guarantee


class Proof(NamedTuple):
    guarantee: Guarantee
    status: Literal["proved", "broken", "undecided"]
    breach: Breach | None = None
    obstacle: str = ""  # why it is undecided

    def sentences(self, text: Markup = str, code: Markup = "`{}`".format) -> Iterator[str]:
        """Why the guarantee fails, in sentences.

        `text` and `code` mark up what a user wrote, and no sentence starts with that.
        """
        if self.status == "undecided":
            yield f"It could be neither proved nor broken: {text(self.obstacle)}."
            yield "Write `if` with the fields and operators of the rules that should hold these calls up."
        if not (breach := self.breach):
            return
        yield (
            f"Gets through: {describe_call(breach.call, breach.earlier, code)}:"
            f" {breach.outcome}, where the guarantee is at least {self.guarantee.at_least}."
        )
        where = f"In {text(scope_name(breach.scope))}" if breach.scope else "In a job with no mission"
        must_pass, approval = breach.controls.must_pass_violation, breach.controls.approval_required_violation
        yield (
            f"{where}{', started with evals=True' * breach.evals},"
            f" under mustPassViolation: {must_pass} and approvalRequiredViolation: {approval}."
        )
        if breach.filtered is not ABSENT:
            yield f"Once filtered, the tool gets {code(json_text(breach.filtered))}."
        if breach.unknown is not None:
            yield f"For this call `if` is unknown ({text(breach.unknown)}), and a guarantee covers such calls too."
        yield from (f"Rule {code(name)} does not count: {why}." for name, why in breach.uncounted)

    def as_record(self) -> dict[str, Any]:
        about = {"id": self.guarantee.id, "name": self.guarantee.name, "status": self.status}
        return about | {"messages": list(self.sentences()), "call": self.breach and _breach_record(self.breach)}


def _call_record(call: Call) -> dict[str, Any]:
    if call.speaker:
        return {"speaker": call.speaker, "text": call.input["text"]}
    record = {"tool": call.tool, "input": call.input, "context": call.context}
    record |= {} if call.output is ABSENT else {"output": call.output}
    return record | {"time": call.time and call.time.isoformat()}


def _breach_record(breach: Breach) -> dict[str, Any]:
    mission, job = names_of(breach.scope)
    return _call_record(breach.call) | {
        "outcome": breach.outcome,
        "earlier": list(map(_call_record, breach.earlier)),
        "mission": mission,
        "job": job,
        "evals": breach.evals,
        "controls": breach.controls.by_situation(),
    }
