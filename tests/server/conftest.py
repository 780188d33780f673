import os

import pytest

from rulesctl.runtime.store import open_store
from tests.server.support import chromium, serving, write_workspace
from tests.support import Repo


@pytest.fixture(scope="session")
def published(tmp_path_factory):
    """The usual workspace, published once. No test changes it."""
    folder = tmp_path_factory.mktemp("published")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RULESCTL_HOME", str(folder / "state"))
        patch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
        repo = Repo(folder / "repo")
        write_workspace(repo)
        repo.publish()
    return repo


@pytest.fixture
def served(published, tmp_path):
    """A server with an empty SQLite store."""
    with serving(published, tmp_path / "store.db") as server:
        yield server
    server.store.close()


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def shared_server(request, published, tmp_path_factory):
    """A server on each kind of store, for tests that keep to jobs of their own."""
    folder = tmp_path_factory.mktemp("shared")
    location = folder / "store.db" if request.param == "sqlite" else request.getfixturevalue("postgres").new_store()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RULESCTL_HOME", str(folder / "state"))
        with serving(published, location) as server:
            yield server
    open_store(location).close()


@pytest.fixture(scope="module")
def browser():
    """A real Chromium. Playwright holds the thread's event loop while it runs, so it can't outlast a module."""
    from playwright.sync_api import expect

    expect.set_options(timeout=20_000)
    with chromium() as launched:
        yield launched
