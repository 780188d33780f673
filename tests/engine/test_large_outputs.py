"""The quick ways through a large output give what the ordinary ones give."""

import copy
import json

import pytest

from rulesctl.engine import json_text
from rulesctl.hosts.tool_output import as_text
from tests.support import checker, rule

ROWS = [{"id": at, "at": "10:30", "ssn": "078", "dob": "1815"} for at in range(300)]
TAILS = [
    '{"ssn": 1, "price": 0.10000000000000000000001, "n": 123456789012345678901234567890}',
    '{"ssn": 1, "ssn": 2}',
    '{"a": 1, "a": "\\u003a"}',
    '{"ssn": NaN, "text": "\\ud800"}',
    '{"ssn": 1, "big": 1e999}',
    '"{\\"ssn\\": 1}", [{"ssn": 1}], 7',
    '{"ssn": ',
]


@pytest.mark.parametrize("tail", TAILS)
@pytest.mark.parametrize("after", ["", "\n", " and words"])
def test_a_long_text_is_read_as_a_short_one(tail, after, monkeypatch):
    text = f'{{"rows": {json.dumps(ROWS)[:-1]}, {tail}]}}{after}'
    reader = rule("reader", check={"field": "output.rows.ssn", "equals": 1})
    rules = checker(rule(remove=["output.rows.ssn"]), reader)
    assert len(text) > json_text._LONG_TEXT
    quick = rules.check("t", {}, text)
    monkeypatch.setattr(json_text, "_LONG_TEXT", len(text) + 1)
    ordinary = rules.check("t", {}, text)
    assert (quick.results, quick.filtered_output) == (ordinary.results, ordinary.filtered_output)


def test_removing_columns_leaves_the_tool_s_own_rows_alone():
    output = {"rows": [*ROWS, {"ssn": 1, "dob": 2}, {"id": 1}, ({"dob": 1},), '{"ssn": 1}']}
    before = copy.deepcopy(output)
    rows = checker(rule(remove=["output.rows.ssn", "output.rows.dob"])).check("t", {}, output).filtered_output["rows"]
    assert [rows[0], *rows[-4:]] == [{"id": 0, "at": "10:30"}, {}, {"id": 1}, [{}], "{}"]
    assert output == before


@pytest.mark.parametrize("value", [ROWS, {"a": [], "b": {}, "é\n": [None, 1.5, "\x01\u2028"]}, [float("nan")], {1: 2}])
def test_a_result_is_written_as_python_writes_it(value):
    assert as_text(value) == json.dumps(value, ensure_ascii=False)
