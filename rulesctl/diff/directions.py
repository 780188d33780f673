"""The direction of a change to one rule. Each way is either ruled out by proof, shown by a witness, or left open."""

from typing import NamedTuple

from msgspec.structs import replace

from rulesctl.analysis.queries import Demand, at_checkpoint, entails, is_impossible
from rulesctl.analysis.reach import edits_beyond, tools_within
from rulesctl.diff.changes import Direction, Witness, combined
from rulesctl.diff.hiding import hidden_from
from rulesctl.diff.treatment import REFUSES, harder_to_approve, level_of, treatment
from rulesctl.diff.witnesses import TriedCall, edits_at, trials
from rulesctl.engine.keeping.keeper import speakers_read
from rulesctl.language.paths import parse_path
from rulesctl.language.reads import fields_of, look_backs
from rulesctl.model.messages import SPEAKER_OF
from rulesctl.model.rules import Rule
from rulesctl.model.settings import Policy


class Classified(NamedTuple):
    direction: Direction
    witnesses: tuple[Witness, ...]
    reason: str


def classify(old: Rule | None, new: Rule | None, policies: tuple[Policy, Policy] = (Policy(), Policy())) -> Classified:
    """The direction of a change to a linked rule.

    `policies` are the old and the new, and give the witnesses their outcomes.
    """
    was, now = (rule if rule and rule.status == "active" else None for rule in (old, new))
    if not was and not now:
        return Classified("equivalent", (), "Draft, inactive and shadow rules enforce nothing.")
    found: dict[Direction, Witness | str] = {}
    undecided: list[str] = []
    sides: tuple[tuple[Direction, Rule | None, Rule | None], ...] = (("loosens", was, now), ("tightens", now, was))
    for direction, strong, weak in sides:
        if strong is None or _never_stricter(strong, weak, policies[1]):
            continue
        if any(rule and rule.judged for rule in (was, now)):
            evidence: Witness | str | None = _judged_evidence(direction, strong, weak, policies[1])
        else:
            evidence = _witness(direction, strong, weak, policies)
        if evidence is None:
            undecided.append(direction)
        else:
            found[direction] = evidence
    reasons = [each for each in found.values() if isinstance(each, str)]
    if undecided and was and now and not _comparable(was, now):
        reasons.append("The controller is asked in other words, and may answer differently.")
    elif undecided:
        reasons.append(f"No call was found on which it {' or '.join(undecided)}, and no proof that there is none.")
    witnesses = tuple(each for each in found.values() if isinstance(each, Witness))
    return Classified("unknown" if undecided else combined(set(found)), witnesses, " ".join(reasons))


def _never_stricter(rule: Rule, other: Rule | None, policy: Policy) -> bool:
    """Whether it is proved that `other` treats every step at least as strictly as `rule`."""
    # Opaque atoms agree with themselves only if both versions leave the same in the Memories that they read.
    versions = [rule, other] if other else []
    # The same goes for the conversation, if they decide what goes into it.
    feeds_itself = hidden_from(versions, versions) or any(
        each.edits and each.speaker in speakers_read(each) for each in versions
    )
    if feeds_itself and len({(each.condition, each.edits, *_reach(each)) for each in versions}) > 1:
        return False
    for phase in rule.phases:
        condition = at_checkpoint(rule.condition, phase)
        if is_impossible([Demand(condition, True, False)]):
            continue
        if other is None or phase not in other.phases or not entails(condition, at_checkpoint(other.condition, phase)):
            return False
        if not other.applies_in(rule.scope) or rule.for_evals > other.for_evals or not tools_within(rule, other):
            return False
        if rule.edits:
            covered = not edits_beyond(edits_at(rule, phase), edits_at(other, phase))
            refuses = level_of(other, policy.defaults) >= REFUSES and not other.judged
            holds = covered or (refuses and not _hides_its_facts(rule))
        elif rule.judged or other.judged:
            from rulesctl.diff.answers import stricter_answer

            holds = _comparable(rule, other) and not stricter_answer(rule, other, policy)
        else:
            holds = level_of(rule, policy.defaults) <= level_of(other, policy.defaults)
        if not holds or harder_to_approve(rule, other, policy):
            return False
    return True


def _reach(rule: Rule) -> tuple[object, ...]:
    return rule.speaker, rule.tool, rule.tools, rule.except_tools, rule.phases


def _hides_its_facts(rule: Rule) -> bool:
    """Whether a filter hides what its own `earlier` or `total` reads.

    That is never remembered, so it is unknown and fires.
    """
    read = [parse_path(field).keys[:1] for memory in look_backs(rule.condition) for field in fields_of(memory)]
    hidden = [parse_path(edit.field).keys[:1] for edit in rule.edits]
    return any(
        one == other or not all(keys and type(keys[0]) is str for keys in (one, other))
        for one in read
        for other in hidden
    )


def _comparable(one: Rule, other: Rule) -> bool:
    """Whether two judged rules ask the same question. If even a word differs, their answers can't be compared."""
    if not (one.judged and other.judged):
        return True
    from rulesctl.judges.questions import question_for

    return question_for(one) == question_for(other) and one.with_conversation == other.with_conversation


def _witness(direction: Direction, strong: Rule, weak: Rule | None, policies: tuple[Policy, Policy]) -> Witness | None:
    for trial in trials(strong, weak):
        stricter, looser = (treatment(step, policies[1].defaults) for step in (trial.strong, trial.weak))
        by_approval = bool(stricter.result and looser.result and weak and harder_to_approve(strong, weak, policies[1]))
        if stricter.stricter_than(looser) or by_approval:
            was, now = (stricter, looser) if direction == "loosens" else (looser, stricter)
            mission, job = (*trial.scope, None, None)[:2]
            call = replace(trial.draft.call(), mission=mission, job=job)
            outcomes = was.words(policies[0].defaults), now.words(policies[1].defaults)
            if by_approval and weak:
                terms = [policies[1].approval_for(rule).words or "by one person" for rule in (strong, weak)]
                terms = terms if direction == "loosens" else terms[::-1]
                outcomes = f"pause, approved {terms[0]}", f"pause, approved {terms[1]}"
            return Witness(direction, call, trial.draft.earlier, trial.evals, *outcomes)
    return None


def _judged_evidence(direction: Direction, strong: Rule, weak: Rule | None, policy: Policy) -> str | None:
    """No call settles what the controller will say, so this gives a sentence in place of a witness."""
    from rulesctl.diff.answers import stricter_answer

    answer = stricter_answer(strong, weak, policy) if weak and not strong.edits and _comparable(strong, weak) else None
    for trial in trials(strong, weak):
        if not trial.strong.due and not trial.strong.results:
            continue
        if not trial.weak.due and (not trial.weak.results or (weak and weak.edits)):
            return f"Some {_calls(trial)} are {'no longer' if direction == 'loosens' else 'now'} {_checked(strong)}."
        stricter, looser = (treatment(step, policy.defaults) for step in (trial.strong, trial.weak))
        if strong.edits and stricter.stricter_than(looser):
            return f"Some {_calls(trial)} are {'no longer' if direction == 'loosens' else 'now'} filtered."
        if weak and harder_to_approve(strong, weak, policy):
            return f"A pause is now {'easier' if direction == 'loosens' else 'harder'} to approve."
        if answer:
            words, *results = answer
            was, now = results if direction == "loosens" else results[::-1]
            outcomes = [f"{each.verdict} ({each.would_call_for(policy.defaults)})" for each in (was, now)]
            return f"If the controller answers {words}: {', now '.join(outcomes)}."
    return None


def _calls(trial: TriedCall) -> str:
    if speaker := SPEAKER_OF.get(trial.draft.tool):
        return f"messages of the {speaker}"
    return "steps" if trial.draft.tool == "any_tool" else f"calls of {trial.draft.tool}"


def _checked(rule: Rule) -> str:
    return "judged" if rule.judged else "caught"
