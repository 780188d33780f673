"""Every path that a rule follows, and where it leads in the tools that it is followed in."""

from collections.abc import Iterator
from typing import NamedTuple

from rulesctl.language.expressions import Condition, Count, Earlier, Leaf, Total, atoms
from rulesctl.language.paths import ITEM, KNOWN, RESULT, Wildcard, parse_path
from rulesctl.lint import places
from rulesctl.lint.catalogue import ANYWHERE, UNDECLARED, Catalogue, End, Spots, Tools, elements, types_of
from rulesctl.model.rules import Edit, Phase, Rule
from rulesctl.source.document import Document
from rulesctl.source.problems import Pointer


class Read(NamedTuple):
    field: str
    node: Leaf | Count | Earlier | Total | Edit
    tools: Tools
    end: End
    position: int | None = None  # among the edits, or in `same`

    def place(self, document: Document) -> Pointer:
        if isinstance(self.node, Leaf | Count):
            return places.field_place(document, self.node)
        if isinstance(self.node, Edit):
            return places.edit_place(document, self.position or 0)
        return places.memory_place(
            document, self.node, *(("of",) if self.position is None else ("same", self.position))
        )


class _Setting(NamedTuple):
    """What the roots of a path stand for."""

    catalogue: Catalogue
    tools: Tools
    phases: tuple[Phase, ...]
    item: Spots = ANYWHERE

    def read(self, field: str, node: Leaf | Count | Earlier | Total | Edit, position: int | None = None) -> Read:
        path = parse_path(field)
        root = self._root(path.root)
        if path.rows:
            root += elements(self.catalogue.follow(root, (Wildcard.KEY,)).spots)
        return Read(field, node, self.tools, self.catalogue.follow(root, path.keys), position)

    def _root(self, root: str) -> Spots:
        if root in (ITEM, "context"):
            return self.item if root == ITEM else ANYWHERE
        sides = [root]
        if root == "payload":
            sides = ["input" if phase == "before" else "output" for phase in self.phases]
        elif root in (KNOWN, RESULT):
            sides = ["output"] if root == RESULT else ["input", "output"][: 1 + ("after" in self.phases)]
        spots = tuple(spot for tool in self.tools for side in sides for spot in getattr(tool, side))
        if root == RESULT:
            whole = tuple(spot for spot in spots if spot.shape.types - {"object", "null"})
            return self.catalogue.follow(spots, ("output",)).spots + whole
        return spots


def reads(rule: Rule, catalogue: Catalogue, tools: Tools | None = None) -> Iterator[Read]:
    """A tool's name that matches nothing is reported by itself, so its paths lead anywhere."""
    setting = _Setting(catalogue, tools or catalogue.covered_by(rule) or UNDECLARED, rule.phases)
    yield from _reads(rule, rule.condition, setting)
    yield from (setting.read(edit.field, edit, at) for at, edit in enumerate(rule.edits))


def _reads(rule: Rule, condition: Condition, setting: _Setting) -> Iterator[Read]:
    for atom in atoms(condition):
        if isinstance(atom, Leaf | Count):
            yield (read := setting.read(atom.field, atom))
            if isinstance(atom, Count) and atom.where:
                item = elements(read.end.spots) or ANYWHERE
                yield from _reads(rule, atom.where, setting._replace(item=item))
        elif isinstance(atom, Earlier | Total):
            tools = setting.catalogue.matching(rule.scope, None, atom.tools, ()) or UNDECLARED
            then = setting._replace(tools=tools, phases=("after",))
            for at, field in enumerate(atom.same):
                here = setting.read(field, atom, at)
                yield then.read(field, atom, at) if here.end.spots else here
            if isinstance(atom, Total) and atom.of:
                yield then.read(atom.of, atom)
            elif isinstance(atom, Earlier) and atom.where:
                yield from _reads(rule, atom.where, then)


def selects_several(node: Leaf | Count, rule: Rule, catalogue: Catalogue) -> bool | None:
    """Whether the node can find several values in one step. None where neither its path nor a schema tells."""
    path, is_leaf = parse_path(node.field), isinstance(node, Leaf)
    if isinstance(node, Leaf) and (path.deep or node.read_as == "email" or "[*]" in node.field or "[]" in node.field):
        return True
    if not all(isinstance(key, str) for key in path.keys):
        return True
    if id(node) not in catalogue.ends:
        catalogue.ends |= {id(read.node): read.end for read in reads(rule, catalogue)}
    end = catalogue.ends[id(node)]
    if end.unknown or not end.spots:
        return None
    return end.repeated or (is_leaf and bool(types_of(end.spots) & {"array", "object"}))
