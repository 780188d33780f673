import pytest
from msgspec.structs import replace

import rulesctl
from rulesctl.model.errors import Conflict, NotPermitted
from rulesctl.runtime.approvals import Person, act
from rulesctl.runtime.store import open_store
from tests.runtime.helpers import LARGE, at_once, decide, events, sql
from tests.support import cli, cli_json, judged, rule

BIG = {"amount": 200}
PAUSE_MUST_PASS = {"mustPassViolation": {"default": "pause"}}


def test_an_approval_is_good_for_that_step_once(start):
    job = start(LARGE)
    pause = job.before("pay", BIG, step_id="a")
    assert job.before("pay", dict(BIG), step_id="a").checkpoint_id == pause.checkpoint_id
    assert job.wait(pause, timeout=0.05) is pause
    decide(pause)
    others = [
        job.before("pay", {"amount": 2000}, step_id="a"),
        job.before("pay", BIG, step_id="b"),
        job.before("pay", BIG),
    ]
    others.append(start(LARGE).before("pay", BIG, step_id="a"))
    assert {each.outcome for each in others} == {"pause"} and len(
        {each.checkpoint_id for each in [pause, *others]}
    ) == 5
    claimed = job.wait(pause)
    assert (claimed.outcome, claimed.checkpoint_id, claimed.fired) == ("continue", pause.checkpoint_id, ["large"])
    assert claimed.input is BIG
    again = job.before("pay", BIG, step_id="a")
    assert again.outcome == "pause" and again.checkpoint_id != pause.checkpoint_id


def test_arguments_changed_during_the_wait_are_checked_afresh(start):
    job, arguments = start(LARGE), dict(BIG)
    pause = job.before("pay", arguments)
    decide(pause)
    arguments["amount"] = 2000
    assert job.wait(pause).outcome == "pause"


def test_an_approval_covers_only_the_rules_shown(start):
    job = start(LARGE, rule("vip", "approvalRequired", {"field": "context.vip", "equals": True}))
    decide(job.before("pay", BIG))
    assert job.before("pay", BIG, context={"vip": True}).outcome == "pause"


def test_a_paused_output_is_withheld_until_approved(start):
    job = start(
        rule("big", "approvalRequired", {"field": "output.n", "greaterThan": 1}), rule("f", remove=["output.ssn"])
    )
    pause = job.after("read", {}, {"n": 2, "ssn": "x"})
    assert (pause.outcome, pause.output) == ("pause", None)
    decide(pause)
    assert job.wait(pause).output == {"n": 2}


def test_a_decision_from_elsewhere_is_claimed_from_the_stored_step(start):
    job = start(LARGE, rule("f", remove=["input.pin"]))
    pause = replace(job.before("pay", {**BIG, "pin": "1"}), pending=None)
    with pytest.raises(rulesctl.Error, match="another job"):
        start(LARGE).wait(pause)
    decide(pause)
    first, second = job.wait(pause), job.wait(pause)
    assert (first.outcome, first.input, second.outcome) == ("continue", BIG, "reject")


def test_eight_callers_race_for_one_approval(start):
    job = start(LARGE)
    pause = job.before("pay", BIG)
    decide(pause)
    outcomes = at_once(
        8, lambda n: (job.wait(pause) if n % 2 else rulesctl.resume_job(job.run_id).before("pay", BIG)).outcome
    )
    assert sorted(outcomes) == ["continue"] + ["pause"] * 7


def test_of_two_people_who_decide_at_once_one_wins(start):
    job = start(LARGE)
    for number in range(5):
        pause = job.before("pay", BIG, step_id=str(number))
        results = at_once(
            2, lambda n, pause=pause: decide(pause, ("approve", "deny")[n], f"p{n}@corp.example", keep_going=True)
        )
        [lost] = [each for each in results if isinstance(each, Conflict)]
        [won] = [each for each in results if each is not lost]
        assert "@corp.example" in str(lost) and job.wait(pause).outcome == won
    assert len(events(kind="action")) == 5


def test_deny_stops_the_job_or_rejects_the_step_alone(start):
    job = start(LARGE)
    first, second, third = (job.before("pay", BIG, step_id=name) for name in "abc")
    cli("approvals", "deny", first.checkpoint_id, "--continue", "--reason", "Offer less", status=0)
    refused = job.before("pay", BIG, step_id="a")
    assert refused.outcome == job.wait(first).outcome == "reject" and "Offer less" in refused.reason
    cli("approvals", "deny", second.checkpoint_id, "--reason", "Fraud", status=0)
    assert {job.wait(second).outcome, job.wait(third).outcome, job.before("read", {}).outcome} == {"stop"}
    assert cli_json("approvals", "list") == {"checkpoints": []}
    cli("approvals", "approve", third.checkpoint_id, "--reason", "Too late", status=1)


def test_the_command_line_lists_shows_and_needs_a_reason(start):
    job = start(LARGE)
    pause = job.before("pay", {**BIG, "memo": "\x1b[2Jhello"})
    [listed] = cli_json("approvals", "list")["checkpoints"]
    assert listed.items() >= {"id": pause.checkpoint_id, "run": job.run_id, "tool": "pay", "phase": "before"}.items()
    shown = cli("approvals", "show", pause.checkpoint_id, status=0).output
    assert "input.amount is above 100" in shown and "hello" in shown and "\x1b" not in shown
    cli("approvals", "approve", pause.checkpoint_id, "--reason", " ", status=2)
    cli("approvals", "approve", "7-nonsense", "--reason", "x", status=2)
    cli("approvals", "approve", pause.checkpoint_id, "--reason", "Fine", status=0)
    [action] = events(kind="action")
    assert (action["by"], action["reason"], action["checkpoint"]) == (
        "author@corp.example",
        "Fine",
        pause.checkpoint_id,
    )


@pytest.mark.parametrize("noul", [0.9, 0.5, 7])
def test_nobody_approves_while_a_must_pass_rule_is_open(start, controller, noul):
    controller.default = {"noul": noul}
    job = start(judged(), LARGE, policy=PAUSE_MUST_PASS)
    pause = job.before("pay", BIG)
    with pytest.raises(NotPermitted, match="must-pass"):
        decide(pause)
    assert decide(pause, "reevaluate") == "pause"
    controller.default = {"noul": 0.1}
    assert decide(pause, "reevaluate") == "pause"  # the other cause is still there
    assert controller.requests[-1]["state"]["context"] == {"reasonForReevaluation": "Looked at it"}
    assert decide(pause) == job.wait(pause).outcome == "continue"
    assert len(controller.requests) == 3


def test_reevaluation_can_clear_a_step_or_end_the_job(start, controller):
    controller.default = {"noul": 0.5}
    job = start(judged())
    cleared, doomed = job.before("a", {}), job.before("b", {})
    controller.default = {"noul": 0.0}
    assert decide(cleared, "reevaluate") == job.wait(cleared).outcome == "continue"
    controller.default = {"noul": 1.0}
    assert decide(doomed, "reevaluate") == job.wait(doomed).outcome == "stop"


def test_an_uncertain_rule_that_need_not_pass_can_be_approved(start, controller):
    controller.default = {"noul": 0.5}
    job = start(judged(severity="approvalRequired"))
    pause = job.before("a", {})
    assert decide(pause) == job.wait(pause).outcome == "continue"


def test_roles_come_from_the_newest_release(repo, store):
    def access(*members):
        listed = [{"email": f"{name}@corp.example", "roles": [role], **more} for name, role, more in members]
        repo.write("access.yaml", {"kind": "Access", "members": listed})
        return repo.publish()

    repo.write("missions/a/r.yaml", LARGE)
    repo.write("missions/b/scope.yaml", {"kind": "Scope"})
    others = [
        ("auditor", "auditor", {}),
        ("elsewhere", "policyMaker", {"missions": ["b"]}),
        ("runner", "jobRunner", {}),
    ]
    job = access(("lead", "policyMaker", {"missions": ["a"]}), *others).start_job(mission="a")
    first, second = job.before("pay", BIG), job.before("pay", {"amount": 300})
    for name in ("auditor", "elsewhere", "runner", "stranger"):
        for action in ("approve", "deny", "reevaluate"):
            with pytest.raises(NotPermitted):
                decide(first, action, f"{name}@corp.example")
    assert decide(first, email="Lead@Corp.example") == "continue"
    access(*others).start_job(mission="a")
    with pytest.raises(NotPermitted):
        decide(second)


def test_without_an_access_document_only_operators_decide(start):
    pause = start(LARGE).before("pay", BIG)
    with pytest.raises(NotPermitted):
        act(open_store(), pause.checkpoint_id, "approve", Person("anyone@corp.example"), "Why not")


def test_a_paused_error_is_still_an_error_to_a_process_that_never_saw_it(start):
    job = start(rule("odd", "approvalRequired", {"field": "output", "contains": "denied"}))
    decide(job.after("read", {}, "Access denied", failed=True))
    resumed = rulesctl.resume_job(job.run_id)
    held = resumed.paused_output("read", {})
    assert held.failed and (resumed.wait(held).output, events(kind="checkpoint")[-1]["failed"]) == (
        "Access denied",
        True,
    )


def test_a_step_whose_record_was_edited_can_only_be_denied(start):
    job = start(LARGE)
    pause = job.before("pay", {"amount": 90000})
    sql("UPDATE events SET body = replace(body, ':90000', ':101') WHERE outcome = 'pause'")
    assert "has been altered" in cli("approvals", "show", pause.checkpoint_id, status=0).stderr
    for action in ("approve", "reevaluate"):
        said = cli("approvals", action, pause.checkpoint_id, "--reason", "Only 101", status=1).output
        assert "has been altered" in said
    assert job.wait(pause, timeout=0).outcome == "pause"
    cli("approvals", "deny", pause.checkpoint_id, "--reason", "Edited", status=0)
    assert job.wait(pause).outcome == "stop"
