"""Tries to contradict what the prover says, in real jobs."""

import random
from collections import Counter
from itertools import product

from rulesctl.bundle.contents import digest_of, encode_bundle
from rulesctl.engine.checker import Checker
from rulesctl.guarantees.proving import Prover
from rulesctl.guarantees.tool_classes import representatives
from rulesctl.language.markers import ABSENT
from rulesctl.model.calls import Call
from rulesctl.model.decisions import OUTCOMES
from rulesctl.model.rulebook import names_of
from rulesctl.model.rules import Rule
from rulesctl.model.tool_names import covers
from rulesctl.runtime.jobs.bundle import Bundle
from tests.guarantees.documents import guarantee, workspace_of
from tests.support import rule, trials

TRIALS = trials(60)
TOOLS = ["pay", "pay", "pays", "look", "mcp__s__pay", "mcp__t__pays"]
GLOBS = [["pay"], ["pay"], ["pay*"], ["p*"], ["*"], ["*"], ["pay", "pay?"]]
VALUES = [0, 1, 2, 2.5, 3, 6, -4, "3", "1.5", "lots", "a", "ab", "", None, True, [1, 6], ["a"], [], {"y": 3}, '{"y": 6']
FOLDERS = ["", "", "", "missions/m/", "missions/m/jobs/j/", "missions/n/"]


def atom(rng, kind):
    bound = rng.choice([0, 1, 2, 5])
    return [
        {"field": "input.x", "greaterThan": bound},
        {"field": "input.x", rng.choice(["greaterThan", "lessThanOrEqual"]): bound, "quantifier": "every"},
        {"expr": rng.choice([f"input.x > {bound}", f"has(input.x) && input.x > {bound}", "has(input.x)"])},
        {"field": "input.y", rng.choice(["equals", "startsWith", "doesNotEqual"]): "a"},
        {"field": "input.x", rng.choice(["isEmpty", "isNotEmpty"]): True},
        {"total": {"tool": rng.choice(["pay", "p*"]), "of": "input.x"}, "greaterThan": bound},
        {"not": {"earlier": {"tool": "look", "same": ["y"]}}},
        {"expr": f"tool == 'pay' && input.x > {bound}"},
    ][kind]


def condition(rng, kinds):
    one, other = (atom(rng, rng.choice(kinds)) for _ in range(2))
    return rng.choice([one, one, one, {"any": [one, other]}, {"all": [one, other]}, {"any": [one, {"not": other}]}])


def policy(rng):
    kinds = rng.sample(range(8), rng.choice([1, 1, 2]))
    files = {f"{folder}r.yaml": [{"kind": "Scope"}] if folder else [] for folder in FOLDERS}
    for number in range(rng.randint(2, 5)):
        keys = {"tools": rng.choice(GLOBS)} | rng.choice(
            [{}] * 8 + [{"exceptTools": [rng.choice(["pays", "mcp__s__*"])]}, {"status": "shadow"}, {"when": "after"}]
        )
        severity = rng.choice(["warning", "approvalRequired", "approvalRequired", "mustPass", "mustPass"])
        files[f"{rng.choice(FOLDERS)}r.yaml"].append(rule(f"r{number}", severity, condition(rng, kinds), **keys))
    for number in range(rng.choice([0, 1, 1, 2])):
        mask = {"field": "input", "pattern": rng.choice(["[.]", "z", "b"]), "with": ""}
        edit = rng.choice([{"mask": mask}, *({"remove": [each]} for each in ("input.x", "input.y", "input"))])
        check = rng.choice([None, condition(rng, kinds)])
        files[f"{rng.choice(FOLDERS)}r.yaml"].append(rule(f"f{number}", check=check, **edit))
    claim = guarantee(condition(rng, kinds), rng.choice(["pause", "pause", "reject"]), tools=rng.choice(GLOBS[:3]))
    files[f"{rng.choice(FOLDERS)}r.yaml"].append(claim)
    approval = rng.choice([{"default": "pause"}, {"default": "stop"}, {"default": "stop", "alternatives": ["pause"]}])
    controls = {"mustPassViolation": {"default": "reject", "alternatives": ["stop"]}}
    settings = {"kind": "Policy", "requireMission": rng.random() < 0.5, "approvalRequiredViolation": approval}
    return workspace_of(files | {"policy.yaml": [settings | controls]})


def gets_through(bundle, claim, calls, scope, controls):
    """Whether the tool gets a call that the guarantee is about. A dry run of it as a rule says which those are."""
    oracle, made = Checker([claim.as_rule()]), []
    job = bundle.start_job(*names_of(scope), controls=controls)
    for call in calls:
        decision = job.before(call.tool, call.input)
        is_weak = OUTCOMES.index(decision.outcome) < OUTCOMES.index(claim.at_least)
        if is_weak and oracle.check_after(made, Call(call.tool, decision.input))[0].results:
            return True
        if decision.outcome == "continue":
            made.append(Call(call.tool, decision.input, {}))
            decision = job.after(call.tool, call.input, {})
        if decision.outcome in ("pause", "stop"):
            break
    return False


def test_no_job_contradicts_a_proof_and_each_breach_happens_in_one():
    seen = Counter()
    for seed in range(TRIALS):
        rng = random.Random(seed)
        workspace = policy(rng)
        rulebook, [claim] = workspace.rulebook, [each.guarantee for each in workspace.documents if each.guarantee]
        proof, data = Prover(rulebook).prove(claim), encode_bundle(rulebook)
        bundle = Bundle(rulebook, data, digest_of(data))
        seen[proof.status] += 1
        if (breach := proof.breach) and not breach.earlier:
            controls = {"approvalRequiredViolation": breach.controls.approval_required_violation}
            assert gets_through(bundle, claim, [breach.call], breach.scope, controls), seed
        scopes = [*rulebook.scopes, *([] if rulebook.needs_mission else [()])]
        for _ in range(20 if proof.status == "proved" else 0):
            scope = rng.choice([each for each in scopes if each[: len(claim.scope)] == claim.scope])
            situations = ("mustPassViolation", "approvalRequiredViolation")
            controls = {name: rng.choice(rulebook.policy.permitted(name)) for name in situations}
            inputs = [{key: rng.choice(VALUES) for key in ("x", "y", "xz") if rng.random() < 0.7} for _ in range(4)]
            calls = [Call(rng.choice(TOOLS), each, ABSENT) for each in inputs]
            assert not gets_through(bundle, claim, calls, scope, controls), (seed, calls, scope, controls)
    assert min(seen["proved"], seen["broken"]) >= TRIALS // 6 >= seen["undecided"], seen


def test_the_names_that_are_tried_stand_for_all():
    globs = ["a", "a*", "*b", "a?", "[!a]*", "[a-c]b", "a.b", "*.*", "mcp__a__*", "mcp__*", "*__a", "a[", "[.]"]
    tails = ["".join(each) for size in (1, 2, 3) for each in product("abc._[", repeat=size)] + globs
    names = [head + tail for head in ("", "mcp__", "mcp__a__", "mcp__b__a__") for tail in tails]
    for seed in range(25):
        rng = random.Random(seed)
        within, *others = (
            Rule("", "", (), tools=tuple(rng.sample(globs, 2)), except_tools=(rng.choice(globs),)) for _ in range(3)
        )
        tried, all_ways = (
            {tuple(covers(each, name) for each in others) for name in some if covers(within, name)}
            for some in (representatives(within, others), names)
        )
        assert all_ways <= tried, seed
