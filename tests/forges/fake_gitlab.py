"""The part of GitLab's REST API that holds a merge request's notes, on loopback."""

import re
from urllib.parse import parse_qsl

from tests.forges.fake_forge import FakeForge

BOT = {"id": 9, "username": "project_42_bot"}
_NOTES = "/api/v4/projects/42/merge_requests/7/notes"


class FakeGitLab(FakeForge):
    def add(self, body, author, **keys):
        self.comments.append({"id": len(self.comments) + 1, "body": body, "author": author, "system": False, **keys})
        return self.comments[-1]

    def answer(self, method, url, body):
        if url.path == "/api/v4/user":
            return 200, BOT
        if body and len(body["body"]) > 1_000_000:
            return 400, {"message": "400 Bad request - Note is too long"}
        # Stricter than GitLab, whose idea of a code block has changed between versions.
        if body and re.search(r"(?m)^\s*/\w", body["body"].replace("\r", "")):
            return 400, {"message": "A quick action"}
        if (method, url.path) == ("GET", _NOTES):
            query = dict(parse_qsl(url.query))
            size, page = min(int(query.get("per_page", 20)), 100), int(query.get("page", 1))
            notes = self.comments if query.get("sort") == "asc" else self.comments[::-1]
            readable = [note for note in notes[(page - 1) * size :][:size] if not note.get("internal")]
            return 200, readable, ("X-Next-Page", page + 1 if len(notes) > page * size else "")
        if (method, url.path) == ("POST", _NOTES):
            return 201, self.add(body["body"].strip(), BOT)
        for note in self.comments:
            if (method, url.path) == ("PUT", f"{_NOTES}/{note['id']}"):  # a maintainer's token may edit anyone's
                note.update(body)
                return 200, note
        return 404, {"message": "404 Not found"}
