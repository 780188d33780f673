import os

import pytest

import rulesctl
from rulesctl.runtime.store import open_store
from tests.hosts import world
from tests.hosts.world import RULES
from tests.server.support import serving, write_access
from tests.support import Repo

# Before any framework is imported: none of them may send a trace anywhere.
os.environ.update(OPENAI_AGENTS_DISABLE_TRACING="1", LANGSMITH_TRACING="false", LANGCHAIN_TRACING_V2="false")


def _publish(folder, members=None):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RULESCTL_HOME", str(folder / "state"))
        patch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
        repo = Repo(folder / "repo")
        repo.write("rules.yaml", *RULES)
        repo.write(
            "policy.yaml",
            {"kind": "Policy", "requireMission": False, "mustPassViolation": {"alternatives": ["reject"]}},
        )
        repo.write("missions/shop/scope.yaml", {"kind": "Scope"})
        repo.write("missions/chat/rules.yaml", *world.MESSAGE_RULES)
        repo.write("missions/files/rules.yaml", *world.PROXY_RULES)
        if members:
            write_access(repo, members)
        repo.publish()
    repo.flags = ["--bundle", str(repo.dest), "--trust", str(repo.trust)]
    return repo


@pytest.fixture(scope="session")
def release(tmp_path_factory):
    return _publish(tmp_path_factory.mktemp("release"))


@pytest.fixture(scope="session")
def release_with_access(tmp_path_factory):
    members = {"lead": {"roles": ["workspaceManager"]}, "agent": {"roles": ["jobRunner"]}}
    return _publish(tmp_path_factory.mktemp("access"), members)


@pytest.fixture(autouse=True)
def _own_store(_isolated, tmp_path, monkeypatch):
    monkeypatch.setenv("RULESCTL_STORE", str(tmp_path / "store.db"))
    monkeypatch.setenv("TOOL_LOG", str(tmp_path / "tools.jsonl"))
    yield
    open_store(tmp_path / "store.db").close()


@pytest.fixture
def open_job(release):
    """Each call gives the same job as a new process would get it."""
    return lambda: rulesctl.load(release.dest, trust=release.trust).start_job(run_id="run")


@pytest.fixture
def make(open_job, tmp_path, monkeypatch):
    """A driver, with these tools in place of the usual ones."""

    def make(kind, *tools):
        if tools:
            monkeypatch.setattr(world, "tools", lambda failure: tools)
        return kind(open_job, tmp_path)

    return make


@pytest.fixture
def server(release_with_access, monkeypatch):
    """A rulesctl server on the test's store, and an agent's token for it."""
    with serving(release_with_access, os.environ["RULESCTL_STORE"]) as served:
        monkeypatch.setenv("RULESCTL_TOKEN", served.token("agent"))
        yield served
