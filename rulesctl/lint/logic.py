"""Checks on how comparisons combine: what can never hold, what always does, and what `not` hides."""

from collections.abc import Iterator

from rulesctl.language.expressions import (
    AllOf,
    Always,
    AnyOf,
    Call,
    Condition,
    Count,
    Earlier,
    Leaf,
    Not,
    Required,
    Total,
    atoms,
    short_form,
    walk,
)
from rulesctl.language.paths import show_path
from rulesctl.language.reads import fields_of
from rulesctl.language.wording import describe_condition
from rulesctl.lint import places
from rulesctl.lint.catalogue import Catalogue
from rulesctl.lint.conflicts import Wanted, is_plainly_possible, never, related, smallest, subject_of
from rulesctl.lint.definitions import Definitions
from rulesctl.lint.plain_forms import as_leaf
from rulesctl.lint.reads import selects_several
from rulesctl.model.rules import Rule
from rulesctl.source.document import Document
from rulesctl.source.expressions import UNREAD
from rulesctl.source.problems import Problem

_ORDERS = ("==", "!=", "<", "<=", ">", ">=")


def _never_alone(node: Condition, holds: bool) -> bool:
    wanted = (Wanted(node, holds),)
    return not is_plainly_possible(wanted) and never(wanted)


def check_logic(document: Document, rule: Rule, catalogue: Catalogue, definitions: Definitions) -> Iterator[Problem]:
    if document.kind == "Guardrail":
        nodes = document.places
        if len(nodes) > 1 and len({getattr(node, "field", None) for node, _ in nodes}) < len(nodes):
            yield from _combination(document, rule, catalogue, definitions, rule.condition)
        return
    for node, at in document.places:
        if isinstance(node, AllOf | AnyOf):
            yield from _combination(document, rule, catalogue, definitions, node)
        elif isinstance(node, Count | Total) and not node.values:
            continue  # each step works them out
        elif isinstance(node, Count | Total) and _never_alone(node, True):
            message = f"It can never be that {describe_condition(node)}."
            fix = "A count is a whole number, from 0 up."
            yield document.problem("matches-nothing", message, fix, *places.value_place(document, node))
        elif isinstance(node, Count | Total) and _never_alone(node, False):
            message, place = f"It is always so that {describe_condition(node)}.", places.value_place(document, node)
            fix = "For at least one, write `greaterThan: 0`."
            yield document.problem("matches-everything", message, fix, *place, severity="warning")
        elif isinstance(node, Not) and isinstance(node.part, Always):
            fix = "To switch a rule off, write `status: inactive`."
            yield document.problem("matches-nothing", "The opposite of `always` never holds.", fix, *at)
        elif type(node) is Call and node.function in _ORDERS and node.arguments[0] == node.arguments[1]:
            yield from _self_comparison(document, node)
    for leaf in _negated(rule.condition, False) if any(type(node) is Not for node, _ in document.places) else ():
        if selects_several(leaf, rule, catalogue) and "quantifier" not in places.written(document, leaf):
            message = (
                f"`{show_path(leaf.field)}` can give several values, and under `not` a single one that fits"
                " lets all the others through."
            )
            fix = "Add `quantifier: every` to demand it of each value, or `quantifier: any` if one is enough."
            yield document.problem("not-several", message, fix, *places.field_place(document, leaf), severity="warning")


def _negated(node: Condition, negated: bool) -> Iterator[Leaf]:
    node = short_form(node) or node
    if isinstance(node, Not):
        yield from _negated(node.part, not negated)
    elif isinstance(node, AllOf | AnyOf):
        yield from (leaf for part in node.parts for leaf in _negated(part, negated))
    elif isinstance(node, Count | Earlier) and node.where:
        yield from _negated(node.where, False)
    elif isinstance(node, Leaf) and negated:
        yield node


def _self_comparison(document: Document, node: Call) -> Iterator[Problem]:
    said, fix = describe_condition(node), "Both sides are the same. Name the other field on one of them."
    if fields_of(node) and _never_alone(node, True):
        yield places.problem_at(document, node, ("matches-nothing", "error", f"It can never be that {said}.", fix))
    elif fields_of(node) and _never_alone(node, False):
        yield places.problem_at(document, node, ("matches-everything", "warning", f"It is always so that {said}.", fix))


def _combination(
    document: Document, rule: Rule, catalogue: Catalogue, definitions: Definitions, node: Condition
) -> Iterator[Problem]:
    """Reports an `all` that never holds, or an `any` that always does. Both ask whether the parts' truths conflict."""
    is_all = isinstance(node, AllOf)
    written = [each for each in _demands(node, is_all) if not document.problems or _was_read(each.part)]
    for group in related(written):
        sources = [written[at].part for at in group]
        wanted = [Wanted(_plain(written[at].part, rule, definitions), written[at].holds) for at in group]
        if is_plainly_possible(wanted) or not never(tuple(wanted), one_value=True, present=not is_all):
            continue
        if any(_never_alone(*each) for each in wanted):
            continue  # it is reported where it stands
        kept = smallest(wanted, present=not is_all)
        sources, wanted = [sources[at] for at in kept], [wanted[at] for at in kept]
        said = [describe_condition(part if holds == is_all else Not(part)) for part, holds in wanted[:5]]
        # An expression compares one value, and a list would leave it unknown.
        is_single = any(not short_form(atom) for source in sources for atom in atoms(source))
        leaves = [atom for part, _ in wanted for atom in atoms(part) if isinstance(atom, Leaf | Count)]
        if not is_all:
            is_plain = all(each.quantifier == "any" for each in leaves) and not all(holds for _, holds in wanted)
            if is_plain or never(tuple(wanted)):
                message = f"Whatever the {'value' if subject_of(wanted[0].part) else 'step'}, {' or '.join(said)}."
                fix = "Write `all` for a range. For none of several values, give one `doesNot` operator a list."
                fix = "Write `&&` for a range, and for none of several values." if is_single else fix
                if not all(subject_of(part) for part, _ in wanted):
                    fix = "One of these holds for every step. Change one of them, or remove the choice."
                yield places.problem_at(document, sources[-1], ("matches-everything", "warning", message, fix))
            continue
        several = not is_single and not never(tuple(wanted)) and _has_several(leaves, rule, catalogue)
        if several is not True:
            message = f"It can never be that {' and '.join(said)}"
            message += "." if several is False else ", unless the field holds a list."
            fix = "All of these must hold at once. For either of them, use `any` in a Rule, or two guardrails."
            fix = "All of these must hold at once. For either of them, write `||`." if is_single else fix
            yield places.problem_at(
                document, sources[-1], ("contradiction", "warning" if several is None else "error", message, fix)
            )


def _demands(node: Condition, holds: bool) -> Iterator[Wanted]:
    """The truths that parts must have, if the node is to have this one."""
    if isinstance(node, Not):
        yield from _demands(node.part, not holds)
    elif isinstance(node, AllOf | AnyOf) and (isinstance(node, AllOf) == holds or len(node.parts) == 1):
        yield from (demand for part in node.parts for demand in _demands(part, holds))
    elif isinstance(node, Required):
        yield from _demands(node.form, holds)
    else:
        yield Wanted(node, holds)


def _was_read(node: Condition) -> bool:
    return not any(each is UNREAD for each in walk(node))


def _plain(node: Condition, rule: Rule, definitions: Definitions) -> Condition:
    """The condition with its Values written out, and as a short form if it has one."""
    if isinstance(node, Leaf):
        return node
    linked = definitions.with_values(node, rule.scope)
    return as_leaf(linked) or linked


def _has_several(nodes: list[Leaf | Count], rule: Rule, catalogue: Catalogue) -> bool | None:
    """Whether a step can meet the demands after all, with a different value for each. None if nothing tells."""
    found = [selects_several(node, rule, catalogue) for node in nodes]
    if any(found):
        return True
    # Only an input that is itself a list could give two counts for one key.
    unsure = (node for node, several in zip(nodes, found, strict=True) if several is None)
    return None if any(isinstance(node, Leaf) or node.field.count(".") > 1 for node in unsure) else False
