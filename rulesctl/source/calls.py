"""Files of recorded calls: one JSON object a line."""

import io
import json
from collections.abc import Iterator
from datetime import datetime
from itertools import chain
from typing import Any

import msgspec

from rulesctl import limits
from rulesctl.language.markers import ABSENT
from rulesctl.model.call_keys import slip_in
from rulesctl.model.calls import Call, TrailNotes, as_message, as_time
from rulesctl.model.errors import Error

_LONGEST_LINE = 2 * limits.PAYLOAD_BYTES
_SHAPE = 'Each line holds one call: {"tool": "…", "input": {…}, "output": …}.'


def read_calls(stream: io.BufferedReader, name: str, now: datetime | None = None) -> Iterator[Call]:
    """The calls in a file, read as they are needed so that any length takes little memory.

    `now` is the time of calls with none.
    """
    buffered = io.BufferedReader(stream)
    text = io.TextIOWrapper(buffered, encoding=json.detect_encoding(buffered.peek(4)[:4]))
    try:
        for number, line in enumerate(iter(lambda: text.readline(_LONGEST_LINE), ""), start=1):
            try:
                if not line.isspace():
                    call = _call(line, number, now)
                    call.check_name()
                    yield call
            except Error as error:
                raise Error(f"{name}, line {number}: {error}") from None
            except (ValueError, RecursionError) as error:
                raise Error(f"{name}, line {number}: {_cause(error, line)}.\n{_SHAPE}") from None
    except UnicodeError:
        raise Error(f"{name} is not UTF-8 or UTF-16 text.\nSave it as UTF-8.") from None


def _cause(error: Exception, line: str) -> str:
    if isinstance(error, RecursionError):
        return "this is nested too deeply"
    if line.lstrip().startswith("["):
        return "this starts a JSON array, which `jq -c '.[]'` turns into lines"
    if line.strip() == "{":
        return "this call is spread over several lines, which `jq -c .` joins"
    if isinstance(error, json.JSONDecodeError):
        return f"this is not valid JSON ({error.msg}: column {error.pos + 1})"
    return str(error)


def _call(line: str, number: int, now: datetime | None) -> Call:
    if len(line) >= _LONGEST_LINE:
        raise ValueError(f"the line is longer than {_LONGEST_LINE // limits.MIB} MiB")
    data: Any = json.loads(line)
    if not isinstance(data, dict):
        raise ValueError("this is not a JSON object")
    if slip := slip_in(data):
        raise ValueError(slip)
    about: dict[str, Any] = {key: str(data[key]) for key in ("run", "mission", "job") if data.get(key) is not None}
    time, output_time = (None if data.get(key) is None else as_time(data[key]) for key in ("time", "outputTime"))
    about |= {"line": number, "time": time or now, "violation": data.get("violation"), "ran": _flag(data, "ran", True)}
    if isinstance(data.get("trail"), dict):
        about["trail"] = _trail(data["trail"], time)
    if data.get("speaker") is not None:
        return as_message(data, **about)
    if not isinstance(data.get("tool"), str) or "input" not in data:
        raise ValueError("a call needs `tool`, as text, and `input`")
    step = data["tool"], data["input"], data.get("output", ABSENT), data.get("context")
    return Call(*step, output_time=output_time, failed=_flag(data, "failed", False), **about)


def _flag(data: dict[str, Any], key: str, default: bool) -> bool:
    if (given := data.get(key)) is not None and not isinstance(given, bool):
        raise ValueError(f"`{key}` must be true or false")
    return default if given is None else given


def _trail(data: dict[str, Any], time: datetime | None) -> TrailNotes:
    try:
        trail = msgspec.convert(data, TrailNotes)
    except msgspec.ValidationError as error:
        raise ValueError(f"its `trail` is not as `audit export` writes it ({error})") from None
    moments = [each for each in (trail.started, trail.ended, *chain(*trail.withdrawn)) if each]
    if moments and (time is None or not all(each.tzinfo for each in moments)):
        raise ValueError("the times in `trail` need an offset, and the line a `time`")
    return trail
