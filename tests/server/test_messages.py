"""Messages over the API."""

import asyncio

import pytest

from rulesctl.model.errors import JobRefused, PayloadError
from rulesctl.model.messages import STEP_OF
from tests.server.support import serving, write_access
from tests.support import rule


def test_a_remote_job_takes_messages_as_a_local_one_does(repo, store):
    known = rule("known", "approvalRequired", {"field": "input.to", "notFrom": ["conversation.user"]}, tools=["pay"])
    asks = rule("asks", "approvalRequired", {"field": "input.text", "contains": "Ann"}, speaker="user")
    repo.write("r.yaml", known, asks, rule("names", speaker="agent", mask={"field": "input.text", "pattern": "heron"}))
    write_access(repo, {"any-agent": {"roles": ["jobRunner"]}, "manager": {"roles": ["workspaceManager"]}})
    repo.publish()
    with serving(repo, store) as served:
        client = served.client("any-agent")
        with pytest.raises(JobRefused, match="`names` needs the agent's messages"):
            client.start_job(speakers=["user"])
        job = client.start_job()
        assert job.message("user", "Pay Bob").input == {"text": "Pay Bob"}
        assert asyncio.run(job.message_async("agent", "A heron")).input == {"text": "A [masked]"}
        paused = job.message("user", "And Ann")
        assert served.decide(paused).status_code == 200
        assert job.wait(paused).input == {"text": "And Ann"}
        with pytest.raises(PayloadError):
            job.before(STEP_OF["user"], {"text": "Eve"})
        assert [job.before("pay", {"to": to}).outcome for to in ("Bob", "Ann", "Eve")] == [*["continue"] * 2, "pause"]
