"""Reasoning over three-valued conditions: the ways in which a set of demands might be met.

A way is dropped only when no step can take it. So if none is left, that is a proof; those that are left tell the
search for a witness what to build. An atom that is no plain short form is opaque: it may be true, false or unknown,
and all that is known of it is that it agrees with itself.
"""

from collections.abc import Iterator, Sequence
from functools import lru_cache

from msgspec.structs import replace

from rulesctl.analysis.demands import Demand, impossible
from rulesctl.language.expressions import AllOf, AnyOf, Condition, Count, Leaf, Not, Required, Total, short_form
from rulesctl.language.paths import KNOWN, parse_path
from rulesctl.model.rules import Phase

_EFFORT = 150_000  # demands looked at in one question; what is still open then stays open


def at_checkpoint(condition: Condition, phase: Phase) -> Condition:
    """The same condition, with the roots that depend on the phase resolved."""
    match condition:
        case AllOf(parts) | AnyOf(parts):
            return type(condition)(tuple(at_checkpoint(part, phase) for part in parts))
        case Not(part):
            return Not(at_checkpoint(part, phase))
        case Required(form):
            return Required(at_checkpoint(form, phase))
        case Leaf(field, quantifier="any") if field == KNOWN and phase == "after":
            return AnyOf((replace(condition, field="input"), replace(condition, field="output")))
        case Leaf(field) | Count(field):
            return replace(condition, field=field_at(field, phase))
    return condition


def field_at(field: str, phase: Phase) -> str:
    root = parse_path(field).root
    if root == "payload" or (root == KNOWN and phase == "before"):
        return ("input" if phase == "before" else "output") + field.removeprefix(root)
    return field


@lru_cache(maxsize=4096)
def entails(narrow: Condition, wide: Condition, strict: bool = False) -> bool:
    """Whether `wide` is not false wherever `narrow` is not or, if `strict`, is true wherever `narrow` is."""
    return next(ways([Demand(narrow, True, strict), Demand(wide, False, not strict)]), None) is None


def ways(demands: Sequence[Demand]) -> Iterator[list[Demand]]:
    """Lists of demands on atoms, each enough to meet the given demands. There are none only if no step can."""
    effort = 0

    def take(known: dict[Demand, None], more: Sequence[Demand]) -> dict[Demand, None] | None:
        nonlocal effort
        effort += len(known) + 20
        added = [each for demand in more for each in _implied(demand) if each not in known]
        known = known | dict.fromkeys(added)
        if any(isinstance(each.condition, Required) for each in added):
            added += _where_present(known)
            known = dict.fromkeys([*_where_present(known), *known])  # first, since a call is built from them
        closed = any(_is_opposed(each, known) for each in added) or impossible(_on_atoms(known), entails)
        return None if closed else known

    stack = [take({}, demands)]
    while stack:
        if (known := stack.pop()) is None:
            continue
        narrowed: list[list[Demand]] = []
        # The widest choice comes first: it is the one that the many small ones of the other version answer.
        for parts in sorted(_open_choices(known), key=len, reverse=True):
            if effort < _EFFORT and all(narrowed):
                narrowed.append([part for part in parts if not _is_opposed(part, known) and take(known, [part])])
        if not narrowed:
            yield _on_atoms(_guessed(known))
        elif not all(narrowed):
            continue
        elif forced := [parts[0] for parts in narrowed if len(parts) == 1]:
            stack.append(take(known, forced))
        else:
            stack += [take(known, [part]) for part in reversed(narrowed[0])]


def _where_present(known: dict[Demand, None]) -> list[Demand]:
    """If a form with `ifAbsent: fire` is known, its fields are there, and so all such forms on them are plain ones."""
    required = {each: _presence(each.condition) for each in known if isinstance(each.condition, Required)}
    present = {fields for each, fields in required.items() if each.strict}
    return [each._replace(condition=each.condition.form) for each, fields in required.items() if fields in present]


def _presence(node: Required) -> Condition:
    """Equal for two forms that are absent on the same steps."""
    form = short_form(node) or node
    return replace(form, values=()) if isinstance(form, Leaf | Count | Total) else form


def _open_choices(known: dict[Demand, None]) -> list[list[Demand]]:
    return [parts for parts in map(_options, known) if parts and not any(part in known for part in parts)]


def _guessed(known: dict[Demand, None]) -> dict[Demand, None]:
    """Settles the choices that there was no effort left to reason about."""
    while choices := _open_choices(known):
        picked = [next((part for part in parts if not _is_opposed(part, known)), parts[0]) for parts in choices]
        known = known | dict.fromkeys(each for part in picked for each in _implied(part))
    return known


def _is_opposed(demand: Demand, known: dict[Demand, None]) -> bool:
    return any(Demand(demand.condition, not demand.truth, strict) in known for strict in {True, not demand.strict})


def _options(demand: Demand) -> list[Demand]:
    """The parts of which one is enough."""
    if isinstance(demand.condition, AnyOf if demand.truth else AllOf):
        return [demand._replace(condition=part) for part in demand.condition.parts]
    return []


def _implied(demand: Demand) -> Iterator[Demand]:
    yield demand
    if isinstance(demand.condition, Not):
        yield from _implied(Demand(demand.condition.part, not demand.truth, demand.strict))
    elif isinstance(demand.condition, AllOf if demand.truth else AnyOf):
        for part in demand.condition.parts:
            yield from _implied(demand._replace(condition=part))


def _on_atoms(known: dict[Demand, None]) -> list[Demand]:
    return [demand for demand in known if not isinstance(demand.condition, AllOf | AnyOf | Not)]
