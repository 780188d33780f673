"""Texts in a formula. To the solver each is a set of facts, and `text_facts` checks the sets that it proposes."""

from collections import defaultdict
from collections.abc import Iterable

from rulesctl.analysis.formula import FALSE, PLAIN, Formula, Term, Truth, all_of, any_of, negated
from rulesctl.analysis.pattern_syntax import alternatives
from rulesctl.analysis.text_facts import DISGUISED, Fact


class Text:
    def __init__(self, formula: Formula, texts: list["Text"], exists: Term) -> None:
        """The new text adds itself to `texts`, the list of all the question's texts."""
        self._formula, self._texts, self.exists = formula, texts, formula.named(exists)
        self.facts: dict[Fact, Term] = {}
        self.unveiled: Text | None = None
        texts.append(self)

    def has(self, test: str, values: Iterable[str]) -> Term:
        fact = Fact(test, tuple(dict.fromkeys(values)))
        if fact.values and fact not in self.facts:
            self.facts[fact] = self._formula.variable()
        return self.facts.get(fact, FALSE)

    def compared(self, operator: str, values: Iterable[str]) -> Truth:
        """What a short form's operator says of it. A pattern must give one answer with and without disguises."""
        if operator != "matchesRegex":
            return Truth(self.has(operator, values))
        disguised = self.has(*DISGUISED)
        if self.unveiled is None:
            self.unveiled = Text(self._formula, self._texts, all_of(self.exists, disguised))
            self._formula.wish(PLAIN, negated(disguised))
        pairs = [[each.has("pattern", alternatives(value)) for each in (self, self.unveiled)] for value in values]
        for written, unveiled in pairs:
            self._formula.require(f"(= {written} {unveiled})", negated(disguised))
        found = any_of(*(all_of(*pair) for pair in pairs))
        return Truth(found, negated(any_of(*(each for pair in pairs for each in pair))))


def split_lists(formula: Formula, texts: list[Text]) -> None:
    """Splits lists into blocks of values that are in the same lists, so that length costs the solver nothing."""
    for text in texts:
        for fact, term in text.facts.items() if text.unveiled else ():
            if text.unveiled and fact.test == "contains" and all(map(str.isascii, fact.values)):
                formula.require(term, all_of(text.unveiled.exists, text.unveiled.has(*fact)))
    lists = list(dict.fromkeys(fact for text in texts for fact in text.facts))
    owners: dict[tuple[str, str], list[int]] = defaultdict(list)
    for at, fact in enumerate(lists):
        for value in fact.values:
            owners[fact.test, value].append(at)
    alike: dict[tuple[int, ...], list[str]] = defaultdict(list)
    for (_, value), positions in owners.items():
        alike[tuple(positions)].append(value)
    blocks: dict[Fact, list[Fact]] = defaultdict(list)
    for members, values in alike.items():
        for at in members:
            blocks[lists[at]].append(Fact(lists[at].test, tuple(values)))
    for text in texts:
        for fact in [each for each in text.facts if blocks[each] != [each]]:
            term = text.facts.pop(fact)
            formula.require(f"(= {term} {any_of(*(text.has(*block) for block in blocks[fact]))})")
