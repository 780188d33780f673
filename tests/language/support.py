"""Working out one expression with the engine."""

from datetime import UTC, datetime
from fractions import Fraction

from rulesctl import limits
from rulesctl.engine.evaluate import compile_value
from rulesctl.engine.payloads import admit
from rulesctl.engine.step import Step
from rulesctl.language.syntax import parse
from rulesctl.language.values import Unknown
from tests.language.reference import UNKNOWN, exactly

NOW = datetime(2024, 5, 15, 15, tzinfo=UTC)


def parsed(text, /, **lets):
    named = {}
    for name, body in lets.items():
        named[name] = parse(body, lets=named).expression
    return parse(text, lets=named).expression


def step_with(input):
    step = Step("pay", "before", admit(input), None, None, None, input, None, None)
    step.now, step.budget = NOW, limits.EXPRESSION_STEPS
    return step


def names_with(input):
    """What the reference is told of that step."""
    return {"input": input, "payload": input, "output": None, "context": {}, "tool": "pay", "now": NOW}


def value_in(step, expression):
    try:
        return exactly(compile_value(expression)(step, None))
    except Unknown:
        return UNKNOWN


def value(text, /, **input):
    return value_in(step_with(input), parsed(text))


def typed(value):
    """So that true is not 1."""
    if type(value) is dict:
        return {typed(key): typed(each) for key, each in value.items()}
    if type(value) is list:
        return list(map(typed, value))
    return value if type(value) in (Fraction, str) else (type(value).__name__, value)
