"""Guarding an agent of the OpenAI Agents SDK."""

import copy
import weakref
from collections.abc import Collection
from typing import Any

from rulesctl.hosts.conversation import Conversation
from rulesctl.hosts.unchecked import Unchecked
from rulesctl.model.errors import JobRefused, missing_extra
from rulesctl.runtime.calls.runner import Runner
from rulesctl.runtime.jobs.base import BaseJob

try:
    from agents import Agent, FunctionTool, Handoff, RunContextWrapper, RunState, Tool, ToolSearchTool
    from agents.util._approvals import evaluate_function_tool_approval

    from rulesctl.hosts.openai_agents.approvals import MARK, ask_always
    from rulesctl.hosts.openai_agents.messages import CONVERSATION
    from rulesctl.hosts.openai_agents.tools import guard_tool
except ImportError:
    raise missing_extra("openai-agents", "Guarding the OpenAI Agents SDK") from None

__all__ = ["guard", "take_decisions"]


def guard(agent: Agent[Any], job: BaseJob, *, unchecked: Collection[str] = ()) -> Agent[Any]:
    """A copy of the agent, and of each that it hands off to, whose tools, MCP servers and messages go through the job.

    A tool that can't be checked, such as one that OpenAI runs, raises JobRefused unless `unchecked` has its name.
    """
    return _Guard(job, Unchecked(unchecked)).agent(agent)


async def take_decisions(state: RunState[Any, Any]) -> None:
    """Releases each interrupted call that a person has decided in the store. Run the state next.

    A denied call is released too: it does not run, and the model is told why or the job stops.
    """
    context = state._context or RunContextWrapper(None)
    for item in state.get_interruptions():
        tools = await item.agent.get_all_tools(context) if hasattr(item.agent, MARK) else []
        tool = next((each for each in tools if each.name == item.tool_name), None)
        if isinstance(tool, FunctionTool) and item.call_id is not None:
            asked = await evaluate_function_tool_approval(tool, context, item.arguments or "", item.call_id)
            if asked.outcome == "invoke":
                state.approve(item)


class _Guard:
    def __init__(self, job: BaseJob, unchecked: Unchecked) -> None:
        self._runner, self._conversation, self._unchecked = Runner(job), Conversation(job), unchecked
        self._copies: dict[int, tuple[Agent[Any], Agent[Any]]] = {}  # the original is kept, so its id stays its own

    def agent(self, original: Any) -> Agent[Any]:
        if not isinstance(original, Agent):
            raise JobRefused(
                f"A `{type(original).__name__}` can't be guarded, for it does not run its tools as an `Agent` does.\n"
                "Guard each of its functions with `job.guard`."
            )
        if getattr(original, MARK, None) is self._runner.job:
            return original
        if id(original) in self._copies:
            return self._copies[id(original)][1]
        guarded = original.clone()
        guarded.__class__ = self._guarding(type(original))
        self._copies[id(original)] = (original, guarded)
        guarded.tools = [self._tool(tool) for tool in original.tools]
        guarded.handoffs = [self._handoff(each) for each in original.handoffs]
        return guarded

    def _guarding(self, base: Any) -> Any:
        """A subclass of `base` that guards tools and handoffs whenever they are read, so that
        those added later are guarded too.
        """

        async def get_all_tools(agent: Agent[Any], context: RunContextWrapper[Any]) -> list[Tool]:
            ask_always(context)
            return [self._tool(tool) for tool in await base.get_all_tools(agent, context)]

        def get_handoffs(agent: Agent[Any]) -> Any:
            handoffs = base.handoffs.fget(agent) if hasattr(base, MARK) else vars(agent)["handoffs"]
            for at, each in enumerate(handoffs):
                handoffs[at] = self._handoff(each)
            return handoffs

        def set_handoffs(agent: Agent[Any], handoffs: Any) -> None:
            vars(agent)["handoffs"] = list(handoffs)

        members = {"get_all_tools": get_all_tools, "handoffs": property(get_handoffs, set_handoffs)}
        return type(base.__name__, (base,), members | {MARK: self._runner.job, CONVERSATION: self._conversation})

    def _handoff(self, original: Any) -> Any:
        if not isinstance(original, Handoff):
            return self.agent(original)
        if getattr(original.on_invoke_handoff, MARK, None) is self._runner.job:
            return original

        async def invoke(context: RunContextWrapper[Any], arguments: str) -> Agent[Any]:
            return self.agent(await original.on_invoke_handoff(context, arguments))

        setattr(invoke, MARK, self._runner.job)
        guarded = copy.copy(original)
        guarded.on_invoke_handoff = invoke
        if original._agent_ref and (target := original._agent_ref()) is not None:
            guarded._agent_ref = weakref.ref(self.agent(target))  # how a saved run finds its agent again
        return guarded

    def _tool(self, tool: Tool) -> Tool:
        if isinstance(tool, ToolSearchTool):
            return tool
        if not isinstance(tool, FunctionTool):
            self._unchecked.allow(tool.name, "is not a function tool, so its calls can't be checked.\nRemove it")
            return tool
        if tool._agent_instance is not None and not hasattr(tool._agent_instance, MARK):
            self._unchecked.allow(
                tool.name, "is an agent whose own tools are not guarded.\nUse guard(agent, job).as_tool(…)"
            )
        return guard_tool(tool, self._runner)
