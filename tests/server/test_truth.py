"""The console's numbers and verdicts are the runtime's own."""

import csv
import html
import io
import json
import re

import pytest

from rulesctl.runtime.store import counts, trail
from tests.server.support import BIG, SMALL, serving, words_of, write_workspace
from tests.support import cli, cli_lines, judged, rule

CAP = rule("cap", check={"total": {"tool": "pay", "of": "input.amount"}, "greaterThan": 500}, onViolation="reject")
HUGE = rule("huge", check={"field": "input.amount", "greaterThan": 900}, tools=["pay", "gift"], onViolation="reject")
WATCH = rule("watch", "approvalRequired", tools=["gift", "pay"], status="shadow")


@pytest.fixture
def small_blocks(monkeypatch):
    for module in (counts, trail):
        monkeypatch.setattr(module, "BLOCK", 16)


def rows_behind(console, link):
    page, rows = console.get(link).text, 0
    stated = re.search(r"([\d,]+) events?, newest first", page)
    while True:
        rows += page.count('<td class="lead">')
        if not (older := re.search(r'href="([^"]*)">Older', page)):
            assert rows == (int(stated[1]) if stated else 0)
            return rows
        page = console.get(html.unescape(older[1])).text


def numbers_on(console, path):
    """By the query of each link that shows a number, after checking it against the rows behind that link."""
    shapes = (r"<span>[^<]*</span><strong>(\d+)", r'[^<]*</a><span class="figure">(\d+)', r"<span[^>]*>Would \D+(\d+)")
    found = {}
    for link, *numbers in re.findall(rf'href="(/audit[^"]*)"[^>]*>(?:{"|".join(shapes)})', console.get(path).text):
        link = html.unescape(link)
        number = found[re.sub(r".*since=[^&]*&|\w+=", "", link)] = int("".join(numbers))
        assert rows_behind(console, link) == number, link
    return found


def test_every_number_equals_the_rows_behind_it(repo, store, controller, small_blocks):
    write_workspace(repo)
    repo.write("more.yaml", HUGE, WATCH, judged(tools=["reply"]))
    repo.publish()
    controller.status = 401
    with serving(repo, store) as served:
        job, stopped = (served.client().start_job("shop") for _ in range(2))
        for amount in range(200, 216):
            served.decide(pause := job.before("pay", {"amount": amount}), "deny", **{"continue": True})
            assert job.wait(pause).outcome == "reject"
        for _ in range(14):
            job.before("pay", {"amount": 1000})
        for _ in range(5):
            stopped.before("wipe", BIG)
        job.before("reply", {}), job.before("reply", {}), job.before("gift", BIG), job.before("look", {})
        repo.write("more.yaml", HUGE, WATCH | {"status": "active"}, judged(tools=["reply"]))
        repo.publish()
        served.client().start_job("shop").before("gift", BIG)
        console = served.console("lead")
        expected = {"continued": 2, "paused": 18, "rejected": 14, "stopped": 1, "denied": 16, "unchecked": 4}
        expected |= {"no-pin&fired": 35, "large&fired": 30, "huge&fired": 14, "never&fired": 1, "j&fired": 1}
        expected |= {"watch&fired": 1, "watch&shadow-pause": 31}
        assert numbers_on(console, "/activity") == expected
        counts.save_counts(served.store)
        assert numbers_on(console, "/activity?period=1h&mission=shop") == expected
        assert "Rule j" not in console.words("/activity").partition("never fired")[2]

        refusals = {id: rows_behind(console, f"/audit?rule={id}&outcome=reject") for id in ("huge", "large", "watch")}
        assert refusals == {"huge": 14, "large": 0, "watch": 0} and rows_behind(console, "/audit?outcome=reject") == 30
        assert len(cli_lines("audit", "list", "--rule", "large", "--outcome", "pause")) == 16
        assert "watch (shadow violation)" in console.words("/audit?rule=watch")

        served.ask("manager", "POST", "/v1/erasures", {"runs": [job.run_id], "reason": "Asked for"})
        assert numbers_on(console, "/activity")["paused"] == 1
        assert numbers_on(served.console("other-lead"), "/activity") == {}


def test_every_rule_that_fired_can_be_reached(repo, tmp_path):
    write_workspace(repo)
    repo.write("many.yaml", *(rule(f"w{number:02}", "warning", tools=["look"]) for number in range(60)))
    repo.publish()
    with serving(repo, tmp_path / "store.db") as served:
        served.client().start_job("shop").before("look", BIG)
        console = served.console("lead")
        assert "most=2" in console.get("/activity").text and "Rule w59 1" in console.words("/activity?most=2")


def test_the_box_gives_a_jobs_verdict(repo, controller, tmp_path):
    write_workspace(repo)
    repo.write("more.yaml", judged(tools=["reply"], onViolation="reject"), WATCH, CAP)
    repo.write("missions/shop/filter.yaml", rule("no-card", remove=["input.card"]))
    repo.publish()
    controller.default = {"type": "noul", "noul": 0.9}
    with serving(repo, tmp_path / "store.db") as served:
        console = served.console("lead")

        def tried(path, step, **more):
            return words_of(console.submit(path, phase="before", step=json.dumps(step), **more)).partition("Try it")[2]

        reply = {"tool": "reply", "input": {"card": "4111"}}
        assert tried("/rules?mission=shop", reply).startswith(" Reject")
        assert "This rule: Violation" in tried("/rule?id=j", reply, scope="shop")
        assert len(controller.requests) == 2 and "4111" not in str(controller.requests)
        cli("try", "j", input=json.dumps(reply), status=0)
        assert len(controller.requests) == 3 and "4111" not in str(controller.requests)

        shadow = tried("/rule?id=watch", {"tool": "gift", "input": BIG})
        assert shadow.startswith(" Continue") and "Were it active, it would pause it" in shadow
        assert "write input" in tried("/rules?mission=shop", {"tool": "pay", "arguments": BIG})
        assert "go under input" in tried("/rules?mission=shop", {"tool": "pay", **BIG})
        pay = {"tool": "pay", "input": SMALL}
        assert "the job's first step" in tried("/rules?mission=shop", pay)
        assert tried("/rules?mission=shop", pay | {"earlier": [pay | {"input": {"amount": 499}}]}).startswith(" Reject")
        assert "Its output was not tried" in tried("/rules?mission=shop", pay | {"output": "Paid"})
        served.ask("lead", "POST", "/v1/halts", {"tool": "pay", "mission": "shop", "reason": "It pays twice"})
        assert "This call is halted" in tried("/rules?mission=shop", pay)
        assert "A halt is in force" in console.words("/") and "halt is" not in served.console("other-lead").words("/")


@pytest.mark.parametrize("asks_again", [False, True])
def test_an_approval_shows_what_then_became_of_the_step(repo, tmp_path, asks_again):
    write_workspace(repo)
    repo.write("cap.yaml", CAP)
    repo.publish()
    with serving(repo, tmp_path / "store.db") as served:
        job, console = served.client().start_job("shop"), served.console("lead")
        first, second = (job.before("pay", {"amount": 300}, step_id=id) for id in "ab")
        served.decide(first), served.decide(second)
        assert "not taken up" in console.words(f"/checkpoints/{second.checkpoint_id}")
        assert job.wait(first).outcome == "continue"
        asked = {"checkpoint": second.checkpoint_id, "timeout": 0}
        job.wait(second) if asks_again else served.ask("agent", "POST", f"/v1/jobs/{job.run_id}/wait", asked)
        assert "the step went on" in console.words(f"/checkpoints/{first.checkpoint_id}")
        assert "did not go on" in console.words(f"/checkpoints/{second.checkpoint_id}")
        assert (
            served.ask("lead", "GET", f"/v1/checkpoints/{second.checkpoint_id}").json()["fate"]["outcome"] == "reject"
        )


def test_an_approver_is_told_that_a_halt_would_reject_the_step(served):
    job, console = served.client().start_job("shop"), served.console("lead")
    paused, warning = job.before("pay", BIG), "the step is rejected even if approved"
    served.ask("lead", "POST", "/v1/halts", {"tool": "gift", "mission": "shop", "reason": "Another tool"})
    assert warning not in console.words("/")
    halt = served.ask("lead", "POST", "/v1/halts", {"tool": "pay", "mission": "shop", "reason": "It pays twice"}).json()
    assert warning in console.words("/")
    assert served.ask("lead", "GET", f"/v1/checkpoints/{paused.checkpoint_id}").json()["fate"]["halt"] == halt["id"]
    served.ask("lead", "POST", f"/v1/halts/{halt['id']}/lift", {"reason": "Mended"})
    assert warning not in console.words("/")


def test_a_refusal_names_what_was_asked_and_the_missions_that_it_takes(served):
    said = served.ask("lead", "POST", "/v1/halts", {"reason": "Everything"}).json()["message"]
    assert "may not halt calls of the workspace" in said and "with no limit of `missions`" in said


def test_a_card_shows_the_total_the_request_and_what_it_still_needs(repo, tmp_path):
    write_workspace(repo)
    daily = {"total": {"tool": "gift", "of": "input.amount"}, "greaterThan": 5000}
    asked = {"field": "input.to", "notFrom": ["conversation.user"]}
    terms = {"tools": ["gift"], "approval": {"people": 2, "timeout": "4h"}}
    repo.write("more.yaml", rule("daily", "approvalRequired", daily, **terms), rule("to", "approvalRequired", asked))
    repo.publish()
    with serving(repo, tmp_path / "store.db") as served:
        job = served.client().start_job("shop")
        job.message("user", "Send Ann a gift")
        job.before("gift", {"amount": 4950, "to": "Ann"})
        served.decide(job.before("gift", {"amount": 90, "to": "Eve"} | {f"field{n}": n for n in range(30)}))
        page = served.console("lead").words("/")
        assert "calls of gift 5040" in page and "Send Ann a gift" in page and "field29" in page
        assert "Approved by manager@corp.example" in page and "It needs 1 more approval by 20" in page


def test_finding_a_waiting_step(shared_server):
    console, prefix = shared_server.console("manager"), "customer-support-conversation-"
    for number, name in enumerate(["Émile", "100%_x", "Zoë", "Ann"]):
        job = shared_server.client("any-agent").start_job("bank" if number else "shop", run_id=f"{prefix}{number}")
        job.before("pay", {**BIG, "customer": name})

    def found(**query):
        page = words_of(console.get("/", params=query))
        return "".join(re.findall(rf"{prefix}(\d)", page))

    assert found() == found(view="list") == found(search="rule LARGE") == found(rule="Rule large") == "0123"
    assert [found(search=text) for text in ("émile", "%_", "ZOË", f" {prefix}3 ", "payload")] == [*"0123", ""]
    assert found(mission="bank") == "123" and found(tool="report") == ""
    assert "No step matches" in shared_server.console("other-lead").words("/?search=Émile")


@pytest.mark.parametrize("damage", ["outcome = 'continue'", "body = 'junk'", "time = 'x', outcome = 'x', fired = 'x'"])
def test_an_edited_event_is_marked_and_hides_no_other(served, damage):
    (job, pause), console = served.pause(), served.console("lead")
    job.before("look", {})
    with served.store.write() as connection:
        connection.execute(f"UPDATE events SET {damage} WHERE outcome = 'pause'")
    for path in (f"/events/{pause.checkpoint_id}", f"/checkpoints/{pause.checkpoint_id}", "/"):
        assert "has been altered" in console.words(path) and "Approve " not in console.words(path)
    assert [console.words(path).count("Altered") for path in (f"/job?run={job.run_id}", "/audit")] == [1, 1]
    assert "Continued" in console.words("/activity")
    rows = csv.DictReader(io.StringIO(console.get("/audit/export?format=csv").content.decode("utf-8-sig")))
    assert [row["altered"] for row in rows] == ["", "yes", ""]
    lines = map(json.loads, console.get("/audit/export").text.splitlines())
    assert [line.get("altered", False) for line in lines] == [False, True, False]
    assert console.get("/audit/export?format=calls").status_code == 200
    listed = cli_lines("audit", "list", "--run", job.run_id, "--store", served.store.backend.name)
    assert listed == served.ask("lead", "GET", "/v1/events").json()["events"]
    assert [each.get("altered", False) for each in listed] == [False, True, False]


def test_the_audit_page_takes_what_people_type_or_says_why_not(served):
    job, console = served.client().start_job("shop"), served.console("lead")
    job.before("wipe", BIG)
    for query in ("rule=Rule+never", "rule=never+", "rule=NEVER", f"run=+{job.run_id}+"):
        assert "Before wipe" in console.words(f"/audit?{query}")
    hints = {"rule=nevre": "never", "run=abc": "whole id", "since=2027-02-01&until=2027-01-01": "Swap the two dates"}
    for query, hint in (hints | {"kind=refusal": "refused at their start"}).items():
        assert hint in console.words(f"/audit?{query}").partition("No event matches")[2]
    assert "set recordPayloads" in console.words("/audit/export?format=calls")
    [row] = csv.DictReader(io.StringIO(console.get("/audit/export?format=csv&rule=never").content.decode("utf-8-sig")))
    assert (row["rules"], row["revision"], row["note"]) == (
        "never\nno-pin",
        "1\n1",
        "Change the rules\nChange the rules",
    )
    assert row["commit"].split()[0] == served.repo.git("rev-parse", "HEAD")


def test_paging_the_workspaces_rules_stays_there(repo, tmp_path):
    write_workspace(repo)
    repo.write("many.yaml", *(rule(f"w{number:02}", "warning") for number in range(60)))
    repo.publish()
    with serving(repo, tmp_path / "store.db") as served:
        console = served.console("lead")
        following = re.search(r'href="([^"]*)">Next', console.get("/rules?workspace=true").text)[1]
        assert "rules in the workspace" in console.words(html.unescape(following))
