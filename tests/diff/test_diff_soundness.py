"""No call contradicts a proof, and every witness shows what it claims. The order here is written apart from diff's."""

import json
import random
import zlib
from collections import Counter
from itertools import product

import pytest

from benchmarks.directions import classified_edits
from rulesctl.diff import compare, compare_rulebooks
from rulesctl.diff.directions import classify
from rulesctl.engine.checker import Checker, decision_for, rules_in_force
from rulesctl.engine.facts.kept import KeptFacts
from rulesctl.judges.questions import verdict_on
from rulesctl.language.markers import ABSENT
from rulesctl.model.calls import Call
from rulesctl.model.decisions import OUTCOMES
from rulesctl.model.settings import SITUATIONS, Controls
from rulesctl.source.repository import Repository
from tests.diff import generated
from tests.support import trials


def visible(node, place=()):
    """Each innermost value, by its place."""
    if isinstance(node, str) and node.startswith("{") and node.endswith("}"):
        node = json.loads(node)
    children = node.items() if isinstance(node, dict) else enumerate(node) if isinstance(node, list) else ()
    found = {at: value for key, child in children for at, value in visible(child, (*place, key)).items()}
    return found if isinstance(node, dict | list) or node in (None, "") else {place: node}


def broken(values):
    return {place for place, value in values.items() if str(value).startswith("{")}


def treatments(rule, calls):
    """For each checkpoint: a rank, the broken texts for which it may have been withheld, and what was let through."""
    checker, facts, found = Checker([rule]), KeptFacts(), []
    for call in calls:
        for step in filter(None, checker.check_recorded(Call(*call), facts)):
            rank = OUTCOMES.index(decision_for(step, Controls()).outcome)
            payload = step.filtered_input if step.phase == "before" else step.filtered_output
            passed = [payload, step.filtered_context if step.results else step.context]
            given = visible([step.input if step.phase == "before" else step.output, step.context])
            withheld = any(each.verdict == "withheld" for each in step.results) and broken(given)
            found.append((rank * 2 + bool(not rank and step.results and rule.severity), withheld, visible(passed)))
    return found


def is_stricter(one, other):
    (rank, withheld, passed), (other_rank, _, other_passed) = one, other
    if withheld and other_rank < rank:
        return withheld <= broken(other_passed)  # no stricter if the other removed the broken text whole
    if rank > other_rank or other_rank >= 4:
        return rank > other_rank
    return any(place not in passed or ("[masked]" in str(passed[place]) and "[masked]" not in str(value))
               for place, value in other_passed.items())  # fmt: skip


def check_edit(rng, jobs, edited):
    old, new = edited(rng)
    direction, witnesses, _ = classify(old, new)
    for witness in witnesses:
        calls = [(each.tool, each.input, each.output, each.context) for each in (*witness.earlier, witness.call)]
        was, now = (treatments(rule, calls)[-1] for rule in (old, new))
        assert was != now or witness.was != witness.now, (old, new, witness)
        assert was[0] >= now[0] or old.edits if witness.direction == "loosens" else now[0] >= was[0] or new.edits
    shown = {"tightens": {"tightens"}, "loosens": {"loosens"}, "both": {"tightens", "loosens"}, "equivalent": set()}
    assert direction == "unknown" or {each.direction for each in witnesses} == shown[direction]
    for calls in jobs if direction not in ("both", "unknown") else ():
        for was, now in zip(treatments(old, calls), treatments(new, calls), strict=True):
            assert direction == "loosens" or not is_stricter(was, now), (direction, old, new, calls)
            assert direction == "tightens" or not is_stricter(now, was), (direction, old, new, calls)
    return direction


@pytest.mark.parametrize("edited", [generated.edited_rule, generated.edited_rule_with_expressions])
def test_no_generated_call_contradicts_a_direction(edited):
    edits, calls = random.Random(1), random.Random(2)
    found = Counter(check_edit(edits, (generated.job(calls) for _ in range(15)), edited) for _ in range(trials(80)))
    assert min(found[each] for each in ("tightens", "loosens", "both", "equivalent")) >= 2, found


def ask_judge(rule, step):
    """Its answer depends on all that it is shown, and on nothing else."""
    shown = json.dumps([rule.judged.question, step.tool, step.shown()], sort_keys=True)
    return verdict_on(rule, {"probability": [0, 0, 0.5, 0.8, 1][zlib.crc32(shown.encode()) % 5]}, "")


def run_job(checker, controls, calls):
    """How each checkpoint is treated, by call and phase. A refused call does not run, and every pause is approved."""
    facts, found = KeptFacts(), {}
    for number, (tool, input, output, context) in enumerate(calls):
        for result in (ABSENT, output):
            step = checker.check(tool, input, result, context, facts)
            decision = decision_for(step, controls)
            if not decision.refuses:
                decision = decision_for(step, controls, [ask_judge(rule, step) for rule in step.due])
            results = [each for each in decision.results if not each.shadow]
            warned = any(each.severity == "warning" and each.verdict == "violation" for each in results)
            rank = OUTCOMES.index(decision.outcome)
            withheld = any(each.verdict == "withheld" for each in results)
            passed = [step.filtered_input if result is ABSENT else step.filtered_output, step.filtered_context]
            whole = visible([input if result is ABSENT else output, context])
            found[number, step.phase] = rank * 2 + (warned and not rank), withheld and broken(whole), visible(passed)
            if decision.outcome == "stop":
                return found
            if decision.refuses and result is ABSENT:
                break
            checker.keeper.remember(step, facts)
    return found


def jobs_of(old, new):
    """Pairs of controls: each version's defaults, and every choice that both permit."""
    common = [sorted(set(old.policy.permitted(each)) & set(new.policy.permitted(each))) for each in SITUATIONS]
    return [(old.policy.defaults, new.policy.defaults), *((Controls(*each),) * 2 for each in product(*common))]


def check_policy(rng, jobs):
    """Says what the review claimed, once no job has contradicted it."""
    files = generated.edited_policy(rng)
    old, new = map(generated.rulebook, files)
    changes = compare_rulebooks(old, new).changes
    directions = {each.direction for each in changes}
    covered = directions == {"loosens"} and len(changes) == 1 and "Still covered:" in changes[0].reason
    if not covered and not directions <= {"tightens", "equivalent"}:
        return "nothing"
    claim = "covered" if covered else "tightens" if "tightens" in directions else "equivalent"
    checkers = [[Checker(rules_in_force(book, scope)) for book in (old, new)] for scope in ((), ("m",))]
    for _ in range(jobs):
        calls, controls = generated.steps(rng), rng.choice(jobs_of(old, new))
        before, after = (run_job(*pair, calls) for pair in zip(rng.choice(checkers), controls, strict=True))
        for at in (each for each in before if each in after):
            was, now = before[at], after[at]
            assert not is_stricter(was, now), json.dumps([claim, at, calls, repr(controls), repr((was, now)), *files])
            assert claim != "equivalent" or was == now or not is_stricter(now, was), json.dumps([at, calls, *files])
            # The two jobs part for good where broken text is removed whole in place of being withheld.
            if (was[1] and now[0] < was[0]) or (covered and was[0] != now[0]):
                break
    return claim


def test_no_job_contradicts_what_is_said_of_a_whole_policy():
    claims = Counter(check_policy(random.Random(seed), 30) for seed in range(trials(75)))
    assert min(claims[each] for each in ("tightens", "equivalent", "nothing")) >= 5, claims


def test_reading_only_related_files_gives_the_same_directions(repo):
    for seed in range(trials(10)):
        files, commits = generated.edited_policy(random.Random(seed)), []
        for version in files:
            for path in repo.policies.rglob("*.json"):
                path.unlink()
            for path, content in version.items():
                repo.write(path, content)
            commits.append(repo.commit())
        reviews = compare(Repository(repo.policies), *commits), compare_rulebooks(*map(generated.rulebook, files))
        partial, whole = ({each.id: each.direction for each in review.changes} for review in reviews)
        assert partial == whole, seed


def test_95_percent_of_single_edits_get_a_direction():
    assert sum(change.direction != "unknown" for _, change in classified_edits(trials(120), seed=1)) >= trials(114)
