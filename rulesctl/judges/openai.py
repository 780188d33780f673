"""Any server with OpenAI's Chat Completions API. Each question is asked in two orders, and the answers are averaged."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import msgspec

from rulesctl.judges.exchange import client_for
from rulesctl.judges.prompts import CANNOT_TELL, SYSTEM, Prompt, prompts_for, step_text
from rulesctl.judges.questions import Answer, Pending, State, Unusable, fail
from rulesctl.judges.state import fewest_tokens, most_tokens
from rulesctl.model.deadline import Deadline
from rulesctl.model.rules import Judged, Rating, Rule, YesNo
from rulesctl.model.settings import Controller

_USUAL_CONTEXT = 4096  # tokens, where `contextTokens` is not given
_LEAST_CONTEXT = 2048  # tokens, for a server that does not say how many it read
_SPARE_TOKENS = 64  # for the chat template and the answer
_MOST_LOGPROBS = 20  # the API gives no more
_LEAST_OFFERED = 0.7  # of the model's weight, on the answers that it was offered
_LEAST_AGREEMENT = 0.5  # between the two orders: the weight that both put on the same answers


class _Token(msgspec.Struct):
    token: str
    logprob: float
    top_logprobs: "list[_Token] | None" = None


class _Logprobs(msgspec.Struct):
    content: list[_Token] | None = None


class _Message(msgspec.Struct):
    content: str | None = None
    refusal: str | None = None


class _Choice(msgspec.Struct):
    message: _Message
    finish_reason: str | None = None
    logprobs: _Logprobs | None = None


class _Usage(msgspec.Struct):
    prompt_tokens: int = 0


class _Reply(msgspec.Struct):
    model: str = "unknown"
    choices: list[_Choice] | None = None
    usage: _Usage | None = None


class _Chosen(msgspec.Struct):
    answer: str


def size_of(state: State) -> int:
    return most_tokens(step_text(state))


def room_beside(settings: Controller, rule: Rule) -> int:
    assert rule.judged is not None
    longer = prompts_for("", rule.judged, may_decline=settings.probabilities == "none")[-1]
    return (settings.context_tokens or _USUAL_CONTEXT) - _SPARE_TOKENS - most_tokens(SYSTEM + longer.text)


def ask(settings: Controller, key: str, state: State, rules: Sequence[Rule], deadline: Deadline) -> dict[str, Pending]:
    """Sends two requests for each rule, all at once."""
    http, step = client_for(settings), step_text(state)
    url = f"{settings.base_url.rstrip('/')}/chat/completions"
    headers = {"Authorization": f"Bearer {key}"} if key else {}

    def send(prompt: Prompt) -> _Reply:
        body = http.post(url, json=_request(settings, prompt), headers=headers, timeout=deadline.left()).content
        try:
            return msgspec.json.decode(body, type=_Reply)
        except msgspec.DecodeError:
            raise Unusable("its reply is not in the Chat Completions format") from None

    def start(judged: Judged) -> Pending:
        prompts = prompts_for(step, judged, may_decline=settings.probabilities == "none")
        if settings.probabilities == "logprobs" and len(prompts[0].options) > 26:
            return partial(fail, "more than 26 categories need `probabilities: none`")
        return partial(_answer, settings, judged, prompts, [deadline.start(partial(send, each)) for each in prompts])

    return {rule.id: start(rule.judged) for rule in rules if rule.judged}


def _request(settings: Controller, prompt: Prompt) -> dict[str, Any]:
    # One message holds both step and question: Ollama drops earlier messages that don't fit, and counts only the rest.
    messages = [{"role": "system", "content": SYSTEM}, {"role": "user", "content": prompt.text}]
    request = {"model": settings.model, "messages": messages}
    if settings.probabilities == "logprobs":
        top = min(_MOST_LOGPROBS, 2 * len(prompt.options) + 1)  # each answer may come in two spellings
        return request | {"max_tokens": 1, "temperature": 0, "logprobs": True, "top_logprobs": top}
    # No `temperature` or `max_tokens`: the models that give no log-probabilities often refuse those too.
    answer = {"type": "string", "enum": [*prompt.options, CANNOT_TELL]}
    schema = {"type": "object", "properties": {"answer": answer}, "required": ["answer"], "additionalProperties": False}
    format_ = {"type": "json_schema", "json_schema": {"name": "answer", "strict": True, "schema": schema}}
    return request | {"response_format": format_}


def _answer(
    settings: Controller, judged: Judged, prompts: Sequence[Prompt], pending: list[Callable[[], _Reply]]
) -> Answer:
    replies = [reply() for reply in pending]
    read = _weighed if settings.probabilities == "logprobs" else _chosen
    weights = [read(_only_choice(reply), prompt) for reply, prompt in zip(replies, prompts, strict=True)]
    _require_whole(settings, prompts, replies)
    model = replies[0].model
    if min(sum(each.values()) for each in weights) < _LEAST_OFFERED:
        is_forced = settings.probabilities == "logprobs"
        return Answer(model, None, "it leant to answers that were not offered" if is_forced else "it can't tell")
    one, other = ({name: weight / sum(each.values()) for name, weight in each.items()} for each in weights)
    mean = {name: round((one[name] + other[name]) / 2, 6) for name in one}
    agreement = round(sum(min(one[name], other[name]) for name in one), 6)
    if agreement < _LEAST_AGREEMENT:
        return Answer(model, None, "its answer changed with the order of the options")
    if isinstance(judged, YesNo):
        return Answer(model, {"probability": mean["yes"]})
    if isinstance(judged, Rating):
        return Answer(model, {"probabilities": mean, "confidence": agreement})
    choice, *tied = [name for name, share in mean.items() if share == max(mean.values())]
    if tied:
        return Answer(model, None, "it preferred no one category")
    return Answer(model, {"choice": choice, "confidence": mean[choice], "probabilities": mean})


def _only_choice(reply: _Reply) -> _Choice:
    if not reply.choices:
        raise Unusable("its reply has no choices")
    choice = reply.choices[0]
    if choice.message.refusal or choice.finish_reason == "content_filter":
        raise Unusable("it refused to answer")
    return choice


def _require_whole(settings: Controller, prompts: Sequence[Prompt], replies: list[_Reply]) -> None:
    """Fails if the server has cut the prompt.

    Ollama does not say so, but two prompts of different lengths then count the same.
    """
    first, second = (reply.usage.prompt_tokens if reply.usage else 0 for reply in replies)
    if not (first or second):  # the API lets a server leave the count out
        if not settings.context_tokens and most_tokens(SYSTEM + prompts[-1].text) + _SPARE_TOKENS > _LEAST_CONTEXT:
            raise Unusable("it does not say how much of a long step it read; set `contextTokens` to what it holds")
    elif not fewest_tokens(prompts[0].text) <= first < second < (settings.context_tokens or _USUAL_CONTEXT):
        raise Unusable("it read only part of the step; check that `contextTokens` is what the server holds")


def _weighed(choice: _Choice, prompt: Prompt) -> dict[str, float]:
    """The probability of each option as the first token, in any spelling."""
    if not (choice.logprobs and choice.logprobs.content and (top := choice.logprobs.content[0].top_logprobs)):
        raise Unusable("it gave no log-probabilities; for such a model, set `probabilities: none`")
    # Rounding can put a certain token's log-probability a hair over 0.
    if any(each.logprob > 0.001 for each in top) or sum(math.exp(each.logprob) for each in top) > 1.05:
        raise Unusable("its log-probabilities add up to more than 1")
    return {
        name: sum(math.exp(each.logprob) for each in top if each.token.strip().lower() == label.lower())
        for label, name in prompt.options.items()
    }


def _chosen(choice: _Choice, prompt: Prompt) -> dict[str, float]:
    """Probabilities for a model that names an option: all the weight on that one, or none on any if it can't tell."""
    try:
        answer = msgspec.json.decode(choice.message.content or "", type=_Chosen).answer
    except msgspec.DecodeError:
        answer = ""
    if answer not in (*prompt.options, CANNOT_TELL):
        raise Unusable("its answer is not one that was offered")
    return {name: float(label == answer) for label, name in prompt.options.items()}
