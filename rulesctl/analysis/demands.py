"""Demands on atoms, and when no step can meet them all. "Can't tell" is always answered with False."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from rulesctl.analysis.claims import Claim, claim_of, contradictory, domain_of, ruled_out
from rulesctl.analysis.reach import globs_within, keys_within
from rulesctl.language.expressions import Always, Condition, Count, Earlier, Leaf, Total
from rulesctl.language.paths import RESULT, Wildcard, parse_path

Entails = Callable[[Condition, Condition, bool], bool]
_UPWARD, _DOWNWARD = ("greaterThan", "greaterThanOrEqual"), ("lessThan", "lessThanOrEqual")


class Demand(NamedTuple):
    """The condition has this truth or, unless `strict`, is unknown. A rule fires on (True, not strict)."""

    condition: Any
    truth: bool
    strict: bool


def impossible(demands: Sequence[Demand], entails: Entails) -> bool:
    groups: dict[Any, list[Demand]] = defaultdict(list)  # by the values that they are about
    for demand in demands:
        match atom := demand.condition:
            case Always() if not demand.truth:
                return True
            case Leaf():
                groups[parse_path(atom.field), domain_of(atom), atom.read_as].append(demand)
            case Count():
                groups[parse_path(atom.field), "count", atom.where].append(demand)
            case Total():
                groups[atom.summed].append(demand)
    broad = [each for each in demands if isinstance(each.condition, Leaf) and _is_broad(each)]
    if any(_no_values(group, broad) for group in groups.values()):
        return True
    others = [each for each in demands if isinstance(each.condition, Count | Earlier | Total)]
    return any(
        _follows(held.condition, failed.condition, not failed.strict, entails)
        or (held.strict and _follows(held.condition, failed.condition, True, entails))
        for held in others
        for failed in others
        if held.truth and not failed.truth and (held.strict or failed.strict)
    )


def _is_universal(demand: Demand) -> bool:
    """Whether it binds every value, rather than asking for one."""
    return isinstance(demand.condition, Total) or (demand.condition.quantifier == "every") == demand.truth


def _is_broad(demand: Demand) -> bool:
    """Whether it may bind the values of other leaves too."""
    leaf = demand.condition
    return _is_universal(demand) and ("*" in leaf.field or domain_of(leaf) == "empty")


def _no_values(group: list[Demand], broad: list[Demand]) -> bool:
    atom = group[0].condition
    domain = domain_of(atom)
    may_be_none = isinstance(atom, Leaf) and (domain != "empty" or parse_path(atom.field).deep)
    if may_be_none and not any(demand.truth for demand in group):
        return False  # an absent field meets them all
    binding = [(claim_of(each.condition, each.truth), each.strict) for each in group if _is_universal(each)]
    if isinstance(atom, Leaf) and domain != "empty":
        binding += [(claim, each.strict) for each in broad if (claim := _inherited(atom, each))]
    sought = [[(claim_of(each.condition, each.truth), each.strict)] for each in group if not _is_universal(each)]
    for claims in (binding + one for one in sought or [[]]):
        sure = tuple(claim for claim, strict in claims if strict)
        unsure = tuple(claim for claim, strict in claims if not strict)
        # An unreadable value meets every unsure claim, and a count or total that is known only as a range
        # may meet each at another point.
        together = [unsure] if isinstance(atom, Leaf) or not unsure else [(claim,) for claim in unsure]
        if sure and any(ruled_out(domain, sure, some) for some in together):
            return True
    return False


def _inherited(leaf: Leaf, demand: Demand) -> Claim | None:
    """What a demand on all the values of another leaf says about the values of this one."""
    other, claim = demand.condition, claim_of(demand.condition, demand.truth)
    path, wide = parse_path(leaf.field), parse_path(other.field)
    if domain_of(other) == "empty":
        only_empty = demand.strict and claim.holds and path == wide and leaf.kind == "word" and leaf.read_as is None
        return Claim("equals", ("",), True) if only_empty else None
    alike = (leaf.kind, leaf.read_as, path.root, path.deep) == (other.kind, other.read_as, wide.root, wide.deep)
    wildcards = any(isinstance(key, Wildcard) for key in wide.keys)
    alike = alike and path.rows <= wide.rows
    return claim if alike and wildcards and path.root != RESULT and keys_within(path.keys, wide.keys) else None


def _follows(narrow: Condition, wide: Condition, strict: bool, entails: Entails) -> bool:
    """As `entails`, for two atoms that look at different elements or calls."""
    if isinstance(narrow, Earlier) and isinstance(wide, Earlier):
        same, fewer = set(narrow.same), set(wide.same)
        if wide.latest:
            alike = narrow.latest and set(narrow.tools) == set(wide.tools) and same == fewer
        else:
            # One more `same` field, or `latest`, is one more way to be unknown.
            alike = globs_within(narrow.tools, wide.tools) and (
                fewer <= same if strict else fewer == same and not (narrow.latest and wide.where)
            )
        return alike and entails(narrow.where or Always(), wide.where or Always(), strict)
    if isinstance(narrow, Count) and isinstance(wide, Count):
        if parse_path(narrow.field) != parse_path(wide.field) or (narrow.quantifier, wide.quantifier) == (
            "any",
            "every",
        ):
            return False
        few, many = narrow.where or Always(), wide.where or Always()
        # The least that a count can be grows with the true elements, and the most with those that are not false.
        upward = _bound_follows(narrow, wide, _UPWARD) and entails(few, many, strict)
        return upward or (_bound_follows(narrow, wide, _DOWNWARD) and entails(many, few, not strict))
    if isinstance(narrow, Total) and isinstance(wide, Total):
        # A shared sum holds the calls of jobs whose rules have that very total, so no other bounds it.
        alike = narrow.summed[1:] == wide.summed[1:] and globs_within(narrow.tools, wide.tools)
        alike = alike and (narrow.across == "job" or narrow.summed == wide.summed)
        return alike and not strict and _bound_follows(narrow, wide, _UPWARD)
    return False


def _bound_follows(narrow: Count | Total, wide: Count | Total, operators: tuple[str, ...]) -> bool:
    both = narrow.operator in operators and wide.operator in operators
    return both and contradictory(domain_of(narrow), (claim_of(narrow, True), claim_of(wide, False)))
