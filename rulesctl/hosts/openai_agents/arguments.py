"""Binding a function tool's arguments before the tool runs. The SDK keeps a tool's model only in a closure."""

import copy
import inspect
import json
from typing import Any

from agents import FunctionTool, ModelBehaviorError, _debug
from agents._function_tool_arguments import PreparedFunctionArguments
from agents.tool_context import ToolContext
from pydantic import TypeAdapter, ValidationError

from rulesctl.engine.json_text import read_json
from rulesctl.hosts.arguments import Arguments, InvalidArguments
from rulesctl.hosts.arguments.json_schema import SchemaArguments
from rulesctl.hosts.arguments.validated import ValidatedArguments
from rulesctl.model.errors import PayloadError


class Binder:
    def __init__(self, tool: FunctionTool) -> None:
        self._tool = tool
        run = getattr(tool.on_invoke_tool, "_invoke_tool_impl", None)
        kept = inspect.getclosurevars(run).nonlocals if inspect.isfunction(run) else {}
        self._owner = kept.get("_prepare_arguments")  # in a tool made by `function_tool`
        self._function = kept["schema"] if self._owner else None
        self._adapter: TypeAdapter[Any] | None = kept.get("params_adapter")  # in one made by `as_tool`

    def bind(self, text: str) -> Arguments:
        try:
            given = read_json(text.strip() or "{}")
        except (ValueError, RecursionError):
            given = None
        if not isinstance(given, dict):
            raise PayloadError("The arguments must be one JSON object, with each key once.")
        if not self._function and not self._adapter:
            return SchemaArguments(given, self._tool.params_json_schema)
        try:
            values = self._validate(copy.deepcopy(given))
        except Exception as error:
            return InvalidArguments(given, error)
        if self._adapter:
            return _AsText(given, values, self._validate, self._adapter.core_schema)
        return ValidatedArguments(given, values, self._validate)

    def _validate(self, given: dict[str, Any]) -> Any:
        try:
            if not self._function:
                assert self._adapter
                return self._adapter.validate_python(given)
            parsed = self._function.params_pydantic_model(**given)
        except ValidationError as error:  # in the SDK's words
            details = "" if _debug.DONT_LOG_TOOL_DATA else f": {error}"
        else:
            self._function.to_call_args(parsed)  # refuses a keyword that is given twice
            return parsed
        raise ModelBehaviorError(f"Invalid JSON input for tool {self._tool.name}{details}")

    def hand_over(self, arguments: Arguments, bound: Any, context: ToolContext[Any]) -> str:
        """The JSON text to invoke the tool with.

        A function gets the validated objects themselves, by way of the context.
        """
        text = context.tool_arguments = json.dumps(arguments.text if isinstance(arguments, _AsText) else bound)
        if self._function:
            positional, keywords = self._function.to_call_args(arguments.values)
            context._function_tool_arguments = PreparedFunctionArguments(self._owner, text, positional, keywords)
        return text


class _AsText(ValidatedArguments):
    """The arguments of an agent that is used as a tool. It takes them as text, and validates them again itself."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.text = self.spelt_out()

    def bind(self, input: Any) -> Any:
        bound = super().bind(input)
        self.text = self.spelt_out()
        return bound
