"""Seeded expression texts, and inputs for them.

A template is `TYPE: text`, with a hole such as `<text>` for each operand. `N` is `int` or `double`, `S` is any scalar
type and `T` any type, the same throughout one template. `<x:int:bool>` is a bool that may use the int variable `x`.
"""

import json
import random
import re

from rulesctl.language import expressions as tree


def _ordering(name):
    return [f"bool: <S> {name} <S>", f"bool: <int> {name} <double>"]


def _getter(name, of_duration=False):
    return [f"int: <time>.{name}()", f"int: <time>.{name}(<zone>)"] + [f"int: <duration>.{name}()"] * of_duration


FUNCTIONS = {
    "==": ["bool: <T> == <T>", "bool: <int> == <double>", "bool: <T> == null", "bool: <N> == <numeral>"],
    "!=": ["bool: <T> != <T>", "bool: null != <T>", "bool: <text> != <json>"],
    **{name: _ordering(name) for name in ("<", "<=", ">", ">=")},
    "in": ["bool: <int> in <ints>", "bool: <text> in <texts>", "bool: <key> in <map>", "bool: <T> in [<T>, <T>]"],
    "+": [
        "N: <N> + <N>", "text: <text> + <text>", "ints: <ints> + <ints>", "texts: <texts> + <texts>",
        "time: <time> + <duration>", "time: <duration> + <time>", "duration: <duration> + <duration>",
    ],
    "-": [
        "N: <N> - <N>", "duration: <time> - <time>", "time: <time> - <duration>", "duration: <duration> - <duration>",
    ],
    "*": ["N: <N> * <N>", "double: <numeral> * <N>"],
    "/": ["N: <N> / <N>"],
    "%": ["int: <int> % <int>"],
    "-_": ["N: -<N>", "N: - -<N>"],
    "_[_]": [
        "int: <ints>[<small>]", "text: <texts>[<small>]", "int: <map>[<key>]", "int: <json>[<key>]",
        "T: {1: <T>, 2: <T>}[<small>]", "T: {true: <T>, false: <T>}[<bool>]",
    ],
    "[_]": ["ints: [<int>, <int>]", "ints: [<int>,]", "texts: [<text>, <text>, <text>]", "nested: [<ints>, <nested>]"],
    "{_}": ["map: {<key>: <int>}", "map: {'a': <int>, <key>: <int>,}"],
    "contains": ["bool: <text>.contains(<text>)"],
    "startsWith": ["bool: <text>.startsWith(<text>)"],
    "endsWith": ["bool: <text>.endsWith(<text>)"],
    "matches": ["bool: <text>.matches(<pattern>)", "bool: matches(<text>, <pattern>)"],
    "lowerAscii": ["text: <text>.lowerAscii()"],
    "upperAscii": ["text: <text>.upperAscii()"],
    "trim": ["text: <text>.trim()"],
    "split": ["texts: <text>.split(<part>)", "texts: <text>.split(<part>, <small>)"],
    "join": ["text: <texts>.join()", "text: <texts>.join(<part>)"],
    "replace": ["text: <text>.replace(<part>, <text>)", "text: <text>.replace(<part>, <part>, <small>)"],
    "emails": ["texts: emails(<addresses>)"],
    "links": ["texts: links(<prose>)"],
    "host": ["text: host(<url>)"],
    "path": ["text: path(<file>)"],
    "commands": ["texts: commands(<line>).map(c, c.program)", "nested: commands(<line>).map(c, c.args + c.writes)"],
    "knownCommands": ["texts: knownCommands(<line>).map(c, c.program)"],
    "size": ["int: size(<text>)", "int: <text>.size()", "int: size(<ints>)", "int: <texts>.size()", "int: size(<map>)"],
    "flatten": ["nested: <nested>.flatten()", "nested: <nested>.flatten(<small>)", "ints: [<ints>, <ints>].flatten()"],
    "distinct": ["ints: <ints>.distinct()", "texts: <texts>.distinct()", "int: size([<T>, <T>, <T>].distinct())"],
    "sort": ["ints: <ints>.sort()", "texts: <texts>.sort()", "S: [<S>, <S>, <S>].sort()[1]"],
    "sum": ["int: <ints>.sum()", "double: sum([<double>, <numeral>])"],
    "lists.range": ["ints: lists.range(<small>)"],
    "math.least": ["N: math.least(<N>, <N>)", "int: math.least(<ints>)", "N: math.least(<N>)"],
    "math.greatest": ["N: math.greatest(<N>, <N>, <N>)", "int: math.greatest(<ints>)"],
    "math.abs": ["N: math.abs(<N>)"],
    "math.round": ["double: math.round(<double>)"],
    "int": ["int: int(<N>)", "int: int(<numeral>)", "int: int(<time>)", "int: int(<bool>)"],
    "double": ["double: double(<N>)", "double: double(<numeral>)"],
    "string": ["text: string(<S>)"],
    "timestamp": [
        "time: timestamp(<stamp>)", "time: timestamp(<stamp>, <zone>)", "time: timestamp(<int>)",
        "time: timestamp(<time>)",
    ],
    "duration": ["duration: duration(<span>)", "duration: duration(<duration>)"],
    **{name: _getter(name) for name in ("getFullYear", "getMonth", "getDate")},
    **{name: _getter(name) for name in ("getDayOfMonth", "getDayOfYear", "getDayOfWeek")},
    **{name: _getter(name, True) for name in ("getHours", "getMinutes", "getSeconds", "getMilliseconds")},
}  # fmt: skip


def _quantifier(name):
    loops = [("ints", "x", "int"), ("texts", "y", "text"), ("map", "x", "text"), ("json", "y", "int")]
    return [f"bool: <{over}>.{name}({variable}, <{variable}:{kind}:bool>)" for over, variable, kind in loops]


MACROS = {
    **{name: _quantifier(name) for name in ("all", "exists", "exists_one")},
    "filter": ["ints: <ints>.filter(x, <x:int:bool>)", "texts: <map>.filter(y, <y:text:bool>).sort()"],
    "map": [
        "ints: <ints>.map(x, <x:int:int>)", "texts: <ints>.map(y, <y:int:text>)",
        "ints: <texts>.map(x, <x:text:bool>, <x:text:int>)", "ints: <ints>.map(tool, <tool:int:int>)",
    ],
}  # fmt: skip

NODES = {
    tree.AllOf: ["bool: <bool> && <bool>", "bool: <bool> && <bool> || <bool> && <bool>"],
    tree.AnyOf: ["bool: <bool> || <bool>", "bool: <bool> || <bool> // or else\n || <bool>"],
    tree.Not: ["bool: !<bool>", "bool: !!<bool>"],
    tree.IfElse: ["T: <bool> ? <T> : <T>", "T: <bool> ? <T> : <bool> ? <T> : <T>"],
    tree.Select: ["int: <map>.a", "int: <json>.a", "int: <map>.`b-c`", "int: <map>.`in`"],
    tree.Has: ["bool: has(<map>.a)", "bool: has(<json>.a)", "bool: has(input.<field>)", "bool: has(<T>.b)"],
    tree.Constant: ["T: <T!>"],
    tree.Name: ["text: tool", "time: now", "int: payload.int", "int: output.a", "int: context.a"],
    tree.Local: ["T: [<T>].map(x, x)[0]"],
    tree.Named: ["int: twice", "bool: is_long"],
    tree.ValueOf: ["map: values.table", "ints: values['steps']"],
    tree.Recall: ["map: memory.seen", "bool: has(memory.seen)"],
    tree.Call: [template for templates in FUNCTIONS.values() for template in templates],
    tree.Loop: [template for templates in MACROS.values() for template in templates],
}
LETS = {"twice": "input.int * 2", "is_long": "input.texts.exists(x, size(x) > twice)"}
VALUES = {"table": {"a": 1, "b": 20}, "steps": [3, 1, 2]}
OURS_ALONE = re.compile(
    r"\b(commands|knownCommands|emails|links|host|path|sum|twice|is_long|values|memory)\b|timestamp\(<stamp>, "
)

# By type, the values that an input's field of that name has, and that literals spell.
DATA = {
    "bool": [True, False],
    "int": [0, 1, 2, 3, 7, -1, -7, 10, 100, 1_000_000, 2**53 + 1, 1_710_054_000],
    "small": [-1, 0, 0, 1, 1, 2, 3],
    "double": [0.0, 1.0, 0.5, -0.5, 2.5, -2.5, 0.25, 7.0, 100.0, 0.1, 0.2, 0.3, 19.99, 1e-7, 1e21, 0.49999999999999994],
    "text": ["", "a", "b", "ab", "a,b,,c", " Ab\t\n", "aaa", "É😀é", "\u2003a\xa0", "7", "10", "a'\"\\", "\uffff"],
    "part": ["", "a", ",", "aa", "é"],
    "key": ["a", "a", "b", "b-c", "7", '["a"]'],
    "numeral": ["7", "-7", "19.99", "1e2", "0.10", "007", "+7", " 7 ", "7.", ".5", "1_0", "\u0667", "", "1,000"],
    "pattern": ["a", "^a", "^a+$", "(?i)AB", "[a-c],", "^...$", "", "(", "a|7"],
    "json": ['{"a": 1}', '{"a": null, "b": 2}', "[1, 2]", '["a", "b"]', " " * 200 + '["a"]', '{"a": ', "plain"],
    "ints": [[], [1], [1, 2, 3], [3, 1, 3, 0], [-7, 7]],
    "texts": [[], ["a"], ["b", "a", "b"], ["7", "10"], ["", "É", "😀", "\uffff"], ['["a"]', "b"]],
    "nested": [[], [[1], [2, [3, [4]]], 5], [[], [[]]], [1, None, "a"], [{"a": [1]}, {"a": [1.0]}]],
    "map": [{}, {"a": 1}, {"a": 2, "b": 1, "b-c": 3, "in": 4}, {"a": None}, {"7": 1, "10": 2}],
    "stamp": [
        "2024-03-10T06:59:59Z", "2024-03-10T07:00:00Z", "2024-11-03T01:30:00-04:00", "2024-12-31T23:59:59.999Z",
        "2024-02-29T12:00:00.000250+05:30", "1969-12-31T23:59:59.5Z", "2016-12-31T23:59:60Z", "2024-05-15",
        "2024-05-15T15:00:00", "2024-03-10 02:30", "2024-11-03T01:30:00", "2023-02-29T00:00:00Z", "yesterday",
        "0001-01-01T00:00:00Z", "9999-12-31T23:59:59Z",
    ],
    "zone": ["UTC", "America/New_York", "Asia/Kathmandu", "Australia/Lord_Howe", "-02:30", "+14:00", "2:00", "Mars"],
    "span": ["0", "1s", "24h", "1h30m", "-1.5h", "+90m", "1.001s", "-1500ms", "250us", "3000ns", ".5m", "1d", "1", ""],
    "prose": ["See x.example/a, or (HTTP://y.example).", "a@x.example", "https://a@x.example", "run.sh", ""],
    "addresses": ["a@x.example", "Al <A@X.example>, b@y.example", "nobody", ""],
    "url": ["https://X.example/a", "http://u@y.example:80", "https://x.example\\@y.example", "nowhere"],
    "line": ["a b", "/b/a 'b' >c; b", "a | sudo b", "a; $b", "a '", ""],
    "file": ["/a/b/../c", "a//./b/", "/../a", "../a", ""],
}  # fmt: skip
_SCALARS = ["bool", "int", "double", "text", "time", "duration"]
_TYPES = [*_SCALARS, "ints", "texts", "nested", "map"]
_HOLE = re.compile(r"<(?:(\w+):(\w+):)?(\w+)(!?)>")
_TEMPLATES = [tuple(template.split(": ", 1)) for templates in NODES.values() for template in templates]


class Generator:
    """`mistakes` is the share of operands and fields of the wrong type. `standard` leaves out what CEL lacks."""

    def __init__(self, seed, mistakes=0.04, standard=False):
        self.random, self.mistakes = random.Random(seed), mistakes
        self.templates = [each for each in _TEMPLATES if not (standard and OURS_ALONE.search(each[1]))]

    def input(self):
        fields = {name: self.random.choice(DATA[self._mistaken(name, list(DATA))]) for name in DATA}
        return {name: value for name, value in fields.items() if self.random.random() >= self.mistakes} | {"none": None}

    def expression(self, template=None):
        _, text = template.split(": ", 1) if template else self.random.choice(self.templates)
        return self._filled(text, {}, self.random.choice([0, 0, 1, 1, 2, 3]), {})

    def _mistaken(self, kind, others):
        return self.random.choice(others) if self.random.random() < self.mistakes else kind

    def _filled(self, text, chosen, depth, variables):
        choice = self.random.choice
        chosen = {"N": choice(["int", "double"]), "S": choice(_SCALARS), "T": choice(_TYPES)} | chosen

        def fill(hole):
            variable, its_type, kind, literal = hole.groups()
            if kind == "field":
                return choice([*DATA, "none", "absent"])
            kind = self._mistaken(chosen.get(kind, kind), [*DATA, *_TYPES])
            inner = variables | ({variable: its_type} if variable else {})
            return self._literal(kind) if literal else self._operand(kind, max(depth, bool(variable)), inner)

        return _HOLE.sub(fill, text)

    def _operand(self, kind, depth, variables):
        stands_for = {kind, *"N" * (kind in ("int", "double")), *"S" * (kind in _SCALARS), *"T" * (kind in _TYPES)}
        fitting = [each for each in self.templates if each[0] in stands_for]
        if depth and fitting and self.random.random() < 0.8:
            result, text = self.random.choice(fitting)
            filled = self._filled(text, {result: kind}, depth - 1, variables)
            return f"({filled})" if "?" in text or self.random.random() < 0.8 else filled  # else precedence decides
        names = [name for name, its_type in variables.items() if its_type == kind]
        if names and self.random.random() < 0.7:
            return self.random.choice(names)
        return f"input.{kind}" if kind in DATA and self.random.random() < 0.5 else self._literal(kind)

    def _literal(self, kind):
        if kind in ("time", "duration"):
            function, texts = ("timestamp", DATA["stamp"][:7]) if kind == "time" else ("duration", DATA["span"][:11])
            return f"{function}('{self.random.choice(texts)}')"
        value = self.random.choice(DATA[kind])
        spellings = [json.dumps(value, ensure_ascii=False)] * 3
        if type(value) is int and value >= 0:
            spellings += [hex(value), f"0{value}", f"int({value}u)"]
        if type(value) is float:
            spellings += [f"{value:.17e}" if value * 4 % 1 == 0 else repr(value), re.sub(r"^0\.", ".", repr(value))]
        if type(value) is str:
            spellings += [f"'{''.join(map(self._escaped, value))}'"]
            spellings += [] if re.search(r"['\\]", value) else [f"r'''{value}'''", f"'''{value}'''"]
        return self.random.choice(spellings)

    def _escaped(self, character):
        code = ord(character)
        short = [f"\\u{code:04x}"] * (code < 0x10000) + [f"\\x{code:02X}", f"\\{code:03o}"] * (code < 0x100)
        return self.random.choice([f"\\U{code:08x}", *short])
