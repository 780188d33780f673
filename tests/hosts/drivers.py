"""Each host with its real framework and a scripted model, behind one interface.

`run(*turns)` has the model ask for each turn's calls in parallel, and then finish. `resume()` goes on after a pause,
from saved state and with a new job object, as a new process would. `seen` is every tool result that reached the model.
"""

import asyncio
import inspect
import sqlite3
from contextlib import asynccontextmanager, closing

import anyio

import rulesctl
from rulesctl.runtime.calls import runner
from tests.hosts import world


class Driver:
    interrupts = True  # a pause suspends the run, and does not refuse the call
    last_calls = ()
    ended = None  # what ended the run early

    def __init__(self, open_job, folder):
        self.open_job, self.folder, self.seen = open_job, folder, []

    def run(self, *turns):
        self.turns, self.job = list(turns), self.open_job()
        return self._attempt(self._start)

    def resume(self, restart=True, **options):
        self.job = self.open_job() if restart else self.job
        return self._attempt(lambda: self._resume(**options))

    def repeat(self, restart=False):
        """Asks again for the last call, whose output has paused."""
        return self.resume(restart)

    def _attempt(self, work):
        try:
            work()
        except Exception as error:
            self.ended = error
            if not isinstance(error.__cause__ or error, rulesctl.Error):
                raise
        return self

    def next_calls(self):
        calls = self.turns.pop(0) if self.turns else []
        self.last_calls = calls or self.last_calls
        return [(f"call-{len(self.turns)}-{at}", name, arguments) for at, (name, arguments) in enumerate(calls)]

    def guard_for(self, make):
        """One for each job object, so that a restart forgets whatever the host kept in memory."""
        if getattr(self, "_guarded", None) is not self.job:
            self._guarded, self._guard = self.job, make(self.job)
        return self._guard

    @property
    def stopped(self):
        return isinstance(self.ended, rulesctl.JobStopped)


class LangChain(Driver):
    def model(self):
        from langchain_core.language_models import BaseChatModel
        from langchain_core.messages import AIMessage
        from langchain_core.outputs import ChatGeneration, ChatResult

        driver = self

        class Scripted(BaseChatModel):
            _llm_type = property(lambda self: "scripted")

            def bind_tools(self, tools, **options):
                return self

            def _generate(self, messages, stop=None, run_manager=None, **options):
                driver.seen = [each.content for each in messages if each.type == "tool"]
                calls = [{"id": id, "name": name, "args": arguments} for id, name, arguments in driver.next_calls()]
                return ChatResult(generations=[ChatGeneration(message=AIMessage("", tool_calls=calls))])

        return Scripted()

    def tools(self):
        from langchain_core.tools import BaseTool, StructuredTool, ToolException

        def structured(function):
            way = "coroutine" if inspect.iscoroutinefunction(function) else "func"
            return StructuredTool.from_function(**{way: function}, handle_tool_error=True)

        return [each if isinstance(each, BaseTool) else structured(each) for each in world.tools(ToolException)]

    def agent(self, saver):
        from langchain.agents import create_agent

        from rulesctl.hosts.langchain import RulesMiddleware

        return create_agent(
            self.model(), self.tools(), middleware=[self.guard_for(RulesMiddleware)], checkpointer=saver
        )

    def invoke(self, input):
        from langgraph.checkpoint.sqlite import SqliteSaver

        with closing(sqlite3.connect(self.folder / "graph.db", check_same_thread=False)) as connection:
            self.result = self.agent(SqliteSaver(connection)).invoke(input, {"configurable": {"thread_id": "1"}})

    def _start(self):
        self.invoke({"messages": [("user", "go")]})

    def _resume(self, claim=False, arguments=None):
        from langgraph.types import Command

        if arguments:
            self.turns = [[(self.result["messages"][-1].tool_calls[0]["name"], arguments)]]  # under the same id
            return self.invoke({"messages": [("user", "again")]})
        answers = {each.id: "approve" for each in self.result["__interrupt__"]}
        return self.invoke(Command(resume=answers) if claim else None)

    @property
    def suspended(self):
        return bool(self.result.get("__interrupt__"))


class LangChainAsync(LangChain):
    def invoke(self, input):
        from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver

        async def run():
            async with AsyncSqliteSaver.from_conn_string(str(self.folder / "graph.db")) as saver:
                self.result = await self.agent(saver).ainvoke(input, {"configurable": {"thread_id": "1"}})

        asyncio.run(run())


class OpenAI(Driver):
    def model(self):
        from agents.testing import ModelStep, ScriptedModel, assistant_message, function_call

        def respond(call):
            self.seen = [each["output"] for each in call.input if each.get("type") == "function_call_output"]
            calls = [function_call(name, arguments, call_id=id) for id, name, arguments in self.next_calls()]
            return ModelStep(output=calls or [assistant_message("done")])

        return ScriptedModel([ModelStep.respond(respond)] * 10)

    def agent(self):
        from agents import Agent, FunctionTool, function_tool

        options = {"strict_mode": False, "failure_error_function": lambda context, error: str(error)}
        tools = [
            each if isinstance(each, FunctionTool) else function_tool(each, **options)
            for each in world.tools(ValueError)
        ]
        return Agent("agent", model=self.model(), tools=tools)

    def repeat(self, restart=False):
        """It can't interrupt after a tool, so the model repeats the call."""
        self.turns, self.job = [self.last_calls], self.open_job() if restart else self.job
        return self._attempt(self._start)

    def guarded(self):
        from rulesctl.hosts.openai_agents import guard

        return self.guard_for(lambda job: guard(self.agent(), job))

    def _start(self):
        from agents import Runner

        self.result = asyncio.run(Runner.run(self.guarded(), "go"))

    def _resume(self, claim=False, arguments=None):
        from agents import Runner, RunState

        from rulesctl.hosts.openai_agents import take_decisions

        if arguments:
            self.turns = [[(self.result.interruptions[0].tool_name, arguments)]]
            return self._start()

        async def run():
            state = await RunState.from_string(self.guarded(), self.result.to_state().to_string())
            for item in state.get_interruptions() if claim else ():
                state.approve(item)
            await take_decisions(state)
            self.result = await Runner.run(self.guarded(), state)

        return asyncio.run(run())

    @property
    def suspended(self):
        return bool(self.result.interruptions)


class Pydantic(Driver):
    def model(self):
        from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart, ToolReturnPart
        from pydantic_ai.models.function import FunctionModel

        def respond(messages, info):
            parts = [part for message in messages for part in message.parts]
            self.messages = messages
            self.seen = [
                part.model_response_str(wrap_if_error=False) for part in parts if isinstance(part, ToolReturnPart)
            ]
            calls = [ToolCallPart(name, arguments, id) for id, name, arguments in self.next_calls()]
            return ModelResponse(calls or [TextPart("done")])

        return FunctionModel(respond)

    def tools(self):
        from pydantic_ai import ModelRetry

        return world.tools(ModelRetry)

    def invoke(self, *prompt, **options):
        from pydantic_ai import Agent, DeferredToolRequests

        from rulesctl.hosts.pydantic_ai import Rules

        rules = self.guard_for(Rules)
        agent = Agent(self.model(), tools=self.tools(), output_type=[str, DeferredToolRequests], capabilities=[rules])
        self.result = asyncio.run(agent.run(*prompt, **options))

    def _start(self):
        self.invoke("go")

    def _resume(self, claim=False, arguments=None):
        from pydantic_ai import DeferredToolResults, ToolApproved
        from pydantic_ai.messages import ModelMessagesTypeAdapter

        history = ModelMessagesTypeAdapter.validate_json(self.result.all_messages_json())
        approvals = {call.tool_call_id: ToolApproved(override_args=arguments) for call in self.result.output.approvals}
        self.invoke(message_history=history, deferred_tool_results=DeferredToolResults(approvals=approvals))

    @property
    def suspended(self):
        return self.result.output != "done"


class Refusing(Driver):
    """A host that can't suspend a run. It refuses a paused call, and the model repeats it."""

    interrupts, suspended = False, False

    def _start(self):
        self.waiting = []
        while not self.stopped and (calls := [call[1:] for call in self.next_calls()]):
            texts = self.call(calls)
            self.waiting += [call for call, text in zip(calls, texts, strict=True) if "checkpoint" in text]
            self.seen += texts

    def _resume(self, claim=False, arguments=None):
        self.turns = [[(name, arguments or old) for name, old in self.waiting]]
        self.seen = [text for text in self.seen if "checkpoint" not in text]
        self._start()


@asynccontextmanager
async def relayed(steps, server):
    """The proxy's relay between the SDK's own in-memory streams, which saves starting two processes for each test."""
    from mcp.client._memory import InMemoryTransport
    from mcp.shared.memory import create_client_server_memory_streams

    from rulesctl.hosts.mcp.relay import Relay
    from rulesctl.hosts.mcp.serving import pump
    from rulesctl.hosts.mcp.upstream import Upstream

    async with (
        InMemoryTransport(server) as (from_server, to_server),
        create_client_server_memory_streams() as (client_streams, (from_client, to_client)),
        anyio.create_task_group() as tasks,
    ):
        relay = Relay(steps, to_client, Upstream(to_server))
        tasks.start_soon(pump, from_server, relay.from_server)
        tasks.start_soon(pump, from_client, relay.from_client)
        yield client_streams
        await relay.close("The test is over.")
        tasks.cancel_scope.cancel()


class Proxy(Refusing):
    def call(self, calls):
        from mcp import Client

        from tests.hosts.mcp_server import basic

        async def run():
            async with Client(relayed(self.guard_for(runner.Runner), basic())) as client:
                return await asyncio.gather(*(client.call_tool(*call) for call in calls))

        results = asyncio.run(run())
        for result in results:
            assert world.SSN not in result.model_dump_json()
            assert result.is_error or "rules" not in result.content[0].text
        return [result.content[0].text for result in results]

    @property
    def stopped(self):
        return any("The job is stopped" in text for text in self.seen)
