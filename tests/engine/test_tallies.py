"""Totals with `across` and `within`, against a plain sum over the list of calls."""

import random
import time
from datetime import UTC, datetime, timedelta

import pytest

from rulesctl.engine.facts.kept import KeptFacts
from rulesctl.engine.facts.tallies import KeptTallies, Tally, add, bucket_at
from rulesctl.engine.trace import lacks_time
from rulesctl.model.calls import Call
from tests.engine.reference import past
from tests.engine.reference.values import MISSING
from tests.support import checker, cli, rule

START = datetime(2027, 1, 1, tzinfo=UTC)
DAILY = {"tool": "pay", "of": "input.amount", "same": ["to"], "across": "workspace", "within": "24h"}


def cap(limit=500, **spec):
    return rule("cap", check={"total": DAILY | spec, "greaterThan": limit}, tools=["pay"])


def pay(amount, hours=None):
    return Call("pay", {"amount": amount, "to": "a"}, time=None if hours is None else START + timedelta(hours=hours))


@pytest.mark.parametrize("across", ["job", "mission", "workspace"])
def test_the_window_is_never_shorter_and_at_most_a_hundredth_longer(across):
    rng, shared, calls, now, seen = random.Random(across), {}, [], 0, set()
    spec = DAILY | {"across": across, "within": "100s"}
    engine = checker(cap(40, **spec))
    jobs = {run: KeptFacts(KeptTallies(shared, run[0])) for run in ("m1", "m2", "n1")}
    for _ in range(250):
        now += rng.choice([0, 0.25, 0.5, 1, 1, 3, 7, 49.5, 100])
        run, amount = rng.choice(list(jobs)), rng.choice([5, 10, 12.5, 20, 30, -5] * 10 + ["lots"])
        call = past.Call("pay", {"amount": amount, "to": rng.choice("aab")}, run=run, mission=run[0], time=now, ended=0)
        step, _ = engine.check_recorded(Call("pay", call.input, time=START + timedelta(seconds=now)), jobs[run])
        roots = call.roots | {"output": MISSING}
        allowed = {past.total(spec, "greaterThan", [40], call, calls, roots, each) is not False for each in (1, 1.01)}
        assert bool(step.results) in allowed
        seen.add(bool(step.results))
        calls = [*calls[-60:], call]
    assert seen == {True, False}


@pytest.mark.parametrize(
    ("earlier", "call", "verdict"),
    [
        ([pay(400, 0)], pay(400, 24), "fires"),
        ([pay(400, 0)], pay(400, 24.24), "passes"),
        ([pay(400, 100)], pay(400, 0), "passes"),
        ([pay(400, 1)], pay(400, 0), "fires"),  # the other host's clock is ahead
        ([pay(400)], pay(400, 0), "needs a time"),
        ([pay(400, 0)], pay(400), "needs a time"),
        ([pay(100)], pay(100), "passes"),
        ([], pay(600), "fires"),
    ],
)
def test_a_call_with_no_time_may_or_may_not_be_in_the_window(earlier, call, verdict):
    results = checker(cap()).check_after(earlier, call)[0].results
    assert ("passes" if not results else "needs a time" if lacks_time(results[0]) else "fires") == verdict


def test_a_million_calls_in_the_window_cost_what_ten_do():
    engine, costs = checker(cap(10**9)), []
    [slot] = engine.shared_slots("pay", pay(1).input, None)
    for buckets, each in ((1, 10), (100, 10_000)):
        facts = KeptFacts()
        for number in range(buckets):
            add(slot, bucket_at(slot, START) - number, Tally(each, each), facts.tallies)
        timings = []
        for _ in range(5):
            started = time.process_time()
            for _ in range(50):
                engine.check_recorded(pay(1, 0), facts)
            timings.append(time.process_time() - started)
        costs.append(min(timings))
    assert costs[1] < 2 * costs[0]


@pytest.mark.parametrize("within", [24, "24", "0h", "-1h", "1.5h", "a day", "24h\n", ""])
def test_a_window_that_is_no_length_of_time_is_refused(repo, within):
    repo.write("r.yaml", cap(within=within))
    assert "within" in cli("lint", status=1).output


def test_test_cases_place_their_earlier_calls_by_time(repo):
    call = {"tool": "pay", "input": {"amount": 400, "to": "a"}}
    cases = [
        call | {"name": time, "time": time, "earlier": [call | {"time": "2027-01-01"}], "expect": {"outcome": outcome}}
        for time, outcome in (("2027-01-01T23:00:00Z", "stop"), ("2027-01-03", "continue"))
    ]
    repo.write("r.yaml", cap(), {"kind": "Test", "cases": cases})
    assert "2 passed" in cli("test", status=0).output
