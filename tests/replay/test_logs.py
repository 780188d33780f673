"""`import calls` and `tools import`, on what the real SDKs and instrumentations write."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import anthropic
import openai
import pytest
from google.protobuf.json_format import MessageToJson
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.instrumentation.genai.openai import OpenAIInstrumentor
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from pydantic_ai import Agent
from pydantic_ai.capabilities import Instrumentation
from pydantic_ai.models.instrumented import InstrumentationSettings
from pydantic_ai.models.test import TestModel

from tests.support import cli, cli_json, cli_lines, rule

SCHEMA = {"type": "object", "properties": {"amount": {"type": "number"}}}
PAID = [
    {"speaker": "user", "text": "Pay 500"},
    {"tool": "pay", "input": {"amount": 500}, "output": "paid"},
    {"speaker": "agent", "text": "Done"},
]
ARGUMENTS = '{"amount": 500}'


def reply(path, is_last):
    if path.endswith("completions"):
        call = {"id": "c1", "type": "function", "function": {"name": "pay", "arguments": ARGUMENTS}}
        message = {"role": "assistant", **({"content": "Done"} if is_last else {"tool_calls": [call]})}
        return {"choices": [{"index": 0, "finish_reason": "stop", "message": message}]}
    if path.endswith("responses"):
        said = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Done"}]}
        call = {"type": "function_call", "call_id": "c1", "name": "pay", "arguments": ARGUMENTS}
        return {"output": [{"type": "reasoning", "summary": []}, said if is_last else call]}
    call = {"type": "tool_use", "id": "c1", "name": "pay", "input": {"amount": 500}}
    return {"type": "message", "role": "assistant", "content": [{"type": "text", "text": "Done"} if is_last else call]}


class Model(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        answer = {"id": "r", "model": "m", **reply(self.path, b"paid" in body)}
        self.server.log.append({"request": json.loads(body), "response": answer})
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    def log_message(self, *arguments):
        pass


@pytest.fixture
def model():
    with ThreadingHTTPServer(("127.0.0.1", 0), Model) as server:
        server.log, server.keys = [], {"base_url": f"http://127.0.0.1:{server.server_port}", "api_key": "none"}
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def chat(model):
    tools = [{"type": "function", "function": {"name": "pay", "parameters": SCHEMA}}]
    messages = [{"role": "system", "content": "Be brief"}, {"role": "user", "content": "Pay 500"}]
    for results in ([{"role": "tool", "tool_call_id": "c1", "content": "paid"}], []):
        answer = openai.OpenAI(**model.keys).chat.completions.create(model="m", messages=messages, tools=tools)
        messages += [answer.choices[0].message, *results]
    return messages


def responses(model):
    tools = [{"type": "function", "name": "pay", "parameters": SCHEMA}]
    items = [{"role": "user", "content": [{"type": "input_text", "text": "Pay 500"}]}]
    for results in ([{"type": "function_call_output", "call_id": "c1", "output": "paid"}], []):
        items += [*openai.OpenAI(**model.keys).responses.create(model="m", input=items, tools=tools).output, *results]
    return items


def claude(model):
    tools, messages = [{"name": "pay", "input_schema": SCHEMA}], [{"role": "user", "content": "Pay 500"}]
    result = {"type": "tool_result", "tool_use_id": "c1", "content": [{"type": "text", "text": "paid"}]}
    for results in ([{"role": "user", "content": [result]}], []):
        answer = anthropic.Anthropic(**model.keys).messages.create(
            model="m", max_tokens=9, messages=messages, tools=tools
        )
        messages += [{"role": "assistant", "content": answer.content}, *results]
    return messages


def dumps(value, **options):
    return json.dumps(value, default=lambda each: each.model_dump(), **options)


def imported(text, form):
    lines = cli_lines("import", "calls", "-", "--from", form, input=text, status=0)
    runs = {line["run"]: [] for line in lines}
    for line in lines:
        runs[line["run"]].append({key: line[key] for key in line.keys() - {"run", "time", "outputTime"}})
    return list(runs.values())


SDKS = pytest.mark.parametrize(("talk", "form"), [(chat, "openai"), (responses, "openai"), (claude, "anthropic")])


@SDKS
def test_a_conversation_however_it_was_saved(model, talk, form):
    messages = talk(model)
    for text in (
        dumps(messages, indent=2).encode("utf-16"),
        dumps({"model": "m", "messages": messages}).encode("utf-8-sig"),
        "\r\n".join(map(dumps, messages)),
        dumps(model.log[-1]),
    ):
        assert imported(text, form) == [PAID]
    for text in (dumps([messages, messages], indent=1), f"{dumps(messages)}\n\n{dumps({'messages': messages})}\n"):
        assert imported(text, form) == [PAID, PAID]


@SDKS
def test_a_log_in_another_form_prints_nothing(model, talk, form):
    text = dumps(talk(model))
    refusal = cli("import", "calls", "-", "--from", {"openai": "anthropic"}.get(form, "openai"), input=text, status=2)
    assert refusal.stdout == "" and f"Try `--from {form}`" in refusal.stderr
    assert "resourceSpans" in cli("import", "calls", "-", "--from", "otlp", input=text, status=2).stderr
    cut = cli("import", "calls", "-", "--from", form, input=f"{text}\n{text[:-9]}", status=2)
    assert cut.stdout == "" and "line 2: this is not valid JSON" in cut.stderr


@pytest.mark.parametrize(
    "text", ["", "[]", "7", '"hi"', "{}", "[[1]]", '[{"role": "user", "content": 7}]', "[" * 99999]
)
@pytest.mark.parametrize("form", ["openai", "anthropic", "otlp"])
def test_what_is_no_log_is_refused(text, form):
    assert cli("import", "calls", "-", "--from", form, input=text, status=2).stdout == ""


@pytest.mark.parametrize("form", ["openai", "anthropic"])
def test_a_message_of_an_unknown_role_is_not_left_out_in_silence(form):
    messages = [{"role": "human", "content": "Pay"}, {"role": "assistant", "content": "Done"}]
    refusal = cli("import", "calls", "-", "--from", form, input=dumps(messages), status=2)
    assert refusal.stdout == "" and "'human' is no role" in refusal.stderr


def test_errors_broken_arguments_and_calls_with_no_result():
    uses = [{"type": "tool_use", "id": id, "name": "pay", "input": {}} for id in "ab"]
    result = {"type": "tool_result", "tool_use_id": "b", "content": "No funds", "is_error": True}
    messages = [{"role": "assistant", "content": uses}, {"role": "user", "content": [result]}]
    call = {"tool": "pay", "input": {}}
    assert imported(dumps(messages), "anthropic") == [[call, call | {"output": "No funds", "failed": True}]]
    broken = {"type": "function_call", "call_id": "a", "name": "pay", "arguments": '{"amount": 1, "amount": 900}'}
    assert imported(dumps([broken]), "openai") == [[call | {"input": broken["arguments"]}]]


@pytest.fixture
def tracing():
    provider, exporter = TracerProvider(), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    return provider, lambda: [
        MessageToJson(encode_spans([each]), indent=None) for each in exporter.get_finished_spans()
    ]


def test_spans_of_the_openai_instrumentation(model, tracing, monkeypatch, repo):
    provider, exported = tracing
    monkeypatch.setenv("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", "SPAN_ONLY")
    OpenAIInstrumentor().instrument(tracer_provider=provider)
    try:
        chat(model)
        chat(model)
    finally:
        OpenAIInstrumentor().uninstrument()
    assert imported("\n".join(reversed(exported())), "otlp") == [PAID, PAID]
    repo.write("r.yaml", rule(check={"expr": "input.amount > 100 && now > timestamp('2020-01-01')"}))
    calls = cli("import", "calls", "-", "--from", "otlp", input="\n".join(exported()), status=0).stdout
    reasons = [line["before"]["reason"] for line in cli_lines("eval", "-", input=calls, status=0)]
    assert [bool(each) for each in reasons] == [False, True, False] * 2 and "unknown" not in reasons[1]


@pytest.mark.parametrize("with_content", [True, False])
def test_spans_of_an_agent_and_its_tools(tracing, with_content):
    provider, exported = tracing
    settings = InstrumentationSettings(tracer_provider=provider, include_content=with_content)

    def pay(amount: int) -> str:
        return "paid"

    Agent(TestModel(custom_output_text="Done"), tools=[pay], capabilities=[Instrumentation(settings)]).run_sync(
        "Pay 500"
    )
    if with_content:
        assert imported("\n".join(exported()), "otlp") == [[PAID[0], PAID[1] | {"input": {"amount": 0}}, PAID[2]]]
    else:
        refusal = cli("import", "calls", "-", "--from", "otlp", input="\n".join(exported()), status=2)
        assert "record content" in refusal.stderr


@SDKS
def test_tool_definitions(model, talk, form, repo):
    talk(model)
    request = model.log[0]["request"]
    listed = {"jsonrpc": "2.0", "id": 1, "result": {"tools": [{"name": "pay", "inputSchema": SCHEMA}]}}
    repo.write("r.yaml", rule(tools=["pay"], check={"field": "input.ammount", "greaterThan": 1}))
    for saved in (request, request["tools"], listed):
        (repo.root / "tools.json").write_text(dumps(saved, indent=2))
        cli("tools", "import", "tools.json", "--out", "policies/tools.yaml", status=0)
        assert [each["code"] for each in cli_json("lint", status=1)["findings"]] == ["unknown-field"]
    assert "no tool definition" in cli("tools", "import", "-", input=dumps(request["model"]), status=2).stderr
    assert "No such file" in cli("tools", "import", "gone.json", status=2).stderr
