"""The user's messages on their way to the model, and the model's reply. Each function changes what it is given."""

from typing import Any

from google.adk.models.llm_request import LlmRequest
from google.adk.models.llm_response import LlmResponse
from google.adk.sessions import Session
from google.genai import types

from rulesctl.engine.json_text import parsed
from rulesctl.hosts.conversation import Conversation, Said
from rulesctl.hosts.tool_output import as_text
from rulesctl.model.errors import PayloadError

OUTPUT_TOOL = "set_model_response"  # by which an agent that has tools gives a structured reply


def take_new(message: types.Content, invocation: Any, conversation: Conversation) -> None:
    """Checks a new message before the session stores it, so that every agent and workflow gets it as filtered."""
    if old := _text(message, "\n"):
        history = [*_history(invocation.session), Said(old, invocation.invocation_id)]
        if (text := conversation.for_model(history)[-1]) != old:
            _set_text(message, text)


def for_model(request: LlmRequest, session: Session, conversation: Conversation) -> None:
    """Filters the user's messages in a request.

    The session may hold messages from before this job. Other agents' words have the user's role too.
    """
    history = _history(session)
    texts = {said.text: text for said, text in zip(history, conversation.for_model(history), strict=True)}
    for at, content in enumerate(request.contents):
        if content.role != "model" and texts.get(old := _text(content, "\n"), old) != old:
            request.contents[at] = content.model_copy()
            _set_text(request.contents[at], texts[old])


def is_structured(agent: Any) -> bool:
    return getattr(agent, "output_schema", None) is not None


def for_user(response: LlmResponse, is_structured: bool, conversation: Conversation) -> None:
    """Checks the model's reply.

    A streamed one is checked when it comes again as a whole, after its partial responses.
    """
    if (content := response.content) is None:
        return
    if response.partial:
        if conversation.holds_replies():
            content.parts = [types.Part(text="")]
        return
    if (text := conversation.for_user(old := _text(content, ""), is_structured=is_structured)) != old:
        _set_text(content, text)
    for call in (part.function_call for part in content.parts or ()):
        if call and call.name == OUTPUT_TOOL:
            if not isinstance(reply := parsed(conversation.for_user(as_text(call.args), is_structured=True)), dict):
                raise PayloadError("The structured reply is no longer JSON, as the rules left it.")
            call.args = reply


def _history(session: Session) -> list[Said]:
    texts = (_text(event.content, "\n") for event in session.events if event.author == "user" and event.content)
    return [Said(text) for text in texts if text]


def _is_text(part: types.Part) -> bool:
    return part.text is not None and not part.thought


def _text(content: types.Content, between: str) -> str:
    return between.join(part.text or "" for part in content.parts or () if _is_text(part))


def _set_text(content: types.Content, text: str) -> None:
    first = next(part for part in content.parts or () if _is_text(part))
    kept = [part for part in content.parts or () if part is first or not _is_text(part)]
    content.parts = [part.model_copy(update={"text": text}) if part is first else part for part in kept]
