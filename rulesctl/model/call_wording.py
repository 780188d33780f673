"""Example calls and messages in words. `code` sets off what is not our own text."""

import json
from collections.abc import Callable, Iterable
from itertools import groupby
from typing import Any

from rulesctl.language.markers import ABSENT
from rulesctl.model.calls import Call

Markup = Callable[[str], str]
_MOST_RUNS = 8  # of earlier calls that are spelt out


def json_text(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)


def describe_call(call: Call, earlier: Iterable[Call], code: Markup) -> str:
    runs = [(each, len(list(same))) for each, same in groupby(earlier)]
    before = [_one(each, code) + (f" {times:,} times" if times > 1 else "") for each, times in runs[:_MOST_RUNS]]
    if rest := sum(times for _, times in runs[_MOST_RUNS:]):
        before.append(f"{rest:,} more")
    return _one(call, code) + (f" after {', then '.join(before)}" if before else "")


def _one(call: Call, code: Markup) -> str:
    if call.speaker:
        words = f"the {call.speaker}'s message {code(json_text(call.input['text']))}"
    else:
        words = code(f"{call.tool} {json_text(call.input)}")
    words += "" if call.output is ABSENT else f" returning {code(json_text(call.output))}"
    words += "" if call.context is None else f" with the context {code(json_text(call.context))}"
    return words + (f" at {call.time.isoformat()}" if call.time else "")
