"""What changed in a rule, in plain words."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from msgspec.structs import asdict, replace

from rulesctl.language.expressions import AllOf, Always, AnyOf, Condition, Count, Leaf, Total
from rulesctl.language.wording import comparison, describe_condition
from rulesctl.model.rulebook import scope_name
from rulesctl.model.rules import Rule
from rulesctl.model.wording import describe_edit, describe_effect, describe_question, describe_rule, describe_tools

_LABELS = {"name": "name", "message": "message", "log_level": "log level", "escalation": "escalation"}


def quoted(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=asdict)


def describe_change(old: Rule | None, new: Rule | None) -> tuple[str, ...]:
    if old and new:
        return tuple(_differences(old, new)) or ("only its labels or spelling changed",)
    rule = old or new
    assert rule is not None
    status = "" if rule.status == "active" else f" ({rule.status})"
    where = f" {'to' if new else 'from'} {scope_name(rule.scope)}" if rule.scope else ""
    return (f"{'added' if new else 'removed'}{where}{status}", describe_rule(rule))


def _differences(old: Rule, new: Rule) -> Iterator[str]:
    if old.status != new.status:
        yield f"now {new.status} (was {old.status})"
    if old.edits and new.edits:
        was, now = ([describe_edit(edit) for edit in rule.edits] for rule in (old, new))
        yield from (f"no longer {each}" for each in _lacking(was, now))
        yield from (f"now {each}" for each in _lacking(now, was))
    elif describe_effect(old) != describe_effect(new):
        yield f"now {describe_effect(new)} (was: {describe_effect(old)})"
    if describe_condition(old.condition) != describe_condition(new.condition):
        yield from _condition(old.condition, new.condition, "is judged" if new.judged else describe_effect(new))
    if old.judged != new.judged:
        yield from _question(old, new)
    if describe_tools(old) != describe_tools(new):
        yield f"now covers {describe_tools(new)} (was {describe_tools(old)})"
    if old.phases != new.phases:
        yield f"now checked {' and '.join(new.phases)} the call (was {' and '.join(old.phases)})"
    if old.scope != new.scope:
        yield f"now applies to {scope_name(new.scope)} (was {scope_name(old.scope)})"
    if old.for_evals != new.for_evals:
        yield "now applies in evals too" if new.for_evals else "no longer applies in evals"
    for key, label in _LABELS.items():
        if getattr(old, key) != getattr(new, key):
            yield f"its {label} is now {quoted(getattr(new, key))} (was {quoted(getattr(old, key))})"
    if old.description != new.description:
        yield "its description changed"


def _lacking(these: Sequence[Any], those: Sequence[Any]) -> list[Any]:
    known = set(those)
    return [each for each in these if each not in known]


def _condition(old: Condition, new: Condition, effect: str) -> Iterator[str]:
    """Names the part that changed, which in a long rule is all that a reviewer needs."""
    group = next((type(each) for each in (new, old) if isinstance(each, AllOf | AnyOf)), None)
    was, now = (
        {describe_condition(part): part for part in (each.parts if group and isinstance(each, group) else [each])}
        for each in (old, new)
    )
    dropped, added = _lacking(list(was), list(now)), _lacking(list(now), list(was))
    part = "the condition" if group is AllOf else "the case"
    if not dropped and not added:
        yield "its conditions are in another order"
    elif len(dropped) == len(added) == 1 and (len(was) == 1 or len(now) > 1):
        lead = f"now {effect} when" if len(now) == 1 else f"one {part.removeprefix('the ')} is now that"
        yield _replaced(was[dropped[0]], now[added[0]], lead, effect)
    elif len(added) < len(now):
        yield from (f"drops {part} that {each}" for each in dropped)
        yield from (f"adds {part} that {each}" for each in added)
    else:
        yield f"now {effect} when {describe_condition(new)} (was: {describe_condition(old)})"


def _replaced(old: Condition, new: Condition, lead: str, effect: str) -> str:
    was, now = f"was: {describe_condition(old)}", describe_condition(new)
    if isinstance(new, Always):
        return f"now always {effect} ({was})"
    if isinstance(old, Leaf | Count | Total) and isinstance(new, Leaf | Count | Total):
        if describe_condition(replace(old, operator=new.operator, values=new.values)) != now:
            return f"{lead} {now} ({was})"
        if old.operator != new.operator:
            was = f"was: {comparison(old.operator, old.values)}"
        elif len(old.values) == len(new.values) == 1:
            was = f"was {quoted(old.values[0])}"
        else:
            edits = {"adds": _lacking(new.values, old.values), "drops": _lacking(old.values, new.values)}
            said = [f"{verb} {', '.join(map(quoted, values))}" for verb, values in edits.items() if values]
            return f"its list {' and '.join(said) or 'is in another order'}: {lead} {now}"
    return f"{lead} {now} ({was})"


def _question(old: Rule, new: Rule) -> Iterator[str]:
    if old.judged and new.judged and type(old.judged) is type(new.judged):
        for key, label in zip(new.judged.__struct_fields__, new.judged.__struct_encode_fields__, strict=True):
            was, now = getattr(old.judged, key), getattr(new.judged, key)
            if isinstance(now, tuple) and was != now:
                was, now = _lacking(was, now) or was, _lacking(now, was) or now
            if was != now:
                yield f"{label} is now {quoted(now)} (was {quoted(was)})"
    else:
        was, now = (describe_question(rule.judged) if rule.judged else "no controller is asked" for rule in (old, new))
        yield f"now {now} (was: {was})"
