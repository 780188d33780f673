import json
import shutil

import pytest

from tests.runtime.helpers import LARGE, decide, events, sql
from tests.support import cli, cli_json, cli_lines, rule

LAST = "run = 'a' AND position = 5"
FORGET_THE_TAIL = (
    "UPDATE runs SET length = 4, head = (SELECT hash FROM events WHERE run = 'a' AND position = 4) WHERE id = 'a'"
)


@pytest.fixture
def trail(start):
    for run in "ab":
        job = start(LARGE, run_id=run)
        for amount in (1, 200, 2, 3):
            job.before("pay", {"amount": amount})
    cli("audit", "verify", status=0)


@pytest.mark.parametrize(
    "statements",
    [
        ["UPDATE events SET outcome = 'continue' WHERE outcome = 'pause' AND run = 'a'"],
        ["UPDATE events SET body = replace(body, ':200', ':20') WHERE run = 'a'"],
        [f"UPDATE events SET time = '2020' WHERE {LAST}"],
        ["DELETE FROM events WHERE run = 'a' AND position = 3"],
        ["DELETE FROM events WHERE run = 'a' AND position = 1"],
        [f"DELETE FROM events WHERE {LAST}"],
        [
            "UPDATE events SET position = position + 100 WHERE run = 'a' AND position IN (4, 5)",
            "UPDATE events SET position = 109 - position WHERE position > 100",
        ],
        ["UPDATE events SET id = 1000 WHERE run = 'a' AND position = 2"],
    ],
)
def test_an_edited_removed_or_reordered_event_is_found(trail, statements):
    for statement in statements:
        sql(statement)
    assert [each["run"] for each in cli_json("audit", "verify", status=1)["damage"]] == ["a"]


@pytest.mark.parametrize(
    "statements",
    [
        [f"DELETE FROM events WHERE {LAST}", FORGET_THE_TAIL],
        ["DELETE FROM events WHERE run = 'a'", "DELETE FROM runs WHERE id = 'a'"],
    ],
)
def test_a_seal_finds_a_cut_tail_and_a_removed_run(trail, start, repo, statements):
    cli("keys", "generate", "--out", repo.key, status=0)
    cli("audit", "seal", "--key", repo.key, "--out", "seal.json", status=0)
    start(LARGE, run_id="b").before("pay", {})
    cli("audit", "verify", "--seal", "seal.json", status=0)
    for statement in statements:
        sql(statement)
    cli("audit", "verify", status=0)
    assert "the seal" in cli("audit", "verify", "--seal", "seal.json", status=1).output


def test_a_seal_by_another_key_or_of_a_broken_trail_is_refused(trail, repo, tmp_path):
    cli("keys", "generate", "--out", tmp_path / "other.pem", "--trust", tmp_path / "other.json", status=0)
    cli("keys", "generate", "--out", repo.key, status=0)
    (repo.root / "seal.json").write_text(cli("audit", "seal", "--key", tmp_path / "other.pem", status=0).stdout)
    cli("audit", "verify", "--seal", "seal.json", status=1)
    cli("audit", "verify", "--seal", "seal.json", "--trust", tmp_path / "other.json", status=0)
    sql(f"DELETE FROM events WHERE {LAST}")
    cli("audit", "seal", "--key", repo.key, status=1)


def test_list_filters(trail, start, repo):
    repo.write(
        "missions/m/r.yaml", rule("LARGE", "warning"), rule("100%_", "warning", {"field": "input.x", "equals": 1})
    )
    start(LARGE, mission="m", run_id="c").before("other", {"amount": 200, "x": 1})

    def listed(*flags):
        return [(each["run"], each["position"]) for each in cli_lines("audit", "list", *flags)]

    assert listed("--outcome", "pause") == listed("--rule", "large") == [("a", 3), ("b", 3)]
    assert listed("--mission", "m") == listed("--run", "c") == listed("--limit", 2) == [("c", 1), ("c", 2)]
    assert listed("--rule", "100%_") == [("c", 2)] and listed("--kind", "start", "--run", "b") == [("b", 1)]
    moment = events(run="c")[0]["time"]
    assert listed("--until", moment) + listed("--since", moment) == listed() and listed("--since", moment)[0] == (
        "c",
        1,
    )
    assert "before pay: large (violation)" in cli("audit", "list", status=0).output


def test_events_hold_the_paths_that_matched_and_no_values(start):
    job = start(rule("w", "warning", {"field": "input", "contains": "secret"}))
    job.before("send", {"to": "someone", "body": {"x@corp.example": "a secret"}})
    [event] = events(kind="checkpoint")
    assert event["results"][0]["paths"] == ["input.body"] and not any(
        word in str(event) for word in ("someone", "a secret", "x@")
    )


def test_export_gives_calls_that_eval_takes(start, repo):
    repo.write("missions/m/scope.yaml", {"kind": "Scope"})
    job = start(LARGE, rule("f", remove=["output.ssn"]), policy={"recordPayloads": True}, mission="m", run_id="a")
    pause = job.before("pay", {"amount": 200})
    decide(pause)
    job.wait(pause)
    job.before("read", {})
    job.after("pay", {"amount": 200}, {"ssn": 1, "ok": True})
    exported = cli("audit", "export", status=0).stdout
    about = {"run": "a", "mission": "m", "job": None}
    calls = [
        {**about, "tool": "pay", "input": {"amount": 200}, "output": {"ok": True}},
        {**about, "tool": "read", "input": {}},
    ]
    found = [json.loads(line) for line in exported.splitlines()]
    assert [sorted(each.pop("trail")) for each in found] == [
        ["after", "before", "filtered", "started"],
        ["before", "unfinished"],
    ]
    assert found[0].pop("time") < found[1].pop("time") < found[0].pop("outputTime") and found == calls
    assert [each["before"]["outcome"] for each in cli_lines("eval", "-", input=exported)] == ["pause", "continue"]


def test_explain_leads_to_the_commit_long_after_the_rule_is_gone(repo, store):
    repo.write("r.yaml", LARGE | {"changeNote": "Finance asked for a second look"})
    job = repo.publish().start_job(run_id="one")
    commit, pause = repo.git("rev-parse", "HEAD"), job.before("pay", {"amount": 200})
    decide(pause)
    job.wait(pause)
    shutil.rmtree(repo.policies)
    shutil.rmtree(repo.dest)
    for name in (pause.checkpoint_id, "one"):
        text = cli("explain", name, status=0).output
        expected = [
            "large@1",
            "input.amount is above 100",
            "Finance asked",
            "author@corp.example",
            commit,
            "approve by lead@",
        ]
        assert [words for words in expected if words not in text] == []
    assert cli_json("explain", pause.checkpoint_id)["rules"][0]["commit"] == commit
    cli("explain", "nothing", status=2)


def test_a_filter_that_changed_nothing_is_nowhere_said_to_have_filtered(start, repo):
    job = start(rule("f", remove=["output.dob"]))
    idle, busy = (job.after("look", {}, output) for output in ({"a": 1}, {"dob": 1}))
    assert [(each.fired, each.results[0].verdict, each.results[0].paths) for each in (idle, busy)] == [
        (["f"], "pass", ()),
        (["f"], "filtered", ("output.dob",)),
    ]
    call = '{"tool": "look", "input": {}, "output": {"a": 1}}'
    assert "Fired, but found nothing to remove or mask:\n  f: 1" in cli("eval", "-", input=call, status=0).stdout
    assert "Nothing to filter" in cli("try", "f", input=call, status=0).stdout
