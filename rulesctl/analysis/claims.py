"""Claims about one value, and when no value can meet them all. "Can't tell" is always answered with False."""

import math
from collections.abc import Iterable, Sequence
from fractions import Fraction
from functools import lru_cache
from itertools import pairwise
from typing import Any, Literal, NamedTuple

from rulesctl.engine.pattern_shapes import implies, literal_runs, shapes
from rulesctl.language.comparisons import OPPOSITE_OF, Operator, predicate
from rulesctl.language.expressions import Count, Leaf, Total
from rulesctl.language.folding import forms

Domain = Literal["word", "number", "whole", "boolean", "empty"]


class Claim(NamedTuple):
    operator: Operator  # never a `doesNot` one
    values: tuple[Any, ...]
    holds: bool


def claim_of(atom: Leaf | Count | Total, truth: bool) -> Claim:
    return Claim(OPPOSITE_OF.get(atom.operator, atom.operator), atom.values, truth != (atom.operator in OPPOSITE_OF))


def domain_of(atom: Leaf | Count | Total) -> Domain:
    if isinstance(atom, Leaf):
        return "empty" if atom.operator in ("isEmpty", "isNotEmpty") else atom.kind
    return "number" if isinstance(atom, Total) and atom.of else "whole"


def critical_points(bounds: Iterable[Any], whole: bool = False) -> list[Fraction]:
    """A number from each stretch on which comparisons with the bounds agree, whole numbers first."""
    exact = sorted(set(map(Fraction, bounds)))
    near = {Fraction(math.floor(bound) + step) for bound in exact for step in (-1, 0, 1)}
    if whole:
        return sorted(point for point in near | {Fraction(0)} if point >= 0)
    return sorted(near) + sorted({*exact, *((low + high) / 2 for low, high in pairwise(exact))} - near)


@lru_cache(maxsize=4096)
def contradictory(domain: Domain, claims: tuple[Claim, ...]) -> bool:
    tests = [(predicate(claim.operator, claim.values), claim.holds) for claim in claims]

    def none_of(values: Iterable[Any]) -> bool:
        return not any(all(test(value) == holds for test, holds in tests) for value in values)

    if domain in ("boolean", "empty"):
        return none_of((True, False))
    if domain != "word":
        return none_of(critical_points((value for claim in claims for value in claim.values), domain == "whole"))
    for claim in claims:
        if claim.holds and claim.operator == "equals":
            return none_of(claim.values)
    denied = {(claim.operator, value) for claim in claims if not claim.holds for value in claim.values}
    if any(value == "" and operator != "equals" for operator, value in denied):
        return True
    return any(
        all(_is_denied(claim.operator, value, denied) or _clashes(claim, value, claims) for value in claim.values)
        for claim in claims
        if claim.holds
    )


def ruled_out(domain: Domain, sure: tuple[Claim, ...], unsure: tuple[Claim, ...]) -> bool:
    """Whether no value of a field meets the `sure` claims while each of the others is met or unknown."""
    if domain not in ("word", "empty") or any(map(_is_one_plain_text, sure)):
        return contradictory(domain, sure + unsure)
    return contradictory(domain, sure) or any(
        contradictory(domain, (*(other for other in sure if _bears_on(other, claim)), claim)) for claim in unsure
    )


def _is_one_plain_text(claim: Claim) -> bool:
    plain = (text.isascii() and "{" not in text and "[" not in text for text in claim.values)
    return claim.holds and claim.operator == "equals" and all(plain)


def _bears_on(sure: Claim, unsure: Claim) -> bool:
    """Whether the sure claim holds for every reading of a text that may meet the unsure one.

    The exact operators never see a text unveiled. And what is found in a text need not be in the JSON it holds.
    """
    sees_alike = sure.operator == "matchesRegex" or (sure.operator == "contains" and not sure.holds)
    return (sees_alike or unsure.operator != "matchesRegex") and not (sure.holds and unsure.holds)


def _clashes(claim: Claim, affix: str, claims: Sequence[Claim]) -> bool:
    """A text has two starts, or two ends, only if one is part of the other."""
    has = str.startswith if claim.operator == "startsWith" else str.endswith
    return claim.operator in ("startsWith", "endsWith") and any(
        not any(has(affix, value) or has(value, affix) for value in other.values)
        for other in claims
        if other.holds and other.operator == claim.operator
    )


def _is_denied(operator: Operator, value: str, denied: set[tuple[Operator, str]]) -> bool:
    """Whether every text that passes this comparison passes one of the denied ones."""
    if (operator, value) in denied:
        return True
    needles = [forms(needle) for other, needle in denied if other == "contains"]
    if operator == "contains":
        # It may have been found in either form of the text, so the needle must follow in both.
        folded, clean = forms(value)
        return any(each[0] in folded for each in needles) and (
            not clean or any(each[1] and each[1] in clean for each in needles)
        )
    wider = [shape for other, text in denied if other != "contains" for shape in shapes(other, text)]
    return all(
        any(implies(shape, wide) for wide in wider)
        or any(needle in run.casefold() for run in literal_runs(shape) for needle, _ in needles)
        for shape in shapes(operator, value)
    )
