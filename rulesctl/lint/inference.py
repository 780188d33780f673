"""Works out what each part of an expression can be, and notes the parts that can't work."""

from collections.abc import Callable
from typing import assert_never

from rulesctl.language import expressions as tree
from rulesctl.language import numbers
from rulesctl.language.expressions import Expression
from rulesctl.language.macros import MACROS
from rulesctl.language.spelling import spell
from rulesctl.language.suggestions import did_you_mean, nearest
from rulesctl.language.values import read_constant
from rulesctl.lint.calls import can_be, result_of, shown, type_fault
from rulesctl.lint.catalogue import tool_names
from rulesctl.lint.places import Fault
from rulesctl.lint.possible import (
    ANY,
    Declared,
    Fixed,
    Made,
    Options,
    constants,
    describe,
    either,
    elements_of,
    is_keyed,
    key_names,
    members_of,
    size_of,
    types_of,
    under_key,
)
from rulesctl.source.expressions import UNREAD

_Loops = dict[str, Options]  # by loop variable
_BOOLEAN: Options = (Made("bool"),)
Outside = Callable[[tree.Name | tree.ValueOf | tree.Recall], Options]  # may raise Fault


class Inference:
    """Infers the values of one document's expressions, about one call. Each `let` is looked at once."""

    def __init__(self, outside: Outside) -> None:
        self._outside = outside
        self.faults: list[Fault] = []
        self.seen: dict[int, tuple[Expression, Options]] = {}  # by the node's id

    def of(self, node: Expression, loops: _Loops | None = None) -> Options:
        if id(node) not in self.seen:
            try:
                options = self._infer(node, loops or {})
            except Fault as fault:
                self.faults.append(fault)
                options = ANY
            self.seen[id(node)] = (node, options or ANY)
        return self.seen[id(node)][1]

    def truth(self, node: Expression, loops: _Loops | None = None) -> None:
        if "bool" not in types_of(options := self.of(node, loops)):
            message = f"{shown(node)} is {describe(options)}, and a condition must be true or false."
            fix = "Compare it with something. To ask whether a field is there, write `has(…)`."
            if constants(options) and "text" in types_of(options):
                fix = "Quotes inside the expression make text. Remove one pair."
            self.faults.append(type_fault(node, message, fix, options))

    def _infer(self, node: Expression, loops: _Loops) -> Options:
        match node:
            case tree.Constant(text):
                return ANY if node is UNREAD else (Fixed(read_constant(text)),)
            case tree.Name() | tree.ValueOf() | tree.Recall():
                return self._outside(node)
            case tree.Local(name):
                return loops[name]
            case tree.Named(_, body):
                return self.of(body)
            case tree.Select(operand, field):
                return _field(node, operand, self.of(operand, loops), field)
            case tree.Has(operand, field):
                container = self.of(operand, loops)
                if field is not None and not constants(container):
                    _field(node, operand, container, field)
            case tree.Call("_[_]", (operand, key)):
                return _entry(node, operand, self.of(operand, loops), self.of(key, loops))
            case tree.Call(_, arguments):
                return result_of(node, [self.of(each, loops) for each in arguments])
            case tree.IfElse(test, then, otherwise):
                self.truth(test, loops)
                return either([*self.of(then, loops), *self.of(otherwise, loops)])
            case tree.Loop():
                return self._loop(node, loops)
            case tree.AllOf() | tree.AnyOf() | tree.Not():
                for part in tree.operands(node):
                    self.truth(part, loops)
            case tree.NotFrom(_, sources):
                for source in sources:
                    self.of(source, loops)
            case tree.FieldValues(_, read_as):
                return (Made("list", (Made("text", made_by=read_as or ""),)),)
            case (
                tree.Always()
                | tree.Leaf()
                | tree.Count()
                | tree.Earlier()
                | tree.Total()
                | tree.Computed()
                | tree.Required()
            ):
                pass  # `reads` enters these, since it knows which call each part is about
            case _:
                assert_never(node)
        return _BOOLEAN

    def _loop(self, loop: tree.Loop, loops: _Loops) -> Options:
        over, macro = self.of(loop.over, loops), MACROS[loop.macro]
        members = members_of(over)
        if not members and not types_of(over) & {"list", "map"}:
            message = f"`{loop.macro}` needs a list or a map, and {shown(loop.over)} is {describe(over)}."
            self.faults.append(type_fault(loop, message, "Loop over a list, or compare the value itself.", over))
        inside = loops | {loop.variable: members or ANY}
        wanted = next(types for types in macro.bodies if len(types) == len(loop.bodies))
        for body, kind in zip(loop.bodies, wanted, strict=True):
            (self.truth if kind == "bool" else self.of)(body, inside)
        held = self.of(loop.bodies[-1]) if macro.keeps == "results" else members
        return (Made(macro.result, held or None, size=size_of(over)) if macro.keeps else Made(macro.result),)


def _field(at: Expression, operand: Expression, container: Options, key: str) -> Options:
    if isinstance(operand, tree.Recall) and key in key_names(under_key(container, None)) and is_keyed(container):
        message = f"{shown(operand)} has an entry for each key, and `{key[:80]}` is a field of an entry."
        raise Fault(at, ("unknown-entry", "error", message, f"Write `{spell(operand)}[key].{key[:80]}`."))
    if found := under_key(container, key):
        return found
    if "map" not in types_of(container):
        message = f"{shown(operand)} is {describe(container)}, which has no field `{key[:80]}`."
        fix = "Remove the field."
        if "list" in types_of(container):
            fix = f"Go through its elements, as in `.exists(x, x.{key[:80]} == …)`, or pick one with `[0]`."
        if key in ("length", "size", "count"):
            fix = f"Write `size({spell(operand)[:80]})`."
        raise type_fault(at, message, fix, container)
    names, tools = key_names(container), [each.tool for each in container if isinstance(each, Declared)]
    close = nearest(key, names)
    fix = (
        f"Write `{close}` for `{key[:80]}`."
        if close
        else f"The {'fields' if tools else 'keys'} there are: {', '.join(names[:20]) or 'none'}."
    )
    if not tools:
        raise Fault(
            at, ("unknown-entry", "error", f"{shown(operand)} has no key `{key[:80]}`{did_you_mean(close)}", fix)
        )
    message = f"`{key[:80]}` is not a field of {shown(operand)} in {tool_names(tools)}{did_you_mean(close)}"
    raise Fault(at, ("unknown-field", "error", message, f"{fix} If the tool has changed, update the Tools document."))


def _entry(call: tree.Call, operand: Expression, container: Options, key: Options) -> Options:
    keys, is_number = constants(key), can_be(key, "number")
    if not types_of(key) & {"text", "number"}:
        message = f"A key is text or a number, and {shown(call.arguments[1])} is {describe(key)}."
        raise type_fault(call.arguments[1], message, "Use one of its fields, or `string(…)`.", key)
    if len(keys) == 1 and not is_number:
        return _field(call.arguments[1], operand, container, keys[0])
    if len(keys) == 1 and constants(container):
        return result_of(call, [container, key])
    if (
        len(keys) == 1
        and "number" in types_of(key)
        and numbers.exact(keys[0]) < 0
        and types_of(container) <= {"list", "null"}
    ):
        fix = "For the last element, write `list[size(list) - 1]`."
        raise Fault(call, ("always-unknown", "error", f"{shown(call)} has no value: positions start at 0.", fix))
    found = either([*under_key(container, None), *(elements_of(container) if is_number else ())])
    if not found and not constants(container):
        message = f"{shown(operand)} is {describe(container)}, and can't be looked up by {describe(key)}."
        raise type_fault(call, message, "A list takes a position, and a map a key.", container, key)
    return found
