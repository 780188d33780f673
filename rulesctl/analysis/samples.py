"""Values that are worth trying in a field, the most natural first."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction
from itertools import islice, pairwise
from typing import Any, NamedTuple

from rulesctl.analysis.demands import Demand
from rulesctl.language.comparisons import OPPOSITE_OF

BROKEN = '{"cut": "sho'  # no path into it can be read
_MOST_SEEDS = 8  # of one list of values


class Claim(NamedTuple):
    operator: str  # never a `doesNot` one
    values: tuple[Any, ...]
    holds: bool


def values_for(demands: Sequence[Demand], hints: Sequence[str] = ()) -> Iterator[Any]:
    """Values to try for the first of these demands, chosen to suit the others too. `hints` are the solver's texts."""
    claims: dict[str, list[Claim]] = {}
    for leaf, truth, _ in demands:
        claim = Claim(
            OPPOSITE_OF.get(leaf.operator, leaf.operator), leaf.values, truth != (leaf.operator in OPPOSITE_OF)
        )
        claims.setdefault("empty" if claim.operator == "isEmpty" else leaf.kind, []).append(claim)
    readings = {demand.condition.read_as for demand in demands} - {None}
    for domain, about in claims.items():
        if domain == "number":
            yield from numbers(value for claim in about for value in _telling(claim, about))
        elif domain == "boolean":
            yield from (True, False)
        elif domain == "word":
            for text in (*hints, *_texts(about)):
                for read_as in sorted(readings):
                    yield from _written_as(read_as, text)
                yield text
    yield from ("x", "", 0, None, "lots", {"key": ""}, {"key": None})
    # Named fields are read across types, where `all` sees only its own.
    for about in claims.values():
        for value in about[0].values[:_MOST_SEEDS]:
            yield int(value) if re.fullmatch("[1-9][0-9]{0,17}", str(value)) else str(value).lower()


def numbers(bounds: Iterable[Any], whole: bool = False) -> list[Any]:
    """One number from each interval that the bounds mark off, whole numbers first."""
    exact = sorted(set(map(Fraction, bounds)))
    near = {math.floor(bound) + step for bound in exact for step in (-1, 0, 1)}
    if whole:
        return sorted(point for point in near | {0} if point >= 0)
    between = sorted({*exact, *((low + high) / 2 for low, high in pairwise(exact))}.difference(near))
    return [*sorted(near), *(int(point) if point.denominator == 1 else float(point) for point in between)]


def matching(pattern: str) -> list[str]:
    from rulesctl.analysis.patterns import examples

    return examples(pattern)


def _telling(claim: Claim, claims: Sequence[Claim]) -> list[Any]:
    """A few values of a long list. Those that the other version's list lacks come first."""
    opposed = [other for other in claims if other.operator == claim.operator and other.holds != claim.holds]
    shared = {value for other in opposed for value in other.values}
    return sorted(claim.values, key=shared.__contains__)[:_MOST_SEEDS]


def _texts(claims: Sequence[Claim]) -> Iterator[str]:
    order = {"startsWith": 0, "matchesRegex": 1, "contains": 2, "equals": 3, "endsWith": 4}
    wanted = [(claim.operator, _seeds(claim, claims)) for claim in islice((c for c in claims if c.holds), _MOST_SEEDS)]
    seeds = [seed for _, some in wanted for seed in some]
    firsts = [some[0] for operator, some in sorted(wanted, key=lambda each: order.get(each[0], 2)) if some]
    seeds = list(dict.fromkeys([*seeds, "".join(firsts) or "x", " ".join(firsts) or "other"]))
    yield from seeds
    for seed in seeds:
        half = len(seed) // 2
        yield from (f"{seed}x", f"x{seed}", f"x{seed}x", f"~ {seed} ~", f"{seed} ~", f"~ {seed}", seed.swapcase())
        yield from (
            seed[:-1],
            seed[1:],
            seed + seed[-1:],
            seed[:half] + seed[half - 1 :],
            f"{seed[:half]}~{seed[half:]}",
        )
        yield from (f"{seed[:1]}\u200b{seed[1:]}", f"~\n{seed}\n~")
    yield "~"


def _seeds(claim: Claim, claims: Sequence[Claim]) -> list[str]:
    values = _telling(claim, claims)
    return [text for pattern in values for text in matching(pattern)] if claim.operator == "matchesRegex" else values


def _written_as(read_as: str, text: str) -> list[str]:
    if read_as == "email":
        address = f"a{text}" if text.startswith("@") else text if "@" in text else f"a@{text.lstrip('.')}"
        address = address if "." in address else f"{address}.example"
        return [address, f"A <{address}>", f"x@other.example, {address}", f"{text}@other.example"]
    if read_as == "command":
        return [text, f"{text} other", f"{text}; other", f"other {text}"]
    if read_as == "link":
        return [text, f"{text}other", f"https://other.example/{text}", f"{text} https://other.example/"]
    if read_as == "host":
        host = f"a{text}" if text.startswith(".") else text
        return [f"https://{host}/", f"https://{host}.other.example/", f"https://other.example/{host}"]
    return [text, f"{text}/../../other", f"/other/../{text}"]
