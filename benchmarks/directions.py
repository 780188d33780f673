"""How often `rulesctl diff` can tell the direction of a single edit to a generated guardrail or Rule.

python -m benchmarks.directions [--mixed] [--edits 500] [--seed 1] [--show-unknown]
"""

import argparse
import copy
import json
import random
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

from benchmarks.mixed_edits import mixed_edits
from rulesctl.diff import Change, compare_rulebooks
from rulesctl.model.rulebook import Rulebook
from rulesctl.source.files import read_file

Json = dict[str, Any]

TOOLS = ["send_certificate", "book_reservation", "cancel_reservation", "Get Order Details"]
FIELDS = {
    "number": ["amount", "total_baggages", "payment.amount", "flights[*].price"],
    "word": ["user_id", "cabin", "address.city", "passengers[*].name", "payments.*.id"],
    "boolean": ["insured", "payment.verified"],
}
OPERATORS = {
    "number": ["equals", "doesNotEqual", "greaterThan", "greaterThanOrEqual", "lessThan", "lessThanOrEqual"],
    "word": [
        *("contains", "equals", "startsWith", "endsWith", "matchesRegex", "isEmpty", "isNotEmpty"),
        *("doesNotContain", "doesNotEqual", "doesNotStartWith", "doesNotEndWith"),
    ],
    "boolean": ["equals"],
}
WORDS = ["gift_card", "gift", "economy", "basic_economy", "Business", "JFK", "@corp.example", "7447", "New York"]
PATTERNS = [r"^gift.*card", r"\d{4}", r"\d{16}", r"(?i)secret", r"^[A-Z]{3}$", r"visa|amex", r"\bAKIA[0-9A-Z]{16}\b"]
ACTIONS = [
    {"$actionType": "log", "severityLevel": "Warning"},
    {"$actionType": "escalate"},
    {"$actionType": "block", "reason": "Blocked."},
    {"$actionType": "filter", "fields": [{"path": "dob", "source": "output"}]},
    {"$actionType": "filter", "fields": [{"path": "dob", "source": "output"}, {"path": "ssn", "source": "output"}]},
]
EDITS = ["value", "operator", "field", "action", "tool", "condition added", "condition dropped"]


def _value(rng: random.Random, kind: str, operator: str) -> Any:
    if kind == "word":
        return "" if operator.endswith("Empty") else rng.choice(PATTERNS if operator == "matchesRegex" else WORDS)
    return rng.random() < 0.5 if kind == "boolean" else rng.choice([0, 1, 5, 99.5, 100, rng.randint(2, 5000)])


def _selector(rng: random.Random, kind: str) -> Json:
    if rng.random() < 0.12:
        return {"$selectorType": "all"}
    field = {"path": rng.choice(FIELDS[kind]), "source": rng.choice(["input", "input", "output"])}
    return {"$selectorType": "specific", "fields": [field]}


def _condition(rng: random.Random) -> Json:
    [kind] = rng.choices(["word", "number", "boolean"], [5, 4, 1])
    operator = rng.choice(OPERATORS[kind])
    rule = {"$ruleType": kind, "fieldSelector": _selector(rng, kind), "operator": operator}
    return rule | {"value": _value(rng, kind, operator)} | ({"quantifier": "every"} if rng.random() < 0.1 else {})


def _guardrail(rng: random.Random) -> Json:
    return {
        "$guardrailType": "custom",
        "id": "g",
        "name": "Generated",
        "selector": {"scopes": ["Tool"], "matchNames": [rng.choice(TOOLS)]},
        "rules": [_condition(rng) for _ in range(rng.randint(1, 3))],
        "action": rng.choice(ACTIONS),
    }


def _edited(rng: random.Random, original: Json, edit: str) -> Json:
    guardrail = copy.deepcopy(original)
    rule = rng.choice(guardrail["rules"])
    kind, value = rule["$ruleType"], rule["value"]
    if edit == "value":
        near = [value + "s", value[:-1], value[1:], value.upper()] if kind == "word" else []
        rule["value"] = rng.choice([*near, *(_value(rng, kind, rule["operator"]) for _ in range(4))])
    elif edit == "operator":
        rule["operator"] = operator = rng.choice(OPERATORS[kind])
        if value == "" or operator.endswith("Empty"):
            rule["value"] = _value(rng, kind, operator)
    elif edit == "field":
        rule["fieldSelector"] = _selector(rng, kind)
    elif edit == "action":
        guardrail["action"] = rng.choice(ACTIONS)
    elif edit == "tool":
        guardrail["selector"]["matchNames"] = [rng.choice(TOOLS)]
    elif edit == "condition added":
        guardrail["rules"].append(_condition(rng))
    else:
        guardrail["rules"].remove(rule)
    return guardrail


def _rulebook(guardrail: Json) -> Rulebook | None:
    file = read_file("g.json", json.dumps(guardrail).encode())
    return Rulebook(tuple(each.rule for each in file.documents if each.rule)) if file.sound else None


def classified_edits(count: int, seed: int) -> Iterator[tuple[str, Change]]:
    """The kinds of edit take turns. One that changes nothing, or gives no valid guardrail, is drawn again."""
    rng = random.Random(seed)
    for number in range(count):
        edit, old, new = EDITS[number % len(EDITS)], None, None
        while old is None or new is None or old == new:
            original = _guardrail(rng)
            old, new = _rulebook(original), _rulebook(_edited(rng, original, edit))
        yield edit, compare_rulebooks(old, new).changes[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--edits", type=int, default=500)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--show-unknown", action="store_true", help="describe each edit that got no direction")
    parser.add_argument("--mixed", action="store_true", help="expressions, Values, Memories, totals and patterns")
    args = parser.parse_args()
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for edit, change in (mixed_edits if args.mixed else classified_edits)(args.edits, args.seed):
        counts[edit][change.direction] += 1
        if args.show_unknown and change.direction == "unknown":
            reasons = [change.reason, *(use.reason for use in change.uses)]
            print(f"unknown: {'; '.join(change.details)}. {' '.join(reasons)}")
    for edit, found in counts.items():
        print(f"{edit:<18}", ", ".join(f"{number} {direction}" for direction, number in found.most_common()))
    known = args.edits - sum(found["unknown"] for found in counts.values())
    print(f"{known} of {args.edits} edits ({known / args.edits:.1%}) got a direction other than unknown.")


if __name__ == "__main__":
    main()
