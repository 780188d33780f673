import asyncio
import time
import traceback
from concurrent.futures import ThreadPoolExecutor

import pytest

import rulesctl
from rulesctl.runtime.approvals import waiting
from rulesctl.runtime.store import open_store
from tests.engine.test_conditions import Order
from tests.runtime.helpers import LARGE, Person, act
from tests.support import rule

MASK = rule("m", mask={"field": "output", "pattern": "sk-[a-z]+", "with": "[key]"})


@pytest.fixture(params=["sync", "async"])
def guard(request):
    """Guards a plain function as it is, or as a coroutine function that is then run to its end."""

    def guard(job, function, **options):
        if request.param == "sync":
            return job.guard(function, **options)

        async def twin(*arguments, **keywords):
            return function(*arguments, **keywords)

        twin.__wrapped__, twin.__name__ = function, function.__name__
        guarded = job.guard(twin, **options)
        return lambda *arguments, **keywords: asyncio.run(guarded(*arguments, **keywords))

    return guard


def test_defaults_are_checked_and_refusals_raise(start, guard):
    ran = []
    job = start(rule(tools=["pay"], onViolation="reject"), rule("s", tools=["wipe"]))
    pay, wipe = (guard(job, lambda amount=200: ran.append(amount), name=name) for name in ("pay", "wipe"))
    with pytest.raises(rulesctl.StepRejected, match="Rule r"):
        pay()
    pay(5)
    with pytest.raises(rulesctl.JobStopped) as stopped:
        wipe()
    assert ran == [5] and stopped.value.decision.fired == ["s"]


def test_the_function_gets_filtered_arguments_and_the_caller_a_filtered_result(start, guard):
    job = start(rule("f", remove=["input.a", "input.b", "input.extra", "input.card.number", "output.ssn"]))
    order, got = Order(1), []

    def tool(a, order, card, b="default", *, db, **more):
        got.extend([a, order, card, b, db, more])
        return {"ssn": 1, "ok": True}

    assert guard(job, tool, ignore=["db"])(1, order, {"number": 1}, 2, db=object, extra=3, kept=4) == {"ok": True}
    assert got == [None, order, {}, "default", object, {"kept": 4}] and got[1] is order


def test_after_sees_the_input_as_it_was(start, guard):
    job = start(rule(check={"field": "input.items", "equals": "bad"}, when="after"))
    with pytest.raises(rulesctl.JobStopped):
        guard(job, lambda items: items.clear(), name="send")(["bad"])


@pytest.mark.parametrize(("kind", "raised"), [(ValueError, ValueError), (KeyError, rulesctl.StepFailed)])
def test_an_errors_text_is_checked_as_output(start, guard, kind, raised):
    def tool(text):
        raise kind(text)

    guarded, secret = guard(start(MASK), tool), "sk-" + "secret"
    with pytest.raises(kind, match="harmless"):
        guarded("harmless")
    with pytest.raises(raised, match=r"bad \[key\]") as caught:
        guarded(f"bad {secret}")
    assert secret not in "".join(traceback.format_exception(caught.value)) and caught.value.__context__ is None


def test_of_two_parallel_paused_calls_only_the_approved_one_runs(start, guard):
    ran = []
    pay = guard(start(LARGE), lambda amount: ran.append(amount), name="pay", timeout=60)
    with ThreadPoolExecutor() as pool:
        calls = []
        for amount in (200, 300):
            calls.append(pool.submit(pay, amount))
            while len(paused := waiting(open_store())) < len(calls):
                time.sleep(0.01)
        person = Person("lead@corp.example", operator=True)
        act(open_store(), paused[1].pause.id, "approve", person, "Fine")
        calls[1].result()
        assert ran == [300] and not calls[0].done()
        act(open_store(), paused[0].pause.id, "deny", person, "No", keep_going=True)
    assert isinstance(calls[0].exception(), rulesctl.StepRejected) and ran == [300]


def test_a_pause_that_outlasts_the_timeout_raises(start, guard):
    with pytest.raises(rulesctl.StepPaused):
        guard(start(LARGE), lambda amount: pytest.fail("ran"), name="pay", timeout=0)(200)


def test_methods_and_names_and_generators(start):
    job = start(rule(tools=["pay"]))

    class Tools:
        @job.guard("pay")
        def send(self, amount):
            return amount

    assert Tools().send(5) == 5
    with pytest.raises(rulesctl.JobStopped):
        Tools().send(200)
    with pytest.raises(rulesctl.Error, match="generator"):
        job.guard(lambda: (yield))


@pytest.mark.parametrize("place", ["note", "cause", "group"])
def test_a_secret_beside_an_errors_text_is_not_raised(start, guard, place):
    inner = ValueError("sk-" + "secret")

    def tool():
        error = ExceptionGroup("failed", [inner]) if place == "group" else RuntimeError("failed")
        error.add_note(str(inner) if place == "note" else "harmless")
        raise error from (inner if place == "cause" else None)

    with pytest.raises(Exception, match="failed") as caught:
        guard(start(MASK), tool)()
    assert str(inner) not in "".join(traceback.format_exception(caught.value))
