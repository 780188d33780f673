"""A Memory's entries, each a fact of its own, so that a lookup costs the same at any size.

Three more facts say how large the Memory is, whether it lacks entries that could not be kept, and its era. A write
whose key is unknown starts a new era, and an entry from an older one is unknown: that write may have been to it.
"""

import hashlib
import json
from collections.abc import Sequence
from copy import copy
from operator import attrgetter
from typing import Any, Literal

import msgspec

from rulesctl import limits
from rulesctl.engine.facts.encoding import decoder_of, encode
from rulesctl.engine.facts.kept import NO_FACTS, UNKNOWN, Pending
from rulesctl.engine.step import Facts, Step
from rulesctl.language import numbers
from rulesctl.language.markers import ABSENT, UNREADABLE
from rulesctl.language.values import Map, Unknown, type_of

Keep = Literal["latest", "first"]
_NOT_KNOWN = "a call that writes it is still running, raised, or could not be read"
_NOT_ALL_KEPT = "the Memory could not keep all of its entries"


class _Entry(msgspec.Struct, array_like=True, forbid_unknown_fields=True, gc=False):
    era: Any  # a text, or None
    order: Any
    key: Any  # None in a Memory that has no keys
    value: Any


_entry = decoder_of(_Entry)  # gives None if the entry is unknown


def _spelling(key: Any) -> str:
    """The key in a form in which 7, 7.0 and "7" are the same."""
    if type_of(type(key)) not in ("text", "number"):
        raise Unknown("a key is text or a number")
    return key if type(key) is str else numbers.as_text(key)


class MemoryLayout:
    """Where one Memory's facts are."""

    def __init__(self, id: str, keep: Keep) -> None:
        name = hashlib.sha256(f"memory {id}".encode()).hexdigest()[:32]
        self.id, self.keep = id, keep
        self.prefix, self.size, self.lacking, self.era = (name + part for part in ("entry", "size", "lacking", "era"))

    def fact(self, key: Any) -> str:
        """The key of the fact that holds an entry.

        Spellings of one number share a fact, and each one's entry is unknown to the others.
        """
        if key is None:
            return self.prefix
        number = numbers.loosely_spelt(spelt := key if type(key) is str else _spelling(key))
        plain = spelt if number is None else numbers.as_text(number)
        return self.prefix + hashlib.sha256(plain.encode("utf-8", "surrogatepass")).hexdigest()[:40]

    def pending(self, key: Any) -> Pending:
        """The fact that a running call will write for this key. UNREADABLE stands for a key that is not known."""
        return Pending(self.era, "latest") if key is UNREADABLE else Pending(self.fact(key), self.keep)


class Remembered(Map):
    """A Memory as one step finds it."""

    __slots__ = ("_doubts", "_era", "_facts", "_is_whole", "_layout", "_members", "_pending", "found")

    def __init__(self, layout: MemoryLayout, step: Step) -> None:
        self._layout = layout
        self._facts = facts = NO_FACTS if step.facts is None else step.facts
        self._pending = step.pending
        self._era = UNKNOWN if step.awaits(layout.era) else facts.get(layout.era)
        # Several rules mostly ask for the same entry, so each key's value is cached, or else why it is unknown.
        self.found: dict[str | None, Any] = {}
        self._doubts: dict[str | None, str] = {}
        self._is_whole: bool | None = None
        self._members: tuple[Sequence[Any], bool] | None = None

    def _lacks_none(self) -> bool:
        if self._is_whole is None:
            self._is_whole = self._era is None and self._facts.get(self._layout.lacking) is None
        return self._is_whole

    def _is_settled(self, entry: _Entry) -> bool:
        """Whether no later write can change the entry."""
        return self._layout.keep == "first" and entry.value is not UNREADABLE

    def lookup(self, key: Any) -> Any:
        spelt = key if key is None or type(key) is str else _spelling(key)
        if (value := self.look_at(spelt)) is UNREADABLE and spelt in self._doubts:
            raise Unknown(self._doubts[spelt])
        return value

    def look_at(self, key: str | None) -> Any:
        """As `lookup`, but gives UNREADABLE in place of raising Unknown."""
        if key in (values := self.found):
            return values[key]
        if key in self._doubts:
            return UNREADABLE
        if (fact := self._facts.get(name := self._layout.fact(key))) is None:
            if self._lacks_none() and not (self._pending and name in self._pending):
                values[key] = ABSENT
                return ABSENT
        elif (entry := _entry(fact)) is not None and (
            (entry.era == self._era and not (self._pending and name in self._pending)) or self._is_settled(entry)
        ):
            if key is None or key == entry.key:
                values[key] = entry.value
                return entry.value
            if type_of(type(entry.key)) in ("text", "number"):
                values[_spelling(entry.key)] = entry.value
                if key not in values:
                    self._doubts[key] = "it is remembered under another spelling of its key"
                return self.look_at(key)
        self._doubts[key] = _NOT_KNOWN if self._era or self._lacks_none() else _NOT_ALL_KEPT
        return UNREADABLE

    def members(self) -> tuple[Sequence[Any], bool]:
        self._members = self._members or self._read_all()
        return self._members

    def unnoted(self) -> "Remembered":
        """A copy whose reads do not count as `used`."""
        other = copy(self)
        other.found, other._doubts = {}, {}
        return other

    def _read_all(self) -> tuple[Sequence[Any], bool]:
        facts, pending = dict(self._facts.under(self._layout.prefix)), self._pending
        awaited = set(pending.under(self._layout.prefix) if pending else ())
        known = [
            entry
            for name, entry in zip(facts, map(_entry, facts.values()), strict=True)
            if entry and ((entry.era == self._era and name not in awaited) or self._is_settled(entry))
        ]
        known.sort(key=attrgetter("order"))
        keys = [entry.key for entry in known]
        spelt = keys if {*map(type, keys)} <= {str, type(None)} else map(_spelling, keys)
        self.found.update(zip(spelt, [entry.value for entry in known], strict=True))
        return keys, self._lacks_none() and len(known) == len(facts) and awaited <= facts.keys()

    def used(self) -> dict[str, Any]:
        """What has been read of the Memory, each value under the expression that gives it."""
        return {
            f"memory.{self._layout.id}" + ("" if key is None else f"[{json.dumps(key, ensure_ascii=False)}]"): value
            for key, value in self.found.items()
            if value is not ABSENT
        }


def write(layout: MemoryLayout, entries: Sequence[tuple[Any, Any]], facts: Facts, *, is_a_set: bool) -> None:
    """Writes pairs of a key and a value.

    The key UNREADABLE is one that is not known, and the value ABSENT is an unknown entry.
    """
    count, size, writes = _sizes(layout, facts)
    era, is_full = facts.get(layout.era), False
    if is_a_set and any(key is UNREADABLE for key, _ in entries):  # its entries say nothing that could go stale
        facts[layout.lacking] = UNKNOWN
    elif era == UNKNOWN or any(key is UNREADABLE for key, _ in entries):
        era = facts[layout.era] = str(writes)
    # For many entries, reading them all at once is quicker than asking the store for each.
    fetched = dict(facts.under(layout.prefix)) if len(entries) > 10 + count // 10 else None
    room = 2 * limits.MEMORY_BYTES  # to write out: many entries may share one large value
    for key, value in entries:
        if key is UNREADABLE:
            continue
        name, writes = layout.fact(key), writes + 1
        old = (facts if fetched is None else fetched).get(name)
        before = _entry(old) if old else None
        if layout.keep == "first" and before and before.value is not UNREADABLE:
            continue
        fact = (
            UNKNOWN
            if value is ABSENT or room < 0
            else json.dumps([era, before.order if before else writes, encode(key), encode(value)])
        )
        size, room = size - len(old or ""), room - len(fact)
        if len(fact) > limits.MEMORY_ENTRY_BYTES or size + len(fact) > limits.MEMORY_BYTES:
            fact = UNKNOWN
        if old is None and count >= limits.MEMORY_ENTRIES:
            is_full = True
            continue
        facts[name], count, size = fact, count + (old is None), size + len(fact)
        if fetched is not None:
            fetched[name] = fact
    if is_full:
        facts[layout.lacking] = UNKNOWN
    facts[layout.size] = f"{count} {size} {writes + 1}"


def _sizes(layout: MemoryLayout, facts: Facts) -> tuple[int, int, int]:
    """The entries, their bytes, and a number that grows with each write. They are counted again if they are damaged."""
    try:
        count, size, writes = map(int, (facts.get(layout.size) or "0 0 0").split())
    except ValueError:
        kept = [fact for _, fact in facts.under(layout.prefix)]
        era = facts.get(layout.era) or ""
        used = [int(era) if era.isdecimal() else 0, *(entry.order for entry in map(_entry, kept) if entry)]
        return len(kept), sum(map(len, kept)), max(used) + 1
    return count, size, writes
