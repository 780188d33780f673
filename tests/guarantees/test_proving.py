import pytest

from tests.guarantees.documents import above, approval, guarantee, prove
from tests.support import guardrail, judged, rule

SUM = {"total": {"tool": "refund", "of": "input.amount"}}
LOOKED_UP = {"earlier": {"tool": "look", "same": ["order"]}}
EURO = {"field": "input.currency", "equals": "EUR"}
TO = {"field": "input.to", "as": "email"}
SSN = {"field": "input.ssn", "isNotEmpty": True}


def block(check, id="block", **keys):
    return rule(id, "mustPass", check, **({"tools": ["refund"]} | keys))


def said(proof):
    return "\n".join(proof.sentences())


@pytest.mark.parametrize(
    "documents",
    [
        [guarantee(), approval()],
        [guarantee(), approval(above(1000))],
        [guarantee(at_least="reject"), block(above(100), onViolation="reject")],
        [guarantee(), guardrail(tool="refund")],
        [guarantee(), approval({"all": [above(100), EURO]}), block({"all": [above(500), {"not": EURO}]})],
        [guarantee(), approval(tools=["*"], exceptTools=["get_*", "*_preview"])],
        [guarantee(tools=["re*"]), approval(tools=["r*"], exceptTools=["read"]), block(above(5), tools=["read"])],
        [guarantee(tools=["refund", "pay"]), approval(), block(above(5), tools=["p?y"])],
        [guarantee(tools=["mcp__shop__refund"]), approval()],
        [guarantee(SUM | {"greaterThan": 1000}, "reject"), block(SUM | {"greaterThan": 500})],
        [guarantee({"all": [above(5), {"not": LOOKED_UP}]}), block({"not": LOOKED_UP})],
        [guarantee({"field": "input.amount", "greaterThan": {"expr": "values.cap"}}), approval(),
         {"kind": "Value", "id": "cap", "value": 200}],
        [guarantee(), approval(), rule("mask", mask={"field": "input", "pattern": "[.]", "with": ""})],
        [guarantee(SSN, "reject"), rule("filter", remove=["input.ssn"])],
        [guarantee(), approval({"expr": "input.amount > 500"})],
        [guarantee(TO | {"endsWith": "@other.test"}), approval(TO | {"doesNotEndWith": "@corp.example"})],
        [guarantee(TO | {"notFrom": ["context.a", "context.b"]}), approval(TO | {"notFrom": ["context.a"]})],
        [guarantee(), rule("filter", check=above(500), remove=["input.amount"])],
    ],
)  # fmt: skip
def test_what_the_rules_keep_is_proved(documents):
    proof = prove(*documents)
    assert proof.status == "proved", said(proof)


@pytest.mark.parametrize(
    ("idle", "why"),
    [
        (approval(status="shadow"), "its status is shadow"),
        (approval(status="draft"), "its status is draft"),
        (approval(status="inactive"), "its status is inactive"),
        (approval(when="after"), "it is checked only after the call"),
        (rule("limit", "warning"), "it only warns"),
        (judged("limit"), "the controller judges it"),
        (guardrail("limit", tool="refund", enabledForEvals=False), "it is left out of evals"),
    ],
)
def test_only_active_deterministic_rules_before_the_call_count(idle, why):
    proof = prove(guarantee(), idle)
    assert proof.status == "broken" and proof.breach.call.input["amount"] > 1000
    assert f"Rule `limit` does not count: {why}." in said(proof)
    assert proof.breach.evals == ("evals" in why)


@pytest.mark.parametrize(
    ("tools", "keys", "escapes"),
    [
        (["refund"], {"tools": ["*"], "exceptTools": ["mcp__test__*"]}, "mcp__test__refund"),
        (["refund"], {"tools": ["mcp__shop__refund"]}, "refund"),
        (["refund*"], {"tools": ["refund*"], "exceptTools": ["*_[p-r]"]}, "refund_p"),
        (["refund*"], {"tools": ["refund", "refund?"]}, "refundother"),
        (["refund", "pay"], {}, "pay"),
    ],
)
def test_every_name_of_the_tools_counts(tools, keys, escapes):
    assert prove(guarantee(tools=tools), approval(**keys)).breach.call.tool == escapes


def test_every_scope_in_which_a_job_can_run_counts():
    ruled = {"shop": [approval()]}
    assert prove(guarantee(), **ruled).status == "proved"
    assert prove(guarantee(), **ruled, desk=[{"kind": "Scope"}]).breach.scope == ("desk",)
    optional = [{"kind": "Policy", "requireMission": False}]
    assert "In a job with no mission" in said(prove(guarantee(), **ruled, policy=optional))
    assert prove(shop=[guarantee(), approval()], desk=[{"kind": "Scope"}], policy=optional).status == "proved"
    assert prove(**{"shop": [guarantee()], "shop/jobs/night": [approval()]}).breach.scope == ("shop",)


def test_every_permitted_control_counts():
    def under(**choice):
        policy = {"kind": "Policy", "approvalRequiredViolation": choice}
        return prove(guarantee(at_least="reject"), approval(), policy=[policy])

    assert under(default="stop").status == "proved"
    assert under(default="pause").breach.outcome == "pause"
    assert "approvalRequiredViolation: pause" in said(under(default="stop", alternatives=["pause"]))


def test_a_call_for_which_if_is_unknown_must_be_held_up_too():
    proof = prove(guarantee(), approval({"field": "input.amount", "matchesRegex": "[0-9]"}))
    assert proof.status == "broken" and "`if` is unknown" in said(proof)


def test_a_total_is_broken_by_calls_that_a_job_could_really_make():
    proof = prove(guarantee(SUM | {"greaterThan": 1000}, "reject"), block(above(300)))
    amounts = [each.input["amount"] for each in (*proof.breach.earlier, proof.breach.call)]
    assert max(amounts) <= 300 and sum(amounts) > 1000


@pytest.mark.parametrize("same", ["user", "context.user"])
@pytest.mark.parametrize(("of", "bound"), [({"of": "input.amount"}, 1000), ({}, 30)])
def test_a_total_for_each_user_does_not_keep_one_for_all(of, bound, same):
    total = {"tool": "refund"} | of
    each = block({"total": total | {"same": [same]}, "greaterThan": bound // 2})
    proof = prove(guarantee({"total": total, "greaterThan": bound}, "reject"), each)
    assert proof.status == "broken" and len(proof.breach.earlier) >= 2, said(proof)


def test_the_one_gap_among_many_rules_is_found():
    shops = [f"shop{number}" for number in range(100)]
    rules = [approval({"field": "input.shop", "equals": each}, each) for each in shops if each != "shop77"]
    assert prove(guarantee({"field": "input.shop", "equals": shops}), *rules).breach.call.input == {"shop": "shop77"}


def test_earlier_calls_are_shown():
    proof = prove(guarantee(), block({"not": LOOKED_UP}))
    assert [each.tool for each in proof.breach.earlier] == ["look"] and " after `look " in said(proof)


UNASKED = {"field": "input.to", "as": "email", "notFrom": ["conversation.user"]}


@pytest.mark.parametrize(
    ("claim", "check"),
    [
        ({"all": [UNASKED, {"field": "conversation.lastUser", "contains": "pay"}]}, above(100)),
        ({"field": "conversation.lastUser", "contains": "stop"}, above(100)),
        (above(1000), {"expr": '!conversation.lastUser.contains("yes")'}),
        (above(1000), {"all": [above(100), {"not": {"field": "conversation.agent", "contains": "sure?"}}]}),
        ({"field": "input.to", "as": "email", "endsWith": "@shop.example"}, {"any": [UNASKED, EURO]}),
    ],
)
def test_the_messages_before_a_call_are_shown(claim, check):
    proof = prove(guarantee(claim), approval(check))
    assert proof.status == "broken" and not proof.breach.unknown, said(proof)
    assert "after the user's message `" in said(proof)
    assert proof.as_record()["call"]["earlier"][0].keys() == {"speaker", "text"}
    assert prove(guarantee(claim), approval(claim)).status == "proved"


@pytest.mark.parametrize("when", ['now.getHours("UTC") >= 8', 'now.getDayOfWeek("UTC") != 0'])
def test_the_time_of_a_call_is_shown(when):
    proof = prove(guarantee(), approval({"all": [above(100), {"expr": when}]}))
    assert proof.status == "broken" and f" at {proof.breach.call.time.isoformat()}" in said(proof)


def test_a_rule_for_messages_holds_no_call_up():
    said_x = {"field": "input.text", "contains": "x"}
    assert prove(guarantee(said_x, tools=["*"]), rule(check=said_x, speaker="user")).status == "broken"


def test_a_filter_proves_only_what_it_always_removes():
    assert prove(guarantee(SSN), rule("filter", check=EURO, remove=["input.ssn"])).status == "broken"
    renames = rule("mask", mask={"field": "input", "pattern": "-", "with": ""})
    assert prove(guarantee(SSN), rule("filter", remove=["input.ssn"]), shop=[renames]).status == "undecided"


def test_what_can_be_neither_proved_nor_broken_says_why():
    proof = prove(guarantee(LOOKED_UP), block({"always": True}, tools=["look"]))
    assert proof.status == "undecided"
    assert "neither proved nor broken" in said(proof) and "held up by `block`" in said(proof)


def test_an_expression_leaves_json_text_that_a_short_form_looks_into():
    proof = prove(guarantee(EURO), approval({"expr": "input.currency == 'EUR'"}))
    assert proof.breach.call.input == {"currency": 'see {"key": "EUR"}'}


def test_a_gap_that_takes_a_remembered_value_is_shown():
    payees = {"kind": "Memory", "id": "payees", "tools": ["list_payees"], "each": {"field": "output.iban"}}
    known = {"field": "input.to", "notFrom": ["memory.payees"], "ifAbsent": "fire"}
    assert "after `list_payees" in said(prove(payees, guarantee(), approval(known)))
