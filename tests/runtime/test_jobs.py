import asyncio
import logging
import shutil
import time

import pytest

import rulesctl
from rulesctl.testing import load_unsigned
from tests.runtime.helpers import LARGE, decide, events, everything_stored, python, sql
from tests.support import guardrail, judged, rule

BIG, SMALL = {"amount": 200}, {"amount": 5}


def test_a_stopped_job_answers_stop_to_everything(start):
    job = start(rule())
    assert job.before("pay", SMALL).outcome == "continue"
    stop = job.before("pay", BIG)
    assert (stop.outcome, stop.fired, stop.reason) == ("stop", ["r"], "Rule r")
    resumed = rulesctl.resume_job(job.run_id)
    assert [each.before("pay", SMALL).outcome for each in (job, resumed)] == ["stop", "stop"]
    later = job.after("read", {}, "text")
    assert (later.outcome, later.output, later.reason) == ("stop", None, "The job has been stopped. Rule r")
    assert [each["kind"] for each in events(run=job.run_id)][:4] == ["start", "checkpoint", "checkpoint", "end"]


@pytest.mark.parametrize(
    ("document", "controls", "outcome"),
    [
        (rule(), {"mustPassViolation": "reject"}, "reject"),
        (rule(), {"mustPassViolation": "pause"}, "stop"),
        (rule(onViolation="reject"), {}, "reject"),
        (LARGE, {}, "pause"),
        (LARGE, {"approvalRequiredViolation": "stop"}, "stop"),
        (rule(severity="warning"), {}, "continue"),
    ],
)
def test_controls_choose_the_outcome(start, document, controls, outcome):
    policy = {
        "mustPassViolation": {"alternatives": ["reject", "pause"]},
        "approvalRequiredViolation": {"alternatives": ["stop"]},
    }
    job = start(document, policy=policy, controls=controls)
    assert job.before("pay", BIG).outcome == outcome
    assert job.before("pay", SMALL).outcome == ("stop" if outcome == "stop" else "continue")


@pytest.mark.parametrize(
    ("options", "policy", "words"),
    [
        ({"controls": {"mustPassViolation": "reject"}}, None, "does not permit `reject`"),
        ({"controls": {"mustPass": "stop"}}, None, "is not a control"),
        ({"mission": "airlin"}, None, "did you mean `airline`"),
        ({"mission": "airline", "job": "x"}, None, "no job x"),
        ({"job": "x"}, None, "needs its mission"),
        ({}, {"requireMission": True}, "name its mission"),
        ({"phases": ["after"]}, None, "needs the `before` checkpoint"),
    ],
)
def test_a_refusal_gives_its_reason_and_is_recorded(start, repo, options, policy, words):
    repo.write("missions/airline/scope.yaml", {"kind": "Scope"})
    with pytest.raises(rulesctl.JobRefused, match=words):
        start(rule(), policy=policy, run_id="one", **options)
    [refusal] = events(run="one")
    assert refusal["kind"] == "refusal" and words in refusal["reason"]


def test_active_judged_rules_need_a_configured_controller(start):
    assert start(judged(status="draft"), rule()).before("pay", SMALL).outcome == "continue"
    with pytest.raises(rulesctl.JobRefused, match="TYPESAFE_API_KEY"):
        start(judged())


def test_a_job_waits_for_a_capable_host(start):
    documents = [rule(remove=["output.ssn"])]
    policy = {"unsupportedController": {"default": "wait"}}
    weak = start(*documents, policy=policy, run_id="one", phases=["before"])
    assert (weak.state, weak.before("pay", SMALL).outcome) == ("waiting", "reject")
    capable = start(*documents, run_id="one")
    assert (capable.state, capable.before("pay", SMALL).outcome) == ("running", "continue")
    assert weak.before("pay", SMALL).outcome == "reject"


def test_a_rule_on_earlier_steps_needs_the_checkpoint_after(start):
    with pytest.raises(rulesctl.JobRefused, match="`after`"):
        start(rule(check={"earlier": {"tool": "read"}}), phases=["before"])


def test_statuses_and_evals(start):
    documents = [rule(status, status=status) for status in ("draft", "inactive", "shadow")]
    documents += [rule("ghost", status="shadow", remove=["input.amount"]), guardrail("live", enabledForEvals=False)]
    decision = start(*documents, evals=True).before("pay", BIG)
    assert (decision.outcome, decision.fired, decision.input) == ("continue", ["ghost", "shadow"], BIG)
    assert [(each["rule"], each["shadow"]) for each in events(kind="checkpoint")[0]["results"]] == [
        ("ghost", True),
        ("shadow", True),
    ]
    assert start(*documents).before("pay", BIG).outcome == "stop"


def test_a_log_action_goes_to_logging_at_its_level(start, caplog):
    job = start(guardrail(action={"$actionType": "log", "severityLevel": "Error", "message": "100% large"}))
    assert job.before("pay", BIG).reason == "100% large"
    assert [(each.levelno, each.getMessage()[:10]) for each in caplog.records] == [(logging.ERROR, "100% large")]


def test_a_job_keeps_its_rules_through_publishes_restarts_and_the_loss_of_the_source(repo, store):
    repo.write("missions/m/r.yaml", LARGE)
    first = repo.publish()
    job = first.start_job(mission="m", run_id="one")
    shutil.rmtree(repo.policies / "missions")
    repo.write("r.yaml", rule("other", check={"field": "input.amount", "greaterThan": 1}))
    second = repo.publish()
    assert second.start_job(mission="m", run_id="one").bundle.digest == first.digest
    assert second.start_job().before("pay", SMALL).outcome == "stop"
    shutil.rmtree(repo.dest)
    code = "import rulesctl; j = rulesctl.resume_job('one', trust='trust.json'); print([j.before('pay', {'amount': n}).outcome for n in (5, 200)])"  # noqa: E501
    assert python(code) == "['continue', 'pause']\n"
    assert job.before("pay", SMALL).outcome == "continue"
    changes = [[(each["rule"], each["change"]) for each in event["changes"]] for event in events(kind="release")]
    assert changes[1] == [("large", "removed"), ("other", "added")] and len(changes) == 2


def test_a_resume_checks_the_signatures_again(repo, store):
    repo.write("r.yaml", rule())
    bundle = repo.publish()
    bundle.start_job(run_id="signed")
    load_unsigned().start_job(run_id="unsigned")
    assert events(run="unsigned")[0]["unsigned"] is True
    for run, trust in (("signed", None), ("unsigned", repo.trust)):
        with pytest.raises(rulesctl.UntrustedBundle):
            rulesctl.resume_job(run, trust=trust)
    with pytest.raises(rulesctl.JobRefused, match="no job"):
        rulesctl.resume_job("never", trust=repo.trust)
    sql("UPDATE bundles SET data = ?", bundle.data.replace(b"[100]", b"[999]"))
    with pytest.raises(rulesctl.UntrustedBundle):
        rulesctl.resume_job("signed", trust=repo.trust)


@pytest.mark.parametrize("other", [{"mission": "m"}, {"controls": {"mustPassViolation": "reject"}}, {"evals": True}])
def test_a_run_id_is_refused_under_other_terms(start, repo, other):
    repo.write("missions/m/scope.yaml", {"kind": "Scope"})
    start(rule(), policy={"mustPassViolation": {"alternatives": ["reject"]}}, run_id="one")
    with pytest.raises(rulesctl.JobRefused, match="keeps"):
        start(rule(), run_id="one", **other)


def test_the_context_that_rules_read_survives_a_restart_and_no_more(start):
    job = start(
        rule(check={"field": "context.tier", "equals": "free"}, onViolation="reject"),
        context={"tier": "free", "note": "PRIVATE"},
    )
    resumed = rulesctl.resume_job(job.run_id)
    assert resumed.before("pay", {}).outcome == "reject"
    assert resumed.before("pay", {}, context={"tier": "paid"}).outcome == "continue"
    assert "PRIVATE" not in everything_stored()


def test_a_filtered_context_that_rules_read_must_be_passed_again(start):
    documents = [rule(check={"field": "context.pin", "equals": "SECRET-1"}), rule("f", remove=["context.pin"])]
    job = start(*documents, context={"pin": "SECRET-" + "1", "unread": 1})
    assert "SECRET-1" not in repr(sql("SELECT * FROM jobs"))
    with pytest.raises(rulesctl.JobRefused, match=r"context\.pin"):
        rulesctl.resume_job(job.run_id)
    assert rulesctl.resume_job(job.run_id, context={"pin": "SECRET-1"}).before("pay", {}).outcome == "stop"


def test_a_job_cannot_complete_on_a_pause(start):
    with start(LARGE) as job:
        pause = job.before("pay", BIG)
        with pytest.raises(rulesctl.JobRefused, match=pause.checkpoint_id):
            job.finish()
    assert job.state == "running"
    decide(pause)
    with rulesctl.resume_job(job.run_id) as resumed:
        assert resumed.before("pay", BIG).outcome == "continue"
    assert (job.state, job.before("pay", SMALL).outcome) == ("completed", "stop")
    assert rulesctl.resume_job(job.run_id, reopen=False).state == "completed"
    assert rulesctl.resume_job(job.run_id).before("pay", SMALL).outcome == "continue"


def test_a_step_that_cannot_be_read_raises_and_is_recorded(start):
    job = start(
        rule(check={"earlier": {"tool": "read", "where": {"field": "output.secret", "equals": True}}}, tools=["send"])
    )
    with pytest.raises(rulesctl.PayloadError, match="`object`"):
        job.after("read", {}, object())
    assert events(kind="checkpoint")[0]["outcome"] == "reject"
    assert job.before("send", {}).outcome == "stop"


def test_the_async_twins_leave_the_event_loop_free(repo, store):
    repo.write("r.yaml", LARGE)
    repo.publish()

    async def main():
        bundle = await rulesctl.load_async(repo.dest, trust=repo.trust)
        assert (await bundle.evaluate_async("pay", BIG)).outcome == "pause"
        async with await bundle.start_job_async() as job:
            pause = await job.before_async("pay", BIG)
            assert await job.wait_async(pause, timeout=0.05) is pause
            waiting = asyncio.create_task(job.wait_async(pause))
            await asyncio.sleep(0.05)
            decide(pause)
            assert (await waiting).outcome == "continue"
            resumed = await rulesctl.resume_job_async(job.run_id, trust=repo.trust)
            assert (await resumed.after_async("pay", BIG, "done")).output == "done"
        return job.state

    assert asyncio.run(main()) == "completed"


def test_a_job_imports_none_of_the_authors_tools(repo):
    repo.write("r.yaml", rule())
    repo.publish()
    code = f"""
import sys, rulesctl
rulesctl.load({str(repo.dest)!r}, trust="trust.json").start_job().before("pay", {{"amount": 1}})
authors = {{"click", "yaml", "jsonschema", "jsonschema_rs", "git", "jinja2", "lark", "typesafe_sdk", "z3"}}
print(sorted(authors & set(sys.modules)))
"""
    assert python(code) == "[]\n"


def test_a_job_or_dry_run_without_a_mission_is_refused_where_missions_have_rules(repo, store):
    repo.write("missions/m/r.yaml", rule())
    bundle = load_unsigned()
    for attempt in (bundle.start_job, lambda: bundle.evaluate("pay", BIG)):
        with pytest.raises(rulesctl.JobRefused, match="requireMission: false"):
            attempt()
    repo.write("policy.yaml", {"kind": "Policy", "requireMission": False})
    assert load_unsigned().start_job().before("pay", BIG).outcome == load_unsigned().evaluate("pay", BIG).outcome


def test_a_bundle_in_hand_starts_no_job_once_its_release_has_expired(repo, store, monkeypatch):
    repo.write("r.yaml", rule())
    bundle = repo.publish()
    bundle.start_job(run_id="early")
    monkeypatch.setattr(time, "time", lambda: bundle.release.statement.predicate.expires)
    with pytest.raises(rulesctl.JobRefused, match="expired"):
        bundle.start_job()
    assert bundle.start_job(run_id="early").before("pay", SMALL).outcome == "continue"


@pytest.mark.parametrize("end", ["completed", "failed", "stopped"])
def test_an_ended_jobs_id_does_not_bring_back_its_old_rules(start, end):
    job = start(rule(), run_id="nightly")
    job.before("pay", BIG) if end == "stopped" else job.finish(failed=end == "failed")
    with pytest.raises(rulesctl.JobRefused, match=r"new run id.*`resume_job`"):
        start(rule(), LARGE, run_id="nightly")
    assert job.state == end
    assert start(rule(), run_id="nightly").state == ("stopped" if end == "stopped" else "running")
