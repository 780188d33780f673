"""Message lists in the forms of OpenAI's Chat Completions and Responses, and of Anthropic's Messages."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from rulesctl.replay.logs.transcript import Transcript, WrongFormat, text_in

AddMessage = Callable[[Transcript, dict[str, Any]], None]
_ROLES = ("user", "assistant", "system", "developer")


class UnknownRole(Exception):
    """Its argument is the role. To leave such messages out would change what the conversation's rules find."""


def _role(message: dict[str, Any]) -> str:
    if message["role"] not in _ROLES:
        raise UnknownRole(message["role"])
    return str(message["role"])


def add_openai(transcript: Transcript, message: dict[str, Any]) -> None:
    kind, role = message.get("type") or "message", message.get("role")
    if kind.endswith("_call_output"):
        transcript.answer(message.get("call_id", message.get("id")), message.get("output"))
    elif kind.endswith("_call"):
        _add_responses_call(transcript, kind, message)
    elif role in ("tool", "function"):
        transcript.answer(message.get("tool_call_id") or message.get("name"), message.get("content"))
    elif kind == "message":
        content = message.get("content")
        if isinstance(content, list) and any(block["type"].endswith(("tool_use", "tool_result")) for block in content):
            raise WrongFormat("anthropic")
        transcript.say(_role(message), text_in(content))
        for call in message.get("tool_calls") or ():
            asked = call.get("function") or call["custom"]
            transcript.call(call.get("id"), asked["name"], asked.get("arguments", asked.get("input", {})))
        if asked := message.get("function_call"):
            transcript.call(asked["name"], asked["name"], asked.get("arguments", {}))


def _add_responses_call(transcript: Transcript, kind: str, item: dict[str, Any]) -> None:
    """Adds a call in the Responses form.

    A built-in tool is named by its kind, and one that OpenAI runs has its result in the item.
    """
    id = item.get("call_id") or item.get("id")
    given = (item[key] for key in ("arguments", "input", "action", "operation") if item.get(key) is not None)
    others = {key: item[key] for key in ("code", "queries") if key in item}
    transcript.call(id, item.get("name") or kind.removesuffix("_call"), next(given, others))
    for key in ("error", "output", "outputs", "results"):
        if item.get(key) is not None:
            transcript.answer(id, item[key], failed=key == "error")


def add_anthropic(transcript: Transcript, message: dict[str, Any]) -> None:
    if message.get("tool_calls") or message.get("role") in (None, "tool", "function"):
        raise WrongFormat("openai")
    content = message["content"]
    if isinstance(content, str):
        transcript.say(_role(message), content)
    for block in () if isinstance(content, str) else content:
        transcript.say(_role(message), text_in([block]))
        if block["type"].endswith("tool_use"):
            transcript.call(block["id"], block["name"], block.get("input", {}))
        elif block["type"].endswith("tool_result"):
            transcript.answer(block["tool_use_id"], block.get("content", ""), failed=bool(block.get("is_error")))


def _is_message(value: Any) -> bool:
    return isinstance(value, dict) and ("role" in value or isinstance(value.get("type"), str))


def _messages_in(value: Any) -> list[dict[str, Any]]:
    """The messages in a list of them, a request, a response, or a record of both."""
    if isinstance(value, str):
        return [{"role": "user", "content": value}]
    if isinstance(value, list) and all(map(_is_message, value)):
        return value
    if not isinstance(value, dict) or "resourceSpans" in value:
        raise WrongFormat("otlp" if isinstance(value, dict) else None)
    keys = [key for key in ("request", "messages", "input", "output", "response") if value.get(key) is not None]
    found = [message for key in keys for message in _messages_in(value[key])]
    found += [choice["message"] for choice in value.get("choices", [])[:1]]
    if not found and not keys and not _is_message(value):
        raise WrongFormat
    return found or [value] * (not keys)


def conversations(values: Iterable[Any], name: str, add: AddMessage) -> Iterator[Transcript]:
    """The conversations in a file's values.

    A value is a conversation or a list of them. Values that are single messages make one conversation together.
    """
    loose, count = Transcript(name), 0
    for value in values:
        if _is_message(value) and "messages" not in value:
            add(loose, value)
            continue
        is_several = isinstance(value, list) and not all(_is_message(each) and "messages" not in each for each in value)
        for conversation in value if is_several else [value]:
            count += 1
            transcript = Transcript(f"{name}#{count}")
            if isinstance(conversation, str):
                raise WrongFormat
            for message in _messages_in(conversation):
                add(transcript, message)
            yield transcript
    yield loose
