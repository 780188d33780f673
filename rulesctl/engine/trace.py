"""Saying which parts of a condition decided it. Asked for only when someone will read it."""

import re

from msgspec.structs import replace

from rulesctl.engine.evaluate import compile_condition
from rulesctl.engine.readers import why_in_doubt
from rulesctl.engine.step import Step
from rulesctl.language.expressions import AllOf, AnyOf, Atom, Condition, Count, Leaf, Not, fields_of
from rulesctl.language.paths import KNOWN, parse_path, show_path, spell

# Other keys may be data, such as an account number or an address, and the trail holds no values.
_FIELD_NAME = re.compile(r"[A-Za-z_]{1,40}").fullmatch
_MOST_KEYS = 50


def deciding_parts(condition: Condition, step: Step) -> list[tuple[Atom, bool | None]]:
    """The leaves that give the condition its result, each with its own."""
    if isinstance(condition, Not):
        return deciding_parts(condition.part, step)
    truth = compile_condition(condition)(step, None)
    if isinstance(condition, AllOf | AnyOf):
        agreeing = [part for part in condition.parts if compile_condition(part)(step, None) is truth]
        return [each for part in agreeing for each in deciding_parts(part, step)]
    return [(condition, truth)]


def why_unknown(condition: Condition, step: Step) -> str:
    return ", and ".join(dict.fromkeys(_unreadable(atom, step) for atom, _ in deciding_parts(condition, step)))


def _unreadable(atom: Atom, step: Step) -> str:
    if isinstance(atom, Count):
        return f"the elements of {show_path(atom.field)} could not be counted"
    if not isinstance(atom, Leaf):
        return "a value that it needs from this step or an earlier one could not be read"
    if doubt := why_in_doubt(atom, step):
        return f"{show_path(atom.field)} {doubt}"
    wanted = {"email": "addresses", "host": "a URL", "path": "a path", "number": "a number", "boolean": "true or false"}
    reading = wanted.get(atom.read_as or atom.kind)
    return f"{show_path(atom.field)} " + (f"could not be read as {reading}" if reading else "is in broken JSON text")


def matched_paths(condition: Condition, step: Step) -> list[str]:
    paths = []
    for atom, _ in deciding_parts(condition, step):
        if isinstance(atom, Leaf) and (path := parse_path(atom.field)).deep and not path.keys:
            paths += _top_level_matches(atom, path.root, step) or [show_path(atom.field)]
        else:
            paths += map(show_path, fields_of(atom))
    return list(dict.fromkeys(paths))


def _top_level_matches(leaf: Leaf, root: str, step: Step) -> list[str]:
    checked = "input" if step.phase == "before" else "output"
    sides = {KNOWN: dict.fromkeys(("input", checked)), "payload": [checked]}.get(root, [root])
    test = compile_condition(replace(leaf, field="input"))
    return [
        spell(side, (key,))
        for side in sides
        if isinstance(fields := step.open(getattr(step, side)), dict) and len(fields) <= _MOST_KEYS
        for key, value in fields.items()
        if _FIELD_NAME(key) and test(replace(step, input=[value], memo={}), None) is not False
    ]
