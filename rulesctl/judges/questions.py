"""The wire format: what is asked for a rule, and what its answer means. The SDK checks no answer, so this does."""

import json
import math
from typing import Any

from rulesctl import limits
from rulesctl.model.decisions import RuleResult, Verdict, result_of
from rulesctl.model.rules import Choice, Rating, Rule, YesNo

_TYPES = {YesNo: "noul", Rating: "score", Choice: "choice"}
_Reading = tuple[Verdict, dict[str, Any]]


class Unusable(Exception):
    """The controller gave no usable answer. The text is our own: what a server says can echo the step."""


def state_for(tool: str, shown: dict[str, Any], key: str) -> dict[str, Any]:
    state = {"tool": tool, "phase": "after" if "output" in shown else "before", **shown}
    text = json.dumps(state, ensure_ascii=False)
    if len(text) > limits.CONTROLLER_CHARACTERS:
        raise Unusable(f"the step is over {limits.CONTROLLER_CHARACTERS:,} characters, more than it can read")
    # JSON has no NaN and UTF-8 no lone surrogate, so both go as text. The key is never part of the state.
    return _without(json.loads(text.encode(errors="replace"), parse_constant=str), key)  # type: ignore[no-any-return]


def _without(node: Any, key: str) -> Any:
    if isinstance(node, dict):
        return {_without(name, key): _without(value, key) for name, value in node.items()}
    if isinstance(node, list):
        return [_without(item, key) for item in node]
    # A short key is a local server's placeholder, and replacing it would garble ordinary words.
    return node.replace(key, "[credential]") if isinstance(node, str) and len(key) >= 8 else node


def question_for(rule: Rule) -> dict[str, Any]:
    judged = rule.judged
    assert judged is not None
    question: dict[str, Any] = {"type": _TYPES[type(judged)], "instructions": judged.question}
    if isinstance(judged, Rating):
        question["criteria"] = [f"{level.name}: {level.criteria}" for level in judged.levels]
    elif isinstance(judged, Choice):
        question["criteria"] = {category.name: category.criteria for category in judged.categories}
    return question


def verdict_on(rule: Rule, answer: Any, model: str) -> RuleResult:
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
        return result_of(rule, "failed", f"the controller failed: {failure}", {"model": model})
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
    yes = _number(answer.get("noul"), "noul")
    violation = yes if judged.violation_if == "yes" else round(1 - yes, 12)  # 1 - 0.7 must be exactly 0.3
    numbers = {"noul": yes, "violationProbability": violation}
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
