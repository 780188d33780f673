"""Sources of `notFrom` that the agent can fill itself, and so make any value look known."""

from collections.abc import Iterator
from typing import NamedTuple

from rulesctl.language import expressions as tree
from rulesctl.language.expressions import Expression, Name, NotFrom, Recall, Select
from rulesctl.language.paths import parse_path
from rulesctl.language.spelling import spell
from rulesctl.lint import places
from rulesctl.lint.definitions import Definitions
from rulesctl.model.definitions import Memory
from rulesctl.model.rules import Scope
from rulesctl.source.problems import Problem
from rulesctl.source.workspace import Workspace

_FIX = "Use the user's words, a Value, or a field of a tool's output that the agent does not write."
_REPLIES = Select(Name("conversation"), "agent")


class _Setting(NamedTuple):
    """Where an expression stands."""

    scope: Scope
    own: frozenset[Expression]  # the names and loop variables that stand for what the agent wrote
    through: tuple[str, ...] = ()  # the Memories on the way here


class _Tracer:
    def __init__(self, definitions: Definitions) -> None:
        self._definitions = definitions
        self._kept: dict[tuple[int, bool], bool] = {}

    def is_own(self, node: Expression, setting: _Setting) -> bool:
        """Whether the value may be made of what the agent wrote.

        What only chooses a value, as a key does, does not count.
        """
        match node:
            case Select(Recall() as memory) | tree.Call("_[_]", (Recall() as memory, _)):
                return self._keeps_own(memory, setting, values=True)
            case Recall():
                return self._keeps_own(node, setting, values=False)
            case tree.FieldValues(field):
                return Name(parse_path(field).root) in setting.own or field.startswith(spell(_REPLIES))  # type: ignore[arg-type]
            case tree.Call("_[_]", (operand, _)) | tree.Loop("filter", operand):
                return self.is_own(operand, setting)
            case tree.IfElse(_, then, otherwise):
                return self.is_own(then, setting) or self.is_own(otherwise, setting)
            case tree.Loop(_, over, variable, bodies):
                item = {tree.Local(variable)}
                own = setting.own | item if self.is_own(over, setting) else setting.own - item
                return self.is_own(bodies[-1], setting._replace(own=own))
        return node in (_REPLIES, *setting.own) or any(self.is_own(each, setting) for each in tree.operands(node))

    def _keeps_own(self, node: Recall, setting: _Setting, values: bool) -> bool:
        """Whether a Memory may keep what the agent wrote.

        As a source, one with keys offers those and not its values.
        """
        document = self._definitions.visible(node, setting.scope)
        if document is None or node.id in setting.through or not isinstance(memory := document.content, Memory):
            return False
        if (key := (id(document), values)) not in self._kept:
            names = {"user": [], "agent": [Name("input"), Name("payload")], None: [Name("input")]}[memory.speaker]
            inner = _Setting(memory.scope, frozenset(names), (*setting.through, node.id))
            if memory.each and self.is_own(memory.each, inner):
                inner = inner._replace(own=inner.own | {Name("item")})
            self._kept[key] = self.is_own(memory.value if values or not memory.key else memory.key, inner)
        return self._kept[key]


def _own_sources(workspace: Workspace) -> Iterator[tuple[str, Problem]]:
    tracer = _Tracer(Definitions(workspace))
    for document in workspace.documents:
        if not document.expressions or not (rule := document.rule):
            continue
        for search in tree.find(rule.condition, NotFrom):
            # An output may well be held to its own call's input, and a user's message is the user's.
            is_exempt = rule.speaker == "user" or parse_path(search.values.field).side == "output"
            names = [] if is_exempt else [Name("input"), *[Name("payload")] * ("before" in rule.phases)]
            for source in search.sources:
                if tracer.is_own(source, _Setting(document.scope, frozenset(names))):
                    message = f"`{spell(source)[:80]}` holds what the agent wrote, so it can vouch for any value."
                    yield document.path, places.problem_at(document, source, ("own-source", "warning", message, _FIX))


CHECKS = (_own_sources,)
