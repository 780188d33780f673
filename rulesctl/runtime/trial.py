"""One pasted step, judged by one rule. No tool runs and nothing is recorded."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any, NamedTuple

from msgspec.structs import replace

from rulesctl.engine.checker import Checker, rules_in_force
from rulesctl.engine.trace import deciding_parts, name_of, remembered_values, why_true
from rulesctl.judges import judge
from rulesctl.language.markers import ABSENT
from rulesctl.language.reads import reads_past
from rulesctl.language.suggestions import did_you_mean, nearest
from rulesctl.model.calls import Call, as_message, as_time
from rulesctl.model.decisions import Outcome, RuleResult
from rulesctl.model.errors import Error, NotFound
from rulesctl.model.rulebook import Rulebook
from rulesctl.model.rules import Phase, Rule
from rulesctl.model.tool_names import covers, is_glob
from rulesctl.model.wording import describe_tools

_HEADLINES = {
    "violation": "Violation",
    "filtered": "Filtered",
    "withheld": "Withheld",
    "pass": "Pass",
    "uncertain": "Needs more context",
    "failed": "Controller unavailable",
}
_TRUTHS = {True: "holds", False: "does not hold", None: "is unknown"}
_SHAPE = 'Paste one step as JSON: {"tool": "…", "input": {…}}. It may have "output", "context", "time" and "earlier".'


class Trial(NamedTuple):
    rule: str
    verdict: str
    headline: str
    outcome: Outcome  # under the policy's defaults, were the rule active
    because: list[str]
    answer: dict[str, Any] | None = None  # the controller's numbers
    filtered: dict[str, Any] | None = None
    remembered: dict[str, Any] | None = None  # what the rule read of Memories


def try_rule(rulebook: Rulebook, rule_id: str, phase: Phase | None, pasted: Any, now: datetime | None = None) -> Trial:
    """Whatever the rule's status. `pasted` is a call, and may list its `earlier` calls.

    `now` is the time of those that have no `time`.
    """
    rules = {rule.id: rule for rule in rulebook.rules}
    if rule_id not in rules:
        close = nearest(rule_id, rules)
        raise NotFound(f"There is no rule `{rule_id}`" + did_you_mean(close))
    rule = rulebook.linker().link(replace(rules[rule_id], status="active"))
    call, earlier = _calls(pasted, rule, now)
    phase = phase or (rule.phases[0] if call.output is ABSENT else rule.phases[-1])
    if phase == "after" and call.output is ABSENT:
        raise Error(f"The checkpoint after a step needs its output.\n{_SHAPE}")
    if phase not in rule.phases or not covers(rule, call.tool):
        applies = f"It is checked {' and '.join(rule.phases)} {describe_tools(rule)}."
        return Trial(rule.id, "notApplicable", "Does not apply", "continue", [applies])
    # The scope's filters come along, because the controller is shown only what they leave, and a job keeps no more.
    needs_filters = rule.judged or (reads_past(rule.condition) and not rule.edits)
    filters = [each for each in rules_in_force(rulebook, rule.scope) if each.edits] if needs_filters else []
    step = Checker([*filters, rule]).check_after(earlier, call if phase == "after" else replace(call, output=ABSENT))[1]
    shown = step.shown()
    results: Sequence[RuleResult] = [result for result in step.results if result.rule == rule.id]
    if step.due:
        results = judge(rulebook.controller, [rule], call.tool, shown, step.conversation)
    parts = [(name_of(atom), truth) for atom, truth in deciding_parts(rule.condition, step)]
    because = [f"{words}: {_TRUTHS[truth]}" for words, truth in parts if words != "always"]
    remembered = remembered_values(rule.condition, step) or None
    if not results:
        return Trial(rule.id, "pass", _HEADLINES["pass"], "continue", because, remembered=remembered)
    [result] = results
    if result.detail not in ("", why_true(rule.condition, step)):
        because.append(result.detail)
    return Trial(
        rule.id,
        result.verdict,
        "Nothing to filter" if result.fired and result.verdict == "pass" else _HEADLINES[result.verdict],
        result.calls_for(rulebook.policy.defaults),
        because,
        result.answer,
        shown if rule.edits else None,
        remembered,
    )


def _calls(pasted: Any, rule: Rule, now: datetime | None) -> tuple[Call, list[Call]]:
    """The tool may be left out where the rule leaves no doubt about it."""
    named = rule.tool or next((name for name in rule.tools if not is_glob(name)), None if rule.tools else "step")

    def call(data: Any, tool: str | None = None) -> Call:
        if isinstance(data, dict) and data.keys() & {"speaker", "text"}:
            time = now if data.get("time") is None else as_time(data["time"])
            return as_message({"speaker": rule.speaker} | data, time=time)
        if not isinstance(data, dict) or not data.keys() & {"tool", "input", "output"}:
            raise Error(f"That is not a step.\n{_SHAPE}")
        if not isinstance(tool := data.get("tool", tool), str):
            raise Error(f"The step does not name its tool.\n{_SHAPE}")
        time = now if data.get("time") is None else as_time(data["time"])
        return Call(tool, data.get("input", {}), data.get("output", ABSENT), data.get("context"), time=time)

    step, earlier = call(pasted, named), pasted.get("earlier") or []
    return step, [call(each) for each in (earlier if isinstance(earlier, list) else [earlier])]
