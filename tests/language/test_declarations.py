"""Nothing can be added to the language by halves."""

import re
from typing import get_args

from rulesctl.language import expressions as tree
from rulesctl.language.functions import FUNCTIONS
from rulesctl.language.macros import MACROS
from rulesctl.language.wording import describe_condition
from tests.language import generated, reference
from tests.language.generated import LETS, Generator
from tests.language.support import parsed
from tests.support import ROOT

SHORT_FORMS = {
    tree.Always, tree.Leaf, tree.Count, tree.Earlier, tree.Total, tree.Computed, tree.Required, tree.FieldValues
}  # fmt: skip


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


def test_every_construct_has_a_reference_meaning_a_generator_wording_and_a_doc_entry():
    generator, docs, lacking = Generator(1, mistakes=0), documented(), []
    nodes = [kind for kind in get_args(tree.Expression) if kind not in SHORT_FORMS]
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
            lacking += [f"{construct} has no {part}" for part, is_there in has.items() if not is_there]
    assert not lacking
