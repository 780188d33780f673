"""The values of expressions in a formula.

A value is a list of cases, one for each type that it may have. At most one holds, and where none does it is unknown.
What is not understood here is a symbol: it may have any value of its types, and agrees with itself.
"""

from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta
from fractions import Fraction
from typing import Any, NamedTuple

from rulesctl.analysis.formula import NEAT, ORDINARY, TRUE, Formula, Term, Truth, all_of, any_of, negated, numeral
from rulesctl.analysis.texts import Text
from rulesctl.language import numbers
from rulesctl.language.markers import ABSENT
from rulesctl.language.times import EPOCH
from rulesctl.language.values import Type, Unknown, type_of

SUNDAY = datetime(2026, 1, 4, 12, tzinfo=UTC)  # a witness's time, where any will do
JSON_TYPES: tuple[Type, ...] = ("number", "text", "bool", "list", "map", "null", "any")  # `any`: infinity and NaN
ALL_TYPES: tuple[Type, ...] = (*JSON_TYPES, "time", "duration")
# Each is a real number: true is 1, and times are in seconds.
SCALARS: tuple[Type, ...] = ("number", "bool", "time", "duration")
_SPELLS_NUMBER = r"\A-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][+-]?[0-9]+)?\z"


class Case(NamedTuple):
    guard: Term
    type: Type
    term: Term = ""  # of a scalar
    constant: Any = ABSENT
    symbol: "Symbol | None" = None


Value = list[Case]


class Symbol:
    def __init__(self, formula: Formula, texts: list[Text], types: Iterable[Type]) -> None:
        self.types, self._formula = tuple(types), formula
        self.kind, self.number = formula.variable("Int"), formula.variable("Real")
        self.spells_number = formula.variable()  # as text; `number` is then that number
        self.is_read_as_number = False
        self.rank = formula.variable("Real")  # its place among all texts, in their order
        self.text = Text(formula, texts, self.is_a("text"))
        self.known = formula.named(any_of(*map(self.is_a, self.types)))
        formula.require(f"(or (= {self.number} 0.0) (= {self.number} 1.0))", self.is_a("bool"))
        formula.wish(ORDINARY, self.known)
        formula.wish(ORDINARY, negated(any_of(self.is_a("any"), self.is_a("null"))))
        formula.wish(NEAT, f"(is_int {self.number})")
        formula.wish(NEAT, f"(>= {self.number} 0.0)")

    def is_a(self, kind: Type) -> Term:
        return f"(= {self.kind} {ALL_TYPES.index(kind)})" if kind in self.types else "false"

    def cases(self) -> Value:
        return [Case(self.is_a(kind), kind, self.number, symbol=self) for kind in self.types]

    def as_number(self) -> Term:
        """A term that is true if the symbol is a text that spells its `number`."""
        spelt = all_of(self.is_a("text"), self.spells_number)
        if not self.is_read_as_number:
            self.is_read_as_number = True
            self._formula.require(self.text.has("pattern", [_SPELLS_NUMBER]), spelt)
            self._formula.wish(ORDINARY, negated(spelt))
        return spelt


def constant(value: Any, guard: Term = TRUE) -> Case:
    kind = type_of(type(value))
    if kind not in SCALARS:
        return Case(guard, kind, constant=value)
    span = value - EPOCH if kind == "time" else value
    number = (
        Fraction(span // timedelta(microseconds=1), 10**6) if kind in ("time", "duration") else numbers.exact(value)
    )
    return Case(guard, kind, numeral(number), value)


def as_number(case: Case) -> Iterator[Case]:
    """The case as a number, where it is one or spells one."""
    if case.type == "number":
        yield case
    elif case.type == "text" and case.symbol:
        yield Case(all_of(case.guard, case.symbol.as_number()), "number", case.symbol.number)
    elif case.type == "text":
        try:
            yield constant(numbers.from_text(case.constant), case.guard)
        except Unknown:
            return


def when(guard: Term, value: Iterable[Case]) -> Value:
    return [each._replace(guard=both) for each in value if (both := all_of(guard, each.guard)) != "false"]


def as_value(truth: Truth) -> Value:
    return [constant(True, truth.true), constant(False, truth.false)]


def as_truth(value: Value) -> Truth:
    def gives(wanted: bool) -> Iterator[Term]:
        for case in value:
            if case.type == "bool" and case.constant in (ABSENT, wanted):
                yield all_of(case.guard, f"(= {case.term} {int(wanted)}.0)" if case.constant is ABSENT else TRUE)

    return Truth(any_of(*gives(True)), any_of(*gives(False)))
