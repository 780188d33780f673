"""The direction of a change to one rule, in every job that the policy permits."""

from msgspec.structs import replace

from rulesctl.diff.changes import Direction, Witness, combined
from rulesctl.diff.directions import Classified, classify
from rulesctl.model.decisions import result_of
from rulesctl.model.rules import Rule
from rulesctl.model.settings import SITUATIONS, Controls, Policy


def classify_under(old: Rule | None, new: Rule | None, policies: tuple[Policy, Policy]) -> Classified:
    """As `classify`, under each choice of controls that changes what either version does."""
    rules, defaults = [rule for rule in (old, new) if rule], policies[1].defaults
    distinct: dict[object, Controls] = {}
    for controls in policies[1].permitted_controls():
        distinct.setdefault(_ranking(rules, controls), controls)
    directions: set[Direction] = set()
    witnesses: dict[Direction, Witness] = {}
    reasons: list[str] = []
    for controls in distinct.values():
        chosen = Policy(controls)
        found = classify(old, new, (policies[0] if controls == defaults else chosen, chosen))
        if directions and combined(directions | {found.direction}) == combined(directions):
            continue
        directions.add(found.direction)
        where = "" if controls == defaults else f"where a job chooses {_choices(controls, defaults)}"
        for witness in found.witnesses:
            witnesses.setdefault(witness.direction, replace(witness, now=f"{witness.now} {where}".strip()))
        reasons += [f"{found.reason.removesuffix('.')} {where}." if where else found.reason] if found.reason else []
    return Classified(combined(directions), tuple(witnesses.values()), " ".join(reasons))


def _ranking(rules: list[Rule], controls: Controls) -> object:
    """A key that is equal for two choices of controls only if the versions compare alike under both."""
    if len({(rule.severity, rule.rejects, rule.judged) for rule in rules}) == 1:
        return None
    violations = [result_of(rule, "violation").would_call_for(controls) for rule in rules]
    return (*violations, any(rule.judged for rule in rules) and controls.controller_failure)


def _choices(controls: Controls, defaults: Controls) -> str:
    differing = [name for name, key in SITUATIONS.items() if getattr(controls, key) != getattr(defaults, key)]
    return " and ".join(f"{getattr(controls, SITUATIONS[name])} for {name}" for name in differing)
