"""The direction of a change to one rule, among all the other rules."""

from collections import defaultdict
from functools import cached_property

from rulesctl.diff.controls import classify_under
from rulesctl.diff.cover import Cover
from rulesctl.diff.directions import Classified
from rulesctl.diff.shared_totals import effects_on_sums
from rulesctl.diff.side_effects import Effects, explained
from rulesctl.language.reads import shared_totals
from rulesctl.model.rulebook import Rulebook
from rulesctl.model.rules import Rule


class WholePolicy:
    def __init__(self, old: Rulebook, new: Rulebook) -> None:
        """The rulebooks need hold only the changed rules and those that `related_files` finds."""
        self._books = old, new
        self.reached: dict[str, dict[str, None]] = defaultdict(dict)  # by rule, those whose results it may change

    @cached_property
    def _active(self) -> list[list[Rule]]:
        return [
            list(map(book.linker().link, (rule for rule in book.rules if rule.status == "active")))
            for book in self._books
        ]

    @cached_property
    def _effects(self) -> Effects:
        return Effects(self._active[0], self._active[1], self._books[1].policy)

    @cached_property
    def _cover(self) -> Cover:
        return Cover(self._active[1], self._books[1].policy)

    def classify(self, old: Rule | None, new: Rule | None) -> Classified:
        """The direction of a change to a linked rule, with its effects on the others."""
        direction, witnesses, reason = own = classify_under(old, new, (self._books[0].policy, self._books[1].policy))
        rule = new or old
        shares = any(shared_totals(each.condition) for each in (old, new) if each)
        effects = list(effects_on_sums(old, new, self._active[0])) if shares else []
        if rule is None or (direction == "equivalent" and not effects):
            return own
        effects += self._effects.of(old, new)
        self.reached[rule.id] |= dict.fromkeys(effect.rule.id for effect in effects)
        reasons = [reason]
        if direction == "equivalent":
            return Classified("unknown", (), explained(effects))
        if direction == "tightens":
            reasons.append(explained(effects))
            direction = "unknown" if any(effect.may_loosen for effect in effects) else direction
        elif old:
            reasons += [self._cover.words(old, new, each) for each in witnesses if each.direction == "loosens"]
        return Classified(direction, witnesses, " ".join(filter(None, reasons)))
