"""Demands on some or all of the values in a field or list, without quantifiers in the formula.

Each demand that some value be so gets a member of its own, and each demand on all values is made of every member.
If a step meets the demands, then a few of its values do so too, and they can stand as the members.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from rulesctl.analysis.formula import FALSE, Formula, Term, all_of, any_of, negated

Test = Callable[[Any], Term]
_MOST_PAIRS = 20_000  # of a member and a demand, in one question. Leaving the rest out only loses proofs


class Member(NamedTuple):
    exists: Term
    value: Any


class Group:
    def __init__(self, formula: Formula, new_value: Callable[[Term], Any]) -> None:
        self._formula, self._new_value = formula, new_value
        self.has_any = formula.variable()
        self.members: list[Member] = []
        self.demands: list[tuple[Term, Test]] = []
        self.wider: list[Group] = []  # those that have all of its values too
        self._single, self._new_single = FALSE, new_value

    def is_single(self, when: Term, new_value: Callable[[Term], Any]) -> None:
        """Says that under the condition `when` the group has just one value, which is known by other means."""
        self._single, self._new_single = self._formula.named(when), new_value
        self._add(self._single, new_value)

    def _add(self, exists: Term, new_value: Callable[[Term], Any]) -> Member:
        self._formula.require(self.has_any, exists)
        self.members.append(Member(exists, new_value(exists)))
        return self.members[-1]

    def some(self, test: Test) -> Term:
        members = [self._add(self._formula.variable(), self._new_value)]
        if self._single != FALSE:
            self._formula.require(negated(members[0].exists), self._single)
            members.append(self._add(self._single, self._new_single))
        return any_of(*(all_of(exists, test(value)) for exists, value in members))

    def every(self, test: Test) -> Term:
        """A term that demands the test of every value. It holds where there are no values."""
        self.demands.append((holds := self._formula.variable(), test))
        return holds


def bind_members(formula: Formula, groups: dict[Any, Group], rounds: int = 3) -> None:
    """Makes each demand on all values of each member. That can add groups and members, for loops inside loops."""
    done: set[tuple[int, int, Term]] = set()
    for _ in range(rounds):
        for number, group in enumerate(list(groups.values())):
            demands = [each for owner in (group, *group.wider) for each in owner.demands]
            for at, (exists, value) in enumerate(list(group.members)):
                for holds, test in demands:
                    if len(done) == _MOST_PAIRS:
                        return
                    if (number, at, holds) not in done:
                        done.add((number, at, holds))
                        formula.require(test(value), all_of(holds, exists))
