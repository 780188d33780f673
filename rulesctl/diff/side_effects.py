"""How a rule that does more can make other rules do less.

The strongest outcome wins, so a stricter rule loosens nothing unless it changes what another rule sees, or whether
that rule is asked. It has two means: to hide a value, and to reject a step while the job goes on.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from rulesctl.analysis.queries import Demand, at_checkpoint, is_impossible
from rulesctl.analysis.reach import may_cover, may_overlap, may_share_a_tool
from rulesctl.diff.hiding import hidden_from
from rulesctl.engine.keeping.keeper import speakers_read
from rulesctl.language.expressions import AllOf, AnyOf, Earlier, Expression, Not, Required, Total
from rulesctl.language.paths import parse_path
from rulesctl.language.reads import fields_of, look_backs, reads_past, shared_totals
from rulesctl.model.decisions import result_of
from rulesctl.model.messages import STEP_OF
from rulesctl.model.rules import Edit, Phase, Rule
from rulesctl.model.settings import Controls, Policy
from rulesctl.model.uses import name_of
from rulesctl.model.wording import first_few

_MOST_NAMED = 5


class Effect(NamedTuple):
    """A side effect of a change on one other rule. `words` has a `{}` for the ids of the rules that it reaches."""

    rule: Rule
    words: str
    may_loosen: bool  # otherwise that rule can only fire more often


def listed(names: Iterable[str]) -> str:
    return first_few(sorted(set(names)), _MOST_NAMED)


def explained(effects: Sequence[Effect]) -> str:
    kinds = dict.fromkeys(effect.words for effect in effects)
    return " ".join(words.format(listed(each.rule.id for each in effects if each.words == words)) for words in kinds)


def filters_input(rule: Rule) -> bool:
    return bool(of_input(rule.edits))


class Effects:
    def __init__(self, old: Sequence[Rule], new: Sequence[Rule], policy: Policy) -> None:
        """`old` and `new` are the active, linked rules of two versions. Only those of the old one can lose anything."""
        self._old, self._all = old, [*old, *new]
        self._choices = policy.permitted_controls()

    @cached_property
    def _judged(self) -> list[Rule]:
        return [rule for rule in self._old if rule.judged]

    @cached_property
    def _readers(self) -> list[Rule]:
        return [rule for rule in self._all if reads_past(rule.condition) or rule.with_conversation]

    @cached_property
    def _readers_by_tools(self) -> dict[tuple[str, ...], list[tuple[int, bool]]]:
        """The positions of the readers that look back on some tools, each with whether one call fewer may loosen it."""
        found = defaultdict(list)
        for at, reader in enumerate(self._readers):
            for tools in _tools_counted(reader) if reader.id in self._old_ids else ():
                found[tools].append((at, True))
            for node in _look_backs(reader):
                found[node.tools].append((at, False))
        return found

    @cached_property
    def _input_filters(self) -> list[Rule]:
        return list(filter(filters_input, self._all))

    @cached_property
    def _old_ids(self) -> set[str]:
        return {rule.id for rule in self._old}

    def of(self, old: Rule | None, new: Rule | None) -> list[Effect]:
        """What the change of one rule does to others, and what those that then fire more often do in turn."""
        old, new = (rule if rule and rule.status == "active" else None for rule in (old, new))
        found = list(self._direct(old, new))
        stirred = [effect.rule for effect in found if not effect.may_loosen]
        seen: set[int] = set()
        for rule in stirred:
            if id(rule) not in seen:
                seen.add(id(rule))
                for effect in self._direct(None, rule):
                    if effect.may_loosen:
                        found.append(effect._replace(words=f"{_literal(rule.id)} may fire more often. {effect.words}"))
                    else:
                        stirred.append(effect.rule)
        return [effect for effect in found if effect.words]

    def _direct(self, old: Rule | None, new: Rule | None) -> Iterator[Effect]:
        filters = [rule for rule in (old, new) if rule and rule.edits]
        edits = _changed_edits(old, new)
        for rule in filters:
            yield from self._on_the_controller(rule, edits)
            yield from self._on_filtered_input(rule, edits, old)
            yield from self._on_facts(rule, edits, hides_more=bool(new and new.edits))
        if new and (choices := [each for each in self._choices if may_reject(new, each)]):
            yield from self._pre_empted(new, choices)
            yield from self._uncounted(new)

    def _on_the_controller(self, rule: Rule, edits: list[Edit]) -> Iterator[Effect]:
        """A filter's effects on judged rules.

        Any part of a step may matter to a question, and what is hidden before a call stays so.
        """
        only_output = all(parse_path(edit.field).side == "output" for edit in edits)
        for judged in self._judged:
            sees = "after" in judged.phases or ("before" in rule.phases and not only_output)
            if sees and _may_meet(rule, judged):
                yield Effect(judged, "It changes what the controller is shown for {}, which may then pass.", True)

    def _on_filtered_input(self, rule: Rule, edits: list[Edit], old: Rule | None) -> Iterator[Effect]:
        """A filter's effects on rules that read the input.

        Rules are checked on the input as given and as all filters leave it, and on nothing in between.
        """
        if not (own := of_input(edits)):
            return
        others = [each for each in self._input_filters if each.id != rule.id and _may_meet(rule, each)]
        standing = of_input(edit for each in (*others, *filter(None, [old])) for edit in each.edits)
        for reader in self._all if standing else ():
            if not _may_meet_in_a_job(rule, reader):
                continue
            guards = reader.severity not in (None, "warning") and may_share_a_tool(rule, reader)
            tests = [reader.condition] * guards + [test for tools, test in _tests(reader) if may_cover(rule, tools)]
            fields = [field for test in tests for field in fields_of(test)]
            if reader.id in self._old_ids and _touches(own, fields) and _touches(standing, fields):
                yield Effect(reader, "It changes the filtered input, on which {} may then no longer fire.", True)

    def _on_facts(self, rule: Rule, edits: list[Edit], hides_more: bool) -> Iterator[Effect]:
        """A filter's effects on rules that read the job's past.

        What is hidden is unknown later, which fires. But `keep: first` then takes a later call's value instead.
        """
        for reader, memory in hidden_from([rule], self._readers):
            words = f"What it hides is unknown in {name_of(memory)}, so it may change the result of {{}}."
            yield Effect(reader, words, not hides_more or memory.keep == "first")
        for reader in self._readers:
            if not _may_feed(rule, reader):
                continue
            if rule.speaker in speakers_read(reader):
                yield Effect(reader, "It changes the conversation, so it may change the result of {}.", True)
            nodes = [node for node in _look_backs(reader) if may_cover(rule, node.tools)]
            parts = [*nodes, *(node.where for node in nodes if isinstance(node, Earlier) and node.where)]
            if _touches(edits, [field for part in parts for field in fields_of(part)]):
                words = "What it hides is unknown to later steps, so it may change the result of {}."
                yield Effect(reader, words, not hides_more)
        # A rule that can hold a step up is checked once more on the filtered input.
        if hides_more and (own := of_input(edits)):
            for guard in self._all:
                may_act = guard.severity not in (None, "warning") and _may_meet(rule, guard)
                if may_act and _touches(own, fields_of(guard.condition)):
                    yield Effect(guard, "", False)

    def _pre_empted(self, rule: Rule, choices: list[Controls]) -> Iterator[Effect]:
        for judged in self._judged:
            results = [result_of(judged, "violation"), result_of(judged, "failed")]
            stops = any(result.would_call_for(controls) == "stop" for result in results for controls in choices)
            phases = [phase for phase in rule.phases if phase in judged.phases]
            if stops and judged.id != rule.id and _may_meet(rule, judged) and self._together(rule, judged, phases):
                yield Effect(judged, "A rejected step is not judged, so {} can no longer stop the job there.", True)

    def _together(self, one: Rule, other: Rule, phases: list[Phase]) -> bool:
        """Whether both may fire at one checkpoint. Under an input filter they may, each on its own input."""
        if phases and any(_may_meet(one, each) for each in self._input_filters):
            return True
        both = AllOf((one.condition, other.condition))
        return not all(is_impossible([Demand(at_checkpoint(both, phase), True, False)]) for phase in phases)

    def _uncounted(self, rule: Rule) -> Iterator[Effect]:
        """The effects of rejecting a call before it runs: it is then no earlier step, and adds
        to no total or Memory.
        """
        found: dict[int, bool] = {}
        for tools, readers in self._readers_by_tools.items() if "before" in rule.phases else ():
            for at, counts in readers if may_cover(rule, tools) else ():
                found[at] = counts or found.get(at, False)
        for at, counts in sorted(found.items()):
            if _may_feed(rule, reader := self._readers[at]):
                words = "A rejected call does not count for {}, which may then let a later one by."
                yield Effect(reader, words if counts else "", counts)


def _literal(text: str) -> str:
    return text.replace("{", "{{").replace("}", "}}")


def _changed_edits(old: Rule | None, new: Rule | None) -> list[Edit]:
    """The edits that apply to some step in only one of the two versions."""
    was, now = (dict.fromkeys(rule.edits if rule else ()) for rule in (old, new))
    if old and new and _where(old) == _where(new):
        return [edit for edit in was | now if (edit in was) != (edit in now)]
    return list(was | now)


def _where(rule: Rule) -> tuple[object, ...]:
    return (
        rule.condition,
        rule.phases,
        rule.scope,
        rule.speaker,
        rule.tool,
        rule.tools,
        rule.except_tools,
        rule.for_evals,
    )


def of_input(edits: Iterable[Edit]) -> list[Edit]:
    return [edit for edit in edits if parse_path(edit.field).side in ("input", "payload")]


def _touches(edits: Sequence[Edit], fields: Sequence[str]) -> bool:
    return any(may_overlap(edit.field, field) for field in fields for edit in edits)


def may_reject(rule: Rule, controls: Controls) -> bool:
    """Whether the rule may reject a step. A filter may, where its path leads into broken JSON text."""
    if rule.edits:
        return any(parse_path(edit.field).keys for edit in rule.edits)
    return result_of(rule, "violation").would_call_for(controls) == "reject"


def _may_meet_in_a_job(one: Rule, other: Rule) -> bool:
    return one.applies_in(other.scope) or other.applies_in(one.scope)


def _may_feed(rule: Rule, reader: Rule) -> bool:
    """Whether the calls that the rule meets may be among those that the reader looks back on."""
    return _may_meet_in_a_job(rule, reader) or bool(shared_totals(reader.condition))


def _may_meet(one: Rule, other: Rule) -> bool:
    return _may_meet_in_a_job(one, other) and may_share_a_tool(one, other)


def _look_backs(rule: Rule) -> list[Earlier | Total]:
    parts = [rule.condition, *(each for memory in rule.memories for each in memory.expressions)]
    return [node for part in parts for node in look_backs(part)]


def _tests(rule: Rule) -> list[tuple[tuple[str, ...], Expression]]:
    """The conditions by which the rule remembers calls, with their tools.

    They too are checked on the filtered input.
    """
    wheres = [(node.tools, node.where) for node in _look_backs(rule) if isinstance(node, Earlier) and node.where]
    return [*wheres, *((memory.steps, memory.only_if) for memory in rule.memories)]


def _tools_counted(rule: Rule) -> list[tuple[str, ...]]:
    """The tools and messages of which one more can fire the rule."""
    counted = [node.tools for node in _counted(rule.condition)]
    counted += [memory.steps for memory in rule.memories]
    counted += [(STEP_OF[speaker],) for speaker in speakers_read(rule)]
    return counted + [
        node.tools for memory in rule.memories for each in memory.expressions for node in look_backs(each)
    ]


def _counted(condition: Expression, holds: bool = True) -> list[Earlier | Total]:
    """The `earlier` and `total` parts through which one more call can fire the condition.

    `not earlier` is not one of them.
    """
    match condition:
        case AllOf(parts) | AnyOf(parts):
            return [node for part in parts for node in _counted(part, holds)]
        case Not(part):
            return _counted(part, not holds)
        case Required(form):
            return _counted(form, holds)
        case Earlier(latest=False) if not holds:
            return []
    return look_backs(condition)
