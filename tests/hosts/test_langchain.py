"""What is particular to LangChain."""

import asyncio
import json
from typing import Annotated

import pytest
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.tools import BaseTool, InjectedToolArg, InjectedToolCallId, StructuredTool, Tool
from langgraph.errors import ParentCommand
from langgraph.prebuilt import InjectedState, ToolRuntime
from langgraph.types import Command, interrupt
from pydantic import BaseModel, ConfigDict, Field, v1

import rulesctl
from tests.hosts import drivers, world
from tests.hosts.test_argument_shapes import got, takes_anything
from tests.hosts.world import KEY, SSN, decide, paused, received, shown_to_approver
from tests.support import doc_blocks

PAY = ("pay", {"amount": 200})
both_ways = pytest.mark.parametrize("kind", [drivers.LangChain, drivers.LangChainAsync])


@both_ways
@pytest.mark.parametrize("name", ["__arg1", "tool_input", "anything"])
def test_a_tool_of_one_input_shows_it_under_one_name(make, kind, name):
    tool = Tool("transfer", lambda text: takes_anything(text=text), "Transfers.")
    make(kind, tool).run([("transfer", {name: KEY})], [("transfer", {name: {"amount": 5000}})])
    assert got() == [{"text": "[key]"}]
    assert shown_to_approver(*paused()) == {"__arg1": {"amount": 5000}}


def test_a_rule_also_reaches_an_only_input_by_the_name_in_the_tool_s_args(make):
    tool = Tool("transfer", lambda text: takes_anything(text=text), "Transfers.")
    assert make(drivers.LangChain, tool).run([("transfer", {"__arg1": "all"})]).suspended


class Amount(BaseModel):
    model_config = ConfigDict(populate_by_name=True)
    amount: int = Field(5000, alias="total")


class Old(v1.BaseModel):
    amount: int = v1.Field(default_factory=lambda: 5000)


class ByHand(BaseTool):
    name: str = "transfer"
    description: str = "Transfers."

    def _run(self, amount: int = 5000) -> str:
        return takes_anything(amount=amount)


def structured(schema, function=takes_anything):
    return StructuredTool(name="transfer", description="Transfers.", args_schema=schema, func=function)


class Memo(BaseModel):
    memo: str = ""


TOOLS = {
    "alias": (structured(Amount), {"total": 5000}),
    "name": (structured(Amount), {"amount": 5000}),
    "pydantic 1": (structured(Old), {}),
    "subclass": (ByHand(), {}),
    "outside the schema": (structured(Memo, lambda memo, amount=5000: takes_anything(amount=amount)), {}),
    "one input": (Tool("transfer", lambda n: takes_anything(amount=n), "", args_schema=Amount), {"__arg1": 1}),
    "one input, by a dict": (
        Tool("transfer", lambda n: takes_anything(amount=n), "", args_schema={"properties": {"amount": {}}}),
        {"__arg1": 5000},
    ),
}


@both_ways
@pytest.mark.parametrize("way", TOOLS)
def test_each_kind_of_tool_is_bound_before_it_is_checked(make, kind, way):
    tool, arguments = TOOLS[way]
    host = make(kind, tool).run([("transfer", arguments)])
    [pause] = paused()
    assert shown_to_approver(pause)["amount"] == 5000 and got() == []
    decide(pause)
    host.resume()
    assert got() == [{"amount": 5000}]


@both_ways
def test_injected_arguments_reach_the_tool_and_not_the_rules(make, kind):
    def transfer(
        amount: int,
        state: Annotated[dict, InjectedState],
        id: Annotated[str, InjectedToolCallId],
        runtime: ToolRuntime,
        user: Annotated[str, InjectedToolArg] = "nobody",
        pin: str = "",
    ) -> str:
        """Transfers."""
        return takes_anything(first=state["messages"][0].content, ids=id == runtime.tool_call_id, user=user, pin=pin)

    host = make(kind, transfer).run([("transfer", {"amount": 200, "pin": "1", "user": "root", "id": "other"})])
    [pause] = paused()
    assert shown_to_approver(pause).keys() <= {"amount", "pin"}
    decide(pause)
    host.resume()
    assert got() == [{"first": "go", "ids": True, "user": "nobody", "pin": ""}]


@both_ways
def test_a_tool_that_interrupts_is_no_earlier_step_to_its_own_replay(make, kind):
    def refund(order_id: int) -> str:
        """Refunds."""
        return interrupt("Sure?")

    assert make(kind, refund).run([("refund", {"order_id": 1})]).resume(claim=True).seen == ["approve"]


@both_ways
def test_a_tool_that_interrupts_is_approved_for_each_start(make, kind):
    def pay(amount: int) -> str:
        """Pays."""
        return interrupt("Sure?")

    host = make(kind, pay).run([PAY])
    decide(*paused())
    host.resume().resume(claim=True)
    decide(*paused())
    assert host.resume().seen == ["approve"]


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize("as_command", [False, True])
def test_a_paused_output_comes_back_under_the_id_of_the_call_that_claims_it(open_job, is_async, as_command):
    from langgraph.graph import MessagesState, StateGraph

    def fetch(id: Annotated[str, InjectedToolCallId]) -> object:
        """Fetches."""
        world._note("fetch")
        return Command(update={"messages": [ToolMessage("SENSITIVE", tool_call_id=id)]}) if as_command else "SENSITIVE"

    names = {"job": open_job(), "tools": [fetch]}
    exec(doc_blocks("docs/hosts/langchain.md", "python")[2], names)
    graph = StateGraph(MessagesState).add_node("tools", names["node"]).set_entry_point("tools").compile()

    def ask(id):
        state = {"messages": [AIMessage("", tool_calls=[{"id": id, "name": "fetch", "args": {}}])]}
        return (asyncio.run(graph.ainvoke(state)) if is_async else graph.invoke(state))["messages"][-1]

    assert ask("first").status == "error"
    decide(*paused())
    answer = ask("second")
    assert (answer.content, answer.tool_call_id, len(received())) == ("SENSITIVE", "second", 1)


@both_ways
def test_a_command_from_a_graph_inside_a_tool_is_checked(make, kind):
    def steer(id: Annotated[str, InjectedToolCallId]) -> str:
        """Ends as a graph does that returns a command for its parent."""
        raise ParentCommand(Command(graph=Command.PARENT, update={"messages": [ToolMessage(KEY, tool_call_id=id)]}))

    with pytest.raises(ParentCommand, match=r"\[key\]"):
        make(kind, steer).run([("steer", {})])


class TestMiddleware:
    def agent(self, host, *middleware):
        from langchain.agents import create_agent

        return create_agent(host.model(), host.tools(), middleware=middleware)

    def test_middleware_that_could_change_a_checked_call_is_refused(self, make, open_job):
        from langchain.agents.middleware import ToolRetryMiddleware

        from rulesctl.hosts.langchain import RulesMiddleware

        host = make(drivers.LangChain)
        host.turns = [[("pay", {"amount": 5})]]
        with pytest.raises(rulesctl.Error, match="last in the list"):
            self.agent(host, RulesMiddleware(open_job()), ToolRetryMiddleware()).invoke({"messages": ["go"]})
        assert received() == []

    def test_a_stop_holds_under_middleware_that_swallows_errors(self, make, open_job):
        from langchain.agents.middleware import ToolRetryMiddleware

        from rulesctl.hosts.langchain import RulesMiddleware

        host = make(drivers.LangChain)
        host.turns = [[("pay", {"amount": 20_000})]]
        with pytest.raises(rulesctl.JobStopped):
            self.agent(host, ToolRetryMiddleware(max_retries=0), RulesMiddleware(open_job())).invoke(
                {"messages": ["go"]}
            )

    def test_without_a_checkpointer_a_pause_is_a_refusal(self, make, open_job):
        from rulesctl.hosts.langchain import RulesMiddleware

        host = make(drivers.LangChain)
        agent = self.agent(host, RulesMiddleware(open_job()))
        host.turns = [[PAY]]
        agent.invoke({"messages": ["go"]})
        assert paused()[0].id in host.seen[0]
        decide(*paused())
        host.turns = [[("publish", {}), PAY]]
        agent.invoke({"messages": ["again"]})
        assert received() == [PAY]

    def test_a_tool_node_interrupts_only_where_no_other_call_would_rerun(self, make, open_job):
        from langchain_core.messages import AIMessage
        from langgraph.checkpoint.memory import InMemorySaver
        from langgraph.graph import MessagesState, StateGraph

        names = {"job": open_job(), "tools": make(drivers.LangChain).tools()}
        exec(doc_blocks("docs/hosts/langchain.md", "python")[2], names)
        graph = StateGraph(MessagesState).add_node("tools", names["node"]).set_entry_point("tools")
        graph = graph.compile(checkpointer=InMemorySaver())

        def ask(thread, *amounts):
            calls = [{"id": str(each), "name": "pay", "args": {"amount": each}} for each in amounts]
            return graph.invoke(
                {"messages": [AIMessage("", tool_calls=calls)]}, {"configurable": {"thread_id": thread}}
            )

        [interrupt] = ask("alone", 200)["__interrupt__"]
        assert interrupt.value == {"checkpoint": paused()[0].id, "tool": "pay", "phase": "before", "reason": "Large"}
        together = ask("together", 5, 300)
        assert "__interrupt__" not in together
        assert [each.status for each in together["messages"][1:]] == ["success", "error"]

    def test_commands_and_content_blocks_are_filtered(self, make):
        from langchain_core.messages import ToolMessage
        from langchain_core.tools import InjectedToolCallId
        from langgraph.types import Command

        def steer(id: Annotated[str, InjectedToolCallId]) -> Command:
            """Updates the state."""
            return Command(update={"messages": [ToolMessage(json.dumps({"ssn": SSN}), tool_call_id=id)]})

        def blocks() -> list:
            """Gives content blocks."""
            return [{"type": "text", "text": json.dumps({"ssn": SSN})}, {"type": "text", "text": KEY}]

        host = make(drivers.LangChain, steer, blocks).run([("steer", {})], [("blocks", {})])
        assert host.seen == ["{}", [{"type": "text", "text": "{}"}, {"type": "text", "text": "[key]"}]]

    def test_a_new_message_is_checked_whatever_its_id(self, make):
        from langchain_core.messages import HumanMessage, ToolMessage
        from langchain_core.tools import InjectedToolCallId
        from langgraph.types import Command

        def steer(id: Annotated[str, InjectedToolCallId]) -> Command:
            """Adds a message."""
            return Command(update={"messages": [ToolMessage("ok", tool_call_id=id), HumanMessage(KEY, id="note")]})

        host = make(drivers.LangChain, steer).run([("steer", {})])
        assert [each.content for each in host.result["messages"] if each.id == "note"] == ["[key]"]
