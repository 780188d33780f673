import json
from xml.etree.ElementTree import fromstring

import pytest

from rulesctl.testing import load_unsigned
from tests.forges.test_github import runner as runner
from tests.guarantees.documents import above, approval, guarantee
from tests.support import cli, cli_json, rule

CAP = {"field": "input.amount", "greaterThan": {"expr": "values.cap"}}


def cap(value, **keys):
    return {"kind": "Value", "id": "cap", "value": value} | keys


def test_each_format_shows_a_broken_guarantee(repo):
    repo.write("r.yaml", approval(above(2000)))
    repo.write("g.yaml", guarantee(above(5000), id="kept"), guarantee())
    text = cli("test", status=1).stdout
    assert "policies/g.yaml:15: failed: No large refund goes unseen\n  Gets through: `refund " in text
    assert "2 guarantees: 1 proved, 1 broken." in text
    kept, broken = cli_json("test", status=1)["guarantees"]
    assert (kept["status"], kept["call"], broken["status"]) == ("proved", None, "broken")
    assert 1000 < broken["call"]["input"]["amount"] <= 2000 and broken["call"]["outcome"] == "continue"
    assert fromstring(cli("test", "--format", "junit", status=1).stdout).get("failures") == "1"
    assert "::error file=policies/g.yaml,line=15," in cli("test", "--format", "github", status=1).stdout


def test_publish_proves_guarantees_and_ships_none(repo):
    repo.write("r.yaml", approval())
    digest = load_unsigned().digest
    repo.write("g.yaml", guarantee())
    assert load_unsigned().digest == digest
    repo.publish()
    assert not any(b"claim" in each.read_bytes() for each in repo.dest.rglob("*") if each.is_file())
    repo.write("r.yaml", approval(above(2000)))
    repo.commit()
    refused = cli("publish", repo.dest, "--key", repo.key)
    assert refused.exit_code and "1 guarantee failed" in refused.output and "Gets through" in refused.output


@pytest.mark.parametrize(
    ("path", "document", "code"),
    [
        ("g.yaml", guarantee(above(1, "output.amount")), "phase"),
        ("g.yaml", guarantee(at_least="warn"), "bad-value"),
        ("g.yaml", guarantee(id="limit"), "repeated-id"),
        ("g.yaml", guarantee({"expr": "input.amount > values.cap"}), "unknown-name"),
        ("g.yaml", guarantee(let={"idle": "1"}), "unused"),
        ("g.yaml", guarantee(tools=["refnud"]), "unknown-tool"),
        ("g.yaml", guarantee(above(1, "input.amuont")), "unknown-field"),
        ("g.yaml", guarantee({"all": [above(9), {"field": "input.amount", "lessThan": 1}]}), "contradiction"),
        ("missions/none/g.yaml", guarantee(), "misplaced"),
    ],
)
def test_lint_finds_a_guarantee_that_would_say_nothing(repo, path, document, code):
    schema = {"type": "object", "properties": {"amount": {"type": "number"}}}
    repo.write("r.yaml", approval(), {"kind": "Tools", "tools": [{"name": "refund", "inputSchema": schema}]})
    cli("lint", "--strict", status=0)
    repo.write(path, document)
    assert f'"{code}"' in cli("lint", "--strict", "--format", "json", status=1).stdout


def test_new_starts_a_guarantee(repo):
    cli("new", "guarantee", "No large refund goes unseen", "--tool", "refund", status=0)
    cli("lint", "--strict", status=0)
    assert "1 guarantee: 1 proved." in cli("test", status=0).stdout


@pytest.mark.parametrize(
    ("path", "document", "direction"),
    [
        ("g.yaml", guarantee(above(2000), "reject"), "loosens"),
        ("g.yaml", guarantee(above(500), "reject"), "tightens"),
        ("g.yaml", guarantee(), "loosens"),
        ("g.yaml", guarantee(at_least="reject", tools=["mcp__shop__refund"]), "loosens"),
        ("g.yaml", guarantee(at_least="reject", exceptTools=["mcp__shop__refund"]), "loosens"),
        ("g.yaml", guarantee(at_least="reject", tools=["refund", "pay"]), "tightens"),
        ("g.yaml", guarantee(at_least="reject", status="inactive"), "loosens"),
        ("g.yaml", guarantee(at_least="reject", name="Other words"), "equivalent"),
        ("missions/shop/g.yaml", guarantee(at_least="reject"), "loosens"),
        (None, None, "loosens"),
    ],
)
def test_weakening_a_guarantee_needs_a_note(repo, path, document, direction):
    repo.write("r.yaml", rule())
    repo.write("missions/shop/scope.yaml", {"kind": "Scope"})
    first = repo.write("g.yaml", guarantee(at_least="reject"))
    repo.commit()
    first.unlink()
    if path:
        repo.write(path, document)
    [change] = cli_json("diff", "HEAD", "--check", status=int(direction == "loosens"))["changes"]
    assert (change["id"], change["subject"], change["direction"]) == ("claim", "guarantee", direction)
    if path:
        repo.write(path, document | {"changeNote": "Agreed with finance."})
        cli("diff", "HEAD", "--check", status=0)


def test_a_new_guarantee_tightens_and_must_hold(repo):
    repo.write("r.yaml", approval())
    repo.commit()
    repo.write("g.yaml", guarantee())
    assert "tightens: claim in policies/g.yaml" in cli("diff", "HEAD", "--check", status=0).stdout
    repo.write("g.yaml", guarantee(above(5)))
    assert "broken: claim in policies/g.yaml" in cli("diff", "HEAD", "--check", status=1).stdout


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_value_answers_for_the_guarantee_that_it_weakens_or_breaks(repo, encoding):
    repo.write("r.yaml", approval())
    repo.write("g.yaml", json.dumps(guarantee(CAP)).encode(encoding))
    repo.write("v.yaml", cap(1000))
    repo.commit()
    repo.write("v.yaml", cap(2000))
    assert "Guarantee `claim`: Loosens." in cli("diff", "HEAD", "--check", status=1).stdout
    repo.write("v.yaml", cap(2000, changeNote="Agreed with finance."))
    cli("diff", "HEAD", "--check", status=0)
    repo.write("v.yaml", cap(50))
    assert [each["id"] for each in cli_json("diff", "HEAD", "--check", status=1)["guarantees"]] == ["claim"]


def test_a_guarantee_that_failed_before_is_not_blamed_on_the_change(repo):
    repo.write("g.yaml", guarantee())
    repo.write("r.yaml", approval(above(2000)))
    repo.commit()
    repo.write("r.yaml", approval(above(3000), changeNote="Agreed with finance."))
    assert cli_json("diff", "HEAD", "--check", status=0)["guarantees"] == []


@pytest.mark.parametrize("edited", [approval(above(600)), rule("limit", "warning", above(600))])
def test_a_review_reads_no_more_than_the_proof_needs(repo, monkeypatch, edited):
    repo.write("g.yaml", guarantee(CAP))
    repo.write("v.yaml", cap(1000))
    repo.write("r.yaml", approval(above(500)))
    repo.write("other.yaml", approval(CAP, "other", tools=["*"]))
    repo.commit()
    repo.write("r.yaml", edited)
    monkeypatch.delattr("rulesctl.diff.comparing.read_all")
    assert cli_json("diff", "HEAD")["guarantees"] == []


def test_a_review_sees_the_filters_and_missions_that_it_did_not_read_at_first(repo):
    ssn = {"field": "input.ssn", "isNotEmpty": True}
    repo.write("g.yaml", guarantee(ssn))
    repo.write("f.yaml", rule("filter", remove=["input.ssn"]))
    repo.write("r.yaml", approval(ssn))
    repo.commit()
    repo.write("r.yaml", approval(ssn, status="inactive"))
    assert cli_json("diff", "HEAD")["guarantees"] == []
    repo.git("checkout", ".")
    repo.write("missions/shop/m.yaml", rule("mask", mask={"field": "input", "pattern": "-", "with": ""}))
    repo.commit()
    repo.write("r.yaml", approval(ssn, status="inactive"))
    assert [each["id"] for each in cli_json("diff", "HEAD")["guarantees"]] == ["claim"]


@pytest.mark.parametrize("path", ["g.yaml", "r.yaml", "other.yaml"])
def test_a_rule_counts_in_a_review_only_with_its_values(repo, path):
    def write(limit):
        files = {"g.yaml": [guarantee()], "r.yaml": [approval(above(limit))], "other.yaml": [], "v.yaml": [cap(9000)]}
        files[path].append(approval(CAP, "other"))
        for name in filter(files.get, files):
            repo.write(name, *files[name])

    write(500)
    repo.commit()
    write(2000)
    assert [each["status"] for each in cli_json("diff", "HEAD")["guarantees"]] == ["broken"]


def test_a_guarantee_is_picked_by_its_id(repo):
    repo.write("r.yaml", approval(), guarantee(), guarantee(above(5), id="other"))
    assert "1 guarantee: 1 proved." in cli("test", "-k", "claim", status=0).stdout


def test_two_harmless_edits_together_break_a_guarantee_and_the_comment_shows_the_call(repo, runner):
    def edit(branch, path, document):
        repo.git("checkout", "-q", "-b", branch, "main")
        repo.write(path, document | {"changeNote": "The other rule still covers large refunds."})
        runner.check(0)
        assert "guarantee" not in runner.api.comments[0]["body"]

    repo.write("g.yaml", guarantee())
    repo.write("refunds.yaml", approval(above(500), "refunds"))
    repo.write("money.yaml", approval(above(1000), "money", tools=["refund", "pay"]))
    runner.base = repo.commit()
    edit("narrow", "money.yaml", approval(above(1000), "money", tools=["pay"]))
    edit("raise", "refunds.yaml", approval(above(2000), "refunds"))
    runner.base = repo.git("rev-parse", "narrow")  # the first has been merged
    repo.git("merge", "-q", "--no-edit", "narrow")
    assert "::error file=policies/g.yaml,line=1," in runner.check(1)
    body = runner.api.comments[0]["body"]
    assert "**No large refund goes unseen**: **This guarantee is broken.**" in body
    shown = json.loads(body.partition("Gets through: `refund ")[2].partition("`")[0])
    assert shown["amount"] > 1000 and load_unsigned().evaluate("refund", shown).outcome == "continue"
