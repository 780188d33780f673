"""A capability for Pydantic AI's agents."""

from dataclasses import dataclass, replace
from typing import Any

from rulesctl.engine.payloads import convert
from rulesctl.hosts.blocks import walk_bytes
from rulesctl.hosts.calls import HostCall, pause_details
from rulesctl.hosts.refusals import refusal
from rulesctl.hosts.results import Visit, as_data
from rulesctl.model.errors import StepPaused, StepRejected, missing_extra
from rulesctl.runtime.calls.runner import Runner
from rulesctl.runtime.jobs.base import BaseJob

try:
    from pydantic import BaseModel, RootModel, ValidationError
    from pydantic_ai import ApprovalRequired, CallDeferred, ModelRetry, RunContext, ToolFailed, ToolReturn
    from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering
    from pydantic_ai.messages import BinaryContent, TextContent, is_multi_modal_content
    from pydantic_ai.toolsets import AbstractToolset, ToolsetTool, WrapperToolset
except ImportError:
    raise missing_extra("pydantic-ai", "Guarding Pydantic AI") from None


class Rules(AbstractCapability[Any]):
    """Checks each call of the agent's tools, toolsets and MCP servers against the job."""

    def __init__(self, job: BaseJob) -> None:
        self._runner = Runner(job)

    @classmethod
    def get_serialization_name(cls) -> None:
        """A job can't be written in an agent's spec."""

    def get_ordering(self) -> CapabilityOrdering:
        """Next to the tools, so that no other capability changes a call that has been checked."""
        return CapabilityOrdering(position="innermost")

    def get_wrapper_toolset(self, toolset: AbstractToolset[Any]) -> AbstractToolset[Any]:
        return _Guarded(toolset, self._runner)


@dataclass
class _Guarded(WrapperToolset[Any]):
    runner: Runner

    async def call_tool(
        self, name: str, tool_args: dict[str, Any], ctx: RunContext[Any], tool: ToolsetTool[Any]
    ) -> Any:
        """An approval that comes with the request counts for nothing: the final arguments go to the store."""
        call = _ToolCall(self.wrapped, name, tool_args, ctx, tool)
        try:
            return await self.runner.run_async(call)
        except StepPaused as paused:
            raise ApprovalRequired(pause_details(call, paused.decision)) from None
        except StepRejected as rejected:
            raise ToolFailed(refusal(rejected.decision, call.ran)) from None  # unlike ModelRetry, it uses up no retry


class _ToolCall(HostCall):
    signals = (ApprovalRequired, CallDeferred)
    _input: Any = None

    def __init__(
        self,
        toolset: AbstractToolset[Any],
        name: str,
        arguments: dict[str, Any],
        ctx: RunContext[Any],
        tool: ToolsetTool[Any],
    ) -> None:
        self._toolset, self._arguments, self._ctx, self._tool = toolset, arguments, ctx, tool
        input = _as_declared(arguments, tool.tool_def.parameters_json_schema.get("properties", {}))
        super().__init__(name, input, ctx.tool_call_id)

    def bind(self, input: Any) -> Any:
        self._input = input
        return input

    async def invoke(self) -> Any:
        arguments, checked = self._arguments, convert(self.input)
        input = checked if self._input is None else self._input
        if input != checked:
            # Validated again, for the tool's own types and the defaults of what was removed.
            fresh = self._tool.args_validator.validate_python(input, context=self._ctx.validation_context)
            arguments = {
                name: arguments[name] if name in input and input[name] == checked.get(name) else value
                for name, value in fresh.items()
            }
        try:
            return await self._toolset.call_tool(self.tool, arguments, self._ctx, self._tool)
        except ValidationError as error:  # the model is shown its inputs in full, which its text cuts short
            raise ModelRetry(error.json(include_url=False)) from None

    def walk(self, result: Any, visit: Visit) -> Any:
        if isinstance(result, ToolReturn):
            value, content = self.walk(result.return_value, visit), result.content
            return replace(result, return_value=value, content=content and self.walk(content, visit))
        if isinstance(result, list | tuple) and any(map(_is_part, result)):
            return [self.walk(each, visit) for each in result]
        if isinstance(result, BinaryContent):
            return replace(result, data=walk_bytes(result.data, result.media_type, visit))
        if isinstance(result, TextContent):
            return replace(result, content=visit(result.content))
        if _is_part(result) and hasattr(result, "url"):
            return replace(result, url=visit(result.url))
        return result if _is_part(result) else visit(as_data(result))


def _is_part(value: Any) -> bool:
    return isinstance(value, TextContent) or is_multi_modal_content(value)


def _by_alias(value: Any) -> Any:
    """A model's fields under the names that it was validated from, which are those in the tool's schema."""
    if isinstance(value, RootModel):
        return _by_alias(value.root)
    if isinstance(value, BaseModel):
        aliases = {name: field.validation_alias for name, field in type(value).model_fields.items()}
        return {alias if isinstance(alias := aliases.get(name), str) else name: _by_alias(item) for name, item in value}
    if type(value) is dict:
        return {key: _by_alias(item) for key, item in value.items()}
    return list(map(_by_alias, value)) if type(value) in (list, tuple) else value


def _as_declared(arguments: dict[str, Any], properties: dict[str, Any]) -> Any:
    """Validated arguments go by Python's names. Rules, like the model, use the names in the tool's schema."""
    if len(arguments) == 1 and properties.keys() != arguments.keys():
        [(name, value)] = arguments.items()
        # The fields of a tool's only parameter, if that is an object, stand at the top of its schema.
        if (name not in properties or type(value) is not dict) and isinstance(
            fields := convert(_by_alias(value)), dict
        ):
            return fields
    names = [name for name in arguments if name not in properties]
    aliases = [name for name in properties if name not in arguments]
    renamed = dict(zip(names, aliases, strict=True)) if len(names) == len(aliases) else {}
    return {renamed.get(name, name): _by_alias(value) for name, value in arguments.items()}
