"""The requests that are steps: a tool's call, and the reading of a resource or a prompt."""

from functools import partial
from typing import Any

from mcp import types

from rulesctl.hosts.arguments.json_schema import SchemaArguments
from rulesctl.hosts.blocks import walk_block
from rulesctl.hosts.mcp import sampling
from rulesctl.hosts.mcp.calls import Answer, ServerCall
from rulesctl.hosts.mcp.results import RESULT_KEYS, from_output, walk_meta, walk_result
from rulesctl.hosts.mcp.tasks import task_support
from rulesctl.hosts.tool_output import Visit, as_text, pieces_of
from rulesctl.language.folding import undisguised
from rulesctl.model.errors import PayloadError

_PROMPT_NAME = "promptName"


class ToolCall(ServerCall):
    named_by, result_type, result_keys = "name", types.CallToolResult, RESULT_KEYS

    async def prepare(self) -> None:
        self.tool = self.params["name"]
        if self.tool in (*STEPS, sampling.REQUEST, sampling.RESULT):
            raise PayloadError("Rules use its name for one of MCP's own methods.")
        listed, folded = await self.link.catalog.look_up(self.params), undisguised(self.tool.strip())
        if self.tool not in listed and (meant := [name for name in listed if undisguised(name) == folded]):
            raise PayloadError(f"Its name is spelt `{meant[0]}`.")
        self._listed = listed.get(self.tool, {})
        if task_support(self._listed) == "required":
            raise PayloadError("It runs only as a task, whose result the rules could not check.")
        self.schema = self._listed.get("inputSchema")
        self.take(SchemaArguments(self.params.get("arguments") or {}, self.schema))

    def as_sent(self) -> dict[str, Any]:
        return {"name": self.tool, "arguments": self.bound}

    def walk_complete(self, result: dict[str, Any], visit: Visit) -> dict[str, Any]:
        return walk_result(result, visit, partial(self.link.runner.job.output_paths, self.tool))

    def from_output(self, output: Any) -> dict[str, Any]:
        return from_output(output, self._listed.get("outputSchema"))

    def restore(self, output: Any, failed: bool) -> Answer:
        return from_output(output, None) | {"isError": True} if failed else self.from_output(output)

    def error(self, text: str) -> Answer:
        """The error as a tool's result, because a protocol error never reaches the model."""
        return {"content": [{"type": "text", "text": text}], "isError": True}


class ResourceRead(ServerCall):
    named_by, result_type = "uri", types.ReadResourceResult
    result_keys = frozenset({"contents", "resultType", "ttlMs", "cacheScope", "_meta"})

    async def prepare(self) -> None:
        self.take(SchemaArguments({"uri": self.params["uri"]}, None))

    def as_sent(self) -> dict[str, Any]:
        return dict(self.bound)

    def walk_complete(self, result: dict[str, Any], visit: Visit) -> dict[str, Any]:
        def walked(content: dict[str, Any]) -> Any:
            if content["uri"] != self.bound.get("uri"):
                return walk_block(content, visit)
            return walk_block(content | {"uri": None}, visit) | {"uri": content["uri"]}  # the client's own words

        return result | {"contents": list(map(walked, result["contents"]))} | walk_meta(result, visit)

    def from_output(self, output: Any) -> dict[str, Any]:
        contents = [{"uri": self.params["uri"], "text": as_text(piece)} for piece in pieces_of(output)]
        return {"contents": contents, "ttlMs": 0, "cacheScope": "private"}


class PromptGet(ServerCall):
    """A request for a prompt.

    Its arguments stand at the top of `input`, as a tool's do, so that the same filters find them.
    """

    named_by, result_type = "name", types.GetPromptResult
    result_keys = frozenset({"description", "messages", "resultType", "_meta"})

    async def prepare(self) -> None:
        if _PROMPT_NAME in (arguments := self.params.get("arguments") or {}):
            raise PayloadError(f"Rules use `{_PROMPT_NAME}` for the prompt's name, so no argument may have it.")
        self.take(SchemaArguments({_PROMPT_NAME: self.params["name"], **arguments}, None))

    def as_sent(self) -> dict[str, Any]:
        arguments = dict(self.bound)
        return {"name": arguments.pop(_PROMPT_NAME, ""), "arguments": arguments}

    def walk_complete(self, result: dict[str, Any], visit: Visit) -> dict[str, Any]:
        about = visit({"description": result["description"]}) if result.get("description") else {}
        rest = {key: value for key, value in result.items() if key != "description"}
        messages = [{"role": each["role"], "content": walk_block(each["content"], visit)} for each in rest["messages"]]
        return rest | about | {"messages": messages} | walk_meta(result, visit)

    def from_output(self, output: Any) -> dict[str, Any]:
        pieces = pieces_of(output)
        about = pieces.pop(0) if pieces and isinstance(pieces[0], dict) and pieces[0].keys() <= {"description"} else {}
        return about | {"messages": [{"role": "user", "content": {"type": "text", "text": as_text(p)}} for p in pieces]}


STEPS: dict[str, type[ServerCall]] = {"tools/call": ToolCall, "resources/read": ResourceRead, "prompts/get": PromptGet}
