"""Text files that a tool's own data holds in base64, as when an MCP server repeats a blob in its structured content.

No rule can read base64. So each file is taken out, shown to the rules as text, and put back as filtered.
"""

import base64
import json
import re
from typing import Any

from ahocorasick_rs import BytesAhoCorasick, MatchKind

from rulesctl import limits
from rulesctl.engine.json_text import json_in
from rulesctl.engine.payloads import TOO_DEEP, measure
from rulesctl.engine.plain_json import as_plain_json
from rulesctl.language.patterns import utf8
from rulesctl.model.errors import PayloadError

MEDIA_TYPE_KEYS = ("mimeType", "mime_type", "media_type", "mediaType")
ENCODED_KEYS = frozenset({"blob", "data", "base64", "file_data"})
MEDIA_BLOCKS = ("image", "audio", "file", "base64")

# Data is walked only if it has a sure sign, or both `data` and a media sign. An escape is a sure sign if it may spell
# a digit, a lower-case letter, or the backslash of another escape in nested JSON.
_SURE_SIGNS = {b"blob", b"base64", b"\\u003", b"\\u005", b"\\u006", b"\\u007"}
_MEDIA_SIGNS = {b"mime", b"media", b"image", b"audio", b"file"}
_SIGNS = (b"data", *_SURE_SIGNS, *_MEDIA_SIGNS)
_STRETCH = 2**18  # bytes searched at a time, which bounds the list of matches
_signs_in = BytesAhoCorasick(_SIGNS, MatchKind.LeftmostFirst).find_matches_as_indexes  # ten times as quick as `in`
_STAND_IN = re.compile(r"\(encoded file (\d+)\)")
_DATA_URL = re.compile(r"data:([^,\s]{0,200});base64,").match


def media_type(block: dict[str, Any]) -> str:
    return next((str(block[key]) for key in MEDIA_TYPE_KEYS if block.get(key)), "")


def from_base64(encoded: str) -> bytes:
    return base64.b64decode("".join(encoded.split()), validate=True)


def as_file_text(data: bytes, kind: str) -> str | None:
    """A file's text, whatever its media type says. None for binary media."""
    try:
        return data.decode()
    except UnicodeDecodeError:
        if kind.startswith("text/") or "json" in kind:
            raise PayloadError("The result holds a text file that is not UTF-8, so it can't be checked.") from None
        return None


class EncodedFiles:
    def __init__(self) -> None:
        self.texts: list[str] = []  # a file within a file comes before it
        self._numbers: dict[str, int] = {}

    def take_out(self, data: Any, as_json: bytes | None = None) -> Any:
        """The data with a placeholder for each file, or the very same object if it has no files."""
        try:
            return self._without_files(data) if _may_hold_files(data, as_json) else data
        except RecursionError:
            raise PayloadError(TOO_DEEP) from None

    def _without_files(self, data: Any) -> Any:
        if isinstance(data, str):
            return self._in_text(data)
        if isinstance(data, tuple):
            return data if (new := self._without_files(items := list(data))) is items else new
        if not isinstance(data, dict | list):
            return data
        changed = data
        for key, item in data.items() if isinstance(data, dict) else enumerate(data):
            is_file = type(item) is str and isinstance(data, dict) and _is_file(data, key)
            new = self._file(item, media_type(data)) if is_file else item  # type: ignore[arg-type]
            if (new := self._without_files(item) if new is item else new) is not item:
                changed = data.copy() if changed is data else changed
                changed[key] = new
        return changed

    def _in_text(self, text: str) -> str:
        if url := _DATA_URL(text):
            encoded = text[url.end() :]
            return text if (new := self._file(encoded, url[1])) is encoded else url[0] + new
        if not (held := json_in(text)):
            return text
        values = [self._without_files(part.value) for part in held.parts]
        if all(new is part.value for new, part in zip(values, held.parts, strict=True)):
            return text
        written = [json.dumps(value, ensure_ascii=False) for value in values]
        return "".join(words + value for words, value in zip(held.beside(), [*written, ""], strict=True))

    def _file(self, encoded: str, kind: str) -> str:
        try:
            data = from_base64(encoded)
        except ValueError:  # so it is ordinary text
            return encoded
        if not (text := as_file_text(data, kind)):
            return encoded
        text = self.take_out(text)
        if text not in self._numbers:
            self.texts.append(text)
            self._numbers[text] = len(self.texts)
        return f"(encoded file {self._numbers[text]})"


def with_files(pieces: list[Any], texts: list[str]) -> list[Any]:
    """The pieces with these texts, in base64, in place of the stand-ins."""
    encoded: dict[str, str] = {}

    def filled(data: Any) -> Any:
        if isinstance(data, str):
            return _STAND_IN.sub(lambda found: encoded.get(found[1], found[0]), data)
        if isinstance(data, list):
            return list(map(filled, data))
        if isinstance(data, dict):
            data = data.copy()
            data.update({key: filled(item) for key, item in data.items()})
        return data

    for number, text in enumerate(texts, 1):
        encoded[str(number)] = base64.b64encode(filled(text).encode(errors="replace")).decode()
    return list(map(filled, pieces))


def _is_file(holder: Any, key: Any) -> bool:
    if key == "content":
        return bool(holder.get("encoding") == "base64")
    return key in ENCODED_KEYS and (
        key in ("blob", "base64") or bool(media_type(holder)) or holder.get("type") in MEDIA_BLOCKS
    )


def _may_hold_files(data: Any, as_json: bytes | None) -> bool:
    if isinstance(data, str):
        is_prose = "{" not in data and "[" not in data and not data.startswith("data:")
        text = b"" if is_prose or len(data) > limits.PAYLOAD_BYTES else utf8(data)  # the job refuses what is too large
    elif not (text := as_json or as_plain_json(data) or b""):
        return measure(data) > 0  # which refuses what is too large to walk
    found: set[bytes] = set()
    for at in range(0, len(text), _STRETCH):
        found.update(_SIGNS[number] for number, _, _ in _signs_in(text[at : at + _STRETCH + 8]))
        if found & _SURE_SIGNS or (b"data" in found and found & _MEDIA_SIGNS):
            return True
    return False
