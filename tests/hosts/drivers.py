"""Each host with its real framework and a scripted model, behind one interface.

`run(*turns)` has the model ask for each turn's calls in parallel, and then finish. `resume()` goes on after a pause,
from saved state and with a new job object, as a new process would. `seen` is every tool result that reached the model.
`say(text, *turns, reply=…)` is the same as one more turn of a conversation. `heard` is then the user's messages as the
model got them, and `told` all that came back to the user.
"""

import asyncio
import inspect
import json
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
    prompt, reply, streams, result = "go", "done", False, None

    def __init__(self, open_job, folder):
        self.open_job, self.folder, self.seen = open_job, folder, []

    def run(self, *turns):
        self.turns, self.job = list(turns), self.open_job()
        return self._attempt(self._start)

    def say(self, text, *turns, reply="done", streams=False, restart=True):
        self.prompt, self.reply, self.streams = text, reply, streams
        self.heard, self.told, self.ended = None, "", None
        self.turns, self.job = list(turns), self.open_job() if restart else self.job
        return self._attempt(self._converse)

    def _converse(self):
        self._start()

    @property
    def chunks(self):
        """The reply as a model streams it, cut in the middle of its words."""
        return [self.reply[at : at + 7] for at in range(0, len(self.reply), 7)]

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
    def error(self):
        """Our own error that ended the run, which a framework may have wrapped."""
        return self.ended if isinstance(self.ended, rulesctl.Error | None) else self.ended.__cause__

    @property
    def stopped(self):
        return isinstance(self.error, rulesctl.JobStopped)


class LangChain(Driver):
    config = property(lambda self: {"configurable": {"thread_id": "1"}})

    def model(self):
        from langchain_core.language_models import BaseChatModel
        from langchain_core.messages import AIMessage, AIMessageChunk
        from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult

        driver = self

        class Scripted(BaseChatModel):
            _llm_type = property(lambda self: "scripted")

            def bind_tools(self, tools, **options):
                return self

            def _generate(self, messages, stop=None, run_manager=None, **options):
                driver.seen = [each.content for each in messages if each.type == "tool"]
                calls = [{"id": id, "name": name, "args": arguments} for id, name, arguments in driver.next_calls()]
                driver.heard = [each.text for each in messages if each.type == "human"]
                reply = AIMessage("" if calls else driver.reply, tool_calls=calls)
                return ChatResult(generations=[ChatGeneration(message=reply)])

            def _stream(self, messages, stop=None, run_manager=None, **options):
                calls = self._generate(messages).generations[0].message.tool_calls
                for chunk in [AIMessageChunk("", tool_calls=calls)] if calls else map(AIMessageChunk, driver.chunks):
                    yield ChatGenerationChunk(message=chunk)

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
            agent = self.agent(SqliteSaver(connection))
            if self.streams:
                for message, _ in agent.stream(input, self.config, stream_mode="messages"):
                    self.told += message.text if message.type != "tool" else ""
            else:
                self.keep(agent.invoke(input, self.config))

    def keep(self, result):
        self.result, self.told = result, result["messages"][-1].text

    def _start(self):
        self.invoke({"messages": [("user", self.prompt)]})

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
                if not self.streams:
                    return self.keep(await self.agent(saver).ainvoke(input, self.config))
                async for event in self.agent(saver).astream_events(input, self.config):
                    if event["event"] == "on_chat_model_stream":
                        self.told += event["data"]["chunk"].text
                self.told += event["data"]["output"]["messages"][-1].text
                return None

        asyncio.run(run())


class OpenAI(Driver):
    def model(self):
        from agents.testing import ModelStep, ScriptedModel, assistant_message, function_call

        def respond(call):
            self.seen = [each["output"] for each in call.input if each.get("type") == "function_call_output"]
            calls = [function_call(name, arguments, call_id=id) for id, name, arguments in self.next_calls()]
            self.heard = [each["content"] for each in call.input if each.get("role") == "user"]
            return ModelStep(output=calls or [assistant_message(self.reply)])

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

    def _converse(self):
        from agents import Runner

        input = [*(self.result.to_input_list() if self.result else ()), {"role": "user", "content": self.prompt}]

        async def run():
            if not self.streams:
                self.result = await Runner.run(self.guarded(), input)
                self.told = self.result.final_output
                return
            result = Runner.run_streamed(self.guarded(), input)
            async for event in result.stream_events():
                assert world.KEY not in str(getattr(event, "data", ""))
                if event.type == "raw_response_event" and event.data.type == "response.output_text.delta":
                    self.told += event.data.delta
            assert result.final_output == self.told
            self.result = result

        asyncio.run(run())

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
        from pydantic_ai.models.function import DeltaToolCall, FunctionModel

        def respond(messages, info):
            parts = [part for message in messages for part in message.parts]
            self.messages = messages
            self.seen = [
                part.model_response_str(wrap_if_error=False) for part in parts if isinstance(part, ToolReturnPart)
            ]
            calls = [ToolCallPart(name, arguments, id) for id, name, arguments in self.next_calls()]
            self.heard = [part.content for part in parts if part.part_kind == "user-prompt"]
            return ModelResponse(calls or [TextPart(self.reply)])

        async def stream(messages, info):
            calls = respond(messages, info).tool_calls
            for at, call in enumerate(calls):
                yield {at: DeltaToolCall(call.tool_name, call.args_as_json_str(), tool_call_id=call.tool_call_id)}
            for chunk in () if calls else self.chunks:
                yield chunk

        return FunctionModel(respond, stream_function=stream)

    def tools(self):
        from pydantic_ai import ModelRetry

        return world.tools(ModelRetry)

    def invoke(self, *prompt, **options):
        from pydantic_ai import Agent, DeferredToolRequests

        from rulesctl.hosts.pydantic_ai import Rules

        rules = self.guard_for(Rules)
        agent = Agent(self.model(), tools=self.tools(), output_type=[str, DeferredToolRequests], capabilities=[rules])

        async def run():
            if not self.streams:
                self.result = await agent.run(*prompt, **options)
                self.told = self.result.output
                return
            async with agent.run_stream(*prompt, **options) as result:
                async for text in result.stream_text(delta=True, debounce_by=None):
                    self.told += text
            self.result = result

        asyncio.run(run())

    def _converse(self):
        self.invoke(self.prompt, message_history=self.result and self.result.all_messages())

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


class Google(Driver):
    sessions = None

    def model(self):
        from google.adk.models import BaseLlm, LlmResponse
        from google.genai.types import Content, FunctionCall, Part

        driver = self

        def said(*parts, **options):
            return LlmResponse(content=Content(role="model", parts=list(parts)), **options)

        class Scripted(BaseLlm):
            async def generate_content_async(self, llm_request, stream=False):
                parts = [part for each in llm_request.contents if each.role == "user" for part in each.parts]
                results = [part.function_response.response for part in parts if part.function_response]
                texts = [each.get("result") or each.get("error") or json.dumps(each) for each in results]
                driver.seen, driver.heard = texts, [part.text for part in parts if part.text]
                calls = [FunctionCall(id=id, name=name, args=arguments) for id, name, arguments in driver.next_calls()]
                for chunk in driver.chunks if stream and not calls else ():
                    yield said(Part(text=chunk), partial=True)
                yield said(*[Part(function_call=call) for call in calls] or [Part(text=driver.reply)])

        return Scripted(model="scripted")

    def agent(self):
        from google.adk import Agent

        def on_error(tool, args, tool_context, error):
            return {"error": str(error)} if isinstance(error, ValueError) else None

        return Agent(
            name="agent", model=self.model(), tools=list(world.tools(ValueError)), on_tool_error_callback=on_error
        )

    def invoke(self, *parts):
        from google.adk import Runner
        from google.adk.agents.run_config import RunConfig, StreamingMode
        from google.adk.apps import App
        from google.adk.sessions import InMemorySessionService
        from google.genai.types import Content

        from rulesctl.hosts.google_adk import RulesPlugin

        self.sessions = self.sessions or InMemorySessionService()
        app = App(name="app", root_agent=self.agent(), plugins=[self.guard_for(RulesPlugin)])
        runner = Runner(app=app, session_service=self.sessions, auto_create_session=True)
        config = RunConfig(streaming_mode=StreamingMode.SSE if self.streams else StreamingMode.NONE)
        message, self.asked, self.told = Content(role="user", parts=list(parts)), [], ""

        async def run():
            async for event in runner.run_async(user_id="u", session_id="s", new_message=message, run_config=config):
                self.asked += [call for call in event.get_function_calls() if call.name == "adk_request_confirmation"]
                self.told += "".join(part.text or "" for part in event.content.parts) if event.content else ""

        asyncio.run(run())

    def _start(self):
        from google.genai.types import Part

        self.invoke(Part(text=self.prompt))

    def _resume(self, claim=False, arguments=None):
        from google.genai.types import FunctionResponse, Part

        if arguments:
            self.turns = [[(self.asked[0].args["originalFunctionCall"]["name"], arguments)]]
            return self._start()
        answers = [FunctionResponse(id=call.id, name=call.name, response={"confirmed": True}) for call in self.asked]
        return self.invoke(*[Part(function_response=answer) for answer in answers])

    @property
    def suspended(self):
        return bool(self.asked)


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
