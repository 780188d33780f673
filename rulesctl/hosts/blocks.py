"""Where the data is in a content block: text, a file, a link or an image, in any host's spelling."""

import base64
from typing import Any

from rulesctl.engine.json_text import is_prose
from rulesctl.hosts.encoded_files import (
    ENCODED_KEYS,
    MEDIA_BLOCKS,
    MEDIA_TYPE_KEYS,
    as_file_text,
    from_base64,
    media_type,
)
from rulesctl.hosts.tool_output import Visit
from rulesctl.model.errors import PayloadError

_ENVELOPE = frozenset({"type", "source_type", *MEDIA_TYPE_KEYS})
_NESTED = frozenset({"resource", "source", "image_url", "file"})
_PLAIN = frozenset({"text", "uri", "url", "id", "detail"})
_KNOWN = _ENVELOPE | _NESTED | ENCODED_KEYS | _PLAIN | {"json", "content", "annotations", "_meta"}
_OF_A_LINK = frozenset({"name", "title", "description", "size"})


def walk_block(block: Any, visit: Visit) -> Any:
    """The block with each piece of data passed through `visit`. Any field not known to be envelope or media is data."""
    if not isinstance(block, dict):
        return visit(block)
    kind = media_type(block)
    is_media = bool(kind) or block.get("type") in MEDIA_BLOCKS

    def field(key: str, value: Any) -> Any:
        if key in _ENVELOPE or value is None or (key == "detail" and value in ("low", "high", "auto", "original")):
            return value
        if key in _NESTED and isinstance(value, dict):
            return walk_block(value, visit)
        if (
            key == "annotations"
            and isinstance(value, dict)
            and value.keys() <= {"audience", "priority", "lastModified"}
        ):
            return value
        if isinstance(value, str):
            if key != "text" and value.startswith("data:") and ";base64," in value[:200]:
                head, _, encoded = value.partition(";base64,")
                return f"{head};base64,{_walk_base64(encoded, head.removeprefix('data:'), visit)}"
            if key in ENCODED_KEYS and (is_media or key == "blob") and block.get("type") != "text":
                return _walk_base64(value, kind, visit)
        return value if key == "size" and type(value) is int else visit(value)

    known = _KNOWN | _OF_A_LINK if block.get("type") == "resource_link" else _KNOWN
    # Other fields keep their names, for a tool's own record may happen to look like a block.
    record = {key: value for key, value in block.items() if key not in known and key.lower() not in known}
    plain = {key: value for key, value in block.items() if record and key in _PLAIN and _is_plain(value)}
    walked = {key: field(key, value) for key, value in block.items() if key not in record and key not in plain}
    if not record:
        return walked
    return walked | {key: "" for key in ("text", "uri") if key in plain} | visit(record | plain)  # a block needs them


def _is_plain(value: Any) -> bool:
    """Whether the value can be shown inside the block's record.

    JSON text and files are shown alone, so that paths enter them.
    """
    return value is not None and not (type(value) is str and (value.startswith("data:") or not is_prose(value)))


def _walk_base64(encoded: str, kind: str, visit: Visit) -> str:
    try:
        data = from_base64(encoded)
    except ValueError:
        if kind.startswith(("image/", "audio/")):
            return str(visit(encoded))
        raise PayloadError("The result holds a file that is not base64, so it can't be checked.") from None
    walked = walk_bytes(data, kind, visit)
    return encoded if walked is data else base64.b64encode(walked).decode()


def walk_bytes(data: bytes, kind: str, visit: Visit) -> bytes:
    """A file's bytes, passed through `visit` as text.

    Other media show as their type, so that removing the output removes them.
    """
    if (text := as_file_text(data, kind)) is None:
        return data if visit(kind or "application/octet-stream") else b""
    walked = visit(text)
    return data if walked is text else str(walked).encode(errors="replace")
