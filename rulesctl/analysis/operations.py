"""What the solver knows of the operators and functions, for one case of each argument.

Each gives the result's cases, or None where it knows nothing. A function that is not here is opaque.
"""

from collections.abc import Callable, Sequence
from itertools import product
from typing import Any

from rulesctl.analysis.formula import FALSE, PLAIN, TRUE, Formula, Term, Truth, all_of, any_of, negated
from rulesctl.analysis.terms import SCALARS, Case, Value, as_number, as_value, constant, when
from rulesctl.language import numbers
from rulesctl.language.functions import FUNCTIONS
from rulesctl.language.markers import ABSENT
from rulesctl.language.patterns import check_pattern

_MOST_PRODUCTS = 6  # of two unknown numbers, in one question. The solver's work on more is not well bounded
_MOST_ENTRIES = 200  # of a table
_TEXT_TESTS = {"contains": "has", "startsWith": "startsWith", "endsWith": "endsWith", "matches": "matchesRegex"}
_ORDERS = ("<", "<=", ">", ">=")


def _truncated(term: Term) -> Term:
    return f"(to_real (ite (< {term} 0.0) (- (to_int (- {term}))) (to_int {term})))"


_OF_ONE_NUMBER: dict[str, Callable[[Term], Term]] = {
    "-_": lambda each: f"(- {each})",
    "double": lambda each: each,
    "int": _truncated,
    "math.abs": lambda each: f"(ite (< {each} 0.0) (- {each}) {each})",
    "math.round": lambda each: _truncated(f"(+ {each} (ite (< {each} 0.0) (- 0.5) 0.5))"),
}


class Operations:
    def __init__(self, formula: Formula) -> None:
        self._formula = formula
        self._products: set[object] = set()
        self.compared: list[tuple[Any, Any]] = []  # the pairs of symbols that are compared as texts

    def apply(self, name: str, cases: Sequence[Case]) -> Value | None:
        first, last = cases[0], cases[-1]
        if name == "==":
            return None if (truth := self._equal(first, last)) is None else as_value(truth)
        if name == "in" and last.constant is not ABSENT and last.type in ("list", "map"):
            return None if (truth := self._among(first, last.constant)) is None else as_value(truth)
        if name == "_[_]" and type(first.constant) is dict:
            return self._entry(first.constant, last)
        if name in _ORDERS and first.type == last.type == "text":
            return self._text_order(name, first, last)
        if name in _TEXT_TESTS and first.type == last.type == "text":
            return self._text_test(name, first, last)
        if name in ("math.least", "math.greatest") and len(cases) == 2:
            order = "<" if name == "math.least" else ">"
            return [
                Case(all_of(a.guard, b.guard), "number", f"(ite ({order} {a.term} {b.term}) {a.term} {b.term})")
                for a, b in product(*map(as_number, cases))
            ]
        if name in _OF_ONE_NUMBER and (first.type == "number" or name not in ("int", "double")):
            return [Case(each.guard, "number", _OF_ONE_NUMBER[name](each.term)) for each in as_number(first)]
        if name in (*_ORDERS, "+", "-", "*", "/", "%"):
            return self._arithmetic(name, first, last)
        return None

    def _arithmetic(self, name: str, one: Case, other: Case) -> Value | None:
        if not (fitting := FUNCTIONS[name].fitting((one.type, other.type))):
            return []
        if {one.type, other.type} == {"number", "text"}:
            pair = next(product(as_number(one), as_number(other)), None)
            found = self._arithmetic(name, *pair) if pair else []
            return when(all_of(*(each.guard for each in pair)), found) if pair and found else found
        if one.type not in SCALARS or other.type not in SCALARS:
            return None
        term = f"({name} {one.term} {other.term})"
        if name in _ORDERS:
            return as_value(Truth(term))
        if name in "*/%" and other.constant is ABSENT and (name != "*" or one.constant is ABSENT):
            if name == "%" or len(self._products | {term}) > _MOST_PRODUCTS:
                return None
            self._products.add(term)
        if name == "%":
            term = f"(- {one.term} (* {other.term} {_truncated(f'(/ {one.term} {other.term})')}))"
        return [Case(f"(distinct {other.term} 0.0)" if name in "/%" else TRUE, fitting[0].result, term)]

    def _equal(self, one: Case, other: Case) -> Truth | None:
        types = {one.type, other.type}
        if "null" in types:
            return Truth(TRUE if len(types) == 1 else FALSE)
        if types == {"number", "text"}:
            pair = next(product(as_number(one), as_number(other)), None)
            if not pair:
                return Truth(FALSE, FALSE)
            return Truth(f"(= {pair[0].term} {pair[1].term})").given(all_of(pair[0].guard, pair[1].guard))
        if len(types) > 1:
            return Truth(FALSE, FALSE)
        if one.type in SCALARS:
            return Truth(f"(= {one.term} {other.term})")
        if one.type != "text":
            return None
        if not (one.symbol and other.symbol):
            return self._among(one, [other.constant]) if one.symbol else self._among(other, [one.constant])
        self.compared.append((one.symbol, other.symbol))
        same = f"(= {one.symbol.rank} {other.symbol.rank})"
        listed = self._formula.variable(key=("one lists the other", frozenset((one.symbol, other.symbol))))
        self._formula.wish(PLAIN, negated(listed))
        return Truth(same, all_of(negated(same), negated(listed)))

    def _among(self, case: Case, elements: Any) -> Truth | None:
        if type(elements) is dict:
            if not _has_plain_keys(elements):
                return None
            if case.type != "text":
                return Truth(FALSE, FALSE)
        texts = [each for each in elements if type(each) is str] if case.type == "text" else []
        if texts and (not case.symbol or any("[" in each for each in texts)):
            return None
        rest = [each for each in elements if not texts or type(each) is not str]
        truths = [self._equal(case, constant(each)) for each in rest]
        if texts and case.symbol:
            found, listed = (case.symbol.text.has(test, texts) for test in ("equals", "lists"))
            self._formula.wish(PLAIN, negated(listed))
            truths.append(Truth(found, negated(any_of(found, listed))))
        if len(known := [each for each in truths if each]) < len(truths):
            return None
        return Truth(any_of(*(each.true for each in known)), all_of(*(each.false for each in known)))

    def _entry(self, table: dict[Any, Any], key: Case) -> Value | None:
        if len(table) > _MOST_ENTRIES or not _has_plain_keys(table) or (key.type == "text" and not key.symbol):
            return None
        if key.type != "text" or not key.symbol:
            return []
        tests = [key.symbol.text.has("equals", [name]) for name in table]
        self._formula.require(f"((_ at-most 1) {' '.join(tests)})", key.symbol.is_a("text"))
        return [constant(value, test) for test, value in zip(tests, table.values(), strict=True)]

    def _text_order(self, name: str, one: Case, other: Case) -> Value | None:
        """The result of ordering two texts. It is unknown where they spell amounts, which have another order."""
        if not (one.symbol and other.symbol):
            return None
        symbols = one.symbol, other.symbol
        self._formula.wish(PLAIN, negated(all_of(*(each.is_a("text") for each in symbols))))
        as_text = f"({name} {one.symbol.rank} {other.symbol.rank})"
        amounts = " ".join(self._formula.variable("Real", ("amount", each)) for each in symbols)
        self._formula.require(f"(= {amounts})", f"(= {one.symbol.rank} {other.symbol.rank})")
        are_amounts = self._formula.variable(key=("amounts", frozenset(symbols)))
        return as_value(Truth(as_text).given(any_of(negated(are_amounts), f"(= {as_text} ({name} {amounts}))")))

    def _text_test(self, name: str, text: Case, value: Case) -> Value | None:
        if not text.symbol or value.constant is ABSENT:
            return None
        if name == "matches":
            try:
                check_pattern(value.constant)
            except ValueError:
                return []
        return as_value(text.symbol.text.compared(_TEXT_TESTS[name], [value.constant]))


def _has_plain_keys(table: dict[Any, Any]) -> bool:
    """Whether each key of the table is found only by exactly its own text."""
    return bool(table) and all(type(key) is str and numbers.loosely_spelt(key) is None for key in table)
