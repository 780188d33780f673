"""The engine gives what the reference does, and an expression survives being spelt and being bundled."""

import pytest

from rulesctl.bundle.contents import decode_bundle, encode_bundle
from rulesctl.engine.facts.kept import KeptFacts
from rulesctl.engine.memory.entries import MemoryLayout, write
from rulesctl.language.grammar import ExpressionError
from rulesctl.language.spelling import spell
from rulesctl.language.values import write_constant
from rulesctl.model.definitions import Memory, Value
from rulesctl.model.linking import Linker
from rulesctl.model.rulebook import Rulebook
from tests.language import generated, reference
from tests.language.generated import LETS, VALUES, Generator
from tests.language.support import names_with, parsed, step_with, typed, value_in

TEMPLATES = [template for templates in generated.NODES.values() for template in templates]
LINKER = Linker([Value(id, write_constant(each)) for id, each in VALUES.items()], [Memory("seen", ("look",))])


def cases(generator, templates):
    """Each template's text and model, but for the few that lost the parentheses that they need to parse."""
    for template in templates:
        text = generator.expression(template)
        try:
            yield template, text, parsed(text, **LETS)
        except ExpressionError:
            continue


def compare(seed, rounds, templates=TEMPLATES):
    """Returns the templates that gave a value, and how many cases were unknown."""
    generator, valued, unknown = Generator(seed), set(), 0
    for template, text, expression in cases(generator, templates * rounds):
        linked = LINKER.link_expression(expression, ())
        for is_remembered in (True, False):
            step = step_with(input := generator.input())
            names = names_with(input) | {("values", id): each for id, each in VALUES.items()}
            if is_remembered:
                step.facts, step.output, step.context = KeptFacts(), {"a": 5}, {"a": 6}
                write(MemoryLayout("seen", "latest"), [(None, {"a": 4})], step.facts, is_a_set=False)
                names |= {("memory", "seen"): {"a": 4}, "output": step.output, "context": step.context}
            expected = reference.meaning(expression, names)
            assert typed(value_in(step, linked)) == typed(expected), (text, input)
            unknown += expected is reference.UNKNOWN
            valued |= set() if expected is reference.UNKNOWN else {template}
    return valued, unknown


def test_the_engine_agrees_with_the_reference():
    valued, unknown = compare(seed=1, rounds=12)
    valued |= compare(seed=2, rounds=200, templates=sorted(set(TEMPLATES) - valued))[0]  # those that seldom give one
    assert valued == set(TEMPLATES)
    assert unknown > 500


def test_an_expression_is_spelt_as_text_that_parses_to_it():
    for _, text, expression in cases(Generator(2), TEMPLATES * 4):
        assert parsed(spell(expression), **LETS) == expression, text


@pytest.mark.parametrize(
    "text", ["input.`in`", "values['a-b']", "-(-1)", "(-1).a", "-(0)", "1 - (2 - 3)", "!(1 in [])", "1e308", "5e-324"]
)
def test_corners_are_spelt_so_too(text):
    assert parsed(spell(parsed(text))) == parsed(text)


def test_an_expression_survives_the_bundle():
    found = cases(Generator(3), TEMPLATES * 2)
    rulebook = Rulebook((), memories=tuple(Memory(text, ("look",), value=each) for _, text, each in found))
    assert decode_bundle(encode_bundle(rulebook)).memories == rulebook.memories
