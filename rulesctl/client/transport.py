"""JSON requests to a server. This uses http.client because a hook can't afford to import anything larger."""

import http.client
import json
import os
import re
import selectors
import time
import weakref
from typing import Any, cast
from urllib.parse import quote, urlsplit

from rulesctl import limits
from rulesctl.client.line import Line
from rulesctl.model import errors
from rulesctl.model.deadline import Deadline
from rulesctl.model.errors import Error, PayloadError, StoreError
from rulesctl.model.network import is_loopback

_CONNECT_SECONDS = 5.0
_IDLE_SECONDS = 20.0  # well within the time for which the server keeps a connection
_RAISED = ("Error", "JobRefused", "PayloadError", "NotPermitted", "NotFound", "Conflict", "UntrustedBundle")
_Idle = list[tuple[http.client.HTTPConnection, float, int]]  # each with when it was last used, and by which process


class Unsendable(PayloadError):
    """The step is too large to send, so the server's rules never saw it."""


class Transport:
    def __init__(self, url: str, token: str | None, timeout: float) -> None:
        try:
            parts = urlsplit(url.strip())
            self._host, self._secure = parts.hostname or "", parts.scheme == "https"
            self._port = parts.port or (443 if self._secure else 80)
            if parts.scheme not in ("http", "https") or parts.username or not re.fullmatch(r"\S+", self._host):
                raise ValueError
        except ValueError:  # no message repeats the address, which may hold a credential
            raise Error("The server's URL can't be read.\nWrite it like https://rules.corp.example.") from None
        self._prefix = quote(parts.path.rstrip("/"), safe="/%")
        self.name, self._timeout = f"{parts.scheme}://{parts.netloc}{self._prefix}", timeout
        token = (os.environ.get("RULESCTL_TOKEN", "") if token is None else token).strip()
        if not re.fullmatch(r"[!-~]+", token):
            raise Error(f"{self.name} needs a token.\nSet RULESCTL_TOKEN to one from `rulesctl tokens create EMAIL`.")
        if not (self._secure or is_loopback(self._host) or os.environ.get("RULESCTL_PLAIN_HTTP") == "1"):
            raise Error(
                f"The token and every step would cross the network unencrypted to {self.name}.\n"
                "Use https://, or set RULESCTL_PLAIN_HTTP=1 on a network that you trust."
            )
        self._headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
        self._idle: _Idle = []
        weakref.finalize(self, _close_all, self._idle)

    def close(self) -> None:
        _close_all(self._idle)

    def ask(self, method: str, path: str, body: dict[str, Any] | None = None) -> Any:
        """Sends one request, and returns its JSON answer.

        It never retries: a checkpoint whose answer was lost may have been recorded.
        """
        data = None if body is None else _encoded(body)
        connection, deadline = self._connection(), Deadline(self._timeout)
        try:
            if connection.sock is None:
                deadline.run(connection.connect)  # on a thread, since no time-out covers the look-up of a name
                connection.sock = cast(Any, Line(cast(Any, connection.sock), deadline))
            cast(Line, connection.sock).deadline = deadline
            connection.request(method, f"{self._prefix}/v1{path}", data, self._headers)
            with connection.getresponse() as response:
                text = response.read()
        except BaseException as error:
            connection.close()
            if not isinstance(error, OSError | UnicodeError | http.client.HTTPException):
                raise
            cause = getattr(error, "strerror", None) or ("it timed out" if isinstance(error, TimeoutError) else None)
            raise StoreError(
                f"The server {self.name} can't be reached: {cause or 'the connection broke'}.\n"
                "Check the URL, and that `rulesctl serve` is running."
            ) from None
        self._idle.append((connection, time.monotonic(), os.getpid()))
        return self._answer(response.status, response.getheader("Rulesctl-Api") is not None, text)

    def _answer(self, status: int, from_rulesctl: bool, text: bytes) -> Any:
        if status == 413:
            raise Unsendable(f"The step is larger than {self.name} takes, so it can't be checked.")
        if not from_rulesctl:
            raise StoreError(
                f"{self.name} answered {status}, and not as a rulesctl server does.\nCheck the URL, and any proxy."
            )
        answer = json.loads(text)
        if status == 200:
            return answer
        raise (getattr(errors, answer["error"]) if answer["error"] in _RAISED else StoreError)(answer["message"])

    def _connection(self) -> http.client.HTTPConnection:
        while True:
            try:
                connection, used, process = self._idle.pop()
            except IndexError:
                kind = http.client.HTTPSConnection if self._secure else http.client.HTTPConnection
                return kind(self._host, self._port, timeout=min(_CONNECT_SECONDS, self._timeout))
            if process == os.getpid() and time.monotonic() - used < _IDLE_SECONDS and _is_open(connection):
                return connection
            connection.close()


def _encoded(body: dict[str, Any]) -> bytes:
    # A lone surrogate has no UTF-8 form, and its backslash escape is JSON's own.
    text = json.dumps(body, ensure_ascii=False, separators=(",", ":"), default=_not_a_name)
    data = text.encode(errors="backslashreplace")
    if len(data) > limits.REQUEST_BYTES:
        most = limits.REQUEST_BYTES // limits.MIB
        raise Unsendable(f"The step is larger than the {most} MiB that a server takes, so it can't be checked.")
    return data


def _not_a_name(value: object) -> None:
    """Raises PayloadError for a value that JSON can't encode. Payloads are JSON by now, so it can only be a name."""
    raise PayloadError(f"A name must be text, not a `{type(value).__name__}`.")


def _is_open(connection: http.client.HTTPConnection) -> bool:
    """Whether an idle connection can still be used. It has something to read only once the server has closed it."""
    if connection.sock is None:
        return False
    with getattr(selectors, "PollSelector", selectors.SelectSelector)() as selector:  # Windows has no poll
        selector.register(connection.sock, selectors.EVENT_READ)
        return not selector.select(0)


def _close_all(idle: _Idle) -> None:
    while idle:
        idle.pop()[0].close()
