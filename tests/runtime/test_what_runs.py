"""The rules see what the tool gets, and all that comes out of it."""

import asyncio
import functools
import io
import itertools
import sqlite3
import subprocess
import sys
import traceback
import tracemalloc
from contextlib import suppress

import httpx2
import pydantic
import pytest

import rulesctl
from tests.runtime.helpers import decide, everything_stored
from tests.support import rule

NO_DRY_RUN = rule("strip", remove=["input.dry_run"])
MASK = rule("m", mask={"field": "output", "pattern": "sk-[a-z]+", "with": "[key]"})
SECRET = "sk-" + "secret"


@pytest.mark.parametrize(
    "check", [{"field": "input.dry_run", "equals": False}, {"not": {"field": "input.dry_run", "equals": True}}]
)
def test_a_call_must_pass_as_it_will_run(start, check):
    job, ran = start(NO_DRY_RUN, rule("real", "approvalRequired", check)), []
    purge = job.guard(lambda dry_run=False: ran.append(dry_run), name="purge", timeout=0)
    with pytest.raises(rulesctl.StepPaused, match="once it is filtered") as paused:
        purge(dry_run=True)
    assert ran == []
    decide(paused.value.decision)
    purge(dry_run=True)
    assert ran == [False]


def test_a_dry_run_and_a_plain_checkpoint_check_the_filtered_input_too(start):
    masked = rule("m", mask={"field": "input.to", "pattern": "corp", "with": "x"})
    job = start(masked, rule("inside", check={"field": "input.to", "doesNotEndWith": "@corp"}, onViolation="reject"))
    step = ("mail", {"to": "a@corp"})
    assert job.before(*step).outcome == job.bundle.evaluate(*step).outcome == "reject"


def test_an_earlier_call_that_ran_otherwise_than_it_was_asked_is_unknown(start):
    real = {"earlier": {"tool": "purge", "where": {"field": "input.dry_run", "equals": False}}}
    job = start(NO_DRY_RUN, rule(check=real, tools=["restore"], onViolation="reject"))
    job.guard(lambda dry_run=False: None, name="purge")(dry_run=True)
    assert job.before("restore", {}).outcome == "reject"


def test_a_default_that_a_filter_removes_is_not_stored(start):
    job = start(rule("f", remove=["input.key"]), rule("a", "approvalRequired", {"always": True}))
    with pytest.raises(rulesctl.StepPaused):
        job.guard(lambda key=SECRET: None, name="call", timeout=0)()
    assert SECRET not in everything_stored()


def pay(amount, memo=""):
    return amount


def forgetful(function):
    def wrapper(*args, **kwargs):
        return function(*args, **kwargs)

    return wrapper


def renaming(function):
    def inner(amount):
        return function(amount)

    return inner


def with_handle(function):
    def call(db, *rest, **more):
        return function(*rest, **more)

    return call


def timed(function):
    def timer(amount):
        return function(amount)

    return timer


@timed
def timed_pay(amount):
    return amount


def positional(function):
    return lambda *values: function(*values)


class Decorator:
    def __call__(self, *arguments, **keywords):
        return pay(*arguments, **keywords)


class Till:
    def pay(self, amount):
        return amount

    __call__ = pay


@pytest.mark.parametrize(
    ("function", "name", "fix"),
    [
        (forgetful(pay), None, "functools.wraps"),
        (forgetful(pay), "pay", "functools.wraps"),
        (renaming(pay), None, "functools.wraps"),
        (with_handle(pay), "pay", "functools.wraps"),
        (timed_pay, None, "functools.wraps"),
        (positional(functools.lru_cache(pay)), "pay", "functools.wraps"),
        (positional(functools.partial(pay)), "pay", "functools.wraps"),
        (functools.partial(forgetful(pay), 5), "pay", "functools.wraps"),
        (Decorator(), "pay", "functools.wraps"),
        (lambda amount: amount, None, "name="),
        (Till(), None, "name="),
        (dict, None, "function of your own"),
    ],
)
def test_a_callable_whose_name_or_arguments_are_hidden_is_refused(start, function, name, fix):
    with pytest.raises(rulesctl.Error, match=fix):
        start(rule()).guard(function, name=name)


@pytest.mark.parametrize(
    ("function", "name", "arguments"),
    [
        (functools.wraps(pay)(forgetful(pay)), None, [200]),
        (functools.lru_cache(pay), None, [200]),
        (functools.partial(pay, 200), None, []),
        (functools.partial(functools.partial(pay, memo="x"), amount=200), None, []),
        (renaming(pay), "pay", [200]),
        (timed_pay, "pay", [200]),
        (Till().pay, None, [200]),
        (Till(), "pay", [200]),
    ],
)
def test_any_other_callable_is_seen_by_its_name_and_arguments(start, function, name, arguments):
    with pytest.raises(rulesctl.JobStopped):
        start(rule(tools=["pay"])).guard(function, name=name)(*arguments)


class Slotted(Exception):
    __slots__ = ("detail",)


def raising(place, text):
    if place == "process":
        code = f"print({text[:3]!r} + {text[3:]!r}); raise SystemExit(1)"
        subprocess.run([sys.executable, "-c", code], check=True, capture_output=True)
    if place == "response":
        httpx2.Response(500, text=text, request=httpx2.Request("GET", "http://localhost/")).raise_for_status()
    if place == "slot":
        error = Slotted("failed")
        error.detail = {"deep": [text]}
        raise error
    try:
        raise ValueError(text)
    except ValueError:
        raise RuntimeError("failed") from None


@pytest.mark.parametrize("place", ["process", "response", "slot", "suppressed"])
@pytest.mark.parametrize("guarding", [MASK, rule(check={"field": "output", "contains": SECRET[:5]})])
def test_an_error_goes_on_whole_only_if_no_rule_would_touch_what_it_carries(start, place, guarding):
    tool = start(guarding, policy={"recordPayloads": True}).guard(raising)
    with pytest.raises(Exception) as harmless:
        tool(place, "harmless")
    assert not isinstance(harmless.value, rulesctl.Error) and (vars(harmless.value) or place != "process")
    with pytest.raises(Exception) as caught:
        tool(place, SECRET)
    error = caught.value
    assert vars(error) == {} and error.__context__ is None and not hasattr(error, "detail")
    assert SECRET not in "".join(traceback.format_exception(error))


class Rows(list):
    def __init__(self, *rows):
        super().__init__(rows)
        self.total = len(rows)


class Open(pydantic.BaseModel, extra="allow"):
    number: int


def beside_a_closed_database(text):
    (database := sqlite3.connect(":memory:")).close()
    return [database, text]


@pytest.mark.parametrize(
    "holding",
    [
        Rows,
        io.StringIO,
        lambda text: io.BytesIO(text.encode()),
        lambda text: Open(number=1, more=text),
        beside_a_closed_database,
    ],
)
def test_an_error_is_read_whatever_holds_its_text(start, holding):
    @start(MASK).guard
    def tool(text):
        error = RuntimeError("failed")
        error.detail = holding(text)
        raise error

    for text in ("harmless", SECRET):
        with pytest.raises(RuntimeError, match="failed") as caught:
            tool(text)
        assert hasattr(caught.value, "detail") == (text == "harmless")


def test_a_validation_error_does_not_carry_out_the_input_that_its_text_shortens(start):
    @start(MASK).guard
    def tool(text):
        Open.model_validate({"first": "x" * 100, "key": text, "last": "y" * 100})

    with pytest.raises(pydantic.ValidationError):
        tool("harmless")
    with pytest.raises(rulesctl.StepFailed):
        tool(SECRET)


@pytest.mark.parametrize(
    ("end", "raised"),
    [
        ("refused", rulesctl.StepRejected),
        ("status", SystemExit),
        ("text", SystemExit),
        ("group", rulesctl.StepFailed),
        ("exhausted", StopIteration),
    ],
)
def test_no_way_out_of_a_tool_passes_the_filters_by(start, end, raised):
    job = start(MASK, rule(tools=["pay"], onViolation="reject"))

    @job.guard
    def tool():
        try:
            raise ValueError(SECRET)
        except ValueError as error:
            if end == "refused":
                job.guard(pay)(200)
            if end == "group":
                raise BaseExceptionGroup("several", [error, asyncio.CancelledError()]) from None
            if end == "exhausted":
                next(iter([]))
            sys.exit(SECRET if end == "text" else 1)

    with pytest.raises(raised) as caught:
        tool()
    assert SECRET not in "".join(traceback.format_exception(caught.value))


def test_an_argument_that_another_task_changes_during_the_check_is_checked_again(start):
    job, ran = start(rule(check={"field": "input.order.amount", "greaterThan": 100}, onViolation="reject")), []

    @job.guard
    async def pay(order):
        ran.append(order["amount"])

    async def main():
        for turn in range(30):
            task = asyncio.create_task(pay(order := {"amount": 1}))
            await asyncio.sleep(turn / 5000)
            order["amount"] = 5000
            with suppress(rulesctl.StepRejected):
                await task
        await pay({"amount": 1})

    asyncio.run(main())
    assert set(ran) == {1}


def test_an_argument_that_reads_differently_each_time_still_runs(start):
    ticks = itertools.count()

    class Stamped(pydantic.BaseModel):
        @pydantic.computed_field
        def now(self) -> int:
            return next(ticks)

    assert start(rule()).guard(lambda order: "done", name="send")(Stamped()) == "done"


def test_bytes_that_an_errors_rows_share_are_read_once(start):
    @start(MASK).guard
    def tool():
        error = RuntimeError("failed")
        error.rows = [b"x" * 2**20] * 300
        raise error

    tracemalloc.start()
    try:
        with pytest.raises(RuntimeError, match="failed"):
            tool()
        assert tracemalloc.get_traced_memory()[1] < 30 * 2**20
    finally:
        tracemalloc.stop()
