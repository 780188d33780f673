"""Objects whose fields have several names, or are left out of what the object shows, as a Pydantic model's can be."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Final, NamedTuple

from rulesctl.language.markers import ABSENT, UNREADABLE

Name = tuple[str, ...]  # the keys that lead to a field: one, unless its alias is a path
Place = tuple[str | int, ...]
Originals = dict[str, tuple[Any, Any]]  # for each field that holds a STAND_IN: its JSON form, and the caller's object

# These stand for what has no JSON form in a hidden field. As broken JSON text, they are unknown for every path.
STAND_IN: Final = "{not JSON}"
LOOP: Final = "{a link to what holds it}"


class Layout(NamedTuple):
    aliases: Mapping[str, tuple[Name, ...]]  # by key, the field's other names
    hidden: frozenset[str]  # the keys of excluded fields and private attributes


class Record(dict[str, Any]):
    """Holds every field once, hidden ones included. Rules reach a field by its key or by any alias."""

    __slots__ = ("layout", "originals")
    layout: Layout
    originals: Originals

    def copy(self) -> "Record":
        return record(self, self.layout, self.originals)

    def names(self, key: str) -> tuple[Name, ...]:
        return ((key,), *self.layout.aliases.get(key, ()))

    def lookup(self, key: Any) -> Any:
        """The field of that name, or ABSENT. A name that is only the start of an alias leads to no one value."""
        if key in self:
            return self[key]
        names = [(name, field) for field, names in self.layout.aliases.items() for name in names if name[0] == key]
        return next((self[field] if len(name) == 1 else UNREADABLE for name, field in names if field in self), ABSENT)

    def reached_by(self, keys: tuple[Any, ...]) -> list[tuple[Any, int]]:
        """The values that a path's next keys lead to, each with the number of keys that its name takes up."""
        found = {keys[0]: 1} if keys[0] in self else {}
        for key, names in self.layout.aliases.items():
            for name in names:
                if key in self and name[: len(keys)] == keys[: len(name)]:
                    found.setdefault(key, min(len(name), len(keys)))
        return [(self[key], taken) for key, taken in found.items()]


def record(fields: Mapping[str, Any], layout: Layout, originals: Originals | None = None) -> Record:
    made = Record(fields)
    made.layout, made.originals = layout, dict(originals or {})
    return made


def records_in(payload: Any, place: Place = ()) -> Iterator[tuple[Place, Record]]:
    """Each record in a converted payload, with the keys and positions that lead to it."""
    children = payload.items() if isinstance(payload, dict) else enumerate(payload) if type(payload) is list else ()
    for key, child in children:
        if isinstance(child, dict | list):
            yield from records_in(child, (*place, key))
    if type(payload) is Record:
        yield place, payload


def with_originals(payload: Any) -> Any:
    """Puts the caller's own objects back in a filtered copy, in place of the stand-ins that no filter changed."""
    unchanged = [
        (each, key, own)
        for _, each in records_in(payload)
        for key, (seen, own) in each.originals.items()
        if each.get(key) == seen
    ]
    for each, key, own in unchanged:
        each[key] = own
    return payload


def describe_records(payloads: dict[str, Any]) -> list[dict[str, Any]]:
    """What JSON loses of these converted payloads: each layout, with the places of the records that have it."""
    described: dict[object, dict[str, Any]] = {}
    for place, each in records_in(payloads):
        aliases, hidden = each.layout
        first = {"aliases": dict(aliases), "hidden": sorted(hidden), "at": []}
        described.setdefault((*aliases.items(), hidden), first)["at"].append(place)
    return list(described.values())


def mark_record(payloads: dict[str, Any], place: Sequence[str | int], layout: Layout, originals: Originals) -> None:
    """Makes a record of the JSON object at that place. Does nothing if there is none, as after a filter."""
    parent: Any = None
    node: Any = payloads
    for key in place:
        if not (
            key in node if isinstance(node, dict) else type(node) is list and type(key) is int and 0 <= key < len(node)
        ):
            return
        parent, node = node, node[key]
    if place and type(node) is dict:
        parent[place[-1]] = record(node, layout, originals)
