"""Jev, or any server with its System One API, through TypeSafe's SDK."""

import json
import logging
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, partial
from typing import Any

import httpx2
import pydantic
import typesafe_sdk

from rulesctl.judges.exchange import client_for
from rulesctl.judges.questions import Answer, Pending, State, Unusable, question_for
from rulesctl.judges.typesafe_words import TYPES, in_our_words
from rulesctl.model.deadline import THREAD, Deadline
from rulesctl.model.rules import Rule
from rulesctl.model.settings import Controller

_CONTEXT_TOKENS = 32_000  # for the state and any one question
_QUESTION_TOKENS = 24_000  # of a request's 64k. The state may take half, and the rest allows for a low estimate

# At debug level the SDK logs bodies: the step, and replies that can echo the key.
logging.getLogger("typesafe_sdk").addFilter(
    lambda record: record.threadName != THREAD or record.levelno > logging.DEBUG
)


class _Reply(pydantic.BaseModel):
    """Jev's reply. It is looser than the SDK's own type, which drops `usage.truncated` and
    fails every answer for one bad one.
    """

    model: str
    answers: dict[str, Any]
    usage: dict[str, Any] | None = None


def size_of(state: State) -> int:
    """An estimate of the state's tokens.

    English takes about a token for four characters, Russian one for two, and Chinese and Japanese one each.
    """
    text = json.dumps(state, ensure_ascii=False)
    return len(text.encode("ascii", "ignore")) // 4 + (len(text.encode(errors="replace")) - len(text)) // 2


def room_beside(settings: Controller, rule: Rule) -> int:
    return _CONTEXT_TOKENS - size_of(question_for(rule))


def ask(settings: Controller, key: str, state: State, rules: Sequence[Rule], deadline: Deadline) -> dict[str, Pending]:
    """Sends the questions in one request, or in as few as Jev's budget allows."""
    http = client_for(settings)

    def send(questions: dict[str, Any]) -> _Reply:
        try:
            return _sdk(http, settings, key).system_one(
                state, questions, timeout=deadline.left(), response_model=_Reply
            )
        except typesafe_sdk.TypeSafeAPIResponseValidationError:
            raise Unusable("its reply is not in the System One format") from None

    replies: dict[str, Callable[[], _Reply]] = {}
    for batch in _batches(rules):
        replies |= dict.fromkeys(batch, deadline.start(partial(send, batch)))

    def answer(name: str) -> Answer:
        reply = replies[name]()
        if (reply.usage or {}).get("truncated"):
            raise Unusable("it read only part of the step")
        return Answer(reply.model, in_our_words(reply.answers.get(name)))

    return {name: partial(answer, name) for name in replies}


def _batches(rules: Sequence[Rule]) -> Iterator[dict[str, Any]]:
    batch: dict[str, Any] = {}
    used = 0
    for rule in rules:
        question = question_for(rule)
        question["type"] = TYPES[question["type"]]
        size = size_of({rule.id: question})
        if batch and used + size > _QUESTION_TOKENS:
            yield batch
            batch, used = {}, 0
        batch[rule.id], used = question, used + size
    if batch:
        yield batch


@lru_cache(maxsize=32)
def _sdk(http: httpx2.Client, settings: Controller, key: str) -> typesafe_sdk.TypeSafeClient:
    return typesafe_sdk.TypeSafeClient(
        api_key=key,
        model=settings.model,
        base_url=settings.base_url,
        compression=False,  # other servers of this API don't take zstd
        retry=typesafe_sdk.RetryPolicy(max_retries=0),  # `http` retries
        http_client=http,
    )
