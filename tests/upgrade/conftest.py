import pytest

from tests.fake_controller import API_KEY
from tests.upgrade.site import restore_repo, restore_store


@pytest.fixture
def old_repo(tmp_path, monkeypatch):
    made = restore_repo(tmp_path)
    monkeypatch.chdir(made.root)
    return made


@pytest.fixture
def old(old_repo, store, monkeypatch):
    """A store of each kind that today's code has not opened yet."""
    monkeypatch.setenv("TYPESAFE_API_KEY", API_KEY)  # a judged job needs one to resume; no test here asks a question
    return restore_store(store)
