"""Files of recorded calls: one JSON object a line."""

import io
import json
from collections.abc import Iterator
from datetime import datetime
from typing import Any

from rulesctl import limits
from rulesctl.language.markers import ABSENT
from rulesctl.model.calls import Call, as_message, as_time
from rulesctl.model.errors import Error

_KEYS = frozenset(Call.__struct_fields__) - {"line", "output_time", "speaker"}
_LONGEST_LINE = 2 * limits.PAYLOAD_BYTES
_SHAPE = 'Each line holds one call: {"tool": "…", "input": {…}, "output": …}.'


def read_calls(stream: io.BufferedReader, name: str, now: datetime | None = None) -> Iterator[Call]:
    """Read as they are needed, so a file of any length takes little memory. `now` is the time of calls with none."""
    buffered = io.BufferedReader(stream)
    text = io.TextIOWrapper(buffered, encoding=json.detect_encoding(buffered.peek(4)[:4]))
    try:
        for number, line in enumerate(iter(lambda: text.readline(_LONGEST_LINE), ""), start=1):
            try:
                if not line.isspace():
                    yield _call(line, number, now)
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
    for key in data.keys() - _KEYS:
        if (meant := key.strip().lower().removesuffix("s")) in _KEYS and meant not in data:
            raise ValueError(f"`{key}` is not a key here; write `{meant}`")
    run, mission, job = (None if data.get(key) is None else str(data[key]) for key in ("run", "mission", "job"))
    time, output_time = (None if data.get(key) is None else as_time(data[key]) for key in ("time", "outputTime"))
    if data.get("speaker") is not None:
        about = {"run": run, "mission": mission, "job": job, "line": number, "violation": data.get("violation")}
        return as_message(data, time=time or now, **about)
    if not isinstance(data.get("tool"), str) or "input" not in data:
        raise ValueError("a call needs `tool`, as text, and `input`")
    step = data["tool"], data["input"], data.get("output", ABSENT), data.get("context")
    return Call(*step, run, mission, job, number, time or now, output_time, violation=data.get("violation"))
