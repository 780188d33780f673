"""JSON text at the end of a path, which one tool takes as text and another as what it holds."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from rulesctl.language.comparisons import OPPOSITE_OF, Predicate, predicate
from rulesctl.language.expressions import Leaf
from rulesctl.language.markers import UNREADABLE
from rulesctl.language.paths import parse_path


class TwoWays(NamedTuple):
    """A value that a tool may take in two ways: as text, or as the JSON that the text holds."""

    as_text: Any
    held: Sequence[Any]  # never empty
    whole: bool  # no words stand beside the JSON


def each_way(values: Sequence[Any]) -> Sequence[Any]:
    """The values, with all that a TwoWays stands for in its place."""
    if TwoWays not in map(type, values):
        return values
    return [each for value in values for each in ((value.as_text, *value.held) if type(value) is TwoWays else (value,))]


def value_test(leaf: Leaf) -> Predicate:
    """What the leaf says about one of its reader's values. Where the two ways disagree, that is unknown.

    So neither way can satisfy an allow-list by itself. But a word that is found in the text is found, and what is
    demanded of every value is not demanded of the JSON that a longer text quotes.
    """
    holds = predicate(leaf.operator, leaf.values)
    if (leaf.kind != "word" and leaf.values) or parse_path(leaf.field).deep:
        return holds
    decisive = leaf.quantifier == "any"
    seeks_one = decisive != (leaf.operator in OPPOSITE_OF)

    def test(value: Any) -> bool | None:
        if type(value) is not TwoWays:
            return holds(value)
        as_text = holds(value.as_text)
        if as_text is decisive if seeks_one else not value.whole:
            return as_text
        truths = {None if each is UNREADABLE else holds(each) for each in value.held}
        as_held = decisive if decisive in truths else None if None in truths else not decisive
        return as_text if as_text is as_held else None

    return test
