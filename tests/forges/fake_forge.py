"""A forge's REST API on loopback. A subclass gives the answers."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

TOKEN = "fake-token"


class FakeForge(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.comments, self.requests = [], []
        self.write_status = None  # what every write is answered with, if not success
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def __exit__(self, *failure):
        self.shutdown()
        super().__exit__(*failure)

    def answer(self, method, url, body):
        """The status, the JSON and any headers, as pairs."""
        raise NotImplementedError


class _Handler(BaseHTTPRequestHandler):
    def respond(self):
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "null")
        self.server.requests.append((self.command, self.path))
        if self.headers["Authorization"] != f"Bearer {TOKEN}":
            answer = 401, {}
        elif self.command != "GET" and self.server.write_status:
            answer = self.server.write_status, {"message": "No"}
        else:
            answer = self.server.answer(self.command, urlsplit(self.path), body)
        status, reply, *headers = answer
        data = json.dumps(reply).encode()
        self.send_response(status)
        for name, value in [("Location", f"{self.server.url}/moved"), ("Content-Length", len(data)), *headers]:
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)

    do_GET = do_POST = do_PATCH = do_PUT = respond

    def log_message(self, *arguments):
        pass
