"""A server's use of the client's model.

Data keeps the side that it has in a tool's call, so that the same filters cover it: what the server sends the model is
the `output` of one step, and what the model sends back is the `input` of another.
"""

from typing import Any

from mcp import types
from pydantic import BaseModel, ValidationError

from rulesctl.hosts.blocks import walk_block
from rulesctl.hosts.mcp.results import RESULT_KEYS, walk_meta, walk_result
from rulesctl.hosts.tool_output import ToolOutput, Visit
from rulesctl.model.errors import PayloadError
from rulesctl.runtime.calls.checkpoints import Request
from rulesctl.runtime.calls.runner import Runner

REQUEST, RESULT = "sampling/createMessage", "sampling/result"
_SETTINGS = ("maxTokens", "temperature", "modelPreferences", "includeContext", "stopSequences", "tools", "toolChoice")


async def check_request(runner: Runner, params: Any) -> Any:
    """The request as filtered. Raises StepRefused or PayloadError."""
    reading = ToolOutput(_valid(types.CreateMessageRequestParams, params), _walk_request)
    await runner.pass_async(Request(REQUEST, {}))
    decision = await runner.pass_async(Request(REQUEST, {}, reading.output))
    return _walk_request(reading.filtered(decision.output), lambda piece: piece)


async def check_result(runner: Runner, result: Any) -> Any:
    """The model's answer as filtered. Raises StepRefused or PayloadError."""
    reading = ToolOutput(_valid(types.CreateMessageResultWithTools, result), _walk_message)
    input = {"content": reading.output}
    decision = await runner.pass_async(Request(RESULT, input))
    await runner.pass_async(Request(RESULT, input, None, permit=decision.permit))
    if "content" not in decision.input:
        raise PayloadError("A filter has removed the model's whole answer.")
    return reading.filtered(decision.input["content"])


def _valid(kind: type[BaseModel], given: Any) -> Any:
    try:
        kind.model_validate(given, by_name=False)
    except ValidationError:
        raise PayloadError("It is not a sampling message as MCP defines it.") from None
    return given


def _walk_request(params: dict[str, Any], visit: Visit) -> dict[str, Any]:
    """The request with its data passed through `visit`, and without `task` or any key that MCP does not define."""
    walked = {key: params[key] for key in _SETTINGS if key in params}
    walked |= {key: visit(params[key]) for key in ("systemPrompt", "metadata") if params.get(key)}
    return walked | {"messages": [_walk_message(each, visit) for each in params["messages"]]} | walk_meta(params, visit)


def _walk_message(message: dict[str, Any], visit: Visit) -> dict[str, Any]:
    def walked(block: Any) -> Any:
        if isinstance(block, list):
            return list(map(walked, block))
        if block.get("type") == "tool_use":
            return block | {"input": visit(block["input"])}
        if block.get("type") == "tool_result":
            about = {key: block[key] for key in ("type", "toolUseId", "isError") if key in block}
            return about | walk_result({key: block[key] for key in RESULT_KEYS if key in block}, visit, tuple)
        return walk_block(block, visit)

    about = {key: message[key] for key in ("role", "model", "stopReason") if key in message}
    return about | {"content": walked(message["content"])} | walk_meta(message, visit)
