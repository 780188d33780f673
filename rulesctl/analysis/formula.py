"""A question in SMT-LIB, the solver's language. No text of a rule is written into it: only numbers and our names."""

from collections.abc import Hashable
from fractions import Fraction

Term = str
TRUE, FALSE = "true", "false"
# What a witness should be like, the most important first.
ORDINARY, PLAIN, NEAT = range(3)


def all_of(*terms: Term) -> Term:
    kept = [each for each in terms if each != TRUE]
    return FALSE if FALSE in kept else f"(and {' '.join(kept)})" if kept[1:] else kept[0] if kept else TRUE


def any_of(*terms: Term) -> Term:
    kept = [each for each in terms if each != FALSE]
    return TRUE if TRUE in kept else f"(or {' '.join(kept)})" if kept[1:] else kept[0] if kept else FALSE


def negated(term: Term) -> Term:
    return {TRUE: FALSE, FALSE: TRUE}.get(term) or f"(not {term})"


def numeral(number: int | Fraction) -> Term:
    size = f"{abs(number.numerator)}.0"
    size = size if number.denominator == 1 else f"(/ {size} {number.denominator}.0)"
    return f"(- {size})" if number < 0 else size


class Truth:
    """A condition's three values, as two terms. It is unknown where neither holds."""

    def __init__(self, true: Term, false: Term | None = None) -> None:
        self.true, self.false = true, negated(true) if false is None else false

    def meets(self, truth: bool, strict: bool) -> Term:
        same, other = (self.true, self.false) if truth else (self.false, self.true)
        return same if strict else negated(other)

    def opposite(self) -> "Truth":
        return Truth(self.false, self.true)

    def given(self, known: Term) -> "Truth":
        """This truth where `known` holds, and unknown elsewhere."""
        return Truth(all_of(known, self.true), all_of(known, self.false))


class Formula:
    def __init__(self) -> None:
        self.lines: list[str] = []
        self.wishes: list[tuple[int, Term]] = []
        self._names: dict[Hashable, Term] = {}

    def variable(self, sort: str = "Bool", key: Hashable = None) -> Term:
        """A new variable, or the one that was made for this key before."""
        if key is None or (name := self._names.get(key)) is None:
            name = self._names[key] = f"v{len(self.lines)}"
            self.lines.append(f"(declare-const {name} {sort})")
        return name

    def named(self, term: Term, sort: str = "Bool") -> Term:
        """A variable that stands for the term, so that using it twice does not write it twice."""
        if not term.startswith("("):
            return term
        if term not in self._names:
            self.require(f"(= {self.variable(sort, term)} {term})")
        return self._names[term]

    def require(self, term: Term, when: Term = TRUE) -> None:
        if term != TRUE and when != FALSE:
            self.lines.append(f"(assert {any_of(negated(when), term)})")

    def wish(self, rank: int, term: Term) -> None:
        """Asks for the term to hold if it can, so that the example call reads well. It has no part in a proof."""
        self.wishes.append((rank, term))
