"""CEL expressions in a formula."""

import math
from collections.abc import Callable, Iterable
from itertools import product
from typing import Any

from msgspec.structs import replace

from rulesctl.analysis.demands import Demand
from rulesctl.analysis.formula import FALSE, NEAT, ORDINARY, TRUE, Formula, Term, Truth, all_of, any_of, negated
from rulesctl.analysis.operations import Operations
from rulesctl.analysis.quantifiers import Group
from rulesctl.analysis.terms import (
    ALL_TYPES,
    JSON_TYPES,
    SCALARS,
    SUNDAY,
    Case,
    Symbol,
    Value,
    as_truth,
    as_value,
    constant,
    when,
)
from rulesctl.analysis.texts import Text
from rulesctl.language import expressions as tree
from rulesctl.language.constants import SmallBudget, constant_of
from rulesctl.language.expressions import Call, Expression, Local, Loop, Name, Select
from rulesctl.language.functions import FUNCTIONS
from rulesctl.language.macros import MACROS
from rulesctl.language.markers import ABSENT
from rulesctl.language.values import Type, Unknown, write_constant

_MOST_CASES = 2_000  # for the arguments of one call together
_MOST_UNROLLED = 100  # elements of a constant list, for which a loop is written out
_MOST_FILTERS = 4  # of one list, whose sizes are compared
_NAME_TYPES: dict[str, tuple[Type, ...]] = {"tool": ("text",), "now": ("time",)}
_WHOLE_RANGES = {"size": None, "getHours": 23, "getDayOfWeek": 6, "getMonth": 11, "getDate": 31, "getMinutes": 59}


def normal(node: Expression) -> Expression:
    """The node in a normal form, so that expressions which mean the same become one symbol."""
    match node:
        case tree.Named(_, body):
            return body
        case Call("!=", arguments):
            return tree.Not(normal(Call("==", arguments)))
        case Call("==" | "*" as name, arguments):
            return Call(name, tuple(sorted(arguments, key=repr)))
        case Call(">" | ">=" as name, arguments):
            return Call(name.replace(">", "<"), arguments[::-1])
        case Loop("all" | "exists", over, variable, (body,)) if type(elements := constant_of(over)) is list:
            has_loop = bool(tree.find(body, Loop))
            if (
                0 < len(elements) <= _MOST_UNROLLED
                and not has_loop
                and all(type(each) in (str, int) for each in elements)
            ):
                parts = tuple(_with_constant(body, variable, each) for each in elements)
                return tree.AllOf(parts) if node.macro == "all" else tree.AnyOf(parts)
    return node


def _with_constant(body: Expression, variable: str, value: str | int) -> Expression:
    given = tree.Constant(write_constant(value))
    return tree.rewrite(body, lambda node: given if node == Local(variable) else normal(node))


def with_element(loop: Loop, body: Expression, element: Local) -> Expression:
    """The loop's body with `element` for its variable. An inner loop with the same variable is renamed too."""

    def renamed(node: Expression) -> Expression:
        if isinstance(node, Loop) and node.variable == loop.variable:
            return replace(node, variable=element.name)
        return element if node == Local(loop.variable) else node

    return tree.rewrite(body, renamed)


class Expressions:
    def __init__(
        self,
        formula: Formula,
        texts: list[Text],
        groups: dict[Any, Group],
        meets: Callable[[Demand], Term],
        tool: str | None,
    ) -> None:
        self._formula, self._texts, self._groups, self._meets, self._tool = formula, texts, groups, meets, tool
        self.operations = Operations(formula)
        self.symbols: dict[Expression, Symbol] = {}
        self.absent: dict[Expression, Term] = {}  # for each field that `has` asks about: it is missing, or null
        self._values: dict[Expression, Value] = {}
        self.counted: dict[Loop, Symbol] = {}  # each filter whose size is taken, and that size
        self._elements = 0

    def value(self, node: Expression) -> Value:
        if node not in self._values:
            self._values[node] = self._merged(self._value(node))
        return self._values[node]

    def _merged(self, value: Value) -> Value:
        """The value with all its computed scalars of one type merged into one case, so that cases do not multiply."""
        kept = [each for each in value if each.symbol or each.type not in SCALARS or len(value) == 1]
        for kind in SCALARS if len(value) > 1 else ():
            if alike := [each for each in value if each.type == kind and not each.symbol]:
                term = alike[0].term
                for each in alike[1:]:
                    term = f"(ite {each.guard} {each.term} {term})"
                kept.append(Case(any_of(*(each.guard for each in alike)), kind, term))
        name = self._formula.named
        return [
            each._replace(
                guard=name(each.guard), term=name(each.term, "Real") if each.constant is ABSENT else each.term
            )
            for each in kept
        ]

    def _value(self, node: Expression) -> Value:
        if (known := constant_of(node)) is not ABSENT:
            return [constant(known)]
        match node:
            case Name("tool") if self._tool:
                return [constant(self._tool)]
            case tree.AllOf() | tree.AnyOf() | tree.Not() | Loop("all" | "exists"):
                return as_value(self._truth(node))
            case tree.IfElse(test, then, otherwise):
                truth = self._truth(test)
                return when(truth.true, self.value(then)) + when(truth.false, self.value(otherwise))
            case Select(operand, field):
                return self._field(node, self.value(operand), field)
            case tree.Has(operand, str(field)):
                return as_value(self._has(operand, field))
            case tree.Has(operand, None):
                written = as_truth(self.symbol(node, ["bool"]).cases())
                self._formula.require(written.true, self.is_known(operand))
                return as_value(written)
            case Call():
                return self._call(node)
            case Loop(macro):
                return self.symbol(node, [MACROS[macro].result]).cases()
        return self.symbol(node).cases()

    def is_known(self, node: Expression) -> Term:
        return any_of(*(each.guard for each in self.value(node)))

    def is_a(self, node: Expression, *kinds: Type) -> Term:
        return any_of(*(each.guard for each in self.value(node) if each.type in kinds))

    def _truth(self, node: Expression) -> Truth:
        for truth in (True, False):
            self._meets(Demand(node, truth, False))
        return Truth(self._meets(Demand(node, True, True)), self._meets(Demand(node, False, True)))

    def symbol(self, node: Expression, types: Iterable[Type] = ()) -> Symbol:
        if node not in self.symbols:
            root = node
            while isinstance(root, Select):
                root = root.operand
            own = _NAME_TYPES.get(root.name, JSON_TYPES) if isinstance(root, Name) else ALL_TYPES
            symbol = self.symbols[node] = Symbol(self._formula, self._texts, types or own)
            if node == Name("now"):
                self._formula.wish(NEAT, f"(= {symbol.number} {constant(SUNDAY).term})")
            if isinstance(node, Name) and node.name != "now":
                self._formula.wish(ORDINARY, symbol.is_a("text" if node.name == "tool" else "map"))
                self._formula.require(symbol.known if node.name == "tool" else TRUE)
        return self.symbols[node]

    def _field(self, node: Expression, container: Value, field: str) -> Value:
        tables = [each for each in container if type(each.constant) is dict]
        found = [constant(each.constant[field], each.guard) for each in tables if field in each.constant]
        others = any_of(*(each.guard for each in container if each.type in ("map", "text") and each not in tables))
        if others == FALSE:
            return found
        symbol = self.symbol(node)
        self._formula.require(others, symbol.known)
        self._formula.wish(ORDINARY, negated(any_of(*(each.guard for each in container if each.type == "text"))))
        return found + symbol.cases()

    def _has(self, operand: Expression, field: str) -> Truth:
        node = Select(operand, field)
        known, is_null = self.is_known(node), self.is_a(node, "null")
        missing = self._formula.variable(key=("missing", node))
        self._formula.require(all_of(self.is_known(operand), negated(known)), missing)
        self._formula.wish(ORDINARY, any_of(known, missing))
        self.absent[node] = any_of(is_null, missing)
        return Truth(all_of(known, negated(is_null)), self.absent[node])

    def _call(self, call: Call) -> Value:
        function, arguments = FUNCTIONS[call.function], list(map(self.value, call.arguments))
        results = list(dict.fromkeys(each.result for each in function.overloads))
        found: Value = []
        opaque = [all_of(*map(self.is_known, call.arguments))]
        if math.prod(map(len, arguments)) <= _MOST_CASES and arguments:
            opaque = []
            for cases in product(*arguments):
                guard = all_of(*(each.guard for each in cases))
                if (result := self._apply(call.function, [each._replace(guard=TRUE) for each in cases])) is None:
                    opaque.append(guard)
                else:
                    found += when(guard, result)
        if not opaque:
            return found
        symbol = self.symbol(call, ALL_TYPES if "any" in results else results)
        self._formula.require(any_of(*opaque), symbol.known)
        self._describe(call, symbol)
        if found:  # a witness should take the cases that are understood
            self._formula.wishes.remove((ORDINARY, symbol.known))
            self._formula.wish(ORDINARY, negated(any_of(*opaque)))
        return found + symbol.cases()

    def _apply(self, name: str, cases: list[Case]) -> Value | None:
        function = FUNCTIONS[name]
        if all(each.constant is not ABSENT for each in cases):
            given = [each.constant for each in cases]
            try:
                return [constant(function.call(SmallBudget(), *([given] if function.gathers else given)))]
            except Unknown:
                return []
            except OverflowError:
                return None
        types: tuple[Type, ...] = tuple("number" if each.type == "any" else each.type for each in cases)
        if not function.gathers and not function.fitting(types):
            return []
        return self.operations.apply(name, cases)

    def _describe(self, call: Call, result: Symbol) -> None:
        """Adds to the formula the little that is known about the results of some opaque functions."""
        require, argument = self._formula.require, call.arguments[0] if call.arguments else call
        if call.function in _WHOLE_RANGES:
            most = _WHOLE_RANGES[call.function]
            within = all_of(
                f"(is_int {result.number})",
                f"(>= {result.number} 0.0)",
                f"(<= {result.number} {most}.0)" if most else TRUE,
            )
            require(within, all_of(result.known, negated(self.is_a(argument, "duration"))))
        if call.function == "size":
            require(result.known, self.is_a(argument, "text", "list"))
            if isinstance(argument, Loop) and argument.macro == "filter":
                self._count(argument, result)
        if call.function in ("lowerAscii", "upperAscii", "trim"):
            require(result.known, self.is_a(argument, "text"))
        if call.function == "double" and (text := self.symbols.get(argument)):
            require(all_of(result.known, f"(= {result.number} {text.number})"), text.as_number())

    def _elements_of(self, over: Expression) -> tuple[Group, Term]:
        """What a loop goes over, and whether all of that is known."""
        whole = self._formula.variable(key=("all are known", over))
        if (key := ("elements", over)) not in self._groups:
            group = self._groups[key] = Group(self._formula, self._element)
            self._formula.require(self.is_a(over, "list", "map", "text"), any_of(whole, group.has_any))
            self._formula.require(whole, self.is_a(over, "list"))
            self._formula.wish(ORDINARY, self.is_a(over, "list"))
        return self._groups[key], whole

    def _element(self, exists: Term) -> Local:
        self._elements += 1
        self._formula.wish(NEAT, negated(exists))
        return Local(f"#{self._elements}")

    def loop(self, demand: Demand) -> Term:
        """What follows from a demand on `all` or `exists`."""
        loop, truth, strict = demand
        group, whole = self._elements_of(loop.over)

        def test(element: Local) -> Term:
            return self._meets(Demand(with_element(loop, loop.bodies[0], element), truth, strict))

        if (loop.macro == "exists") == truth:
            return any_of(group.some(test), FALSE if strict else negated(whole))
        return all_of(group.every(test), whole if strict else TRUE)

    def keeps(self, loop: Loop, element: Local) -> Truth:
        return self._truth(with_element(loop, loop.bodies[0], element))

    def _count(self, loop: Loop, size: Symbol) -> None:
        """Ties the size of a filtered list to its elements, and to the sizes of other filters of that list."""
        require, (group, whole) = self._formula.require, self._elements_of(loop.over)

        def is_judged(element: Local) -> Term:
            return any_of((truth := self.keeps(loop, element)).true, truth.false)

        def keeps_more(one: Loop, other: Loop) -> Term:
            return group.some(lambda each: all_of(self.keeps(one, each).true, self.keeps(other, each).false))

        require(all_of(whole, group.every(is_judged)), size.known)
        require(any_of(size.known, negated(whole), group.some(lambda each: negated(is_judged(each)))))
        some, none = (
            group.some(lambda each: self.keeps(loop, each).true),
            group.every(lambda each: self.keeps(loop, each).false),
        )
        require(f"(ite (> {size.number} 0.0) {some} {none})", size.known)
        for other, its in [each for each in self.counted.items() if each[0].over == loop.over][:_MOST_FILTERS]:
            both = all_of(size.known, its.known)
            require(keeps_more(loop, other), all_of(both, f"(> {size.number} {its.number})"))
            require(keeps_more(other, loop), all_of(both, f"(< {size.number} {its.number})"))
        self.counted[loop] = size
