"""The airline policy's expressions, with their loops and memories, beside Google's CEL on the same data.

Each is timed on the checkpoint before a call, with what the job had remembered until then. rulesctl reads that from
the texts that a store holds, and says why a rule fired. CEL is handed it as Python objects.
"""

import json
from collections import defaultdict
from datetime import UTC, datetime
from itertools import compress
from pathlib import Path
from statistics import median

import yaml
from measure import Cost, seconds_for

from rulesctl.engine.checker import Checker, decision_for, rules_in_force
from rulesctl.engine.facts.encoding import as_shown
from rulesctl.engine.facts.kept import KeptFacts
from rulesctl.engine.memory.entries import MemoryLayout, Remembered
from rulesctl.language.markers import ABSENT
from rulesctl.model.calls import Call
from rulesctl.model.settings import Controls
from rulesctl.testing import load_unsigned

POLICIES = Path(__file__).resolve().parent.parent / "policies"
NOW = datetime(2024, 5, 15, 15, tzinfo=UTC)  # that of tau-bench's policy
# CEL takes no datetime from Python and reads only whole RFC 3339 times, and its division drops the remainder.
_FOR_CEL = {
    "now ": "timestamp(now) ",
    "timestamp(trip.created_at)": 'timestamp(trip.created_at + "Z")',
    "timestamp(leg.date)": 'timestamp(leg.date + "T00:00:00Z")',
    "input.amount / party in rates": "input.amount % party == 0 && input.amount / party in rates",
}


def _in_cel(document):
    text = document["check"]["expr"]
    for name, body in reversed(document.get("let", {}).items()):
        text = f"cel.bind({name}, {body}, {text})"  # which is worked out only if it is needed, and once
    for ours, theirs in _FOR_CEL.items():
        text = text.replace(ours, theirs)
    return text


def _google_cel(documents, ids_by_tool):
    from cel_expr_python import cel
    from cel_expr_python.ext import ext_bindings, ext_lists, ext_math

    env = cel.NewEnv(
        variables=dict.fromkeys(["input", "memory", "values", "tool", "now"], cel.Type.DYN),
        extensions=[ext_bindings.ExtBindings(), ext_lists.ExtLists(), ext_math.ExtMath()],
    )
    lists = {
        tool: env.compile(f"[{', '.join(_in_cel(documents[id]) for id in ids)}]").eval
        for tool, ids in ids_by_tool.items()
    }

    def check(tool, data):
        return list(compress(ids_by_tool[tool], lists[tool](env.Activation(data)).plain_value()))

    return check


def _remembered(memories, step):
    found = {}
    for memory in memories:
        kept = Remembered(MemoryLayout(memory.id, memory.keep), step)
        if memory.key:
            found[memory.id] = {key: as_shown(kept.lookup(key)) for key in kept.members()[0]}
        elif (value := kept.lookup(None)) is not ABSENT:
            found[memory.id] = as_shown(value)
    return found


def prepare(calls):
    """For rulesctl and for CEL, a function that gives the ids which fire at each step. None without airline calls."""
    files = sorted(Path(POLICIES, "missions", "airline").glob("*.yaml"))
    documents = {each.get("id"): each for path in files for each in yaml.safe_load_all(path.read_text())}
    values = {id: each["value"] for id, each in documents.items() if each.get("kind") == "Value"}
    rulebook = load_unsigned(POLICIES).rulebook
    rules = rules_in_force(rulebook, rulebook.scope("airline", None))
    checker = Checker(rule for rule in rules if "expr" in documents.get(rule.id, {}).get("check", {}))
    memories = {memory for rule in checker.rules.values() for memory in rule.memories}
    ids_by_tool = {call["tool"]: [rule.id for rule in checker.rules_for(call["tool"], "before")] for call in calls}
    jobs, ours, theirs = defaultdict(KeptFacts), [], []
    for call in calls:
        tool, input, facts = call["tool"], call["input"], jobs[call.get("run")]
        if ids_by_tool[tool]:
            memory = _remembered(memories, checker.check(tool, input, facts=facts, now=NOW))
            ours.append((tool, input, facts.copy()))
            data = {"input": input, "memory": memory, "values": values, "tool": tool, "now": int(NOW.timestamp())}
            theirs.append((tool, data))
        checker.check_recorded(Call(tool, input, call["output"], time=NOW), facts)
    if not ours:
        return None
    in_cel, controls = _google_cel(documents, ids_by_tool), Controls()
    return (
        lambda: [
            decision_for(checker.check(tool, input, facts=facts, now=NOW), controls).fired
            for tool, input, facts in ours
        ],
        lambda: [in_cel(tool, data) for tool, data in theirs],
    )


def compare(calls):
    """The cost of one step to rulesctl and to CEL. It exits unless both fire the same rules."""
    if not (engines := prepare(calls)):
        return None
    ours, theirs = (engine() for engine in engines)
    if wrong := [pair for pair in zip(ours, theirs, strict=True) if pair[0] != pair[1]]:
        raise SystemExit(f"CEL fires other airline rules at {len(wrong)} steps. The first: {json.dumps(wrong[0])}")
    rounds = [[seconds_for(engine) / len(ours) for engine in engines] for _ in range(60)]
    return [Cost(median(times), 0) for times in zip(*rounds, strict=True)]
