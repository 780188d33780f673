"""Where the meaning departs from CEL's, what that does for money, and what an unknown says of itself."""

from decimal import Decimal
from fractions import Fraction

import pydantic
import pytest

from rulesctl.engine.evaluate import compile_condition
from rulesctl.engine.trace import why_unknown
from rulesctl.language.markers import UNREADABLE
from tests.language.reference import UNKNOWN
from tests.language.support import parsed, step_with, typed, value
from tests.support import checker, rule

INPUT = {
    "price": "19.99", "tip": 0.1, "none": None, "name": "Ada", "roles": '["admin"]', "padded": " " * 500 + '["admin"]',
    "json": '{"a": {"b": [1, 2]}}', "broken": '{"a": ', "ids": {"7": "found"}, "nan": float("nan"),
    "mixed": """Found {"a": 1} and {'dob': 1990}""",
}  # fmt: skip

# fmt: off
MEANINGS = {
    # An error is unknown, and logic has three values.
    "input.absent > 1": UNKNOWN, "!(input.absent > 1)": UNKNOWN, "1 / 0": UNKNOWN, "[1][1]": UNKNOWN,
    "input.absent > 1 && false": False, "input.absent > 1 || true": True, "input.absent ? 1 : 1": UNKNOWN,
    # Amounts that are both text.
    "'9.99' > '10.00'": UNKNOWN, "'0999' > '100.00'": UNKNOWN, "'19.99' > '10.00'": True, "'9' > '10'": True,
    "double('9.99') > '10.00'": False,
    # One kind of number.
    "0.1 + 0.2 == 0.3": True, "7 / 2 == 3.5": True, "1 / 3 * 3 == 1": True, "1 + 1.5 == 2.5": True, "1u == 1.0": True,
    "9223372036854775807 + 1 > 0": True, "9007199254740993 > 9007199254740992.0": True, "5.5 % 2 == 1.5": True,
    "string(1e6)": "1000000", "string(1 / 3)": "0.33333333333333333", "input.nan < 1": UNKNOWN,
    "input.nan != 1": UNKNOWN, "double('inf')": UNKNOWN,
    # Text that spells a number, and comparisons across types.
    "input.price == 19.99": True, "input.price > 5": True, "input.price * 3 == 59.97": True, "7 in ['7']": True,
    "'7' == '7.0'": False, "'007' == 7": UNKNOWN, "input.name != 1": UNKNOWN, "true == 1": UNKNOWN,
    "[1] == '[1]'": UNKNOWN, "2 in [1, 'a']": UNKNOWN, "1 in ['a', 1]": True, "input.ids[7]": "found",
    "input.name == null": False, "input.none == null": True, "{true: 'a'}[1]": UNKNOWN, "{1: 'a'}[true]": UNKNOWN,
    # JSON text.
    "input.json.a.b[1] == 2": True, "input.json['a'].b.all(x, x > 0)": True,
    "input.roles.exists(x, x == 'admin')": True, "has(input.json.a)": True,
    "size(input.roles) == 9": True, "input.broken.a": UNKNOWN, "has(input.broken.a)": UNKNOWN,
    "has(input.none)": False, "has(input.name.first)": False, "has(input.absent.a)": UNKNOWN, "[1].`0`": UNKNOWN,
    "input.roles == 'admin'": UNKNOWN, "'admin' != input.roles": UNKNOWN, "input.padded == 'admin'": UNKNOWN,
    "input.roles in ['admin']": UNKNOWN, "input.roles in {'admin': 1}": UNKNOWN, "'admin' in [input.roles]": UNKNOWN,
    "'admin' in input.roles": True, "input.roles == 'guest'": False, "input.roles in {'guest': 1}": False,
    "input.mixed['a'] == 1": True, "has(input.mixed.dob)": UNKNOWN, "'dob' in input.mixed": UNKNOWN,
    "input.mixed.exists(key, key == 'dob')": UNKNOWN,
    # A pattern is unknown where a disguise changes its answer.
    r"'pass\u00adword'.matches('password')": UNKNOWN,
    # Times without an offset.
    "timestamp('2024-05-15') == now - duration('15h')": True, "timestamp('2024-05-15 15:00') == now": True,
    "timestamp('2024-05-15T11:00:00', 'America/New_York') == now": True,
    "timestamp('2024-05-15T15:00:00Z', 'Asia/Tokyo') == now": True,
    "timestamp('2024-03-10T02:30:00', 'America/New_York')": UNKNOWN,
    "timestamp('2024-11-03T01:30:00', 'America/New_York')": UNKNOWN,
    "timestamp('2024-05-15T15:00:00+02:99')": UNKNOWN, "now.getHours('localtime')": UNKNOWN,
    # Money.
    "lists.range(10).map(x, input.tip).sum() == 1": True, "[input.price, 0.01].sum() == 20": True,
    "math.round(1.005 * 100) / 100 == 1.01": True, "math.round(-2.675 * 100) == -268": True,
    "int(4.35 * 100) == 435": True, "string(input.price * 1.1)": "21.989", "input.tip * 3 <= 0.3": True,
    "math.greatest(['9.99', '10.00']) == 10": True, "double('9.99') < double('10.00')": True,
}
# fmt: on


@pytest.mark.parametrize(("text", "expected"), MEANINGS.items())
def test_meaning(text, expected):
    assert typed(value(text, **INPUT)) == typed(expected)


def test_decimals_are_exact_numbers():
    class Order(pydantic.BaseModel):
        price: Decimal
        tip: Decimal

    amounts = {"price": Decimal("9.99"), "tip": Decimal("10.10")}
    for order in (amounts, Order(**amounts)):
        assert value("input.order.price + input.order.tip", order=order) == Fraction("20.09")
        assert value("input.order.price < input.order.tip", order=order) is True


@pytest.mark.parametrize("text", ["input.a == [null]", "[null] == input.a", "null in input.a", "input.a.sort() == []"])
def test_what_a_filter_removed_is_not_taken_for_a_value(text):
    assert value(text, a=[UNREADABLE]) is UNKNOWN


def test_a_rule_whose_expression_is_unknown_fires():
    rules = checker(rule(check={"expr": "input.amount > input.limit"}))
    fired = [bool(rules.check("pay", {"amount": 5} | more).results) for more in ({"limit": 9}, {"limit": 1}, {})]
    assert fired == [False, True, True]


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("input.a.b > 1 || false", "input.a is unknown: it is missing"),
        ("input.secret > 1", "input.secret > 1 is unknown: it needs a number, and got text that spells none"),
        ("input.secret == true", "input.secret == true is unknown: it compares text with true or false"),
        ("input.map[input.secret] == 1", "input.map[input.secret] is unknown: there is no such key"),
        ("input.pin / 0 > 1", "input.pin / 0 is unknown: it divides by zero"),
        ("input.pin.trim() == ''", "input.pin.trim() is unknown: it can't take a number"),
        ("input.pin.all(x, true)", "input.pin is unknown: it is no list or map"),
        ("input.map.all(k, input.map[k].a)", "input.map[k].a is unknown: it is missing"),
        ("input.secret", "input.secret is unknown: it is neither true nor false"),
        ("'a'.matches(input.secret)", '"a".matches(input.secret) is unknown: its pattern is not valid'),
        ("timestamp(input.secret) > now", "timestamp(input.secret) is unknown: it is no time like"),
        ("now.getHours(input.secret) > 1", "now.getHours(input.secret) is unknown: it is no time zone like"),
        ("duration(input.secret) == null", "duration(input.secret) is unknown: it is no duration like"),
        ("size(lists.range(input.pin)) > 1", "lists.range(input.pin) is unknown: it takes more than 1,000,000 steps"),
    ],
)
def test_a_reason_names_the_cause_and_holds_no_value(text, reason):
    step = step_with({"secret": "hunter2(", "pin": 48151623, "map": {"hunter3": 48151623}})
    assert compile_condition(parsed(text))(step, None) is None
    found = why_unknown(parsed(text), step)
    assert found.startswith(reason)
    assert "hunter" not in found
    assert "4815" not in found
