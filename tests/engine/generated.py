"""Seeded rules, payloads and calls for the short forms. Few keys and values make collisions common."""

import json
from contextlib import suppress
from typing import NamedTuple

from rulesctl.language import expressions as tree
from rulesctl.language.grammar import ExpressionError
from tests.language.generated import Generator
from tests.language.support import parsed
from tests.support import field_rule, guardrail, rule

WORDS = [
    "",
    "a",
    "ab",
    "AB",
    "b",
    "a\nb",
    "a\u200bb",
    "\uff41b",
    "e\u0301",
    "e",
    "\u00df",
    "ss",
    "5",
    "2.5",
    "true",
    "False",
    "\u200b",
    "tr\u00adue",
    "a\ufe0fb",
]
ODD_TEXTS = ["{a", "[a", "{a!}", "{'a': 1}", "Got {'a': 1}", 'Got {"a": 5, "b', "[1] a", '["a", "b"]']
WRAPPINGS = ["{0}", "{1}", "~~~json\n{0}\n~~~", "Result: {0}", "Result: {1}"]
NUMBERS = [0, 1, 2, 5, -1, 2.5, 2**53 + 1, 2**53]
PATTERNS = ["^a", "b$", "^$", "a.b", r"\Ab", r"a\z", r"\bb", "[ab]*5", "(?i)ab", "a|^5$", r"[^a]{0,3}?e"]
PATTERNS += ["true", "(?i)^FALSE", "Fal?se", "tru.|alse$", r"2\.5", "trues*", "(tru)e", "true{0}", "x{0}Fals"]
PATHS = ["a", "b", "a", "b", "a.b", "a[*].a", "*", "*.b", "**.a", "b.**.a"]
NAMES = ["ann", "Ann", "anna", "bo"]
SOURCES = ["conversation.user", "conversation.agent", "conversation.lastUser", "context.known"]
TOOLS = ["pay", "get_a", "get_b"]
IDS = [7, 7, 7, "7", [7], 7.0, "7.0", "007", "007", "[7]", 8, "a", [7, 8], [7, "007"], "[7, 8]", None, []]
AMOUNTS = [1, 1, 2, 2, 0.1, 0.2, "0.1", "2", 5, -1, -0.1, [1, 2], None]
LIMITS = [0, 0.3, 1, 2, 3, 4.2, 6]

# For each operator, the lists that its values may come from. Those of one rule come from one list.
OPERATORS = {
    **dict.fromkeys(["equals", "doesNotEqual"], (WORDS, NUMBERS, [True, False])),
    **dict.fromkeys(["contains", "startsWith", "endsWith"], (WORDS,)),
    **dict.fromkeys(["doesNotContain", "doesNotStartWith", "doesNotEndWith"], (WORDS,)),
    **dict.fromkeys(["greaterThan", "greaterThanOrEqual", "lessThan", "lessThanOrEqual"], (NUMBERS,)),
    "matchesRegex": (PATTERNS,),
    **dict.fromkeys(["isEmpty", "isNotEmpty"], (None,)),
}
COMPARISONS = [(name, choices) for name, each in OPERATORS.items() for choices in each]
COMPARISONS += [("equals", WORDS), *[("matchesRegex", PATTERNS)] * 2]
NUMBER_OPERATORS = [name for name, choices in COMPARISONS if choices is NUMBERS]


def joined(rng, *choices):
    return "".join(map(rng.choice, choices))


def emails(rng):
    def entry():
        address = joined(
            rng, ["a", "a", "A", "b", "a.b", "a+b", "a%b", "a!b", "a@b", ""], ["@"], ["a.b", "A.b", "b.ab"]
        )
        return rng.choice(["{}", "{}", "Al <{}>", '"B, a@a.b" <{}>', "<{}>"]).format(address)

    return rng.choice([",", ", ", ", ", "; ", "\n"]).join(entry() for _ in range(rng.choice([1, 1, 2])))


def url(rng):
    return joined(
        rng,
        ["https://", "https://", "HTTP://", " ftp://", "", "https:/", "//"],
        ["", "", "", "", "a.b@", "a:b@", "a@b@", "a.b\\@"],
        ["a.b", "a.b", "A.b.", "b.ab", "a.b.ab", "10.0.0.1", "0x7f.1", "010.0.0.1", "\uff41.b"],
        ["", "", ":80"],
        ["", "/", "/@a.b", "?a.b", "#@a.b", "/\u00df"],
    )


def file_path(rng):
    parts = rng.choices(["a", "a", "b", "..", "..", ".", "", "a\\.."], k=rng.randint(1, 4))
    return rng.choice(["/", "/", "//", "", "~/", "$a/"]) + "/".join(parts)


def shell_line(rng):
    def command():
        programs = ["a", "a", "b", "/b/a", "'a'", "\\b", "sudo a", "$a"]
        return joined(rng, programs, ["", " b", "  'b'", ' "a"b', " a\\\nb"], ["", "", " >a"])

    return rng.choice(["; ", " && ", " | ", "\n"]).join(command() for _ in range(rng.choice([1, 1, 2])))


def prose(rng):
    def word():
        link = joined(
            rng, ["", "", "https://", "HTTP://"], ["a.example", "A.example", "b.a.example", "a.sh"], ["", "", "/", "/b"]
        )
        address = joined(rng, ["", "", "", "https://"], ["a", "A", "b.a", "ba"], ["@a.example"])
        return rng.choice(["{}", "{}", "({})", "{},", "{}."]).format(rng.choice([link, address, *NAMES]))

    return " ".join(word() for _ in range(rng.randint(0, 4)))


# For each reading, what makes a text for it, and what rules compare that with.
READINGS = {
    "email": (emails, ["a@a.b", "b@a.b", "b@b.ab", "a+b@a.b"]),
    "host": (url, ["a.b", "b.ab", ".ab", "10.0.0.1"]),
    "command": (shell_line, ["a", "a b", "b", "b ab"]),
    "path": (file_path, ["/a", "/", "a", "/a/b", "..", "."]),
    "link": (prose, ["https://a.example/"]),
}
MIXED = [name for name in READINGS if name != "link"]  # the reference finds links in `prose` alone


def value(rng, depth=0, text=True):
    roll = rng.random()
    if depth > 3 or roll < 0.2 + 0.2 * depth:
        if rng.random() < 0.2:
            return READINGS[rng.choice(MIXED)][0](rng)
        return rng.choice([*WORDS, *NUMBERS, True, False, None, *([float("nan"), *ODD_TEXTS] if text else [])])
    if roll > 0.85 and text:
        if rng.random() < 0.4:
            return json.dumps(value(rng, depth + 1))
        lines = [json.dumps({rng.choice("ab"): value(rng, depth + 1)}) for _ in range(2)]
        return rng.choice([*WRAPPINGS, "{0}\n{2}"]).format(lines[0], json.dumps(lines[0]), lines[1])
    if rng.random() < 0.3:
        return [value(rng, depth + 1, text) for _ in range(rng.randint(0, 3))]
    return {key: value(rng, depth + 1, text) for key in rng.sample("abc", rng.randint(0, 3))}


def fields(rng, text=True):
    return {key: value(rng, 1, text) for key in rng.sample("abc", rng.randint(0, 3))}


def arguments(rng):
    """A side of a job's call: whom it is about, an amount, and something else."""
    made = {"id": rng.choice(IDS), "n": rng.choice(AMOUNTS) if rng.random() < 0.97 else "lots", "a": value(rng, 2)}
    made["of"] = {"id": rng.choice(IDS)} if rng.random() < 0.95 else "{'id': 7}"
    return {key: each for key, each in made.items() if rng.random() < 0.9}


class Place(NamedTuple):
    """Where a condition stands."""

    roots: tuple  # none inside the `where` of a count
    depth: int = 0
    in_job: bool = False  # so it may look back
    expressions: Generator | None = None  # given one, some parts are `expr`

    def inside(self, levels=1, **changes):
        return self._replace(depth=self.depth + levels, **changes)


def path(rng, place):
    if not place.roots:
        return rng.choice([".", *PATHS])
    return rng.choice(place.roots) + rng.choice(["", *(f".{each}" for each in PATHS)])


def maybe(rng, chance, **keys):
    return keys if rng.random() < chance else {}


def quantifier(rng):
    return maybe(rng, 0.2, quantifier="every")


def leaf(rng, place):
    name, choices = rng.choice(COMPARISONS)
    reading = maybe(rng, 0.3 * (choices is WORDS), **{"as": rng.choice(MIXED)})
    choices = READINGS[reading["as"]][1] if reading else choices
    wanted = rng.sample(choices, rng.randint(1, 2)) if choices else True
    return {"field": path(rng, place), name: wanted, **reading, **quantifier(rng)}


def count(rng, place):
    has_where = place.depth < 3 and rng.random() < 0.6
    where = {"where": condition(rng, place.inside(2, roots=(), in_job=False))} if has_where else {}
    compared = {rng.choice(NUMBER_OPERATORS): rng.choice([0, 1, 2, 1.5])}
    return {"count": path(rng, place), **compared, **where, **quantifier(rng)}


def calls(rng):
    same = rng.choice([["id"], ["id"], ["input.id"], ["context.id"], ["of.id"], ["id", "context.id"]])
    return {"tool": rng.choice(["pay", "get_*", ["pay", "get_a"]]), **maybe(rng, 0.8, same=same)}


def earlier(rng, place):
    amount = {"field": rng.choice(["input.n", "output.n", "context.n"]), "greaterThan": 1}
    where = rng.choice([amount, condition(rng, Place(("input", "output", "context"), 2))])
    return {"earlier": calls(rng) | maybe(rng, 0.6, where=where) | maybe(rng, 0.4, latest=True)}


def total(rng, place):
    of = maybe(rng, 0.8, of=rng.choice(["input.n", "input.n", "output.n", "context.n"]))
    of |= maybe(rng, 0.3, across=rng.choice(["mission", "workspace"]))
    return {"total": calls(rng) | of, rng.choice(NUMBER_OPERATORS): rng.sample(LIMITS, rng.randint(1, 2))}


def computed(rng, place):
    form = rng.choice([leaf, leaf, leaf, count, *[total] * 4 * place.in_job])(rng, place)
    [name] = form.keys() & OPERATORS.keys()
    if form[name] is True:
        return form
    # A payload's text is no pattern that both RE2 and Python are sure to take alike.
    read = ["input.a", "input.b", "context.a", "context.b"] * (name != "matchesRegex")
    return form | {name: {"expr": rng.choice([json.dumps(form[name]), *read])}}


def required(rng, place):
    form = rng.choice([leaf, leaf, count, computed, *[earlier, total] * 2 * place.in_job])(rng, place)
    return form | {"ifAbsent": rng.choice(["fire", "fire", "fire", "pass"])}


def not_from(rng, place=None):
    """On the fields of `destinations`."""
    field, reading = rng.choice([("name", {}), ("to", {}), ("to", {"as": "email"}), ("body", {"as": "link"})])
    sources = rng.sample(SOURCES, rng.randint(1, 3))
    return {
        "field": f"input.{field}",
        "notFrom": sources,
        **reading,
        **quantifier(rng),
        **maybe(rng, 0.1, ifAbsent="fire"),
    }


def destinations(rng):
    addresses = [joined(rng, ["a", "A", "b.a", "ba"], ["@a.example"]) for _ in range(rng.randint(0, 2))]
    made = {"name": rng.choice(NAMES), "to": addresses, "body": prose(rng)}
    return {key: each for key, each in made.items() if rng.random() < 0.9}


def parts(rng, place):
    return [condition(rng, place.inside()) for _ in range(rng.randint(1, 3))]


FORMS = {
    tree.Always: lambda rng, place: {"always": True},
    tree.AllOf: lambda rng, place: {"all": parts(rng, place)},
    tree.AnyOf: lambda rng, place: {"any": parts(rng, place)},
    tree.Not: lambda rng, place: {"not": condition(rng, place.inside())},
    tree.Leaf: leaf,
    tree.Count: count,
    tree.Earlier: earlier,
    tree.Total: total,
    tree.Computed: computed,
    tree.Required: required,
    tree.NotFrom: not_from,
    tree.FieldValues: lambda rng, place: {
        "field": path(rng, place),
        **maybe(rng, 0.7, **{"as": rng.choice(MIXED)}),
    },
}


def expression(rng, generator):
    """A template can lose the parentheses that it needs, and is then drawn again."""
    while True:
        text = generator.expression(": ".join(rng.choice([each for each in generator.templates if each[0] == "bool"])))
        with suppress(ExpressionError):
            parsed(text)
            return {"expr": text}


def condition(rng, place):
    if place.expressions and rng.random() < 0.1 + 0.25 * bool(place.depth):
        return expression(rng, place.expressions)
    nested, looking_back = max(0, 6 - 2 * place.depth), 25 * place.in_job
    weights = {
        tree.AllOf: nested,
        tree.AnyOf: nested,
        tree.Not: nested / 2,
        tree.Earlier: looking_back,
        tree.Total: looking_back,
    }
    weights |= {tree.Always: 0.2, tree.Leaf: 9, tree.Count: 2, tree.Computed: 2, tree.Required: 2}
    [form] = rng.choices(list(FORMS), [weights.get(each, 0) for each in FORMS])
    return FORMS[form](rng, place)


def match_rule(rng, name, severity, in_job=False, **keys):
    when = rng.choice(["before", "after", "both"])
    roots = ("input", "input", "payload", "context", *["output", "output"] * (when == "after"))
    return rule(name, severity, condition(rng, Place(roots, in_job=in_job)), when=when, **keys)


def document(rng, name):
    if rng.random() < 0.65:
        return match_rule(rng, name, rng.choice(["warning", "approvalRequired", "mustPass"]))
    sides = rng.choice([["input"], ["input", "output"]])
    rules = [{"$ruleType": "always", "applyTo": rng.choice([sides[-1], "inputAndOutput"])}] * (rng.random() < 0.2)
    for operator, choices in rng.choices(COMPARISONS, k=rng.randint(1, 3)):
        operator = "equals" if choices == [True, False] else operator  # a guardrail has no other for these
        made = field_rule(rng.choice([None, *PATHS]), operator, rng.choice(choices or [""]), rng.choice(sides))
        rules.append(made | quantifier(rng))
    return guardrail(name, rules)


def mask(rng, side):
    field = side + rng.choice(["", ".**", *(f".{each}" for each in PATHS)])
    pattern = rng.choice(["a", "ab", "[ab]", "b+", "(?i)ab?", "true", "5", r"2\.5", "[0-9]{3}", "a@a"])
    options = [
        {"pattern": rng.choice(["a(b)", "(a)?b", "ab|(a)", "([ab5])b*"]), "group": 1},
        {"pattern": "[0-9]+", "checksum": "luhn"},
        {"pattern": pattern, "key": rng.choice(["a", "^b$"])},
        {"pattern": rng.choice([r"[ab]\n+[ab]", r"(?s)a.*"]), "lines": True},
    ]
    what = rng.choice(options) if rng.random() < 0.4 else {"pattern": pattern}
    return {"field": field, **what, **maybe(rng, 0.5, **{"with": rng.choice(["#", "b"])})}
