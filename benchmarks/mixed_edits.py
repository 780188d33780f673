"""Seeded single edits to Rules that mix expressions, Values, Memories, totals and patterns."""

import json
import random
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from rulesctl.diff import Change, compare_rulebooks
from rulesctl.model.rulebook import Rulebook
from rulesctl.source.files import read_file
from rulesctl.source.workspace import Workspace

# In a template, `<name>` is a blank. An edit fills one blank of a rule or of what it uses in another way.
BLANKS: dict[str, list[Any]] = {
    "n": [1, 2, 3, 5, 10, 99.5, 100, 250, 1000],
    "few": [1, 2, 3, 5, 8],
    "op": [">", ">=", "<", "<=", ">", "==", "!="],
    "order": ["greaterThan", "greaterThanOrEqual", "lessThan"],
    "field": ["input.amount", "input.fee", "input.order.total"],
    "word": ["economy", "business", "gift_card", "gift"],
    "words": ["['DE']", "['DE', 'FR']", "['DE', 'FR', 'US']", "['US']"],
    "method": ["startsWith", "endsWith", "contains"],
    "hours": ["1h", "24h", "48h"],
    "tools": ['["refund"]', '["refund", "credit"]', '["re*"]'],
    "same": ["[]", '["input.user"]', '["input.user", "input.card"]'],
    "card": [r"\\d{16}", r"\\d{13,19}", r"\\b\\d{16}\\b", r"(\\d{4}[ -]?){4}", r"[0-9]{16}", r"4\\d{15}"],
    "key": [r"AKIA[0-9A-Z]{16}", r"(AKIA|ASIA)[0-9A-Z]{16}", r"(?i)akia\\w{16}", r"\\bA[KS]IA[A-Z0-9]{12,}"],
    "shell": [r"rm -rf", r"rm\\s+-rf", r"rm\\s+-(rf|fr)", r"^rm\\s+-[a-z]*r", r"\\brm\\b.*-rf|mkfs"],
    "mail": ["@corp[.]example$", "@(corp|partner)[.]example$", "^[a-z]+@corp[.]example$", "@corp.example"],
    "countries": ['["DE"]', '["DE", "FR"]', '["DE", "FR", "US"]', '["US"]'],
    "looks": ['["get_order"]', '["get_order", "find_order"]', '["find_order"]'],
    "keep": ["first", "latest"],
    "kept": ["output", "output.order"],
    "id": ["input.order_id", "input.id"],
    "status": ["output.status == 'ok'", "output.status != 'failed'", "has(output.status)"],
}
EXPRESSIONS = [
    "<field> <op> <n>",
    "input.amount + input.fee <op> <n>",
    "input.price * input.quantity <op> <n>",
    "input.amount <op> input.balance * <few> - <n>",
    "input.amount / <few> <op> input.fee",
    "has(input.discount) && input.discount <op> <n>",
    "size(input.passengers) <op> <few>",
    "input.items.exists(item, item.price <op> <n>)",
    "!input.items.all(item, item.cabin == '<word>')",
    "sum(input.items.map(item, item.price)) <op> <n>",
    "size(input.items.filter(item, item.price > <n>)) <op> <few>",
    "input.cabin == '<word>'",
    "!(input.country in <words>)",
    "input.method.<method>('<word>')",
    "!input.to.matches('<mail>')",
    "input.method.lowerAscii() == '<word>'",
    "input.amount > (input.cabin == '<word>' ? <n> : <n>)",
    "now - timestamp(input.booked) > duration('<hours>')",
    "now.getHours('Europe/Paris') <op> <few>",
    "<field> <op> values.limit",
    "input.amount > values.limit * <few>",
    "input.bags <op> values.allowance[input.tier]",
    "!(input.country in values.countries)",
    "input.amount <op> memory.orders[input.order_id].total",
    "input.amount > memory.orders[input.order_id].total * <few>",
    "!(input.order_id in memory.orders)",
    "memory.user.tier != '<word>'",
    "input.user != memory.user.id",
    "input.bags > values.allowance[memory.user.tier] * size(input.passengers)",
]
CONDITIONS = [
    *(f'{{"expr": "{each}"}}' for each in EXPRESSIONS),
    '{"field": "<field>", "<order>": {"expr": "values.limit"}}',
    '{"field": "input.amount", "<order>": {"expr": "input.balance - <n>"}}',
    '{"field": "input.country", "doesNotEqual": {"expr": "values.countries"}}',
    '{"total": {"tool": <tools>, "of": "input.amount", "same": <same>}, "<order>": <n>}',
    '{"total": {"tool": <tools>, "same": <same>}, "greaterThan": <few>}',
    '{"total": {"tool": <tools>, "of": "input.amount"}, "greaterThan": {"expr": "values.limit"}}',
    '{"not": {"earlier": {"tool": <looks>, "where": {"field": "output.country", "equals": <countries>}}}}',
    '{"field": "input.body", "matchesRegex": "<card>"}',
    '{"field": "input", "matchesRegex": "<key>"}',
    '{"field": "input.command", "matchesRegex": "<shell>"}',
    '{"not": {"field": "input.to", "matchesRegex": "<mail>", "quantifier": "every"}}',
]
DEFINITIONS = {
    "values.limit": '{"kind": "Value", "id": "limit", "value": <n>}',
    "values.countries": '{"kind": "Value", "id": "countries", "value": <countries>}',
    "values.allowance": '{"kind": "Value", "id": "allowance", "value": {"regular": <few>, "gold": <few>}}',
    "memory.orders": '{"kind": "Memory", "id": "orders", "tools": <looks>, "key": "<id>", "keep": "<keep>"}',
    "memory.user": (
        '{"kind": "Memory", "id": "user", "tools": <looks>, "value": "<kept>", "onlyIf": {"expr": "<status>"}}'
    ),
}
KINDS = {"expression": '{"expr"', "Value": '"Value"', "Memory": '"Memory"', "total": '{"total"', "pattern": "matches"}
EDITS = [*KINDS, "expression", "condition added", "condition dropped"]


def _filled(rng: random.Random, template: str) -> list[Any]:
    """Text and the names of blanks in turn, each name paired with what fills it."""
    parts = re.split(r"<(\w+)>", template)
    return [(each, rng.choice(BLANKS[each])) if at % 2 else each for at, each in enumerate(parts)]


def _written(parts: list[Any]) -> Any:
    return json.loads(
        "".join(each if type(each) is str else str(each[1]) for each in parts).replace(', "same": []', "")
    )


def drawn(rng: random.Random, template: str) -> Any:
    """The condition or document, with each of its blanks filled at random."""
    return _written(_filled(rng, template))


def _rulebook(joiner: str, conditions: list[list[Any]], definitions: list[list[Any]]) -> Rulebook | None:
    check = {joiner: list(map(_written, conditions))} if conditions[1:] else _written(conditions[0])
    rule = {"kind": "Rule", "id": "r", "name": "R", "tools": ["refund"], "severity": "mustPass"}
    documents = [rule | {"check": {"type": "match", **check}}, *map(_written, definitions)]
    file = read_file("r.json", json.dumps(documents).encode())
    return Workspace(Path(), [file], []).rulebook if file.sound else None


def edited(rng: random.Random, edit: str) -> tuple[Rulebook, Rulebook]:
    """A rule of one to three conditions. An edit that changes nothing, or gives no valid rule, is drawn again."""
    while True:
        templates, joiner = rng.sample(CONDITIONS, rng.randint(1, 3)), rng.choice(["all", "any"])
        used = [each for name, each in DEFINITIONS.items() if any(name in template for template in templates)]
        old = [_filled(rng, each) for each in (*templates, *used)]
        new, count = [list(each) for each in old], len(templates)
        if edit in KINDS:
            fitting = [each for each, template in zip(new, (*templates, *used), strict=True) if KINDS[edit] in template]
            if not (blanks := [(each, at) for each in fitting for at in range(1, len(each), 2)]):
                continue
            parts, at = rng.choice(blanks)
            parts[at] = parts[at][0], rng.choice(BLANKS[parts[at][0]])
        elif count == 1:
            continue
        versions = [_rulebook(joiner, each[:count], each[count:]) for each in (old, new)]
        if edit not in KINDS:
            versions[edit == "condition dropped"] = _rulebook(joiner, old[1:count], old[count:])
        if versions[0] and versions[1] and versions[0] != versions[1]:
            return versions[0], versions[1]


def mixed_edits(count: int, seed: int) -> Iterator[tuple[str, Change]]:
    """The kinds of edit take turns."""
    rng = random.Random(seed)
    for number in range(count):
        edit = EDITS[number % len(EDITS)]
        yield edit, compare_rulebooks(*edited(rng, edit)).changes[0]
