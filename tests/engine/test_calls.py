"""An operator's shortcut gives what its declaration does, and spends the same steps."""

import itertools

import pytest

from rulesctl.engine.calls import compile_call
from rulesctl.engine.evaluate import compile_value
from rulesctl.engine.facts.kept import KeptFacts
from rulesctl.engine.memory.entries import MemoryLayout, write
from rulesctl.language import expressions as tree
from rulesctl.language.functions import FUNCTIONS
from rulesctl.language.markers import ABSENT, UNREADABLE
from rulesctl.language.values import Unknown, write_constant
from tests.language.support import step_with, typed

LONG = "a" * 1200
ENTRIES = {"a": 1, "b": None, "c": 0, "7": "x", "lost": UNREADABLE, '["b"]': [], LONG: 2}
SCALARS = [None, True, 0, 1, -1, 7, 1.0, 2**26, -(2**27), 2**60, "", "a", "b", "c", "z", "7", "07", "lost", "gone"]
SCALARS += ['["a"]', '["b"]', "[", "a" * 499, "a" * 500, "a" * 999, LONG]
VALUES = [*SCALARS, [], ["a", UNREADABLE], [None, 0], {}, ENTRIES]
MEMORY = tree.Recall("seen", keyed=True, digest="any")


def outcome(work, budget):
    step = step_with({})
    step.facts, step.budget = KeptFacts(), budget
    write(MemoryLayout("seen", "latest"), [*ENTRIES.items(), ("gone", ABSENT)], step.facts, is_a_set=False)
    try:
        return typed(work(step)), step.budget
    except Unknown as unknown:
        return unknown.cause, unknown.missing, step.budget


def operands():
    """Each as a node and a function that gives its value."""
    yield MEMORY, compile_value(MEMORY)
    for at, value in enumerate(VALUES):
        yield tree.Local(f"v{at}"), lambda step, item, value=value: value
    for value in SCALARS:
        yield (node := tree.Constant(write_constant(value))), compile_value(node)


@pytest.mark.parametrize("name", ["==", "!=", "<", ">=", "+", "-", "*", "in", "_[_]"])
def test_a_shortcut_agrees_with_the_declaration(name):
    compiled = dict(operands())
    for one, other in itertools.product([each for each in compiled if type(each) is not tree.Constant], compiled):
        call, given = compile_call(tree.Call(name, (one, other)), compiled.get), (compiled[one], compiled[other])
        for budget in (1000, 0):
            declared = outcome(lambda step: FUNCTIONS[name].call(step, *(each(step, None) for each in given)), budget)  # noqa: B023
            assert outcome(lambda step: call(step, None), budget) == declared, (one, other)  # noqa: B023
