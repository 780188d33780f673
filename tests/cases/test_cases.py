import shlex
from xml.etree import ElementTree

import pytest

from rulesctl.cases.running import require_passing
from rulesctl.lint import read_clean
from rulesctl.model.errors import Refused
from tests.support import cli, cli_json, doc_blocks, judged, rule
from tests.trips import LATE, LOOKUP, TRIPS

LIMIT = rule("limit", "approvalRequired", tools=["refund"])
JUDGED = judged("j", tools=["refund"])
FILTER = rule("f", remove=["output.ssn"], tools=["refund"])


def case(expect, **keys):
    return {"name": "a case", "tool": "refund", "expect": expect} | keys


def run(repo, rules, *cases, flags=(), status=None, folder=""):
    repo.write("rules.yaml", *rules)
    repo.write(f"{folder}test.yaml", {"kind": "Test", "cases": list(cases)})
    return cli_json("test", *flags, status=status)


def result(repo, rules, one, **options):
    [found] = run(repo, rules, one, **options)["cases"]
    return found["status"], " ".join(found["messages"])


TOTAL = rule("t", check={"total": {"tool": "refund", "of": "input.amount"}, "greaterThan": 100})
FIRST = {"tool": "refund", "input": {"amount": 60}}


@pytest.mark.parametrize(
    ("rules", "one"),
    [
        ([LIMIT], case({"outcome": "pause", "fired": ["limit"]}, input={"amount": 101})),
        ([LIMIT | {"status": "shadow"}], case({"outcome": "continue", "fired": ["limit"]}, input={"amount": 101})),
        ([FILTER | {"status": "shadow"}], case({"fired": ["f"], "output": {"ssn": 1}}, output={"ssn": 1})),
        ([FILTER], case({"output": '{ "a" : 1.0 }'}, output='{"ssn": 1, "a": 1}')),
        ([FILTER], case({"outcome": "reject", "output": None}, output='{"ssn": 1')),
        ([FILTER], case({"fired": ["f"]}, output=None)),
        ([rule("i", remove=["input.pin"])], case({"input": {"a": 1}}, input={"a": 1, "pin": 2})),
        (
            [rule(check={"field": "context.tier", "equals": "free"})],
            case({"outcome": "stop"}, context={"tier": "free"}),
        ),
        ([TOTAL], case({"outcome": "continue"}, input={"amount": 40}, earlier=[FIRST])),
        ([TOTAL], case({"outcome": "stop"}, input={"amount": 41}, earlier=[FIRST])),
        ([TOTAL | {"when": "after"}], case({"outcome": "continue"}, input={"amount": 40}, output=1, earlier=[FIRST])),
        ([TOTAL | {"when": "after"}], case({"outcome": "stop"}, input={"amount": 41}, output=1, earlier=[FIRST])),
        ([JUDGED], case({"outcome": "stop", "fired": ["j"]}, answers={"j": {"noul": 0.9}})),
        ([JUDGED], case({"outcome": "pause", "fired": []}, answers={"j": {"noul": 0.5}})),
        ([JUDGED], case({"outcome": "pause"}, answers={"j": {}})),
        ([JUDGED, rule()], case({"outcome": "stop", "fired": ["r"]}, input={"amount": 101})),
        ([rule(tools=["*"], exceptTools=["refund"])], case({"outcome": "continue"}, input={"amount": 101})),
    ],
)
def test_a_right_case_passes(repo, rules, one):
    assert result(repo, rules, one, flags=["--strict"], status=0) == ("passed", "")


@pytest.mark.parametrize(
    ("rules", "one", "said"),
    [
        ([LIMIT], case({"outcome": "pause"}, input={"amount": 5}), "(input.amount is above 100) is false"),
        ([LIMIT], case({"fired": []}, input={"amount": "lots"}), "is unknown, since input.amount could not be read"),
        ([LIMIT], case({"fired": ["limit"]}, output=1), "`limit` is checked before refund. With an `output`"),
        ([LIMIT], case({"outcome": "pause"}, tool="other"), "No rule in this scope is checked before `other`"),
        ([LIMIT | {"status": "shadow"}], case({"outcome": "pause"}, input={"amount": 101}), "as a shadow rule"),
        ([TOTAL], case({"outcome": "stop"}, input={"amount": 60}), "is above 100) is false"),
        ([FILTER], case({"output": {"a": True}}, output={"a": 1}), "Expected output.a to be true, got 1"),
        ([FILTER], case({"output": {}}, output={"tax": 1}), "Expected output.tax to be absent, got 1"),
        ([FILTER], case({"output": {}}, output="{ssn: 1"), "it is withheld"),
        ([JUDGED], case({"fired": ["j"]}, answers={"j": {"noul": 0.1}}), "the verdict is pass"),
        # Mistakes in the case itself
        ([LIMIT], case({"fired": ["limt"]}), "No rule has the id `limt`; did you mean `limit`?"),
        ([LIMIT], case({"outcome": "continue"}, answers={"gone": {"noul": 0}}), "No rule has the id `gone`"),
        ([LIMIT], case({"outcome": "continue"}, answers={"limit": {"noul": 0}}), "is not judged"),
        ([LIMIT | {"status": "inactive"}], case({"fired": ["limit"]}), "is inactive"),
        ([LIMIT], case({"output": None}), "needs an `output`"),
        ([JUDGED], case({"outcome": "pause"}, answers={"j": {"nuol": 0.9}}), "can't be used: `probability` is not"),
        ([JUDGED], case({"outcome": "continue"}, tool="x", answers={"j": {"noul": 0}}), "its answer is never used"),
        ([LIMIT], case({"outcome": "continue"}, tool="x" * 501), "A tool's name must be"),
        # No answer could mend these
        ([JUDGED, LIMIT], case({"fired": ["limit"]}, input={"amount": 5}), "`limit` did not fire"),
        ([JUDGED, LIMIT], case({"outcome": "continue"}, input={"amount": 101}), "got pause"),
    ],
)
def test_a_wrong_case_fails_with_the_cause(repo, rules, one, said):
    status, message = result(repo, rules, one, status=1)
    assert status == "failed"
    assert said in message


@pytest.mark.parametrize(
    ("rules", "one", "status", "said"),
    [
        ([JUDGED], case({"outcome": "stop"}), "skipped", "--live"),
        ([JUDGED], case({"outcome": "continue", "fired": []}), "skipped", "--live"),
        ([LIMIT | {"status": "draft"}], case({"fired": ["limit"]}), "skipped", "--drafts"),
        ([LIMIT], case({"outcome": "continue"}, tool="Refund"), "passed", "did you mean `refund`?"),
        ([LIMIT], case({"outcome": "continue"}, tool="other"), "passed", "nothing could have fired"),
        ([LIMIT], case({"outcome": "continue"}, input={"ammount": 500}), "passed", "did you mean `amount`?"),
        ([TOTAL, LIMIT], case({"fired": []}, earlier=[{"tool": "refnud"}]), "passed", "earlier tool `refnud`"),
        ([rule(), FILTER], case({"outcome": "continue"}, input={"amount": 101}, output=1), "passed", "never get"),
    ],
)
def test_a_case_that_shows_nothing_says_so(repo, rules, one, status, said):
    found, message = result(repo, rules, one, status=0)
    assert found == status
    assert said in message
    assert said in cli("test", "--strict", status=1).stdout


def test_cases_run_in_the_scope_of_their_folder(repo):
    repo.write("missions/shop/limit.yaml", LIMIT)
    one = case({"fired": ["limit"]}, input={"amount": 101})
    assert result(repo, [FILTER], one, folder="missions/shop/") == ("passed", "")
    repo.write("test.yaml", {"kind": "Test", "cases": [one]})
    assert "`limit` belongs to mission shop, and this case runs in the workspace" in cli("test", status=1).stdout
    assert "1 case: 1 passed" in cli("test", "-k", "SHOP", status=0).stdout
    assert "No case has `zebra`" in cli("test", "-k", "zebra", status=2).output


def test_drafts_are_tried_when_asked(repo):
    one = case({"outcome": "pause", "fired": ["limit"]}, input={"amount": 101})
    assert result(repo, [LIMIT | {"status": "draft"}], one, flags=["--drafts"]) == ("passed", "")


def test_live_asks_only_what_has_no_answer_and_shows_the_filtered_step(repo, controller):
    controller.answers = {"j": {"type": "noul", "noul": 0.9}}
    rules = [JUDGED, judged("k"), rule("pin", remove=["input.pin"])]
    one = case({"outcome": "stop", "fired": ["j", "pin"]}, input={"pin": 1234}, answers={"k": {"noul": 0}})
    assert result(repo, rules, one, flags=["--live"]) == ("passed", "")
    [request] = controller.requests
    assert (list(request["questions"]), request["state"]["input"]) == (["j"], {})


def test_a_failed_live_controller_does_not_pass_for_a_pause(repo, controller, monkeypatch):
    monkeypatch.delenv("TYPESAFE_API_KEY")
    status, message = result(repo, [JUDGED], case({"outcome": "pause"}), flags=["--live"], status=1)
    assert (status, "TYPESAFE_API_KEY is not set" in message) == ("failed", True)


WARNING = rule("w", "warning", tools=["refund"])


@pytest.mark.parametrize(
    ("rules", "cases", "never_fired", "never_passed"),
    [
        ([LIMIT], [case({"outcome": "pause"}, input={"amount": 101})], [], ["limit"]),
        ([LIMIT], [case({"outcome": "continue"}, input={"amount": 1})], ["limit"], []),
        (
            [LIMIT],
            [case({"fired": []}, tool="other"), case({"fired": []}, input={"amount": 101})],
            ["limit"],
            ["limit"],
        ),
        ([WARNING], [case({"outcome": "continue"}, input={"amount": n}) for n in (1, 101)], ["w"], ["w"]),
        ([WARNING], [case({"fired": ["w"]}, input={"amount": 101}), case({"fired": []})], [], []),
        ([LIMIT, rule()], [case({"outcome": "stop"}, input={"amount": 101})], ["limit"], ["limit", "r"]),
        ([FILTER], [case({"fired": ["f"]}, output={"SSN": 1})], ["f"], []),
        ([FILTER], [case({"output": {}}, output={"ssn": 1})], [], []),
        ([JUDGED, LIMIT], [case({"fired": ["j", "limit"]}, input={"amount": 101})], ["j"], ["j", "limit"]),
        ([JUDGED], [case({"fired": []}, answers={"j": {"noul": 0.5}})], ["j"], ["j"]),
        ([LIMIT | {"status": "draft"}, WARNING | {"status": "inactive"}], [case({"fired": []})], [], []),
    ],
)
def test_coverage_counts_only_what_a_case_shows(repo, rules, cases, never_fired, never_passed):
    coverage = run(repo, rules, *cases, flags=["--coverage"])["coverage"]
    assert (coverage["neverFired"], coverage["neverPassed"]) == (never_fired, never_passed)


def test_the_minimum_is_enforced(repo):
    run(repo, [FILTER, LIMIT], case({"output": {}}, output={"ssn": 1}), flags=["--min-coverage", 50], status=0)
    said = cli("test", "--min-coverage", 50.1, status=1).stdout
    assert "1 of 2 rules (50%), which is under the minimum of 50.1%.\nNo case fires:\n  limit (Rule limit)" in said


def test_no_cases_and_rules_that_do_not_lint(repo):
    repo.write("rules.yaml", LIMIT)
    assert "There are no test cases" in cli("test", status=1).stdout
    cli("test", "--strict", status=1)
    cli("test", "--min-coverage", 1, status=1)
    repo.write("test.yaml", {"kind": "Test", "cases": [case({"outcom": "pause"})]})
    assert "outcom" in cli("test", status=1).stderr


def test_names_stay_text_in_junit_and_annotations(repo):
    name = '<é & "b">\x1b[2J\n::error::x'
    cases = [case({"outcome": "reject"}, name=name), case({"outcome": "stop"}), case({"fired": []}, answers={"j": {}})]
    run(repo, [JUDGED], *cases, flags=["--junit", "out/results.xml"], status=1)
    printed = cli("test", "--format", "junit", status=1).stdout
    assert printed == (repo.root / "out/results.xml").read_text()
    [suite] = ElementTree.fromstring(printed)
    assert [suite.get(key) for key in ("name", "tests", "failures", "skipped")] == ["policies/test.yaml", "3", "1", "1"]
    assert suite[0].get("name") == '<é & "b">\\x1b[2J ::error::x'
    assert [[child.tag for child in each] for each in suite] == [["failure"], ["skipped"], []]
    lines = cli("test", "--format", "github", status=1).stdout.splitlines()
    assert [line.split()[0] for line in lines] == ["::error", "::notice", "::error"]
    assert "\x1b" not in cli("test").stdout


def test_failures_stop_a_release(repo):
    run(repo, [LIMIT, JUDGED], case({"outcome": "stop"}))
    require_passing(read_clean(repo.policies))
    run(repo, [LIMIT], case({"outcome": "stop"}))
    with pytest.raises(Refused, match=r"1 test case failed:\npolicies/test.yaml:4: a case: Expected the outcome stop"):
        require_passing(read_clean(repo.policies))
    cli("keys", "generate", "--out", repo.key, status=0)
    repo.commit()
    assert "1 test case failed" in cli("publish", repo.dest, "--key", repo.key, status=1).stderr
    assert not list(repo.dest.rglob("*.json"))


def test_the_page_on_testing(repo):
    rules, tests = doc_blocks("docs/testing.md", "yaml")
    repo.write("refunds.yaml", rules)
    repo.write("refunds.test.yaml", tests)
    cli(*shlex.split(doc_blocks("docs/testing.md", "sh")[0])[1:], status=0)
    repo.write("refunds.yaml", rules.replace("100", "500"))
    assert [cli("test", status=1).stdout] == doc_blocks("docs/testing.md", "text")


@pytest.mark.parametrize("format_", ["text", "junit"])
def test_a_report_holds_no_workflow_command(repo, format_):
    name, odd = "a ##[error]b", "x\n ::error::y"
    repo.write("rules.yaml", rule("::error::id"))
    repo.write("test.yaml", {"kind": "Test", "cases": [case({"fired": [odd]}, name=name)]})
    report = cli("test", "--coverage", "--format", format_, status=1).stdout
    assert "##[" not in report
    assert not any(line.lstrip().startswith("::") for line in report.splitlines())
    if format_ == "junit":
        found = ElementTree.fromstring(report).find(".//testcase")
        assert found.get("name") == name
        assert odd in found.find("failure").text


def test_earlier_calls_write_memories_and_times_need_no_quotes(repo):
    seen = {"kind": "Memory", "id": "seen", "tools": ["get_trip"], "value": "now"}
    stale = rule("stale", check={"expr": "now - memory.seen > duration('1h')"}, tools=["get_trips"])
    repo.write("rules.yaml", seen, stale)
    cases = (
        f"- {{name: at {time}, tool: get_trips, time: {time}, expect: {{fired: [{fired}]}},"
        " earlier: [{tool: get_trip, output: {}, time: 2024-05-15 12:00:00}]}"
        for time, fired in (("2024-05-15T14:30:00+02:00", ""), ("2024-05-16", "stale"))
    )
    repo.write("test.yaml", "\n".join(["kind: Test", "cases:", *cases]))
    assert cli_json("test", "--strict", "--min-coverage", "100", status=0)["passed"] == 2


@pytest.mark.parametrize(
    ("keys", "status", "said"),
    [
        ({"time": "noon"}, "failed", "`noon` is not a time. Write it like"),
        ({"earlier": [LOOKUP | {"time": "2024-02-30"}]}, "failed", "`2024-02-30` is not a time"),
        ({}, "passed", "`late` fired because `now` is unknown"),
        ({"time": "2024-05-15"}, "failed", '.booked) > duration("24h")) is false.'),
    ],
)
def test_a_case_is_told_what_is_wrong_with_its_time(repo, keys, status, said):
    one = case({"fired": ["late"]}, tool="cancel", input={"id": "T1"}, earlier=[LOOKUP]) | keys
    found = result(repo, [TRIPS, LATE], one)
    assert found[0] == status and said in found[1]


def test_a_failure_names_the_part_of_an_expression_that_decided_once(repo):
    either = rule(check={"expr": "input.a > 1 || input.b > 1"})
    said = result(repo, [either], case({"fired": []}, input={"a": 0, "b": 2}))[1]
    assert said.endswith("`r` fired: (input.b > 1) is true.")
