"""Keeping one review comment on a pull request or merge request, through the forge's REST API."""

import hashlib
import os
from abc import ABC, abstractmethod
from collections.abc import Iterator
from itertools import count
from typing import Any, ClassVar, TypeVar

import httpx2
import msgspec

from rulesctl.model.errors import Error, NotPermitted

MARKER = "<!-- rulesctl-review -->"
_PAGE = 100
_Reply = TypeVar("_Reply")


class Comment(msgspec.Struct):
    id: int
    body: str = ""


_Listed = TypeVar("_Listed", bound=Comment)


class Comments(ABC):
    """The comments of one pull request.

    Every URL is built here and no redirect is followed, so the token goes to `api` alone.
    """

    forge: ClassVar[str]
    token_variable: ClassVar[str]
    permission_fix: ClassVar[str]
    headers: ClassVar[dict[str, str]] = {}

    def __init__(self, api: str, thread: str, token: str) -> None:
        """`thread` is the path that lists the comments and takes new ones."""
        if not (token.isascii() and token.isprintable()):
            raise Error(f"{self.token_variable} does not hold a token.\nSet it to the token alone.")
        self._api, self.thread = api.rstrip("/"), thread
        self._headers = {"Authorization": f"Bearer {token}", **self.headers}

    @abstractmethod
    def own(self) -> Iterator[Comment]:
        """The token's own comments. Anyone can post the marker, and could then edit a review written there."""

    @abstractmethod
    def edit(self, comment: Comment, body: str) -> None: ...

    def keep(self, review: str, folder: str, *, create: bool) -> None:
        """Posts the review, or updates it.

        Each policies folder has its own comment. Without `create`, only one that exists is brought up to date.
        """
        tag = f"<!-- rulesctl-folder {hashlib.sha256(os.fsencode(folder)).hexdigest()[:12]} -->"
        body = f"{review}\n\n{tag}"
        with httpx2.Client(headers=self._headers, timeout=30) as self._client:
            ours = (each for each in self.own() if each.body.startswith(MARKER) and each.body.rstrip().endswith(tag))
            found = next(ours, None)
            if found and found.body != body:
                self.edit(found, body)
            elif not found and create:
                self.call("POST", self.thread, Comment, json={"body": body})

    def listed(self, shape: type[list[_Listed]], **query: str) -> Iterator[_Listed]:
        for page in count(1):
            reply = self._request("GET", self.thread, params={"per_page": _PAGE, "page": page, **query})
            comments = self._decoded(reply, shape)
            yield from comments
            # GitLab drops what the token may not read after it has cut the pages, so a short one need not be the last.
            if len(comments) < _PAGE and not reply.headers.get("X-Next-Page"):
                return

    def call(self, method: str, path: str, shape: type[_Reply], **given: Any) -> _Reply:
        return self._decoded(self._request(method, path, **given), shape)

    def _request(self, method: str, path: str, **given: Any) -> httpx2.Response:
        try:
            reply = self._client.request(method, self._api + path, **given)
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            raise Error(f"{self._api} could not be reached ({type(error).__name__}).\nRun the job again.") from None
        if reply.status_code == 403 and "rate limit" not in reply.text.lower():
            raise NotPermitted(f"The token may not comment.\n{self.permission_fix}")
        if not reply.is_success:
            raise Error(
                f"{self.forge} answered {method} {path} with HTTP {reply.status_code}.\n"
                f"Check that {self.token_variable} is for this project and has not expired, or run the job again."
            )
        return reply

    def _decoded(self, reply: httpx2.Response, shape: type[_Reply]) -> _Reply:
        try:
            return msgspec.json.decode(reply.content, type=shape)
        except msgspec.DecodeError:
            raise Error(f"The answer from {self._api} is not {self.forge}'s.\nCheck the API's address.") from None
