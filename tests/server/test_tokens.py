import pytest

from rulesctl.client import Client
from rulesctl.model.errors import NotPermitted
from rulesctl.runtime.store.tokens import create_token
from tests.runtime.helpers import sql
from tests.server.support import BIG, MEMBERS, Console, serving, write_access, write_workspace
from tests.support import cli, cli_json


def status_of(served, secret, path="/v1/checkpoints", body=None):
    method = "GET" if body is None else "POST"
    return served.http.request(method, path, json=body, headers={"Authorization": f"Bearer {secret}"}).status_code


def test_create_list_and_revoke(published, store):
    secret = cli("tokens", "create", "Lead@Corp.example", status=0).stdout.strip()
    other = cli_json("tokens", "create", "lead@corp.example", "--expires", "1h")
    with serving(published, store) as served:
        console = Console(served.url, secret)
        assert (status_of(served, secret), console.get("/").status_code) == (200, 200)
        stored = repr(sql("SELECT * FROM tokens") + sql("SELECT * FROM sessions")) + cli("tokens", "list").output
        assert secret[-20:] not in stored and console.cookies["rulesctl_session"] not in stored
        cli("tokens", "revoke", cli_json("tokens", "list")["tokens"][0]["id"], status=0)
        assert (status_of(served, secret), console.get("/").status_code) == (401, 303)
        assert status_of(served, other["token"]) == 200
        cli("tokens", "revoke", "lead@corp.example", status=0)
        assert status_of(served, other["token"]) == 401
    assert [each["state"] for each in cli_json("tokens", "list")["tokens"]] == ["revoked", "revoked"]
    assert "no such token" in cli("tokens", "revoke", "nothing", status=2).output


@pytest.mark.parametrize(
    "arguments", [["lead"], ["a b@c"], ["a@b", "--expires", "never"], ["a@b", "--expires", "9999w"]]
)
def test_bad_arguments_make_no_token(arguments):
    cli("tokens", "create", *arguments, status=2)
    assert cli_json("tokens", "list") == {"tokens": []}


def test_tokens_and_sessions_expire(served):
    assert status_of(served, create_token(served.store, "lead@corp.example", -1)[1]) == 401
    console = served.console("lead")
    with served.store.write() as connection:
        connection.execute("UPDATE sessions SET expires = '2000'")
    assert console.get("/").status_code == 303


def test_someone_with_both_roles_needs_a_token_for_each(served):
    pause = served.client("both").start_job("shop").before("pay", BIG)
    refusal = served.decide(pause, name="both")
    assert refusal.status_code == 403 and "--for person" in refusal.json()["message"]
    _, personal = create_token(served.store, "both@corp.example", 60, "person")
    with pytest.raises(NotPermitted, match="--for jobs"):
        Client(served.url, personal).start_job("shop")
    body = {"action": "approve", "reason": "Mine"}
    assert status_of(served, personal, f"/v1/checkpoints/{pause.checkpoint_id}/decide", body) == 200


def test_a_change_of_roles_never_turns_a_jobs_token_into_a_persons(repo, tmp_path):
    write_workspace(repo)
    repo.publish()
    with serving(repo, tmp_path / "store.db") as served:
        _, pause = served.pause()
        served.client("both").start_job()
        served.token("agent")  # handed to an agent, and not used yet
        assert status_of(served, served.token("lead")) == 200
        promoted = {"roles": ["workspaceManager"]}
        write_access(repo, {**MEMBERS, "both": promoted, "agent": promoted, "lead": MEMBERS["both"]})
        repo.publish()
        served.site.channel.refresh()
        assert [served.decide(pause, name=name).status_code for name in ("both", "agent")] == [403, 403]
        assert status_of(served, served.token("lead"), "/v1/jobs", {}) == 403
        assert served.decide(pause, name="lead").status_code == 200
