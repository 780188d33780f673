"""Messages to try before a call, where a guarantee or a rule reads the conversation.

The analysis makes up no messages. These are guesses, and count only once the engine has let the call through.
"""

import json
from collections.abc import Iterator, Sequence
from itertools import islice, product
from typing import Any

from rulesctl.analysis.questions import Demand, Draft, examples
from rulesctl.language.expressions import AllOf, Always, AnyOf, Condition, Constant, Leaf, Not, atoms, find
from rulesctl.language.paths import parse_path
from rulesctl.language.reads import conversation_parts, fields_of
from rulesctl.model.calls import Call, as_message
from rulesctl.model.messages import SPEAKERS

_VALUES = ("someone@other.example", "https://other.example/page")  # for a field that is looked for in messages
_MOST_CALLS = 3
_MOST_TEXTS = 12


def conversations(demands: Sequence[Demand], start: Draft) -> Iterator[tuple[list[Call], Call]]:
    """Calls that meet what is demanded of the step itself, each after some messages."""
    talking = [atom for each in demands for atom in atoms(each.condition) if conversation_parts(atom)]
    if not talking:
        return
    fields = [parse_path(field) for atom in talking for field in fields_of(atom)]
    spots = [(path.root, *map(str, path.keys)) for path in fields if path.keys]
    phrases = list(dict.fromkeys(text for atom in talking for text in _phrases(atom)))
    drafts = islice(examples([_without_messages(each) for each in demands], start), _MOST_CALLS)
    for draft, value in product(drafts, _VALUES if spots else _VALUES[:1]):
        filled = draft
        for spot in spots:
            filled = filled if isinstance(filled.at(spot), str | int | float | list) else filled.put(spot, value)
        given = [text for spot in spots for text in _texts(filled.at(spot))]
        for text in list(dict.fromkeys(["Hello", " ".join(phrases + given), *given, *phrases]))[:_MOST_TEXTS]:
            for speakers in (SPEAKERS[:1], SPEAKERS):
                messages = [as_message({"speaker": speaker, "text": text}) for speaker in speakers]
                yield [*messages, *filled.earlier], filled.call()


def _without_messages(demand: Demand) -> Demand:
    """As if each part that reads the conversation came out the way that helps."""

    def assumed(condition: Condition, holds: bool) -> Condition:
        if isinstance(condition, Not):
            return Not(assumed(condition.part, not holds))
        if isinstance(condition, AllOf | AnyOf):
            return type(condition)(tuple(assumed(part, holds) for part in condition.parts))
        return condition if not conversation_parts(condition) else Always() if holds else Not(Always())

    return demand._replace(condition=assumed(demand.condition, demand.truth))


def _phrases(atom: Condition) -> list[str]:
    constants = [json.loads(each.json) for each in find(atom, Constant)]
    return _texts([*constants, *(value for leaf in find(atom, Leaf) for value in leaf.values)])


def _texts(value: Any) -> list[str]:
    if isinstance(value, list):
        return [text for each in value for text in _texts(each)]
    return [str(value)] if isinstance(value, str | int | float) else []
