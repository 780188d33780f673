"""The rules see what the tool gets, and all that comes out of it."""

import functools
import subprocess
import sys
import traceback

import httpx2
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
