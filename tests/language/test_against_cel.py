"""Wherever Google's CEL gives a value we give the same, unless the reference met one of the listed differences.

For a longer run: `python -m tests.language.test_against_cel SEED CASES`.
"""

import math
import sys
from collections import Counter

import pytest
from cel_expr_python import cel
from cel_expr_python.ext import ext_lists, ext_math, ext_strings

from rulesctl.language.grammar import ExpressionError
from tests.language import reference
from tests.language.generated import Generator
from tests.language.reference import UNKNOWN
from tests.language.support import names_with, parsed, step_with, typed, value, value_in

GOOGLE = cel.NewEnv(
    variables=dict.fromkeys(names_with({}), cel.Type.DYN),
    extensions=[ext_math.ExtMath(), ext_strings.ExtStrings(), ext_lists.ExtLists()],
)


def googles(text, input):
    try:
        found = GOOGLE.compile(text, disable_check=True).eval(data=names_with(input))
        return UNKNOWN if found.type() == cel.Type.ERROR else _exactly(found.plain_value())
    except RuntimeError:  # it does not parse
        return UNKNOWN


def _exactly(found):
    return found if type(found) is float and not math.isfinite(found) else reference.exactly(found)


def compare(seed, count):
    generator, outcomes = Generator(seed, mistakes=0.02, standard=True), Counter()
    for _ in range(count):
        text, input = generator.expression(), generator.input()
        if (theirs := googles(text, input)) is UNKNOWN:
            outcomes["no value in CEL"] += 1
            continue
        ours = value_in(step_with(input), expression := parsed(text))
        if typed(ours) == typed(theirs):
            outcomes["agree"] += 1
            continue
        assert typed(ours) == typed(reference.meaning(expression, names_with(input))), (text, input)
        assert reference.differences, (text, input, ours, theirs)
        outcomes[f"differ: {min(reference.differences)}"] += 1
    return outcomes


def test_generated_expressions_agree():
    outcomes = compare(seed=1, count=2500)
    assert outcomes["agree"] > 0.93 * (2500 - outcomes["no value in CEL"]) > 1500


CORNERS = r'''
"\a\b\f\n\r\t\v\\\?\"\'\`" + '\u00e9\xe9\351\U0001F600'
r"\n" + R'\d' + r"""a"b""" + """a""b"""
0x1F + 0X1f + 007 + int(0xFFu)
.5 + 1e3 + 25E-2
[1, 2,] + [{"a": 1,}.a] // a comment
"a//b" + '//'
1 + 2 * 3 - 4 % 3 - -1
10 - 2 - 3 == 5 == true
1 < 2 == true
true || false && false
!true == false
false ? 1 : false ? 2 : 3
1 + 1 in [2] && 1in[1]
--1 + - -1 + -(-1)
!!!true
[-7 % 3, 7 % -3]
true || 1 / 0 == 1
1 / 0 == 1 || true
false && 1
[0, 1].exists(x, 1 / x == 1)
[1, 2].map(x, [3].map(x, x) + [x])
[[1], [2]].map(x, x.map(x, x + 1))
[1].map(input, input + 1)
[1].map(math, math.abs(-math))
[1, 2, 3].map(x, x > 1, x * 2)
{"in": 1}.`in` + {"if": 1}.if
has({"a": 1}.a) && !has({"a": 1}.b)
{true: 1, false: 2}[1 > 2] + {1: 2}[1.0] + [1, 2][1.0]
[size("é😀"), size("e\u0301")]
"\uffff" < "😀"
["".split(""), "".split("a"), "aé😀".split(""), "abc".split("", 2), "a,b,c".split(",", 2), "a,b".split(",", 0)]
["abc".replace("", "-"), "abc".replace("", "-", 2), "aaa".replace("a", "b", 0), "aaa".replace("a", "b", -2)]
["\u200ba\ufeff\x1c".trim(), "\u3000\x85a\v".trim(), "ÉA".lowerAscii(), "ßa".upperAscii()]
["é".matches("^.$"), "a\n".matches("a$"), matches("ab", "b")]
[string(2.0), string(19.99), string(-0.0001), string(true)]
[int("+1"), int(" 1 "), int("007"), int(-2.9), int(true)]
[double(" .5"), double("+5."), double("1e3")]
[math.round(-2.5), math.round(0.5), math.round(0.49999999999999994)]
[[1, [2, [3]]].flatten(), [1, [2, [3]]].flatten(0), [1, [2, [3]]].flatten(9), [1, 1.0, null, null].distinct()]
[string(duration("1.5s")), string(duration("90m")), string(duration("-0.00015s")), string(duration("1.h"))]
[duration("-61.5s").getMilliseconds(), duration("25h").getHours(), duration("-119s").getMinutes()]
[string(timestamp("2024-01-01T00:00:00.12+02:00")), string(timestamp("2016-12-31T23:59:60Z"))]
int(timestamp("1969-12-31T23:59:59.5Z"))
[timestamp("2024-01-07T00:00:00Z")].map(t, [t.getMonth(), t.getDate(), t.getDayOfMonth(), t.getDayOfWeek()])
["06:59:59", "07:00:00"].map(t, timestamp("2024-03-10T" + t + "Z").getHours("America/New_York"))
["05:30:00", "06:30:00"].map(t, timestamp("2024-11-03T" + t + "Z").getHours("America/New_York"))
["2:00", "-02:30", "Asia/Kathmandu"].map(zone, timestamp("2024-01-01T00:00:00Z").getDayOfYear(zone))
'''.strip().splitlines()


@pytest.mark.parametrize("text", [*CORNERS, '"""a\r\nb\rc\nd"""', "1 // one\n\f+\t2"])
def test_corners_agree(text):
    assert typed(value(text)) == typed(googles(text, {})) != typed(UNKNOWN)


@pytest.mark.parametrize(
    "text",
    [
        "1.5u",
        "1.",
        "[,]",
        "size('a',)",
        "input.in",
        "'a\nb'",
        r"'\d'",
        r"'\ud800'",
        '"""a""""',
        "1 ? 2 ? 3 : 4 : 5",
        "",
    ],
)
def test_what_is_no_cel_is_refused(text):
    assert googles(text, {"in": 1}) is UNKNOWN
    with pytest.raises(ExpressionError):
        parsed(text)


if __name__ == "__main__":
    print(dict(compare(*map(int, sys.argv[1:]))))
