"""Conformance for arguments: whatever their shape, rules see what the tool gets, and the tool gets what rules saw."""

import itertools
import json
from dataclasses import dataclass, field
from typing import Annotated, Literal
from uuid import UUID, uuid4

import pytest
from pydantic import (
    AfterValidator,
    AliasChoices,
    AliasPath,
    BaseModel,
    ConfigDict,
    Field,
    RootModel,
    SecretStr,
    model_validator,
)
from pydantic.alias_generators import to_camel
from typing_extensions import TypedDict

from tests.hosts import drivers, world
from tests.hosts.world import KEY, decide, paused, received, shown_to_approver

FRAMEWORKS = [drivers.LangChain, drivers.LangChainAsync, drivers.OpenAI, drivers.Pydantic]
every_framework = pytest.mark.parametrize("kind", FRAMEWORKS)
every_host = pytest.mark.parametrize("kind", [*FRAMEWORKS, drivers.Proxy])


def transfer_of(shape, read=lambda order: order.amount):
    """Rules pause a `transfer` with an `amount` over 100 at any depth, remove each `pin`, and mask keys."""

    def transfer(order: shape, memo: str = "") -> str:
        """Transfers."""
        world._note("transfer", got=read(order))
        return "sent"

    return transfer


def ask(order):
    return [("transfer", {"order": order})]


def got():
    return [arguments["got"] for _, arguments in received()]


class Plain(BaseModel):
    amount: int = 5000


class Card(BaseModel):
    kind: Literal["card"]
    amount: int = 5


class Wire(BaseModel):
    kind: Literal["wire"]
    amount: int = 5000


class Tree(BaseModel):
    plain: Plain | None = None
    child: "Tree | None" = None


@dataclass
class Data:
    amount: int = 5000


class Made(BaseModel):
    amount: int = Field(default_factory=lambda: 5000)


class ByName(BaseModel):
    model_config = ConfigDict(populate_by_name=True)
    total: int = Field(alias="amount")


class Choices(BaseModel):
    total: int = Field(validation_alias=AliasChoices("amount", "sum", AliasPath("sums", 0)))


class Typed(TypedDict):
    total: Annotated[int, Field(alias="amount")]


@dataclass
class AliasedData:
    total: Annotated[int, Field(alias="amount")]


class Cents(BaseModel):
    amount: Annotated[int, AfterValidator(lambda amount: amount * 100)]
    pin: str = ""


class Moved(BaseModel):
    amount: int = 1
    pin: str = ""

    @model_validator(mode="before")
    @classmethod
    def rename(cls, given):
        return {{"sum": "amount", "code": "pin"}.get(key, key): item for key, item in given.items()}


class Excluded(BaseModel):
    amount: int = Field(exclude=True)


STATED = {  # what a JSON Schema says too
    "nested default": (transfer_of(Plain), {}),
    "in a list": (transfer_of(list[Plain], lambda order: order[1].amount), [{"amount": 1}, {}]),
    "in a tuple": (transfer_of(tuple[int, Plain], lambda order: order[1].amount), [1, {}]),
    "in a mapping": (transfer_of(dict[str, Plain], lambda order: order["a"].amount), {"a": {}}),
    "optional": (transfer_of(Plain | None), {}),
    "union": (transfer_of(Card | Wire), {"kind": "wire"}),
    "tagged union": (transfer_of(Annotated[Card | Wire, Field(discriminator="kind")]), {"kind": "wire"}),
    "recursive": (transfer_of(Tree, lambda order: order.child.plain.amount), {"child": {"plain": {}}}),
    "dataclass": (transfer_of(Data), {}),
    "root model": (transfer_of(RootModel[list[Plain]], lambda order: order.root[0].amount), [{}]),
    "alias": (transfer_of(ByName, lambda order: order.total), {"amount": 5000}),
    "typed dict": (transfer_of(Typed, lambda order: order["total"]), {"amount": 5000}),
    "aliased dataclass": (transfer_of(AliasedData, lambda order: order.total), {"amount": 5000}),
    "excluded": (transfer_of(Excluded), {"amount": 5000}),
    "text for a number": (transfer_of(Plain), {"amount": "5000"}),
}
OTHER_NAMES = {
    "by name": (transfer_of(ByName, lambda order: order.total), {"total": 5000}),
    "second choice": (transfer_of(Choices, lambda order: order.total), {"sum": 5000}),
    "alias path": (transfer_of(Choices, lambda order: order.total), {"sums": [5000]}),
}
IN_CODE = {
    "factory": (transfer_of(Made), {}),
    "validator": (transfer_of(Cents), {"amount": 50}),
    "moved": (transfer_of(Moved), {"sum": 5000}),
}


def assert_pauses_and_then_runs(host, order):
    host.run(ask(order))
    [pause] = paused()
    assert got() == []
    decide(pause)
    host.resume()
    assert (got(), paused()) == ([5000], [])


@pytest.mark.parametrize("kind", [drivers.LangChain, drivers.OpenAI, drivers.Pydantic, drivers.Proxy])
@pytest.mark.parametrize("shape", STATED)
def test_rules_see_what_the_schema_states(make, kind, shape):
    tool, order = STATED[shape]
    assert_pauses_and_then_runs(make(kind, tool), order)


@every_framework
@pytest.mark.parametrize("shape", [*OTHER_NAMES, *IN_CODE])
def test_rules_see_what_validation_makes(make, kind, shape):
    tool, order = (OTHER_NAMES | IN_CODE)[shape]
    assert_pauses_and_then_runs(make(kind, tool), order)


@pytest.mark.parametrize("kind", [drivers.LangChainAsync, drivers.OpenAI, drivers.Pydantic])
def test_a_coroutine_is_bound_too(make, kind):
    async def transfer(order: Cents, memo: str = "") -> str:
        """Transfers."""
        return transfer_of(Cents)(order)

    assert_pauses_and_then_runs(make(kind, transfer), {"amount": 50, "pin": "1"})


@pytest.mark.parametrize("shape", OTHER_NAMES)
def test_the_proxy_refuses_another_name_for_an_argument(make, shape):
    tool, order = OTHER_NAMES[shape]
    assert "could be taken for `amount`" in make(drivers.Proxy, tool).run(ask(order)).seen[0]
    assert got() == []


@every_framework
def test_a_rule_also_reaches_an_argument_by_its_python_name(make, kind):
    class Order(BaseModel):
        amount: int = Field(alias="total")
        pin: str = Field("", alias="code")

    host = make(kind, transfer_of(Order, lambda order: [order.amount, order.pin])).run(ask({"total": 200, "code": "1"}))
    decide(*paused())
    host.resume()
    assert got() == [[200, ""]]


class Keyed(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, frozen=True)
    amount: int
    request_id: UUID = Field(default_factory=uuid4)
    pin: str = ""


class StrictKeyed(Keyed):
    request_id: UUID = Field(default_factory=uuid4, strict=True)


@dataclass
class KeyedData:
    amount: int
    request_id: Annotated[UUID, Field(alias="requestId")] = field(default_factory=uuid4)
    pin: str = ""


@every_framework
@pytest.mark.parametrize("shape", [Keyed, StrictKeyed, KeyedData])
@pytest.mark.parametrize("more", [{}, {"pin": "1", "stray": 1, "amount": "200"}], ids=["plain", "filtered"])
def test_an_approval_is_claimed_with_the_generated_value_that_was_approved(make, kind, shape, more):
    tool = transfer_of(shape, lambda order: [order.request_id.hex, order.pin])
    host = make(kind, tool).run(ask({"amount": 200} | more))
    [pause] = paused()
    assert paused() == [pause] and host.resume().suspended
    decide(pause)
    assert not host.resume().suspended
    assert got() == [[UUID(shown_to_approver(pause)["order"]["requestId"]).hex, ""]]


@every_framework
def test_a_generated_parameter_is_claimed_too(make, kind):
    def transfer(amount: int, key: UUID = Field(default_factory=uuid4)) -> str:  # noqa: B008
        """Transfers."""
        world._note("transfer", got=key.hex)
        return "sent"

    host = make(kind, transfer).run([("transfer", {"amount": 200})])
    [pause] = paused()
    decide(pause)
    host.resume()
    assert got() == [UUID(shown_to_approver(pause)["key"]).hex]


@every_framework
def test_a_paused_output_is_found_again_whatever_was_generated(make, kind):
    def fetch(what: str, key: UUID = Field(default_factory=uuid4)) -> str:  # noqa: B008
        """Fetches."""
        world._note("fetch")
        return what

    host = make(kind, fetch).run([("fetch", {"what": "SENSITIVE"})])
    decide(*paused())
    assert host.repeat(restart=True).seen[-1] == "SENSITIVE"
    assert len(received()) == 1


@every_framework
def test_an_approval_does_not_cover_another_value_under_another_name(make, kind):
    host = make(kind, transfer_of(Moved)).run(ask({"sum": 200}))
    decide(*paused())
    host.resume(arguments={"order": {"sum": 900}})
    assert got() == [] and len(paused()) == 1


@every_framework
@pytest.mark.parametrize("pin", [{}, {"pin": "1"}], ids=["plain", "filtered"])
def test_the_tool_gets_the_value_that_a_factory_made_for_the_rules(make, kind, pin):
    amounts = itertools.chain([7], itertools.repeat(5000))

    class Counted(BaseModel):
        amount: int = Field(default_factory=lambda: next(amounts))
        pin: str = ""

    make(kind, transfer_of(Counted)).run(ask(pin))
    assert got() == [7]


class Letter(BaseModel):
    text: Annotated[str, AfterValidator(lambda text: f"Re: {text}")]
    password: SecretStr
    tags: set[str] = set()


@every_framework
def test_a_filter_does_not_make_a_validator_count_twice(make, kind):
    def read(order):
        return [
            order[0].amount,
            order[0].pin,
            order[1].text,
            order[1].password.get_secret_value(),
            sorted(order[1].tags),
        ]

    letter = {"text": KEY, "password": f"a {KEY}", "tags": [KEY, "b"]}
    make(kind, transfer_of(tuple[Cents, Letter], read)).run(ask([{"amount": 1, "pin": "1"}, letter]))
    assert got() == [[100, "", "Re: [key]", "a [key]", ["[key]", "b"]]]


@every_framework
def test_a_removed_value_does_not_return_under_another_name(make, kind):
    make(kind, transfer_of(Moved, lambda order: [order.amount, order.pin])).run(ask({"sum": 7, "code": "1234"}))
    assert got() == [[7, ""]]


@every_framework
def test_a_call_that_a_filter_leaves_invalid_is_rejected(make, kind):
    class Locked(BaseModel):
        pin: str

    [seen] = make(kind, transfer_of(Locked, repr)).run(ask({"pin": "1234"})).seen
    assert "can't take its arguments" in seen and "1234" not in seen and got() == []


@every_framework
@pytest.mark.filterwarnings("ignore:Pydantic serializer warnings")
def test_an_object_that_is_not_data_reaches_the_tool(make, kind):
    class Account:
        def __init__(self, name):
            self.name = name

    class Order(BaseModel):
        account: Annotated[str, AfterValidator(Account)]
        pin: str = ""

    make(kind, transfer_of(Order, lambda order: order.account.name)).run(ask({"account": f"a {KEY}", "pin": "1"}))
    assert got() == ["a [key]"]


@every_framework
def test_invalid_arguments_are_no_step_and_the_model_is_told_why(make, kind):
    host = make(kind).run([("refund", {"order_id": 1, "how": 5})], [("refund", {"order_id": 1})])
    assert received() == [("refund", {"order_id": 1})]
    assert "valid" in host.seen[0].lower() and "rules" not in host.seen[0]


@every_framework
def test_a_validator_s_error_is_checked(make, kind, monkeypatch):
    monkeypatch.setattr("agents._debug.DONT_LOG_TOOL_DATA", False)

    def look_up(amount):
        raise ValueError(f"the bank refused {KEY}")

    [seen] = make(kind, transfer_of(Annotated[int, AfterValidator(look_up)])).run(ask(1)).seen
    assert KEY not in seen and "did not let this call run" in seen


SCHEMA = {
    "type": "object",
    "properties": {"amount": {"default": 5000}, "legs": {"items": {"$ref": "#/$defs/leg"}}, "note": {"type": "string"}},
    "$defs": {"leg": {"type": "object", "properties": {"amount": {"default": 5000}, "pin": {"default": "none"}}}},
}


def from_schema(kind, function, schema=SCHEMA):
    """A tool that its framework knows only by a JSON Schema."""
    from agents import FunctionTool
    from langchain_core.tools import StructuredTool
    from pydantic_ai import Tool

    async def invoke(context, text):
        return function(**json.loads(text))

    if kind is drivers.OpenAI:
        return FunctionTool("transfer", "Transfers.", schema, invoke, strict_json_schema=False)
    if kind is drivers.Pydantic:
        return Tool.from_schema(function, "transfer", "Transfers.", schema)
    return StructuredTool(name="transfer", description="Transfers.", args_schema=schema, func=function)


def takes_anything(**arguments):
    world._note("transfer", got=arguments)
    return "sent"


@every_framework
class TestFromSchema:
    @pytest.mark.parametrize("arguments", [{}, {"amount": 1, "legs": [{}]}], ids=["top", "nested"])
    def test_defaults_are_seen_and_sent(self, make, kind, arguments):
        host = make(kind, from_schema(kind, takes_anything)).run([("transfer", arguments)])
        [pause] = paused()
        decide(pause)
        host.resume()
        assert got() == [{"amount": 1, "legs": [{"amount": 5000, "pin": "none"}]} if arguments else {"amount": 5000}]

    def test_a_removed_value_takes_its_default(self, make, kind):
        make(kind, from_schema(kind, takes_anything)).run(
            [("transfer", {"amount": 1, "legs": [{"amount": 1, "pin": "1"}]})]
        )
        assert got() == [{"amount": 1, "legs": [{"amount": 1, "pin": "none"}]}]

    def test_an_extra_key_keeps_its_name_or_is_refused(self, make, kind):
        host = make(kind, from_schema(kind, takes_anything, {"type": "object", "properties": {"note": {}}}))
        host.run([("transfer", {"amount": 5000})], [("transfer", {"note": "", "amount": 5000})])
        assert got() == [] and shown_to_approver(*paused()) == {"note": "", "amount": 5000}
        assert "could be taken for `note`" in host.seen[0]


@pytest.mark.parametrize("kind", [drivers.LangChain, drivers.LangChainAsync, drivers.Pydantic])
def test_the_default_of_the_function_behind_a_schema_is_seen(make, kind):
    def transfer(amount=5000):
        return takes_anything(amount=amount)

    make(kind, from_schema(kind, transfer, {"type": "object", "properties": {"amount": {}}})).run([("transfer", {})])
    assert got() == [] and shown_to_approver(*paused()) == {"amount": 5000}
