"""An incident from start to end, on PostgreSQL behind two servers."""

import pytest

import rulesctl
from tests.server.support import serving, write_workspace
from tests.support import cli, cli_json, rule

REFUND = {"customer": "cust_4711", "amount": 90}


@pytest.mark.parametrize("store", ["postgresql"], indirect=True)
def test_halt_fix_lift_erase_and_verify(repo, store):
    write_workspace(repo)
    repo.publish()
    follower = rulesctl.follow(repo.dest, repo.trust)
    with serving(repo, store) as one, serving(repo, store) as two:

        def start_everywhere():
            return [one.client().start_job("shop"), two.client().start_job("shop"), follower.start_job("shop")]

        def outcomes(jobs):
            return {job.before("refund", REFUND).outcome for job in jobs}

        running = start_everywhere()
        assert outcomes(running) == {"continue"}
        customers = [one.pause(input={"amount": 200, "to": "cust_4711"})[0] for _ in range(2)]
        cli("audit", "seal", "--key", repo.key, "--out", "../yesterday.json", status=0)

        halt = one.ask("lead", "POST", "/v1/halts", {"tool": "refund", "mission": "shop", "reason": "It pays twice"})
        assert outcomes(running) == {"reject"}

        small = {"field": "input.amount", "greaterThan": 50}
        repo.write("missions/shop/fix.yaml", rule("small-refunds", "approvalRequired", small, tools=["refund"]))
        repo.publish()
        fixed = start_everywhere()
        assert outcomes(fixed) == {"reject"}

        two.ask("lead", "POST", f"/v1/halts/{halt.json()['id']}/lift", {"reason": "Fixed"}).raise_for_status()
        assert outcomes(running) == {"continue"} and outcomes(fixed) == {"pause"}
        for job in running:
            two.ask("lead", "POST", f"/v1/jobs/{job.run_id}/stop", {"reason": "On the old rules"}).raise_for_status()
        assert outcomes(running) == {"stop"}

        erased = two.ask("manager", "POST", "/v1/erasures", {"containing": "cust_4711", "reason": "Request 88"}).json()
        assert set(erased["ids"]) == {job.run_id for job in customers + fixed}
        assert outcomes(customers + fixed) == {"stop"}
        assert "cust_4711" not in one.ask("auditor", "GET", "/v1/events?limit=1000").text
        assert one.ask("manager", "GET", "/v1/checkpoints").json() == {"checkpoints": []}
    assert cli_json("audit", "verify", "--seal", "../yesterday.json", status=0)["erased"]["runs"] == 5
