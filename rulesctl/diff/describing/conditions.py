"""What changed in a condition or its `let`, in plain words."""

from collections.abc import Iterator, Sequence
from typing import Any

from msgspec.structs import asdict, replace

from rulesctl.diff.describing.words import apart, lacking, quoted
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
from rulesctl.language.wording import comparison, describe_condition


def meaning(expression: Expression) -> Expression:
    """The expression without its titles and without the bodies of its `let`s, whose changes
    are described separately.
    """

    def bare(node: Expression) -> Expression:
        if isinstance(node, Named):
            return Named(node.name, Always())
        return replace(node, title="") if isinstance(node, Leaf) else node

    return rewrite(expression, bare)


def both_described(old: Expression | None, new: Expression | None) -> tuple[str, str]:
    was, now = (describe_condition(each) if each else "not given" for each in (old, new))
    return apart(was, now, old, new)


def let_differences(old: Sequence[Expression], new: Sequence[Expression]) -> Iterator[str]:
    was, now = (
        {let.name: meaning(let.body) for each in side for let in reversed(find(each, Named))} for side in (old, new)
    )
    for name, body in now.items():
        if name not in was:
            yield f"a new let, {name}, is {describe_condition(body)}"
        elif was[name] != body:
            before, after = both_described(was[name], body)
            yield f"its let {name} is now {after} (was: {before})"
    yield from (f"no longer uses the let {name}" for name in was if name not in now)


def condition_differences(old: Condition, new: Condition, effect: str) -> Iterator[str]:
    """Sentences that name the parts of a condition that changed. In a long rule, that is all a reviewer needs."""
    group = next((type(each) for each in (new, old) if isinstance(each, AllOf | AnyOf)), None)
    was, now = (
        list(dict.fromkeys(map(meaning, each.parts if group and isinstance(each, group) else [each])))
        for each in (old, new)
    )
    dropped, added = lacking(was, now), lacking(now, was)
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
        before, after = both_described(old, new)
        yield f"now {effect} when {after} (was: {before})"


def _replaced(old: Condition, new: Condition, lead: str, effect: str) -> str:
    before, now = both_described(old, new)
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
            edits = {"adds": lacking(new.values, old.values), "drops": lacking(old.values, new.values)}
            said = [f"{verb} {', '.join(map(quoted, values))}" for verb, values in edits.items() if values]
            return f"its list {' and '.join(said) or 'is in another order'}: {lead} {now}"
    return f"{lead} {now} ({was})"


def _subject(form: Leaf | Count | Total) -> dict[str, Any]:
    """What a short form compares, leaving out the values that it compares with."""
    ignored = ("operator", "values", *(() if isinstance(form, Leaf) and parse_path(form.field).deep else ("kind",)))
    return {key: each for key, each in asdict(form).items() if key not in ignored}
