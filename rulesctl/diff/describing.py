"""What changed in a rule, Value or Memory, in plain words."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from msgspec.structs import asdict, replace

from rulesctl.language.expressions import (
    AllOf,
    Always,
    AnyOf,
    Condition,
    Count,
    Expression,
    Leaf,
    Named,
    Required,
    Total,
    find,
    rewrite,
)
from rulesctl.language.paths import parse_path
from rulesctl.language.structs import canonical
from rulesctl.language.wording import comparison, describe_condition
from rulesctl.model.definitions import Definition, Memory, Value
from rulesctl.model.rulebook import scope_name
from rulesctl.model.rules import Rule
from rulesctl.model.settings import Controls
from rulesctl.model.wording import (
    describe_definition,
    describe_edit,
    describe_effect,
    describe_question,
    describe_rule,
    describe_tools,
)

_LABELS = {"name": "name", "message": "message", "log_level": "log level", "escalation": "escalation"}


def quoted(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=asdict)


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
        yield from (f"no longer {describe_edit(each)}" for each in _lacking(was, now))
        yield from (f"now {describe_edit(each)}" for each in _lacking(now, was))
    elif (old.severity, old.rejects) != (new.severity, new.rejects):
        # Where the policy gives both one outcome, only the rules' own words tell them apart.
        under = None if describe_effect(old, controls) == describe_effect(new, controls) else controls
        yield f"now {describe_effect(new, under)} (was: {describe_effect(old, under)})"
    if _meaning(old.condition) != _meaning(new.condition):
        effect = "is judged" if new.judged else describe_effect(new, controls)
        yield from _condition(old.condition, new.condition, effect)
    yield from _let_differences([old.condition], [new.condition])
    if old.judged != new.judged:
        yield from _question(old, new)
    if old.with_conversation != new.with_conversation:
        yield f"{'now' if new.with_conversation else 'no longer'} judged with the latest messages"
    if _tools(old) != _tools(new):
        before, after = _apart(describe_tools(old), describe_tools(new), _tools(old), _tools(new))
        yield f"now covers {after} (was {before})"
    if old.phases != new.phases:
        yield f"now checked {' and '.join(new.phases)} the call (was {' and '.join(old.phases)})"
    if old.scope != new.scope:
        yield f"now applies to {scope_name(new.scope)} (was {scope_name(old.scope)})"
    if old.for_evals != new.for_evals:
        yield "now applies in evals too" if new.for_evals else "no longer applies in evals"
    yield from _label_differences(old, new)


def _tools(rule: Rule) -> dict[str, tuple[str, ...]]:
    if rule.speaker:
        return {"speaker": (rule.speaker,)}
    return {"tools": rule.tools if rule.tool is None else (rule.tool,), "exceptTools": rule.except_tools}


def _meaning(expression: Expression) -> Expression:
    """Without its labels, and without what each `let` stands for, which is told apart."""

    def bare(node: Expression) -> Expression:
        if isinstance(node, Named):
            return Named(node.name, Always())
        return replace(node, title="") if isinstance(node, Leaf) else node

    return rewrite(expression, bare)


def _apart(was: str, now: str, old: object, new: object) -> tuple[str, str]:
    """The words for two things that differ or, where those would read alike, the things themselves."""
    return (was, now) if was != now else (canonical(old).decode(), canonical(new).decode())


def _both(old: Expression | None, new: Expression | None) -> tuple[str, str]:
    was, now = (describe_condition(each) if each else "not given" for each in (old, new))
    return _apart(was, now, old, new)


def _label_differences(old: Rule | Definition, new: Rule | Definition) -> Iterator[str]:
    for key, label in _LABELS.items():
        if getattr(old, key, None) != getattr(new, key, None):
            yield f"its {label} is now {quoted(getattr(new, key))} (was {quoted(getattr(old, key))})"
    if old.description != new.description:
        yield "its description changed"


def _let_differences(old: Sequence[Expression], new: Sequence[Expression]) -> Iterator[str]:
    was, now = (
        {let.name: _meaning(let.body) for each in side for let in reversed(find(each, Named))} for side in (old, new)
    )
    for name, body in now.items():
        if name not in was:
            yield f"a new let, {name}, is {describe_condition(body)}"
        elif was[name] != body:
            before, after = _both(was[name], body)
            yield f"its let {name} is now {after} (was: {before})"
    yield from (f"no longer uses the let {name}" for name in was if name not in now)


def describe_definition_change(old: Definition | None, new: Definition | None) -> tuple[str, ...]:
    if old and new:
        return tuple(_definition_differences(old, new)) or ("only its spelling changed",)
    definition = old or new
    assert definition is not None
    where = f" {'to' if new else 'from'} {scope_name(definition.scope)}" if definition.scope else ""
    return (f"{'added' if new else 'removed'}{where}", describe_definition(definition))


def _definition_differences(old: Definition, new: Definition) -> Iterator[str]:
    if isinstance(old, Value) and isinstance(new, Value):
        yield from _value_differences(json.loads(old.json), json.loads(new.json), "")
    elif isinstance(old, Memory) and isinstance(new, Memory):
        yield from (f"its {key} is now {now} (was: {was})" for key, (was, now) in _memory_differences(old, new))
        yield from _let_differences(old.expressions, new.expressions)
    if old.scope != new.scope:
        yield f"now visible in {scope_name(new.scope)} (was {scope_name(old.scope)})"
    yield from _label_differences(old, new)


def _memory_differences(old: Memory, new: Memory) -> Iterator[tuple[str, tuple[str, str]]]:
    if old.steps != new.steps:
        yield "list of tools", _apart(", ".join(old.steps), ", ".join(new.steps), old.steps, new.steps)
    for key, name in {"onlyIf": "only_if", "each": "each", "key": "key", "value": "value"}.items():
        was, now = (part and _meaning(part) for part in (getattr(old, name), getattr(new, name)))
        if was != now:
            yield key, _both(was, now)
    if old.keep != new.keep:
        yield "keep", (old.keep, new.keep)


def _value_differences(old: Any, new: Any, place: str) -> Iterator[str]:
    """Compares JSON text, in which 1 is not true."""
    if quoted(old) == quoted(new):
        return
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old | new:
            inner = f"{place}.{key}" if place else key
            if key in old and key in new:
                yield from _value_differences(old[key], new[key], inner)
            else:
                yield f"adds {inner}: {quoted(new[key])}" if key in new else f"drops {inner} (was {quoted(old[key])})"
        return
    words = f"is now {quoted(new)} (was {quoted(old)})"
    if isinstance(old, list) and isinstance(new, list):
        was, now = (list(map(quoted, each)) for each in (old, new))
        edits = {"adds": _lacking(now, was), "drops": _lacking(was, now)}
        said = " and ".join(f"{verb} {', '.join(values)}" for verb, values in edits.items() if values)
        # An expression can read a list by position, so a new order is never left unsaid.
        in_order = _lacking(now, edits["adds"]) == _lacking(was, edits["drops"])
        words = said if said and in_order else words
    yield f"{place} {words}".lstrip()


def _lacking(these: Sequence[Any], those: Sequence[Any]) -> list[Any]:
    known = set(those)
    return [each for each in these if each not in known]


def _condition(old: Condition, new: Condition, effect: str) -> Iterator[str]:
    """Names the part that changed, which in a long rule is all that a reviewer needs."""
    group = next((type(each) for each in (new, old) if isinstance(each, AllOf | AnyOf)), None)
    was, now = (
        list(dict.fromkeys(map(_meaning, each.parts if group and isinstance(each, group) else [each])))
        for each in (old, new)
    )
    dropped, added = _lacking(was, now), _lacking(now, was)
    part = "the condition" if group is AllOf else "the case"
    if not dropped and not added:
        yield "its conditions are in another order"
    elif len(dropped) == len(added) == 1 and (len(was) == 1 or len(now) > 1):
        lead = f"now {effect} when" if len(now) == 1 else f"one {part.removeprefix('the ')} is now that"
        yield _replaced(dropped[0], added[0], lead, effect)
    elif len(added) < len(now):
        yield from (f"drops {part} that {describe_condition(each)}" for each in dropped)
        yield from (f"adds {part} that {describe_condition(each)}" for each in added)
    else:
        before, after = _both(old, new)
        yield f"now {effect} when {after} (was: {before})"


def _replaced(old: Condition, new: Condition, lead: str, effect: str) -> str:
    before, now = _both(old, new)
    was = f"was: {before}"
    if isinstance(new, Always):
        return f"now always {effect} ({was})"
    if new == Required(old):
        return f"now has ifAbsent: fire, so an absent field fires it: {lead} {now}"
    if old == Required(new):
        return f"no longer has ifAbsent: fire, so an absent field has no values: {lead} {now}"
    if isinstance(old, Leaf | Count | Total) and isinstance(new, Leaf | Count | Total):
        if _subject(old) != _subject(new):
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


def _subject(form: Leaf | Count | Total) -> dict[str, Any]:
    """What is compared, whatever it is compared with."""
    ignored = ("operator", "values", *(() if isinstance(form, Leaf) and parse_path(form.field).deep else ("kind",)))
    return {key: each for key, each in asdict(form).items() if key not in ignored}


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
