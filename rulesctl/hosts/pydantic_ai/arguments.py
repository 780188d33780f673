"""Reading the arguments that Pydantic AI has validated."""

import json
from functools import partial
from typing import Any

from pydantic_ai import RunContext
from pydantic_ai.toolsets import ToolsetTool
from pydantic_core import SchemaValidator

from rulesctl.engine.json_text import parsed
from rulesctl.hosts.arguments import Arguments
from rulesctl.hosts.arguments.json_schema import SchemaArguments, own_defaults
from rulesctl.hosts.arguments.validated import ValidatedArguments


def as_object(arguments: str | dict[str, Any] | None) -> dict[str, Any] | None:
    held = parsed(arguments) if arguments and isinstance(arguments, str) else arguments or {}
    return held if isinstance(held, dict) else None


def bound_arguments(
    tool: ToolsetTool[Any], validated: dict[str, Any], given: dict[str, Any] | None, ctx: RunContext[Any]
) -> Arguments:
    """The call's arguments, as Pydantic AI validated them. `given` is what the model sent, if that is known."""
    schema, listed = _core_schema(tool.args_validator), tool.tool_def.parameters_json_schema
    if schema and schema["type"] in ("any", "dict"):  # nothing was validated
        return SchemaArguments(validated, listed, own_defaults(_function(tool)))

    def validate(arguments: Any) -> Any:
        return tool.args_validator.validate_json(json.dumps(arguments), context=ctx.validation_context)

    if not schema or not (only := _only_parameter(schema)):
        return ValidatedArguments(given, validated, validate, schema)
    name, inner = only
    if given is not None and list(given) == [name] and name not in listed.get("properties", ()):
        given = given[name]
    return _OneObject(name, given, validated[name], lambda arguments: validate(arguments)[name], inner)


class _OneObject(ValidatedArguments):
    """The arguments of a tool whose only parameter is an object. Its fields stand at the top of the tool's schema."""

    def __init__(self, name: str, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._name = name

    @property
    def values(self) -> Any:
        return {self._name: super().values}


def _core_schema(validator: Any) -> dict[str, Any] | None:
    """The validator's core schema.

    It is unwrapped from Pydantic AI's and plugins' wrappers, and read from its pickled form.
    """
    while validator is not None and not isinstance(validator, SchemaValidator):
        validator = getattr(validator, "validator", None) or getattr(validator, "__pydantic_schema_validator__", None)
    pickled: Any = validator and validator.__reduce__()
    return dict(pickled[1][0]) if pickled else None


def _only_parameter(schema: dict[str, Any]) -> tuple[str, dict[str, Any]] | None:
    top = schema["schema"] if schema["type"] == "definitions" else schema
    wrap = top["function"]["function"] if top["type"] == "function-wrap" else None
    if not isinstance(wrap, partial) or "name" not in wrap.keywords:
        return None
    return wrap.keywords["name"], schema | {"schema": top["schema"]} if top is not schema else top["schema"]


def _function(tool: Any) -> Any:
    """The function behind a tool made with `Tool.from_schema`."""
    while hasattr(tool, "source_tool"):
        tool = tool.source_tool
    return getattr(getattr(getattr(tool, "call_func", None), "__self__", None), "function", None)
