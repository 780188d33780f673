"""Which of several changes, to a rule and to the Values and Memories that it uses, gave it its new direction."""

from collections.abc import Callable, Iterable
from itertools import pairwise

from rulesctl.diff.changes import MAY_LOOSEN
from rulesctl.diff.directions import Classified
from rulesctl.model.definitions import Definition, Memory, Value
from rulesctl.model.linking import Linker
from rulesctl.model.rulebook import Rulebook
from rulesctl.model.rules import Rule

ITSELF = "the rule itself"  # as a cause, beside the names of Values and Memories


def shares(
    rules: tuple[Rule | None, Rule | None],
    books: tuple[Rulebook, Rulebook],
    classify: Callable[[Rule | None, Rule | None], Classified],
) -> dict[str, Classified]:
    """What each change does to one rule: by the name of a changed Value or Memory, or ITSELF. Pairs are old and new.

    Several changes are made one after another, so that if the rule loosens, at least one of them is said to.
    """
    old, new = rules
    was, now = books[0].names_behind(old), books[1].names_behind(new)
    causes = sorted(name for name in was.keys() & now.keys() if was[name] != now[name])
    if old == new and not causes:
        return {}
    state = now | was
    versions = [_linked(old, state.values())]
    for name in causes:
        state[name] = now[name]
        versions.append(_linked(old, state.values()))
    if old != new:
        causes.append(ITSELF)
        versions.append(_linked(new, state.values()))
    whole = classify(versions[0], versions[-1])
    if len(causes) == 1 or whole.direction == "equivalent":
        return dict.fromkeys(causes, whole)
    return {
        cause: _share(classify(*pair), whole, [each for each in causes if each != cause])
        for cause, pair in zip(causes, pairwise(versions), strict=True)
    }


def _share(step: Classified, whole: Classified, others: list[str]) -> Classified:
    if step.direction == "equivalent":
        return step
    if step.direction in MAY_LOOSEN and whole.direction not in MAY_LOOSEN:
        step = whole
    # A version in between is in no commit, so only the whole change's witnesses can be tried by a reviewer.
    shown = {each.direction for each in step.witnesses}
    witnesses = tuple(each for each in whole.witnesses if each.direction in shown)
    return Classified(step.direction, witnesses, f"{step.reason} Also changed: {', '.join(others)}.".strip())


def _linked(rule: Rule | None, definitions: Iterable[Definition | None]) -> Rule | None:
    values = [each for each in definitions if isinstance(each, Value)]
    return rule and Linker(values, [each for each in definitions if isinstance(each, Memory)]).link(rule)
