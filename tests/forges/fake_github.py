"""The part of GitHub's REST API that holds a pull request's comments, on loopback."""

from urllib.parse import parse_qs

from tests.forges.fake_forge import FakeForge

BOT = {"login": "github-actions[bot]", "type": "Bot"}


class FakeGitHub(FakeForge):
    user = BOT  # whose the token is

    def add(self, body, user):
        self.comments.append({"id": len(self.comments) + 1, "body": body, "user": user})
        return self.comments[-1]

    def answer(self, method, url, body):
        if url.path == "/user":
            return (
                (403, {"message": "Resource not accessible by integration"}) if self.user is BOT else (200, self.user)
            )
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
