"""S3-compatible, Google Cloud and Azure storage, as a source or a destination. Credentials are the environment's."""

import json
import os
import re
from collections.abc import Callable
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rulesctl import limits
from rulesctl.bundle.storage import Unreachable, deadline_for
from rulesctl.model.deadline import Deadline, Result
from rulesctl.model.errors import Error, SourceUnavailable, missing_extra

try:
    from obstore import exceptions
    from obstore.store import from_url
except ImportError:
    raise missing_extra("storage", "Object storage") from None

if TYPE_CHECKING:
    from obstore import PutMode

_MISSING = (FileNotFoundError, exceptions.NotFoundError)
_TAKEN = (exceptions.PreconditionError, exceptions.AlreadyExistsError)
_GOOGLE_SCOPE = "https://www.googleapis.com/auth/cloud-platform"
_DENIED = (exceptions.PermissionDeniedError, exceptions.UnauthenticatedError)


class Bucket:
    def __init__(self, location: str, timeout: float, *, overall: bool = False) -> None:
        """The time-out is for each request or, with `overall`, for all of them together."""
        self._name, self._timeout = location.partition("?")[0].rstrip("/"), timeout
        self._overall = deadline_for(self, timeout) if overall else None
        try:
            self._store = from_url(
                location,
                # Plain HTTP is used only where the user's own endpoint setting says http://.
                client_options={"allow_http": True, "timeout": timedelta(seconds=min(timeout, 86_400))},
                retry_config={"max_retries": 3},
                **(_federated_google_account() if location.lower().startswith("gs:") else {}),
            )
        except (exceptions.BaseError, ValueError) as error:
            raise Error(f"{self} can't be opened: {_cause(error)}.") from None

    def __str__(self) -> str:
        return self._name

    def read(self, key: str, most: int) -> bytes | None:
        return self._get(key, most)[0]

    def write(self, key: str, data: bytes) -> None:
        self._call(lambda _: self._store.put(key, data, use_multipart=False))

    def swap(self, key: str, expected: bytes | None, data: bytes) -> bool:
        found, mode = self._get(key, len(expected or b""))

        def put(_: Deadline) -> bool:
            try:
                self._store.put(key, data, mode=mode, use_multipart=False)
            except _TAKEN:
                return False
            return True

        # A write that landed but whose reply was lost is tried again, and then collides with itself.
        return found == expected and (self._call(put) or self.read(key, len(data)) == data)

    def delete(self, key: str) -> None:
        self._call(lambda _: self._store.delete(key))

    def names(self, folder: str, after: str = "") -> list[str]:
        offset = f"{folder}/{after}" if after else None
        first_page = self._call(lambda _: next(iter(self._store.list(folder, offset=offset, chunk_size=1000)), ()))
        return [each["path"].removeprefix(f"{folder}/") for each in first_page]

    def _get(self, key: str, most: int) -> tuple[bytes | None, "PutMode"]:
        """The file, and the condition under which a write replaces just that version of it."""

        def get(deadline: Deadline) -> tuple[bytes | None, "PutMode"]:
            try:
                found = self._store.get(key)
            except _MISSING:
                return None, "create"
            # The library takes no None here, though it gives one for what a service does not use.
            version: Any = {name: value for name in ("e_tag", "version") if (value := found.meta.get(name))}
            return deadline.collect(found.stream(limits.MIB // 4), most), version

        return self._call(get)

    def _call(self, exchange: Callable[[Deadline], Result]) -> Result:
        deadline = self._overall or deadline_for(self, self._timeout)
        try:
            return deadline.run(lambda: exchange(deadline))
        except _DENIED as error:
            if "TransportError" in str(error):  # google-auth's, which reaches here only as text
                raise Unreachable(f"The sign-in for {self} can't be reached: {_cause(error)}.") from None
            raise SourceUnavailable(
                f"{self} refused access: {_cause(error)}.\nCheck the credentials, and that they may list the bucket."
            ) from None
        except (exceptions.BaseError, OSError, ValueError) as error:
            # The library has no type for the other refusals, such as an expired session token.
            if isinstance(error, _MISSING) or re.search(r"status code: 4(?!08|29)", str(error)):
                raise SourceUnavailable(f"{self} refused: {_cause(error)}.\nCheck the name and credentials.") from None
            raise Unreachable(f"{self} can't be reached: {_cause(error)}.") from None


def _federated_google_account() -> dict[str, Any]:
    """The store's arguments for `external_account` credentials, which keyless sign-in writes and obstore can't read."""
    try:
        account = json.loads(Path(os.environ["GOOGLE_APPLICATION_CREDENTIALS"]).read_bytes())
    except (KeyError, OSError, ValueError):  # obstore has other places to look, and reports a bad file itself
        return {}
    if not isinstance(account, dict) or account.get("type") != "external_account":
        return {}
    try:
        from google.auth import exceptions as google_errors
        from google.auth.identity_pool import Credentials
        from obstore.auth.google import GoogleCredentialProvider
    except ImportError:
        raise missing_extra("storage", "Keyless sign-in to Google Cloud") from None
    try:
        credentials = Credentials.from_info(account, scopes=[_GOOGLE_SCOPE])  # type: ignore[no-untyped-call]
    except (google_errors.GoogleAuthError, TypeError, AttributeError) as error:
        raise ValueError(f"GOOGLE_APPLICATION_CREDENTIALS is not usable: {error}") from None
    return {"credential_provider": GoogleCredentialProvider(credentials)}


def _cause(error: Exception) -> str:
    """The error's message without the debug dump, the server's own body (which can echo a
    session token) or a URL's query.
    """
    line = str(error).partition("\n")[0]
    return re.sub(r"\?\S+|:? *<.*", "", line)[:400].rstrip(". :")
