"""Running z3. Its work is counted and never timed, so a question has the same answer on every machine.

z3 proposes facts for each text. If no text has them, it is told which conflict, and tries again.
"""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from functools import cache, lru_cache
from typing import Any

import z3

from rulesctl.analysis.automata import Effort
from rulesctl.analysis.branches import Way
from rulesctl.analysis.demands import Demand
from rulesctl.analysis.drafts import Draft
from rulesctl.analysis.encoding import Encoding
from rulesctl.analysis.formula import FALSE, TRUE, Term, all_of, negated
from rulesctl.analysis.short_forms import Entails
from rulesctl.analysis.text_facts import Fact, TextConflict, text_with
from rulesctl.analysis.texts import Text
from rulesctl.language.expressions import AllOf, AnyOf, Not

_WORK = 2_000_000  # z3's `rlimit`, for one check
_ALL_WORK = 6_000_000  # after which a question starts no more checks
_MOST_CHECKS = 400
_TEXT_MOVES = 150_000  # for one text
_ALL_TEXT_MOVES = 600_000


@lru_cache(maxsize=4096)
def _searched(held: tuple[Fact, ...], denied: tuple[Fact, ...]) -> tuple[str | TextConflict | None, int]:
    """The result of the search for a text, and the moves that it took.

    A question is charged those even for a cached result.
    """
    effort = Effort(_TEXT_MOVES)
    return text_with(held, denied, effort), _TEXT_MOVES - effort.left


class Solver:
    """Use it in a `with` block. z3 holds tens of MB for a question, which Python's collector would free too late."""

    def __init__(self, demands: Sequence[Demand], start: Draft | None, entails: Entails) -> None:
        self._demands, self.encoding = demands, Encoding(demands, start, entails)
        self._context = z3.Context()  # its own, so that no earlier question bears on this one
        self._solver = z3.SimpleSolver(ctx=self._context)
        self._solver.set(rlimit=_WORK)
        self._written = self._checks = 0
        self._model: Any = None
        self._moves_left, self._text_with = _ALL_TEXT_MOVES, cache(self._search)
        self._constant = cache(lambda name, sort: z3.Const(name, getattr(z3, f"{sort}Sort")(self._context)))
        self.found: dict[Text, str | None] = {}  # the texts of the last solution

    def __enter__(self) -> "Solver":
        return self

    def __exit__(self, *failure: object) -> None:
        del self._model, self._constant, self._solver, self._context

    def is_impossible(self) -> bool:
        return bool(self._check([]) == z3.unsat)

    def ways(self) -> Iterator[Way]:
        """The atoms that each solution relies on. Until the next is asked for, the solution can be read."""
        formula = self.encoding.formula
        wishes = sorted(dict.fromkeys(formula.wishes), key=lambda each: each[0])
        names = [formula.named(term) for _, term in wishes if term not in (TRUE, FALSE)]
        while self._check([]) == z3.sat and self._grant(list(dict.fromkeys(names))):
            way = list(dict.fromkeys(self._relied_on(self._demands)))
            yield way
            formula.require(negated(all_of(*map(self.encoding.term_of, way))))

    def _grant(self, wishes: list[Term]) -> bool:
        """Finds a solution. Where wishes conflict, the least important is given up."""
        while (result := self._check(wishes)) != z3.sat:
            if not wishes:
                return False
            core = {each.decl().name() for each in self._solver.unsat_core()} if result == z3.unsat else set()
            least = next((each for each in reversed(wishes) if each in core), None)
            wishes = [each for each in wishes if least and each != least]
        return True

    def _relied_on(self, demands: Sequence[Demand]) -> Iterator[Demand]:
        for demand in demands:
            if not isinstance(demand.condition, AllOf | AnyOf | Not):
                yield demand
            elif demand.is_choice:
                met = [each for each in demand.parts if self.holds(self.encoding.term_of(each))]
                yield from self._relied_on(met[:1])
            else:
                yield from self._relied_on(demand.parts)

    def _check(self, wishes: list[Term]) -> Any:
        formula = self.encoding.formula
        while self._checks < _MOST_CHECKS and self._spent() < _ALL_WORK:
            self._checks += 1
            if self._written < len(formula.lines):
                self._solver.from_string("".join(formula.lines[self._written :]))
                self._written = len(formula.lines)
            asts = (z3.Ast * len(wishes))(*(self._constant(each, "Bool").ast for each in wishes))
            result = z3.CheckSatResult(
                z3.Z3_solver_check_assumptions(self._context.ref(), self._solver.solver, len(wishes), asts)
            )
            if result != z3.sat:
                return result
            self._model = self._solver.model()
            if self._texts_exist():
                return result
        return z3.unknown

    def _spent(self) -> int:
        return int(self._solver.statistics().get_key_value("rlimit count")) if self._checks else 0

    def _texts_exist(self) -> bool:
        """Whether real texts have the facts that the solution proposes.

        A conflict is added for every text of the question.
        """
        self.found, conflicts, texts = {}, [], self.encoding.texts
        for text in (each for each in texts if each.facts and self.holds(each.exists)):
            held = tuple(fact for fact, term in text.facts.items() if self.holds(term))
            found = self._text_with(held, tuple(fact for fact in text.facts if fact not in held))
            if not isinstance(found, TextConflict):
                self.found[text] = found
            elif found not in conflicts:
                conflicts.append(found)
        for facts, denied in conflicts:
            for text in texts:
                if all(fact in text.facts for fact in (*facts, *denied)):
                    terms = [*(text.facts[each] for each in facts), *(negated(text.facts[each]) for each in denied)]
                    self.encoding.formula.require(negated(all_of(*terms)), text.exists)
        return not conflicts

    def _search(self, held: tuple[Fact, ...], denied: tuple[Fact, ...]) -> str | TextConflict | None:
        found, moves = _searched(held, denied) if self._moves_left > 0 else (None, 0)
        self._moves_left -= moves
        return found

    def holds(self, term: Term) -> bool:
        """Whether a variable, or its negation, is true in the last solution."""
        if term.startswith("(not "):
            return not self.holds(term[5:-1])
        return term == TRUE or (
            term != FALSE and z3.Z3_get_bool_value(self._context.ref(), self._value(term, "Bool").ast) == z3.Z3_L_TRUE
        )

    def number(self, name: Term, sort: str = "Real") -> Fraction:
        value = self._value(name, sort)
        return Fraction((value.approx(9) if z3.is_algebraic_value(value) else value).as_string())

    def _value(self, name: Term, sort: str) -> Any:
        return self._model.eval(self._constant(name, sort), model_completion=True)
