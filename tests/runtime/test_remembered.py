"""Remembered values and times, as approvers, auditors and `try` see them."""

import json
from datetime import UTC, datetime

import pytest

from tests.runtime.helpers import events, everything_stored
from tests.support import cli, cli_json, cli_lines, rule
from tests.trips import BAGS, DOCUMENTS, FREE_BAGS, LATE, LOOKUP, TRIPS, add_bags

USED = {'memory.trips["T1"]': {"cabin": "economy", "booked": "2024-05-15"}}


def test_a_pause_shows_what_its_rule_remembered(start):
    id = add_bags(start(*DOCUMENTS), 2).checkpoint_id
    assert cli_json("approvals", "show", id)["remembered"] == {"bags": USED}
    explained = cli_json("explain", id)
    assert explained["events"][0]["remembered"] == {"bags": USED}
    assert {each["id"]: each["kind"] for each in explained["definitions"]} == {"free_bags": "Value", "trips": "Memory"}
    for text in (cli("approvals", "show", id).stdout, cli("explain", id).stdout):
        assert 'memory.trips["T1"] was {' in text and text.count('"bags": 2') == 1
        assert 'Value\n  Holds {"' in text


@pytest.mark.parametrize("kept", [False, True])
def test_remembered_values_are_withheld_with_the_payload(start, kept):
    job = start(FREE_BAGS, TRIPS, BAGS | {"severity": "mustPass"}, policy={"recordPayloads": kept}, run_id="a")
    assert add_bags(job, 2).outcome == "stop"
    assert ('["T1"]' in repr(events()), '["T1"]' in cli("explain", "a").stdout) == (kept, kept)


def test_an_entrys_key_does_not_give_away_what_a_filter_removed(start):
    job = start(*DOCUMENTS, rule("f", remove=["input.id"], tools=["add_bags"]))
    assert add_bags(job, 2, "hush").outcome == "pause" and "hush" not in repr(events())


@pytest.mark.parametrize(
    "check",
    [
        {"expr": "input.map[input.text] > 1"},
        {"expr": "int(input.text) > 1 || timestamp(input.text) > now || duration(input.text) > duration('1h')"},
        {"expr": "timestamp('2024-01-01', input.text) > now"},
        {"expr": "'a'.matches(input.pattern)"},
        {"expr": "input.map.exists(key, input.map[key].nothing == 1)"},
        {"expr": "input.text.size() > 1 ? input.text != '' : false"},
        {"field": "input.map.*", "greaterThan": {"expr": "input.number"}},
        {"field": "input.text", "equals": {"expr": "input.text"}},
        {"field": "input.text", "matchesRegex": {"expr": "input.pattern"}},
        {"field": "input.absent", "equals": {"expr": "input.text"}, "ifAbsent": "fire"},
    ],
)
def test_a_reason_holds_no_value_from_the_step(start, check):
    step = {"text": "hush-1", "pattern": "(hush", "number": 424242424242, "map": {"hush-2": "hush-3"}}
    decision = start(rule(check=check)).before("pay", step)
    told = decision.reason + everything_stored()
    assert decision.fired == ["r"] and "hush" not in told and "424242424242" not in told


def test_a_replay_of_the_export_has_each_checkpoints_own_time(start, repo):
    job = start(rule(), policy={"recordPayloads": True})
    job.before("pay", {})
    between = datetime.now(UTC).isoformat()
    job.after("pay", {}, "done")
    repo.write("rules.yaml", rule(check={"expr": f"now > timestamp('{between}')"}, when="both"))
    [replayed] = cli_lines("eval", "-", "--now", "2000-01-01", input=cli("audit", "export").stdout)
    assert (replayed["before"]["fired"], replayed["after"]["fired"]) == ([], ["r"])


def test_explain_words_a_rule_by_the_jobs_own_controls(start):
    policy = {"mustPassViolation": {"alternatives": ["reject"]}}
    for controls, words in (({}, "stops the job"), ({"mustPassViolation": "reject"}, "rejects the step")):
        id = start(rule(), policy=policy, controls=controls).before("pay", {"amount": 200}).checkpoint_id
        assert words in cli("explain", id).stdout and words in cli_json("explain", id)["rules"][0]["summary"]


def test_try_takes_a_time_and_earlier_calls(repo):
    repo.write("rules.yaml", TRIPS, LATE)
    step = {"input": {"id": "T1"}, "earlier": [LOOKUP]}

    def tried(*flags, **more):
        return cli("try", "late", *flags, input=json.dumps(step | more)).output

    assert tried(time="2024-05-15T23:00:00Z").startswith("Pass") and "no time was given" in tried()
    assert tried("--now", "2030-01-01", time="2024-05-15").startswith("Pass")
    late = tried("--now", "2024-05-17")
    assert late.startswith("Violation") and late.count("duration(") == 1 and '["T1"] was {"booked": "2024' in late
    assert "`noon` is not a time" in tried(time="noon")


def test_eval_fills_memories_within_a_run_and_says_when_it_lacks_the_time(repo):
    repo.write("rules.yaml", TRIPS, LATE)
    calls = "\n".join(json.dumps(each | {"run": "a"}) for each in (LOOKUP, {"tool": "cancel", "input": {"id": "T1"}}))
    assert cli_lines("eval", "-", "--now", "2024-05-15T12:00:00Z", input=calls)[1]["before"]["fired"] == []
    assert "(--now gives one):\n  late: 1" in cli("eval", "-", input=calls).stdout
