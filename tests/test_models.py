"""Rules reach a Pydantic field by any of its names, and hidden fields carry nothing past them."""

import json
import threading
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import pydantic
import pytest
from pydantic import AliasChoices, AliasPath, BaseModel, ConfigDict, Field, PrivateAttr

import rulesctl
from rulesctl.hosts.tool_output import ToolOutput, as_checked
from tests.server.support import MEMBERS, serving, write_access
from tests.support import cli, rule

NAMES = ["card_number", "cardIn", "pan", "wallet.card", "cardOut"]
CARD = {
    "validation_alias": AliasChoices("cardIn", "pan", AliasPath("wallet", 0, "card")),
    "serialization_alias": "cardOut",
}


class Payment(BaseModel):
    model_config = ConfigDict(extra="allow")
    card_number: str = Field(**CARD)
    amount_cents: int = Field(500, alias="amountCents")
    risk: str = Field("risk-9999", exclude=True)
    _raw: str = PrivateAttr("raw-7777")
    _lock: Any = PrivateAttr(default_factory=threading.Lock)


@pydantic.dataclasses.dataclass
class PaymentData:
    card_number: str = Field(**CARD)
    amount_cents: int = Field(500, alias="amountCents")
    risk: str = Field("risk-9999", exclude=True)


class Node(BaseModel):
    name: str
    children: list["Node"] = []
    link: Any = Field(None, exclude=True)


def payments():
    return {"all": [Payment(pan="card-4111"), PaymentData(pan="card-4111")]}


def over(field):
    return rule(field.replace(".", "-").replace("_", "-").lower(), "warning", {"field": field, "greaterThan": 100})


def mask(field, pattern):
    return rule(f"mask-{pattern}", mask={"field": field, "pattern": pattern})


@pytest.fixture(params=["local", "client"])
def start(request, repo, tmp_path):
    """Starts a job on the given rules. Its store, `tmp_path / "store.db"`, keeps every payload."""
    with ExitStack() as stack:

        def start(*rules, **options):
            repo.write("rules.yaml", *rules)
            repo.write("policy.yaml", {"kind": "Policy", "recordPayloads": True})
            write_access(repo, MEMBERS | {"author": MEMBERS["manager"]})
            bundle = repo.publish()
            store = str(tmp_path / "store.db")
            if request.param == "local":
                return bundle.start_job(store=store, **options)
            return stack.enter_context(serving(repo, store)).client("any-agent").start_job(**options)

        yield start


def stored(folder: Path):
    return b"".join(path.read_bytes() for path in folder.glob("store.db*")).decode(errors="replace")


def test_a_filter_under_any_name_removes_the_field_that_a_condition_reads_under_another(start, tmp_path):
    removals = [rule(f"no-{at}", remove=[f"payload.all.{name}"], tools=[name]) for at, name in enumerate(NAMES)]
    readers = [
        rule(f"see-{at}", "warning", {"field": f"output.all.{name}", "startsWith": "card-"})
        for at, name in enumerate(NAMES)
    ]
    job = start(*removals, *readers)
    for at, name in enumerate(NAMES):
        decision = job.after(name, {}, payments())
        assert decision.fired == [f"no-{at}", *(each["id"] for each in readers)]
        assert decision.output == {"all": [{"amount_cents": 500}] * 2} and type(decision.output["all"][0]) is dict
        kept = {"amount_cents": 500, "risk": "risk-9999"}
        assert job.before(name, payments()).input == {"all": [kept | {"_raw": "raw-7777"}, kept]}
    assert "risk-9999" in stored(tmp_path)
    assert "card-4111" not in stored(tmp_path) and "raw-7777" not in stored(tmp_path)


def test_masks_under_two_names_both_apply(start):
    job = start(mask("output.pan", "card"), mask("output.card_number", "4111"))
    text = job.after("t", {}, Payment(pan="card-4111")).output["card_number"]
    assert "card" not in text and "4111" not in text


def test_an_unchanged_model_is_the_very_object_and_its_hidden_output_is_not_stored(start, tmp_path):
    limits = [over("output.amountCents"), over("input.amountCents"), over("context.paid.amountCents")]
    job, payment = start(*limits, mask("output", "absent")), Payment(pan="card-4111")
    decision = job.after("t", {}, payment, context={"paid": payment})
    assert decision.output is payment and "output-amountcents" in decision.fired
    assert "card-4111" in stored(tmp_path)
    assert "risk-9999" not in stored(tmp_path) and "raw-7777" not in stored(tmp_path)
    decision = job.before("t", payment, context={"paid": payment})
    assert decision.input is payment and decision.fired == ["context-paid-amountcents", "input-amountcents"]


@pytest.mark.parametrize("secret", ["9999", "7777"])
def test_a_hidden_value_does_not_ride_past_a_filter(start, secret):
    job, payment = start(mask("payload", secret)), Payment(pan="4111", note="extra")
    assert job.guard(lambda: payment, name="t")() == {"card_number": "4111", "amount_cents": 500, "note": "extra"}
    got = []
    job.guard(lambda paid, other: got.extend([paid, other]), name="t")(payment, other := Node(name="n"))
    assert secret not in json.dumps(got[0]) and got[0]["risk"].startswith("risk-") and got[1] is other


def test_a_limit_reads_an_excluded_field(start):
    job = start(rule(check={"field": "input.node.link", "greaterThan": 100}, onViolation="reject"))
    tool = job.guard(lambda node: "ran", name="t")
    assert tool(Node(name="n", link=5)) == "ran"
    for link in (5000, threading.Lock()):
        with pytest.raises(rulesctl.StepRejected):
            tool(Node(name="n", link=link))


def test_a_filtered_input_keeps_the_handles_and_links_in_its_excluded_fields(start):
    job, lock, got = start(rule(remove=["input.**.name"])), threading.Lock(), []
    root = Node(name="root", children=[Node(name="child")], link=lock)
    root.children[0].link = root
    job.guard(lambda node: got.append(node), name="t")(root)
    assert got[0]["link"] is lock and "name" not in got[0] and "name" not in got[0]["children"][0]
    assert got[0]["children"][0]["link"] is not root  # which would bring the removed name back


def test_a_total_by_alias_counts_each_value_once_beside_a_filter(start):
    total = {"total": {"tool": "t", "of": "output.amountCents"}, "greaterThan": 1200}
    job = start(rule("cap", check=total, onViolation="reject"), rule("hide", remove=["output.pan"]))
    assert [job.after("t", {}, Payment(pan="1")).outcome for _ in range(3)] == ["continue", "continue", "reject"]


def test_a_jobs_context_is_read_whole_and_stored_without_its_hidden_fields(start, tmp_path):
    job = start(over("context.paid.amountCents"), context={"paid": Payment(pan="card-4111")})
    assert job.before("t", {}).fired == ["context-paid-amountcents"]
    assert "card-4111" in stored(tmp_path) and "risk-9999" not in stored(tmp_path)


def test_an_approval_covers_an_inputs_excluded_fields(start, tmp_path):
    job = start(rule(severity="approvalRequired", check={"field": "input.link", "greaterThan": 100}))
    pause = job.before("t", Node(name="n", link=200))
    cli("approvals", "approve", pause.checkpoint_id, "--reason", "Fine", "--store", tmp_path / "store.db", status=0)
    assert [job.before("t", Node(name="n", link=link)).outcome for link in (5000, 200)] == ["pause", "continue"]


def test_an_extra_key_cannot_stand_in_for_a_field(start):
    job = start(over("input.amountCents"))
    with pytest.raises(rulesctl.PayloadError, match="extra key"):
        job.before("t", Payment(pan="1", amountCents=5000, amount_cents=1))


@pytest.mark.parametrize("name", [*NAMES, "risk"])
@pytest.mark.parametrize("prose", [[], ["Found these."]])
def test_a_hosts_result_keeps_the_frameworks_spelling(start, name, prose):
    job, result = start(rule(remove=[f"output.all.{name}"], tools=["t"])), [payments(), *prose]
    reading = ToolOutput(result, lambda parts, visit: [visit(as_checked(part)) for part in parts])
    left = {"amountCents": 500} | ({"cardOut": "card-4111"} if name == "risk" else {})
    assert reading.filtered(job.after("t", {}, reading.output).output) == [{"all": [left, left]}, *prose]
    assert reading.filtered(job.after("other", {}, reading.output).output) is result
