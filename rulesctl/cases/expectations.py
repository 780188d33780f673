"""Where a checkpoint differs from what a case expects, and which condition made it so."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from rulesctl.cases.results import Case, CaseRun
from rulesctl.engine.json_text import json_in
from rulesctl.engine.trace import deciding_parts, name_of, why_true
from rulesctl.language.markers import ABSENT
from rulesctl.language.paths import spell
from rulesctl.model.decisions import OUTCOMES, result_of
from rulesctl.model.rules import Rule
from rulesctl.model.wording import describe_tools

_TRUTHS = {True: "true", False: "false", None: "unknown"}
_MOST_EXPLAINED = 10
_LONGEST_VALUE = 200


def mismatches(case: Case, run: CaseRun, rules: Mapping[str, Rule]) -> Iterator[str]:
    """A sentence for each unmet expectation.

    While a judged rule is unanswered, only what no answer could put right counts.
    """
    expect, decision = case.expect, run.decision
    suspects: list[str] = []
    wrong_outcome = "outcome" in expect and expect["outcome"] not in _possible_outcomes(run)
    if wrong_outcome:
        yield f"Expected the outcome {expect['outcome']}, got {decision.outcome}."
    if "fired" in expect:
        suspects = sorted(set(expect["fired"]).symmetric_difference(decision.fired) - {r.id for r in run.unanswered})
        if suspects:
            yield f"Expected {_listed(sorted(expect['fired']))} to fire, got {_listed(decision.fired)}."
    if wrong_outcome:
        suspects += [result.rule for result in decision.results if result.severity or result.verdict == "withheld"]
        if "fired" not in expect and OUTCOMES.index(expect["outcome"]) > OUTCOMES.index(decision.outcome):
            suspects += [rule.id for rule in run.rules if rule.severity]
        if not run.rules:
            yield f"No rule in this scope is checked {run.step.phase} `{run.step.tool}`."
    yield from (_explain(rules[name], run) for name in list(dict.fromkeys(suspects))[:_MOST_EXPLAINED])
    if "input" in expect:
        yield from _differences(expect["input"], decision.input, "input", ())
    if expect.get("output") is not None and decision.outcome != "continue":
        yield f"Expected an output, but it is withheld: the outcome is {decision.outcome}."
    elif "output" in expect and not (run.unanswered and expect["output"] is None):
        yield from _differences(expect["output"], decision.output, "output", ())


def _possible_outcomes(run: CaseRun) -> set[str]:
    results = [result_of(rule, verdict) for rule in run.unanswered for verdict in ("violation", "uncertain")]
    called_for = {result.calls_for(run.controls) for result in results}
    return {run.decision.outcome, *(max(each, run.decision.outcome, key=OUTCOMES.index) for each in called_for)}


def _listed(names: list[str]) -> str:
    return ", ".join(f"`{name}`" for name in names) or "no rule"


def _explain(rule: Rule, run: CaseRun) -> str:
    if rule not in run.rules:
        checked = f"`{rule.id}` is checked {' and '.join(rule.phases)} {describe_tools(rule)}"
        side = "With" if run.step.phase == "after" else "Without"
        return f"{checked}. {side} an `output`, this case is {run.step.phase} {run.step.tool}."
    result = next((each for each in run.decision.results if each.rule == rule.id), None)
    if result and result.verdict == "skipped":
        return f"`{rule.id}` was not judged: " + ("it has no answer." if run.unanswered else "the step was refused.")
    if result and rule.judged:
        numbers = {name: value for name, value in (result.answer or {}).items() if name != "model"}
        cause = f"the verdict is {result.verdict}, on {_shown(numbers)}"
    else:
        parts = deciding_parts(rule.condition, run.step)
        cause = "; ".join(dict.fromkeys(f"({name_of(part)}) is {_TRUTHS[truth]}" for part, truth in parts))
    if result is None or not result.fired:
        return f"`{rule.id}` did not fire: {cause}."
    shadow = ", as a shadow rule, which changes nothing" if result.shadow else ""
    is_said = result.detail in ("", why_true(rule.condition, run.step))
    detail = "" if is_said else f", {'but' if result.verdict == 'pass' else 'since'} {result.detail}"
    return f"`{rule.id}` fired{shadow}: {cause}{detail}."


def _differences(expected: Any, actual: Any, side: str, keys: tuple[str, ...]) -> Iterator[str]:
    if not _same(expected, actual):
        if isinstance(expected, dict) and isinstance(actual, dict):
            for key in expected | actual:
                yield from _differences(expected.get(key, ABSENT), actual.get(key, ABSENT), side, (*keys, key))
        else:
            yield f"Expected {spell(side, keys)} to be {_shown(expected)}, got {_shown(actual)}."


def _same(expected: Any, actual: Any) -> bool:
    """Whether two values are equal as JSON: 1 is not true, and JSON text may be spaced in any way."""
    if isinstance(expected, str) and isinstance(actual, str):
        return expected == actual or (len(pieces := _pieces(expected)) > 1 and _same(pieces, _pieces(actual)))
    if isinstance(expected, dict) and isinstance(actual, dict):
        return expected.keys() == actual.keys() and all(_same(value, actual[key]) for key, value in expected.items())
    if isinstance(expected, list) and isinstance(actual, list):
        return len(expected) == len(actual) and all(map(_same, expected, actual))
    return expected is actual or (expected == actual and isinstance(expected, bool) == isinstance(actual, bool))


def _pieces(text: str) -> list[Any]:
    """The words around the JSON that a text holds, and then that JSON."""
    held = json_in(text)
    if not held or not held.parts:
        return [text]
    return [[words.strip() for words in held.beside()], *(part.value for part in held.parts)]


def _shown(value: Any) -> str:
    text = "absent" if value is ABSENT else json.dumps(value, ensure_ascii=False)
    return text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}…"
