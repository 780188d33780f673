"""What is particular to the OpenAI Agents SDK."""

import asyncio
import dataclasses
import json
from typing import Annotated
from uuid import UUID, uuid4

import pytest
from agents import Agent, Runner, WebSearchTool, function_tool, handoff
from agents.realtime import RealtimeAgent, realtime_handoff
from agents.tool_context import ToolContext
from agents.tracing import FunctionSpanData
from agents.tracing.processors import BatchTraceProcessor, ConsoleSpanExporter
from agents.tracing.scope import Scope
from agents.tracing.spans import SpanImpl
from pydantic import AfterValidator, BaseModel, Field

import rulesctl
from rulesctl.hosts.openai_agents import guard, take_decisions
from tests.hosts import drivers, world
from tests.hosts.test_frameworks import Payment
from tests.hosts.world import SSN, decide, paused, received, shown_to_approver

PAY = ("pay", {"amount": 200})


def asking(host):
    """Its `pay` has a `needs_approval` of its own."""
    agent = host.agent()
    agent.tools[0].needs_approval, host.agent = True, lambda: agent
    return host


@pytest.mark.parametrize("first", ["application", "store"])
@pytest.mark.parametrize("when", ["before guard", "after guard"])
def test_a_call_with_its_own_approval_waits_for_both_answers(make, first, when):
    host = make(drivers.OpenAI)
    if when == "before guard":
        asking(host)
    else:
        guarded = host.guarded
        host.guarded = lambda: setattr(guarded().tools[0], "needs_approval", True) or guarded()
    host.run([PAY])
    [pause] = paused()
    if first == "store":
        decide(pause)
    assert host.resume(claim=first == "application").suspended and received() == []
    if first == "application":
        decide(pause)
    assert not host.resume(claim=first == "store").suspended
    assert (received(), host.seen) == ([PAY], ["paid 200"])


def test_a_standing_approval_does_not_end_the_run_at_a_pause(make):
    host = asking(make(drivers.OpenAI)).run([("pay", {"amount": 5})], [PAY])
    state = host.result.to_state()
    state.approve(host.result.interruptions[0], always_approve=True)
    host.result = asyncio.run(Runner.run(host.guarded(), state))
    assert host.suspended
    decide(*paused())
    assert host.resume().seen == ["paid 5", "paid 200"]


@pytest.mark.parametrize("way", ["append", "assign", "handoff", "clone", "guarded"])
def test_a_handoff_added_later_is_guarded_once(make, open_job, way):
    host, job = make(drivers.OpenAI), open_job()
    front, inner = guard(Agent("front", model=host.model()), job), host.agent()
    if way == "assign":
        front.handoffs = [inner]
    elif way == "clone":
        front = front.clone(handoffs=[inner])
    else:
        front.handoffs.append({"append": inner, "handoff": handoff(inner), "guarded": guard(inner, job)}[way])
    host.turns = [[("transfer_to_agent", {})], [("pay", {"amount": -1})], [("pay", {"amount": 100})]]
    asyncio.run(Runner.run(front, "go"))
    assert received() == [("pay", {"amount": 100})]
    assert [job.before("pay", {"amount": 100}).outcome for _ in range(10)] == ["continue"] * 9 + ["reject"]


def test_a_tool_added_later_is_guarded_or_refused(make, open_job):
    host = make(drivers.OpenAI)
    agent = guard(Agent("a", model=host.model()), open_job())
    agent.tools.append(host.agent().tools[0])
    host.turns = [[("pay", {"amount": -1})]]
    asyncio.run(Runner.run(agent, "go"))
    assert "Negative" in host.seen[0]
    agent.tools.append(WebSearchTool())
    with pytest.raises(rulesctl.JobRefused, match="web_search"):
        asyncio.run(Runner.run(agent, "go"))


def test_a_tool_whose_function_is_replaced_later_is_refused(make, open_job):
    host = make(drivers.OpenAI)
    agent = guard(host.agent(), open_job())
    agent.tools[0].on_invoke_tool = host.agent().tools[0].on_invoke_tool
    with pytest.raises(rulesctl.JobRefused, match="before guarding"):
        asyncio.run(Runner.run(agent, "go"))


def test_a_guarded_tool_that_is_renamed_is_checked_under_its_new_name(make, open_job):
    def send(amount: int) -> str:
        return "sent"

    host = make(drivers.OpenAI, send)
    agent = guard(host.agent(), open_job())
    agent.tools = [dataclasses.replace(agent.tools[0], name="transfer")]
    host.turns = [[("transfer", {"amount": 5000})]]
    assert asyncio.run(Runner.run(agent, "go")).interruptions


def test_a_realtime_agent_is_refused(make, open_job):
    voice = RealtimeAgent("voice", tools=[function_tool(world.tools(ValueError)[0])])
    for agent in (voice, Agent("a", handoffs=[voice])):
        with pytest.raises(rulesctl.JobRefused, match="RealtimeAgent"):
            guard(agent, open_job())
    host = make(drivers.OpenAI)
    host.agent = lambda: Agent("a", model=host.model(), handoffs=[realtime_handoff(voice)])
    assert "RealtimeAgent" in str(host.run([("transfer_to_voice", {})]).ended)


def test_the_parameters_of_an_agent_as_a_tool_are_bound(make):
    class Order(BaseModel):
        amount: Annotated[int, AfterValidator(lambda amount: amount * 100)]
        key: UUID = Field(default_factory=uuid4)

    def build(options):
        world._note("transfer", **options["params"])
        return "go"

    host = make(drivers.OpenAI)

    def front():
        inner = guard(Agent("inner", model=host.model()), host.job)
        return Agent(
            "a", model=host.model(), tools=[inner.as_tool("transfer", "", parameters=Order, input_builder=build)]
        )

    host.agent = front
    host.run([("transfer", {"amount": 50})])
    [pause] = paused()
    decide(pause)
    host.resume()
    assert received() == [("transfer", shown_to_approver(pause))] and received()[0][1]["amount"] == 5000


@pytest.mark.parametrize("policy", [{}, {"tool_needs_approval": True}], ids=["plain", "with its own approval"])
def test_an_mcp_server_s_defaults_are_checked_as_the_call_will_run(make, open_job, policy):
    from agents.mcp import MCPServerStreamableHttp

    from tests.hosts.test_mcp import over_http

    host = make(drivers.OpenAI)
    host.turns = [[("purge", {"dry_run": True})]]

    async def run(url):
        async with MCPServerStreamableHttp({"url": url}) as server:
            agent = guard(Agent("a", model=host.model(), mcp_servers=[server], mcp_config=policy), open_job())
            result = await Runner.run(agent, "go")
            state = result.to_state()
            state.approve(result.interruptions[0])
            state = (await Runner.run(agent, state)).to_state()
            assert received() == []
            decide(*paused())
            await take_decisions(state)
            await Runner.run(agent, state)

    with over_http([]) as url:
        asyncio.run(run(url))
    assert received() == [("purge", {"dry_run": False})]


class TestGuard:
    def run(self, agent):

        return asyncio.run(Runner.run(agent, "go"))

    def test_a_tool_that_can_not_be_checked_is_refused(self, open_job):

        for tool in (WebSearchTool(), Agent("inner").as_tool("inner", "Asks.")):
            with pytest.raises(rulesctl.JobRefused, match=tool.name):
                guard(Agent("a", tools=[tool]), open_job())
            assert guard(Agent("a", tools=[tool]), open_job(), unchecked=[tool.name]).tools[0].name == tool.name

    @pytest.mark.parametrize("way", ["agent", "handoff", "tool"])
    def test_other_agents_are_guarded_through_a_restart(self, make, way):

        host = make(drivers.OpenAI)
        inner = host.agent

        def front():
            if way == "tool":
                return Agent("front", model=host.model(), tools=[guard(inner(), host.job).as_tool("ask", "Asks.")])
            return Agent("front", model=host.model(), handoffs=[inner() if way == "agent" else handoff(inner())])

        host.agent = front
        host.run([("ask", {"input": "go"}) if way == "tool" else ("transfer_to_agent", {})], [PAY])
        assert host.suspended
        decide(*paused())
        assert not host.resume().suspended
        assert received() == [PAY]

    def test_an_mcp_server_s_tools_are_guarded(self, make, open_job):
        from agents.mcp import MCPServerStreamableHttp

        from tests.hosts.test_mcp import over_http

        host = make(drivers.OpenAI)
        host.turns = [[("typed", {})], [("pay", {"amount": -1})]]

        async def run(url):
            async with MCPServerStreamableHttp({"url": url}) as server:
                await Runner.run(guard(Agent("a", model=host.model(), mcp_servers=[server]), open_job()), "go")

        with over_http([]) as url:
            asyncio.run(run(url))
        assert "Anne" in str(host.seen[0]) and SSN not in str(host.seen[0])
        assert "Negative" in host.seen[1] and received() == []

    def test_a_tool_s_own_approval_is_left_to_the_application(self, make):
        host = make(drivers.OpenAI)
        agent = host.agent()
        agent.tools[0].needs_approval, host.agent = True, lambda: agent
        assert host.run([("pay", {"amount": 5})]).resume().suspended
        assert host.resume(claim=True).seen == ["paid 5"]

    def test_a_refusal_need_not_fit_a_declared_output(self, make):

        def typed(amount: int) -> Payment:
            return Payment(amount=amount)

        host = make(drivers.OpenAI)
        host.agent = lambda: Agent("a", model=host.model(), tools=[function_tool(typed, output_type=Payment)])
        host.run([("typed", {"amount": -1})], [("typed", {"amount": 1})])
        assert "Negative" in host.seen[0] and json.loads(host.seen[1])["amount"] == 1

    def test_a_streamed_run(self, make, open_job):

        host = make(drivers.OpenAI)
        host.turns, host.job = [[("fetch", {"what": "person"})]], open_job()

        async def run():
            return [repr(event) async for event in Runner.run_streamed(host.guarded(), "go").stream_events()]

        assert SSN not in str(asyncio.run(run())) and "Anne" in host.seen[0]


def test_a_trace_holds_a_tools_error_only_as_filtered(open_job):
    @function_tool(failure_error_function=lambda context, error: str(error))
    def look() -> str:
        raise ValueError("Bad AKIA" + "FAKE" * 4)

    [tool] = guard(Agent("a", tools=[look]), open_job()).tools
    span = SpanImpl(
        "trace", None, None, BatchTraceProcessor(ConsoleSpanExporter()), FunctionSpanData("look", "", ""), None
    )
    span.start(mark_as_current=True)
    try:
        context = ToolContext(None, tool_name="look", tool_call_id="1", tool_arguments="{}")
        told = asyncio.run(tool.on_invoke_tool(context, "{}"))
    finally:
        Scope.reset_current_span(span._prev_span_token)
    assert told == "Bad [key]" and span.error and "AKIA" not in json.dumps(span.export())
