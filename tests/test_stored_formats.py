"""What each format version stored still opens, and means the same. The fixtures are never made again."""

import json
import shutil
import sqlite3
from contextlib import closing

import pytest

import rulesctl
from rulesctl.bundle.contents import encode_bundle
from rulesctl.lint import read_clean
from rulesctl.runtime.store import open_store, schema
from tests.runtime.helpers import decide, sql
from tests.support import ROOT, cli

V1 = ROOT / "tests" / "fixtures" / "v1"


def refund(amount):
    return {"order": "A", "customer": "c", "amount": amount}


def test_the_release_the_trust_file_and_the_rule_files():
    bundle = rulesctl.load(V1 / "published", trust=V1 / "trust.json")
    assert bundle.rulebook.contents() == read_clean(V1 / "policies").rulebook.contents()
    assert encode_bundle(bundle.rulebook) == bundle.data

    def outcome(*step):
        return bundle.evaluate(*step, mission="shop").outcome

    mails = [{"to": "A <a@corp.example>"}, {"to": "x@other.example"}, {"files": ["SECRET.txt"]}]
    assert [outcome("mail", each) for each in mails] == ["continue", "stop", "stop"]
    assert bundle.evaluate("any", {}, {"a": {"dob": 1}, "b": "key-1"}, mission="shop").output == {
        "a": {},
        "b": "[masked]",
    }
    # A bundle leaves defaults out, so they may never change.
    judged, controller = bundle.rulebook.contents()["rude"].judged, bundle.rulebook.controller
    assert (judged.violation_if, judged.pass_at_or_below, judged.violation_at_or_above) == ("yes", 0.3, 0.7)
    assert (controller.model, controller.base_url, controller.timeout_seconds) == (
        "jev-1.14.0",
        "https://api.typesafe.ai",
        10,
    )


@pytest.fixture
def old_store(store, monkeypatch):
    """The SQLite file itself, or its rows in PostgreSQL tables of that version."""
    if "://" not in store:
        shutil.copy(V1 / "store.db", store)
        return
    with (
        monkeypatch.context() as patch,
        closing(sqlite3.connect(f"{(V1 / 'store.db').as_uri()}?immutable=1", uri=True)) as old,
    ):
        patch.setattr(schema, "MIGRATIONS", schema.MIGRATIONS[:1])
        with open_store(store).write(create=True) as new:
            for (table,) in old.execute(
                "SELECT name FROM sqlite_master WHERE type = 'table' AND name <> 'rulesctl_schema'"
            ):
                for row in old.execute(f"SELECT * FROM {table}"):
                    new.execute(f"INSERT INTO {table} VALUES ({', '.join('?' * len(row))})", row)
            new.execute("SELECT setval(pg_get_serial_sequence('events', 'id'), max(id)) FROM events")
    open_store(store).close()


def test_the_store_and_the_seal(old_store):
    sealed = ("audit", "verify", "--seal", V1 / "seal.json", "--trust", V1 / "trust.json")
    cli(*sealed, status=0)
    assert "Finance asked for a second look" in cli("explain", "one", status=0).output
    job = rulesctl.resume_job("one", trust=V1 / "trust.json")
    paused = job.before("refund", refund(150), step_id="paused")
    assert (
        paused.checkpoint_id in cli("approvals", "list").output and decide(paused, "deny", keep_going=True) == "reject"
    )
    assert job.before("refund", refund(300), step_id="approved").outcome == "continue"
    assert [job.before("refund", refund(amount)).fired for amount in (100, 1)] == [[], ["cap"]]
    assert rulesctl.resume_job("two", trust=V1 / "trust.json").before("read", {}).outcome == "stop"
    cli(*sealed, status=0)


def test_a_running_job_keeps_its_totals_and_facts_whatever_its_ids(old_store):
    """facts.json is what version 1 stored of one paid order, and 450 in refunds, for each of these ids."""
    for key, value in json.loads((V1 / "facts.json").read_text()).items():
        sql("INSERT INTO facts VALUES ('one', ?, ?)", key, value)
    job = rulesctl.resume_job("one", trust=V1 / "trust.json")
    for id in (7, "008", "9.0", 2.5, 1e-7, "Ann", '{"id": 1}'):
        refunds = [{"order": id, "customer": id, "amount": amount} for amount in (51, 50, 1)]
        assert [job.before("refund", each).fired for each in refunds] == [["cap"], [], ["cap"]], id
    assert job.before("refund", {"order": "007", "customer": "007", "amount": 1}).fired == ["cap", "look-up"]
