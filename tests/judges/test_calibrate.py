import json
import re

from tests.judges.chat_server import believing
from tests.judges.helpers import CATEGORY, RATE
from tests.support import ROOT, cli, cli_json, judged, rule


def lines(*steps):
    return "".join(json.dumps({"tool": "pay", "input": {"p": p}, "violation": label}) + "\n" for p, label in steps)


def as_the_step_says(prompt):
    p = float(re.search(r'"p": ([\d.]+)', prompt)[1])
    return believing(yes=p, poor=p, good=1 - p, bad=p, z=1 - p)(prompt)


def counts(score):
    return [score[key] for key in ("right", "misses", "falseAlarms", "uncertain", "failed")]


def test_mistakes_are_counted_and_the_better_thresholds_do_as_they_claim(repo, chat):
    repo.write("r.yaml", judged(status="draft"))
    chat.model, steps = as_the_step_says, lines((0.05, False), (0.25, True), (0.5, True), (0.8, False), (0.9, True))
    report = cli_json("controller", "calibrate", "j", "-", input=steps, status=0)
    assert counts(report["now"]) == [2, 1, 1, 1, 0]
    assert [each["kind"] for each in report["steps"]] == ["right", "miss", "uncertain", "falseAlarm", "right"]
    printed = cli("controller", "calibrate", "j", "-", input=steps, status=0).stdout
    assert "Missed, by line: 2" in printed and "False alarms, by line: 4" in printed and "instead" in printed
    [better] = report["better"]
    assert counts(better) == [4, 0, 1, 0, 0]
    repo.write("r.yaml", judged(check=better["thresholds"]))
    assert cli_json("controller", "calibrate", "j", "-", input=steps, status=0)["now"] == better


def test_ratings_and_categories_get_a_better_confidence(repo, chat):
    repo.write("r.yaml", judged("rate", check=RATE), judged("kind", check=CATEGORY))
    chat.model = as_the_step_says
    for name in ("rate", "kind"):
        report = cli_json("controller", "calibrate", name, "-", input=lines((0.38, False), (0.9, True)), status=0)
        assert counts(report["now"]) == [1, 0, 0, 1, 0] and counts(report["better"][0]) == [2, 0, 0, 0, 0]
        assert report["better"][0]["thresholds"] == {"minConfidence": 0.6}


def test_steps_are_judged_as_a_job_would_show_them(repo, chat):
    repo.write("r.yaml", judged(onlyIf={"field": "input.p", "greaterThan": 0.1}), rule("f", remove=["input.p"]))
    report = cli_json("controller", "calibrate", "j", "-", input=lines((0.05, True), (0.77, False), (0.9, None)))
    assert counts(report["now"]) == [1, 1, 0, 0, 0] and len(chat.prompts) == 2 and "0.77" not in chat.prompts[0]


def test_a_failed_controller_is_no_good_score(repo, chat):
    repo.write("r.yaml", judged())
    chat.statuses = [401] * 2
    report = cli_json("controller", "calibrate", "j", "-", input=lines((0, False)), status=1)
    assert counts(report["now"]) == [0, 0, 0, 0, 1] and report["better"] == []


def test_bad_input_is_refused_before_anything_is_asked(repo, chat):
    repo.write("r.yaml", judged(), rule())
    for name, steps, words in [
        ("j", lines((0, True), (0, "no")), "Line 2: `violation` must be true or false"),
        ("j", lines((0, None)), "No step has a label"),
        ("j", "", "No step has a label"),
        ("r", lines((0, True)), "not a judged rule"),
        ("nothing", lines((0, True)), "no rule `nothing`"),
    ]:
        assert words in cli("controller", "calibrate", name, "-", input=steps, status=2).output
    assert chat.requests == []


def test_the_benchmarks_rules_are_sound():
    cli("lint", "--policies", ROOT / "benchmarks" / "judges" / "policies", status=0)
