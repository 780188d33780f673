"""`total` and `earlier` in a formula."""

from collections.abc import Sequence
from fractions import Fraction
from itertools import permutations
from typing import NamedTuple

from msgspec.structs import replace

from rulesctl.analysis.drafts import Draft
from rulesctl.analysis.formula import Formula, Term, Truth, all_of, any_of, negated, numeral
from rulesctl.analysis.reach import globs_within
from rulesctl.analysis.short_forms import MOST_RELATED, ORDERS, Entails, ShortForms, Subject, compared, in_range
from rulesctl.language.comparisons import OPPOSITE_OF
from rulesctl.language.expressions import Always, Earlier, Total
from rulesctl.language.paths import parse_path
from rulesctl.model.tool_names import matches_any


class _Sum(NamedTuple):
    """The least and the most that a total can be, under any of the call's `same` values."""

    known: Term
    low: Term
    high: Term


class LookBacks:
    def __init__(self, formula: Formula, forms: ShortForms, start: Draft | None) -> None:
        self._formula, self._forms, self._start = formula, forms, start
        self._sums: dict[Total, _Sum] = {}
        self.earlier: dict[Earlier, Truth] = {}

    def total(self, total: Total, bounds: Sequence[Term] | None = None) -> Truth:
        bounds = [numeral(Fraction(str(each))) for each in total.values] if bounds is None else bounds
        known, low, high = self._sum(
            replace(total, operator="equals", values=(), tools=_sorted(total.tools), same=_sorted(total.same))
        )
        if total.operator in ORDERS:
            return in_range(total.operator, low, high, bounds, whole=False).given(known)
        # Under several `same` values the sums may lie on both sides of a number, and none on it.
        equal, differs = (
            in_range("equals", low, high, bounds, whole=False),
            self._formula.variable(key=("differs", replace(total, operator="equals"), *bounds)),
        )
        self._formula.require(differs, equal.false)
        self._formula.require(negated(any_of(*(compared("equals", each, bounds) for each in (low, high)))), differs)
        listed = [all_of(*(compared("equals", each, bounds) for each in (low, high)))]
        is_one = self._formula.variable(key=("equals", replace(total, operator="equals"), *bounds))
        self._formula.require(is_one, equal.true)
        self._formula.require(listed[0] if len(bounds) > 1 else equal.true, is_one)
        truth = Truth(is_one, differs).given(known)
        return truth.opposite() if total.operator in OPPOSITE_OF else truth

    def _sum(self, total: Total) -> _Sum:
        if total not in self._sums:
            formula, start = self._formula, self._start
            known, low, high = self._sums[total] = _Sum(*map(formula.variable, ("Bool", "Real", "Real")))
            formula.require(f"(and (<= {low} {high}) (<= 0.0 {high}))")
            if not total.of:
                formula.require(f"(and (<= 0.0 {low}) (is_int {low}) (is_int {high}))")
            if start and start.phase == total.phase and matches_any(start.tool, total.tools):
                formula.require(self._has_own_share(total, low, high), known)
        return self._sums[total]

    def _has_own_share(self, total: Total, low: Term, high: Term) -> Term:
        if not total.of:
            return f"(<= 1.0 {low})"
        amounts = self._forms.values_of(Subject(parse_path(total.of), "number"))
        return amounts.every(lambda item: all_of(item.readable, f"(<= {item.content} {high})"))

    def relate(self, entails: Entails) -> None:
        require = self._formula.require
        for narrow, wide in permutations(list(self._sums)[: 4 * MOST_RELATED], 2):
            # A shared sum holds the calls of jobs whose rules have that very total, so no other bounds it.
            if (
                narrow.across == "job"
                and replace(narrow, tools=wide.tools) == wide
                and globs_within(narrow.tools, wide.tools)
            ):
                few, many = self._sums[narrow], self._sums[wide]
                require(all_of(few.known, f"(<= {few.high} {many.high})"), many.known)
                if not narrow.of:
                    require(f"(<= {few.low} {many.low})", many.known)
        for one, other in permutations(list(self.earlier)[:MOST_RELATED], 2):
            for strict in (True, False):
                if _follows(one, other, strict, entails):
                    require(self.earlier[other].meets(True, strict), self.earlier[one].meets(True, strict))


def _sorted(names: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(sorted(set(names)))


def _follows(narrow: Earlier, wide: Earlier, strict: bool, entails: Entails) -> bool:
    """Whether `wide` is true wherever `narrow` is or, unless `strict`, not false wherever `narrow` is not."""
    if replace(narrow, tools=wide.tools, same=wide.same, where=wide.where, latest=wide.latest) != wide:
        return False  # they differ in a way that is not known here
    same, fewer = set(narrow.same), set(wide.same)
    if wide.latest:
        alike = narrow.latest and set(narrow.tools) == set(wide.tools) and same == fewer
    else:
        # One more `same` field, or `latest`, is one more way to be unknown.
        alike = globs_within(narrow.tools, wide.tools) and (
            fewer <= same if strict else fewer == same and not (narrow.latest and wide.where)
        )
    return alike and entails(narrow.where or Always(), wide.where or Always(), strict)
