"""A static web host as a source."""

import re
from contextlib import closing

import httpx2

from rulesctl.bundle.storage import Unreachable, deadline_for
from rulesctl.model.errors import Error, SourceUnavailable
from rulesctl.model.network import is_loopback

_MOST_REDIRECTS = 5


class Website:
    """A web host, for the length of one load: the time-out runs from when the object is made."""

    def __init__(self, location: str, token: str | None, timeout: float) -> None:
        self._base = _parsed(location)
        local = self._base.scheme == "http" and is_loopback(self._base.host)
        self._headers = {"User-Agent": "rulesctl"}
        if token := (token or "").strip():
            if not re.fullmatch(r"[!-~]+", token):
                raise Error("The source's token has a space or a character that no header can hold.\nCopy it again.")
            if self._base.scheme == "http" and not local:
                raise Error(f"The token would cross the network unencrypted to {self}.\nUse https://, or no token.")
            self._headers["Authorization"] = f"Bearer {token}"
        self._deadline = deadline_for(self, timeout)
        try:
            # No proxy for loopback, where it would be shown the token in the clear.
            self._client = httpx2.Client(trust_env=not local)
        except (OSError, ValueError, ImportError, httpx2.InvalidURL) as error:
            raise Error(
                f"The proxy or certificate settings can't be used ({type(error).__name__}).\n"
                "Check HTTPS_PROXY, ALL_PROXY and SSL_CERT_FILE."
            ) from None

    def __str__(self) -> str:
        """The address without its query, which may be a credential."""
        return str(self._base.copy_with(query=None, fragment=None)).rstrip("/")

    def close(self) -> None:
        self._client.close()

    def read(self, key: str, most: int) -> bytes | None:
        return self._deadline.run(lambda: self._get(key, most, {}, None))[0]

    def read_unless_same(
        self, key: str, most: int, known: bytes | None, etag: str | None
    ) -> tuple[bytes | None, str | None]:
        """A file that changes, and its ETag. Caches on the way are told to ask the origin."""
        headers = {"Cache-Control": "no-cache"} | ({"If-None-Match": etag} if etag else {})
        return self._deadline.run(lambda: self._get(key, most, headers, known))

    def _get(
        self, key: str, most: int, headers: dict[str, str], known: bytes | None
    ) -> tuple[bytes | None, str | None]:
        path, mark, query = self._base.raw_path.partition(b"?")
        url = self._base.copy_with(raw_path=b"%b/%b%b%b" % (path.rstrip(b"/"), key.encode(), mark, query))
        timeout = self._deadline.left()
        try:
            request = self._client.build_request("GET", url, headers=self._headers | headers, timeout=timeout)
            with closing(self._follow(request)) as response:
                if response.status_code == 200:
                    return self._deadline.collect(response.iter_bytes(), most), _etag(response)
        except (httpx2.HTTPError, httpx2.InvalidURL, OSError, ValueError) as error:
            self._deadline.left()
            raise Unreachable(f"{self} can't be reached: {str(error).rstrip('.') or type(error).__name__}.") from None
        status = response.status_code
        if status == 304 and "If-None-Match" in headers:
            return known, headers["If-None-Match"]
        answered = f"{self}/{key} answered {status} {httpx2.codes.get_reason_phrase(status)}".rstrip() + "."
        if status >= 500 or status in (408, 429):
            raise Unreachable(answered)
        if status in (401, 403):
            raise SourceUnavailable(f"{answered}\nCheck the token: `token=`, or RULESCTL_SOURCE_TOKEN.")
        raise SourceUnavailable(f"{answered}\nCheck the address and the channel, or publish a release there.")

    def _follow(self, request: httpx2.Request) -> httpx2.Response:
        """Follows redirects one at a time. The client's own following would read each redirect's body, however long."""
        for _ in range(_MOST_REDIRECTS + 1):
            response = self._client.send(request, stream=True, follow_redirects=False)
            if (following := response.next_request) is None:
                return response
            response.close()
            if following.url.scheme not in ("https", request.url.scheme):
                raise SourceUnavailable(f"{self} redirects to an address that is not https://.\nCorrect the server.")
            if following.url.origin != self._base.origin:
                following.headers.pop("Authorization", None)
            request = following
        raise Unreachable(f"{self} redirects more than {_MOST_REDIRECTS} times.")


def _parsed(location: str) -> httpx2.URL:
    """The location as a URL. No message repeats the address, which may hold a credential."""
    try:
        url = httpx2.URL(location)
        # A port past the last would wrap around, and the token would go to another service.
        if not url.host or not 0 <= (url.port or 0) <= 65535:
            raise ValueError
    except (httpx2.InvalidURL, ValueError):
        raise Error("The source is not a valid URL.\nWrite it like https://rules.corp.example/path.") from None
    if url.userinfo:
        raise Error("The source's URL holds a name or password.\nGive a bearer token in RULESCTL_SOURCE_TOKEN.")
    return url


def _etag(response: httpx2.Response) -> str | None:
    """The response's ETag, unless the file is very new.

    Many servers make one of the size and the second of the last change.
    """
    etag: str = response.headers.get("ETag", "")
    brand_new = response.headers.get("Last-Modified", "never") == response.headers.get("Date")
    return etag if re.fullmatch(r"[!-~]{1,1024}", etag) and not brand_new else None
