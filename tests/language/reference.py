"""What each expression means: slow, obvious, and sharing no logic with the engine.

Every number is a Fraction. Where the meaning departs from CEL's, `differs` notes which difference that is.
"""

import json
import math
import operator
import re
import unicodedata
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Context, Decimal
from fractions import Fraction
from zoneinfo import ZoneInfo, available_timezones

from rulesctl.language import expressions as tree
from tests.engine.reference import readings

UNKNOWN = type("Unknown", (), {"__repr__": lambda self: "UNKNOWN"})()
EPOCH, MICROSECOND = datetime(1970, 1, 1, tzinfo=UTC), timedelta(microseconds=1)
ZONES = available_timezones() - {"localtime"}
differences = set()  # those that the latest `meaning` met


class NoValue(Exception):
    pass


def differs(difference, condition=True):
    if condition:
        differences.add(difference)


def need(condition):
    if not condition:
        raise NoValue


def exactly(value):
    """JSON data with its numbers as Fractions."""
    if isinstance(value, list | tuple):
        return [exactly(each) for each in value]
    if isinstance(value, dict):
        return {exactly(key): exactly(each) for key, each in value.items()}
    return Fraction(str(value)) if type(value) in (int, float) else value


def attempt(work, *arguments):
    try:
        return work(*arguments)
    except (NoValue, OverflowError, ZeroDivisionError):
        return UNKNOWN


def some(truths, decisive=True):
    """Three-valued `or`, or `and`."""
    if any(truth is decisive for truth in truths):
        return decisive
    need(all(type(truth) is bool for truth in truths))
    return not decisive


def of(kind, value):
    need(type(value) is kind)
    return value


def number(value):
    if type(value) is str:
        differs("across types")
        need(re.fullmatch(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]+)?", value))
        return Fraction(value)
    return of(Fraction, value)


def whole(value):
    need(number(value).denominator == 1)
    return int(number(value))


def entered(value):
    """What JSON text holds. Broken JSON is unknown."""
    if type(value) is str and value.lstrip()[:1] in ("[", "{"):
        differs("JSON text")
        try:
            return exactly(json.loads(value))
        except ValueError:
            need(not value.lstrip().startswith("{"))
    return value


def elements(value):
    return of(list, entered(value))


def holds(text, other):
    return type(held := attempt(entered, text)) is list and other in held


def equal(one, other):
    kinds = {type(one), type(other)}
    if one is None or other is None:
        return one is other
    if kinds == {str}:
        need(not holds(one, other) and not holds(other, one))
    if kinds == {str, Fraction}:
        return number(one) == number(other)
    differs("across types", len(kinds) > 1)
    need(len(kinds) == 1)
    if kinds == {list}:
        return len(one) == len(other) and some([attempt(equal, *pair) for pair in zip(one, other, strict=True)], False)
    if kinds == {dict}:
        entries = [attempt(lambda key: bool(at := found(other, key)) and equal(one[key], at[0]), key) for key in one]
        return len(one) == len(other) and some(entries, False)
    return one == other


def found(mapping, key):
    """The values under the keys that equal this one, those of its own type first."""
    need(type(key) in (str, Fraction, bool))
    truths = {each: each == key if type(each) is type(key) else attempt(equal, each, key) for each in mapping}
    some(list(truths.values()))
    return [mapping[each] for each in sorted(mapping, key=lambda k: type(k) is not type(key)) if truths[each] is True]


def is_in(value, container):
    if type(container := entered(container)) is not dict:
        return some([attempt(equal, value, each) for each in of(list, container)])
    if found(container, value):
        return True
    need(not (type(value) is str and any(type(key) is str and holds(value, key) for key in container)))
    return False


def index(container, key):
    if type(container := entered(container)) is dict:
        need(found(container, key))
        return found(container, key)[0]
    need(0 <= whole(key) < len(of(list, container)))
    return container[whole(key)]


def mapping(*flat):
    keys = flat[::2]
    need({*map(type, keys)} <= {str, Fraction} or {*map(type, keys)} <= {str, bool})
    need(len(set(keys)) == len(keys))
    return dict(sorted(zip(keys, flat[1::2], strict=True), key=lambda entry: type(entry[0]) is str))


def numbers(one, other):
    """Text is a number only beside one."""
    need(Fraction in (type(one), type(other)))
    return number(one), number(other)


def ordering(holds):
    def apply(one, other):
        if type(one) is type(other) is str and "." in one + other:
            with suppress(ArithmeticError):
                amounts = Decimal(one), Decimal(other)
                if all(each.is_finite() for each in amounts) and holds(*amounts) != holds(one, other):
                    differs("numbers", True)
                    raise NoValue
        return holds(*ordered(one, other))

    return apply


def ordered(one, other):
    if type(one) is type(other) and type(one) in (str, bool, datetime, timedelta):
        return one, other
    pair = numbers(one, other)
    differs("numbers", any(abs(each) > 2**53 for each in pair))
    return pair


def arithmetic(work, *others):
    """`others` are the pairs of types, beside numbers, that it takes."""

    def apply(one, other):
        if (type(one), type(other)) in others:
            return work(one, other)
        if (list, list) in others and {type(one), type(other)} == {list, str}:
            return elements(one) + elements(other)
        result = work(*(pair := numbers(one, other)))
        differs("numbers", any(Fraction(float(each)) != each for each in (*pair, result)))
        return result

    return apply


def divide(one, other):
    differs("numbers", other == 0 or (one.denominator == other.denominator == 1 and one % other))
    return one / other


def negative(value):
    differs("double negation", type(value) is not Fraction)
    return -number(value)


def split(text, separator, limit=Fraction(-1)):
    parts, most = of(str, text).split(separator) if of(str, separator) else list(of(str, text)) or [""], whole(limit)
    return parts if most < 0 or most >= len(parts) else [*parts[: most - 1], separator.join(parts[most - 1 :])][:most]


def replace(text, old, new, limit=Fraction(-1)):
    if whole(limit) == 0:
        return [of(str, each) for each in (text, old, new)][0]  # noqa: RUF015
    count = min(max(whole(limit), 0), 10**6)
    return re.sub(re.escape(of(str, old)), of(str, new).replace("\\", r"\\"), of(str, text), count=count)


def matches(text, pattern):
    """For the patterns that Python and RE2 read alike."""
    try:
        search = re.compile(of(str, pattern).replace("$", r"\Z")).search
    except re.error:
        raise NoValue from None
    answers = {bool(search(each)) for each in (of(str, text), unicodedata.normalize("NFKC", text))}
    differs("disguised text", len(answers) > 1)
    need(len(answers) == 1)
    return answers.pop()


def recased(change):
    return lambda text: "".join(change(each) if each.isascii() else each for each in of(str, text))


def emails(text):
    entries = [entry.strip() for entry in of(str, text).strip().split(",") if entry]
    addresses = [re.fullmatch(r"(?:\w+ <)?(\w+@[\w.]+)>?", entry, re.ASCII) for entry in entries]
    need(all(addresses))
    return [address[1].lower() for address in addresses]


def links(text):
    found = readings.link(of(str, text))
    need(readings.BROKEN not in found)
    return found


def commands(text, must_be_whole=True):
    found, is_whole = readings.simple_commands(of(str, text))
    need(is_whole or not must_be_whole)
    return found


def host(text):
    need(url := re.fullmatch(r"\w+://(?:\w+@)?([\w.]+)(:\d+)?(/.*)?", of(str, text), re.ASCII))
    return url[1].lower()


def path(text):
    need(of(str, text))
    root, kept = "/" * text.startswith("/"), []
    for name in text.split("/"):
        if name == ".." and kept and kept[-1] != "..":
            kept.pop()
        elif name not in ("", ".") and not (name == ".." and root):
            kept.append(name)
    return root + "/".join(kept) or "."


def size(value):
    need(type(value) in (str, list, dict))
    return Fraction(len(value))


def flatten(value, depth=Fraction(1)):
    need(whole(depth) >= 0)
    if whole(depth) == 0:
        return elements(value)
    inner = (flatten(each, number(depth) - 1) if type(each) is list else [each] for each in elements(value))
    return [each for part in inner for each in part]


def distinct(value):
    kept, all_text = [], all(type(each) is str for each in elements(value))
    for each in elements(value):
        if not (each in kept if all_text else some([attempt(equal, each, other) for other in kept])):
            kept.append(each)
    return kept


def sort(value):
    kinds = {*map(type, elements(value))}
    need(Fraction in kinds or (len(kinds) <= 1 and kinds <= {str, bool, datetime, timedelta}))
    return sorted(map(number, elements(value)) if Fraction in kinds else elements(value))


def count_up(limit):
    need(0 <= whole(limit) <= 1_000_000)
    return [Fraction(each) for each in range(whole(limit))]


def extreme(pick):
    def apply(*given):
        among = entered(given[0]) if len(given) == 1 and type(entered(given[0])) is list else given
        need(among)
        return pick(map(number, among))

    return apply


def rounded(value):
    return Fraction(math.floor(abs(number(value)) + Fraction(1, 2)) * (1 if number(value) > 0 else -1))


def converted(spelling, text):
    need(re.fullmatch(spelling, text.strip(" \t\n\r\f\v")))
    return Fraction(text)


def to_int(value):
    if type(value) is datetime:
        return Fraction(math.floor(Fraction((value - EPOCH) // MICROSECOND, 10**6)))
    if type(value) is str:
        return converted(r"[-+]?[0-9]+", value)
    return Fraction(int(value if type(value) is bool else number(value)))


def to_double(value):
    result = converted(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?", value) if type(value) is str else value
    differs("numbers", abs(number(result)) > 2**53)
    return result


def to_text(value):
    def fraction(micro):
        return "" if not micro else f".{micro // 1000:03}" if micro % 1000 == 0 else f".{micro:06}"

    if type(value) is Fraction:
        ends = (value * 10**1000).denominator == 1
        differs("numbers", not ends or not Fraction(1, 10**4) <= abs(value) < 10**6)  # CEL has 1e+06 and -0
        return format(Context(prec=2000 if ends else 17).divide(value.numerator, value.denominator), "f")
    if type(value) is datetime:
        differs("times", value.year < 1000)  # Google's leaves out the zeros that RFC 3339 asks for
        return f"{value.year:04}-{value:%m-%dT%H:%M:%S}{fraction(value.microsecond)}Z"
    if type(value) is timedelta:
        sign = "-" if value < timedelta() else ""
        return f"{sign}{abs(value) // timedelta(seconds=1)}{fraction(abs(value).microseconds)}s"
    return json.dumps(value) if type(value) is bool else of(str, value)


def zone(name):
    if offset := re.fullmatch(r"([-+]?)(\d\d?):(\d\d)", of(str, name)):
        return timezone(timedelta(minutes=int(offset[1] + "1") * (int(offset[2]) * 60 + int(offset[3]))))
    differs("times", name == "")  # Google's reads that as UTC
    need(name in ZONES)
    return ZoneInfo(name)


def timestamp(value, *place):
    if not place and type(value) is not str:
        return value if type(value) is datetime else EPOCH + math.trunc(number(value) * 10**6) * MICROSECOND
    local = zone(*place) if place else UTC
    text, leap = re.subn(r"(?<=:\d\d):60", ":59", of(str, value))
    clocks = ("", " %H:%M", "T%H:%M:%S", "T%H:%M:%S%z", "T%H:%M:%S.%f%z")
    for clock in clocks:
        with suppress(ValueError):
            moment = datetime.strptime(text, f"%Y-%m-%d{clock}")
            readings = {moment.replace(tzinfo=moment.tzinfo or local, fold=fold).astimezone(UTC) for fold in (0, 1)}
            need(len(readings) == 1)
            return readings.pop() + timedelta(seconds=leap)
    raise NoValue


def duration(value):
    if type(value) is timedelta:
        return value
    seconds = {"h": 3600, "ms": "1e-3", "m": 60, "s": 1, "us": "1e-6", "ns": "1e-9"}
    part = rf"([0-9]+\.?[0-9]*|\.[0-9]+)({'|'.join(seconds)})"
    need(re.fullmatch(rf"[-+]?(0|({part})+)", of(str, value)))
    total = sum(Fraction(amount) * Fraction(seconds[unit]) for amount, unit in re.findall(part, value))
    return int(total * 10**6) * MICROSECOND * (-1 if value[0] == "-" else 1)


def getter(of_time, of_seconds=None):
    def apply(value, *place):
        if type(value) is timedelta and of_seconds and not place:
            return Fraction(math.trunc(of_seconds(Fraction(value // MICROSECOND, 10**6))))
        local = attempt(of(datetime, value).astimezone, zone(*place) if place else UTC)
        differs("times", local is UNKNOWN)  # there it is the year 0 or 10000
        return Fraction(of_time(of(datetime, local)))

    return apply


_SPACE = r"[^\S\x1c-\x1f]+"
_TIMES = ((datetime, timedelta), (timedelta, timedelta))
FUNCTIONS = {
    "==": equal,
    "!=": lambda one, other: not equal(one, other),
    "<": ordering(operator.lt),
    "<=": ordering(operator.le),
    ">": ordering(operator.gt),
    ">=": ordering(operator.ge),
    "in": is_in,
    "+": arithmetic(lambda one, other: one + other, (str, str), (list, list), (timedelta, datetime), *_TIMES),
    "-": arithmetic(lambda one, other: one - other, (datetime, datetime), *_TIMES),
    "*": arithmetic(lambda one, other: one * other),
    "/": arithmetic(divide),
    "%": arithmetic(lambda one, other: one - other * math.trunc(one / other)),
    "-_": negative,
    "_[_]": index,
    "[_]": lambda *given: list(given),
    "{_}": mapping,
    "contains": lambda text, part: of(str, part) in of(str, text),
    "startsWith": lambda text, part: of(str, text)[: len(of(str, part))] == part,
    "endsWith": lambda text, part: of(str, text)[::-1][: len(of(str, part))] == part[::-1],
    "matches": matches,
    "lowerAscii": recased(str.lower),
    "upperAscii": recased(str.upper),
    "trim": lambda text: re.sub(rf"\A{_SPACE}|{_SPACE}\Z", "", of(str, text)),
    "split": split,
    "join": lambda parts, separator="": of(str, separator).join(of(str, part) for part in elements(parts)),
    "replace": replace,
    "commands": commands,
    "knownCommands": lambda text: commands(text, must_be_whole=False),
    "emails": emails,
    "links": links,
    "host": host,
    "path": path,
    "size": size,
    "flatten": flatten,
    "distinct": distinct,
    "sort": sort,
    "sum": lambda value: sum(map(number, elements(value)), Fraction()),
    "lists.range": count_up,
    "math.least": extreme(min),
    "math.greatest": extreme(max),
    "math.abs": lambda value: abs(number(value)),
    "math.round": rounded,
    "int": to_int,
    "double": to_double,
    "string": to_text,
    "timestamp": timestamp,
    "duration": duration,
    "getFullYear": getter(lambda at: at.year),
    "getMonth": getter(lambda at: at.month - 1),
    "getDate": getter(lambda at: at.day),
    "getDayOfMonth": getter(lambda at: at.day - 1),
    "getDayOfYear": getter(lambda at: (at.date() - date(at.year, 1, 1)).days),
    "getDayOfWeek": getter(lambda at: int(f"{at:%w}")),
    "getHours": getter(lambda at: at.hour, lambda seconds: seconds / 3600),
    "getMinutes": getter(lambda at: at.minute, lambda seconds: seconds / 60),
    "getSeconds": getter(lambda at: at.second, lambda seconds: seconds),
    "getMilliseconds": getter(lambda at: at.microsecond // 1000, lambda seconds: (seconds - int(seconds)) * 1000),
}


def _kept(over, holds):
    return [each for each in over if of(bool, holds(each))]


# Each takes the elements, and the bodies as functions of one element.
MACROS = {
    "all": lambda over, holds: some([attempt(holds, each) for each in over], False),
    "exists": lambda over, holds: some([attempt(holds, each) for each in over]),
    "exists_one": lambda over, holds: len(_kept(over, holds)) == 1,
    "filter": _kept,
    "map": lambda over, *bodies: [bodies[-1](each) for each in (_kept(over, bodies[0]) if bodies[1:] else over)],
}


def _loop(node, names):
    over = entered(value_of(node.over, names))
    need(type(over) in (list, dict))
    differs("order of keys", type(over) is dict and len(over) > 1 and node.macro in ("map", "filter"))
    bodies = [lambda each, body=body: value_of(body, names | {("local", node.variable): each}) for body in node.bodies]
    return MACROS[node.macro](list(over), *bodies)


def _named(names, key):
    need(key in names)
    return names[key]


def _has(node, names):
    if node.field is None:
        return ("memory", node.operand.id) in names
    container = entered(value_of(node.operand, names))
    differs("has", type(container) is not dict or container.get(node.field, 0) is None)
    return type(container) is dict and container.get(node.field) is not None


def _not(node, names):
    value = attempt(value_of, node.part, names)
    # Google's parser drops `!!` and `--` without looking at the operand.
    differs("double negation", type(node.part) is tree.Not and value is UNKNOWN)
    return not of(bool, value)


NODES = {
    tree.AllOf: lambda node, names: some([attempt(value_of, part, names) for part in node.parts], False),
    tree.AnyOf: lambda node, names: some([attempt(value_of, part, names) for part in node.parts]),
    tree.Not: _not,
    tree.IfElse: lambda node, names: value_of(
        node.then if of(bool, value_of(node.test, names)) else node.otherwise, names
    ),
    tree.Select: lambda node, names: _named(of(dict, entered(value_of(node.operand, names))), node.field),
    tree.Has: _has,
    tree.Constant: lambda node, names: json.loads(node.json, parse_int=Fraction, parse_float=Fraction),
    tree.Name: lambda node, names: _named(names, node.name),
    tree.Local: lambda node, names: names["local", node.name],
    tree.Named: lambda node, names: value_of(node.body, names),
    tree.ValueOf: lambda node, names: _named(names, ("values", node.id)),
    tree.Recall: lambda node, names: _named(names, ("memory", node.id)),
    tree.Call: lambda node, names: FUNCTIONS[node.function](*[value_of(each, names) for each in node.arguments]),
    tree.Loop: _loop,
}


def value_of(node, names):
    return NODES[type(node)](node, names)


def meaning(node, names):
    """The value, or UNKNOWN. `names` has `input` and the like, and keys such as `("values", ID)`."""
    differences.clear()
    return attempt(value_of, node, {name: exactly(value) for name, value in names.items()})
