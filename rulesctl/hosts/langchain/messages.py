"""The user's messages on their way to the model, and the model's reply."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from langchain.agents.middleware import ModelRequest, ModelResponse
from langchain_core.callbacks import BaseCallbackManager
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.runnables.config import ensure_config, var_child_runnable_config
from langchain_core.tracers._streaming import _StreamingCallbackHandler
from pydantic import TypeAdapter, ValidationError

from rulesctl.hosts.conversation import FROM_A_TOOL, Conversation, Said
from rulesctl.hosts.tool_output import as_data, as_text
from rulesctl.model.errors import PayloadError


def for_model(request: ModelRequest[Any], conversation: Conversation) -> ModelRequest[Any]:
    messages: list[Any] = list(request.messages)
    answered = max((at for at, each in enumerate(messages) if isinstance(each, AIMessage)), default=-1)
    said = {
        at: Said(_text(each, "\n"), each.id if at > answered else None)
        for at, each in enumerate(messages)
        if _is_the_users(each)
    }
    for at, text in conversation.rewritten(said).items():
        messages[at] = _with_text(messages[at], text)
    return request.override(messages=messages)


def for_user(response: ModelResponse[Any], conversation: Conversation) -> ModelResponse[Any]:
    def checked(each: BaseMessage) -> BaseMessage:
        if not isinstance(each, AIMessage) or (structured is not None and not each.tool_calls):  # its text is that
            return each
        old = _text(each, "")
        return each if (text := conversation.for_user(old)) == old else _with_text(each, text)

    structured = response.structured_response
    response = replace(response, result=list(map(checked, response.result)))
    if structured is None:
        return response
    written = as_text(as_data(structured))
    if (text := conversation.for_user(written, is_structured=True)) == written:
        return response
    try:
        return ModelResponse([AIMessage(text)], TypeAdapter(type(structured)).validate_json(text, by_name=True))
    except ValidationError:  # its text holds values
        raise PayloadError("The structured reply no longer fits its type, as the rules left it.") from None


@contextmanager
def unstreamed() -> Iterator[None]:
    """Hides a model's call from `stream` and `astream_events`. The graph streams the reply once its node has ended."""
    config = ensure_config()
    if isinstance(manager := config.get("callbacks"), BaseCallbackManager):
        config["callbacks"] = manager = manager.copy()
        for handler in {*manager.handlers, *manager.inheritable_handlers}:
            if isinstance(handler, _StreamingCallbackHandler):
                manager.remove_handler(handler)
    token = var_child_runnable_config.set(config)
    try:
        yield
    finally:
        var_child_runnable_config.reset(token)


def _is_the_users(message: BaseMessage) -> bool:
    """Whether the user wrote the message. A summary has the user's role too, and may quote whatever a tool has read."""
    has_role = message.type == "human" or getattr(message, "role", None) in ("user", "human")
    return has_role and FROM_A_TOOL not in message.response_metadata and "lc_source" not in message.additional_kwargs


def _is_text(block: Any) -> bool:
    return isinstance(block, str) or block.get("type") in ("text", "input_text", "output_text")


def _text(message: BaseMessage, between: str) -> str:
    blocks = [message.content] if isinstance(message.content, str) else message.content
    return between.join(each if isinstance(each, str) else each.get("text", "") for each in blocks if _is_text(each))


def _with_text(message: BaseMessage, text: str) -> BaseMessage:
    if isinstance(message.content, str):
        return message.model_copy(update={"content": text})
    first = next(at for at, block in enumerate(message.content) if _is_text(block))
    blocks = [block for block in message.content if not _is_text(block)]
    return message.model_copy(update={"content": [*blocks[:first], {"type": "text", "text": text}, *blocks[first:]]})
