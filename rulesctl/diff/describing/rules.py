"""What changed in a rule, in plain words."""

from collections.abc import Iterator

from msgspec.structs import replace

from rulesctl.diff.describing.conditions import condition_differences, let_differences, meaning
from rulesctl.diff.describing.words import apart, label_differences, lacking, quoted
from rulesctl.model.rulebook import scope_name
from rulesctl.model.rules import Rule
from rulesctl.model.settings import Controls
from rulesctl.model.wording import (
    describe_edit,
    describe_effect,
    describe_question,
    describe_rule,
    describe_tools,
)


def describe_change(old: Rule | None, new: Rule | None, controls: Controls) -> tuple[str, ...]:
    if old and new:
        return tuple(_differences(old, new, controls)) or ("only its labels or spelling changed",)
    rule = old or new
    assert rule is not None
    status = "" if rule.status == "active" else f" ({rule.status})"
    where = f" {'to' if new else 'from'} {scope_name(rule.scope)}" if rule.scope else ""
    return (f"{'added' if new else 'removed'}{where}{status}", describe_rule(rule, controls))


def _differences(old: Rule, new: Rule, controls: Controls) -> Iterator[str]:
    if old.status != new.status:
        yield f"now {new.status} (was {old.status})"
    if old.edits and new.edits:
        was, now = ([replace(edit, title="") for edit in rule.edits] for rule in (old, new))
        yield from (f"no longer {describe_edit(each)}" for each in lacking(was, now))
        yield from (f"now {describe_edit(each)}" for each in lacking(now, was))
    elif (old.severity, old.rejects) != (new.severity, new.rejects):
        # Where the policy gives both one outcome, only the rules' own words tell them apart.
        under = None if describe_effect(old, controls) == describe_effect(new, controls) else controls
        yield f"now {describe_effect(new, under)} (was: {describe_effect(old, under)})"
    if old.approval != new.approval:
        was_needed, needed = (rule.approval.words or "by one person" for rule in (old, new))
        yield f"a pause is now approved {needed} (was {was_needed})"
    if meaning(old.condition) != meaning(new.condition):
        effect = "is judged" if new.judged else describe_effect(new, controls)
        yield from condition_differences(old.condition, new.condition, effect)
    yield from let_differences([old.condition], [new.condition])
    if old.judged != new.judged:
        yield from _question(old, new)
    if old.with_conversation != new.with_conversation:
        yield f"{'now' if new.with_conversation else 'no longer'} judged with the latest messages"
    if _tools(old) != _tools(new):
        before, after = apart(describe_tools(old), describe_tools(new), _tools(old), _tools(new))
        yield f"now covers {after} (was {before})"
    if old.phases != new.phases:
        yield f"now checked {' and '.join(new.phases)} the call (was {' and '.join(old.phases)})"
    if old.scope != new.scope:
        yield f"now applies to {scope_name(new.scope)} (was {scope_name(old.scope)})"
    if old.for_evals != new.for_evals:
        yield "now applies in evals too" if new.for_evals else "no longer applies in evals"
    yield from label_differences(old, new)


def _tools(rule: Rule) -> dict[str, tuple[str, ...]]:
    if rule.speaker:
        return {"speaker": (rule.speaker,)}
    return {"tools": rule.tools if rule.tool is None else (rule.tool,), "exceptTools": rule.except_tools}


def _question(old: Rule, new: Rule) -> Iterator[str]:
    if old.judged and new.judged and type(old.judged) is type(new.judged):
        for key, label in zip(new.judged.__struct_fields__, new.judged.__struct_encode_fields__, strict=True):
            was, now = getattr(old.judged, key), getattr(new.judged, key)
            if isinstance(now, tuple) and was != now:
                was, now = lacking(was, now) or was, lacking(now, was) or now
            if was != now:
                yield f"{label} is now {quoted(now)} (was {quoted(was)})"
    else:
        was, now = (describe_question(rule.judged) if rule.judged else "no controller is asked" for rule in (old, new))
        yield f"now {now} (was: {was})"
