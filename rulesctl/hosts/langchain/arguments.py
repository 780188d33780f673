"""Binding a LangChain tool's arguments before the tool runs."""

import copy
from typing import Any

from langchain_core.messages import ToolMessage
from langchain_core.tools import BaseTool, Tool
from langchain_core.utils.pydantic import get_fields
from langgraph.prebuilt.tool_node import ToolCallRequest

from rulesctl.engine.records import Layout, record
from rulesctl.hosts.arguments import Arguments, InvalidArguments
from rulesctl.hosts.arguments.core_schema import CoreSchemas, Field, Record
from rulesctl.hosts.arguments.json_schema import SchemaArguments, own_defaults
from rulesctl.hosts.arguments.validated import ValidatedArguments
from rulesctl.model.errors import PayloadError

_ONLY_INPUT = "__arg1"  # what LangChain shows the model for a `Tool` that has no schema


def with_methods(tool: BaseTool, **methods: Any) -> BaseTool:
    twin = copy.copy(tool)
    vars(twin).update(methods)
    return twin


class Rehearsal:
    """A request for a stand-in of the tool, which only notes its arguments.

    The graph adds its state and store to them after all middleware, and the tool's schema validates them together.
    """

    def __init__(self, request: ToolCallRequest) -> None:
        self._tool, self._asked, self._id = request.tool, request.tool_call["args"], request.tool_call["id"]
        self._passed: dict[str, Any] | None = None
        stand_in = self._tool and with_methods(self._tool, invoke=self._note, ainvoke=self._note_async)
        self.request = request.override(tool=stand_in) if stand_in else request

    def _note(self, call: dict[str, Any], *_: Any, **__: Any) -> ToolMessage:
        self._passed = call["args"]
        return ToolMessage("", tool_call_id=self._id or "")

    async def _note_async(self, call: dict[str, Any], *_: Any, **__: Any) -> ToolMessage:
        return self._note(call)

    def arguments(self) -> Arguments:
        if self._tool is None:  # the graph answers that it has no such tool
            return SchemaArguments(self._asked, None)
        if self._passed is None:
            return InvalidArguments(self._asked, PayloadError("The tool's arguments could not be bound."))
        given = {key: item for key, item in self._passed.items() if key in self._asked and self._asked[key] is item}
        injected = {key: item for key, item in self._passed.items() if key not in given}
        try:
            return ToolArguments(self._tool, given, injected, self._id)
        except PayloadError:
            raise
        except Exception as error:
            return InvalidArguments(self._asked, error)


class ToolArguments:
    """A tool's bound arguments.

    `values` are the positional and keyword arguments of the tool's `_run`. Rules see none that are injected.
    """

    def __init__(self, tool: BaseTool, given: dict[str, Any], injected: dict[str, Any], id: str | None) -> None:
        self._tool, self._injected, self._id = tool, injected, id
        self._hidden: dict[str, Any] = {}  # what the graph supplies, as validated
        self._function = getattr(tool, "func", None) or getattr(tool, "coroutine", None) or tool._run
        self._record = Record({}, [])
        self._arguments: Arguments
        if isinstance(model := tool.args_schema, type):
            self._record = self._declared(model)
            self._arguments = ValidatedArguments(given, self._parse(given), self._parse, record=self._record)
        elif isinstance(tool, Tool):  # it takes its one input under any name
            [value], _ = tool._to_args_and_kwargs(given | injected, id)
            [name, *_] = list((model or {}).get("properties") or [_ONLY_INPUT])
            self._arguments = SchemaArguments({name: value}, model)
        else:
            self._arguments = SchemaArguments(self._parse(given), model, own_defaults(self._function, self._supplied()))
        self.input, self.filled_in = self._named(self._arguments.input), self._arguments.filled_in

    def bind(self, input: Any) -> Any:
        bound = self._arguments.bind(input)
        if isinstance(self._tool, Tool) and len(bound) != 1:
            raise PayloadError("The tool needs its one input, which the rules removed.")
        return self._named(bound)

    def _named(self, input: Any) -> Any:
        """The input, in which rules also reach a tool's only argument as `tool_input`, its
        name in the tool's own `args`.
        """
        is_only_input = isinstance(self._tool, Tool) and self._tool.args_schema is None
        return record(input, Layout({_ONLY_INPUT: (("tool_input",),)}, frozenset())) if is_only_input else input

    @property
    def values(self) -> tuple[tuple[Any, ...], dict[str, Any]]:
        keywords = self._arguments.values | self._hidden
        return (tuple(keywords.values()), {}) if isinstance(self._tool, Tool) else ((), keywords)

    def _supplied(self) -> set[str]:
        """The parameters that are not the model's to give."""
        tool = self._tool
        names = {*self._injected, *tool._injected_args_keys}
        if isinstance(tool.args_schema, type):
            listed: Any = tool.tool_call_schema
            names |= set(get_fields(tool.args_schema)) - set(get_fields(listed))
        return names

    def _declared(self, model: type) -> Record:
        """The model's fields, named as in LangChain's schema: that lists a Pydantic 2 field by
        its Python name, whatever its alias.
        """
        declared, listed = CoreSchemas().class_record(model, []), self._tool.args
        fields: dict[str, Field] = {
            key: field._replace(name=key) if field.name not in listed and key in listed else field
            for key, field in declared.fields.items()
        }
        return declared._replace(fields=fields)

    def _parse(self, given: dict[str, Any]) -> dict[str, Any]:
        """The keywords that come from the model, with the defaults of the schema and then of the function."""
        tool, sent = self._tool, copy.deepcopy(given) | self._injected
        if isinstance(tool, Tool):
            parsed: Any = tool._parse_input(sent, self._id)
            if len(parsed) != 1:
                tool._to_args_and_kwargs(sent, self._id)  # raises LangChain's own error
            return dict(parsed)
        positional, keywords = tool._to_args_and_kwargs(sent, self._id)
        if positional:
            raise PayloadError("The tool binds its arguments by position, so rules can't tell their names.")
        supplied, fields = self._supplied(), self._record.fields
        # A field that is meant for the graph is the model's after all if the model has reached it by an alias.
        reached = {key for key, field in fields.items() if any(source[0] in given for source in field.sources)}
        hidden = supplied - reached - given.keys()
        self._hidden = {key: item for key, item in keywords.items() if key in hidden}
        if isinstance(tool.args_schema, type):
            keywords |= {
                key: item for key, item in own_defaults(self._function, supplied).items() if key not in keywords
            }
        return {key: item for key, item in keywords.items() if key not in hidden}
