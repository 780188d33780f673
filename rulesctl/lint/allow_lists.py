"""Allow-lists that a call can pass by leaving the field out."""

from collections.abc import Iterator

from rulesctl.language.comparisons import OPERATORS
from rulesctl.language.expressions import AllOf, AnyOf, Computed, Condition, Has, Leaf, Not, atoms, find, short_form
from rulesctl.language.paths import parse_path, show_path
from rulesctl.lint import places
from rulesctl.lint.catalogue import Catalogue, Spots, entered, follow
from rulesctl.lint.reads import setting_of
from rulesctl.model.rules import Rule
from rulesctl.source.document import Document
from rulesctl.source.problems import Problem


def check_allow_lists(document: Document, rule: Rule, catalogue: Catalogue) -> Iterator[Problem]:
    if rule.edits:
        return
    for leaf in _allow_lists(rule.condition, negated=False):
        path = parse_path(leaf.field)
        keys = tuple(key for key in path.keys if isinstance(key, str))
        if keys != path.keys or "ifAbsent" in places.written(document, leaf) or _asks_for(rule.condition, keys):
            continue
        for tool in catalogue.covered_by(rule):
            if _is_optional(setting_of(rule, catalogue, (tool,)).root(path.root), keys):
                message = (
                    f"`{show_path(leaf.field)}` of `{tool.name}` is optional, and a call without it passes this list."
                )
                fix = "Add `ifAbsent: fire`, or `ifAbsent: pass` if that is meant."
                yield document.problem(
                    "optional-field", message, fix, *places.field_place(document, leaf), severity="warning"
                )
                break


def _allow_lists(node: Condition, negated: bool) -> Iterator[Leaf]:
    """The allow-lists in a condition.

    One written with `not` or `ifAbsent: fire` already fires on an absent field, and is left out.
    """
    node = node.form if isinstance(node, Computed) else node
    if isinstance(node, Not):
        yield from _allow_lists(node.part, not negated)
    elif isinstance(node, AllOf | AnyOf):
        yield from (leaf for part in node.parts for leaf in _allow_lists(part, negated))
    elif (
        isinstance(node, Leaf) and not negated and OPERATORS[node.operator].opposite and OPERATORS[node.operator].kinds
    ):
        yield node


def _asks_for(condition: Condition, keys: tuple[str, ...]) -> bool:
    """Whether the condition itself tests for the field's absence."""
    leaves = [leaf for atom in atoms(condition) if isinstance(leaf := short_form(atom), Leaf)]
    asked = [parse_path(leaf.field).keys for leaf in leaves if not OPERATORS[leaf.operator].kinds]
    return any(keys[: len(each)] == each for each in asked) or any(each.field in keys for each in find(condition, Has))


def _is_optional(spots: Spots, keys: tuple[str, ...]) -> bool:
    """Whether the schema makes the field optional.

    One with no `required` list, such as an inferred one, does not say.
    """
    if not follow(spots, keys).spots:
        return False
    for key in keys:
        for spot in entered(spots):
            shape = spot.shape
            is_unlisted = key in shape.fields and key not in (shape.required or ())
            if is_unlisted and (shape.required is not None or spot.at(shape.fields[key]).shape.has_default):
                return True
        spots = follow(spots, (key,)).spots
    return False
