"""The Values and Memories that expressions name, and the checks on them as a whole."""

from collections.abc import Iterator
from functools import cached_property

from rulesctl.language.expressions import AllOf, Computed, Expression, FieldValues, Named, Recall, ValueOf, find
from rulesctl.language.suggestions import did_you_mean, nearest
from rulesctl.lint.places import Fault
from rulesctl.model.definitions import Memory, Value
from rulesctl.model.linking import Linker
from rulesctl.model.rulebook import scope_name
from rulesctl.model.rules import Rule, Scope
from rulesctl.source.document import Document
from rulesctl.source.problems import Problem
from rulesctl.source.workspace import Workspace

_PREFIX = {"Value": "values", "Memory": "memory"}


def _name_of(node: ValueOf | Recall) -> str:
    return f"{'values' if isinstance(node, ValueOf) else 'memory'}.{node.id}"


class Definitions:
    def __init__(self, workspace: Workspace) -> None:
        self.documents = [each for each in workspace.documents if each.kind in _PREFIX]
        # Those that could not be read are here too, so that their uses are not reported as well.
        self._by_name: dict[str, list[Document]] = {}
        for each in self.documents:
            self._by_name.setdefault(f"{_PREFIX[each.kind]}.{each.data.get('id')}", []).append(each)

    @cached_property
    def _linker(self) -> Linker:
        contents = [each.content for each in self.documents]
        return Linker([each for each in contents if isinstance(each, Value)], ())

    def with_values(self, expression: Expression, scope: Scope) -> Expression:
        """The expression with each Value's data in the place of its name."""
        if not find(expression, ValueOf, Computed):
            return expression
        return self._linker.link_expression(expression, scope)

    def visible(self, node: ValueOf | Recall, scope: Scope) -> Document | None:
        return next((each for each in self._by_name.get(_name_of(node), ()) if _sees(scope, each)), None)

    def unknown(self, node: ValueOf | Recall, scope: Scope) -> Fault:
        name, kind = _name_of(node), "Value" if isinstance(node, ValueOf) else "Memory"
        if name in self._by_name:
            home = self._by_name[name][0]
            message = f"`{name}` belongs to {scope_name(home.scope)}, and can't be seen from {scope_name(scope)}."
            return Fault(node, ("unknown-name", "error", message, f"Move it from {home.path} to a folder above both."))
        names = [each for each, homes in self._by_name.items() if _sees(scope, homes[0])]
        ids = {each.partition(".")[2]: each for each in sorted(names, key=lambda each: each[0] == name[0])}
        close = ids.get(nearest(node.id, ids) or "")
        message = f"No {kind} has the id `{node.id[:80]}`" + did_you_mean(close)
        fix = f"Write `{close}`, or add" if close else "Add"
        return Fault(node, ("unknown-name", "error", message, f"{fix} a `kind: {kind}` with this id."))


def _sees(scope: Scope, document: Document) -> bool:
    return scope[: len(document.scope)] == document.scope


def as_rule(memory: Memory) -> Rule:
    """A rule on the same calls, so that a Memory's tools and short forms get a rule's checks."""
    condition = AllOf((memory.only_if, memory.each)) if isinstance(memory.each, FieldValues) else memory.only_if
    return Rule(
        memory.id, memory.name, ("after",), condition, scope=memory.scope, tools=memory.tools, speaker=memory.speaker
    )


def used_expressions(document: Document) -> list[Expression]:
    """The document's expressions apart from its `let`s. Each has the `let`s that it uses inside it."""
    return [each.expression for each in document.expressions if each.at[0] != "let"]


def unused_lets(document: Document) -> list[str]:
    if "let" not in document.data:
        return []
    used = {node.name for each in used_expressions(document) for node in find(each, Named)}
    return [name for name in document.data.get("let", ()) if name not in used]


def _unused(workspace: Workspace) -> Iterator[tuple[str, Problem]]:
    """Reports unused Values and Memories. A file that could not be read may be the very thing that uses one."""
    written = [each for each in workspace.documents if each.expressions]
    for document in written:
        for name in () if document.problems else unused_lets(document):
            fix = f"Use it, as in `{{expr: {name[:80]}}}`, or remove it."
            problem = document.problem("unused", f"Nothing uses `{name[:80]}`.", fix, "let", name, severity="warning")
            yield document.path, problem._replace(on_key=True)
    definitions = Definitions(workspace)
    if not definitions.documents or not all(file.sound for file in workspace.files):
        return
    uses = [
        (document, node)
        for document in written
        for each in document.expressions
        for node in find(each.expression, ValueOf) + find(each.expression, Recall)
    ]
    used = {_name_of(node) for document, node in uses if definitions.visible(node, document.scope) is not document}
    unknown = {node.id for document, node in uses if definitions.visible(node, document.scope) is None}
    for document in definitions.documents:
        name = f"{_PREFIX[document.kind]}.{document.data['id']}"
        if name not in used and not nearest(document.data["id"], unknown):
            fix = f"Write `{name}` in an expression, or remove this {document.kind}."
            yield document.path, document.problem("unused", f"Nothing uses `{name}`.", fix, "id", severity="warning")


CHECKS = (_unused,)
