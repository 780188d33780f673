"""What a filter hides is never remembered, so a change to one reaches the rules that read a Memory."""

from collections.abc import Iterable, Sequence

from rulesctl.analysis.reach import may_cover, may_overlap
from rulesctl.engine.keeping.memories import Writer
from rulesctl.language.expressions import Name
from rulesctl.language.reads import fields_of, reads
from rulesctl.model.definitions import Memory
from rulesctl.model.rules import Rule


def hidden_from(filters: Iterable[Rule | None], readers: Sequence[Rule]) -> list[tuple[Rule, Memory]]:
    """Each pair of a reader and one of its Memories, where a filter may hide a part of the
    Memory that the reader reads.
    """
    active = [each for each in filters if each and each.edits and each.status == "active"]
    return [
        (reader, memory)
        for reader in (readers if active else ())
        for memory in reader.memories
        if any(_hides(each, memory, reader) for each in active)
    ]


def _hides(filter: Rule, memory: Memory, reader: Rule) -> bool:
    if not (filter.applies_in(reader.scope) or reader.applies_in(filter.scope)) or not may_cover(filter, memory.steps):
        return False
    parts = [reader.condition, *(each for other in reader.memories for each in other.expressions)]
    fields = Writer(memory, [read for part in parts for read in reads(part)], frozenset()).output_fields()
    fields += [field for each in memory.expressions if each != Name("output") for field in fields_of(each)]
    fields += ["output"] * (Name("output") in (memory.each, memory.key))
    return any(may_overlap(edit.field, field) for edit in filter.edits for field in fields)
