"""What is asked for a rule, and what an answer means. Every provider's answers are checked here."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

from rulesctl.model.deadline import Deadline
from rulesctl.model.decisions import RuleResult, Verdict, result_of
from rulesctl.model.rules import Choice, Rating, Rule, YesNo
from rulesctl.model.settings import Controller

_TYPES = {YesNo: "condition", Rating: "rate", Choice: "category"}
_Reading = tuple[Verdict, dict[str, Any]]


class Unusable(Exception):
    """The controller gave no usable answer. The text is our own: what a server says can echo the step."""


class Answer(NamedTuple):
    model: str
    numbers: Any  # unchecked, in the shape of a test's `answers`
    doubt: str = ""  # why there are no numbers, from a model that did answer


Pending = Callable[[], Answer]  # waits until the deadline at most, and raises Unusable
State = dict[str, Any]  # what is judged, in JSON values


class Provider(Protocol):
    def size_of(self, state: State) -> int:
        """A cautious count of the tokens that the state takes."""

    def room_beside(self, settings: Controller, rule: Rule) -> int:
        """The tokens that the rule's question leaves for the state."""

    def ask(
        self, settings: Controller, key: str, state: State, rules: Sequence[Rule], deadline: Deadline
    ) -> dict[str, Pending]:
        """Sends the rules' questions, and waits for nothing. The keys are rule ids."""


def fail(cause: str) -> Answer:
    """Raises Unusable. With `partial`, it is the pending answer to a question that could not be sent."""
    raise Unusable(cause)


def question_for(rule: Rule) -> dict[str, Any]:
    judged = rule.judged
    assert judged is not None
    question: dict[str, Any] = {"type": _TYPES[type(judged)], "instructions": judged.question}
    if isinstance(judged, Rating):
        question["criteria"] = [f"{level.name}: {level.criteria}" for level in judged.levels]
    elif isinstance(judged, Choice):
        question["criteria"] = {category.name: category.criteria for category in judged.categories}
    return question


def failure_of(rule: Rule, cause: object, answer: dict[str, Any] | None = None) -> RuleResult:
    return result_of(rule, "failed", f"the controller failed: {cause}", answer)


def verdict_on(rule: Rule, answer: Any, model: str, doubt: str = "") -> RuleResult:
    if doubt:
        return result_of(rule, "uncertain", f"the controller is uncertain: {doubt}", {"model": model})
    judged = rule.judged
    assert judged is not None
    try:
        if not isinstance(answer, dict):
            raise Unusable("it gave no answer")
        if answer.get("type", _TYPES[type(judged)]) != _TYPES[type(judged)]:
            raise Unusable("its answer is of another type")
        if isinstance(judged, YesNo):
            verdict, numbers = _yes_no(judged, answer)
        else:
            verdict, numbers = _rating(judged, answer) if isinstance(judged, Rating) else _choice(judged, answer)
    except Unusable as failure:
        return failure_of(rule, failure, {"model": model})
    detail = "the controller is uncertain" if verdict == "uncertain" else ""
    return result_of(rule, verdict, detail, {"model": model, **numbers})


def _number(value: Any, name: str, most: int = 1) -> float:
    if type(value) not in (int, float) or not 0 <= value <= most:
        raise Unusable(f"`{name}` is not a number from 0 to {most}")
    return float(value)


def _distribution(given: Any, names: list[str]) -> list[float]:
    if not isinstance(given, dict) or not given.keys() <= set(names):
        raise Unusable("`probabilities` does not fit the question")
    shares = [_number(given.get(name, 0), "probabilities") for name in names]
    if not math.isclose(sum(shares), 1, abs_tol=0.05):
        raise Unusable("`probabilities` does not add up to 1")
    return shares


def _yes_no(judged: YesNo, answer: dict[str, Any]) -> _Reading:
    yes = _number(answer.get("probability"), "probability")
    violation = yes if judged.violation_if == "yes" else round(1 - yes, 12)  # 1 - 0.7 must be exactly 0.3
    numbers = {"probability": yes, "violationProbability": violation}
    if violation >= judged.violation_at_or_above:
        return "violation", numbers
    return "pass" if violation <= judged.pass_at_or_below else "uncertain", numbers


def _rating(judged: Rating, answer: dict[str, Any]) -> _Reading:
    names = [level.name for level in judged.levels]
    shares = _distribution(answer.get("probabilities"), [str(number) for number in range(len(names))])
    confidence = _number(answer.get("confidence"), "confidence")
    _number(answer.get("score", 0), "score", len(names) - 1)
    cutoff = names.index(judged.cutoff)
    passing = round(sum(shares[cutoff:] if judged.passes == "atOrAbove" else shares[: cutoff + 1]), 12)
    failing = round(sum(shares) - passing, 12)
    numbers = {
        "probabilities": dict(zip(names, shares, strict=True)),
        "confidence": confidence,
        "passingShare": passing,
    }
    if passing == failing or min(max(passing, failing), confidence) < judged.min_confidence:
        return "uncertain", numbers
    return "pass" if passing > failing else "violation", numbers


def _choice(judged: Choice, answer: dict[str, Any]) -> _Reading:
    chosen = next((category for category in judged.categories if category.name == answer.get("choice")), None)
    if chosen is None:
        raise Unusable("it chose no known category")
    confidence = _number(answer.get("confidence"), "confidence")
    numbers: dict[str, Any] = {"choice": chosen.name, "confidence": confidence}
    if answer.get("probabilities") is not None:
        names = [category.name for category in judged.categories]
        given = answer["probabilities"]
        if not isinstance(given, dict) or not given.keys() <= set(names):
            raise Unusable("`probabilities` does not fit the question")
        numbers["probabilities"] = {name: _number(share, "probabilities") for name, share in given.items()}
    return "uncertain" if confidence < judged.min_confidence else chosen.outcome, numbers
