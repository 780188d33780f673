"""Slips and surroundings that any command can meet."""

import json
import os
import signal
import subprocess
from functools import partial

import pytest

from tests.support import RULESCTL, cli, rule

CALL = '{"tool": "pay", "input": {"amount": 500}}\n'


def test_redirected_output_is_utf_8_in_any_locale(repo):
    repo.write("a.yaml", rule(name="退款 café"))
    done = subprocess.run([*RULESCTL, "list"], env=os.environ | {"PYTHONIOENCODING": "cp1252"}, capture_output=True)
    assert done.returncode == 0, done.stderr
    assert "退款 café" in done.stdout.decode()


def test_ctrl_c_does_not_look_like_a_finding(repo):
    repo.write("a.yaml", rule())
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    listen = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # a background test run inherits SIG_IGN
    with subprocess.Popen(
        [*RULESCTL, "eval", "-", "--format", "json"], text=True, preexec_fn=listen, **pipes
    ) as process:
        process.stdin.write(CALL * 400)  # enough that the answers fill a buffer
        process.stdin.flush()
        assert json.loads(process.stdout.readline())["tool"] == "pay"
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=60)[1].strip() == "Interrupted."
    assert process.returncode == 130


@pytest.mark.parametrize(
    ("words", "advice"),
    [
        ("lint policies/a.yaml", "--policies DIR"),
        ("test policies/a.yaml", "-k TEXT"),
        ("audit list --since yesterday", "Write it like 2027-01-31"),
    ],
)
def test_a_wrong_guess_is_told_what_to_type(repo, words, advice):
    assert advice in cli(*words.split(), status=2).stderr


def test_an_empty_trail_says_so_beside_the_output():
    result = cli("audit", "list", status=0)
    assert not result.stdout
    assert "No event matches" in result.stderr


def test_eval_names_the_scopes_that_it_left_out(repo):
    repo.write("missions/shop/a.yaml", rule("a"))
    repo.write("missions/shop/jobs/chat/b.yaml", rule("b"))
    repo.write("missions/bank/c.yaml", rule("c"))
    repo.write("policy.yaml", {"kind": "Policy", "requireMission": False})

    def left_out(*flags, calls=CALL):
        return cli("eval", "-", *flags, input=calls).stdout.partition("choose them):\n  ")[2].strip().split("\n  ")

    assert left_out() == ["mission bank", "mission shop", "job chat of mission shop"]
    assert left_out("--mission", "shop") == ["job chat of mission shop"]
    assert left_out("--mission", "shop", "--job", "chat") == [""]
    assert left_out(calls=CALL.replace("{", '{"mission": "shop", ', 1)) == ["mission bank", "job chat of mission shop"]
