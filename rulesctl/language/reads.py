"""What an expression reads: of the step, of the job's memories, and of the clock."""

import enum
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Literal, NamedTuple, assert_never

from rulesctl import limits
from rulesctl.language import expressions as tree
from rulesctl.language.constants import constant_of
from rulesctl.language.expressions import Earlier, Expression, Total, operands
from rulesctl.language.functions import FUNCTIONS
from rulesctl.language.functions.declaration import Use
from rulesctl.language.macros import MACROS
from rulesctl.language.paths import AUTHOR_ROOTS, CONVERSATION, ITEM, parse_path, spell


class Each(enum.Enum):
    ELEMENT = "element"  # what a loop's variable stands for: a list's element, or a map's key
    ENTRY = "entry"  # of a list or a map, by position or under a key that is worked out


class Read(NamedTuple):
    root: str  # a `Name`, or `memory.ID`
    keys: tuple[str | Each, ...]
    use: Use | Literal["keys"]  # `keys` is for what is looped over: a map's keys, or a list's length
    node: Expression  # where the last key is written


class _Origin(NamedTuple):
    """Where a value may have come from."""

    root: str
    keys: tuple[str | Each, ...]
    node: Expression
    lists: int = 0  # how many lists of the expression's own making it is inside


_Scope = dict[str, list[_Origin]]  # by loop variable
_MOST_ORIGINS = 256  # each `map(x, [x.a, x.b])` doubles them


@lru_cache(maxsize=65536)
def reads(expression: Expression) -> tuple[Read, ...]:
    """What the expression's CEL parts read. The `where` of an `earlier` is about another call, and is left out."""
    return reads_in(expression)


def reads_in(expression: Expression) -> tuple[Read, ...]:
    """As `reads`, but uncached, so that each read holds this very expression's own node."""
    tracer = _Tracer()
    tracer.use(tracer.origins(expression, {}), "whole")
    return tuple(tracer.found)


class _Tracer:
    def __init__(self) -> None:
        self.found: list[Read] = []

    def use(self, origins: Iterable[_Origin], use: Use | Literal["keys"]) -> None:
        for each in origins:
            how = use if not each.lists else "whole" if use in ("whole", "members") else "presence"
            self.found.append(Read(each.root, each.keys, how, each.node))

    def origins(self, node: Expression, scope: _Scope) -> list[_Origin]:
        """Records what the node reads itself, and returns the origins of the value that it
        hands to the node around it.
        """
        if len(found := self._origins(node, scope)) <= _MOST_ORIGINS:
            return found
        self.use(found, "whole")  # which covers whatever is done with them next
        return []

    def _origins(self, node: Expression, scope: _Scope) -> list[_Origin]:
        match node:
            case tree.Name(name):
                return [_Origin(name, (), node)]
            case tree.Recall(id):
                return [_Origin(f"memory.{id}", (), node)]
            case tree.Local(name):
                return scope.get(name, [])
            case tree.Named(_, body):
                return self.origins(body, {})
            case tree.Select(operand, field):
                return _inside(self.origins(operand, scope), field, node)
            case tree.Has(operand, field):
                origins = self.origins(operand, scope)
                self.use(origins if field is None else _inside(origins, field, node), "presence")
            case tree.IfElse(test, then, otherwise):
                self.use(self.origins(test, scope), "whole")
                return self.origins(then, scope) + self.origins(otherwise, scope)
            case tree.Call():
                return self._call(node, scope)
            case tree.Loop():
                return self._loop(node, scope)
            case tree.NotFrom(_, sources):
                for source in sources:
                    is_map = isinstance(source, tree.Recall) and source.keyed
                    self.use(self.origins(source, scope), "keys" if is_map else "whole")
            case Earlier() | Total() | tree.Leaf() | tree.FieldValues() | tree.Constant() | tree.ValueOf():
                pass
            case (
                tree.Always()
                | tree.AllOf()
                | tree.AnyOf()
                | tree.Not()
                | tree.Count()
                | tree.Computed()
                | tree.Required()
            ):
                for operand in operands(node):
                    self.use(self.origins(operand, scope), "whole")
            case _:
                assert_never(node)
        return []

    def _call(self, call: tree.Call, scope: _Scope) -> list[_Origin]:
        arguments = [self.origins(each, scope) for each in call.arguments]
        if call.function == "_[_]":
            self.use(arguments[1], "whole")
            key = constant_of(call.arguments[1])
            return _inside(arguments[0], key if type(key) is str else Each.ENTRY, call)
        if call.function == "[_]":
            return [each._replace(lists=each.lists + 1) for origins in arguments for each in origins]
        if call.function == "flatten" and len(arguments) == 1:  # its elements are the list's, or an inner list's
            lists = arguments[0] + _inside(arguments[0], Each.ELEMENT, call)
            self.use(lists, "keys")
            return lists
        uses = FUNCTIONS[call.function].uses
        if call.function in ("==", "!=") and any(constant_of(each) is None for each in call.arguments):
            uses = ("presence", "presence")
        for at, origins in enumerate(arguments):
            self.use(origins, uses[at] if at < len(uses) else "whole")
        return []

    def _loop(self, loop: tree.Loop, scope: _Scope) -> list[_Origin]:
        over, keeps = self.origins(loop.over, scope), MACROS[loop.macro].keeps
        self.use(over, "keys")
        elements = _inside(over, Each.ELEMENT, loop)
        bodies = [self.origins(body, scope | {loop.variable: elements}) for body in loop.bodies]
        kept = bodies.pop() if keeps == "results" else elements if keeps == "elements" else []
        self.use((each for origins in bodies for each in origins), "whole")
        self.use(kept, "presence")  # a missing one makes the whole list unknown
        return [each._replace(lists=each.lists + 1) for each in kept]


def _inside(origins: list[_Origin], key: str | Each, node: Expression) -> list[_Origin]:
    return [
        each._replace(lists=each.lists - 1) if each.lists else _Origin(each.root, (*each.keys, key), node)
        for each in origins
    ]


def path_of(read: Read) -> str:
    """The short forms' path to what is read, or to the nearest thing above it that one can name."""
    keys: tuple[str, ...] = ()
    for key in read.keys:
        if key is Each.ENTRY or (type(key) is str and len(spell(read.root, (*keys, key))) > limits.PATH_CHARACTERS):
            break
        keys += (key,) if type(key) is str else ()
    return spell(read.root, keys)


def own_fields(form: Expression) -> list[str]:
    """The paths that a short form itself names."""
    if isinstance(form, Earlier | Total):
        return [*form.same, *([form.of] if isinstance(form, Total) and form.of else [])]
    form = form.values if isinstance(form, tree.NotFrom) else form
    return [form.field] if isinstance(form, tree.Leaf | tree.Count | tree.FieldValues) else []


def _on_this_step(node: Expression) -> Iterator[Expression]:
    yield node
    for operand in () if isinstance(node, Earlier) else operands(node):
        yield from _on_this_step(operand)


def fields_of(condition: Expression) -> list[str]:
    """The paths that a condition reads in the step being checked."""
    if type(condition) is tree.Leaf:
        return [] if condition.field.startswith(CONVERSATION) else [condition.field]
    nodes = list(_on_this_step(condition))
    fields = [field for node in nodes for field in own_fields(node) if _is_of_the_step(field)]
    if any(type(node) is tree.Name for node in nodes):
        fields += [path_of(read) for read in reads(condition) if read.root in AUTHOR_ROOTS]
    return list(dict.fromkeys(fields))


def _is_of_the_step(field: str) -> bool:
    return not field.startswith((ITEM, CONVERSATION))


class _Needs(NamedTuple):
    """What an expression reads besides the step."""

    conversation: frozenset[str]
    looks_back: bool
    recalls: bool
    now: bool


@lru_cache(maxsize=1024)
def _needs(expression: Expression) -> _Needs:
    """What the expression needs, found in one walk. A walk for each question took a tenth of a hook's time."""
    nodes, parts = list(tree.walk(expression)), set()
    kinds, names = set(map(type, nodes)), {node.name for node in nodes if type(node) is tree.Name}
    for node in nodes:
        if "conversation" in names and isinstance(node, tree.Select | tree.Has):
            parts.update([str(node.field)] if node.operand == tree.Name("conversation") else [])
        for field in own_fields(node):
            if field.startswith(CONVERSATION):
                parts.add(str(parse_path(field).keys[0]))
    return _Needs(frozenset(parts), bool(kinds & {Earlier, Total}), tree.Recall in kinds, "now" in names)


def conversation_parts(expression: Expression) -> set[str]:
    """Which of `user`, `agent` and `lastUser` it reads."""
    return set(_needs(expression).conversation)


def sides_of(condition: Expression) -> set[str]:
    return {parse_path(field).side for field in fields_of(condition)}


def shared_totals(condition: Expression) -> list[Total]:
    """The totals to which other jobs add."""
    return [node for node in look_backs(condition) if isinstance(node, Total) and node.across != "job"]


def look_backs(condition: Expression) -> list[Earlier | Total]:
    """The short forms that look at earlier steps."""
    if not _needs(condition).looks_back:
        return []
    return [node for node in tree.walk(condition) if isinstance(node, Earlier | Total)]


def reads_past(condition: Expression) -> bool:
    """Whether the job's earlier steps can change its result."""
    needs = _needs(condition)
    return needs.looks_back or needs.recalls or bool(needs.conversation)


def is_timeless(condition: Expression) -> bool:
    """Whether the condition's result depends on the step alone, and not on the job's past or the time."""
    return not reads_past(condition) and not _needs(condition).now
