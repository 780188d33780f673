"""Which Values and Memories a rule uses, and which of several changes gave it its new direction."""

from collections.abc import Callable, Iterable
from itertools import pairwise

from rulesctl.diff.changes import MAY_LOOSEN
from rulesctl.diff.directions import Classified
from rulesctl.language.expressions import Recall, ValueOf, walk
from rulesctl.model.definitions import Definition, Memory, Value
from rulesctl.model.linking import Linker
from rulesctl.model.rulebook import Rulebook
from rulesctl.model.rules import Rule

Definitions = dict[str, Definition]  # by the name that expressions know each by
ITSELF = "the rule itself"  # as a cause, beside those names


def name_of(definition: Definition) -> str:
    return f"{'values' if isinstance(definition, Value) else 'memory'}.{definition.id}"


def definitions_of(rulebook: Rulebook) -> Definitions:
    listed: tuple[Definition, ...] = (*rulebook.values, *rulebook.memories)
    return {name_of(each): each for each in listed}


def names_in(content: object) -> set[str]:
    """The Values and Memories that a rule or a Memory itself names."""
    parts = [content.condition] if isinstance(content, Rule) else content.expressions if type(content) is Memory else []
    nodes = (node for part in parts for node in walk(part) if isinstance(node, ValueOf | Recall))
    return {f"{'values' if isinstance(node, ValueOf) else 'memory'}.{node.id}" for node in nodes}


def names_used(rule: Rule | None, definitions: Definitions) -> set[str]:
    """Those that it names, and those that they name in turn."""
    found = waiting = names_in(rule)
    while waiting:
        waiting = {inner for name in waiting for inner in names_in(definitions.get(name))} - found
        found = found | waiting
    return found


def shares(
    rules: tuple[Rule | None, Rule | None],
    definitions: tuple[Definitions, Definitions],
    classify: Callable[[Rule | None, Rule | None], Classified],
) -> dict[str, Classified]:
    """What each change does to one rule: by the name of a changed Value or Memory, or ITSELF. Pairs are old and new.

    Several changes are made one after another, so that if the rule loosens, at least one of them is said to.
    """
    (old, new), (was, now) = rules, definitions
    before, after = names_used(old, was), names_used(new, now)
    causes = sorted(name for name in before & after if was.get(name) != now.get(name))
    if old == new and not causes:
        return {}
    state = {name: now.get(name) for name in after} | {name: was.get(name) for name in before}
    versions = [_linked(old, state.values())]
    for name in causes:
        state[name] = now.get(name)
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
