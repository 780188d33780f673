"""Messages in tests, calls files and `try`."""

import json

import pytest

from rulesctl.model.messages import STEP_OF
from tests.support import cli, cli_lines, rule

ASKED = {"speaker": "user", "text": "Pay Bob"}
PAY = {"tool": "pay", "input": {"to": "Bob"}}


@pytest.fixture(autouse=True)
def rules(repo):
    known = rule("known", "approvalRequired", {"field": "input.to", "notFrom": ["conversation.user"]}, tools=["pay"])
    repo.write("rules.yaml", known, rule("names", speaker="agent", mask={"field": "input.text", "pattern": "heron"}))


def lines(*calls):
    return "\n".join(map(json.dumps, calls))


def test_a_case_may_be_a_message_or_follow_one(repo):
    cases = [
        {"name": "a", **PAY, "earlier": [ASKED], "expect": {"outcome": "continue"}},
        {"name": "b", **PAY, "earlier": [ASKED | {"speaker": "agent"}], "expect": {"outcome": "pause"}},
        {"name": "c", "speaker": "agent", "text": "A heron", "expect": {"input": {"text": "A [masked]"}}},
        {"name": "d", "speaker": "agent", "text": "A crow", "expect": {"outcome": "continue"}},
    ]
    repo.write("rules.test.yaml", {"kind": "Test", "cases": cases})
    cli("test", "--strict", status=0)


def test_eval_gives_a_message_a_line_and_keeps_runs_apart():
    calls = lines(ASKED | {"run": "a"}, PAY | {"run": "b"}, PAY | {"run": "a"})
    found = cli_lines("eval", "-", input=calls, status=0)
    assert [(each["tool"], each.get("speaker"), each["before"]["outcome"]) for each in found] == [
        (None, "user", "continue"),
        ("pay", None, "pause"),
        ("pay", None, "continue"),
    ]


@pytest.mark.parametrize(
    "line", [{"speaker": "system", "text": "x"}, ASKED | PAY, {"tool": STEP_OF["user"], "input": {"text": "Bob"}}]
)
def test_eval_refuses_what_is_neither_a_call_nor_a_message(line):
    assert "ine 1" in cli("eval", "-", input=lines(line), status=2).stderr


def test_try_takes_messages():
    assert "A [masked]" in cli("try", "names", "-", input=lines({"text": "A heron"})).output
    shown = cli("try", "known", "-", input=lines(PAY | {"earlier": [ASKED | {"text": "Pay Ann"}]})).output
    assert 'not from conversation.user was ["Bob"]' in shown
