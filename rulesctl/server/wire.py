"""JSON in and out, and the status of each failure."""

import json
import re
from typing import Any

import msgspec
from starlette.responses import Response

from rulesctl.engine.json_text import read_json
from rulesctl.engine.payloads import TOO_DEEP
from rulesctl.model import errors

_STATUSES: dict[type[errors.Error], int] = {
    errors.NotPermitted: 403,
    errors.NotFound: 404,
    errors.Conflict: 409,
    errors.JobRefused: 409,
    errors.UntrustedBundle: 409,
    errors.PayloadError: 422,
    errors.StoreError: 503,
    errors.Error: 400,
}
_encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), default=msgspec.to_builtins).encode
_TEXT_OR_INFINITY = re.compile(r'("[^"\\]*(?:\\.[^"\\]*)*")|Infinity')


def classify(error: errors.Error) -> tuple[int, str]:
    """The HTTP status of an error, and the name under which a client raises it again."""
    return next((status, kind.__name__) for kind, status in _STATUSES.items() if isinstance(error, kind))


def decode(data: bytes | str) -> Any:
    """The JSON in a body. A repeated key is refused.

    The host's reader might keep the value that was not checked.
    """
    try:
        return read_json(data if isinstance(data, str) else data.decode("utf-8-sig"))
    except RecursionError:
        raise errors.PayloadError(TOO_DEEP) from None
    except UnicodeError:
        raise errors.PayloadError("That is not JSON: it is not in UTF-8.") from None
    except ValueError as error:
        cause = "an integer has over 4,300 digits" if "digits" in str(error) else error
        raise errors.PayloadError(f"That can't be read as JSON: {cause}.") from None


def encode(value: Any) -> bytes:
    """The value as JSON. What came in as valid JSON goes out as that: 1e999 stays a number,
    and a lone surrogate an escape.
    """
    text = _encode(value)
    if "Infinity" in text:
        text = _TEXT_OR_INFINITY.sub(lambda found: found[1] or "1e999", text)
    return text.encode(errors="backslashreplace")


class Json(Response):
    media_type = "application/json"

    def __init__(self, content: Any, status_code: int = 200, headers: dict[str, str] | None = None) -> None:
        super().__init__(encode(content), status_code, {"Rulesctl-Api": "1", **(headers or {})})
