"""The process that stays between a hook's calls."""

import json
import os
import shutil
import socket
import sqlite3
import subprocess
import time
from contextlib import chdir, closing
from pathlib import Path

import pytest

from tests.support import RULESCTL, end_residents


def until(condition):
    deadline = time.monotonic() + 60
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return found


def listens(address):
    with chdir(address.parent), socket.socket(socket.AF_UNIX) as probe:
        return probe.connect_ex(address.name) == 0


@pytest.fixture
def sockets(monkeypatch):
    monkeypatch.delenv("RULESCTL_HOOK_RESIDENT")
    folder = Path(os.environ["RULESCTL_HOME"], "hooks")
    yield lambda: list(folder.glob("*.socket"))
    end_residents()


def test_the_resident_answers_as_the_hook_would_and_fails_as_safely(release, sockets, tmp_path):
    trust = Path(shutil.copy(release.trust, tmp_path / "trust.json"))

    def pay(amount, seconds="25", **variables):
        flags = ["--bundle", release.dest, "--trust", "trust.json", "--timeout", seconds]
        event = {
            "session_id": "s",
            "hook_event_name": "PreToolUse",
            "tool_name": "pay",
            "tool_input": {"amount": amount},
        }
        command = [RULESCTL[0], "-P", "-X", "importtime", *RULESCTL[1:], "hook", "codex", *flags]
        options = {"cwd": tmp_path, "env": os.environ | variables, "capture_output": True, "text": True}
        done = subprocess.run(command, input=json.dumps(event), **options)
        verdict = "blocked" if done.returncode == 2 else "denied" if done.stdout else "passed"
        return verdict, "itself" if "msgspec" in done.stderr else "resident"

    assert pay(1) == ("passed", "itself") and sockets() == []
    assert pay(1) == ("passed", "itself")
    [address] = until(sockets)
    until(lambda: pay(1)[1] == "resident")
    assert pay(-1)[0] == "denied" and pay(20_000)[0] == "denied" and pay(1)[0] == "denied"
    assert pay(1, RULESCTL_STORE=str(tmp_path / "other.db"))[0] == "passed"

    # While it is busy with someone else, and when the trust file has changed.
    with chdir(address.parent), socket.socket(socket.AF_UNIX) as other:
        other.connect(address.name)
        assert pay(1) == ("denied", "itself")
    trusted = trust.read_text()
    trust.write_text(json.dumps(json.loads(trusted) | {"workspace": "another"}))
    assert pay(1, RULESCTL_STORE=str(tmp_path / "other.db"))[0] == "blocked"
    trust.write_text(trusted)

    # A stall blocks the call, and ends the resident. Other flags get another one.
    until(lambda: pay(1, "2") == ("denied", "resident"))
    [hurried] = set(sockets()) - {address}
    with closing(sqlite3.connect(os.environ["RULESCTL_STORE"])) as holder:
        holder.execute("BEGIN IMMEDIATE")
        assert pay(1, "2")[0] == "blocked"
        until(lambda: not listens(hurried))
    assert until(lambda: (answer := pay(1, "2"))[0] != "blocked" and answer)[0] == "denied"
