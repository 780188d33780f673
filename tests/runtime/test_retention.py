"""Erasing runs, pruning, and following the trail."""

import json
import time
from datetime import UTC, datetime
from itertools import chain
from pathlib import Path

import pytest

import rulesctl
from rulesctl.runtime.events import CallAbandoned
from rulesctl.runtime.operations.mentions import Mention
from rulesctl.runtime.store import erasure, open_store
from rulesctl.runtime.store.event_filter import Filter
from rulesctl.runtime.store.runs import Run
from rulesctl.runtime.store.tailing import follow_events
from tests.runtime.helpers import LARGE, decide, events, everything_stored, sql
from tests.support import cli, cli_json, rule

CUSTOMER = 'Zoë "4711"'
SEEN = {"kind": "Memory", "id": "seen", "tools": ["look_up"], "key": "input.id", "value": "output"}
KNOWN = rule("known", check={"expr": "!(input.id in memory.seen)"}, tools=["refund"])
ONCE = rule("once", check={"earlier": {"tool": "refund", "same": ["id"]}}, tools=["refund"])


def serve(start, run, customer):
    """A job that leaves the customer in a fact, an open pause, an approval and a running call."""
    job = start(LARGE, SEEN, KNOWN, ONCE, run_id=run)
    job.after("look_up", {"id": customer}, {"name": customer})
    job.before("refund", {"id": customer})
    job.before("pay", {"amount": 300, "to": customer})
    decide(job.before("pay", {"amount": 200, "to": customer}))
    return job


def seal(repo):
    cli("keys", "generate", "--out", repo.key, status=0)
    cli("audit", "seal", "--key", repo.key, "--out", "../seal.json", status=0)
    return "--seal", "../seal.json"


def test_an_erased_run_leaves_its_id_length_and_head(repo, start, store):
    job, other = serve(start, "a", CUSTOMER), serve(start, "b", "Ann")
    sealed = seal(repo)
    job.before("read", {})
    last = events(run="a")[-1]
    assert cli_json("audit", "erase", "--containing", CUSTOMER, "--dry-run")["ids"] == ["a"]
    assert "4711" in everything_stored()
    cli("audit", "erase", "--containing", CUSTOMER, "--reason", "Request 88", status=0)
    assert '\\"4711' not in everything_stored() and "Ann" in everything_stored()
    assert not [file for file in Path(store).parent.glob("store.db*") if b'"4711' in file.read_bytes()]
    (left,) = events(run="a")
    assert (left["by"], left["length"], left["head"]) == ("author@corp.example", last["position"], last["hash"])
    verified = cli_json("audit", "verify", *sealed, status=0)
    assert verified["erased"] == {"runs": 1, "events": last["position"]}
    assert [each["run"] for each in cli_json("approvals", "list")["checkpoints"]] == ["b"]
    assert job.before("pay", {"amount": 200, "to": CUSTOMER}).outcome == "stop"
    assert job.after("refund", {"id": CUSTOMER}, CUSTOMER).outcome == "stop"
    assert other.before("pay", {"amount": 200, "to": "Ann"}).outcome == "continue"
    with pytest.raises(rulesctl.Error):
        start(LARGE, run_id="a")
    assert len(events(run="a")) == 1 and '\\"4711' not in everything_stored()
    assert "Request 88" in cli("explain", "a", status=0).output


def test_a_text_that_can_not_be_erased_is_reported(start):
    serve(start, "a", "cust_47")
    cli("halts", "add", "--tool", "pay", "--reason", "cust_47 was paid twice", status=0)
    assert "stays in" in cli("audit", "erase", "--containing", "cust_47", "--reason", "For cust_47", status=0).output
    assert cli_json("audit", "erase", "--containing", "cust_47", "--dry-run")["kept"] == ["(workspace)", "a"]
    assert "cust_47 was paid twice" in cli("audit", "list", "--run", "(workspace)", status=0).output


def test_a_customers_number_erases_nobody_elses_run(start):
    for run, customer in {"a": "cust_47", "b": "cust_471", "c": "CUST_47", "d": "?for=cust_47&x", "e": "Ann"}.items():
        serve(start, run, customer)
    started = events(run="e", kind="start")[0]
    for own in (started["bundle"], started["bundle"][5:12], "mustPassViolation", "payload", "violation"):
        found = cli_json("audit", "erase", "--containing", own, "--dry-run")
        assert found["ids"] == found["spared"] == []
    said = cli("audit", "erase", "--containing", "cust_47", "--reason", "Request 88", status=0).output
    assert "Left out: 2 runs" in said and ": b, c." in said
    assert {each["run"] for each in events(kind="erasure")} == {"a", "d"}


@pytest.mark.parametrize(
    ("text", "value", "found"),
    [
        ("4711", 4711, True),
        ("4711", "Order\n4711.", True),
        ("4711", json.dumps({"note": "no.\u00a04711"}), True),
        ("4711", "https://shop.example/?q=order%204711", True),
        ("4711", "9f4711ab", False),
        ("4711", 147110, False),
        ("bob@x.example", "/mail?to=bob%40x.example", True),
        ("Zoë", "Zoe\u0308", True),
        ("Müller", "Müllers Konto", True),
    ],
)
def test_a_mention_is_found_however_it_is_spelt(text, value, found):
    mention, held = Mention(text), json.dumps([value])
    assert mention.is_nearly_in(held) and mention.is_in(held) == found


def test_no_table_with_a_runs_rows_is_forgotten(tmp_path, monkeypatch):
    monkeypatch.setenv("RULESCTL_STORE", str(tmp_path / "store.db"))
    with open_store().write(create=True):
        pass
    query = "SELECT each.name FROM sqlite_schema AS each, pragma_table_info(each.name) AS c WHERE c.name = 'run'"
    assert {name for (name,) in sql(query)} == {*erasure.RUN_TABLES, "events"}


def test_an_erasure_cannot_be_faked_or_undo_a_seal(repo, start):
    serve(start, "a", "Ann"), serve(start, "b", "Bo")
    sealed = seal(repo)
    cli("audit", "erase", "--run", "a", "--reason", "Request 88", status=0)
    sql("UPDATE events SET body = replace(body, '88', '99') WHERE run = 'a'")
    sql("DELETE FROM events WHERE run = 'b' AND position < 3")
    assert {each["run"] for each in cli_json("audit", "verify", *sealed, status=1)["damage"]} == {"a", "b"}


def test_pruning_spares_what_was_active_since(repo, start):
    _, revived = serve(start, "old", "Ann"), serve(start, "revived", "Bo")
    sealed, moment = seal(repo), datetime.now(UTC).isoformat()
    revived.before("read", {})
    assert cli_json("audit", "prune", "--before", moment, "--dry-run")["ids"] == ["old"]
    assert cli_json("audit", "prune", "--before", moment)["runs"] == 1
    assert cli_json("audit", "prune", "--before", moment)["runs"] == 0
    assert "Ann" not in everything_stored() and "Bo" in everything_stored()
    assert "Erased, on record" in cli("audit", "verify", *sealed, status=0).output


def test_an_erasure_that_is_cut_short_verifies_and_is_finished_later(start, monkeypatch):
    job = start(LARGE, run_id="a")
    for _ in range(30):
        job.before("pay", {"amount": 200, "to": "Ann"})
    whole, turns = erasure.delete_some, [1, 2, 3, 4, 5, 6, 7]

    def cut_short(*arguments):
        turns.pop()
        time.sleep(0.06)  # so each turn is a transaction
        return whole(*arguments)

    with monkeypatch.context() as patch, pytest.raises(IndexError):
        patch.setattr(erasure, "_PAGE", 10)
        patch.setattr(erasure, "delete_some", cut_short)
        cli("audit", "erase", "--run", "a", "--reason", "Request 88")
    assert 1 < len(events(run="a")) < 32
    cli("audit", "verify", status=0)
    cli("audit", "prune", "--before", "2020-01-01", status=0)
    assert [(each["reason"], each["length"]) for each in events(run="a")] == [("Request 88", 31)]


@pytest.mark.parametrize(
    ("command", "words"),
    [
        (["erase", "--run", "a", "typo", "--reason", "x"], "no job `typo`"),
        (["erase", "--run", "(workspace)", "--reason", "x"], "no job"),
        (["erase", "--run", "a"], "needs a reason"),
        (["erase", "--containing", " ", "--reason", "x"], "Give the text"),
        (["erase", "--reason", "x"], "Give either"),
        (["prune", "--before", "2999-01-01"], "in the future"),
    ],
)
def test_bad_input_changes_nothing(start, command, words):
    serve(start, "a", "Ann")
    before = everything_stored()
    assert words in cli("audit", *command, status=2).output and everything_stored() == before


def test_following_gives_each_event_once(start):
    job = start(LARGE)
    job.before("one", {})
    batches = follow_events(open_store(), Filter(kind="checkpoint"), None, lambda: None)
    seen = [next(batches)]
    job.before("two", {})
    seen += [next(batches), next(batches)]
    assert [event.body.tool for event in chain(*seen)] == ["one", "two"]


@pytest.mark.parametrize("store", ["postgresql"], indirect=True)
def test_following_waits_for_a_commit_that_is_overtaken(start):
    slow, quick = start(LARGE), start(LARGE)
    with open_store().write() as connection:
        Run(connection, slow.run_id).record(CallAbandoned("slow", "lost"))
        quick.before("quick", {})
        batches = follow_events(open_store(), Filter(), None, lambda: None)
        seen = [next(batches), next(batches)]
    seen += [next(batches), next(batches)]
    assert [event.kind for event in chain(*seen)] == ["start", "start", "checkpoint", "call"]


def test_dates_in_the_wrong_order_are_pointed_out(start):
    start(LARGE)
    assert "Swap the two" in cli("audit", "list", "--since", "2027-02-01", "--until", "2027-01-01", status=0).stderr
