"""The user's messages on their way to the model, and the model's reply."""

from collections.abc import AsyncGenerator
from contextlib import asynccontextmanager
from dataclasses import replace
from typing import Any

from pydantic_ai import RunContext
from pydantic_ai.messages import (
    ModelMessage,
    ModelRequest,
    ModelResponse,
    TextContent,
    TextPart,
    ToolCallPart,
    UserPromptPart,
)
from pydantic_ai.models import CompletedStreamedResponse, Model, ModelRequestParameters, StreamedResponse
from pydantic_ai.models.wrapper import WrapperModel

from rulesctl.hosts.conversation import FROM_A_TOOL, Conversation, Said
from rulesctl.runtime.threads import off_loop


def for_model(messages: list[ModelMessage], prompt: Any, conversation: Conversation) -> list[ModelMessage]:
    """The history with the user's messages filtered.

    Beside tools' results, only this run's `prompt` counts as the user's.
    """
    answered = max((at for at, each in enumerate(messages) if isinstance(each, ModelResponse)), default=-1)
    found: list[tuple[UserPromptPart, Said, bool]] = []
    for at, message in enumerate(messages):
        if isinstance(message, ModelRequest) and FROM_A_TOOL not in (message.metadata or {}):
            has_results = any(part.part_kind == "tool-return" for part in message.parts)
            found += [
                (part, Said(_text(part), part.timestamp.isoformat() if at > answered else None), has_results)
                for part in message.parts
                if isinstance(part, UserPromptPart) and (not has_results or part.content == prompt)
            ]
    changed = {}
    for (part, said, has_results), text in zip(found, conversation.for_model([each[1] for each in found]), strict=True):
        if text != said.text:
            rest = [item for item in _items(part) if not isinstance(item, str | TextContent)]
            changed[id(part)] = replace(part, content=[text, *rest] if rest else text)
            if has_results:  # a later run could not tell that it is the user's, so the history gets it as filtered
                part.content = changed[id(part)].content
    return [
        replace(each, parts=[changed.get(id(part), part) for part in each.parts])
        if isinstance(each, ModelRequest) and any(id(part) in changed for part in each.parts)
        else each
        for each in messages
    ]


def _items(part: UserPromptPart) -> list[Any]:
    return [part.content] if isinstance(part.content, str) else list(part.content)


def _text(part: UserPromptPart) -> str:
    items = (item.content if isinstance(item, TextContent) else item for item in _items(part))
    return "\n".join(item for item in items if isinstance(item, str))


class CheckedModel(WrapperModel):
    """A model whose replies are checked.

    A capability's `after_model_request` would come only after one has been streamed.
    """

    def __init__(self, model: Model, conversation: Conversation) -> None:
        super().__init__(model)
        self._conversation = conversation

    async def request(
        self, messages: list[ModelMessage], model_settings: Any, model_request_parameters: ModelRequestParameters
    ) -> ModelResponse:
        response = await self.wrapped.request(messages, model_settings, model_request_parameters)
        return await off_loop(self._for_user, response, model_request_parameters)

    @asynccontextmanager
    async def request_stream(
        self,
        messages: list[ModelMessage],
        model_settings: Any,
        model_request_parameters: ModelRequestParameters,
        run_context: RunContext[Any] | None = None,
    ) -> AsyncGenerator[StreamedResponse]:
        holds, parameters = await off_loop(self._conversation.holds_replies), model_request_parameters
        async with self.wrapped.request_stream(messages, model_settings, parameters, run_context) as stream:
            if holds:
                async for _ in stream:
                    pass
            else:
                yield stream
        response = await off_loop(self._for_user, stream.get(), parameters)
        if holds:
            parameters = stream.model_request_parameters
            yield CompletedStreamedResponse(response, model_request_parameters=parameters, replay_events=True)

    def _for_user(self, response: ModelResponse, parameters: ModelRequestParameters) -> ModelResponse:
        """The response with its reply filtered. A structured reply is JSON text, or the arguments of an output tool."""
        parts, texts = list(response.parts), [part for part in response.parts if isinstance(part, TextPart)]
        old = "".join(part.content for part in texts)
        is_structured = parameters.output_mode in ("native", "prompted")
        if (text := self._conversation.for_user(old, is_structured=is_structured)) != old:
            parts = [
                TextPart(text) if part is texts[0] else part
                for part in parts
                if part is texts[0] or not isinstance(part, TextPart)
            ]
        for at, part in enumerate(parts):
            if isinstance(part, ToolCallPart) and any(part.tool_name == each.name for each in parameters.output_tools):
                text = self._conversation.for_user(old := part.args_as_json_str(), is_structured=True)
                parts[at] = part if text == old else replace(part, args=text)
        return response if parts == list(response.parts) else replace(response, parts=parts)
