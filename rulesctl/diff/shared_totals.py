"""How a change to one rule alters the sums that others read.

A job adds to a shared total only if one of its own rules has that total, even a shadow.
"""

from collections.abc import Iterator, Sequence

from rulesctl.diff.side_effects import Effect
from rulesctl.language.expressions import Not, Total, find
from rulesctl.language.reads import shared_totals
from rulesctl.model.rules import Rule


def effects_on_sums(old: Rule | None, new: Rule | None, readers: Sequence[Rule]) -> Iterator[Effect]:
    """The effects of a change to one rule on the shared totals that others read.

    `readers` are the active rules of the old version.
    """
    for rule, other, is_lost in ((old, new, True), (new, old, False)):
        for total in _kept_by(rule):
            if rule is None or _keeps_it_there(other, total, rule):
                continue
            for reader in readers:
                is_near = total.across == "workspace" or len({*reader.scope[:1], *rule.scope[:1]}) < 2
                if is_near and _has(reader, total) and not _keeps_it_there(reader, total, rule):
                    words = f"{'Fewer' if is_lost else 'More'} jobs may add to the total that {{}} reads."
                    yield Effect(reader, words, is_lost or not _is_a_cap(reader))


def _kept_by(rule: Rule | None) -> list[Total]:
    return shared_totals(rule.condition) if rule and rule.status in ("active", "shadow") else []


def _has(rule: Rule | None, total: Total) -> bool:
    return any(each.summed == total.summed for each in _kept_by(rule))


def _keeps_it_there(keeper: Rule | None, total: Total, rule: Rule) -> bool:
    """Whether every job that has the rule gets the total from `keeper` as well."""
    return bool(keeper and _has(keeper, total) and keeper.applies_in(rule.scope) and keeper.for_evals >= rule.for_evals)


def _is_a_cap(rule: Rule) -> bool:
    """Whether the rule is plainly a cap: larger sums can only make it fire more often."""
    upward = all(each.operator.startswith("greaterThan") for each in shared_totals(rule.condition))
    return upward and not find(rule.condition, Not)
