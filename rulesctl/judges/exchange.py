"""The HTTP client that every provider sends with: retries, a bound on the reply, and failures in our own words."""

import os
import random
import time
from functools import cache
from typing import Any

import httpx2

from rulesctl import limits
from rulesctl.judges.questions import Unusable
from rulesctl.model.deadline import Deadline
from rulesctl.model.settings import Controller

_BACKOFF_SECONDS = (0.5, 1.0)
_STATUSES = {
    400: "it refused the request, which may be too long or ask for what the model lacks",
    401: "it refused the API key",
    404: "it has no such model or address",
    422: "it refused the request",
    429: "it is limiting the rate of requests",
    529: "it is overloaded",
}


class _Client(httpx2.Client):
    """An HTTP client that retries.

    A request's `timeout` covers all its attempts. No redirect is followed, so the key goes to one host only.
    """

    def send(self, request: httpx2.Request, **ignored: Any) -> httpx2.Response:
        """A response with status 200. Raises Unusable."""
        deadline = Deadline(request.extensions["timeout"]["read"], lambda: Unusable("it gave no answer in time"))
        for backoff in (*_BACKOFF_SECONDS, None):
            request.extensions["timeout"] = httpx2.Timeout(deadline.left()).as_dict()
            try:
                response = super().send(request, stream=True, follow_redirects=False)
                try:
                    if (status := response.status_code) == 200:
                        return _read(response, deadline)
                finally:
                    response.close()
            except httpx2.TransportError:
                deadline.left()
                cause, asked = f"{request.url.scheme}://{request.url.netloc.decode()} could not be reached", 0.0
            else:
                cause = f"{_STATUSES.get(status, 'it answered with an error')}, HTTP {status}"
                if status < 500 and status not in (408, 429):
                    break
                asked = _retry_after(response)
            if backoff is None or (pause := max(asked, backoff * random.uniform(0.75, 1))) >= deadline.left():
                break
            time.sleep(pause)
        raise Unusable(cause)


def _read(response: httpx2.Response, deadline: Deadline) -> httpx2.Response:
    body = deadline.collect(response.iter_bytes(), limits.CONTROLLER_REPLY_BYTES)
    if len(body) > limits.CONTROLLER_REPLY_BYTES:
        raise Unusable("its reply is too large")
    return httpx2.Response(200, content=body, request=response.request)


def _retry_after(response: httpx2.Response) -> float:
    try:
        return max(0.0, float(response.headers.get("Retry-After", "")))
    except ValueError:
        return 0.0


def client_for(settings: Controller) -> httpx2.Client:
    """The client that a process's threads share.

    Plain HTTP takes no proxy, which would be shown the key and the step.
    """
    try:
        return _client(os.getpid(), settings.base_url.startswith("https:"))
    except (OSError, ValueError, ImportError, httpx2.InvalidURL):
        raise Unusable("the proxy or certificate settings can't be used") from None


@cache
def _client(process: int, secure: bool) -> httpx2.Client:
    return _Client(trust_env=secure)
