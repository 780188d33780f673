"""Every path that a rule follows, and where it leads in the tools that it is followed in."""

from collections.abc import Iterator
from typing import NamedTuple

from rulesctl.language.expressions import (
    Condition,
    Count,
    Earlier,
    FieldValues,
    Leaf,
    NotFrom,
    Total,
    atoms,
    find,
    short_form,
)
from rulesctl.language.paths import ITEM, KNOWN, RESULT, Wildcard, parse_path
from rulesctl.lint import places
from rulesctl.lint.catalogue import ANYWHERE, UNDECLARED, Catalogue, End, Spots, Tools, elements, types_of
from rulesctl.model.rules import SIDE_OF, Edit, Phase, Rule, Scope
from rulesctl.source.document import Document
from rulesctl.source.problems import Pointer

_Reader = Leaf | Count | FieldValues | Earlier | Total | Edit


class PathRead(NamedTuple):
    field: str
    node: _Reader
    tools: Tools
    end: End
    position: int | None = None  # among the edits, or in `same`

    def place(self, document: Document) -> Pointer:
        if isinstance(self.node, Leaf | Count | FieldValues):
            return places.field_place(document, self.node)
        if isinstance(self.node, Edit):
            return places.edit_place(document, self.position or 0)
        return places.memory_place(
            document, self.node, *(("of",) if self.position is None else ("same", self.position))
        )


class Setting(NamedTuple):
    """What the roots of a path stand for."""

    catalogue: Catalogue
    tools: Tools
    phases: tuple[Phase, ...]
    item: Spots | None = None  # under the `where` of a count

    def read(self, field: str, node: _Reader, position: int | None = None) -> PathRead:
        path = parse_path(field)
        root = self.root(path.root)
        if path.rows:
            root += elements(self.catalogue.follow(root, (Wildcard.KEY,)).spots)
        return PathRead(field, node, self.tools, self.catalogue.follow(root, path.keys), position)

    def root(self, root: str) -> Spots:
        if root in (ITEM, "context", "conversation"):
            return self.item if root == ITEM and self.item else ANYWHERE
        sides = [root]
        if root == "payload":
            sides = [SIDE_OF[phase] for phase in self.phases]
        elif root in (KNOWN, RESULT):
            sides = ["output"] if root == RESULT else ["input", "output"][: 1 + ("after" in self.phases)]
        spots = tuple(spot for tool in self.tools for side in sides for spot in getattr(tool, side))
        if root == RESULT:
            whole = tuple(spot for spot in spots if spot.shape.types - {"object", "null"})
            return self.catalogue.follow(spots, ("output",)).spots + whole
        return spots


def setting_of(rule: Rule, catalogue: Catalogue, tools: Tools | None = None) -> Setting:
    """What paths' roots stand for in this rule.

    A tool name that matches nothing is reported elsewhere, so its paths lead anywhere.
    """
    return Setting(catalogue, tools or catalogue.covered_by(rule) or UNDECLARED, rule.phases)


def _of_earlier_calls(form: Earlier | Total, scope: Scope, catalogue: Catalogue) -> Setting:
    return Setting(catalogue, catalogue.matching(scope, None, form.tools, ()) or UNDECLARED, ("after",))


def parts(condition: Condition, scope: Scope, setting: Setting) -> Iterator[tuple[Condition, Setting]]:
    """Each atom, those under a `where` too, with what its roots stand for."""
    for atom in atoms(condition):
        yield atom, setting
        form = short_form(atom)
        if type(form) is Count and form.where:
            item = elements(setting.read(form.field, form).end.spots) or ANYWHERE
            yield from parts(form.where, scope, setting._replace(item=item))
        elif type(form) is Earlier and form.where:
            yield from parts(form.where, scope, _of_earlier_calls(form, scope, setting.catalogue))


def reads(rule: Rule, catalogue: Catalogue, tools: Tools | None = None) -> Iterator[PathRead]:
    """The paths that a rule's short forms and edits follow. `inference` follows an expression's fields."""
    top = setting_of(rule, catalogue, tools)
    for atom, setting in parts(rule.condition, rule.scope, top):
        if searches := find(atom, NotFrom) if not short_form(atom) else ():
            atom = searches[0].values
        form = atom if type(atom) is Leaf or type(atom) is FieldValues else short_form(atom)
        if isinstance(form, Leaf | Count | FieldValues):
            yield setting.read(form.field, form)
        elif form:
            then = _of_earlier_calls(form, rule.scope, catalogue)
            for at, field in enumerate(form.same):
                here = setting.read(field, form, at)
                yield then.read(field, form, at) if here.end.spots else here
            if isinstance(form, Total) and form.of:
                yield then.read(form.of, form)
    yield from (top.read(edit.field, edit, at) for at, edit in enumerate(rule.edits))


def selects_several(node: Leaf | Count, rule: Rule, catalogue: Catalogue) -> bool | None:
    """Whether the node can find several values in one step. None where neither its path nor a schema tells."""
    path, is_leaf = parse_path(node.field), isinstance(node, Leaf)
    gives_several = isinstance(node, Leaf) and node.read_as in ("email", "link", "command")
    if is_leaf and (path.deep or gives_several or "[*]" in node.field or "[]" in node.field):
        return True
    if not all(isinstance(key, str) for key in path.keys):
        return True
    if id(node) not in catalogue.ends:
        catalogue.ends |= {id(read.node): read.end for read in reads(rule, catalogue)}
    end = catalogue.ends[id(node)]
    if end.unknown or not end.spots:
        return None
    return end.repeated or (is_leaf and bool(types_of(end.spots) & {"array", "object"}))
