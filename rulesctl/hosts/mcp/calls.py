"""One `tools/call` through the job."""

import asyncio
import os
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from mcp import types
from pydantic import ValidationError

from rulesctl.hosts.arguments import InvalidArguments
from rulesctl.hosts.arguments.json_schema import SchemaArguments
from rulesctl.hosts.calls import HostCall
from rulesctl.hosts.mcp.results import RESULT_KEYS, from_output, walk_result
from rulesctl.hosts.mcp.upstream import Reply, Upstream, stated_version
from rulesctl.hosts.refusals import refusal, unbound
from rulesctl.hosts.results import Visit, as_text
from rulesctl.language.folding import undisguised
from rulesctl.model.errors import Error, PayloadError, StepRefused
from rulesctl.runtime.calls.runner import Runner

_PARAMS = frozenset({"name", "arguments", "_meta", "inputResponses", "requestState", "task"})

Answer = dict[str, Any] | types.ErrorData


def misunderstood(params: dict[str, Any]) -> str | None:
    if not isinstance(params.get("name"), str) or not isinstance(params.get("arguments"), dict | None):
        return "A tool call has a `name` in text, and its `arguments` in an object."
    if unknown := sorted(params.keys() - _PARAMS):
        return f"`{unknown[0][:100]}` is no part of a tool call."
    return None


class ToolCall(HostCall):
    """Clients repeat a call under a new id, so it has no step id.

    A server may answer with a question for the user, and the client then sends the call again with the reply.
    All those rounds are one step: `request` is the latest, and `rounds` holds the calls that wait for their next.
    """

    def __init__(
        self,
        request: types.JSONRPCRequest,
        runner: Runner,
        upstream: Upstream,
        reply: Callable[[types.RequestId, Answer], Awaitable[None]],
        rounds: dict[str, "ToolCall"],
    ) -> None:
        self.request, self._upstream, self._reply, self._rounds = request, upstream, reply, rounds
        self._runner = runner
        # Until `answer` has looked up the tool's schema.
        super().__init__(self._params["name"], InvalidArguments(self._params.get("arguments") or {}, LookupError()))
        self.resumed = asyncio.Event()
        self.task: asyncio.Task[None] | None = None

    @property
    def _params(self) -> dict[str, Any]:
        return self.request.params or {}

    async def answer(self) -> None:
        answer: Answer
        try:
            await self._upstream.look_up(self._params)
            answer = _error(doubt) if (doubt := self._take_arguments()) else await self._runner.run_async(self)
        except StepRefused as refused:
            answer = _error(refusal(refused.decision, self.ran))
        except Exception as error:
            cause = str(error) if isinstance(error, Error) else f"It failed with {type(error).__name__}."
            what = "The tool ran, but its output" if self.ran else "The tool did not run, because the call"
            answer = _error(f"{what} could not be checked. {cause}")
        if isinstance(answer, dict) and stated_version(self._params):
            answer = {"resultType": "complete", **answer}
        await self._reply(self.request.id, answer)

    def _take_arguments(self) -> str | None:
        """Fills in their defaults, or says why the server might read the call otherwise than the rules do."""
        listed = self._upstream.tools
        folded = undisguised(self.tool.strip())
        if self.tool not in listed and (meant := [name for name in listed if undisguised(name) == folded]):
            return f"The tool did not run. Its name is spelt `{meant[0]}`."
        try:
            self.take(SchemaArguments(self.input, self._upstream.schema(self.tool, "inputSchema")))
        except PayloadError as error:
            return unbound(error)
        return None

    async def invoke(self) -> Answer:
        state = {key: self._params[key] for key in ("requestState",) if key in self._params}
        while True:
            # Without `task` a server answers in the reply itself, where the result can be checked.
            params = {key: value for key, value in self._params.items() if key in ("_meta", "inputResponses")}
            reply = await self._upstream.ask(
                "tools/call", {**params, **state, "name": self.tool, "arguments": self.bound}
            )
            if isinstance(reply, types.JSONRPCError) or reply.result.get("resultType") != "input_required":
                return _answer_in(reply)
            state = {key: reply.result[key] for key in ("requestState",) if reply.result.get(key) is not None}
            token = f"rulesctl-{os.urandom(16).hex()}"
            self._rounds[token] = self
            self.resumed.clear()
            asked = {key: value for key, value in reply.result.items() if key in ("resultType", "inputRequests")}
            await self._reply(self.request.id, asked | {"requestState": token})
            await self.resumed.wait()

    def walk(self, result: Answer, visit: Visit) -> Answer:
        if isinstance(result, types.ErrorData):
            data = {} if result.data is None else {"data": visit(result.data)}
            return types.ErrorData(code=result.code, message=visit(result.message), **data)
        try:
            if result.get("resultType", "complete") == "complete":
                types.CallToolResult.model_validate(result, by_name=False)
                return walk_result(result, visit, partial(self._runner.job.output_paths, self.tool))
        except ValidationError:
            pass
        raise PayloadError("The server's reply is not a tool's result as MCP defines it, so it can't be checked.")

    def failed(self, result: Answer) -> bool:
        return isinstance(result, types.ErrorData) or bool(result.get("isError"))

    def restore(self, output: Any, failed: bool) -> Answer:
        if failed:
            return _error(as_text(output))
        return from_output(output, self._upstream.schema(self.tool, "outputSchema"))


def _answer_in(reply: Reply) -> Answer:
    if isinstance(reply, types.JSONRPCError):
        return reply.error
    return {key: value for key, value in reply.result.items() if key in RESULT_KEYS}


def _error(text: str) -> dict[str, Any]:
    """A result, because a protocol error never reaches the model."""
    return {"content": [{"type": "text", "text": text}], "isError": True}
