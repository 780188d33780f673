import json
import subprocess
import sys

import pytest

from tests.support import ROOT, cli, cli_json, cli_lines, shared

EXAMPLE = ("--policies", ROOT / "policies")


def test_the_example_lints_without_a_warning():
    assert cli_json("lint", "--strict", *EXAMPLE, status=0)["findings"] == []


@pytest.mark.parametrize("flags", [(), ("--drafts", "--strict")])
def test_every_rule_is_seen_to_fire_and_to_pass(flags):
    report = cli_json("test", "--min-coverage", 100, *flags, *EXAMPLE, status=0)
    assert report["coverage"]["covered"] == report["coverage"]["rules"] > 10
    assert [case for case in report["cases"] if case["status"] == "passed" and case["messages"]] == []


def test_raising_the_certificate_limit_fails_a_case(repo):
    repo.copy_example()
    rule = repo.policies / "missions/airline/large-certificates.yaml"
    rule.write_text(rule.read_text().replace("value: 100", "value: 500"))
    assert "(input.amount is above 500) is false" in cli("test", status=1).stdout


# The rules for each clause that the recorded calls break.
CLAUSES = {
    "look-up-first": "look-up-before-booking look-up-before-changing look-up-before-cancelling",
    "payment-mix": "one-certificate-a-booking cards-in-a-booking",
    "bag-allowance": "bag-allowance",
    "basic-economy-fixed": "basic-economy-is-fixed",
    "same-route": "same-route",
    "change-payment": "no-certificate-for-changes",
    "cancel-eligible": "uninsured-cancellations",
    "cancel-unflown": "flown-trips-stay",
}


def test_recorded_calls_show_the_breaches_and_keep_no_birth_date():
    calls = shared("data/airline-calls.jsonl")
    lines = cli_lines("eval", calls, "--mission", "airline", "--now", "2024-05-15T15:00:00Z", *EXAMPLE, status=0)
    clause_of = {name: clause for clause, names in CLAUSES.items() for name in names.split()}
    found = {
        (clause_of.get(name, name), number)
        for number, line in enumerate(lines, 1)
        for name in line["before"]["fired"]
        if name != "large-certificates"  # this workspace's own addition to the policy
    }
    breaches = json.loads(subprocess.check_output([sys.executable, shared("cases/airline_breaches.py")]))
    assert len(found) == 91 and found == {(clause, number) for clause in breaches for number in breaches[clause]}
    assert sum("dob" in json.loads(line)["output"] for line in calls.read_text().splitlines()) > 600
    assert {line["after"]["outcome"] for line in lines} == {"continue"}
    assert not any("dob" in json.dumps(line["after"]["output"]) for line in lines)
