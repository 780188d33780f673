"""A client's request that goes through the job as a step."""

import asyncio
import os
from abc import abstractmethod
from collections.abc import Awaitable, Callable
from typing import Any, ClassVar, NamedTuple

from mcp import types
from pydantic import BaseModel, ValidationError

from rulesctl.hosts.arguments import InvalidArguments
from rulesctl.hosts.calls import HostCall
from rulesctl.hosts.mcp import sampling
from rulesctl.hosts.mcp.catalog import Catalog
from rulesctl.hosts.mcp.upstream import Upstream, stated_version
from rulesctl.hosts.refusals import refusal, unbound, unchecked
from rulesctl.hosts.tool_output import Visit, as_text, pieces_of
from rulesctl.model.errors import PayloadError, StepRefused
from rulesctl.runtime.calls.runner import Runner

Answer = dict[str, Any] | types.ErrorData


class Link(NamedTuple):
    """What the calls of one proxy share."""

    runner: Runner
    upstream: Upstream
    catalog: Catalog
    reply: Callable[[types.RequestId, Answer], Awaitable[None]]
    rounds: dict[str, "ServerCall"]  # the calls that wait for their next round, by the token that the client has


class ServerCall(HostCall):
    """A client's request to the server, as a call. It has no step id, because clients repeat a call under a new id.

    A server may answer with a question for the user, and the client then sends the call again with the reply. All those
    rounds are one step, and `request` is the latest.
    """

    named_by: ClassVar[str]  # the parameter that says what is asked for
    result_type: ClassVar[type[BaseModel]]
    result_keys: ClassVar[frozenset[str]]
    schema: Any = None  # of its input
    task: asyncio.Task[None]  # which runs `answer`

    def __init__(self, request: types.JSONRPCRequest, link: Link) -> None:
        self.request, self.link = request, link
        super().__init__(request.method, InvalidArguments({}, LookupError()))  # until `prepare`
        self.resumed = asyncio.Event()

    @classmethod
    def misunderstood(cls, params: dict[str, Any]) -> str | None:
        if not isinstance(params.get(cls.named_by), str) or not isinstance(params.get("arguments"), dict | None):
            return f"This request has a `{cls.named_by}` in text, and any `arguments` in an object."
        known = {cls.named_by, "arguments", "_meta", "inputResponses", "requestState", "task"}
        if unknown := sorted(params.keys() - known):
            return f"`{unknown[0][:100]}` is no part of this request."
        return None

    @property
    def params(self) -> dict[str, Any]:
        return self.request.params or {}

    @abstractmethod
    async def prepare(self) -> None:
        """Reads and binds the arguments.

        Raises PayloadError if the server might read them otherwise than the rules do.
        """

    @abstractmethod
    def as_sent(self) -> dict[str, Any]:
        """The parameters that say what is asked for, as the rules left them."""

    @abstractmethod
    def walk_complete(self, result: dict[str, Any], visit: Visit) -> dict[str, Any]: ...

    @abstractmethod
    def from_output(self, output: Any) -> dict[str, Any]: ...

    def error(self, text: str) -> Answer:
        return types.ErrorData(code=types.INVALID_REQUEST, message=text)

    async def answer(self) -> None:
        answer: Answer
        try:
            await self.prepare()
            answer = await self.link.runner.run_async(self)
        except StepRefused as refused:
            answer = self.error(refusal(refused.decision, self.ran))
        except Exception as error:
            is_unbound = isinstance(error, PayloadError) and not self.ran
            answer = self.error(unbound(error) if is_unbound else unchecked(error, self.ran))
        if isinstance(answer, dict) and stated_version(self.params):
            answer = {"resultType": "complete", **answer}
        await self.link.reply(self.request.id, answer)

    async def invoke(self) -> Answer:
        state = {key: self.params[key] for key in ("requestState",) if key in self.params}
        sampled: list[str] = []
        while True:
            # Without `task` a server answers in the reply itself, where the result can be checked.
            params = {key: value for key, value in self.params.items() if key in ("_meta", "inputResponses")}
            if isinstance(answers := params.get("inputResponses"), dict):
                for key, answer in answers.items():
                    if key in sampled or (isinstance(answer, dict) and "model" in answer):
                        answers[key] = await sampling.check_result(self.link.runner, answer)
            reply = await self.link.upstream.ask(self.request.method, params | state | self.as_sent(), self.schema)
            if isinstance(reply, types.JSONRPCError):
                return reply.error
            if reply.result.get("resultType") != "input_required":
                return {key: value for key, value in reply.result.items() if key in self.result_keys}
            state = {key: reply.result[key] for key in ("requestState",) if reply.result.get(key) is not None}
            sampled = await self._next_round(reply.result.get("inputRequests"))

    async def _next_round(self, questions: dict[str, Any] | None) -> list[str]:
        """Puts the server's questions to the client, and waits. Gives the keys of those that were for its model."""
        sampled = [key for key, each in (questions or {}).items() if each.get("method") == sampling.REQUEST]
        checked = dict(questions or {})
        for key in sampled:
            checked[key] |= {"params": await sampling.check_request(self.link.runner, checked[key].get("params"))}
        token = f"rulesctl-{os.urandom(16).hex()}"
        self.link.rounds[token] = self
        self.resumed.clear()
        asked = {"resultType": "input_required", "requestState": token}
        await self.link.reply(self.request.id, asked | ({"inputRequests": checked} if checked else {}))
        await self.resumed.wait()
        return sampled

    def walk(self, result: Answer, visit: Visit) -> Answer:
        if isinstance(result, types.ErrorData):
            data = {} if result.data is None else {"data": visit(result.data)}
            return types.ErrorData(code=result.code, message=visit(result.message), **data)
        try:
            if result.get("resultType", "complete") == "complete":
                self.result_type.model_validate(result, by_name=False)
                return self.walk_complete(result, visit)
        except ValidationError:
            pass
        raise PayloadError("The server's reply is not a result as MCP defines it, so it can't be checked.")

    def failed(self, result: Answer) -> bool:
        return isinstance(result, types.ErrorData) or bool(result.get("isError"))

    def restore(self, output: Any, failed: bool) -> Answer:
        return self.error("\n".join(map(as_text, pieces_of(output)))) if failed else self.from_output(output)
