"""What is particular to Pydantic AI."""

import traceback
from typing import Annotated

import pytest
from pydantic import Field
from pydantic_ai import ApprovalRequired, ModelRetry, RunContext, Tool, ToolFailed, UnexpectedModelBehavior
from pydantic_ai.messages import ModelRequest, SystemPromptPart, UserPromptPart

import rulesctl
from tests.hosts import drivers
from tests.hosts.test_argument_shapes import Keyed, got, takes_anything
from tests.hosts.test_frameworks import Payment
from tests.hosts.world import KEY, SSN, decide, paused, received, shown_to_approver


@pytest.mark.parametrize("wrapped", [False, True])
def test_a_generated_field_of_the_only_parameter_is_claimed(make, wrapped):
    def transfer(order: Keyed) -> str:
        return takes_anything(id=str(order.request_id))

    arguments = {"amount": 200, "pin": "1"}
    host = make(drivers.Pydantic, transfer).run([("transfer", {"order": arguments} if wrapped else arguments)])
    [pause] = paused()
    decide(pause)
    host.resume()
    assert got() == [{"id": shown_to_approver(pause)["requestId"]}]


def test_aliased_parameters_beside_extra_keywords(make):
    def transfer(total: Annotated[int, Field(alias="amount")], note: str = "", **more: int) -> str:
        return takes_anything(total=total, **more)

    make(drivers.Pydantic, transfer).run([("transfer", {"other": 2, "amount": 5000})])
    assert shown_to_approver(*paused()) == {"amount": 5000, "note": "", "other": 2}


@pytest.mark.parametrize("fails", [False, True])
def test_enqueued_content_is_filtered(make, fails):
    def notify(ctx: RunContext) -> str:
        ctx.enqueue(f"text {KEY}", UserPromptPart(f'{{"ssn": "{SSN}", "name": "Ada"}}'))
        ctx.enqueue(ModelRequest([SystemPromptPart(f"system {KEY}")]))
        ctx.dequeue(ctx.enqueue("taken back"))
        if fails:
            raise ToolFailed(f"failed {KEY}")
        return "sent"

    host = make(drivers.Pydantic, notify).run([("notify", {})])
    sent = repr(host.messages)
    assert all(each in sent for each in ("text [key]", "Ada", "system [key]"))
    assert not any(each in sent for each in (KEY, SSN, "taken back"))
    assert host.seen == ["failed [key]" if fails else "sent"]


def test_enqueued_content_is_withheld_and_released_with_the_result(make):
    def notify(ctx: RunContext, text: str) -> str:
        ctx.enqueue(f"{text.upper()} note")
        return "sent"

    host = make(drivers.Pydantic, notify).run([("notify", {"text": "classified"})], [("notify", {"text": "sensitive"})])
    assert "note" not in host.result.all_messages_json().decode()
    decide(*paused())
    sent = repr(host.repeat().messages)
    assert "SENSITIVE note" in sent and "CLASSIFIED" not in sent


def test_enqueuing_outside_the_call_is_refused(make):
    contexts = []

    def notify(ctx: RunContext) -> str:
        contexts.append(ctx)
        return "sent"

    make(drivers.Pydantic, notify).run([("notify", {})])
    with pytest.raises(rulesctl.Error, match="only while it runs"):
        contexts[0].enqueue(KEY)
    host = make(drivers.Pydantic, Tool(notify, args_validator=lambda ctx: ctx.enqueue(KEY))).run([("notify", {})])
    assert "only while it runs" in str(host.ended)


@pytest.mark.parametrize("error", [ModelRetry, ToolFailed, OSError])
@pytest.mark.parametrize("is_async", [False, True])
def test_an_args_validator_s_error_is_checked(make, error, is_async):
    def check(ctx, amount):
        raise error(f"the bank refused {KEY}")

    async def check_async(ctx, amount):
        check(ctx, amount)

    def pay(amount: int) -> str:
        return takes_anything()

    host = make(drivers.Pydantic, Tool(pay, args_validator=check_async if is_async else check))
    host.run([("pay", {"amount": 200})])
    assert "did not let this call run" in host.seen[0] and KEY not in repr(host.messages)
    assert (received(), paused()) == ([], [])


def test_an_args_validator_s_harmless_error_reaches_the_model(make):
    def check(ctx, amount):
        raise ModelRetry("Pay less")

    def pay(amount: int) -> str:
        return takes_anything()

    assert "Pay less" in make(drivers.Pydantic, Tool(pay, args_validator=check)).run([("pay", {"amount": 200})]).seen[0]


def test_the_cause_of_a_retry_does_not_end_up_in_the_run_s_error(make):
    def retry() -> str:
        raise ModelRetry("Try again") from OSError(KEY)

    with pytest.raises(UnexpectedModelBehavior) as raised:
        make(drivers.Pydantic, retry).run([("retry", {})], [("retry", {})])
    assert KEY not in "".join(traceback.format_exception(raised.value))


def test_a_tool_that_asks_for_approval_itself_is_no_earlier_step_to_its_own_replay(make):
    def refund(ctx: RunContext, order_id: int) -> str:
        if not ctx.tool_call_approved:
            raise ApprovalRequired
        return "refunded"

    assert make(drivers.Pydantic, refund).run([("refund", {"order_id": 1})]).resume().seen == ["refunded"]


class TestCapability:
    def test_rules_use_the_schema_s_names(self, make):
        def flat(payment: Payment) -> str:
            return repr(payment)

        def aliased(value: Annotated[int, Field(alias="amount")], note: str = "") -> str:
            return "ran"

        turns = [("flat", {"amount": 5, "pin": "1"})], [("flat", {"amount": -1})], [("aliased", {"amount": -1})]
        host = make(drivers.Pydantic, flat, aliased).run(*turns)
        assert host.seen == ["Payment(amount=5, pin='')", *["The rules did not let this call run: Negative."] * 2]

    def test_every_part_of_a_return_is_filtered(self, make):
        from pydantic_ai import BinaryContent, ToolReturn

        def parts() -> ToolReturn:
            file = BinaryContent(f"file {KEY}".encode(), media_type="text/plain")
            return ToolReturn({"ssn": SSN, "name": "Ada"}, content=[f"note {KEY}", file])

        def invalid() -> str:
            return str(Payment(amount="x" * 60 + KEY + "x" * 60))

        host = make(drivers.Pydantic, parts, invalid).run([("parts", {})], [("invalid", {})])
        sent = repr(host.messages)
        assert all(each in sent for each in ("Ada", "note [key]", "file [key]", "x[key]x"))
        assert KEY not in sent and SSN not in sent
