"""Moves for a `notFrom`: calls whose value is in none of its sources, or in one."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

from rulesctl.analysis.drafts import Draft, Spot, spots
from rulesctl.analysis.reach import tool_names
from rulesctl.language.constants import constant_of
from rulesctl.language.expressions import Expression, FieldValues, NotFrom, Recall
from rulesctl.language.markers import ABSENT
from rulesctl.language.reads import conversation_parts, fields_of
from rulesctl.model.definitions import Memory
from rulesctl.model.messages import STEP_OF

_PAGE = "https://other.example/"
_SAMPLES: dict[str | None, str] = {"email": "a@other.example", "link": _PAGE, "host": _PAGE}
_MOST_CONSTANTS = 50


def source_moves(search: NotFrom, peers: list[NotFrom], draft: Draft) -> Iterator[Draft]:
    """`peers` are the other searches on which the call must give some answer."""
    spot = next(spots(search.values.field))
    value = _SAMPLES.get(search.values.read_as, "a1") if draft.at(spot) is ABSENT else draft.at(spot)
    yield (draft := draft.put(spot, value))
    shared = {source for peer in peers for source in peer.sources}
    for source in sorted(search.sources, key=shared.__contains__):
        yield from _having(source, value, spot, draft)


def _having(source: Expression, value: Any, spot: Spot, draft: Draft) -> Iterator[Draft]:
    """Drafts in which the source may have the value at that spot."""
    if isinstance(constant := constant_of(source), str | list | dict):
        texts = [constant] if isinstance(constant, str) else islice(constant, _MOST_CONSTANTS)
        yield from (draft.put(spot, each) for each in texts)
    elif isinstance(source, Recall):
        memories = (each for each in draft.memories if each.id == source.id)
        yield from (_after(past, draft) for memory in memories for past in _writing(memory, value))
    elif parts := conversation_parts(source):
        said = Draft(STEP_OF["agent" if "agent" in parts else "user"], "before", {"input": {"text": value}})
        yield _after(said, draft)
    else:
        yield draft.put_each({next(spots(field)): value for field in fields_of(source)})


def _writing(memory: Memory, value: Any) -> Iterator[Draft]:
    """Calls with the value in each field that the Memory keeps."""
    kept = memory.each or memory.key or memory.value
    fields = [kept.field] if isinstance(kept, FieldValues) else fields_of(kept)
    for tool in [STEP_OF[memory.speaker]] if memory.speaker else tool_names(memory.tools or ("any_tool",))[:2]:
        for held in (value, [value]):
            yield Draft(tool, "after", {}).put_each({next(spots(field)): held for field in fields})


def _after(past: Draft, draft: Draft) -> Draft:
    return draft._replace(earlier=(*draft.earlier, past.call()))
