"""Nothing can be added to the language by halves."""

import random
import re
from collections import defaultdict
from typing import get_args

from rulesctl.language import expressions as tree
from rulesctl.language.comparisons import OPERATORS
from rulesctl.language.functions import FUNCTIONS
from rulesctl.language.macros import MACROS
from rulesctl.language.wording import describe_condition
from tests.engine import generated as short
from tests.engine.reference import conditions, operators, readings
from tests.language import generated, reference
from tests.language.generated import LETS, Generator
from tests.language.support import parsed
from tests.support import ROOT, model_rules, rule


def constructs_in(expression):
    """Each node, under its class and under the function or macro that it calls."""
    for node in tree.walk(expression):
        yield type(node), node
        if isinstance(node, tree.Call | tree.Loop):
            yield node.function if isinstance(node, tree.Call) else node.macro, node


def documented():
    """The words and operators in backticks in the first cell of a table's row."""
    page = (ROOT / "docs/expressions.md").read_text(encoding="utf-8")
    shown = " ".join(re.findall(r"`([^`]+)`", " ".join(re.findall(r"^\|((?:\\\||[^|\n])+)\|", page, re.MULTILINE))))
    brackets = {"-_": r"(^| )-\w", "_[_]": r"\w\[", "[_]": r"(^| )\[", "{_}": r"\{"}
    names = re.findall(r"(?:math\.|lists\.)?\w+|[-+*/%<>=!]+", shown)
    return {*names, *(name for name, pattern in brackets.items() if re.search(pattern, shown))}


def parts_of_cel():
    """Each construct with whether it has each part. A node that is no known short form must be found here."""
    generator, docs = Generator(1, mistakes=0), documented()
    nodes = [kind for kind in get_args(tree.Expression) if kind in reference.NODES or kind not in conditions.FORMS]
    for declared, meanings, templates in (
        (FUNCTIONS, reference.FUNCTIONS, generated.FUNCTIONS),
        (MACROS, reference.MACROS, generated.MACROS),
        (nodes, reference.NODES, generated.NODES),
    ):
        assert {*meanings, *templates} <= {*declared}
        for construct in declared:
            made = [parsed(generator.expression(each), **LETS) for each in templates.get(construct, [])[:8] * 3]
            examples = [node for each in made for kind, node in constructs_in(each) if kind == construct]
            forms = {len(node.arguments if type(node) is tree.Call else tree.operands(node)) for node in examples}
            function = FUNCTIONS.get(construct)
            has = {
                "reference meaning": construct in meanings,
                "generator": examples and (not function or function.gathers or forms == {*function.arities}),
                "wording": all(map(describe_condition, examples)),
                "doc entry": construct in docs or declared is nodes,
            }
            yield construct, has


def generated_short_forms():
    """The nodes that the generator's conditions become, by their class, their operator and their reading."""
    rng, found = random.Random(1), defaultdict(list)
    made = [short.match_rule(rng, f"r{number}", "warning", in_job=number % 2) for number in range(600)]
    made += [rule(f"n{number}", check=short.FORMS[tree.NotFrom](rng)) for number in range(20)]
    each = short.FORMS[tree.FieldValues](rng, short.Place(("output",)))
    memory = {"kind": "Memory", "id": "seen", "tools": ["get"], "each": each}
    for linked in model_rules(*made, memory, rule(check={"expr": "tool in memory.seen"})):
        for node in (*tree.walk(linked.condition), *(memory.each for memory in linked.memories)):
            for construct in (type(node), getattr(node, "operator", None), getattr(node, "read_as", None)):
                found[construct].append(node)
    return found


def parts_of_short_forms():
    examples, page = generated_short_forms(), (ROOT / "docs/conditions.md").read_text(encoding="utf-8")
    docs = re.findall(r"`(\w+)", " ".join(line for line in page.splitlines() if line.startswith("|")))
    nodes = [kind for kind in get_args(tree.Expression) if kind in conditions.FORMS]
    for declared, meanings, generators in (
        (nodes, conditions.FORMS, short.FORMS),
        (OPERATORS, operators.OPERATORS, short.OPERATORS),
        (get_args(tree.ReadAs), readings.READINGS, short.READINGS),
    ):
        assert {*meanings, *generators} <= {*declared}
        for construct in declared:
            has = {
                "reference meaning": construct in meanings,
                "generator": construct in generators and examples[construct],
                "wording": all(map(describe_condition, examples[construct])),
                "doc entry": construct in docs or declared is nodes,
            }
            yield construct, has


def test_every_construct_has_a_reference_meaning_a_generator_wording_and_a_doc_entry():
    parts = [*parts_of_cel(), *parts_of_short_forms()]
    assert not [f"{construct} has no {part}" for construct, has in parts for part in has if not has[part]]
