"""Saying which parts of a condition decided it. Asked for only when someone will read it."""

import re
from functools import lru_cache
from typing import Any

from msgspec.structs import replace

from rulesctl.engine.evaluate import compile_condition
from rulesctl.engine.readers import reader, why_in_doubt
from rulesctl.engine.step import Step, Truth
from rulesctl.language import expressions as tree
from rulesctl.language.expressions import AllOf, AnyOf, Condition, Count, Earlier, Leaf, Not, short_form
from rulesctl.language.markers import UNREADABLE
from rulesctl.language.paths import CONVERSATION, KNOWN, parse_path, show_path, spell
from rulesctl.language.reads import fields_of
from rulesctl.language.spelling import spell as as_cel
from rulesctl.language.wording import describe_condition
from rulesctl.model.decisions import RuleResult
from rulesctl.model.rules import SIDE_OF

# Other keys may be data, such as an account number or an address, and the trail holds no values.
_FIELD_NAME = re.compile(r"[A-Za-z_]{1,40}").fullmatch
_CHOICES = (AllOf, AnyOf, tree.IfElse)
_MOST_KEYS = 50
_LONGEST_PART = 300


def deciding_parts(condition: Condition, step: Step, result: Truth = None) -> list[tuple[Condition, Truth]]:
    """The comparisons that give the condition its result, each with its own. A `result` that is given spares work."""
    if result is None and isinstance(condition, Not | tree.Named):
        return deciding_parts(tree.operands(condition)[0], step)
    truth = compile_condition(condition)(step, None) if result is None else result
    found: list[tuple[Condition, Truth]] = []
    for part in _outline(condition, truth):
        found += _chosen(*part, step) if isinstance(part[0], _CHOICES) else (part,)
    return found


@lru_cache(maxsize=4096)
def _outline(condition: Condition, truth: Truth) -> tuple[tuple[Condition, Truth], ...]:
    """The deciding parts that follow from the condition's result, without looking at a step.

    If `a && (b || c)` holds, they are `a` and `b || c`. Which of `b` and `c` held is left to `_chosen`.
    """
    if isinstance(condition, Not):
        return _outline(condition.part, None if truth is None else not truth)
    if isinstance(condition, tree.Named):
        return _outline(condition.body, truth)
    if isinstance(condition, AllOf | AnyOf) and truth is isinstance(condition, AllOf):
        return tuple(each for part in condition.parts for each in _outline(part, truth))
    return ((condition, truth),)


def _chosen(choice: Any, truth: Truth, step: Step) -> list[tuple[Condition, Truth]]:
    """The deciding parts of an `all`, `any` or `?:` that could have got its result in more than one way."""
    if not isinstance(choice, tree.IfElse):
        agreeing = [part for part in choice.parts if compile_condition(part)(step, None) is truth]
        return [each for part in agreeing for each in deciding_parts(part, step, truth)]
    test = compile_condition(choice.test)(step, None)
    branch = [] if test is None else deciding_parts(choice.then if test else choice.otherwise, step)
    if truth is None and branch:
        return branch
    return deciding_parts(choice.test, step, test) + [each for each in branch if not isinstance(each[0], tree.Constant)]


@lru_cache(maxsize=4096)
def holds_in_one_way(condition: Condition) -> bool:
    """Whether the condition has no alternatives, so that the same parts decide whenever it holds."""
    return not any(isinstance(part, _CHOICES) for part, _ in _outline(condition, True))


def is_cel(atom: Condition) -> bool:
    return short_form(atom) is None and not isinstance(atom, tree.Always)


def name_of(part: Condition) -> str:
    """A part of an `expr` as it was written, and a short form in words."""
    text = as_cel(part) if is_cel(part) and not tree.find(part, tree.NotFrom) else describe_condition(part)
    return text if len(text) <= _LONGEST_PART else f"{text[:_LONGEST_PART]}…"


def why_true(condition: Condition, step: Step) -> str:
    """The parts of an `expr` that made it hold. For the short forms, a result's paths say that."""
    return _in_words(tuple(deciding_parts(condition, step, True)))


@lru_cache(maxsize=4096)
def _in_words(parts: tuple[tuple[Condition, Truth], ...]) -> str:
    told = ((part, truth) for part, truth in parts if is_cel(part) and not isinstance(part, tree.Constant))
    return ", and ".join(dict.fromkeys(name_of(part if truth else Not(part)) for part, truth in told))


def why_unknown(condition: Condition, step: Step) -> str:
    return ", and ".join(dict.fromkeys(_cause(part, step) for part, _ in deciding_parts(condition, step)))


def lacks_time(result: RuleResult) -> bool:
    """Whether the rule fired because its step was given no time."""
    return "now is unknown: " in result.detail


def _cause(part: Condition, step: Step) -> str:
    step.cause = None
    compile_condition(part)(step, None)
    cause, where, _ = step.cause or ("", part, False)
    if isinstance(where, tree.FieldValues):
        return _unreadable(Leaf(where.field, "word", "equals", read_as=where.read_as), step)
    if cause and where and (searches := tree.find(part, tree.NotFrom)):
        return f"{name_of(searches[0])}, as far as is known ({name_of(where)} is unknown: {cause})"
    if cause and not where and isinstance(part, tree.Required) and isinstance(part.form, tree.NotFrom):
        return cause
    if cause and not isinstance(part, Count):
        return f"{name_of(where or part)} is unknown: {cause}" if where or is_cel(part) else cause
    match short_form(where or part) or short_form(part):
        case Leaf() as leaf:
            return _unreadable(leaf, step)
        case Count(field):
            return f"the elements of {show_path(field)} could not be counted"
        case Earlier():
            return "an earlier call is still running or gave no result, or a value that it needs could not be read"
    return "a value that it needs from this step or an earlier one could not be read"


def _unreadable(leaf: Leaf, step: Step) -> str:
    if leaf.field.startswith(CONVERSATION) and UNREADABLE in reader(leaf.field, "empty")(step, None):
        return f"{leaf.field} could not all be kept"
    if doubt := why_in_doubt(leaf, step):
        return f"{show_path(leaf.field)} {doubt}"
    wanted = {
        "email": "addresses",
        "command": "shell commands that are known before they run",
        "host": "a URL",
        "link": "links",
        "path": "a path",
        "number": "a number",
        "boolean": "true or false",
    }
    reading = wanted.get(leaf.read_as or leaf.kind)
    return f"{show_path(leaf.field)} " + (f"could not be read as {reading}" if reading else "is in broken JSON text")


def matched_paths(condition: Condition, step: Step) -> list[str]:
    paths = []
    for atom, _ in deciding_parts(condition, step):
        if isinstance(atom, Leaf) and (path := parse_path(atom.field)).deep and not path.keys:
            paths += _top_level_matches(atom, path.root, step) or [show_path(atom.field)]
        else:
            paths += map(show_path, fields_of(atom))
    return list(dict.fromkeys(paths))


def _top_level_matches(leaf: Leaf, root: str, step: Step) -> list[str]:
    checked = SIDE_OF[step.phase]
    sides = {KNOWN: dict.fromkeys(("input", checked)), "payload": [checked]}.get(root, [root])
    test = compile_condition(replace(leaf, field="input"))
    return [
        spell(side, (key,))
        for side in sides
        if isinstance(fields := step.open(getattr(step, side)), dict) and len(fields) <= _MOST_KEYS
        for key, value in fields.items()
        if _FIELD_NAME(key) and test(replace(step, input=[value], memo={}), None) is not False
    ]
