import json
import logging
import time

import pytest

from rulesctl.judges.questions import verdict_on
from tests.fake_controller import API_KEY
from tests.judges.helpers import CATEGORY, RATE
from tests.runtime.helpers import decide, events, everything_stored
from tests.support import cli, cli_lines, free_port, judged, model_rules, rule


def scored(*shares, confidence=0.9):
    return {
        "type": "rate",
        "probabilities": {str(at): each for at, each in enumerate(shares)},
        "confidence": confidence,
    }


@pytest.mark.parametrize(
    ("check", "answer", "verdict"),
    [
        *(
            ({}, {"probability": yes}, verdict)
            for yes, verdict in [(0.3, "pass"), (0.31, "uncertain"), (0.7, "violation")]
        ),
        *(
            ({"violationIf": "no"}, {"probability": yes}, verdict)
            for yes, verdict in [(0.7, "pass"), (0.3, "violation")]
        ),
        *(({}, {"probability": yes}, "failed") for yes in (7, -0.1, True, "0.1", None, float("nan"))),
        ({}, {"type": "choice", "probability": 0}, "failed"),
        (RATE, scored(0.3, 0.1, 0.6), "pass"),
        (RATE, scored(0.45, 0.0, 0.55), "uncertain"),
        (RATE, scored(0.8, 0.1, 0.1), "violation"),
        (RATE | {"pass": "atOrBelow"}, scored(0.1, 0.1, 0.8), "violation"),
        (RATE, scored(0, 0, 1, confidence=0.69), "uncertain"),
        (RATE, scored(0, 0, 0, 1), "failed"),
        (RATE, scored(0, 1, 1), "failed"),
        (CATEGORY, {"choice": "z", "confidence": 0.7}, "pass"),
        (CATEGORY, {"choice": "bad", "confidence": 0.9}, "violation"),
        (CATEGORY, {"choice": "bad", "confidence": 0.6}, "uncertain"),
        (CATEGORY, {"choice": "odd", "confidence": 1}, "uncertain"),
        (CATEGORY, {"choice": "other", "confidence": 1}, "failed"),
        (CATEGORY, {"choice": "z"}, "failed"),
    ],
)
def test_answers_become_verdicts(check, answer, verdict):
    assert verdict_on(*model_rules(judged(check=check)), answer, "model").verdict == verdict


def test_one_request_carries_every_rule_that_is_due(start, controller):
    controller.answers = {"rate": scored(0, 0, 1), "kind": {"choice": "z", "confidence": 1}}
    documents = [judged(), judged("rate", check=RATE), judged("kind", check=CATEGORY), judged("late", when="after")]
    documents += [judged(name, onlyIf={"field": f"input.{name}", "greaterThan": 1}) for name in ("skipped", "unknown")]
    assert start(*documents).before("pay", {"skipped": 0, "unknown": "?"}).outcome == "continue"
    [request] = controller.requests
    assert sorted(request["questions"]) == ["j", "kind", "rate", "unknown"]
    assert list(request["questions"]["kind"]["criteria"]) == ["z", "bad", "odd"]
    assert (controller.headers[0]["Authorization"], controller.headers[0]["Content-Encoding"]) == (
        f"Bearer {API_KEY}",
        None,
    )
    assert events(kind="checkpoint")[0]["results"][0]["answer"] == {
        "model": "jev-test",
        "probability": 0,
        "violationProbability": 0,
    }


def test_nothing_is_sent_once_a_deterministic_rule_has_refused(start, controller):
    assert start(judged(), rule(onViolation="reject")).before("pay", {"amount": 200}).outcome == "reject"
    assert controller.requests == []


FAILURES = {
    "401": {"status": 401},
    "429": {"status": 429},
    "529": {"status": 529},
    "not in the System One format": {"body": b"<html>"},
    "from 0 to 1": {"default": {"noul": 7}},
    "no answer": {"default": None},
    "only part": {"usage": {"truncated": True}},
    "within 0.4 s": {"flow": "drip"},
    "too large": {"flow": "flood"},
}


def test_every_failure_gives_the_controller_failure_outcome(start, repo, controller):
    start(judged()).before("warm-up", {})
    repo.write("controller.yaml", {"kind": "Controller", "baseUrl": controller.url, "timeoutSeconds": 0.4})
    for words, behaviour in FAILURES.items():
        usual = {name: getattr(controller, name) for name in behaviour}
        vars(controller).update(behaviour)
        began, decision = time.monotonic(), start(judged()).before("pay", {})
        assert decision.outcome == "pause" and (words in decision.reason or "gave no answer" in decision.reason), words
        assert time.monotonic() - began < 15  # the drip would last 30 s
        vars(controller).update(usual)


def test_a_failure_follows_the_policy_but_never_holds_up_warnings_or_shadows(start, repo, controller):
    controller.status = 401
    assert start(judged(severity="warning"), judged("s", status="shadow")).before("pay", {}).outcome == "continue"
    assert start(judged(), policy={"controllerFailure": {"default": "stop"}}).before("pay", {}).outcome == "stop"


def test_an_oversized_step_fails_unsent_and_odd_values_are_sent(start, controller):
    job = start(judged())
    assert job.before("pay", {"text": "x" * 200_000}).outcome == "pause" and controller.requests == []
    assert job.before("pay", {"text": "\ud800", "n": float("nan"), "big": 10**40}).outcome == "continue"


def test_secrets_reach_no_store_log_message_or_request(start, controller, caplog, tmp_path):
    caplog.set_level(logging.DEBUG)
    secret = "planted-secret-value"
    filters = rule("f", remove=["input.pin", "output.ssn", "context.token"])
    job = start(filters, judged(when="both"), context={"token": secret, "team": "support"})
    decisions = [job.before("pay", {"pin": secret, "memo": f"passing-value {API_KEY}"})]
    controller.status, controller.body = 422, json.dumps({"detail": API_KEY}).encode()
    decisions.append(job.after("pay", {"pin": secret}, json.dumps({"ssn": secret, "shown": "paused-value"})))
    assert decide(decisions[1], "reevaluate") == "pause"
    assert controller.requests[1]["state"]["input"] == {} and controller.requests[1]["state"]["context"] == {
        "team": "support"
    }
    files = b"".join(path.read_bytes() for path in tmp_path.glob("store.db*")).decode(errors="ignore")
    stored, said = (
        everything_stored() + files,
        caplog.text + repr(decisions) + "".join(each.reason for each in decisions),
    )
    assert not [word for word in (secret, API_KEY) if word in stored + said + json.dumps(controller.requests)]
    assert "paused-value" in stored and "passing-value" not in stored + said


def test_readiness_is_tested_recorded_and_cleared(repo, store, controller, monkeypatch):
    repo.write("r.yaml", rule())
    assert cli("controller", "test", status=0).output.startswith("Ready: jev-test")
    assert cli("controller", "status", status=0).output.startswith("Ready")
    monkeypatch.setenv("TYPESAFE_API_KEY", "another-key")
    assert cli("controller", "status", status=0).output.startswith("Not tested")
    repo.write(
        "controller.yaml", {"kind": "Controller", "baseUrl": f"http://127.0.0.1:{free_port()}", "timeoutSeconds": 0.3}
    )
    assert cli("controller", "test", status=1).output.startswith("Unavailable")
    assert [each["ready"] for each in events(kind="controller-test")] == [True, False]


def test_try_judges_one_step_by_one_rule(repo, controller):
    cap = rule("cap", check={"total": {"tool": "pay", "of": "input.amount"}, "greaterThan": 100}, tools=["pay"])
    repo.write("r.yaml", judged(status="draft"), rule("f", remove=["input.pin"]), cap)

    def tried(name, step, *flags):
        return cli("try", name, *flags, input=json.dumps(step), status=0).output

    controller.default = {"noul": 0.5}
    assert tried("j", {"tool": "a", "input": {"pin": 1}}, "--phase", "before").startswith("Needs more context")
    assert controller.requests[0]["state"]["input"] == {}
    assert tried("j", {"input": {}, "output": 1}, "--phase", "after").startswith("Does not apply")
    call = {"tool": "pay", "input": {"amount": 60}}
    assert tried("cap", call).startswith("Pass") and tried("cap", {**call, "earlier": [call]}).startswith(
        "Violation (stop)"
    )
    cli("try", "cap", input="not json", status=2)


def test_eval_asks_only_when_live(repo, controller):
    repo.write("r.yaml", judged())
    controller.default, line = {"noul": 1}, '{"tool": "a", "input": {}}\n'
    assert cli_lines("eval", "-", input=line)[0]["before"]["skipped"] == ["j"] and controller.requests == []
    assert cli_lines("eval", "-", "--live", input=line)[0]["before"]["outcome"] == "stop"


def test_an_approval_does_not_cover_a_context_that_was_not_judged(start, controller):
    job = start(judged(), rule(severity="approvalRequired"))
    decide(job.before("pay", {"amount": 200}, context={"user": "a"}))
    controller.default = {"noul": 1}
    assert job.before("pay", {"amount": 200}, context={"user": "b"}).outcome == "stop"


def test_an_input_filter_holds_after_the_call_without_the_context_that_fired_it(start, controller):
    job = start(
        rule("f", check={"field": "context.region", "equals": "eu"}, remove=["input.ssn"]), judged(when="after")
    )
    job.after("pay", {"ssn": "x"}, "done")
    job.after("pay", {"ssn": "x"}, "done", context={"region": "us"})
    assert [each["state"]["input"] for each in controller.requests] == [{}, {"ssn": "x"}]
