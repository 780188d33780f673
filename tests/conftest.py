import gc
import os
import shutil
import sys
import tempfile
from contextlib import suppress

import pytest
from hypothesis import HealthCheck, settings
from hypothesis.internal.conjecture import providers

from rulesctl.runtime.store import open_store
from tests.fake_controller import API_KEY, FakeController
from tests.postgres import Postgres
from tests.support import Repo

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
# Hypothesis also draws constants from whichever of our modules are loaded, so cases would vary with the tests' order.
providers._get_local_constants = lambda: providers._local_constants

# Hundreds of processes are started, and without cached bytecode each would compile rulesctl again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
sys.dont_write_bytecode = False

# The frameworks load millions of objects, which Python's usual setting would look through again and again.
GC_THRESHOLD = 100_000
gc.set_threshold(GC_THRESHOLD)


def pytest_configure():
    """Unless TMPDIR is set, temporary files go in memory where there is room. No test cuts the power."""
    memory = "/dev/shm"
    with suppress(OSError, AttributeError):  # only Linux has it
        runs_programs = os.access(memory, os.W_OK) and not os.statvfs(memory).f_flag & os.ST_NOEXEC
        if "TMPDIR" not in os.environ and runs_programs and shutil.disk_usage(memory).free > 4 * 2**30:
            os.environ["TMPDIR"] = tempfile.tempdir = memory


@pytest.hookimpl(wrapper=True)
def pytest_xdist_auto_num_workers():
    """One more than there are cores, to work while another waits for a time-out or a program."""
    return (yield) + ("PYTEST_XDIST_AUTO_NUM_WORKERS" not in os.environ)


def pytest_collection_finish():
    gc.freeze()


@pytest.fixture(scope="module", autouse=True)
def _short_collections():
    """What earlier modules loaded is set aside too, so that no timed test pays for looking through it."""
    gc.collect()
    gc.freeze()


@pytest.fixture(autouse=True)
def _isolated(tmp_path, monkeypatch):
    """No test sees the user's state, keys or git configuration."""
    for name in [name for name in os.environ if name.startswith(("RULESCTL_", "TYPESAFE_", "GIT_", "GITHUB_", "CI_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("RULESCTL_HOME", str(tmp_path / "state"))
    monkeypatch.setenv("RULESCTL_HOOK_RESIDENT", "0")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    gc.set_threshold(GC_THRESHOLD)  # a command that ran in this process has set its own


@pytest.fixture
def repo(tmp_path, monkeypatch):
    """An empty git repository, which is also the current folder."""
    made = Repo(tmp_path / "repo")
    monkeypatch.chdir(made.root)
    return made


@pytest.fixture(scope="session")
def postgres():
    """A real server of the tests' own. `postgres.new_store()` gives the URL of an empty store."""
    with Postgres() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgresql"])
def store(request, tmp_path, monkeypatch):
    """The location of an empty store of each kind, which is also RULESCTL_STORE."""
    location = (
        str(tmp_path / "store.db") if request.param == "sqlite" else request.getfixturevalue("postgres").new_store()
    )
    monkeypatch.setenv("RULESCTL_STORE", location)
    yield location
    open_store(location).close()


@pytest.fixture
def controller(repo, monkeypatch):
    """A server with Jev's wire format on loopback. The repository's controller.yaml points to it."""
    monkeypatch.setenv("TYPESAFE_API_KEY", API_KEY)
    with FakeController() as server:
        repo.write("controller.yaml", {"kind": "Controller", "baseUrl": server.url, "timeoutSeconds": 5})
        yield server
