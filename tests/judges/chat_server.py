"""A server that speaks OpenAI's Chat Completions, and misbehaves on demand."""

import json
import math
import re
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler

from tests.fake_controller import LoopbackServer


def label_of(prompt, name):
    """What the prompt says to answer for a level or category."""
    return re.search(rf"^([A-Z]+)\. {name}:", prompt, re.MULTILINE)[1]


def believing(**shares):
    """A model that holds these probabilities, by answer, whatever their order. It says No to any other question."""

    def model(prompt):
        if "Answer with one word" in prompt:
            return {"Yes": shares.get("yes", 0), "No": 1 - shares.get("yes", 0)}
        return {label_of(prompt, name): share for name, share in shares.items() if f". {name}:" in prompt}

    return model


class ChatServer(LoopbackServer):
    """`model` gives each token's probability for a prompt. `spoil` changes a reply, and `statuses` are used first."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.requests, self.headers, self.statuses = [], [], []
        self.model, self.spoil = believing(), lambda reply: None
        self.retry_after, self.context = "0", math.inf

    @property
    def prompts(self):
        return [request["messages"][-1]["content"] for request in self.requests]

    def reply_to(self, request):
        weights = self.model(request["messages"][-1]["content"])
        top = [{"token": token, "logprob": math.log(share)} for token, share in weights.items() if share]
        first = max(top, key=lambda each: each["logprob"])
        text = json.dumps({"answer": first["token"]}) if "response_format" in request else first["token"]
        choice = {"index": 0, "message": {"role": "assistant", "content": text}, "finish_reason": "stop"}
        choice["logprobs"] = {"content": [first | {"top_logprobs": top}]} if request.get("logprobs") else None
        tokens = sum(len(each["content"].encode()) for each in request["messages"]) // 4
        reply = {"model": "chat-test", "choices": [choice], "usage": {"prompt_tokens": min(tokens, self.context)}}
        self.spoil(reply)
        return reply


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server = self.server
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        server.requests.append(request)
        server.headers.append(self.headers)
        status = server.statuses.pop() if server.statuses else 200 if self.path == "/v1/chat/completions" else 404
        body = json.dumps(server.reply_to(request) if status == 200 else {"error": request}).encode()
        with suppress(OSError):
            self.send_response(status)
            self.send_header("Retry-After", server.retry_after)
            self.send_header("Location", f"{server.url}/elsewhere")
            self.end_headers()
            while server.flow:
                self.wfile.write(b" ")
                time.sleep(0.05)
            self.wfile.write(body)

    def log_message(self, *arguments):
        pass
