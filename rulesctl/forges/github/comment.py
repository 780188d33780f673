"""Keeping one review comment on a pull request, through GitHub's REST API."""

import hashlib
import os
from collections.abc import Iterator
from itertools import count
from typing import Any, Literal, TypeVar

import httpx2
import msgspec

from rulesctl.model.errors import Error, NotPermitted

MARKER = "<!-- rulesctl-review -->"
_PAGE = 100
_Reply = TypeVar("_Reply")


class _User(msgspec.Struct):
    login: str
    type: str = ""


class _Comment(msgspec.Struct):
    id: int
    body: str = ""
    user: _User | None = None


class Comments:
    """Every URL is built here and no redirect is followed, so the token goes to `api` alone."""

    def __init__(self, api: str, repository: str, number: int, token: str) -> None:
        if not (token.isascii() and token.isprintable()):
            raise Error("GITHUB_TOKEN does not hold a token.\nSet it to the workflow's `github.token`.")
        self._api, self._issues, self._number = api.rstrip("/"), f"/repos/{repository}/issues", number
        self._headers = {
            "Authorization": f"Bearer {token}",
            "Accept": "application/vnd.github+json",
            "X-GitHub-Api-Version": "2022-11-28",
        }

    def keep(self, review: str, folder: str, *, create: bool) -> Literal["created", "updated", "unchanged"]:
        """Each policies folder has its own comment. Without `create`, only one that exists is brought up to date."""
        tag = f"<!-- rulesctl-folder {hashlib.sha256(os.fsencode(folder)).hexdigest()[:12]} -->"
        body = f"{review}\n\n{tag}"
        with httpx2.Client(headers=self._headers, timeout=30) as client:
            found = next((each for each in self._own(client) if each.body.rstrip().endswith(tag)), None)
            if found and found.body != body:
                self._call(client, "PATCH", f"{self._issues}/comments/{found.id}", _Comment, json={"body": body})
                return "updated"
            if not found and create:
                self._call(client, "POST", f"{self._issues}/{self._number}/comments", _Comment, json={"body": body})
                return "created"
        return "unchanged"

    def _own(self, client: httpx2.Client) -> Iterator[_Comment]:
        """Anyone can post the marker, and could edit the review afterwards if it were written into their comment."""
        try:
            login = self._call(client, "GET", "/user", _User).login
        except NotPermitted:  # a workflow's or an app's token is no user's
            login = None
        path = f"{self._issues}/{self._number}/comments"
        for page in count(1):
            comments = self._call(client, "GET", path, list[_Comment], params={"per_page": _PAGE, "page": page})
            for each in comments:
                ours = each.user and (each.user.login == login if login else each.user.type == "Bot")
                if ours and each.body.startswith(MARKER):
                    yield each
            if len(comments) < _PAGE:
                return

    def _call(self, client: httpx2.Client, method: str, path: str, shape: type[_Reply], **given: Any) -> _Reply:
        try:
            reply = client.request(method, self._api + path, **given)
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            raise Error(f"{self._api} could not be reached ({type(error).__name__}).\nRun the job again.") from None
        if reply.status_code == 403 and "rate limit" not in reply.text.lower():
            raise NotPermitted("The token may not comment.\nGive the job `pull-requests: write`.")
        if not reply.is_success:
            raise Error(
                f"GitHub answered {method} {path} with HTTP {reply.status_code}.\nCheck the token, or run again."
            )
        try:
            return msgspec.json.decode(reply.content, type=shape)
        except msgspec.DecodeError:
            raise Error(f"The answer to {method} {path} is not GitHub's.\nCheck GITHUB_API_URL.") from None
