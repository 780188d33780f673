"""Child processes. Each test has a process of its own, since one with threads never forks."""

import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")

START = """
import os, time
os.sched_getaffinity = lambda process: {0, 1}
from rulesctl.model.errors import Refused
from rulesctl.source.forking import in_children
def refuse(): raise Refused("No.")
"""


def run(code):
    done = subprocess.run([sys.executable, "-c", START + code], capture_output=True, text=True, timeout=30)
    return done.stdout.strip() or done.stderr.splitlines()[-1]


def test_results_come_in_order_from_other_processes():
    code = """
with in_children([lambda n=n: (n, os.getpid()) for n in range(5)]) as results:
    numbers, processes = zip(*results)
print(numbers, len(set(processes) - {os.getpid()}))"""
    assert run(code) == "(0, 1, 2, 3, 4) 2"


@pytest.mark.parametrize(("task", "said"), [("refuse", "Refused: No."), ("lambda: os._exit(0)", "enough")])
def test_a_task_that_fails_or_dies_is_never_taken_for_done(task, said):
    assert said in run(f"with in_children([int, {task}]) as results: list(results)")


def test_no_child_outlives_the_block():
    code = "with in_children([lambda: time.sleep(60)]): pass\nos.wait()"
    assert "No child processes" in run(code)
