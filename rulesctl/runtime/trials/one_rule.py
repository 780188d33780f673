"""One pasted step, judged by one rule."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from msgspec.structs import replace

from rulesctl.engine.checker import Checker
from rulesctl.engine.recollection import remembered_values
from rulesctl.engine.trace import deciding_parts, name_of, why_true
from rulesctl.judges import judge
from rulesctl.language.reads import reads_past
from rulesctl.model.decisions import Outcome, RuleResult
from rulesctl.model.rulebook import Rulebook, scope_name
from rulesctl.model.rules import Rule, Scope
from rulesctl.model.tool_names import covers
from rulesctl.model.wording import describe_tools
from rulesctl.runtime.trials.pasted import Pasted

_HEADLINES = {
    "violation": "Violation",
    "filtered": "Filtered",
    "withheld": "Withheld",
    "pass": "Pass",
    "uncertain": "Needs more context",
    "failed": "Controller unavailable",
}
_TRUTHS = {True: "holds", False: "does not hold", None: "is unknown"}


class RuleTrial(NamedTuple):
    rule: str
    verdict: str
    headline: str
    outcome: Outcome  # under the policy's defaults, were the rule active
    because: list[str]
    answer: dict[str, Any] | None = None  # the controller's numbers
    filtered: dict[str, Any] | None = None
    remembered: dict[str, Any] | None = None  # what the rule read of Memories


def try_rule(
    rulebook: Rulebook, tried: Rule, pasted: Pasted, scope: Scope | None, known: Sequence[RuleResult] = ()
) -> RuleTrial:
    """Tries the rule, whatever its status.

    The controller is not asked again for a verdict that is among the `known` ones.

    Without a scope, the filters of every job that has the rule apply, so the controller sees no more than from any.
    """
    linker, call = rulebook.linker(), pasted.call
    rule = linker.link(replace(tried, status="active"))
    if pasted.phase not in rule.phases or not covers(rule, call.tool) or not (scope is None or rule.applies_in(scope)):
        place = f" in {scope_name(rule.scope)}" if rule.scope else ""
        applies = f"It is checked {' and '.join(rule.phases)} {describe_tools(rule)}{place}."
        return RuleTrial(rule.id, "notApplicable", "Does not apply", "continue", [applies])
    # Filters come along, because the controller is shown only what they leave, and a job keeps no more.
    scopes = [rule.scope, *filter(rule.applies_in, rulebook.scopes)] if scope is None else [scope]
    needs_filters = rule.judged or (reads_past(rule.condition) and not rule.edits)
    filters = [each for each in rulebook.rules if each.edits and needs_filters and any(map(each.is_in_force, scopes))]
    step = Checker([*map(linker.link, filters), rule]).check_after(pasted.earlier, call)[1]
    shown = step.shown()
    results: Sequence[RuleResult] = [result for result in step.results if result.rule == rule.id]
    if step.due:
        given = [replace(each, shadow=False) for each in known if each.rule == rule.id and each.verdict != "skipped"]
        results = given or judge(rulebook.controller, [rule], call.tool, shown, step.conversation)
    parts = [(name_of(atom), truth) for atom, truth in deciding_parts(rule.condition, step)]
    because = [f"{words}: {_TRUTHS[truth]}" for words, truth in parts if words != "always"]
    remembered = remembered_values(rule.condition, step) or None
    if not results:
        return RuleTrial(rule.id, "pass", _HEADLINES["pass"], "continue", because, remembered=remembered)
    [result] = results
    if result.detail not in ("", why_true(rule.condition, step)):
        because.append(result.detail)
    return RuleTrial(
        rule.id,
        result.verdict,
        "Nothing to filter" if result.fired and result.verdict == "pass" else _HEADLINES[result.verdict],
        result.calls_for(rulebook.policy.defaults),
        because,
        result.answer,
        shown if rule.edits else None,
        remembered,
    )
