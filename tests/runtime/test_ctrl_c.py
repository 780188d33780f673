"""Ctrl-C in the middle of a checkpoint leaves the store usable, and spends no approval."""

import itertools
import signal
import sys

import pytest

from rulesctl.runtime.interrupts import run_whole
from rulesctl.runtime.store import open_store
from tests.runtime.helpers import LARGE, decide


@pytest.fixture(autouse=True)
def _usual_handler():
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    assert signal.signal(signal.SIGINT, previous) is signal.default_int_handler


def interrupted(work, line):
    """Presses Ctrl-C at the given line of those that transactions run. False if the work ends before it."""
    lines, tracer = itertools.count(), sys.gettrace()

    def trace(frame, event, argument):
        if event == "line" and next(lines) == line:
            signal.raise_signal(signal.SIGINT)
        return trace if frame.f_code.co_filename.endswith("transactions.py") else None

    sys.settrace(trace)
    try:
        work()
    except KeyboardInterrupt:
        return True
    finally:
        sys.settrace(tracer)
    return False


def test_the_store_stays_usable_wherever_a_transaction_is_interrupted(start):
    job = start(LARGE)
    for line in itertools.count():
        if not interrupted(job.finish, line):
            break
        open_store().ping()
        assert job.before("pay", {}).checkpoint_id
    assert line > 10


@pytest.mark.parametrize("way", ["guard", "wait", "before"])
def test_an_approval_is_kept_wherever_its_claim_is_interrupted(start, way):
    job, ran = start(LARGE), []
    pay = job.guard(lambda amount: ran.append(amount), name="pay", timeout=0)

    def call():
        if way == "guard":
            pay(amount)
        elif (job.wait(pause, 0) if way == "wait" else job.before("pay", {"amount": amount})).outcome == "continue":
            ran.append(amount)

    for amount in itertools.count(200, 3):
        decide(pause := job.before("pay", {"amount": amount}))
        if not interrupted(call, amount - 200):
            break
        if amount not in ran:
            call()
    assert ran == list(range(200, amount + 1, 3)) and len(ran) > 5


def test_a_second_press_does_not_wait():
    reached = []

    def hang():
        for press in range(2):
            signal.raise_signal(signal.SIGINT)
            reached.append(press)

    with pytest.raises(KeyboardInterrupt):
        run_whole(hang, reached.append)
    assert reached == [0]
