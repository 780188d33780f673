"""One call of a function tool: running it, and where the data is in its result."""

import copy
from typing import Any

from agents import FunctionTool, ItemHelpers
from pydantic import BaseModel

from rulesctl.hosts.arguments import Arguments, InvalidArguments
from rulesctl.hosts.blocks import walk_block
from rulesctl.hosts.calls import HostCall
from rulesctl.hosts.openai_agents.arguments import Binder
from rulesctl.hosts.tool_output import Visit, as_text, walk_data


class ToolCall(HostCall):
    """A function tool's call.

    It has no step id: where the run can't be interrupted, the model repeats the call under a new id.
    """

    _raised = False

    def __init__(self, tool: FunctionTool, binder: Binder, arguments: Arguments, context: Any = None) -> None:
        super().__init__(tool.name, arguments)
        self._tool, self._binder, self._context = tool, binder, context

    async def invoke(self) -> Any:
        invoke = self._watched(self._tool.on_invoke_tool)
        if isinstance(self.arguments, InvalidArguments):
            invoke._invoke_tool_impl = self._fail
            return await invoke(self._context, self._context.tool_arguments)
        return await invoke(self._context, self._binder.hand_over(self.arguments, self.bound, self._context))

    async def _fail(self, *_: Any) -> Any:
        return self.arguments.values

    def _watched(self, invoker: Any) -> Any:
        """An invoker that notes when the tool raises.

        The SDK turns the exception into text, which must not pass for a success.
        """
        if hasattr(invoker, "_source") and hasattr(invoker, "_invoke"):  # around an MCP tool with an approval policy
            invoker = copy.copy(invoker)
            invoker._invoke = self._watched(invoker._invoke)
        elif report := getattr(invoker, "_on_handled_error", None):

            def note(*arguments: Any) -> None:
                self._raised = True
                report(*arguments)

            invoker = copy.copy(invoker)
            invoker._on_handled_error = note
        return invoker

    def walk(self, result: Any, visit: Visit) -> Any:
        if ItemHelpers._convert_tool_output_as_structured(result) is None:
            return walk_data(result, visit)
        parts = result if isinstance(result, list | tuple) else [result]
        dumped = [part.model_dump(exclude_none=True) if isinstance(part, BaseModel) else part for part in parts]
        return [walk_block(part, visit) for part in dumped]

    def failed(self, result: Any) -> bool:
        return self._raised

    def restore(self, output: Any, failed: bool) -> str:
        return as_text(output)
