"""OTLP JSON with spans that follow OpenTelemetry's GenAI conventions.

A model's span repeats the conversation so far, and a tool's own span repeats its call, so each step is taken once.
"""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import timedelta
from typing import Any, NamedTuple

from rulesctl.language.times import EPOCH
from rulesctl.replay.logs.transcript import Line, Transcript, WrongFormat, plain_output


class _Span(NamedTuple):
    start: int  # in nanoseconds
    end: int
    trace: str
    failure: str | None
    attributes: dict[str, Any]

    def parts(self, side: str) -> list[tuple[str, dict[str, Any]]]:
        """The parts of the span's input or output messages, each with its role.

        Of several outputs, which are choices, the first counts.
        """
        given = self.attributes.get(f"gen_ai.{side}.messages") or []
        messages = json.loads(given) if isinstance(given, str) else given
        return [(each["role"], part) for each in messages[: 1 if side == "output" else None] for part in each["parts"]]


def _value(value: dict[str, Any]) -> Any:
    kind, held = next(iter(value.items()), (None, None))
    if kind == "arrayValue":
        return [_value(each) for each in value[kind].get("values", ())]
    if kind == "kvlistValue":
        return _attributes(value[kind].get("values", ()))
    return int(value[kind]) if kind == "intValue" else held


def _attributes(pairs: Iterable[dict[str, Any]]) -> dict[str, Any]:
    return {pair["key"]: _value(pair.get("value", {})) for pair in pairs}


def _spans(value: Any) -> Iterator[_Span]:
    for export in value if isinstance(value, list) else [value]:
        if not isinstance(export, dict) or "resourceSpans" not in export:
            raise WrongFormat
        scopes = (scope for resource in export["resourceSpans"] for scope in resource.get("scopeSpans", ()))
        for span in (span for scope in scopes for span in scope.get("spans", ())):
            attributes, status = _attributes(span.get("attributes", ())), span.get("status", {})
            failure = attributes.get("error.type")
            if failure or status.get("code") in (2, "2", "STATUS_CODE_ERROR"):
                failure = status.get("message") or failure or "error"
            if any(key.startswith("gen_ai.") for key in attributes):
                start, end = (int(span.get(f"{edge}TimeUnixNano", 0)) for edge in ("start", "end"))
                yield _Span(start, end, span.get("traceId", ""), failure, attributes)


def _time(nanoseconds: int, key: str = "time") -> Line:
    moment = EPOCH + timedelta(microseconds=nanoseconds // 1000)
    return {key: moment.isoformat().replace("+00:00", "Z")} if nanoseconds else {}


class _Conversation(Transcript):
    def __init__(self, run: str) -> None:
        super().__init__(run)
        self.without_arguments = 0
        self._seen: Counter[tuple[Any, ...]] = Counter()
        self._not_yet_run: list[tuple[Any, Line]] = []

    def add_chat(self, span: _Span) -> None:
        history: Counter[tuple[Any, ...]] = Counter()
        for side, time in (("input", span.start), ("output", span.end)):
            for role, part in span.parts(side):
                said = (role, part.get("content")) if part["type"] == "text" else (part["type"], part.get("id"))
                history[said] += 1
                if side == "output" or history[said] > self._seen[said]:
                    self._seen[said] += 1
                    before = len(self.lines)
                    self._add_part(role, part)
                    for line in self.lines[before:]:
                        line |= _time(time)

    def _add_part(self, role: str, part: dict[str, Any]) -> None:
        id = part.get("id")
        if part["type"] == "text":
            self.say(role, part.get("content", ""))
        elif part["type"] == "tool_call" and "arguments" in part:
            self._not_yet_run.append((id, self.call(id, part["name"], part["arguments"] or {})))
        elif part["type"] == "tool_call_response":
            self.answer(id, part.get("response", part.get("result")))

    def add_execution(self, span: _Span) -> None:
        tool, id = span.attributes["gen_ai.tool.name"], span.attributes.get("gen_ai.tool.call.id")
        asked = (at for at, each in enumerate(self._not_yet_run) if id in (None, each[0]) and each[1]["tool"] == tool)
        if (at := next(asked, None)) is not None:
            line = self._not_yet_run.pop(at)[1]
        elif (arguments := span.attributes.get("gen_ai.tool.call.arguments")) is not None:
            line = self.call(id, tool, arguments)
            self._seen["tool_call", id] += 1
        else:
            self.without_arguments += 1
            return
        line |= _time(span.start) | _time(span.end, "outputTime")
        if span.failure:
            line |= {"output": span.failure, "failed": True}
        elif "gen_ai.tool.call.result" in span.attributes:
            line["output"] = plain_output(span.attributes["gen_ai.tool.call.result"])


def conversations(values: Iterable[Any]) -> tuple[list[Transcript], int]:
    """The conversations, and the number of calls that were left out because no span has their arguments.

    A span belongs to the conversation that it or its trace names, or else to the one that made a call in its history.
    """
    spans = sorted((span for value in values for span in _spans(value)), key=lambda span: span.start)
    run_of_trace = {span.trace: run for span in spans if (run := span.attributes.get("gen_ai.conversation.id"))}
    run_of_call: dict[str, str] = {}
    found: dict[str, _Conversation] = {}
    for span in spans:
        calls = {
            side: [
                part["id"] for _, part in span.parts(side) if part["type"].startswith("tool_call") and part.get("id")
            ]
            for side in ("input", "output")
        }
        continued = next((run_of_call[id] for id in calls["input"] if id in run_of_call), span.trace)
        run = str(span.attributes.get("gen_ai.conversation.id") or run_of_trace.setdefault(span.trace, continued))
        run_of_call |= dict.fromkeys(calls["output"], run)
        conversation = found.get(run) or found.setdefault(run, _Conversation(run))
        operation = span.attributes.get("gen_ai.operation.name")
        if operation == "execute_tool" or (operation is None and "gen_ai.tool.name" in span.attributes):
            conversation.add_execution(span)
        elif operation in (None, "chat", "generate_content", "text_completion"):
            conversation.add_chat(span)
    return list(found.values()), sum(each.without_arguments for each in found.values())
