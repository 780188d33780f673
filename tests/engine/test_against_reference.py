"""The engine, its index included, agrees with the plain evaluator."""

import copy
import json
import random
from collections import Counter
from contextlib import suppress

import pytest

from rulesctl.engine.checker import decision_for
from rulesctl.engine.facts.kept import KeptFacts
from rulesctl.language import expressions as tree
from rulesctl.language.markers import ABSENT
from rulesctl.lint.findings import LintFailed
from rulesctl.model.calls import Call as Recorded
from rulesctl.model.calls import as_message
from rulesctl.model.decisions import OUTCOMES
from rulesctl.model.settings import Controls
from rulesctl.testing import load_unsigned
from tests.engine import generated
from tests.engine.reference import conditions, filters, values
from tests.engine.reference.past import Call
from tests.language.generated import Generator
from tests.language.support import NOW
from tests.support import checker, rule, trials


def seeded(share=1.0):
    return map(random.Random, range(int(trials(30) * share)))


def with_opposites(documents):
    """A rule fires when it is true or unknown, and its opposite tells which."""
    rules = [each for each in documents if "check" in each]
    checks = [{key: value for key, value in each["check"].items() if key != "type"} for each in rules]
    return documents + [
        each | {"id": each["id"] + "-not", "severity": "warning", "check": {"type": "match", "not": check}}
        for each, check in zip(rules, checks, strict=True)
    ]


def assert_agrees(fired, documents, call, phase, calls=()):
    expected = {each["id"] for each in documents if conditions.fires(each, call, phase, calls)}
    differing = [(each["id"] in fired, each) for each in documents if each["id"] in expected ^ {*fired}]
    assert not differing, "\n".join(map(str, [differing[0], phase, call, "after", *calls]))


def test_the_same_rules_fire():
    for rng in seeded():
        documents = with_opposites([generated.document(rng, f"r{number}") for number in range(rng.choice([3, 30]))])
        engine = checker(*documents)
        for _ in range(12):
            call = Call("pay", generated.value(rng), generated.fields(rng), generated.value(rng))
            for phase, output in (("before", ABSENT), ("after", call.output)):
                step = engine.check("pay", call.input, output, call.context)
                assert_agrees(decision_for(step, Controls()).fired, documents, call, phase)


def test_the_same_rules_fire_where_short_forms_and_expressions_are_mixed():
    for rng in seeded():
        generator = Generator(rng.random(), standard=True)
        place = generated.Place(("input", "output", "context"), expressions=generator)
        checks = [generated.condition(rng, place) for _ in range(10)]
        documents = with_opposites([rule(f"r{n}", check=check, when="after") for n, check in enumerate(checks)])
        engine = checker(*documents)
        for _ in range(6):
            call = Call("pay", generator.input() | generated.fields(rng, text=False), {"a": 6, "b": "a"}, {"a": 5})
            step = engine.check("pay", call.input, call.output, call.context, now=NOW)
            assert_agrees(decision_for(step, Controls()).fired, documents, call, "after")


def new_call(rng, number):
    input = generated.arguments(rng) | {"call": number}  # by which the job tells its calls apart
    return Call(rng.choice(generated.TOOLS), input, generated.arguments(rng), started=number)


def test_the_same_rules_fire_in_a_replay():
    for rng in seeded():
        documents = with_opposites([generated.match_rule(rng, f"r{n}", "warning", in_job=True) for n in range(8)])
        engine, facts, calls = checker(*documents), KeptFacts(), []
        for number in range(10):
            call = new_call(rng, number)
            call.output = generated.arguments(rng)
            recorded = Recorded(tool=call.tool, input=call.input, output=call.output, context=call.context)
            for step in engine.check_recorded(recorded, facts):
                assert_agrees(decision_for(step, Controls()).fired, documents, call, step.phase, calls)
            call.ended = number
            calls.append(call)


def test_the_same_values_come_from_the_conversation():
    for rng in seeded():
        checks = [generated.not_from(rng) for _ in range(8)]
        documents = with_opposites([rule(f"r{n}", check=check, when="before") for n, check in enumerate(checks)])
        engine, facts, said = checker(*documents), KeptFacts(), []
        for _ in range(6):
            speaker, text = rng.choice(["user", "agent"]), generated.prose(rng)
            engine.check_recorded(as_message({"speaker": speaker, "text": text}), facts)
            said.append(Call(speaker, {"text": text}))
            known = rng.choice([[generated.prose(rng)], dict.fromkeys(rng.sample([*generated.NAMES, "ann bo"], 2))])
            call = Call("pay", generated.destinations(rng), {"known": known})
            step = engine.check("pay", call.input, ABSENT, call.context, facts)
            assert_agrees(decision_for(step, Controls()).fired, documents, call, "before", said)


def new_job(rng, repo):
    """Lint refuses a rule that can never fire, so some draws are not taken."""
    gate = rule("gate", check={"field": "input.n", "equals": 5}, when="before", onViolation="reject")
    for _ in range(20):
        documents = with_opposites([generated.match_rule(rng, f"r{n}", "warning", in_job=True) for n in range(10)])
        repo.write("rules.yaml", *documents, gate)
        with suppress(LintFailed):
            return [*documents, gate], load_unsigned(repo.policies).start_job()
    pytest.fail("lint refuses every generated set of rules")


def test_the_same_rules_fire_in_a_job_whose_calls_overlap_fail_and_are_rejected(repo, monkeypatch):
    seen = Counter()
    for round, rng in enumerate(seeded(0.25)):
        monkeypatch.setenv("RULESCTL_STORE", str(repo.root / f"{round}.db"))  # or the jobs would share totals
        (documents, job), calls = new_job(rng, repo), []
        for number in range(20):
            running = [call for call in calls if call.ended is None]
            if rng.random() < len(running) / (len(running) + 0.6):
                call = rng.choice(running)
                call.output, failed = generated.arguments(rng), rng.random() < 0.15
                decision = job.after(call.tool, call.input, call.output, context=call.context, failed=failed)
                assert_agrees(decision.fired, documents, call, "after", calls)
                call.ended, call.failed = number, failed
                seen.update(failed=failed, overlapping=len(running) > 1)
            else:
                call = new_call(rng, number)
                decision = job.before(call.tool, call.input, context=call.context)
                assert_agrees(decision.fired, documents, call, "before", calls)
                calls += [call] * (decision.outcome == "continue")
                seen.update(rejected=decision.outcome == "reject")
        job.finish()
    assert min(seen.values()) > 0


@pytest.mark.parametrize("reading", generated.READINGS)
def test_each_reading_gives_the_same_texts(reading):
    for rng in seeded(5):
        text = generated.READINGS[reading][0](rng)
        expected = conditions.read_as([text], reading)
        wanted = [each for each in expected if each is not values.BROKEN] or ["nothing"]
        check = {"field": "input.a", "as": reading, "equals": wanted, "quantifier": "every"}
        documents = with_opposites([rule(check=check, when="before")])
        fired = decision_for(checker(*documents).check("pay", {"a": text}), Controls()).fired
        assert_agrees(fired, documents, Call("pay", {"a": text}), "before")


def test_a_memory_keeps_the_same_texts_of_a_field():
    for rng in seeded():
        each = generated.FORMS[tree.FieldValues](rng, generated.Place(("output",)))
        call = Call("get", {}, output=generated.fields(rng, text=False))
        texts = conditions.FORMS[tree.FieldValues](each, conditions.step_of(call, "after"))
        documents = with_opposites([rule(check={"expr": "input.a in memory.seen"}, tools=["pay"])])
        engine = checker(*documents, {"kind": "Memory", "id": "seen", "tools": ["get"], "each": each})
        engine.check_recorded(Recorded(tool="get", input={}, output=call.output), facts := KeptFacts())
        for text in [*(text for text in texts if text is not values.BROKEN), "another"]:
            fired = decision_for(engine.check("pay", {"a": text}, facts=facts), Controls()).fired
            expected = ["r"] if text in texts else ["r", "r-not"] if values.BROKEN in texts else ["r-not"]
            assert fired == expected, (each, call.output, text)


def test_filters_make_the_same_changes_and_leave_the_original():
    for rng in seeded(2):
        side = rng.choice(["input", "output", "context"])
        removes = [f"{side}.{path}" for path in rng.sample(generated.PATHS, rng.randint(0, 2))]
        masks = [generated.mask(rng, side) for _ in range(rng.randint(not removes, 3))]
        edits = [*({"remove": [path]} for path in removes), *({"mask": mask} for mask in masks)]
        engine = checker(*(rule(f"f{number}", **edit) for number, edit in enumerate(edits)))

        def run(payload, engine=engine, side=side):
            return getattr(engine.check("pay", **{"input": {}, side: payload}), f"filtered_{side}")

        for _ in range(10):
            payload = generated.fields(rng, text=False) if side == "context" else generated.value(rng, text=False)
            original, expected = copy.deepcopy(payload), filters.filtered(payload, removes, masks, [side])
            filtered = run(payload)
            assert filtered == expected, (payload, edits)
            assert payload == original and (filtered is payload) == (expected == payload)
            if side == "context" or not (isinstance(payload, dict | list) and payload):
                continue
            assert json.loads(run(json.dumps(payload))) == expected, (payload, edits)
            if isinstance(payload, dict) and expected and not masks:
                wrapped = rng.choice(generated.WRAPPINGS).format(json.dumps(payload), json.dumps(json.dumps(payload)))
                assert values.enter(run(wrapped)) == expected
                assert values.pieces(run(wrapped))[1] == values.pieces(wrapped)[1]


def test_order_is_irrelevant_and_adding_a_rule_never_loosens():
    for rng in seeded(0.4):
        documents = [generated.document(rng, f"r{number}") for number in range(6)]
        engines = checker(*documents), checker(*rng.sample(documents, 6)), checker(*documents[1:])
        for _ in range(10):
            input = generated.value(rng)
            whole, shuffled, fewer = (decision_for(engine.check("pay", input), Controls()) for engine in engines)
            assert (whole.outcome, whole.fired) == (shuffled.outcome, shuffled.fired)
            assert OUTCOMES.index(whole.outcome) >= OUTCOMES.index(fewer.outcome)
