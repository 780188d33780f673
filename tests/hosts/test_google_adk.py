"""What is ADK's own: its callbacks, confirmations, files and agents as tools."""

import pytest
from google.adk import Agent
from google.adk.plugins import BasePlugin
from google.adk.runners import InMemoryRunner
from google.adk.tools import AgentTool, FunctionTool, ToolContext
from google.genai.types import Part
from pydantic import BaseModel

from rulesctl.hosts.google_adk import RulesPlugin
from tests.hosts import drivers, world
from tests.hosts.test_mcp import within_a_minute
from tests.hosts.world import KEY, decide, messages, paused, received

PAY = ("pay", {"amount": 200})


def test_a_call_is_checked_as_the_agent_s_callback_left_it(make):
    def negate(tool, args, tool_context):
        args["amount"] *= -1

    host = make(drivers.Google)
    host.agent = lambda: Agent(name="a", model=host.model(), tools=world.tools(ValueError), before_tool_callback=negate)
    assert "Negative" in host.run([("pay", {"amount": 5})]).seen[0]


def test_a_shared_tool_is_unguarded_in_another_runner(make):
    host = make(drivers.Google, FunctionTool(world.tools(ValueError)[0])).run([("pay", {"amount": -1})])
    host.turns = [[("pay", {"amount": -2})]]
    within_a_minute(InMemoryRunner(host.agent()).run_debug("go", quiet=True))
    assert received() == [("pay", {"amount": -2})]


class Order(BaseModel):
    amount: int = 500
    pin: str = ""


def test_a_model_s_defaults_are_seen_and_its_fields_filtered(make):
    def transfer(order: Order) -> str:
        return repr(order)

    host = make(drivers.Google, transfer).run(
        [("transfer", {})], [("transfer", {"order": {"amount": "5", "pin": "1"}})], [("transfer", {"order": {}})]
    )
    assert "`order` is missing" in host.seen[0] and host.seen[1] == "Order(amount=5, pin='')"
    assert host.suspended


def test_a_confirmed_pause_is_not_the_tool_s_own_confirmation(make):
    def pay(amount: int, tool_context: ToolContext) -> str:
        return f"confirmed: {tool_context.tool_confirmation}"

    host = make(drivers.Google, pay).run([PAY])
    decide(*paused())
    assert host.resume().seen == ["confirmed: None"]


def test_a_tool_that_requires_confirmation_needs_both(make):
    host = make(drivers.Google, FunctionTool(world.tools(ValueError)[0], require_confirmation=True)).run([PAY])
    assert host.resume().suspended and received() == []
    decide(*paused())
    assert host.resume().seen == ["paid 200"]


def test_a_text_file_is_masked(make):
    def read() -> dict:
        return {"name": KEY, "files": [Part.from_bytes(data=KEY.encode(), mime_type="text/plain")]}

    host = make(drivers.Google, read).run([("read", {})])
    session = within_a_minute(host.sessions.get_session(app_name="app", user_id="u", session_id="s"))
    [result] = [each for event in session.events for each in event.get_function_responses()]
    assert (result.response, result.parts[0].inline_data.data) == ({"name": "[key]"}, b"[key]")


def test_an_agent_as_a_tool_is_guarded_and_is_no_user(make):
    host = make(drivers.Google)
    inner = Agent(name="helper", model=host.model(), tools=world.tools(ValueError))
    host.agent = lambda: Agent(name="outer", model=host.model(), tools=[AgentTool(inner)])
    host.run([("helper", {"request": "Pay"})], [("pay", {"amount": -1})], [("pay", {"amount": 1})])
    assert received() == [("pay", {"amount": 1})]
    assert messages() == [("user", "continue"), ("agent", "continue")]


def test_it_must_come_first(make, open_job):
    runner = InMemoryRunner(make(drivers.Google).agent(), plugins=[BasePlugin("other"), RulesPlugin(open_job())])
    with pytest.raises(RuntimeError, match="Put RulesPlugin first"):
        within_a_minute(runner.run_debug("go", quiet=True))
