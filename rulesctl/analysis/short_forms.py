"""Comparisons of a step's own fields in a formula: leaves and counts, as `engine.short_forms` tests them."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import permutations
from typing import Any, NamedTuple

from rulesctl.analysis.demands import Demand
from rulesctl.analysis.expressions import Expressions
from rulesctl.analysis.formula import (
    FALSE,
    ORDINARY,
    PLAIN,
    TRUE,
    Formula,
    Term,
    Truth,
    all_of,
    any_of,
    negated,
    numeral,
)
from rulesctl.analysis.quantifiers import Group
from rulesctl.analysis.reach import keys_within
from rulesctl.analysis.terms import Symbol
from rulesctl.analysis.texts import Text
from rulesctl.language import numbers
from rulesctl.language.comparisons import OPPOSITE_OF
from rulesctl.language.expressions import Always, Call, Condition, Expression, Leaf, Name, Select
from rulesctl.language.paths import AUTHOR_ROOTS, RESULT, Path, Wildcard, parse_path

Entails = Callable[[Condition, Condition, bool], bool]
ORDERS = {"greaterThan": ">", "greaterThanOrEqual": ">=", "lessThan": "<", "lessThanOrEqual": "<="}
MOST_RELATED = 12  # different `where`s, earlier calls or rounded numbers that are compared two by two


class Subject(NamedTuple):
    """What leaves compare: the values of one path, read in one way."""

    path: Path
    reading: str
    read_as: str | None = None


class Item(NamedTuple):
    """One value of a field. JSON text comes with one of the values that it holds: see `engine.two_ways`."""

    readable: Term
    content: Any  # a Text, or the term of a number or a truth
    is_json: Term = FALSE
    is_whole: Term = FALSE
    held: "Item | None" = None


def subject_of(leaf: Leaf) -> Subject:
    reading = "empty" if leaf.operator in ("isEmpty", "isNotEmpty") else leaf.kind
    return Subject(parse_path(leaf.field), reading, leaf.read_as)


def as_expression(path: Path) -> Expression | None:
    """The expression that names the same field, if there is one."""
    if path.root not in AUTHOR_ROOTS or path.deep or path.rows or any(type(key) is not str for key in path.keys):
        return None
    node: Expression = Name(path.root)  # type: ignore[arg-type]
    for key in path.keys:
        node = Select(node, str(key))
    return node


def compared(operator: str, number: Term, bounds: Sequence[Term]) -> Term:
    return any_of(*(f"({ORDERS.get(operator, '=')} {number} {each})" for each in bounds))


def in_range(operator: str, low: Term, high: Term, bounds: Sequence[Term], whole: bool) -> Truth:
    """The result of comparing a number that is only known to lie in a range: see `holds_between`."""
    ends = [compared(operator, each, bounds) for each in (low, high)]
    if operator in ORDERS:
        return Truth(all_of(*ends), negated(any_of(*ends)))
    inside = [all_of(f"(<= {low} {each} {high})", f"(is_int {each})" if whole else TRUE) for each in bounds]
    listed = " ".join(f"(ite {each} 1.0 0.0)" for each in inside)
    covered = f"(= (+ 0.0 0.0 {listed}) (+ (- {high} {low}) 1.0))" if whole else f"(= {low} {high})"
    truth = Truth(all_of(*ends, covered), negated(any_of(*inside)))
    return truth.opposite() if operator in OPPOSITE_OF else truth


def quantified(group: Group, demand: Demand, test: Callable[[Any], Truth]) -> Term:
    """What follows from a demand on a short form. With no values it is false, whatever its quantifier."""
    form, truth, strict = demand

    def meets(value: Any) -> Term:
        return test(value).meets(truth, strict)

    if form.quantifier == "any":
        return group.some(meets) if truth else group.every(meets)
    if truth:
        return all_of(group.some(meets), group.every(meets))
    return any_of(negated(group.has_any), group.some(meets))


class ShortForms:
    def __init__(
        self,
        formula: Formula,
        texts: list[Text],
        groups: dict[Any, Group],
        expressions: Expressions,
        fields: set[Expression],
    ) -> None:
        """`fields` are those that the question's expressions name."""
        self._formula, self._texts, self._groups = formula, texts, groups
        self._expressions, self._fields = expressions, fields
        self._wheres: dict[Path, dict[Condition, None]] = {}
        self._rounded: dict[Term, Term] = {}
        self._floats: dict[Term, Term] = {}  # each number that is a float already, and when
        self.single: dict[Subject, Term] = {}  # where an expression sees the field's one value

    def bounds(self, values: Sequence[Any]) -> list[Term]:
        found = dict.fromkeys((numeral(numbers.exact(each)) for each in values), TRUE)
        self._floats |= found
        return list(found)

    def rounded(self, exact: Term) -> Term:
        """The float nearest to an exact number. A short form compares a spelt or computed number as that float."""
        if exact not in self._rounded:
            self._rounded[exact] = self._formula.variable("Real")
            self._formula.wish(ORDINARY, f"(= {exact} {self._rounded[exact]})")
        return self._rounded[exact]

    def leaf(self, demand: Demand, bounds: Sequence[Term] | None = None) -> Term:
        """The term for a demand on a leaf. If the leaf computes its values, `bounds` stand in for them."""
        leaf = demand.condition
        subject = subject_of(leaf)
        bounds = self.bounds(leaf.values) if bounds is None and subject.reading == "number" else bounds
        return quantified(self.values_of(subject), demand, partial(self._test, leaf, subject.reading, bounds or ()))

    def values_of(self, subject: Subject) -> Group:
        if subject not in self._groups:
            group = self._groups[subject] = Group(self._formula, partial(self._item, subject, None))
            if subject.reading == "empty" and not subject.path.deep:  # an absent field is one empty value
                self._formula.require(group.some(lambda item: TRUE))
            node = as_expression(subject.path)
            if node in self._fields and isinstance(node, Select):
                self._link(subject, group, node)
        return self._groups[subject]

    def _link(self, subject: Subject, group: Group, node: Select) -> None:
        """Ties a leaf's values to an expression on the same field: where that finds a value of
        the leaf's type, it is the only one.
        """
        self._expressions.value(node)
        if not (symbol := self._expressions.symbols.get(node)) or subject.read_as:
            return
        single = {
            "number": lambda: any_of(symbol.is_a("number"), symbol.as_number()),
            "word": lambda: symbol.is_a("text"),
            "boolean": lambda: symbol.is_a("bool"),
            "empty": lambda: any_of(
                symbol.is_a("text"), symbol.is_a("number"), symbol.is_a("bool"), symbol.is_a("null")
            ),
        }[subject.reading]()
        self.single[subject] = single
        group.is_single(single, partial(self._item, subject, symbol))

    def _item(self, subject: Subject, symbol: Symbol | None, exists: Term, is_held: bool = False) -> Item:
        formula, reading = self._formula, subject.reading
        readable = TRUE if symbol else formula.variable()
        formula.wish(ORDINARY, readable)
        content: Any
        if symbol:
            content = self._content(symbol, reading)
        elif reading == "word":
            content = Text(formula, self._texts, all_of(exists, readable))
        else:
            content = formula.variable("Real" if reading == "number" else "Bool")
        if is_held or subject.path.deep or reading not in ("word", "empty"):
            return Item(readable, content)
        is_json = formula.variable()
        formula.wish(PLAIN, negated(is_json))
        if reading == "empty":
            formula.require(all_of(negated(content), symbol.is_a("text") if symbol else TRUE), all_of(exists, is_json))
        elif not subject.read_as:
            formula.require(content.has("has", "[{"), all_of(exists, readable, is_json))
        held = self._item(subject, None, all_of(exists, is_json), is_held=True)
        is_whole = TRUE if reading == "empty" or subject.read_as else formula.variable()  # `as` enters no quoted JSON
        return Item(readable, content, is_json, is_whole, held)

    def _content(self, symbol: Symbol, reading: str) -> Any:
        if reading == "number":
            self._floats[symbol.number] = symbol.is_a("number")
            return f"(ite {symbol.is_a('number')} {symbol.number} {self.rounded(symbol.number)})"
        if reading == "empty":
            return any_of(symbol.is_a("null"), all_of(symbol.is_a("text"), symbol.text.has("equals", [""])))
        return symbol.text if reading == "word" else f"(= {symbol.number} 1.0)"

    def _test(self, leaf: Leaf, reading: str, bounds: Sequence[Term], item: Item) -> Truth:
        operator = OPPOSITE_OF.get(leaf.operator, leaf.operator)
        if reading == "word":
            own: Truth = item.content.compared(operator, leaf.values)
        elif reading == "number":
            own = Truth(compared(operator, item.content, bounds))
        else:
            wanted = leaf.values if reading == "boolean" else [True]
            own = Truth(any_of(*(item.content if each else negated(item.content) for each in wanted)))
        own = (own.opposite() if leaf.operator in OPPOSITE_OF else own).given(item.readable)
        if item.held is None:
            return own
        held, decisive = self._test(leaf, reading, bounds, item.held), leaf.quantifier == "any"
        seeks_one = decisive != (leaf.operator in OPPOSITE_OF)

        def gives(truth: bool) -> Term:
            text_decides = (TRUE if truth is decisive else FALSE) if seeks_one else negated(item.is_whole)
            return all_of(own.meets(truth, True), any_of(negated(item.is_json), text_decides, held.meets(truth, True)))

        return Truth(gives(True), gives(False))

    def count(self, demand: Demand, bounds: Sequence[Term] | None = None) -> Term:
        count = demand.condition
        path, where = parse_path(count.field), count.where or Always()
        if (key := ("arrays", path)) not in self._groups:
            group = self._groups[key] = Group(self._formula, lambda exists: self._formula.variable())
            if (node := as_expression(path)) in self._fields and node:
                group.is_single(self._expressions.is_a(node, "list"), partial(self._sized, node))
            self._formula.require(group.some(lambda array: TRUE))  # an absent field counts as 0
        self._wheres.setdefault(path, {Always(): None})[where] = None
        given = self.bounds(count.values) if bounds is None else bounds

        def test(readable: Term) -> Truth:
            return in_range(count.operator, *self._range(readable, where), given, whole=True).given(readable)

        return quantified(self._groups[key], demand, test)

    def _sized(self, node: Expression, exists: Term) -> Term:
        readable, size = self._formula.variable(), self._expressions.value(Call("size", (node,)))[0].term
        self._formula.require(all_of(readable, f"(= {self._range(readable, Always())[0]} {size})"), exists)
        return readable

    def _range(self, array: Term, where: Condition) -> tuple[Term, Term]:
        """The elements for which `where` is true, and those for which it is not false. `array` is whether it is one."""
        low, high = (self._formula.variable("Int", (array, where, end and where != Always())) for end in (False, True))
        return f"(to_real {low})", f"(to_real {high})"

    def relate(self) -> None:
        """Ties together the groups of different paths and readings."""
        subjects = [key for key in self._groups if isinstance(key, Subject)]
        for wide in (each for each in subjects if any(isinstance(key, Wildcard) for key in each.path.keys)):
            for narrow in subjects:
                if narrow != wide and _is_within(narrow, wide):
                    self._groups[narrow].wider.append(self._groups[wide])
                    self._formula.require(self._groups[wide].has_any, self._groups[narrow].has_any)
        for subject in subjects:
            group, emptiness = self._groups[subject], subject._replace(reading="empty")
            if subject.reading == "word" and not subject.read_as and emptiness in self._groups:
                # A field that has a word other than the empty text has a value that is not empty.
                filled = self._groups[emptiness].some(
                    lambda item: any_of(negated(item.readable), negated(item.content))
                )
                blank = group.every(lambda item: all_of(item.readable, item.content.has("equals", [""])))
                self._formula.require(any_of(filled, blank))
            node = as_expression(subject.path)
            if isinstance(node, Select) and node in self._expressions.absent:
                absent = all_of(self._expressions.absent[node], self._expressions.is_a(node.operand, "map"))
                is_empty = (
                    group.every(lambda item: all_of(item.readable, item.content))
                    if subject == emptiness
                    else negated(group.has_any)
                )
                self._formula.require(is_empty, absent)

    def finish(self, entails: Entails) -> None:
        for path, wheres in self._wheres.items():
            pairs = list(permutations(list(wheres)[:MOST_RELATED], 2))
            within = [(*pair, end) for pair in pairs for end in (0, 1) if entails(*pair, not end)]
            for _, array in self._groups["arrays", path].members:
                for where in wheres:
                    self._formula.require("(<= 0.0 {} {})".format(*self._range(array, where)))
                for few, many, end in within:
                    self._formula.require(f"(<= {self._range(array, few)[end]} {self._range(array, many)[end]})")
        # Rounding keeps the order of numbers, and leaves those that are floats already.
        points = [(*pair, TRUE) for pair in self._rounded.items()]
        points += [(each, each, when) for each, when in self._floats.items()]
        for exact, near in list(self._rounded.items())[:MOST_RELATED]:
            for other, other_near, when in points:
                for order in ("<=", ">="):
                    self._formula.require(f"({order} {near} {other_near})", all_of(when, f"({order} {exact} {other})"))


def _is_within(narrow: Subject, wide: Subject) -> bool:
    path, other = narrow.path, wide.path
    alike = (narrow[1:], path.root, path.deep) == (wide[1:], other.root, other.deep) and path.rows <= other.rows
    return alike and narrow.reading != "empty" and path.root != RESULT and keys_within(path.keys, other.keys)
