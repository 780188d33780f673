"""Checks on how comparisons combine: what can never hold, what always does, and what `not` hides."""

from collections import defaultdict
from collections.abc import Hashable, Iterator

from rulesctl.analysis.claims import claim_of, contradictory, domain_of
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
    short_form,
)
from rulesctl.language.paths import show_path
from rulesctl.language.wording import describe_condition
from rulesctl.lint import places
from rulesctl.lint.catalogue import Catalogue
from rulesctl.lint.definitions import Definitions
from rulesctl.lint.plain_forms import as_leaf
from rulesctl.lint.reads import selects_several
from rulesctl.model.rules import Rule
from rulesctl.source.document import Document
from rulesctl.source.problems import Problem

Comparison = Leaf | Count | Total
_Wanted = list[tuple[Comparison, bool]]


def _impossible(wanted: _Wanted) -> bool:
    """True only if no value gives each comparison its truth. They all read one subject, as one kind."""
    return contradictory(domain_of(wanted[0][0]), tuple(claim_of(*each) for each in wanted))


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
        elif isinstance(node, Count | Total) and _impossible([(node, True)]):
            message = f"It can never be that {describe_condition(node)}."
            fix = "A count is a whole number, from 0 up."
            yield document.problem("matches-nothing", message, fix, *places.value_place(document, node))
        elif isinstance(node, Count | Total) and _impossible([(node, False)]):
            message, place = f"It is always so that {describe_condition(node)}.", places.value_place(document, node)
            fix = "For at least one, write `greaterThan: 0`."
            yield document.problem("matches-everything", message, fix, *place, severity="warning")
        elif isinstance(node, Not) and isinstance(node.part, Always):
            fix = "To switch a rule off, write `status: inactive`."
            yield document.problem("matches-nothing", "The opposite of `always` never holds.", fix, *at)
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


def _combination(
    document: Document, rule: Rule, catalogue: Catalogue, definitions: Definitions, node: Condition
) -> Iterator[Problem]:
    """An `any` always holds if its parts can't all fail, so both are one question."""
    is_all = isinstance(node, AllOf)
    by_subject: dict[Hashable, _Wanted] = defaultdict(list)
    sources: dict[int, Condition] = {}  # what each comparison was written as
    for source, holds in _demands(node, is_all):
        if part := as_leaf(definitions.with_values(source, rule.scope)) if isinstance(source, Call) else source:
            by_subject[_subject(part)].append((part, holds))
            sources[id(part)] = source
    for wanted in by_subject.values():
        if len(wanted) < 2 or not _impossible(wanted) or any(_impossible([each]) for each in wanted):
            continue
        said = [describe_condition(part if holds == is_all else Not(part)) for part, holds in wanted[:5]]
        # An expression compares one value, and a list would leave it unknown.
        last, is_single = sources[id(wanted[-1][0])], any(sources[id(part)] is not part for part, _ in wanted)
        of_any = all(getattr(part, "quantifier", "any") == "any" for part, _ in wanted)
        if not is_all and of_any and not all(holds for _, holds in wanted):
            message = f"Whatever the value, {' or '.join(said)}."
            fix = "Write `all` for a range. For none of several values, give one `doesNot` operator a list."
            fix = "Write `&&` for a range, and for none of several values." if is_single else fix
            yield places.problem_at(document, last, ("matches-everything", "warning", message, fix))
        elif is_all and (several := not is_single and _can_differ(wanted, rule, catalogue)) is not True:
            message = f"It can never be that {' and '.join(said)}"
            message += "." if several is False else ", unless the field holds a list."
            fix = "All of these must hold at once. For either of them, use `any` in a Rule, or two guardrails."
            fix = "All of these must hold at once. For either of them, write `||`." if is_single else fix
            yield places.problem_at(
                document, last, ("contradiction", "warning" if several is None else "error", message, fix)
            )


def _demands(node: Condition, holds: bool) -> Iterator[tuple[Comparison | Call, bool]]:
    """The truths that comparisons must have, if the node is to have this one."""
    if isinstance(node, Not):
        yield from _demands(node.part, not holds)
    elif isinstance(node, AllOf | AnyOf) and (isinstance(node, AllOf) == holds or len(node.parts) == 1):
        yield from (demand for part in node.parts for demand in _demands(part, holds))
    elif isinstance(node, Required):
        yield from _demands(node.form, holds)
    elif isinstance(node, Leaf | Count | Total | Call):
        yield node, holds


def _subject(node: Comparison) -> Hashable:
    if isinstance(node, Total):
        return node.tools, node.of, node.same
    if isinstance(node, Count):
        return node.field, node.where
    return node.field, node.kind, node.read_as, bool(node.values)


def _can_differ(wanted: _Wanted, rule: Rule, catalogue: Catalogue) -> bool | None:
    """Whether the step can meet the demands after all, with a different value for each or with none."""
    first = wanted[0][0]
    if isinstance(first, Total):
        return False
    if isinstance(first, Leaf) and not any(holds for _, holds in wanted):
        return True
    needing_one = sum(holds == (getattr(node, "quantifier", "") == "any") for node, holds in wanted)
    if needing_one <= 1:
        return False
    several = selects_several(first, rule, catalogue)
    # Only an input that is itself a list could give two counts for one key.
    return False if several is None and isinstance(first, Count) and first.field.count(".") < 2 else several
