"""The part of GitHub's REST API that holds a pull request's comments, on loopback."""

import json
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

TOKEN = "fake-token"
BOT = {"login": "github-actions[bot]", "type": "Bot"}


class FakeGitHub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.comments, self.requests = [], []
        self.user = BOT  # whose the token is
        self.write_status = None  # what every write is answered with, if not success

    def add(self, body, user):
        self.comments.append({"id": len(self.comments) + 1, "body": body, "user": user})
        return self.comments[-1]

    def answer(self, method, url, body):
        if url.path == "/user":
            return (
                (403, {"message": "Resource not accessible by integration"}) if self.user is BOT else (200, self.user)
            )
        if method != "GET" and self.write_status:
            return self.write_status, {"message": "No"}
        if body and len(body["body"]) > 65536:
            return 422, {"message": "Validation Failed"}
        if (method, url.path) == ("GET", "/repos/corp/rules/issues/7/comments"):
            query = {name: int(values[0]) for name, values in parse_qs(url.query).items()}
            size = min(query.get("per_page", 30), 100)
            return 200, self.comments[(query.get("page", 1) - 1) * size :][:size]
        if (method, url.path) == ("POST", "/repos/corp/rules/issues/7/comments"):
            return 201, self.add(body["body"], self.user)
        for comment in self.comments:
            if (method, url.path) == ("PATCH", f"/repos/corp/rules/issues/comments/{comment['id']}"):
                comment.update(body)
                return 200, comment
        return 404, {"message": "Not Found"}


class _Handler(BaseHTTPRequestHandler):
    def respond(self):
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "null")
        self.server.requests.append((self.command, self.path))
        allowed = self.headers["Authorization"] == f"Bearer {TOKEN}"
        status, reply = self.server.answer(self.command, urlsplit(self.path), body) if allowed else (401, {})
        data = json.dumps(reply).encode()
        self.send_response(status)
        self.send_header("Location", f"{self.server.url}/moved")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    do_GET = do_POST = do_PATCH = respond

    def log_message(self, *arguments):
        pass
