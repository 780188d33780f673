"""A server that speaks Jev's wire format, and misbehaves on demand."""

import json
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

API_KEY = "test-key-0123456789abcdef"


class LoopbackServer(ThreadingHTTPServer):
    """Serves inside a `with`. While `flow` is set, a reply goes on without end."""

    flow = None
    request_queue_size = 256

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *failure):
        self.flow = None
        self.shutdown()
        self.server_close()


class FakeController(LoopbackServer):
    """Set `answers` by rule id; a question without one gets `default`. Or set `status`, `body`, `usage` or `flow`."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests, self.headers = [], []
        self.answers, self.default = {}, {"type": "noul", "noul": 0.0}
        self.status, self.body, self.usage, self.flow = 200, None, {"input_tokens": 1}, None


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server = self.server
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        server.requests.append(request)
        server.headers.append(self.headers)
        answers = {name: server.answers.get(name, server.default) for name in request["questions"]}
        reply = {
            "model": "jev-test",
            "answers": {name: each for name, each in answers.items() if each},
            "usage": server.usage,
        }
        self.send_response(server.status if self.path == "/v1/systemone" else 404)
        self.end_headers()
        with suppress(OSError):
            for _ in range(600):
                if server.flow:
                    self.wfile.write(b" " * (1 if server.flow == "drip" else 2**20))
                    time.sleep(0.05 if server.flow == "drip" else 0)
            self.wfile.write(server.body or json.dumps(reply).encode())

    def log_message(self, *arguments):
        pass
