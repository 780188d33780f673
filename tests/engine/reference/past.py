"""`earlier` and `total`, worked out from the whole list of a job's calls."""

import json
import re
from dataclasses import dataclass
from fnmatch import fnmatchcase
from fractions import Fraction
from itertools import pairwise, product

from tests.engine.reference.logic import agreed, both, either
from tests.engine.reference.operators import compare
from tests.engine.reference.values import BROKEN, MISSING, at, flatten, keys_of, read


@dataclass(eq=False)
class Call:
    tool: str
    input: object
    context: object = None
    output: object = MISSING  # until it has returned
    failed: bool = False
    started: int = 0  # these two count the job's checkpoints
    ended: int | None = None
    run: str = ""
    mission: str | None = None
    time: float = 0  # in seconds

    @property
    def roots(self):
        """As later steps know it."""
        output = BROKEN if self.failed or self.ended is None else self.output
        return {"input": self.input, "output": output, "payload": output, "context": self.context}


def listed(value):
    return value if isinstance(value, list) else [value]


def is_of(spec, call):
    return any(fnmatchcase(call.tool, pattern) for pattern in listed(spec["tool"]))


def same_paths(spec):
    return [path if path.startswith(("input.", "context.")) else f"input.{path}" for path in spec.get("same", [])]


def found_at(path, roots):
    root, *keys = keys_of(path)
    return flatten(at(roots[root], keys))


def spelling(value):
    return (
        value
        if isinstance(value, str)
        else json.dumps(int(value) if isinstance(value, float) and value.is_integer() else value)
    )


def meanings(text):
    if re.fullmatch(r" *[-+]?[0-9]+(\.[0-9]*)?(e[0-9])? *", text):
        return [Fraction(text)]
    return [each for item in json.loads(text) for each in meanings(spelling(item))] if text[:1] == "[" else [text]


def identities(spec, call, if_absent):
    """Pairs of how the call spelt its `same` values and what they mean. None if they can't be read."""
    choices = []
    for path in same_paths(spec):
        found = [each for each in found_at(path, call.roots) if each not in (MISSING, None, [])]
        if BROKEN in found:
            return None
        choices.append([(text, meaning) for text in map(spelling, found) for meaning in meanings(text)] or if_absent)
    return [(tuple(text for text, _ in each), tuple(meaning for _, meaning in each)) for each in product(*choices)]


def earlier(spec, this, past, fits):
    """`fits` says whether a call's roots pass `where`."""
    calls = [call for call in past if call is not this and is_of(spec, call)]

    def outcome(call):
        return both([fits(call.roots), None if call.failed or call.ended is None else True])

    def likenesses(call, spelt, meant):
        theirs = identities(spec, call, [])
        if theirs is None:
            return [None]
        return [True if text == spelt else None if meaning == meant else False for text, meaning in theirs]

    def some(who):
        return either(both([either(likenesses(call, *who)), outcome(call)]) for call in calls)

    def latest(who):
        matching = [call for call in calls if either(likenesses(call, *who))]
        ended = [call for call in matching if call.ended is not None]
        if any(None in likenesses(call, *who) for call in calls):
            return None
        if any(call.ended is None and all(each.started < call.started for each in ended) for call in matching):
            return None
        word = False
        for call in sorted(ended, key=lambda call: call.ended):
            its = None if call.failed else outcome(call)
            was_overtaken = any(call.started < each.started and each.ended < call.ended for each in ended)
            word = agreed([word, its]) if was_overtaken else its
        return word

    mine = identities(spec, this, [])
    return None if mine is None else bool(mine) and agreed(map(latest if spec.get("latest") else some, mine))


def is_within_reach(spec, this, call, stretch=1):
    """Whether the total's `across` and `within` take the call in, with the window `stretch` times as long."""
    owner = {"job": "run", "mission": "mission"}.get(spec.get("across", "job"))
    units = {"s": 1, "m": 60, "h": 3600, "d": 86400}
    window = int(spec["within"][:-1]) * units[spec["within"][-1]] if "within" in spec else float("inf")
    return (not owner or getattr(call, owner) == getattr(this, owner)) and this.time - call.time <= window * stretch


def total(spec, name, wanted, this, past, roots, stretch=1):
    """`roots` are this call's, at this checkpoint."""
    past = [call for call in past if is_within_reach(spec, this, call, stretch)]
    nobody, of_output = [(None, None)], spec.get("of", "").startswith("output")
    is_after = roots["output"] is not MISSING
    others = [call for call in past if call is not this and not (of_output and is_after and call.ended is None)]
    counted = [(call, call.roots) for call in others] + [(this, roots)] * (is_after or not of_output)
    counted = [(identities(spec, call, nobody), its) for call, its in counted if is_of(spec, call)]
    mine = identities(spec, this, nobody)
    if mine is None or any(whose is None for whose, _ in counted):
        return None

    def amounts(its):
        return [each for found in found_at(spec["of"], its) for each in read(found, "number")] if "of" in spec else [1]

    def verdict(meant):
        found = [each for whose, its in counted if meant in dict(map(reversed, whose)) for each in amounts(its)]
        if BROKEN in found:
            return None
        # The tool may have refused a negative amount, so the sum is anywhere between these two.
        exact, limits = [Fraction(str(each)) for each in found], [Fraction(str(each)) for each in wanted]
        low, high = sum(exact), sum(each for each in exact if each > 0)
        edges = sorted({low, high, *(each for each in limits if low < each < high)})
        return agreed(compare(name, each, limits) for each in [*edges, *((a + b) / 2 for a, b in pairwise(edges))])

    return agreed(verdict(meant) for _, meant in mine)
