"""Replay, the formats, and the manual's examples."""

import json
import re
import shlex

import pytest

from rulesctl.diff import compare_rulebooks, render, with_replay
from rulesctl.model.calls import Call
from rulesctl.model.rulebook import Rulebook
from rulesctl.model.settings import Controls, Policy
from tests.support import cli, cli_json, doc_blocks, judged, model_rules, rule


def review_of(old, new):
    return compare_rulebooks(Rulebook(tuple(model_rules(*old))), Rulebook(tuple(model_rules(*new))))


def above(limit, id="r", **keys):
    return rule(id, check={"field": "input.amount", "greaterThan": limit}, **keys)


def payments(*amounts, **keys):
    return [Call("pay", {"amount": amount, "to": "customer-7"}, line=n, **keys) for n, amount in enumerate(amounts, 1)]


def impacts(review):
    return {each.id: (each.replay.changed, each.replay.affected) for each in review.changes}


def test_a_call_that_another_rule_still_stops_keeps_its_outcome():
    review = review_of([above(100), above(300, "cap")], [above(500), above(300, "cap")])
    review = with_replay(review, payments(50, 200, 400, 600))
    assert (review.replay.calls, review.replay.changed, impacts(review)) == (4, 1, {"r": (1, 2)})


def test_warnings_filters_and_judged_rules_count_as_other_treatment():
    new = [
        above(100, severity="warning"),
        rule("f", remove=["input.to"]),
        rule("idle", remove=["input.none"]),
        judged(),
    ]
    review = with_replay(review_of([], new), payments(50, 200))
    assert impacts(review) == {"r": (0, 1), "f": (0, 2), "idle": (0, 0), "j": (0, 2)}


def test_the_calls_of_a_run_are_each_others_earlier_steps():
    old, new = (rule(check={"total": {"tool": "pay", "of": "input.amount"}, "greaterThan": n}) for n in (100, 200))
    assert with_replay(review_of([old], [new]), payments(60, 60, 60, 60, run="a")).replay.changed == 2
    assert with_replay(review_of([old], [new]), payments(60, 60, 60, 60)).replay.changed == 0


def test_a_policy_is_replayed():
    rules = tuple(model_rules(above(100)))
    review = compare_rulebooks(Rulebook(rules), Rulebook(rules, policy=Policy(Controls("reject"))))
    assert with_replay(review, payments(50, 200)).changes[0].replay.outcomes == {"stop, now reject": 1}


def test_a_replay_takes_the_given_mission_then_the_calls_then_the_rules(repo):
    repo.write("missions/a/r.yaml", above(100))
    repo.write("missions/b/r.yaml", above(900, "other"))
    repo.commit()
    (repo.policies / "missions/a/r.yaml").unlink()
    calls = "\n".join(json.dumps({"tool": "pay", "input": {"amount": 200}, "mission": m}) for m in ("a", "b", None))
    (repo.root / "calls.jsonl").write_text(calls)
    for arguments, changed in (([], 2), (["--mission", "a"], 3), (["--mission", "b"], 0)):
        assert cli_json("diff", "HEAD", "--replay", "calls.jsonl", *arguments)["replay"]["changed"] == changed


@pytest.mark.parametrize("format", ["text", "json", "markdown"])
def test_payloads_are_shown_only_when_asked_and_never_what_a_filter_hides(format):
    review = review_of([above(100)], [above(500)])
    assert "customer-7" not in render(with_replay(review, payments(200)), format)
    assert "customer-7" in render(with_replay(review, payments(200), show_values=True), format)
    review = review_of([above(100), rule("f", remove=["input.to"])], [above(500)])
    assert "customer-7" not in render(with_replay(review, payments(200), show_values=True), format)


ODD = "::error::a\n::set-output b ##[error]c <img src=x> @corp/all #12 [d](https://e.example) `f` \x1b[31m \u202e |"


def odd_review():
    check = {"field": "input.a", "equals": ODD}
    return review_of([rule(check=check, name=ODD)], [rule(check=check, name=ODD, status="draft", changeNote=ODD)])


@pytest.mark.parametrize("format", ["text", "json", "markdown"])
def test_rule_text_is_no_command_or_escape_code(format):
    report = render(odd_review(), format)
    assert all(line.isprintable() and not line.lstrip().startswith("::") for line in report.split("\n"))
    assert "##[" not in report


def test_rule_text_survives_json():
    assert json.loads(render(odd_review(), "json"))["changes"][0]["witnesses"][0]["input"] == {"a": ODD}


def test_rule_text_is_no_markup():
    from markdown_it import MarkdownIt

    html = MarkdownIt("commonmark").render(render(odd_review(), "markdown"))
    assert set(re.findall(r"<(\w+)", html)) == {"h2", "p", "strong", "ul", "li", "code"}
    assert not re.search(r"@\w|#\d|://", re.sub(r"<code>.*?</code>", "", html))


def test_a_very_large_change_fits_a_comment_with_loosening_first():
    added = [above(n, f"a{n}", name="é" * 150) for n in range(300)]
    comment = render(review_of([above(1, "z-removed")], added), "markdown")
    assert len(comment.encode()) <= 60_000
    assert comment.index("z-removed") < comment.index("`a0`")
    assert f"Not shown, for want of room: {300 - comment.count('**Tightens.**')} tightening." in comment


def test_the_manual(repo):
    page = "docs/review.md"
    before, after, noted = doc_blocks(page, "yaml")
    repo.write("certificates.yaml", before)
    repo.commit()
    repo.write("certificates.yaml", after)
    (repo.root / "calls.jsonl").write_text(doc_blocks(page, "jsonl")[0])
    commands = [shlex.split(line)[1:] for block in doc_blocks(page, "sh") for line in block.splitlines()]
    plain, gate, replay, comment, record = commands
    assert cli(*plain, status=0).stdout == doc_blocks(page, "text")[0]
    cli(*gate, status=1)
    assert doc_blocks(page, "text")[1] in cli(*replay, status=0).stdout
    repo.write("certificates.yaml", after + noted)
    cli(*gate, status=0)
    assert cli(*comment, status=0).stdout == doc_blocks(page, "markdown")[0]
    assert json.loads(cli(*record, status=0).stdout)["changes"][0]["direction"] == "loosens"
