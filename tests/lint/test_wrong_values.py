"""Whatever stands in place of a value, lint answers with findings."""

import json

import pytest

from tests.lint.support import findings_in
from tests.support import rule

DOCUMENTS = {
    "controller": {"kind": "Controller", "provider": "openai", "model": "m", "baseUrl": "https://judge.example/v1"}
    | {"probabilities": "none", "contextTokens": 8192},
    "policy": {"kind": "Policy", "approvalTimeout": "1d", "recordPayloads": 0.5},
    "approval": rule("r", "approvalRequired", approval={"people": 2, "timeout": "4h"}),
    "mask": rule(
        mask={"field": "output", "pattern": r"(\d+)", "group": 1, "checksum": "luhn", "key": "k", "lines": True}
    ),
    "total": rule(check={"total": {"tool": "t", "across": "mission", "within": "1h"}, "greaterThan": {"expr": "1"}}),
}
WRONG = ["2", 1.5, True, None, [], {}]


def with_one_changed(node, value):
    """Each copy of the node that has `value` in one place."""
    yield value
    if isinstance(node, dict):
        yield from (node | {key: changed} for key in node for changed in with_one_changed(node[key], value))
    elif isinstance(node, list):
        for at, each in enumerate(node):
            yield from ([*node[:at], changed, *node[at + 1 :]] for changed in with_one_changed(each, value))


@pytest.mark.parametrize("name", DOCUMENTS)
def test_a_value_of_another_type(name):
    assert findings_in({f"{name}.yaml": [DOCUMENTS[name]]}) == []
    changed = [each for value in WRONG for each in with_one_changed(DOCUMENTS[name], value)]
    found = [finding for each in changed for finding in findings_in({f"{name}.yaml": json.dumps(each)})]
    assert "value-type" in {each.code for each in found} and all(each.message and each.fix for each in found)


def test_a_whole_number_in_quotes():
    [finding] = findings_in({"r.yaml": [rule("r", "approvalRequired", approval={"people": "2"})]})
    assert finding.message == "`people` must be a whole number, not `2` in quotes."
