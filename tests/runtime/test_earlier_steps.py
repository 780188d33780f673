import pytest
from msgspec.structs import replace

import rulesctl
from tests.runtime.helpers import LARGE, at_once, decide, everything_stored, python, sql
from tests.support import rule

CAP = rule(
    "cap",
    check={"total": {"tool": "pay", "of": "input.amount", "same": ["user"]}, "greaterThan": 500},
    onViolation="reject",
    tools=["pay"],
)
LOOKUP = {"tool": "get_*", "same": ["id"]}
BASIC = {**LOOKUP, "where": {"field": "output.cabin", "equals": "basic"}}


def on_change(check):
    return rule(check=check, tools=["change"], onViolation="reject")


def passes(job, tool, **input):
    return job.before(tool, input).outcome == "continue"


def test_a_lookup_counts_once_it_has_finished_and_through_a_restart(start):
    job = start(on_change({"not": {"earlier": LOOKUP}}))
    job.before("get_booking", {"id": "BOOKING-7"})
    assert not passes(job, "change", id="BOOKING-7")
    job.after("get_booking", {"id": "BOOKING-7"}, "found")
    job.after("get_booking", {"id": 8}, "found")
    job.after("get_booking", {}, "found")
    resumed = rulesctl.resume_job(job.run_id)
    assert [passes(resumed, "change", id=each) for each in ("BOOKING-7", "8", "9", None)] == [True, True, False, False]
    assert not passes(start(on_change({"not": {"earlier": LOOKUP}})), "change", id="BOOKING-7")
    assert "BOOKING-7" not in everything_stored()


@pytest.mark.parametrize(("latest", "passes_after_upgrade"), [(True, True), (False, False)])
def test_latest_looks_at_the_last_call_alone(start, latest, passes_after_upgrade):
    job = start(on_change({"earlier": {**BASIC, "latest": latest}}))
    job.after("get_booking", {"id": 1}, '{"cabin": "basic"}')
    assert not passes(job, "change", id=1) and passes(job, "change", id=2)
    job.after("get_booking", {"id": 1}, {"cabin": "economy"})
    assert passes(job, "change", id=1) is passes_after_upgrade


@pytest.mark.parametrize("damage", ["output", "input", "store", "error"])
def test_a_fact_that_cannot_be_read_fails_closed(start, damage):
    job = start(on_change({"earlier": {**BASIC, "latest": True}}))
    input, output = "{id" if damage == "input" else {"id": 1}, '{"cab' if damage == "output" else {"cabin": "economy"}
    job.after("get_booking", input, output, failed=damage == "error")
    if damage == "store":
        sql("UPDATE facts SET value = 'garbage'")
    decision = job.before("change", {"id": 1})
    assert decision.outcome == "reject" and "could not be read" in decision.reason


def test_twenty_parallel_refunds_let_exactly_five_through(start):
    job = start(CAP)
    assert sum(at_once(20, lambda n: passes(job, "pay", user="a", amount=100))) == 5
    assert passes(job, "pay", user="b", amount=500)


def test_a_total_holds_between_processes(start):
    job = start(CAP)
    code = "import rulesctl, sys; j = rulesctl.resume_job(sys.argv[1]); print([j.before('pay', {'amount': 100}).outcome for _ in range(5)])"  # noqa: E501
    assert "".join(at_once(4, lambda n: python(code, job.run_id))).count("continue") == 5


def test_totals_are_exact_and_a_negative_amount_frees_no_room(start):
    job = start(CAP)
    assert all(passes(job, "pay", amount=each) for each in (499.7, "0.1", 0.2, -400))
    assert not passes(job, "pay", amount=0.01) and not passes(job, "pay", user="new", amount="lots")


def test_a_total_without_of_counts_calls_and_after_counts_none_twice(start):
    job = start(rule(check={"total": {"tool": "pay"}, "greaterThan": 2}, when="both", onViolation="reject"))
    outcomes = [(job.before("pay", {}).outcome, job.after("pay", {}, "").outcome) for _ in range(3)]
    assert outcomes[:2] == [("continue", "continue")] * 2 and outcomes[2][0] == "reject"


@pytest.mark.parametrize("from_store", [False, True])
def test_approved_steps_count_and_cannot_overshoot_together(start, from_store):
    job = start(CAP, LARGE)
    pauses = [job.before("pay", {"amount": 300}, step_id=name) for name in "ab"]
    for pause in pauses:
        decide(pause)
    assert [job.wait(replace(each, pending=None) if from_store else each).outcome for each in pauses] == [
        "continue",
        "reject",
    ]


def test_reevaluation_sees_what_the_job_has_learnt_since(start):
    job = start(rule(severity="approvalRequired", check={"not": {"earlier": LOOKUP}}, tools=["change"]))
    pause = job.before("change", {"id": 1})
    assert decide(pause, "reevaluate") == "pause"
    job.after("get_booking", {"id": 1}, "found")
    assert decide(pause, "reevaluate") == job.wait(pause).outcome == "continue"


def test_facts_do_not_grow_with_the_job(start):
    job = start(CAP, on_change({"earlier": BASIC}))
    for _ in range(50):
        job.before("pay", {"amount": 1})
        job.after("get_booking", {"id": 1}, {"cabin": "basic"})
    assert sql("SELECT count(*) FROM facts") == [(2,)]


def test_a_filtered_value_is_not_hashed_into_the_facts(start):
    jobs = [start(on_change({"earlier": LOOKUP}), rule("f", remove=["input.id"])) for _ in range(2)]
    for number, job in enumerate(jobs):
        job.after("get_booking", {"id": number}, "found")
    assert sql("SELECT count(DISTINCT key) FROM facts") == [(1,)]
    assert not passes(jobs[0], "change", id=0)


@pytest.mark.parametrize(("action", "outcome", "output"), [("deny", "reject", None), ("approve", "continue", {"n": 1})])
def test_a_paused_output_is_not_let_off_by_its_own_call(start, action, outcome, output):
    first = {"not": {"earlier": {"tool": "get"}}}
    job = start(rule("f", check=first, remove=["output.ssn"]), rule("a", "approvalRequired", first, when="after"))
    pause = job.after("get", {}, {"ssn": "x", "n": 1})
    assert job.after("get", {}, {"ssn": "x", "n": 1}).checkpoint_id == pause.checkpoint_id
    decide(pause, action, keep_going=True)
    decided = job.wait(pause)
    assert (decided.outcome, decided.output) == (outcome, output)


def test_a_total_of_outputs_stops_a_later_tool_and_counts_paused_twins(start):
    rows = {"total": {"tool": "read", "of": "output.rows"}, "greaterThan": 500}
    large = rule("large", "approvalRequired", {"field": "output.rows", "greaterThan": 100})
    job = start(rule(check=rows, tools=["send"], onViolation="reject"), large)
    sent = [job.after("read", {}, {"rows": 200}).outcome == "pause" and passes(job, "send") for _ in range(3)]
    assert sent == [True, True, False]


def test_several_same_values_hide_none_of_them(start):
    job = start(on_change({"earlier": BASIC}), CAP)
    job.after("get_booking", {"id": "a"}, {"cabin": "basic"})
    assert [passes(job, "change", id=each) for each in (["a"], ["a", "b"], ["b", "c"])] == [False, False, True]
    assert [passes(job, "pay", user=each, amount=300) for each in (7, [7, 7], [7, 8], 8)] == [True, False, False, True]


@pytest.mark.parametrize("path", ["context.user", 'context["user"]'])
def test_same_can_name_the_context(start, path):
    job = start(on_change({"earlier": {"tool": "get_*", "same": [path]}}))
    job.after("get_booking", {}, "found", context={"user": "a"})
    assert [job.before("change", {}, context={"user": each}).outcome for each in "ab"] == ["reject", "continue"]


def test_spellings_of_one_number_share_a_total(start):
    job = start(CAP)
    assert [passes(job, "pay", user=each, amount=200) for each in (7, "7.0", "007", "70")] == [True, True, False, True]
    assert passes(job, "pay", user="007", amount=100) and not passes(job, "pay", user=7, amount=1)


@pytest.mark.parametrize("looked_up", [7, "7.0", "007"])
@pytest.mark.parametrize("latest", [False, True])
def test_spellings_of_one_number_are_unknown_to_each_other(start, looked_up, latest):
    seen = {"earlier": LOOKUP | {"latest": latest}}
    job = start(on_change({"not": seen}), rule("seen", check=seen, tools=["add"], onViolation="reject"))
    job.after("get_booking", {"id": looked_up}, "found")
    for id in (7, "7.0", "007"):
        assert (passes(job, "change", id=id), passes(job, "add", id=id)) == (id == looked_up, False)
    assert passes(job, "add", id=8)


@pytest.mark.parametrize(("cabin", "passes_in_the_end"), [("economy", True), ("basic", False)])
@pytest.mark.parametrize("goes_first", [False, True])
def test_latest_is_unknown_if_calls_return_out_of_order_and_disagree(start, cabin, passes_in_the_end, goes_first):
    job = start(on_change({"earlier": {**BASIC, "latest": True}}))
    cabins = {"first": cabin, "second": "economy"} if goes_first else {"first": "economy", "second": cabin}
    for step in cabins:
        job.before("get_booking", {"id": 1}, step_id=step)
    for step in ("second", "first"):
        job.after("get_booking", {"id": 1}, {"cabin": cabins[step]}, step_id=step)
    assert passes(job, "change", id=1) is passes_in_the_end


@pytest.mark.parametrize("field", ["amount", "user"])
def test_a_stored_claim_that_lost_a_field_to_a_filter_makes_the_total_unknown(start, field):
    held = rule("held", "approvalRequired", {"field": "input.hold", "equals": True})
    job = start(CAP, held, rule("private", check={"field": "input.hold", "equals": True}, remove=[f"input.{field}"]))
    decide(pause := job.before("pay", {"user": "a", "amount": 400, "hold": True}))
    assert job.wait(replace(pause, pending=None)).outcome == "continue"
    refused = job.before("pay", {"user": "a", "amount": 400})
    assert refused.outcome == "reject" and "could not be read" in refused.reason
