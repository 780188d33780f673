"""The short forms that compare a step's own fields, as tests of a step."""

from collections.abc import Callable
from typing import Any

from msgspec.structs import replace

from rulesctl.engine.readers import reader_for
from rulesctl.engine.selection import select
from rulesctl.engine.step import Step, Test, Truth
from rulesctl.engine.two_ways import value_test
from rulesctl.language.comparisons import holds_between, predicate
from rulesctl.language.expressions import Count, Earlier, FieldValues, Leaf, Total
from rulesctl.language.markers import ABSENT, UNREADABLE
from rulesctl.language.paths import parse_path, show_path
from rulesctl.language.reads import own_fields
from rulesctl.language.values import Unknown
from rulesctl.model.tool_names import matches_any


def _quantified(read: Callable[[Step, Any], Any], holds: Callable[[Any], Truth], quantifier: str) -> Test:
    decisive = quantifier == "any"

    def quantified(step: Step, item: Any) -> Truth:
        values = read(step, item)
        result: Truth = not decisive if values else False
        for value in values:
            truth = None if value is UNREADABLE else holds(value)
            if truth is decisive:
                return decisive
            if truth is None:
                result = None
        return result

    return quantified


def leaf_test(leaf: Leaf) -> Test:
    return _quantified(reader_for(leaf), value_test(leaf), leaf.quantifier)


def count_test(count: Count, where: Test | None) -> Test:
    path, holds = parse_path(count.field), predicate(count.operator, count.values)

    def size(node: Any, step: Step) -> Any:
        """The least and the most that the count can be."""
        elements = step.open(node)
        if elements is None or elements is ABSENT:
            return 0, 0
        if type(elements) is not list:
            return UNREADABLE
        if where is None:
            return len(elements), len(elements)
        truths = [where(step, element) for element in elements]
        return truths.count(True), len(truths) - truths.count(False)

    return _quantified(
        lambda step, item: [size(node, step) for node in select(path, step, item)],
        lambda bounds: holds_between(holds, count.values, bounds[0], bounds[1], whole=True),
        count.quantifier,
    )


def with_held_texts(form: Leaf | Count | Total, step: Step) -> Leaf | None:
    """The comparison with the texts of the JSON lists among its computed values too, or None if there are none."""
    if not isinstance(form, Leaf) or form.operator == "matchesRegex":
        return None
    opened = [step.open(value) for value in form.values if type(value) is str and "[" in value]
    held = [text for each in opened if type(each) is list for text in each if type(text) is str]
    step.spend(len(held))
    return replace(form, values=(*form.values, *held)) if held else None


def require_fields(form: Leaf | Count | Earlier | Total, step: Step, item: Any) -> None:
    """Raises Unknown if the step lacks a field that the short form names, in any one element on the way."""
    for field in own_fields(form):
        if isinstance(form, Total) and field not in form.same and not _has_amount(form, step):
            continue
        is_absent = any(node is ABSENT or node is None for node in select(parse_path(field), step, item))
        if is_absent or (isinstance(form, Leaf) and not reader_for(form)(step, item)):
            raise Unknown(f"{show_path(field)} is absent")


def require_values(values: FieldValues, step: Step, item: Any) -> None:
    """As `require_fields`, for a field that is read as text."""
    require_fields(Leaf(values.field, "word", "equals", read_as=values.read_as), step, item)


def _has_amount(total: Total, step: Step) -> bool:
    """Only a total's own calls have one, and one from the output only after the call."""
    return matches_any(step.tool, total.tools) and (total.phase, step.phase) != ("after", "before")
