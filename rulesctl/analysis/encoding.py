"""Demands as one formula.

Every step that meets them solves it, so a formula with no solution proves that no step does.

A condition that is not known here is opaque: it may be true, false or unknown, and agrees with itself.
"""

from collections.abc import Sequence
from itertools import permutations
from typing import Any

from msgspec.structs import replace

from rulesctl.analysis.branches import has_more_sources
from rulesctl.analysis.demands import Demand
from rulesctl.analysis.drafts import Draft
from rulesctl.analysis.expressions import Expressions, normal
from rulesctl.analysis.formula import FALSE, ORDINARY, TRUE, Formula, Term, Truth, all_of, any_of, negated
from rulesctl.analysis.look_backs import LookBacks
from rulesctl.analysis.quantifiers import Group, bind_members
from rulesctl.analysis.short_forms import MOST_RELATED, ORDERS, Entails, ShortForms, subject_of
from rulesctl.analysis.terms import as_number, as_truth
from rulesctl.analysis.texts import Text, split_lists
from rulesctl.language import expressions as tree
from rulesctl.language.comparisons import OPPOSITE_OF
from rulesctl.language.expressions import Computed, Condition, Count, Earlier, Leaf, Required, Total
from rulesctl.language.numbers import SAFE_FLOAT

_KNOWN = {*ORDERS, "equals", "contains", "startsWith", "endsWith", "matchesRegex", "isEmpty"}


class Encoding:
    def __init__(self, demands: Sequence[Demand], start: Draft | None, entails: Entails) -> None:
        self.formula = formula = Formula()
        self.texts: list[Text] = []
        self.groups: dict[Any, Group] = {}
        self._truths: dict[Condition, Truth] = {}
        self._terms: dict[Demand, Term] = {}
        self._normal: dict[Condition, Condition] = {}
        fields: set[Condition] = {
            node for each in demands for node in tree.find(self._normalised(each.condition), tree.Select)
        }
        self.expressions = Expressions(formula, self.texts, self.groups, self._meets, start.tool if start else None)
        self._forms = ShortForms(formula, self.texts, self.groups, self.expressions, fields)
        self._look_backs = LookBacks(formula, self._forms, start)
        for demand in demands:
            formula.require(self.term_of(demand))
        self._look_backs.relate(entails)
        self._forms.relate()
        self._relate_searches()
        bind_members(formula, self.groups)
        self._forms.finish(entails)
        split_lists(formula, self.texts)

    def term_of(self, demand: Demand) -> Term:
        """A term that is true in any solution that relies on the demand."""
        return self._meets(demand._replace(condition=self._normalised(demand.condition)))

    def _relate_searches(self) -> None:
        """A value that is in one of some sources is in one of more."""
        searches = [each for each in self._truths if isinstance(each, tree.NotFrom)][: 4 * MOST_RELATED]
        for more, fewer in permutations(searches, 2):
            if has_more_sources(more, fewer):
                narrow, wide = (as_truth(self.expressions.value(each)) for each in (more, fewer))
                self.formula.require(wide.true, narrow.true)
                self.formula.require(narrow.false, wide.false)

    def _normalised(self, condition: Condition) -> Condition:
        if condition not in self._normal:
            self._normal[condition] = tree.rewrite(condition, normal)
        return self._normal[condition]

    def _meets(self, demand: Demand) -> Term:
        """The term for a demand.

        The formula says what follows when that term is true, and nothing of when it is false.
        """
        if demand not in self._terms:
            term = self._terms[demand] = self._truth(demand.condition).meets(demand.truth, demand.strict)
            self.formula.require(self._meaning(demand), term)
        return self._terms[demand]

    def _truth(self, condition: Condition) -> Truth:
        if condition not in self._truths:
            truth = self._truths[condition] = Truth(self.formula.variable(), self.formula.variable())
            self.formula.require(negated(all_of(truth.true, truth.false)))
        return self._truths[condition]

    def _meaning(self, demand: Demand) -> Term:
        condition, truth, strict = demand
        match condition:
            case tree.Always():
                return TRUE if truth else FALSE
            case tree.AllOf() | tree.AnyOf() | tree.Not():
                return (any_of if demand.is_choice else all_of)(*map(self._meets, demand.parts))
            case Leaf() | Count() | Total() if OPPOSITE_OF.get(condition.operator, condition.operator) not in _KNOWN:
                return TRUE  # nothing is claimed of it
            case Leaf() | Count() | Total() if any(
                not isinstance(each, str) and not abs(each) < SAFE_FLOAT for each in condition.values
            ):
                return TRUE  # so large a float is one number to a short form, and another to an expression
            case Leaf() | Count() | Total():
                return self._comparison(demand)
            case Earlier():
                self._look_backs.earlier[condition] = self._truth(condition)
                return TRUE
            case Required(form):
                return _given(self._presence(form), self._meets(demand._replace(condition=form)), strict)
            case Computed(form, operand) if form.operator in ORDERS:
                return self._computed(demand._replace(condition=form), operand)
            case tree.Loop("all" | "exists"):
                return self.expressions.loop(demand)
        return as_truth(self.expressions.value(condition)).meets(truth, strict)

    def _comparison(self, demand: Demand, bounds: Sequence[Term] | None = None) -> Term:
        if isinstance(demand.condition, Total):
            return self._look_backs.total(demand.condition, bounds).meets(demand.truth, demand.strict)
        return (self._forms.leaf if isinstance(demand.condition, Leaf) else self._forms.count)(demand, bounds)

    def _computed(self, demand: Demand, operand: Condition) -> Term:
        """The term for a comparison whose values come from an expression.

        Of a list of bounds, only the nearest counts.
        """
        formula, form = self.formula, demand.condition
        if isinstance(form, Leaf) and form.read_as:
            return TRUE
        known = formula.variable(key=("gives numbers", operand))
        bound = formula.variable("Real", ("nearest", operand, ORDERS[form.operator][0]))
        for case in self.expressions.value(operand):
            for number in as_number(case):
                formula.require(all_of(known, f"(= {bound} {self._forms.rounded(number.term)})"), number.guard)
        formula.require(self.expressions.is_a(operand, "number", "text", "list", "map"), known)
        formula.wish(ORDINARY, self.expressions.is_a(operand, "number"))
        form = replace(form, kind="number") if isinstance(form, Leaf) else form
        return _given(known, self._comparison(demand._replace(condition=form), [bound]), demand.strict)

    def _presence(self, form: Condition) -> Term:
        """Whether the step has the fields that a short form names."""
        if isinstance(form, Computed) and form.form.operator in ORDERS:
            form = replace(form.form, kind="number") if isinstance(form.form, Leaf) else form.form
        if not isinstance(form, Leaf):
            key = replace(form, operator="equals", values=()) if isinstance(form, Count | Total) else form
            return self.formula.variable(
                key=("present", replace(key, where=None) if isinstance(key, Count | Earlier) else key)
            )
        subject = subject_of(form)
        present = self.formula.variable(key=("present", subject))
        self.formula.require(self._forms.values_of(subject).some(lambda item: TRUE), present)
        if subject.reading != "empty":
            self.formula.require(present, self._forms.single.get(subject, FALSE))
        return present


def _given(known: Term, met: Term, strict: bool) -> Term:
    """The term for a demand on a condition that is unknown unless `known` holds."""
    return all_of(known, met) if strict else any_of(negated(known), met)
