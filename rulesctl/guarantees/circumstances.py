"""Messages and times to try a call with, where a guarantee or a rule reads them.

These are guesses, and count only once the engine has let the call through.
"""

import json
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from itertools import islice, product
from typing import Any

from msgspec.structs import replace

from rulesctl.analysis.queries import Demand, Draft, examples
from rulesctl.language.expressions import AllOf, Always, AnyOf, Condition, Constant, Leaf, Name, Not, atoms, find, walk
from rulesctl.language.paths import parse_path
from rulesctl.language.reads import conversation_parts, fields_of
from rulesctl.model.calls import Call, as_message
from rulesctl.model.messages import SPEAKERS

_VALUES = ("someone@other.example", "https://other.example/page")  # for a field that is looked for in messages
_TIMES = [datetime(2030, 1, day, hour, tzinfo=UTC) for day in range(7, 14) for hour in (12, 18, 0, 6)]  # one week
_MOST_CALLS = 3
_MOST_TEXTS = 12


def circumstances(demands: Sequence[Demand], start: Draft) -> Iterator[tuple[list[Call], Call]]:
    """Calls that meet what is demanded of the step itself, each with some earlier messages and a time."""
    guessed = [atom for each in demands for atom in atoms(each.condition) if _is_guessed(atom)]
    if not guessed:
        return
    talking = list(filter(conversation_parts, guessed))
    times = _TIMES if any(map(_reads_time, guessed)) else (None,)
    for draft in islice(examples(list(map(_of_the_step, demands)), start), _MOST_CALLS):
        for (messages, filled), time in product(_conversations(talking, draft) if talking else [([], draft)], times):
            call = filled.call()
            yield [*messages, *filled.earlier], replace(call, time=time or call.time)


def _conversations(talking: list[Condition], draft: Draft) -> Iterator[tuple[list[Call], Draft]]:
    """Messages that hold the call's values, the conditions' phrases, or neither."""
    fields = [parse_path(field) for atom in talking for field in fields_of(atom)]
    spots = [(path.root, *map(str, path.keys)) for path in fields if path.keys]
    phrases = list(dict.fromkeys(text for atom in talking for text in _phrases(atom)))
    for value in _VALUES if spots else _VALUES[:1]:
        filled = draft
        for spot in spots:
            filled = filled if _texts(filled.at(spot)) else filled.put(spot, value)
        given = [text for spot in spots for text in _texts(filled.at(spot))]
        for text in list(dict.fromkeys(["Hello", " ".join(phrases + given), *given, *phrases]))[:_MOST_TEXTS]:
            for speakers in (SPEAKERS[:1], SPEAKERS):
                yield [as_message({"speaker": speaker, "text": text}) for speaker in speakers], filled


def _reads_time(atom: Condition) -> bool:
    return Name("now") in walk(atom)


def _is_guessed(atom: Condition) -> bool:
    return bool(conversation_parts(atom)) or _reads_time(atom)


def _of_the_step(demand: Demand) -> Demand:
    """The demand, assuming that each part which reads the conversation or the time comes out the way that meets it."""

    def assumed(condition: Condition, holds: bool) -> Condition:
        if isinstance(condition, Not):
            return Not(assumed(condition.part, not holds))
        if isinstance(condition, AllOf | AnyOf):
            return type(condition)(tuple(assumed(part, holds) for part in condition.parts))
        return condition if not _is_guessed(condition) else Always() if holds else Not(Always())

    return demand._replace(condition=assumed(demand.condition, demand.truth))


def _phrases(atom: Condition) -> list[str]:
    constants = [json.loads(each.json) for each in find(atom, Constant)]
    return _texts([*constants, *(value for leaf in find(atom, Leaf) for value in leaf.values)])


def _texts(value: Any) -> list[str]:
    if isinstance(value, list):
        return [text for each in value for text in _texts(each)]
    return [str(value)] if isinstance(value, str | int | float) else []
