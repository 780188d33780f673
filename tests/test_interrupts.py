"""Ctrl-C at chosen moments of a real process."""

import json
import os
import signal
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest

from tests.support import ROOT, RULESCTL, rule

SCRIPT = [str(Path(sys.executable).with_name("rulesctl"))]
# Python runs this before the command. It sends the signal as the named module is imported.
SENDER = """
import atexit, os, sys
import _signal

class Finalizer:
    def __del__(self):
        _signal.raise_signal(2)
        for _ in range(9): pass

def send(event, arguments, moment=os.environ["MOMENT"], sent=[]):
    if event == "import" and "rulesctl" in sys.modules and not sent and moment in ("first", arguments[0]):
        sent.append(True)
        Finalizer() if os.environ["IN_FINALIZER"] else os.kill(os.getpid(), 2)

sys.addaudithook(send)
if os.environ["MOMENT"] == "exit":
    atexit.register(_signal.raise_signal, 2)
"""


@pytest.fixture
def interrupted(repo, tmp_path):
    repo.write("a.yaml", rule())
    (tmp_path / "sitecustomize.py").write_text(SENDER)

    def run(command, moment, *, in_finalizer=False, input="", inherited=signal.SIG_DFL):
        given = {"PYTHONPATH": f"{tmp_path}{os.pathsep}{ROOT}", "MOMENT": moment, "IN_FINALIZER": "1" * in_finalizer}
        listen = partial(signal.signal, signal.SIGINT, inherited)
        options = {"env": os.environ | given, "preexec_fn": listen, "capture_output": True, "text": True}
        return subprocess.run(command, input=input, timeout=60, **options)

    return run


@pytest.mark.parametrize("program", [RULESCTL, SCRIPT], ids=["module", "script"])
@pytest.mark.parametrize("moment", ["first", "click", "msgspec", "yaml", "exit"])
def test_a_command_exits_130_without_a_traceback(interrupted, program, moment):
    done = interrupted([*program, "eval", "-"], moment, in_finalizer=program is SCRIPT)
    assert (done.returncode, done.stderr.strip()) == (130, "Interrupted.")


def test_help_is_interrupted_too(interrupted):
    assert interrupted([*RULESCTL, "--help"], "click").returncode == 130


def test_a_parent_that_ignores_ctrl_c_is_obeyed(interrupted):
    assert interrupted([*RULESCTL, "eval", "-"], "click", inherited=signal.SIG_IGN).returncode == 0


def test_a_program_that_imports_the_library_keeps_ctrl_c(interrupted):
    code = "import rulesctl, signal; print(signal.getsignal(2) is signal.default_int_handler)"
    assert interrupted([sys.executable, "-c", code, "rulesctl"], "never").stdout == "True\n"


@pytest.mark.parametrize("moment", ["first", "json", "msgspec", "rulesctl.runtime.jobs.starting"])
def test_the_hook_blocks(interrupted, repo, moment):
    repo.publish()
    command = [*RULESCTL, "hook", "claude-code", "--bundle", repo.dest, "--trust", repo.trust]
    event = {"session_id": "s", "hook_event_name": "PreToolUse", "tool_name": "pay", "tool_input": {"amount": 1}}
    before = interrupted(command, moment, input=json.dumps(event))
    assert before.returncode == 2 and "blocked" in before.stderr and "Traceback" not in before.stderr
    event |= {"hook_event_name": "PostToolUse", "tool_response": "secret"}
    after = interrupted(command, moment, input=json.dumps(event))
    assert "could not check" in json.loads(after.stdout)["hookSpecificOutput"]["updatedToolOutput"]
