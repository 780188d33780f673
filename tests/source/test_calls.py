import json
import os
import pty
import subprocess

import pytest

from tests.support import RULESCTL, cli, cli_lines, rule

CALLS = [
    {"tool": "pay", "input": {"amount": 200, "to": "Zoë"}, "output": '{"ssn": 1, "ok": true}'},
    {"tool": "read", "input": {}},
    {"tool": "read", "input": {}, "output": None},
]
TEXT = "".join(json.dumps(call, ensure_ascii=False) + "\n" for call in CALLS)


@pytest.fixture(autouse=True)
def _rules(repo):
    typo = rule("typo", check={"field": "input.ammount", "greaterThan": 1})
    repo.write(
        "r.yaml", rule(), rule("f", remove=["output.ssn"]), typo, rule("idle", tools=["x"]), rule("d", status="draft")
    )


def test_both_checkpoints_are_evaluated_whatever_came_of_the_first():
    first, second, third = cli_lines("eval", "-", input=TEXT, status=0)
    assert (first["before"]["outcome"], first["before"]["fired"], first["after"]["output"]) == (
        "stop",
        ["r"],
        '{"ok":true}',
    )
    assert second["after"] is None and third["after"]["fired"] == ["f"]
    assert cli_lines("eval", "-", "--drafts", input=TEXT)[0]["before"]["fired"] == ["d", "r"]


def test_the_summary_names_rules_that_may_be_dead():
    text = cli("eval", "-", input=TEXT, status=0).output
    assert (
        "2 continue, 1 stop" in text and "never found:\n  typo: input.ammount\n" in text and "reached:\n  idle" in text
    )


@pytest.mark.parametrize(
    "data", [TEXT.encode("utf-8-sig"), TEXT.encode("utf-16"), TEXT.replace("\n", "\r\n \r\n").strip().encode()]
)
def test_files_as_people_save_them(data):
    found, wanted = ([each | {"line": 0} for each in cli_lines("eval", "-", input=text)] for text in (data, TEXT))
    assert found == wanted


@pytest.mark.parametrize(
    "line",
    ["{", "[]", '{"tool": "a"}', '{"tool": "a", "input": {}, "Output": 1}', "[" * 5000, '{"tool": "", "input": 1}'],
)
def test_a_bad_line_is_named(line):
    assert "ine 4" in cli("eval", "-", input=TEXT + line, status=2).stderr


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (json.dumps(CALLS), "starts a JSON array"),
        (json.dumps(CALLS, indent=2), "starts a JSON array"),
        (json.dumps(CALLS[0], indent=2), "spread over several lines"),
        ('{"tool": pay}', "column 10"),
    ],
)
def test_json_that_is_not_one_call_a_line_is_told_why(text, cause):
    assert cause in cli("eval", "-", input=text, status=2).stderr


def test_a_recorders_own_keys_are_left_alone():
    assert cli_lines("eval", "-", input='{"tool": "read", "input": {}, "lines": 3}', status=0)[0]["tool"] == "read"


def test_the_lines_of_one_run_are_each_others_earlier_steps(repo):
    repo.write("r.yaml", rule(check={"total": {"tool": "pay"}, "greaterThan": 1}))
    lines = "\n".join(json.dumps({"tool": "pay", "input": {}, "run": run}) for run in ("a", "b", "a", None, None))
    assert [each["before"]["fired"] for each in cli_lines("eval", "-", input=lines)] == [[], [], ["r"], [], []]


def test_rules_that_do_not_lint_are_not_evaluated(repo):
    repo.write("broken.yaml", "kind: Rul")
    assert "broken.yaml:1" in cli("eval", "-", input=TEXT, status=1).stderr


def test_a_terminal_gets_a_progress_bar(repo):
    (repo.root / "calls.jsonl").write_text(TEXT * 100, encoding="utf-8")
    screen, terminal = pty.openpty()
    environment = os.environ | {"TERM": "xterm"}
    done = subprocess.run([*RULESCTL, "eval", "calls.jsonl"], stdout=subprocess.PIPE, stderr=terminal, env=environment)
    os.close(terminal)
    assert b"Checking calls" in os.read(screen, 65536) and done.stdout.startswith(b"300 calls")
    os.close(screen)


def test_a_call_has_its_own_time_or_the_one_given_or_none(repo):
    repo.write("r.yaml", rule(check={"expr": "now > timestamp('2024-05-15T15:00:00Z')"}))
    times = ("2024-05-15T16:00:00+02:00", "2024-05-16", None)
    lines = "\n".join(json.dumps({"tool": "pay", "input": {}, "time": time}) for time in times)
    early, late, timeless = (each["before"] for each in cli_lines("eval", "-", input=lines))
    assert (early["fired"], late["fired"], timeless["fired"]) == ([], ["r"], ["r"])
    assert "now is unknown" in timeless["reason"] and "unknown" not in late["reason"]
    given = cli_lines("eval", "-", "--now", "2024-01-01T00:00:00Z", input=lines)
    assert [each["before"]["fired"] for each in given] == [[], ["r"], []]


@pytest.mark.parametrize("time", ["yesterday", "2024-13-01", 1715785200, True, {}, ""])
def test_a_bad_time_is_named(time):
    line = json.dumps({"tool": "pay", "input": {}, "time": time})
    assert f"line 4: `{time}` is not a time" in cli("eval", "-", input=TEXT + line, status=2).stderr
    assert "'--now': `" in cli("eval", "-", "--now", time, input=TEXT, status=2).stderr


@pytest.mark.parametrize(
    ("more", "words"),
    [
        ({"run_id": "a"}, "write `run`"),
        ({"runId": "a"}, "write `run`"),
        ({"ouput": 1}, "write `output`"),
        ({"result": 1}, "write `output`"),
        ({"output_time": "2027-01-01"}, "write `outputTime`"),
        ({"ran": "false"}, "`ran` must be true or false"),
        ({"trail": {"started": "soon"}}, "its `trail`"),
        ({"run": "a", "run_id": 7, "arguments": {}, "trace_id": 1, "content": "", "rank": 1, "trail": "x"}, None),
    ],
)
def test_a_slip_for_a_missing_key_is_an_error(more, words):
    done = cli("eval", "-", input=json.dumps(CALLS[1] | more), status=2 if words else 0)
    assert (words or "") in done.stderr


def test_a_failed_call_may_or_may_not_have_done_its_work(repo):
    repo.write("r.yaml", rule(check={"not": {"earlier": {"tool": "read"}}}, tools=["pay"]))
    for failed in (False, True):
        lines = [json.dumps(call | {"run": "a", "failed": failed}) for call in (CALLS[2], CALLS[0])]
        assert cli_lines("eval", "-", input="\n".join(lines))[1]["before"]["fired"] == ["r"] * failed
