"""Memories and the time, in real jobs on both stores."""

import json
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import pytest

import rulesctl
from rulesctl import limits
from rulesctl.model.errors import Error, PayloadError
from rulesctl.runtime.calls.states import CallState
from rulesctl.runtime.store.facts import StoredFacts
from rulesctl.testing import load_unsigned
from tests.runtime.helpers import at_once, decide, events, everything_stored, python, sql
from tests.support import cli, rule

PAID, OPEN = {"status": "paid"}, {"status": "open"}
IS_PAID = "input.id in memory.m && memory.m[input.id].status == 'paid'"


def memory(id="m", tools=("get",), **keys):
    return {"kind": "Memory", "id": id, "tools": list(tools), **keys}


def asks(expr, tool="ask"):
    return rule(tool, check={"expr": expr}, tools=[tool], onViolation="reject")


def truth(job, tool="ask", **input):
    """What the rule of `asks` comes to: None if that is unknown."""
    decision = job.before(tool, input)
    assert decision.outcome == ("reject" if decision.fired else "continue")
    return None if decision.fired and "unknown" in decision.reason else bool(decision.fired)


def truths(job, *ids, tool="ask"):
    return [truth(job, tool, id=id) for id in ids]


def call(job, output, tool="get", **input):
    assert job.before(tool, input).outcome == "continue"
    return job.after(tool, input, output)


@pytest.fixture
def orders(start):
    return lambda *more, **keys: start(memory(key="input.id", **keys), asks(IS_PAID), *more)


def test_a_memory_without_a_key_is_absent_until_written(start):
    documents = memory(), asks("has(memory.m)", "has"), asks("memory.m.status == 'paid'")
    job = start(*documents)
    assert truth(job, "has") is False and "has not been written yet" in job.before("ask", {}).reason
    call(job, PAID)
    assert truth(job, "has") is truth(job) is True
    call(job, OPEN)
    assert truth(job) is False and truth(start(*documents), "has") is False


def test_a_map_is_empty_at_first_and_lists_its_keys_as_first_written(start):
    job = start(memory(key="input.id"), asks("memory.m.map(k, k) == input.id && size(memory.m) == size(input.id)"))
    assert truth(job, id=[]) is True
    for id in ("b", "a", "b", None):
        call(job, PAID, id=id)
    call(job, PAID)
    assert truths(job, ["b", "a"], ["a", "b"]) == [True, False]


@pytest.mark.parametrize(
    "only_if", [{"expr": "has(output.status)"}, {"field": "output.status", "equals": ["paid", "open"]}]
)
def test_only_if_leaves_the_memory_as_it_was(orders, only_if):
    job = orders(onlyIf=only_if)
    call(job, json.dumps(PAID), id=1)
    call(job, "Error: no such order", id=1)
    call(job, "Error: no such order", id=2)
    assert truths(job, 1, 2) == [True, False]


def test_an_only_if_that_is_unknown_makes_the_entry_unknown(orders):
    job = orders(onlyIf={"expr": "output.version > 1"})
    call(job, PAID, id=1)
    assert truths(job, 1, 2) == [None, False]


def test_only_if_can_rule_out_a_running_call_by_its_input(orders):
    job = orders(onlyIf={"expr": "!has(input.dry)"})
    call(job, PAID, id=1)
    job.before("get", {"id": 1, "dry": True})
    assert truth(job, id=1) is True


def test_an_error_text_has_no_fields(orders):
    job = orders()
    call(job, PAID, id=1)
    call(job, "Error: try later", id=1)
    assert truth(job, id=1) is None and "try later" not in everything_stored()


@pytest.mark.parametrize("value", ["output.id", "int(output)"])
def test_a_value_that_cannot_be_worked_out_does_not_count_as_written(start, value):
    job = start(memory(value=value, keep="first"), asks("has(memory.m)"))
    call(job, "Error: no such user")
    assert truth(job) is None
    call(job, {"id": 7} if value == "output.id" else "7")
    assert truth(job) is True


def test_each_writes_an_entry_for_every_item(start):
    job = start(memory(each="output.orders", key="item.id", value="{'status': item.state}"), asks(IS_PAID))
    call(job, json.dumps({"orders": [{"id": 1, "state": "paid"}, {"id": 2, "state": "open"}, {"state": "paid"}]}))
    call(job, "Error: try later")
    call(job, {"orders": [{"id": 3, "state": "paid"}]})
    assert truths(job, 1, 2, 3, 4) == [True, False, True, False]


@pytest.mark.parametrize(("keep", "is_paid"), [("first", True), ("latest", False)])
@pytest.mark.parametrize("size", [1, 50])
def test_a_key_may_be_repeated_in_one_call(start, keep, is_paid, size):
    job = start(memory(each="output", key="item.id", keep=keep), asks(IS_PAID))
    call(job, [order | {"id": id} for order in (PAID, OPEN) for id in range(size)])
    assert truth(job, id=0) is is_paid


def test_each_reads_a_field_as_a_condition_does(start):
    job = start(memory(each={"field": "output.people", "as": "email"}), asks("input.id in memory.m"))
    call(job, {"people": ["Ann <Ann@Corp.example>, bob@corp.example"]})
    call(job, {})
    assert truths(job, "ann@corp.example", "bob@corp.example", "eve@corp.example") == [True, True, False]


def test_keep_first_holds_whatever_later_calls_do(orders):
    job = orders(keep="first")
    job.after("get", {"id": 1}, "Timed out", failed=True)
    assert truth(job, id=1) is None
    call(job, PAID, id=1)
    call(job, OPEN, id=1)
    job.after("get", {"id": 1}, "Timed out", failed=True)
    job.abandon(CallState.LOST, job.before("get", {"id": 1}).permit)
    job.reject_unreadable("get", "after")
    job.before("get", {"id": 1})
    assert truth(job, id=1) is True


def _circular(job, input):
    output = []
    output.append(output)
    with pytest.raises(PayloadError):
        job.after("get", input, output)


ENDS = {
    "running": lambda job, permit: None,
    "raised": lambda job, permit: job.after("get", {"id": 1}, json.dumps(PAID), failed=True),
    "lost": lambda job, permit: job.abandon(CallState.LOST, permit),
    "suspended": lambda job, permit: job.abandon(CallState.SUSPENDED, permit),
    "broken": lambda job, permit: job.after("get", {"id": 1}, '{"status": "pa'),
    "circular": lambda job, permit: _circular(job, {"id": 1}),
}


@pytest.mark.parametrize("end", ENDS)
def test_a_call_without_a_result_makes_its_entry_unknown_until_a_later_one(orders, end):
    job = orders()
    call(job, PAID, id=1)
    call(job, PAID, id=2)
    ENDS[end](job, job.before("get", {"id": 1}).permit)
    assert truths(job, 1, 2, 3) == [None, True, False]
    call(job, OPEN, id=1)
    assert truth(job, id=1) is False


@pytest.mark.parametrize("damage", ["input", "host"])
def test_a_call_whose_key_is_unknown_may_have_written_any_entry(orders, damage):
    job = orders()
    call(job, PAID, id=1)
    call(job, PAID, id=2)
    job.after("get", '{"id": ', OPEN) if damage == "input" else job.reject_unreadable("get", "after")
    call(job, PAID, id=2)
    assert truths(job, 1, 2, 3) == [None, True, None]


@pytest.mark.parametrize("damage", ["broken", "circular"])
def test_keys_from_the_output_are_in_doubt_only_once_one_could_not_be_read(start, damage):
    job = start(memory(each="output.ids"), asks("input.id in memory.m"))
    call(job, {"ids": [1]})
    job.before("get", {"page": 2})
    job.after("get", {}, "Timed out", failed=True)
    assert truths(job, 1, 2) == [True, False]
    ENDS[damage](job, None)
    assert truths(job, 1, 2) == [True, None]


@pytest.mark.parametrize("severity", ["mustPass", "approvalRequired"])
def test_a_call_that_never_ran_writes_nothing(orders, severity):
    rejects = {"onViolation": "reject"} if severity == "mustPass" else {}
    job = orders(rule("held", severity, tools=["get"], **rejects))
    call(job, PAID, id=1)
    assert job.before("get", {"id": 1, "amount": 200}).outcome == ("reject" if rejects else "pause")
    job.withdraw(job.before("get", {"id": 1}))
    assert truth(job, id=1) is True


def test_an_approved_call_is_running_from_its_claim(orders):
    job = orders(rule("held", "approvalRequired", tools=["get"]))
    decide(pause := job.before("get", {"id": 1, "amount": 200}))
    assert truth(job, id=1) is False
    job.wait(pause)
    assert truth(job, id=1) is None


@pytest.mark.parametrize("severity", ["mustPass", "approvalRequired"])
def test_a_call_whose_output_is_held_up_has_run_and_writes_once(orders, severity):
    rejects = {"onViolation": "reject"} if severity == "mustPass" else {}
    job = orders(rule("held", severity, {"field": "output.status", "equals": "paid"}, tools=["get"], **rejects))
    held = call(job, PAID, id=1)
    assert held.outcome != "continue" and truth(job, id=1) is True
    call(job, OPEN, id=1)
    if not rejects:
        decide(held)
        assert job.wait(held).output == PAID
    assert truth(job, id=1) is False


@pytest.mark.parametrize(("slow", "in_the_end"), [(PAID | {"unread": 1}, True), (OPEN, None)])
def test_calls_that_return_out_of_order_must_agree(orders, slow, in_the_end):
    job, first, second = orders(), {"id": 1, "try": 1}, {"id": 1, "try": 2}
    job.before("get", first)
    job.before("get", second)
    job.after("get", second, PAID)
    assert truth(job, id=1) is True
    job.after("get", first, slow)
    assert truth(job, id=1) is in_the_end
    call(job, OPEN, id=1)
    assert truth(job, id=1) is False


def test_an_entry_waits_for_the_later_of_two_calls(orders):
    job = orders()
    job.before("get", {"id": 1}, step_id="first")
    job.before("get", {"id": 1}, step_id="second")
    job.after("get", {"id": 1}, OPEN, step_id="first")
    assert truth(job, id=1) is None
    job.after("get", {"id": 1}, PAID, step_id="second")
    assert truth(job, id=1) is True


def test_a_later_call_that_writes_nothing_does_not_hide_a_running_one(orders):
    job = orders(onlyIf={"expr": "has(output.status)"})
    call(job, PAID, id=1)
    job.before("get", {"id": 1, "slow": True})
    call(job, "Error: busy", id=1)
    assert truth(job, id=1) is None
    job.after("get", {"id": 1, "slow": True}, OPEN)
    assert truth(job, id=1) is False


def test_parallel_calls_lose_no_entry_and_one_order_is_changed_once(start):
    job = start(memory(key="input.id", value="true"), asks("input.id in memory.m", "get"), asks("size(memory.m) == 4"))
    get = job.guard(lambda id: "done", name="get")
    assert at_once(12, lambda n: get(n % 4)).count("done") == 4 and truth(job) is True


def test_another_process_reads_and_writes_it(orders):
    job = orders()
    call(job, PAID, id=1)
    code = """import rulesctl, sys
job = rulesctl.resume_job(sys.argv[1])
job.after("get", {"id": 2}, {"status": "paid"})
job.before("get", {"id": 3})
print(job.before("ask", {"id": 1}).fired, job.before("ask", {"id": 2}).fired, job.before("ask", {"id": 4}).fired)"""
    assert python(code, job.run_id).strip() == "['ask'] ['ask'] []"
    assert truths(job, 2, 3) == [True, None]


def test_a_memory_may_read_itself_and_others_as_they_were_before_the_call(start):
    total = memory("total", value="(has(memory.total) ? memory.total : 0) + output.price")
    previous = memory("was", value="has(memory.total) ? memory.total : 0")
    job = start(total, previous, asks("memory.total == 0.6 && memory.was == 0.3"))
    for price in (0.1, 0.2, 0.3):
        call(job, {"price": price})
    assert truth(job) is True


def test_a_memory_is_seen_in_its_scope_and_below(repo, store):
    repo.write("rules.yaml", memory(key="input.id"))
    repo.write("missions/shop/rules.yaml", memory("own", value="output.status"))
    repo.write("missions/shop/jobs/night/rules.yaml", asks(f"{IS_PAID} && memory.own == 'paid'"))
    repo.write("missions/bank/rules.yaml", rule())
    bundle = load_unsigned(repo.policies)
    call(bundle.start_job("bank"), PAID, id=1)
    assert not sql("SELECT * FROM facts")
    call(job := bundle.start_job("shop", "night"), PAID, id=1)
    assert truth(job, id=1) is True
    repo.write("missions/bank/rules.yaml", asks("has(memory.own)", "peek"))
    assert "own" in cli("lint", status=1).output


def test_only_what_rules_read_is_stored(start):
    expr = "memory.m.items.exists(i, i.sku == input.id) && has(memory.m.card) && size(memory.m.notes) == 1"
    job = start(memory(), asks(expr))
    order = {"items": [{"sku": "SKU-1", "name": "SECRET"}], "card": "SECRET", "notes": ["SECRET"], "SECRET": 1}
    call(job, json.dumps(order), token="SECRET")
    assert truths(job, "SKU-1", "SKU-2") == [True, False]
    assert "SKU-1" in everything_stored() and "SECRET" not in everything_stored()


FILTERS = {
    "removed": {"remove": ["output.**.pin"]},
    "masked": {"mask": {"field": "output", "pattern": "SEC.ET"}},
}


@pytest.mark.parametrize("how", FILTERS)
@pytest.mark.parametrize("wrap", [dict, json.dumps, lambda output: f"Result: {json.dumps(output)}"])
def test_what_a_filter_changed_is_unknown_and_never_stored(start, how, wrap):
    job = start(
        memory(),
        memory("derived", value="output.user.pin + '!'"),
        rule("private", **FILTERS[how]),
        asks("memory.m.user[input.id] == 'gold'"),
        asks("memory.derived == 'x'", "pin"),
        asks("has(memory.m) && has(memory.derived)", "has"),
    )
    call(job, wrap({"user": {"pin": "a SECRET", "tier": "gold"}}))
    assert truths(job, "tier", "pin") == [True, None] and truth(job, "pin") is None and truth(job, "has")
    assert "SECRET" not in everything_stored()


@pytest.mark.parametrize(
    "keys", [{"key": "input.id"}, {"each": "output.ids"}, {"each": {"field": "output.ids"}}, {"each": "output.by_id"}]
)
def test_a_key_that_a_filter_changed_is_never_stored(start, keys):
    masks = [{"field": side, "pattern": "SEC.ET"} for side in ("input", "output")]
    job = start(memory(**keys), rule("private", mask=masks), asks("input.id in memory.m"))
    call(job, {"ids": ["SECRET"], "by_id": {"SECRET": 1}}, id="SECRET")
    call(job, {"ids": ["a"], "by_id": {"a": 1}}, id="a")
    assert truths(job, "SECRET", "[masked]", "a") == [None, None, True] and "SECRET" not in everything_stored()


def test_a_pause_shows_the_remembered_values_that_its_rule_used(start):
    job = start(memory(key="input.id"), rule("paid", "approvalRequired", {"expr": IS_PAID}, tools=["ask"]))
    call(job, PAID | {"unread": 1}, id="a")
    call(job, OPEN, id="b")
    job.before("ask", {"id": "a"})
    assert [each["remembered"] for each in events() if each.get("remembered")] == [{"paid": {'memory.m["a"]': PAID}}]


def test_a_lookup_reads_as_many_facts_at_any_size(start, monkeypatch):
    job, read, counts = start(memory(each="output", key="item.id"), asks(IS_PAID)), [], []
    get, under = StoredFacts.get, StoredFacts.under
    monkeypatch.setattr(StoredFacts, "get", lambda facts, key: read.append(key) or get(facts, key))
    monkeypatch.setattr(StoredFacts, "under", lambda facts, key: read.extend(rows := under(facts, key)) or rows)
    for size in (10, 500):
        call(job, [PAID | {"id": id} for id in range(size)])
        read.clear()
        assert truths(job, 5, -1) == [True, False]
        counts.append(len(read))
    assert counts[0] == counts[1]


def test_a_step_lists_a_memory_once_however_often_it_loops_over_it(start, monkeypatch):
    job = start(memory(each="output"), asks("memory.m.all(a, memory.m.exists(b, b == a) && size(memory.m) == 5)"))
    call(job, list("abcde"))
    listed, under = [], StoredFacts.under
    monkeypatch.setattr(StoredFacts, "under", lambda facts, key: listed.append(key) or under(facts, key))
    assert truth(job) is True and len(listed) == 1


def test_entries_past_the_limit_are_unknown(orders, monkeypatch):
    monkeypatch.setattr(limits, "MEMORY_ENTRIES", 2)
    job = orders(asks("size(memory.m) == 2", "size"))
    call(job, PAID, id=1)
    call(job, PAID, id=2)
    assert truth(job, id=3) is False and truth(job, "size") is True
    call(job, PAID, id=3)
    call(job, OPEN, id=1)
    assert truths(job, 1, 2, 3) == [False, True, None] and truth(job, "size") is None


def test_bytes_past_the_limits_are_unknown(orders, monkeypatch):
    job = orders()
    call(job, PAID, id=1)
    call(job, {"status": "x" * limits.MEMORY_ENTRY_BYTES}, id=1)
    monkeypatch.setattr(limits, "MEMORY_BYTES", 1000)
    for id in (2, 3):
        call(job, {"status": "x" * 600}, id=id)
    assert truths(job, 1, 2, 3, 4) == [None, False, None, False]
    call(job, PAID, id=2)
    call(job, {"status": "x" * 600}, id=3)
    assert truths(job, 2, 3) == [True, False]


def test_a_damaged_entry_is_unknown_until_it_is_written_again(orders):
    job = orders()
    call(job, PAID, id=1)
    sql("UPDATE facts SET value = 'garbage'")
    assert truth(job, id=1) is None
    call(job, PAID, id=1)
    assert truth(job, id=1) is True


def test_spellings_of_one_number_are_one_key_or_unknown_to_each_other(orders):
    job = orders()
    call(job, PAID, id=7)
    assert truths(job, 7, 7.0, "7", "007", "7.0", 8) == [True, True, True, None, None, False]
    call(job, OPEN, id="007")
    assert truths(job, 7, "007") == [None, False]


@pytest.mark.parametrize("id", ["", "a\0b", "\ud800", "%", "NaN", "1e999999999", "é" * 5000, 10**30, 0.1], ids=ascii)
def test_any_text_or_number_is_a_key(orders, id):
    job = orders()
    call(job, PAID, id=id)
    assert truths(job, id, "other") == [True, False]


@dataclass
class Order:
    price: Decimal
    lines: tuple


def test_a_tool_may_return_objects(start):
    job = start(memory(), asks("memory.m.price + 0.2 == 0.3 && memory.m.lines[0].price == 1"))
    job.guard(lambda: Order(Decimal("0.1"), (Order(Decimal(1), ()),)), name="get")()
    assert truth(job) is True


def test_tools_are_named_as_in_rules(orders):
    job = orders(tools=["orders.get", "update_*"])
    for id, tool in enumerate(["mcp__shop__orders_get", "mcp__shop__update_order", "update_order", "get"]):
        call(job, PAID, tool, id=id)
    assert truths(job, 0, 1, 2, 3) == [True, True, True, False]


def test_a_memory_reads_the_context_of_a_resumed_job(start):
    job = start(memory(key="context.user"), asks(IS_PAID), context={"user": "ann"})
    call(rulesctl.resume_job(job.run_id), PAID)
    assert truths(job, "ann", "bob") == [True, False]


def test_a_key_from_the_context_is_in_doubt_if_the_call_could_not_be_read(start):
    private = rule("private", remove=["context.pin", "input.pin", "output.pin"])
    job = start(memory(key="context.user"), asks(IS_PAID), private)
    job.after("get", {}, PAID, context={"user": "ann"})
    job.reject_unreadable("get", "after")
    assert truth(job, id="ann") is None


def test_a_job_uses_its_clock(start):
    since = "memory.m <= now && now - memory.m < duration('1m')"
    job = start(memory(value="now"), asks(since, "since"), asks("now > timestamp(input.id)"))
    call(job, "done")
    times = [(datetime.now(UTC) + timedelta(minutes=minutes)).isoformat() for minutes in (-1, 1)]
    assert truths(job, *times) == [True, False] and truth(job, "since") is True


def test_a_dry_run_is_handed_the_time(repo):
    repo.write("rules.yaml", asks("now > timestamp('2030-01-01T12:00:00Z')"))
    bundle = load_unsigned(repo.policies)
    times = ["2030-01-01T13:00:00Z", "2030-01-01T13:00:00+02:00", datetime(2030, 1, 1, 12, 1, tzinfo=UTC)]
    assert [bundle.evaluate("ask", {}, now=each).outcome for each in times] == ["reject", "continue", "reject"]
    assert "no time was given" in bundle.evaluate("ask", {}).reason
    with pytest.raises(Error, match="not a time"):
        bundle.evaluate("ask", {}, now="noon")
