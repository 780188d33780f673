"""One of ADK's tool calls: binding it, running it, and where the data is in its result."""

import copy
from collections.abc import Awaitable, Callable
from functools import partial
from types import MethodType
from typing import Any

from google.adk.tools.base_tool import BaseTool
from google.adk.tools.function_tool import FunctionTool
from google.adk.tools.tool_context import ToolContext
from google.genai import types

from rulesctl.hosts.arguments import Arguments, InvalidArguments
from rulesctl.hosts.arguments.json_schema import SchemaArguments, own_defaults
from rulesctl.hosts.arguments.validated import ValidatedArguments
from rulesctl.hosts.blocks import walk_bytes
from rulesctl.hosts.calls import HostCall
from rulesctl.hosts.mcp.results import RESULT_KEYS, walk_result
from rulesctl.hosts.tool_output import Visit, as_text, walk_data
from rulesctl.runtime.calls.checkpoints import Checkpoints

Run = Callable[..., Awaitable[Any]]  # a tool's `run_async`

_DIVERTED = "_rulesctl_diverted"


def divert(tool: BaseTool, context: ToolContext, guarded: Callable[[Run, Any, ToolContext], Awaitable[Any]]) -> None:
    """Has the tool's next run in this context go through `guarded`. Other runners that share the tool see no change."""
    vars(context)[_DIVERTED] = guarded
    if getattr(tool.run_async, "__func__", None) is not _run:
        vars(tool)["_rulesctl_own_run"] = vars(tool).get("run_async")
        vars(tool)["run_async"] = MethodType(_run, tool)
    elif getattr(tool.run_async, "__self__", None) is not tool:  # it is a copy of one that was diverted
        vars(tool)["run_async"] = MethodType(_run, tool)


async def _run(tool: BaseTool, *, args: dict[str, Any], tool_context: ToolContext) -> Any:
    run = vars(tool)["_rulesctl_own_run"] or partial(type(tool).run_async, tool)
    if guarded := getattr(tool_context, "__dict__", {}).pop(_DIVERTED, None):
        return await guarded(run, args, tool_context)
    return await run(args=args, tool_context=tool_context)


def bound_arguments(tool: BaseTool, given: dict[str, Any]) -> Arguments:
    if not isinstance(tool, FunctionTool):
        declared = tool._get_declaration() or types.FunctionDeclaration()
        older = declared.parameters and declared.parameters.json_schema.model_dump(
            mode="json", by_alias=True, exclude_none=True
        )
        return SchemaArguments(given, declared.parameters_json_schema or older)
    defaults = own_defaults(tool.func, but=tool._ignore_params)

    def validate(arguments: dict[str, Any]) -> dict[str, Any]:
        values, problems = tool._preprocess_args_with_validation(arguments)
        problems += [f"`{name}` is missing." for name in tool._get_mandatory_args() if name not in values]
        if problems:
            raise _Invalid(tool._build_validation_error_response(problems)["error"])
        return defaults | values

    try:
        return ValidatedArguments(given, validate(copy.deepcopy(given)), validate)
    except _Invalid as error:
        return InvalidArguments(given, error)


class _Invalid(Exception):
    pass


class ToolCall(HostCall):
    def __init__(self, tool: BaseTool, arguments: Arguments, run: Run, context: ToolContext, job: Checkpoints) -> None:
        super().__init__(tool.name, arguments, context.function_call_id)
        self._run, self._context, self._job = run, context, job

    async def invoke(self) -> Any:
        if isinstance(self.arguments, InvalidArguments):
            return {"error": str(self.arguments.error)}
        return await self._run(args=self.arguments.values, tool_context=self._context)

    def walk(self, result: Any, visit: Visit) -> Any:
        if _is_from_mcp(result):
            return walk_result(result, visit, partial(self._job.output_paths, self.tool))
        return _walk(result, visit)

    def failed(self, result: Any) -> bool:
        return isinstance(result, dict) and bool(result.get("error") or result.get("isError"))

    def restore(self, output: Any, failed: bool) -> Any:
        return {"error": as_text(output)} if failed and not isinstance(output, dict) else output


def _is_from_mcp(result: Any) -> bool:
    blocks = result.get("content") if isinstance(result, dict) and result.keys() <= RESULT_KEYS else None
    return isinstance(blocks, list) and all(isinstance(each, dict) and "type" in each for each in blocks)


def _walk(result: Any, visit: Visit) -> Any:
    """The result with its data passed through `visit`.

    ADK sends the model a `Part` as a file, so those are kept apart from the data around them.
    """
    if isinstance(result, types.Part) and (blob := result.inline_data):
        return types.Part.from_bytes(
            data=walk_bytes(blob.data or b"", blob.mime_type or "", visit), mime_type=blob.mime_type or ""
        )
    if isinstance(result, types.Part) and (file := result.file_data):
        return types.Part.from_uri(file_uri=visit(file.file_uri), mime_type=file.mime_type)
    if not _has_files(result):
        return walk_data(result, visit)
    if not isinstance(result, dict):
        return [_walk(each, visit) for each in result]
    files = {key: _walk(item, visit) for key, item in result.items() if _has_files(item, 1)}
    return files | walk_data({key: item for key, item in result.items() if key not in files}, visit)


def _has_files(value: Any, depth: int = 2) -> bool:
    if isinstance(value, types.Part):
        return bool(value.inline_data or value.file_data)
    items = value.values() if isinstance(value, dict) else value if isinstance(value, list | tuple) else ()
    return depth > 0 and any(_has_files(item, depth - 1) for item in items)
