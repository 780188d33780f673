"""How an operator or function is declared, and how a call finds the overload that fits its arguments."""

from collections.abc import Callable
from fractions import Fraction
from typing import Any, Literal, NamedTuple, get_args

from rulesctl.language import numbers
from rulesctl.language.values import TYPE_WORDS, Meter, Type, Unknown, known, type_of

Apply = Callable[..., Any]  # takes the meter, then the arguments
# How it is written: f(a, b), a.f(b), either of those, `a f b`, `f a`, or with brackets of its own.
Form = Literal["function", "method", "either", "infix", "prefix", "brackets"]
# What it needs of an argument: all of it, its size, its keys or elements, or only whether it is null.
Use = Literal["whole", "size", "members", "presence"]


class Overload(NamedTuple):
    parameters: tuple[Type, ...]
    result: Type
    apply: Apply


def metered(signature: str, meaning: Apply) -> Overload:
    """An overload that charges for its own work: `meaning` takes the meter first.

    `signature` is like `text, text -> bool`.
    """
    parameters, result = signature.split(" -> ")
    types: Any = (*parameters.split(", "), result)
    assert set(types) <= set(get_args(Type)), signature
    return Overload(types[:-1], types[-1], meaning)


def overload(signature: str, meaning: Callable[..., Any], steps: int = 0) -> Overload:
    """An overload that is charged a fixed number of `steps`, and more in proportion to the length of its arguments."""

    def sized(meter: Meter, *arguments: Any) -> Any:
        cost = steps
        for each in arguments:
            if type(each) is str:
                cost += len(each) // 100
            elif type(each) in (list, tuple):
                cost += len(each)
            elif type(each) in (int, float, Fraction):
                numbers.paid(meter, each)
        if cost:
            meter.spend(cost)
        return meaning(*arguments)

    def of_two_texts(meter: Meter, one: str, other: str) -> Any:
        if cost := steps + (len(one) + len(other)) // 100:
            meter.spend(cost)
        return meaning(one, other)

    def of_one_text(meter: Meter, text: str) -> Any:
        if cost := steps + len(text) // 100:
            meter.spend(cost)
        return meaning(text)

    # Fast paths for the commonest arguments, which halve their time.
    quick: dict[str, Apply] = {"text": of_one_text, "text, text": of_two_texts}
    return metered(signature, quick.get(signature.partition(" -> ")[0], sized))


def pay_for_text(meter: Meter, length: int) -> None:
    """Charges for a new text. Making one costs more than reading one, so that the budget bounds memory too."""
    meter.spend(length // 10)


class Function:
    """One operator or function.

    `words` describes a call, with {0}, {1} for its arguments. Several texts are for several numbers of them.
    """

    def __init__(
        self,
        name: str,
        form: Form,
        words: str | tuple[str, ...],
        *overloads: Overload,
        precedence: int = 0,
        gathers: bool = False,
        uses: tuple[Use, ...] = (),
    ) -> None:
        self.name, self.form, self.overloads = name, form, overloads
        self.precedence = precedence  # of an infix operator: the higher binds first
        self.gathers = gathers  # any number of arguments stand for one list
        self.uses = uses  # for each argument; where this ends, the whole of it
        self.arities = sorted({len(each.parameters) for each in overloads})
        self.words = dict(zip(self.arities, [words] if isinstance(words, str) else words, strict=True))
        self.by_classes: dict[tuple[type, ...], Apply] = {}

    def call(self, meter: Meter, *arguments: Any) -> Any:
        classes = tuple(map(type, arguments))
        return (self.by_classes.get(classes) or self.resolve(classes))(meter, *arguments)

    def resolve(self, classes: tuple[type, ...]) -> Apply:
        types = tuple(map(type_of, classes))
        fitting = self.fitting(types)

        def refuse(meter: Meter, *arguments: Any) -> Any:
            raise Unknown(f"it can't take {' and '.join(TYPE_WORDS[each] for each in types)}")

        def convert(meter: Meter, *arguments: Any) -> Any:
            wanted = zip(fitting[0].parameters, arguments, strict=True)
            # An operator's other operand is the key that it looks for.
            keys = [each for each, kind in zip(arguments, fitting[0].parameters, strict=True) if kind == "any"]
            converted = [_converted(meter, *each, keys) if type(each[1]) is str else each[1] for each in wanted]
            is_stuck = tuple(map(type, converted)) == classes
            return refuse(meter) if is_stuck else self.call(meter, *converted)

        exact = [each for each in fitting if all(map(_is, types, each.parameters))]
        return self.by_classes.setdefault(classes, exact[0].apply if exact else convert if fitting else refuse)

    def fitting(self, types: tuple[Type, ...]) -> list[Overload]:
        """The overloads that take these types. Text stands for the JSON that it holds, and for a number beside one."""
        spelt = ("list", "map", "number") if "number" in types or self.form != "infix" else ("list", "map")
        return [
            each
            for each in self.overloads
            if len(each.parameters) == len(types)
            and all(
                _is(given, wanted) or (given == "text" and wanted in spelt)
                for given, wanted in zip(types, each.parameters, strict=True)
            )
        ]


def _is(given: Type, wanted: Type) -> bool:
    return wanted in (given, "any")


def _converted(meter: Meter, wanted: Type, text: str, keys: list[Any]) -> Any:
    if wanted == "number":
        return numbers.paid(meter, text)
    return known(meter.open(text, [key for key in keys if type(key) is str])) if wanted in ("list", "map") else text
