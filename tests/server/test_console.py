"""The console's pages, without a browser."""

import csv
import io
import json
from datetime import UTC, datetime, timedelta

import pytest

from rulesctl.runtime.store import runs
from rulesctl.runtime.timestamps import timestamp
from rulesctl.server.console.fields import fields_of
from tests.server.support import BIG, SMALL, eventually, serving, words_of, write_workspace
from tests.support import judged
from tests.trips import DOCUMENTS, LOOKUP, add_bags

FATES = {"continue": "the step went on", "reject": "its job goes on", "stop": "its job is stopped for good"}


def test_a_form_needs_this_sessions_proof(served):
    _, pause = served.pause()
    console, other = served.console("lead"), served.console("manager")
    path, form = f"/checkpoints/{pause.checkpoint_id}", {"action": "approve", "reason": "Fine"}
    theirs = other.get("/sign-in").text.partition('name="csrf" value="')[2][:64]
    assert {console.post(path, data=form | more).status_code for more in ({}, {"csrf": "é"}, {"csrf": theirs})} == {403}
    other.headers["Sec-Fetch-Site"] = "same-site"
    assert other.submit(path, **form).status_code == 403
    assert served.console(None).post("/sign-in", data={"token": served.token("lead")}).status_code == 403
    assert console.submit(path, **form).status_code == 303


def test_signing_in_and_out(published, tmp_path, served):
    console = served.console(None)
    assert console.get("/audit?kind=end").headers["location"] == "/sign-in?next=%2Faudit%3Fkind%3Dend"
    assert console.submit("/sign-in", token="wrong").status_code == 401
    before = console.cookies["rulesctl_session"]
    for asked in ("/audit?kind=end", "//elsewhere.invalid", "/\\elsewhere.invalid", "https://a.invalid", "/\r\nA: b"):
        entry = console.submit("/sign-in", token=f" {served.token('lead')} ", next=asked)
        assert entry.headers["location"] == (asked if "audit" in asked else "/")
    session = console.cookies["rulesctl_session"]
    assert (
        session != before
        and "HttpOnly" in entry.headers["set-cookie"]
        and "SameSite=lax" in entry.headers["set-cookie"]
    )
    console.submit("/sign-out")
    assert served.http.get("/", headers={"Cookie": f"rulesctl_session={session}"}).status_code == 303
    with serving(published, tmp_path / "other.db", public_url="https://rules.corp.example") as proxied:
        assert "Secure" in proxied.http.get("/sign-in").headers["set-cookie"]


def test_every_answer_carries_the_content_security_policy(served):
    for answer in (
        served.console("lead").get("/nothing"),
        *map(served.http.get, ("/", "/v1/rules", "/static/base.css")),
    ):
        policy = answer.headers["content-security-policy"]
        assert "default-src 'none'" in policy and "unsafe" not in policy


@pytest.mark.parametrize(("action", "outcome"), [("approve", "continue"), ("reject", "reject"), ("deny", "stop")])
def test_each_button_has_its_effect(served, action, outcome):
    (job, pause), console = served.pause(), served.console("lead")
    assert "Approve" in console.words("/") and "Approve" not in served.console("auditor").words("/")
    done = console.submit(f"/checkpoints/{pause.checkpoint_id}", action=action, reason="Because")
    assert "by lead@corp.example: Because" in console.words(done.headers["location"])
    assert job.wait(pause).outcome == outcome
    assert console.submit(f"/checkpoints/{pause.checkpoint_id}", action=action, reason="Because").status_code == 303
    late = served.console("manager").submit(f"/checkpoints/{pause.checkpoint_id}", action=action, reason="Mine")
    assert late.status_code == 409 and "not recorded" in (said := words_of(late))
    assert "by lead@corp.example: Because" in said and "You had typed: Mine" in said and FATES[outcome] in said


def test_a_judged_rule_its_numbers_and_the_controllers_readiness(repo, controller, tmp_path):
    write_workspace(repo)
    repo.write("judged.yaml", judged(tools=["reply"]))
    repo.publish()
    controller.default = {"noul": 0.55}
    with serving(repo, tmp_path / "store.db") as served:
        (job, pause), console = served.pause(tool="reply"), served.console("manager")
        inbox, path = console.words("/"), f"/checkpoints/{pause.checkpoint_id}"
        assert "Violation probability 0.55" in inbox and "reveal a secret" in inbox and "Approve" not in inbox
        assert console.submit(path, action="approve", reason="Anyway").status_code == 403
        assert "Needs more context" in words_of(console.submit("/rule?id=j", phase="before", step='{"input": {}}'))
        controller.default = {"noul": 0.0}
        console.submit(path, action="reevaluate", reason="It is public")
        assert job.wait(pause).outcome == "continue"
        assert "answered a job" in console.words("/controller")
        for controller.status, words in ((200, "Ready"), (401, "Unavailable")):
            console.submit("/controller")
            assert words in console.words("/controller")


def test_rules_by_scope_and_the_test_box(served):
    console = served.console("auditor")
    page = console.words("/rules?mission=shop")
    assert "Rule large Inherited from the workspace" in page and "Rule shop-watch Shadow" in page
    assert "Revision 1 · Author" in page and "Change the rules" in page and "bank-only" not in page
    assert "1 rule found" in console.words("/rules?mission=shop&search=REFUND")
    trials = [
        ("/rules", "before", {"tool": "pay", "input": BIG}, "Pause 2 rules fired"),
        ("/rules", "after", {"tool": "a", "output": {"ssn": 1, "b": 2}}, '"output": { "b": 2 }'),
        ("/rules", "after", {"tool": "pay"}, "needs its output"),
        ("/rules", "before", [], "not a step"),
        ("/rule?id=large", "before", {"input": SMALL}, "Pass input.amount is above 100: does not hold"),
    ]
    for path, phase, step, words in trials:
        assert words in words_of(console.submit(path, phase=phase, step=json.dumps(step)))
    assert "No step was checked" in console.words("/activity")


def test_activity_counts_each_step_once_within_the_period(published, store, monkeypatch):
    with serving(published, store) as served:
        with served.store.write() as connection:
            connection.execute("UPDATE events SET time = '2000'")
        job = served.client().start_job("shop")
        with monkeypatch.context() as patch:
            patch.setattr(runs, "now", lambda: timestamp(datetime.now(UTC) - timedelta(days=3)))
            job.before("pay", SMALL)
        job.before("refund", BIG)
        pause = job.before("pay", BIG)
        job.before("pay", BIG)
        served.decide(pause)
        job.wait(pause)
        console = served.console("lead")
        for period, continued in (("1h", 1), ("24h", 1), ("7d", 2), ("90d", 2)):
            page = console.words(f"/activity?period={period}")
            assert f"Continued {continued} Paused 1 Rejected 0" in page and "Rule large 1 " in page
        assert "Rule shop-watch Would have stopped 1 step" in page and "Rule never" in page.partition("never fired")[2]
        assert "Approved by manager@corp.example Looked at it" in console.words(f"/job?run={job.run_id}")


def test_the_audit_page_filters_pages_and_finds_damage(served):
    (job, pause), console = served.pause(), served.console("auditor")
    for _ in range(50):
        job.before("look", {})
    eventually(lambda: "intact. 53 events in 2 runs" in console.words("/audit"))
    older = console.get("/audit").text.partition('">Older')[0].rpartition('href="')[2]
    assert "Before pay" not in console.words("/audit") and "Before pay" in console.words(older)
    assert "Before look" not in (page := console.words("/audit?kind=&rule=large&since=2020-01-01T00:00"))
    assert "Before pay" in page and "No event matches" in console.words("/audit?until=2020-01-01")
    assert "violation , on input.amount" in console.words(f"/events/{pause.checkpoint_id}")
    with served.store.write() as connection:
        connection.execute("UPDATE events SET body = 'junk', time = 'never' WHERE position = 40")
    console.submit("/audit/verify")
    eventually(lambda: "event 40: it was edited" in console.words("/audit"))
    assert "intact" in served.console("other-lead").words("/audit")


def test_exports_keep_text_as_text(served):
    formula = '=1+1,"a"'
    served.client().start_job("shop", run_id=formula).before("pay", {**BIG, "memo": "a\nb"})
    console = served.console("lead")
    rows = list(csv.DictReader(io.StringIO(console.get("/audit/export?format=csv").content.decode("utf-8-sig"))))
    assert [(row["run"], row["fired"]) for row in rows] == [(f"'{formula}", ""), (f"'{formula}", "large, no-pin")]
    [event] = map(json.loads, console.get("/audit/export?outcome=pause").text.splitlines())
    [call] = map(json.loads, console.get("/audit/export?format=calls").text.splitlines())
    assert event["run"] == formula and call["input"] == event["payload"]["input"] == {**BIG, "memo": "a\nb"}


@pytest.mark.parametrize(
    ("path", "marked"),
    [
        ("input.cards[*].n", ["input.cards[0].n", "input.cards[1].n"]),
        ("payload.**.n", ["input.cards[0].n", "input.cards[1].n", "input.text"]),
        ('input["a.b"]', ['input["a.b"]']),
        ("input.text.n", ["input.text"]),
        ("the step", []),
    ],
)
def test_the_fields_that_a_path_marks(path, marked):
    payload = {"input": {"cards": [{"n": 1, "m": 2}, {"n": 3}], "a.b": {}, "text": '{"n": 1}'}}
    assert [row.path for row in fields_of(payload, [path], 10, 10).rows if row.matched] == marked


def test_a_matched_field_is_shown_however_long_the_step():
    shown = fields_of({"input": {"padding": list(range(1000)), "amount": 200}}, ["input.amount"], 3, 10)
    assert (shown.rows[-1].path, shown.left_out, shown.whole) == ("input.amount", 998, False)


def test_values_memories_and_what_was_remembered_are_shown_to_their_missions_readers(repo, tmp_path):
    write_workspace(repo)
    repo.write("missions/shop/trips.yaml", *DOCUMENTS)
    repo.publish()
    with serving(repo, tmp_path / "store.db") as served:
        id, console = add_bags(served.client().start_job("shop"), 2).checkpoint_id, served.console("lead")
        for path in ("/", f"/checkpoints/{id}", f"/events/{id}"):
            assert 'memory.trips["T1"].cabin economy' in console.words(path)
        assert "cabin" in str(served.ask("lead", "GET", f"/v1/checkpoints/{id}").json()["remembered"]["bags"])
        page = console.words("/rule?id=bags")
        assert "let trip memory.trips[input.id] expr input.bags > values.free_bags[trip.cabin]" in page
        assert "After get_trip: keeps the latest output by input.id" in page
        assert "The new fares" in console.words("/rules?search=business")
        page = console.words("/definition?id=free_bags")
        assert '"business": 2' in page and "Used by 1 rule Rule bags" in page and "Revision 1" in page
        assert "key input.id" in console.words("/definition?id=trips")
        assert "stops the job" in console.words("/rule?id=late")

        step = {"tool": "cancel", "input": {"id": "T1"}, "time": "2024-05-15T09:00:00Z"}
        tried = words_of(console.submit("/rule?id=late", phase="before", step=json.dumps(step | {"earlier": [LOOKUP]})))
        assert "does not hold" in tried and 'memory.trips["T1"] was' in tried
        for time, said in (("2024-05-15", "memory.trips[input.id] is unknown"), ("noon", "is not a time")):
            pasted = json.dumps(step | {"time": time})
            assert said in words_of(console.submit("/rules?mission=shop", phase="before", step=pasted))

        assert served.console("other-lead").get("/definition?id=free_bags").status_code == 404
        listed = [served.ask(name, "GET", "/v1/rules").json()["definitions"] for name in ("lead", "other-lead")]
        assert [[each["id"] for each in found] for found in listed] == [["free_bags", "watched", "trips"], []]
