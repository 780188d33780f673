"""Rules that need, later in the job, what a filter keeps the job from storing."""

from collections.abc import Iterator

from rulesctl import limits
from rulesctl.analysis.reach import keys_within
from rulesctl.language import expressions as tree
from rulesctl.language.expressions import Call, Constant, Expression, FieldValues, Name, Recall, Total, rewrite
from rulesctl.language.paths import AUTHOR_ROOTS, Key, Wildcard, parse_path, show_path, spell
from rulesctl.language.patterns import searcher
from rulesctl.language.reads import Each, Read, look_backs, reads_in
from rulesctl.lint import places
from rulesctl.lint.definitions import Definitions
from rulesctl.model.definitions import Memory
from rulesctl.model.rules import Edit, Rule, Scope
from rulesctl.model.tool_names import covers, matches_any
from rulesctl.source.document import Document
from rulesctl.source.problems import Pointer, Problem
from rulesctl.source.workspace import Workspace

_FIX = "Use a field that no filter changes, or narrow the filter."
_FIRST, _NULL = Constant("0"), Constant("null")
_ADDRESS = "alice@corp.example"


def _filtered_facts(workspace: Workspace) -> Iterator[tuple[str, Problem]]:
    written = [(each, each.rule) for each in workspace.documents if each.kind == "Rule" and each.rule]
    filters = [rule for each in workspace.documents if (rule := each.rule) and rule.edits and rule.status == "active"]
    definitions = Definitions(workspace)
    for document, rule in written if filters else ():
        yield from ((document.path, each) for each in _in_short_forms(document, rule, filters))
        if document.expressions:
            yield from ((document.path, each) for each in _in_memories(document, rule, filters, definitions))


def _in_short_forms(document: Document, rule: Rule, filters: list[Rule]) -> Iterator[Problem]:
    for node in look_backs(rule.condition):
        fields: list[tuple[str, Pointer]] = [(field, ("same", at)) for at, field in enumerate(node.same)]
        fields += [(node.of, ("of",))] if isinstance(node, Total) and node.of else []
        for other in _filters_on(node.tools, document.scope, filters):
            for field, keys in fields:
                if edit := next((each for each in other.edits if _spoils(each, field, is_whole=True)), None):
                    message = (
                        f"The filter `{other.id}` {'masks' if edit.pattern else 'removes'} `{show_path(field)}`,"
                        " so the job can't remember it, and this condition is unknown from then on."
                    )
                    place = places.memory_place(document, node, *keys)
                    yield document.problem("filtered-field", message, _FIX, *place, severity="warning")


def _in_memories(document: Document, rule: Rule, filters: list[Rule], definitions: Definitions) -> Iterator[Problem]:
    said = set()
    sources = {source for node in tree.find(rule.condition, tree.NotFrom) for source in node.sources}
    for read in reads_in(rewrite(rule.condition, _handed_on)):
        for memory, field, is_whole in _sources(read, document.scope, definitions, ()):
            for other in _filters_on(memory.steps, document.scope, filters):
                # A source loses nothing by a mask on a whole payload: the agent never saw those addresses either.
                edits = (each for each in other.edits if read.node not in sources or not _masks_everywhere(each))
                edit = next((edit for edit in edits if _spoils(edit, field, is_whole)), None)
                if edit and (other.id, memory.id, edit) not in said:
                    said.add((other.id, memory.id, edit))
                    message = (
                        f"The filter `{other.id}` {'masks' if edit.pattern else 'removes'} `{show_path(edit.field)}`,"
                        f" so `memory.{memory.id}` can't keep `{field}`. This is then unknown, and the rule fires."
                    )
                    yield places.problem_at(document, read.node, ("filtered-field", "warning", message, _FIX))


def _sources(
    read: Read, scope: Scope, definitions: Definitions, through: tuple[str, ...]
) -> Iterator[tuple[Memory, str, bool]]:
    """The fields of earlier calls that a read of a Memory depends on, and whether on all that is in them."""
    root, _, id = read.root.partition(".")
    document = definitions.visible(Recall(id), scope) if root == "memory" and id not in through else None
    if document is None or not isinstance(memory := document.content, Memory):
        return
    if isinstance(memory.each, FieldValues):
        yield memory, memory.each.field, True
    item = Call("_[_]", (memory.each, _FIRST)) if memory.each else _NULL
    needed = [memory.key] if memory.key else []
    # A loop over a Memory, or `in`, sees only its keys.
    if not memory.key or (read.keys[0] is not Each.ELEMENT if read.keys else read.use == "whole"):
        needed.append(_as_read(memory.value, read.keys[bool(memory.key) :], read.use))
    for expression in needed:
        with_item = rewrite(expression, lambda node: item if node == Name("item") else node)
        for inner in reads_in(rewrite(with_item, _handed_on)):
            yield from _sources(inner, memory.scope, definitions, (*through, id))
            if inner.root in AUTHOR_ROOTS:
                yield from ((memory, field, inner.use in ("whole", "members")) for field in _paths(inner))


def _handed_on(node: Expression) -> Expression:
    """The node, with a join or a flattening of lists replaced by a choice between its operands.

    Neither reads the lists' elements, so only what is read of the result counts.
    """
    if isinstance(node, Call) and node.function in ("+", "flatten"):
        return tree.IfElse(tree.Always(), node.arguments[0], node.arguments[-1])
    return node


def _as_read(value: Expression, keys: tuple[str | Each, ...], use: str) -> Expression:
    """An expression that reads of the value what the rule reads of the Memory."""
    for key in keys:
        value = tree.Select(value, key) if isinstance(key, str) else Call("_[_]", (value, _FIRST))
    return value if use in ("whole", "members") else Call("==", (value, _NULL))


def _paths(read: Read) -> set[str]:
    """The paths that a read may follow.

    A computed key may be a map's key, or a position in a list, which paths skip.
    """
    root = "output" if read.root == "payload" else read.root
    in_maps: list[Key] = [key if isinstance(key, str) else Wildcard.KEY for key in read.keys if key is not Each.ELEMENT]
    paths = {spell(root, tuple(in_maps)), spell(root, tuple(key for key in in_maps if isinstance(key, str)))}
    return {path for path in paths if len(path) <= limits.PATH_CHARACTERS}


def _filters_on(tools: tuple[str, ...], scope: Scope, filters: list[Rule]) -> Iterator[Rule]:
    for rule in filters:
        names = (*tools, *rule.tools, *([rule.tool] if rule.tool else []))
        if scope[: len(rule.scope)] == rule.scope[: len(scope)] and any(
            covers(rule, name) and (name in tools or matches_any(name, tools)) for name in names
        ):
            yield rule


def _masks_everywhere(edit: Edit) -> bool:
    return edit.pattern is not None and not parse_path(edit.field).keys


def _spoils(edit: Edit, field: str, is_whole: bool) -> bool:
    """Whether the filter hides the field.

    A mask on a whole payload seldom matches one, so it counts only for an address.
    """
    path, edited = parse_path(field), parse_path(edit.field)
    if edit.pattern is None:
        # A wildcard above the removed key may stand for any field at all, so only a named one counts.
        holders = [edited.keys[:at] for at, key in enumerate(edited.keys[:-1], 1) if type(key) is str]
        is_inside = bool(edited.keys and not path.keys) or any(_may_meet(keys, path.keys) for keys in holders)
        return _reaches(edit, field) or (is_whole and is_inside and _same_side(edit, field))
    if not is_whole or not path.keys:
        return False
    if edited.keys[-1:] == path.keys[-1:]:
        return _reaches(Edit(edit.field), field)
    is_address = "mail" in str(path.keys[-1]).lower() and searcher((edit.pattern,))(_ADDRESS)
    return bool(is_address) and (_reaches(Edit(edit.field), field) if edited.keys else _same_side(edit, field))


def _same_side(edit: Edit, field: str) -> bool:
    side, edited = parse_path(field).side, parse_path(edit.field).side
    return edited == side or (edited == "payload" and side != "context")


def _may_meet(one: tuple[Key, ...], other: tuple[Key, ...]) -> bool:
    return keys_within(one, other) or keys_within(other, one)


def _reaches(removal: Edit, field: str) -> bool:
    removed, keys = parse_path(removal.field).keys, parse_path(field).keys
    if not _same_side(removal, field):
        return False
    if keys_within(removed, keys):
        return True
    if not {key for key in removed if isinstance(key, str)} <= set(map(str, keys)):
        return False
    from rulesctl.engine.filters.edits import apply_edits

    payload: object = 1
    for key in reversed(keys):
        payload = {str(key): payload}
    return apply_edits(payload, [removal]) is not payload


CHECKS = (_filtered_facts,)
