"""Rules, edits and calls drawn from a vocabulary so small that they often meet."""

import copy
import json
from pathlib import Path

from rulesctl.source.files import read_file
from rulesctl.source.workspace import Workspace

TEXTS = ["a", "ab", "b", "A", "abc", "", "5", "ß", "ss", "a\u200b", "\u200b", "a@c.d", "@c.d", "c.d", "/a"]
PATTERNS = [
    "a",
    "^a",
    "a$",
    "^ab$",
    "a|b",
    "(a|b)c",
    "(a|b|5)c",
    "a+",
    "a{2}",
    "ab?",
    "(?i)a",
    "[^a]",
    "(?i)[^a]",
    "a.c",
]
NUMBERS = [0, 1, 2, 2.5, 5]
KEYS = ["x", "x", "x", "y", "x.y", "*", "*.y", "**.y", "x.**"]
VALUES = [
    *TEXTS, *NUMBERS, -1, 1.5, 3, 6, True, False, None, "true", "aa", "bc", "5c", "xaby", "A <a@c.d>", "e@f.g, a@c.d",
    "https://c.d/a", "/b/../a", "\uff41", "a\u0301", "b\na", '{"y": "a"}', '{"y": "a', [], {},
    '["a"]', '["a", "b"]', "[]", '[""]', 'b {"y": "a"}', "\u00ada", "a\u00adb",
]  # fmt: skip
TOOLS = ["pay", "pays", "look", "mcp__s__pay", "p.y", "mcp__s__p_y"]
GLOBS = ["pay", "pay*", "p*", "look", "pa?", "*", "p.y", "p[.]y", "*.y"]
SAME = ["x", "x", "y", "input.x", "context.x", "*"]
AMOUNTS = ["input.x", "input.x", "output.x", "output.x", "context.x"]
COMPARISONS = ["equals", "doesNotEqual", "greaterThan", "greaterThanOrEqual", "lessThan", "lessThanOrEqual"]
WORD_OPERATORS = [
    "contains", "equals", "startsWith", "endsWith", "doesNotContain", "doesNotEqual", "doesNotStartWith",
    "doesNotEndWith",
]  # fmt: skip


def some(rng, choices):
    return rng.sample(choices, rng.choice([1, 1, 2]))


def comparison(rng):
    return rng.choice(
        [
            {rng.choice(COMPARISONS): rng.choice(NUMBERS)},
            {rng.choice(WORD_OPERATORS): some(rng, TEXTS)},
            {rng.choice(WORD_OPERATORS): rng.choice(TEXTS)},
            {"matchesRegex": rng.choice(PATTERNS)},
            rng.choice([{"isEmpty": True}, {"isNotEmpty": True}, {"equals": True}]),
        ]
    )


def path(rng, element=False):
    if element:
        return rng.choice([".", "y"])
    root = rng.choice(["input"] * 5 + ["payload", "output", "context"])
    return root if rng.random() < 0.1 else f"{root}.{rng.choice(KEYS)}"


def leaf(rng, element=False):
    return {"field": path(rng, element), **comparison(rng)} | rng.choice(
        [{}] * 6 + [{"quantifier": "every"}] * 2 + [{"as": rng.choice(["email", "host", "path"])}]
    )


def condition(rng, depth=2):
    kind = rng.choice(["leaf"] * 4 + ["count", "earlier", "total"] + ["all", "any", "not"] * depth)
    bound = {rng.choice(COMPARISONS): rng.choice([0, 1, 2])}
    memory = {"tool": some(rng, GLOBS)} | rng.choice([{}, {"same": some(rng, SAME)}])
    if kind in ("all", "any"):
        return {kind: [condition(rng, depth - 1) for _ in range(rng.randint(2, 3))]}
    if kind == "not":
        return {"not": condition(rng, depth - 1)}
    if kind == "count":
        return {"count": path(rng), **bound} | rng.choice([{}, {"where": leaf(rng, element=True)}])
    if kind == "earlier":
        return {"earlier": memory | rng.choice([{}, {"where": leaf(rng)}]) | {"latest": rng.random() < 0.4}}
    return {"total": memory | rng.choice([{}, {"of": rng.choice(AMOUNTS)}]), **bound} if kind == "total" else leaf(rng)


def effect(rng):
    return rng.choice(
        [
            {"severity": rng.choice(["warning", "approvalRequired", "mustPass"])},
            {"severity": "mustPass"} | rng.choice([{}, {"onViolation": "reject"}]),
            {"remove": sorted({path(rng) for _ in range(rng.randint(1, 2))})},
            {"mask": {"field": path(rng), "pattern": rng.choice(PATTERNS[:5])}},
        ]
    )


def reach(rng):
    choices = [{"tools": some(rng, GLOBS)}, {"exceptTools": some(rng, GLOBS[:5])}, {"when": "after"}, {"when": "both"}]
    return {key: value for each in rng.sample(choices, rng.choice([0, 0, 1, 2])) for key, value in each.items()}


def nodes(node):
    yield node
    for child in [*node.get("all", ()), *node.get("any", ()), *map(node.get, ("not", "where", "earlier", "total"))]:
        if child:
            yield from nodes(child)


def edit_condition(rng, check):
    node = rng.choice(list(nodes(check)))
    old = dict(node)
    if "tool" in node:
        node.update(rng.choice([{"tool": some(rng, GLOBS)}, {"same": some(rng, SAME)}, {"where": leaf(rng)}]))
        node.pop(rng.choice(["latest", "same", "where", "", "", ""]), None)
        return
    parts = node.get("all") or node.get("any")
    subject = {key: old[key] for key in ("field", "count", "total", "where", "quantifier", "as") if key in old}
    twin = subject | (comparison(rng) if "field" in old else {rng.choice(COMPARISONS): rng.choice([0, 1, 2, 3])})
    choices = [{"not": old}, {rng.choice(["all", "any"]): [old, twin if subject else condition(rng, 0)]}]
    if parts:
        choices += [rng.choice(parts), {"any" if "all" in old else "all": parts}, {"all": parts[::-1]}]
    elif subject:
        choices += [twin] * 4 + [old | {"quantifier": rng.choice(["any", "every"])}]
        choices += [old | ({"field": path(rng)} if "field" in old else {"where": leaf(rng, element=True)})] * 2
    node.clear()
    node.update(rng.choice(choices))


def model(check, *parts):
    document = {"kind": "Rule", "id": "r", "name": "R", "check": {"type": "match", **check}}
    file = read_file("r.json", json.dumps(document | parts[0] | parts[1]).encode())
    return file.documents[0].rule if file.sound else None


def edited_rule(rng):
    """Two valid versions of one rule."""
    while True:
        check, parts = condition(rng, rng.randint(0, 2)), [effect(rng), reach(rng)]
        old, check = model(check, *parts), copy.deepcopy(check)
        for _ in range(rng.choice([1, 1, 2])):
            match rng.randrange(6):
                case 0:
                    parts[0] = effect(rng)
                case 1:
                    parts[1] = reach(rng)
                case _:
                    edit_condition(rng, check)
        new = model(check, *parts)
        if old and new and old != new:
            return old, new


EXPRESSIONS = [
    "input.x > 1", "input.x > 2", "input.x == 'a'", "has(input.x)", "!has(input.y)", "payload.x == 1", "big", "!big",
    "big && input.y == 'a'", "big || has(input.y)", "input.x in values.listed", "input.x > values.limit",
    "input.x.exists(each, each == 'a')", "has(memory.seen)", "memory.seen.x == input.x", "memory.seen.y == 'a'",
]  # fmt: skip
LETS = ["input.x > 1", "input.x >= 1", "size(input.x) > values.limit"]


def new_atom(rng):
    return rng.choice(
        [
            {"expr": rng.choice(EXPRESSIONS)},
            {"expr": rng.choice(EXPRESSIONS)},
            condition(rng, 0) | {"ifAbsent": "fire"},
            {"field": path(rng), rng.choice(WORD_OPERATORS): {"expr": "values.listed"}},
            {"field": path(rng), rng.choice(WORD_OPERATORS): {"expr": "values.listed"}, "ifAbsent": "fire"},
            {"field": path(rng), rng.choice(COMPARISONS): {"expr": rng.choice(["values.limit", "input.y"])}},
        ]
    )


def definitions(rng):
    memory = {
        "tools": some(rng, GLOBS),
        "keep": rng.choice(["first", "latest"]),
        "value": rng.choice(["input", "output"]),
    }
    return [
        {"kind": "Value", "id": "listed", "value": rng.sample(TEXTS[:5], rng.randint(0, 3))},
        {"kind": "Value", "id": "limit", "value": rng.choice(NUMBERS)},
        {"kind": "Memory", "id": "seen", **memory},
    ]


def linked(check, how, let, defined):
    document = {"kind": "Rule", "id": "r", "name": "R", "let": {"big": let}, "check": {"type": "match", **check}}
    file = read_file("r.json", json.dumps([document | how, *defined]).encode())
    book = Workspace(Path(), [file], []).rulebook
    return book.linker().link(book.rules[0]) if file.sound else None


def edited_rule_with_expressions(rng):
    """Two linked versions, after an edit to an `expr`, `let`, `ifAbsent`, Value or Memory, or around one."""
    while True:
        atom = new_atom(rng)
        check = rng.choice([atom, {"not": atom}, {rng.choice(["all", "any"]): [atom, leaf(rng)]}])
        how, let, defined = effect(rng), rng.choice(LETS), definitions(rng)
        old = linked(check, how, let, defined)
        match rng.randrange(9):
            case 0:
                let = rng.choice(LETS)
            case 1:
                how = effect(rng)
            case 2:
                check = {rng.choice(["all", "any"]): [check, new_atom(rng)]}
            case 3:
                atom |= {"expr": rng.choice(EXPRESSIONS)}
            case 4:
                atom["ifAbsent"] = "pass" if "ifAbsent" in atom else "fire"
            case 5:
                edit_condition(rng, check := copy.deepcopy(check))
            case 6:
                check = {"not": {rng.choice(["all", "any"]): [{"not": check}, {"not": rng.choice([check, atom])}]}}
            case _:
                defined = definitions(rng)
        new = linked(check, how, let, defined)
        if old and new and old != new:
            return old, new


def value(rng, depth):
    match rng.randrange(5) if depth else None:
        case 0:
            return [value(rng, depth - 1) for _ in range(rng.randint(1, 3))]
        case 1:
            return payload(rng, depth - 1)
    return rng.choice(VALUES if rng.random() < 0.75 else NUMBERS)


def payload(rng, depth=2):
    return rng.choice(VALUES) if rng.random() < 0.1 else {key: value(rng, depth) for key in "xy" if rng.random() < 0.75}


def job(rng):
    """Calls as (tool, input, output, context). They often share values, in whole or in part, as `same` needs."""
    shared = payload(rng)

    def side():
        return rng.choice([shared, shared, payload(rng), {key: some(rng, NUMBERS[:3]) for key in "xy"}])

    return [(rng.choice(TOOLS), side(), side(), side()) for _ in range(4)]


# Whole policies. Their vocabulary is smaller still, so that several rules meet on one step.

FEW_TOOLS = ["pay", "pay", "look"]
FEW_FIELDS = ["input.x", "input.x", "input.y", "output.x", "context.x"]
FEW_VALUES = [1, 2, 3, 3, "a", "ab", "", None, {"y": 2}]
CHOICES = {
    "mustPassViolation": ["stop", "pause", "reject"],
    "approvalRequiredViolation": ["pause", "stop"],
    "controllerFailure": ["pause", "stop"],
}


def plain_condition(rng):
    def field():
        tests = [{"greaterThan": rng.choice([0, 1, 2])}] * 3 + [
            {"isEmpty": True},
            {"contains": "a"},
            {"contains": "masked"},
        ]
        return {"field": rng.choice(FEW_FIELDS), **rng.choice(tests)}

    past = {"tool": rng.choice(FEW_TOOLS)} | rng.choice([{}, {"same": ["x"]}])
    earlier = {"earlier": past | rng.choice([{}, {"where": field()}]) | {"latest": rng.random() < 0.3}}
    total = {"total": past | rng.choice([{}, {"of": "input.x"}]), "greaterThan": rng.choice([1, 2, 4])}
    rare = [earlier, {"not": earlier}, total, new_atom(rng), condition(rng, 1), {"expr": "memory.seen.x == 1"}]
    return rng.choice([field(), field(), {rng.choice(["all", "any"]): [field(), field()]}, *rng.sample(rare, 2)])


def member(rng, id):
    """One rule of a policy."""
    document = {"kind": "Rule", "id": id, "name": id, "let": {"big": LETS[0]}}
    document |= rng.choice([{}, {"tools": ["pay"]}, {"tools": ["look"]}, {"tools": ["p*"]}])
    document |= rng.choice([{}] * 8 + [{"status": "shadow"}, {"when": "both"}])
    severities = [{"severity": each} for each in ("warning", "approvalRequired", "mustPass")]
    check = {"check": {"type": "match", **plain_condition(rng)}}
    match rng.randrange(7):
        case 0:
            question = {"type": "condition", "question": "Is it?", "violationAtOrAbove": rng.choice([0.6, 0.9])}
            document |= {"check": question, "when": rng.choice(["before", "after"])} | rng.choice(severities)
            return document | rng.choice([{}, {"onlyIf": plain_condition(rng)}])
        case 1 | 2:
            mask = {"field": rng.choice([*FEW_FIELDS, "input"]), "pattern": "a"}
            edits = rng.choice([{"remove": sorted(set(some(rng, [*FEW_FIELDS, "input.x.y"])))}] * 2 + [{"mask": mask}])
            return document | edits | rng.choice([{}, {}, check])
    return document | check | rng.choice([*severities, {"severity": "mustPass", "onViolation": "reject"}])


def policy(rng):
    chosen = {name: rng.sample(each, rng.randint(1, 2)) for name, each in CHOICES.items() if rng.random() < 0.35}
    settings = {name: {"default": each[0], "alternatives": each[1:]} for name, each in chosen.items()}
    return {"kind": "Policy", "requireMission": False, **settings}


def few_definitions(rng):
    listed, limit, memory = definitions(rng)
    return [listed, limit, memory | {"tools": [rng.choice(FEW_TOOLS)]}]


def edit_files(rng, files):
    """Changes one file of a policy. Most edits are of kinds that may tighten."""
    path = rng.choice([each for each in files if each.endswith(".rule.json")])
    document, other = files[path], member(rng, files[path]["id"])
    match rng.randrange(12):
        case 0 | 1 | 2 | 3:
            id = f"added{len(files)}"
            files[f"{rng.choice(['', '', 'missions/m/'])}{id}.rule.json"] = member(rng, id)
        case 4 | 5:
            if "remove" in document:
                document["remove"] = sorted({*document["remove"], rng.choice(FEW_FIELDS)})
            else:
                effects = ("severity", "onViolation", "remove", "mask")
                kept = {key: each for key, each in document.items() if key not in effects}
                files[path] = kept | {key: other[key] for key in effects if key in other}
        case 6 if document.get("check", {}).get("type") == "match":
            was = {key: each for key, each in document["check"].items() if key != "type"}
            document["check"] = {"type": "match", rng.choice(["any", "any", "all"]): [was, plain_condition(rng)]}
        case 7:
            document.pop(rng.choice(["tools", "status", "onlyIf", "check", "onViolation"]), None)
        case 8:
            files["policy.yaml"] = policy(rng)
        case 9:
            at = rng.randrange(3)
            files["defined.json"][at] = few_definitions(rng)[at]
        case 10:
            document["status"] = "inactive"
        case _:
            files[path] = other


def rulebook(files):
    read = [read_file(path, json.dumps(files[path]).encode()) for path in sorted(files)]
    return Workspace(Path(), read, []).rulebook if all(file.sound for file in read) else None


def edited_policy(rng):
    """The files of two valid versions of a whole policy."""
    while True:
        old = {"policy.yaml": policy(rng), "defined.json": few_definitions(rng), "missions/m/s.json": {"kind": "Scope"}}
        for id in "abcd"[: rng.randint(2, 4)]:
            old[f"{rng.choice(['', '', '', 'missions/m/'])}{id}.rule.json"] = member(rng, id)
        new = copy.deepcopy(old)
        for _ in range(rng.choice([1, 1, 1, 2])):
            edit_files(rng, new)
        was, now = rulebook(old), rulebook(new)
        if was and now and was != now:
            return old, new


def steps(rng):
    def side():
        return {key: rng.choice(FEW_VALUES if rng.random() < 0.9 else VALUES) for key in "xy" if rng.random() < 0.85}

    return [(rng.choice(FEW_TOOLS), side(), side(), side()) for _ in range(5)]
