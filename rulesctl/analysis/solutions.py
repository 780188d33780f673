"""From the solver's solution to a call. It is only a proposal: the engine has the last word."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from fractions import Fraction
from typing import Any

from rulesctl.analysis.demands import Demand, at_checkpoint
from rulesctl.analysis.drafts import Draft, Spot, spots
from rulesctl.analysis.reach import tool_names
from rulesctl.analysis.short_forms import Subject
from rulesctl.analysis.solving import Solver
from rulesctl.analysis.terms import ALL_TYPES, SUNDAY, Symbol
from rulesctl.analysis.text_facts import passes
from rulesctl.analysis.texts import Text
from rulesctl.language import expressions as tree
from rulesctl.language.constants import constant_of
from rulesctl.language.expressions import Call, Expression, Local, Loop, Name, Recall, Select
from rulesctl.language.markers import ABSENT
from rulesctl.language.paths import ITEM, Path
from rulesctl.language.times import EPOCH, read_zone, time_text
from rulesctl.language.values import Unknown
from rulesctl.model.definitions import Memory

Examples = Callable[[Sequence[Demand], Draft], Iterator[Draft]]
_MOST_ELEMENTS = 20_000
_SAME = ("lowerAscii", "upperAscii", "trim", "string", "int", "double", "path", "distinct", "sort", "flatten")
_CLOCK: dict[str, Callable[[datetime, int], datetime]] = {
    "getHours": lambda at, number: at.replace(hour=number),
    "getMinutes": lambda at, number: at.replace(minute=number),
    "getDayOfWeek": lambda at, number: at + timedelta(days=number - at.isoweekday() % 7),
    "getDate": lambda at, number: at.replace(day=number),
    "getMonth": lambda at, number: at.replace(month=number + 1),
    "getFullYear": lambda at, number: at.replace(year=number),
}


class Solution:
    def __init__(self, solver: Solver, examples: Examples) -> None:
        self._solver, self._examples = solver, examples
        self._expressions = solver.encoding.expressions
        # While a call is put together, each Memory and each element of a loop is a root of its own.
        self._roots: dict[Expression, str] = {}

    def hints(self) -> dict[Path, list[Any]]:
        """The values that the solution gives to the fields of the short forms."""
        found: dict[Path, list[Any]] = {}
        for subject, group in self._solver.encoding.groups.items():
            for exists, item in group.members if isinstance(subject, Subject) and subject.reading == "word" else ():
                if self._solver.holds(exists):
                    found.setdefault(subject.path, []).extend(self._texts(item.content))
        return found

    def _texts(self, text: Text) -> list[str]:
        own = self._solver.found.get(text)
        if (plain := self._solver.found.get(text.unveiled) if text.unveiled else None) is None:
            return [] if own is None else [own]
        veiled = [f"{plain[:at]}\u200b{plain[at:]}" for at in range(min(len(plain), 50) + 1)]
        fits = (
            each
            for each in (*veiled, own or "")
            if all(bool(passes(fact)(each)) == self._solver.holds(term) for fact, term in text.facts.items())
        )
        return [*fits, own or ""][:2]

    def call(self, start: Draft) -> Draft:
        draft, symbols = start, self._expressions.symbols
        values = {node: self._value(symbol) for node, symbol in symbols.items()}
        self._match_texts(values)
        # A container comes before its fields, and a function's argument before the result that reshapes it.
        for node, value in values.items():
            if value is not ABSENT and not (isinstance(node, Name) and value == {}) and self._spot(node):
                draft = self._assign(draft, node, value)
        for key, group in reversed(self._solver.encoding.groups.items()):
            if key[0] == "elements" and self._solver.holds(group.has_any):
                members = [each.value for each in group.members if self._solver.holds(each.exists)]
                elements = [self._held(draft, each) for each in self._repeated(key[1], members, values)]
                draft = self._assign(draft, key[1], [{} if each is ABSENT else each for each in elements])
        for node, value in reversed(values.items()):
            if value is not ABSENT and not self._spot(node):
                with suppress(ValueError, OverflowError, TypeError, Unknown):  # the function gives no such value
                    draft = self._assign(draft, node, value)
        for node in list(self._roots):
            if not isinstance(node, Local):
                draft = self._remember(draft, node, values)
        now = draft.roots.get("now")
        roots = {root: value for root, value in draft.roots.items() if root in ("input", "output", "context", ITEM)}
        return draft._replace(roots=roots, time=datetime.fromisoformat(now) if isinstance(now, str) else draft.time)

    def _repeated(self, over: Expression, members: list[Local], values: dict[Expression, Any]) -> list[Local]:
        """The list's members, repeated often enough to give each filtered list the size that the solution wants."""
        sizes = {loop: values[Call("size", (loop,))] for loop in self._expressions.counted if loop.over == over}
        lacking = {loop: size for loop, size in sizes.items() if size is not ABSENT and size <= _MOST_ELEMENTS}
        kept = {
            each: [loop for loop in lacking if self._solver.holds(self._expressions.keeps(loop, each).true)]
            for each in members
        }
        for loop in (loop for loops in kept.values() for loop in loops):
            lacking[loop] -= 1
        for member in sorted(members, key=lambda each: -len(kept[each])):
            times = max(min((lacking[loop] for loop in kept[member]), default=0), 0)
            members += [member] * times
            lacking |= {loop: lacking[loop] - times for loop in kept[member]}
        return members

    def _value(self, symbol: Symbol) -> Any:
        solver = self._solver
        if not solver.holds(symbol.known):
            return ABSENT
        kind, number = ALL_TYPES[int(solver.number(symbol.kind, "Int"))], solver.number(symbol.number)
        if kind == "text":
            spells = solver.holds(symbol.spells_number) and symbol.is_read_as_number
            return str(_plain(number)) if spells else (*self._texts(symbol.text), "x")[0]
        if kind == "time":
            return time_text(EPOCH + timedelta(seconds=float(number) if abs(number) < 6 * 10**10 else 0))
        others = {"bool": number == 1, "list": [], "map": {}, "null": None, "duration": f"{_plain(number)}s"}
        return _plain(number) if kind == "number" else others.get(kind, ABSENT)

    def _match_texts(self, values: dict[Expression, Any]) -> None:
        """Makes texts that are compared with each other equal exactly when the solution gives them the same rank."""
        compared = {each for pair in self._expressions.operations.compared for each in pair}
        ranks: dict[Fraction, list[Expression]] = {}
        for node, symbol in self._expressions.symbols.items():
            if symbol in compared and type(values[node]) is str:
                ranks.setdefault(self._solver.number(symbol.rank), []).append(node)
        for at, nodes in enumerate(ranks.values()):
            text = next((values[each] for each in nodes if values[each] not in ("", "x")), f"a{at + 1}")
            values.update(dict.fromkeys(nodes, text))

    def _spot(self, node: Expression) -> Spot | None:
        match node:
            case Name(name):
                return (ITEM if name == "item" else name,)
            case Select(operand, field):
                return (*spot, field) if (spot := self._spot(operand)) else None
            case Recall() | Local() | Call("_[_]", (Recall(keyed=True), _)):
                return (self._roots.setdefault(node, f"#{len(self._roots)}"),)
            case Call("_[_]", (operand, key)) if type(name := constant_of(key)) is str:
                return self._spot(Select(operand, name))
            case Call("_[_]", (_, key)) if constant_of(key) == 0:
                return (self._roots.setdefault(node, f"#{len(self._roots)}"),)
        return None

    def _held(self, draft: Draft, node: Expression) -> Any:
        return draft.at(spot) if (spot := self._spot(node)) else constant_of(node)

    def _assign(self, draft: Draft, node: Expression, value: Any) -> Draft:
        """Changes what the expression reads, so that it is likely to give the value."""
        if spot := self._spot(node):
            return draft.put(spot, value)
        match node:
            case Call("size", (Loop("filter", over),)):
                return draft if self._held(draft, over) is not ABSENT else self._assign(draft, over, [])
            case Call("size", (operand,)) if 0 <= value <= _MOST_ELEMENTS:
                held = self._held(draft, operand)
                if type(held) is str and self._expressions.symbols[operand].text.facts:
                    return self._assign(draft, operand, held.ljust(value, "x")[:value])
                first = held if type(held) is list and held else ["x"]
                return self._assign(draft, operand, (first + first[-1:] * value)[:value])
            case Call("sum" | "math.least" | "math.greatest", (operand,)):
                return self._assign(draft, operand, [value])
            case Call(name, (operand, *_)) if name in (*_SAME, "timestamp", "duration"):
                return self._assign(draft, operand, value)
            case Call("host", (operand,)):
                return self._assign(draft, operand, f"https://{'a' * value.startswith('.')}{value}/")
            case Call("emails", (operand,)):
                return self._assign(
                    draft,
                    operand,
                    ", ".join(
                        each if "@" in each[1:] else f"a{each}" if "@" in each else f"{each or 'a'}@other.example"
                        for each in value
                    ),
                )
            case Call(name, (operand, *zone)) if name in _CLOCK:
                held = self._held(draft, operand)
                moment = datetime.fromisoformat(held) if type(held) is str and held > "2000" else SUNDAY
                place = read_zone(constant_of(zone[0]) if zone else "UTC")
                return self._assign(
                    draft, operand, time_text(_CLOCK[name](moment.astimezone(place), value).astimezone(EPOCH.tzinfo))
                )
            case Call("in", (element, container)):
                held = self._held(draft, element)
                held = "x" if held is ABSENT or not isinstance(held, str | int | float) else held
                if isinstance(container, Recall):
                    entry = Call("_[_]", (container, element))
                    draft = self._assign(draft, entry, held) if value and self._held(draft, entry) is ABSENT else draft
                    return self._assign(draft, element, held)
                return self._assign(self._assign(draft, element, held), container, [held] * value)
            case tree.Has(Recall() as memory, None) if value and self._held(draft, memory) is ABSENT:
                return self._assign(draft, memory, {})
            case Loop("filter", over) if value:
                return self._assign(draft, over, value)
            case Loop("map", over, variable, (body,)) if type(value) is list and value:
                elements = [self._assign(draft, body, each) for each in value]
                return self._assign(draft, over, [self._held(each, Local(variable)) for each in elements])
            case Call("*", (one, other)):
                return self._assign(self._assign(draft, one, value), other, 1)
        return draft

    def _remember(self, draft: Draft, node: Expression, values: dict[Expression, Any]) -> Draft:
        """Adds to the draft the list that an element comes from, or the earlier call that wrote a Memory's entry."""
        recall, key = node.arguments if isinstance(node, Call) else (node, None)
        if (value := self._held(draft, node)) is ABSENT:
            return draft
        if not isinstance(recall, Recall):
            return self._assign(draft, recall, [value])
        memory = next((each for each in draft.memories if each.id == recall.id), None)
        if memory is None or (recall.keyed and key is None):
            return draft
        name = self._held(draft, key) if key else None
        if key and not (type(name) in (str, int, float) and name != ""):
            draft = self._assign(draft, key, name := "a1")
        return draft._replace(earlier=(*draft.earlier, self._writing(memory, name, value).call()))

    def _writing(self, memory: Memory, key: Any, value: Any) -> Draft:
        blank = Draft(tool_names(memory.tools or ("any_tool",))[0], "after", {})
        past = next(self._examples([Demand(at_checkpoint(memory.only_if, "after"), True, True)], blank), blank)
        if memory.value != memory.key:
            spot = self._spot(memory.value)
            held = past.at(spot) if spot else None
            past = self._assign(past, memory.value, held | value if type(held) is type(value) is dict else value)
        past = self._assign(past, memory.key, key) if memory.key else past
        items = [past.roots.get(ITEM, "x")]
        if isinstance(memory.each, tree.FieldValues):
            return past.put(next(spots(memory.each.field)), items)
        return self._assign(past, memory.each, items) if memory.each else past


def _plain(number: Fraction) -> int | float:
    return int(number) if number.denominator == 1 or abs(number) > 10**300 else float(number)
