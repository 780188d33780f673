"""The user's messages on their way to the model, and the model's reply.

The SDK's guardrails can't rewrite a message, and come after a streamed reply. So a guarded agent's model is wrapped,
in the one function that picks it: the agent's own `model` gives way to a run's, and may be only a name.
"""

import os
from collections.abc import AsyncIterator
from contextlib import aclosing
from typing import Any

from agents import ModelResponse
from agents.run_internal import run_loop
from agents.run_internal.turn_preparation import get_model
from openai.types.responses import ResponseOutputMessage, ResponseOutputText, ResponseTextDeltaEvent

from rulesctl.hosts.conversation import Conversation, Said
from rulesctl.runtime.threads import off_loop

CONVERSATION = "_rulesctl_conversation"  # on the class of a guarded agent
_TEXT_EVENTS = ("response.output_text.", "response.refusal.", "response.content_part.")


class _CheckedModel:
    """A wrapper that checks the messages of one turn, and passes for the real model."""

    def __init__(self, model: Any, conversation: Conversation) -> None:
        self._model, self._conversation, self._turn = model, conversation, os.urandom(8).hex()

    __class__ = property(lambda self: self._model.__class__)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._model, name)

    async def get_response(self, *, input: Any, output_schema: Any, **options: Any) -> ModelResponse:
        input = await off_loop(self._for_model, input)
        response: ModelResponse = await self._model.get_response(input=input, output_schema=output_schema, **options)
        response.output = await off_loop(self._for_user, response.output, output_schema)
        return response

    async def stream_response(
        self, instructions: Any, input: Any, settings: Any, tools: Any, output_schema: Any, *more: Any, **options: Any
    ) -> AsyncIterator[Any]:
        input, holds = await off_loop(self._for_model, input), await off_loop(self._conversation.holds_replies)
        events = []
        stream = self._model.stream_response(instructions, input, settings, tools, output_schema, *more, **options)
        async with aclosing(stream):
            async for event in stream:
                if holds or event.type in ("response.output_item.done", "response.completed"):
                    events.append(event)
                if not holds:
                    yield event
        ended = [event.response.output for event in events if hasattr(event, "response")]
        done = [event.item for event in events if event.type == "response.output_item.done"]
        output = (ended[-1] if ended else None) or done
        checked = await off_loop(self._for_user, output, output_schema)
        is_whole = bool(events) and events[-1].type == "response.completed"
        for event in () if not holds else events if is_whole and checked == output else _retold(events, checked):
            yield event

    def _for_model(self, input: str | list[Any]) -> list[Any]:
        items = [{"role": "user", "content": input}] if isinstance(input, str) else list(input)
        spoken = ("user", "system", "developer")
        answered = max((at for at, item in enumerate(items) if item.get("role") not in spoken), default=-1)
        said = {
            at: Said(_users_text(item["content"]), self._turn if at > answered else None)
            for at, item in enumerate(items)
            if item.get("role") == "user"
        }
        for at, text in self._conversation.rewritten(said).items():
            content = items[at]["content"]
            rest = [] if isinstance(content, str) else [part for part in content if "text" not in part]
            items[at] = items[at] | {"content": [{"type": "input_text", "text": text}, *rest] if rest else text}
        return items

    def _for_user(self, output: list[Any], schema: Any) -> list[Any]:
        def checked(item: Any) -> Any:
            if not isinstance(item, ResponseOutputMessage):
                return item
            is_structured = schema is not None and not schema.is_plain_text()
            text = self._conversation.for_user(old := _agents_text(item), is_structured=is_structured)
            part = ResponseOutputText(type="output_text", text=text, annotations=[])
            return item if text == old else item.model_copy(update={"content": [part]})

        return list(map(checked, output))


def _users_text(content: Any) -> str:
    return content if isinstance(content, str) else "\n".join(part["text"] for part in content if "text" in part)


def _agents_text(item: ResponseOutputMessage) -> str:
    return "".join(part.text if part.type == "output_text" else part.refusal for part in item.content or ())


def _retold(events: list[Any], output: list[Any]) -> list[Any]:
    """The stream's events with their text replaced by that of `output`, each message of which comes as one delta."""
    replies, told = iter([item for item in output if isinstance(item, ResponseOutputMessage)]), []
    for event in events:
        if event.type.startswith(_TEXT_EVENTS):
            continue
        if hasattr(event, "response") and event.response.output:
            event = event.model_copy(update={"response": event.response.model_copy(update={"output": output})})
        elif isinstance(item := getattr(event, "item", None), ResponseOutputMessage):
            reply = next(replies, None) if event.type == "response.output_item.done" else None
            event = event.model_copy(update={"item": reply or item.model_copy(update={"content": []})})
            if reply:
                place = {"item_id": item.id, "output_index": event.output_index, "content_index": 0}
                about = {"type": "response.output_text.delta", "sequence_number": event.sequence_number, "logprobs": []}
                told.append(ResponseTextDeltaEvent.model_validate(place | about | {"delta": _agents_text(reply)}))
        told.append(event)
    return told


def _get_model(agent: Any, run_config: Any) -> Any:
    model, conversation = get_model(agent, run_config), getattr(agent, CONVERSATION, None)
    return model if conversation is None else _CheckedModel(model, conversation)


vars(run_loop)["get_model"] = _get_model
