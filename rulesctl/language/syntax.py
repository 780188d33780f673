"""From CEL text to an expression, with every name resolved."""

import re
from collections.abc import Collection, Mapping
from decimal import Decimal
from typing import Any, NamedTuple, TypeVar

from rulesctl import limits
from rulesctl.language import expressions as tree
from rulesctl.language.expressions import STEP_NAMES, Expression
from rulesctl.language.functions import FUNCTIONS
from rulesctl.language.grammar import ExpressionError, parse_tree
from rulesctl.language.macros import MACROS
from rulesctl.language.paths import CONVERSATION, CONVERSATION_PARTS
from rulesctl.language.spelling import LOGIC
from rulesctl.language.suggestions import did_you_mean, nearest
from rulesctl.language.values import write_constant

_ESCAPE = re.compile(r"\\(?:([0-3][0-7]{2})|[xX]([0-9a-fA-F]{2})|u([0-9a-fA-F]{4})|U([0-9a-fA-F]{8})|(.))", re.DOTALL)
_ESCAPED = dict(zip("abfnrtv\\?\"'`", "\a\b\f\n\r\t\v\\?\"'`", strict=True))
_HABITS = {
    "len": "size", "length": "size", "count": "size", "any": "exists", "some": "exists", "every": "all",
    "lower": "lowerAscii", "upper": "upperAscii", "strip": "trim", "includes": "contains", "min": "math.least",
    "max": "math.greatest", "float": "double", "str": "string", "unique": "distinct", "date": "timestamp",
}  # fmt: skip
_CALLABLE = sorted([*(name for name in FUNCTIONS if name[0].isalpha() and name != "in"), *MACROS, "has"])
_WRITE_A_PART = "Write `conversation.user`, `conversation.agent` or `conversation.lastUser`."
_Node = TypeVar("_Node", bound=Expression)


class Parsed(NamedTuple):
    expression: Expression
    offsets: list[tuple[Expression, int]]  # each node, and where in the text its name or operator is


def parse(text: str, names: Collection[str] = STEP_NAMES, lets: Mapping[str, Expression] | None = None) -> Parsed:
    """Parses CEL text, or raises ExpressionError. `names` are those that may be used here, beside the `lets`."""
    if len(text) > limits.EXPRESSION_CHARACTERS:
        raise _too_large(f"is longer than {limits.EXPRESSION_CHARACTERS:,} characters")
    builder = _Builder(names, lets or {})
    expression = builder.build(parse_tree(text), (), 0)
    level, size = [expression], 0
    for _ in range(limits.EXPRESSION_DEPTH):
        if (size := size + len(level)) > limits.EXPRESSION_NODES:
            raise _too_large(f"has over {limits.EXPRESSION_NODES:,} parts, with its `let`s written out")
        if not (level := [operand for node in level for operand in tree.operands(node)]):
            return Parsed(expression, builder.offsets)
    raise _too_deep()


def _too_large(how: str) -> ExpressionError:
    return ExpressionError("limit", f"The expression {how}.", "Move its data into a Value, or split the rule.", 0)


def _too_deep() -> ExpressionError:
    return _too_large(f"is nested more than {limits.EXPRESSION_DEPTH} levels deep")


def _error(message: str, fix: str, token: Any, code: str = "expression") -> ExpressionError:
    return ExpressionError(code, message, fix, token.start_pos)


class _Builder:
    def __init__(self, names: Collection[str], lets: Mapping[str, Expression]) -> None:
        self._names, self._lets = names, lets
        self.offsets: list[tuple[Expression, int]] = []

    def _at(self, token: Any, node: _Node) -> _Node:
        self.offsets.append((node, token.start_pos))
        return node

    def build(self, branch: Any, variables: tuple[str, ...], depth: int) -> Expression:
        if depth > limits.EXPRESSION_DEPTH:
            raise _too_deep()

        def inner(*branches: Any) -> tuple[Expression, ...]:
            return tuple(self.build(each, variables, depth + 1) for each in branches)

        match branch.data, branch.children:
            case "number", [token]:
                return self._at(token, tree.Constant(_number(token)))
            case "text", [token]:
                return self._at(token, tree.Constant(write_constant(_text(token))))
            case "name", [token]:
                return self._name(token, variables)
            case "list" | "map", [token, *parts]:
                return self._at(token, tree.Call("[_]" if branch.data == "list" else "{_}", inner(*parts)))
            case "choice", parts:
                return tree.IfElse(*inner(*parts))
            case "chain", parts:
                return self._chain(list(inner(*parts[::2])), parts[1::2])
            case "prefix", [token, operand]:
                return self._at(token, _prefixed(token, *inner(operand)))
            case "select", [operand, token]:
                if reference := self._reference(operand, token.strip("`"), variables):
                    return self._at(token, reference)
                return self._at(token, tree.Select(inner(operand)[0], token.strip("`")))
            case "index", [operand, token, key]:
                if key.data == "text" and (reference := self._reference(operand, _text(key.children[0]), variables)):
                    return self._at(token, reference)
                return self._at(token, tree.Call("_[_]", inner(operand, key)))
            case "function", ["has" as token, arguments]:
                return self._at(token, _has(token, inner(*arguments.children)))
            case "function", [token, arguments]:
                return self._call(token, str(token), inner(*arguments.children), is_method=False)
            case "method", [receiver, token, arguments] if _is_namespace(receiver, token, variables):
                return self._call(token, f"{receiver.children[0]}.{token}", inner(*arguments.children), is_method=False)
            case "method", [receiver, token, arguments] if token in MACROS:
                return self._loop(token, inner(receiver)[0], arguments.children, variables, depth)
            case _, [receiver, token, arguments]:
                return self._call(token, str(token), inner(receiver, *arguments.children), is_method=True)
        raise AssertionError(branch.data)

    def _name(self, token: Any, variables: tuple[str, ...]) -> Expression:
        name: Any = str(token)
        if name in ("true", "false", "null"):
            return self._at(token, tree.Constant(name))
        if name in variables:
            return self._at(token, tree.Local(name))
        if name in self._lets:
            return self._at(token, tree.Named(name, self._lets[name]))
        if name in ("values", "memory") and name in self._names:
            raise _error(f"`{name}` needs an id after it.", f"Write `{name}.ID`.", token)
        if name == CONVERSATION and name in self._names:
            raise _error("`conversation` needs a part after it.", _WRITE_A_PART, token)
        if name in self._names:
            return self._at(token, tree.Name(name))
        known = [*variables, *self._lets, *self._names]
        if name in (*STEP_NAMES, "item"):
            raise _error(
                f"`{name}` can't be used here.", f"The names here are: {', '.join(known)}.", token, "unknown-name"
            )
        close = nearest(name, [*known, "true", "false", "null"]) or {"None": "null", "nil": "null"}.get(name)
        fix = f"For a field, write `input.{name}`; for text, put it in quotes. The names here are: {', '.join(known)}."
        raise _error(f"`{name}` is not a name here" + did_you_mean(close), fix, token, "unknown-name")

    def _reference(self, operand: Any, id: str, variables: tuple[str, ...]) -> Expression | None:
        name = _plain_name(operand, variables)
        if name == CONVERSATION and name in self._names:
            if id not in CONVERSATION_PARTS:
                message = f"`{id[:80]}` is no part of the conversation" + did_you_mean(nearest(id, CONVERSATION_PARTS))
                raise _error(message, _WRITE_A_PART, operand.children[0], "unknown-name")
            return tree.Select(self._at(operand.children[0], tree.Name("conversation")), id)
        if name not in ("values", "memory") or name not in self._names:
            return None
        return tree.ValueOf(id) if name == "values" else tree.Recall(id)

    def _chain(self, operands: list[Expression], tokens: list[Any]) -> Expression:
        """Joins operands by precedence, from the left."""
        done, waiting = operands[:1], list[Any]()
        for token, operand in zip([*tokens, None], [*operands[1:], operands[0]], strict=True):
            while waiting and (token is None or _precedence(waiting[-1]) >= _precedence(token)):
                done[-2:] = [self._joined(waiting.pop(), *done[-2:])]
            waiting.append(token)
            done.append(operand)
        return done[0]

    def _joined(self, token: Any, left: Expression, right: Expression) -> Expression:
        if token not in LOGIC:
            return self._at(token, tree.Call(str(token), (left, right)))
        kind: Any = LOGIC[token][1]
        parts = (part for each in (left, right) for part in (tree.operands(each) if type(each) is kind else [each]))
        joined: Expression = kind(tuple(parts))
        return self._at(token, joined)

    def _call(self, token: Any, name: str, arguments: tuple[Expression, ...], is_method: bool) -> Expression:
        if name in MACROS or name == "has":
            fix = "Write `has(input.field)`." if name == "has" else f"Write `list.{name}(x, …)`."
            raise _error(f"`{name}` is not written this way.", fix, token)
        if name not in _CALLABLE:
            close = _HABITS.get(name) or nearest(name, _CALLABLE)
            close = close or next((each for each in _CALLABLE if each.endswith(f".{name}")), None)
            message = f"`{name}` is not a function that rulesctl supports" + did_you_mean(close)
            raise _error(message, f"The functions are: {', '.join(_CALLABLE)}.", token, "unknown-name")
        function = FUNCTIONS[name]
        if function.form not in ("either", "method" if is_method else "function"):
            fix = f"Write `{name}(x)`." if is_method else f"Write `x.{name}(…)`."
            raise _error(f"`{name}` is not written this way.", fix, token)
        if not arguments or not (function.gathers or len(arguments) in function.arities):
            takes = " or ".join(str(arity - is_method) for arity in function.arities)
            message = f"`{name}` is given {len(arguments) - is_method} arguments."
            raise _error(message, f"Give it {takes}{' or more' * function.gathers}.", token)
        return self._at(token, tree.Call(name, arguments))

    def _loop(
        self, token: Any, over: Expression, arguments: list[Any], variables: tuple[str, ...], depth: int
    ) -> Expression:
        variable = _plain_name(arguments[0], ()) if arguments else None
        if variable is None or len(arguments) - 1 not in map(len, MACROS[token].bodies):
            raise _error(f"`{token}` takes a variable, then an expression.", f"Write `list.{token}(x, …)`.", token)
        if variable in ("true", "false", "null"):
            raise _error(f"`{variable}` can't be a variable.", "Choose another name.", token)
        bodies = tuple(self.build(each, (*variables, variable), depth + 1) for each in arguments[1:])
        return self._at(token, tree.Loop(str(token), over, variable, bodies))


def _plain_name(branch: Any, variables: tuple[str, ...]) -> str | None:
    return str(branch.children[0]) if branch.data == "name" and branch.children[0] not in variables else None


def _is_namespace(receiver: Any, method: str, variables: tuple[str, ...]) -> bool:
    """Whether the receiver is a namespace such as `math`.

    As in CEL, a variable of that name does not hide `math.abs`.
    """
    return f"{_plain_name(receiver, ())}.{method}" in FUNCTIONS or _plain_name(receiver, variables) in ("math", "lists")


def _precedence(token: str) -> int:
    return LOGIC[token][0] if token in LOGIC else FUNCTIONS[token].precedence


def _prefixed(token: str, operand: Expression) -> Expression:
    if token == "!":
        return tree.Not(operand)
    if isinstance(operand, tree.Constant) and operand.json[0].isdigit() and operand.json != "0":
        return tree.Constant(f"-{operand.json}")
    return tree.Call("-_", (operand,))


def _has(token: Any, arguments: tuple[Expression, ...]) -> Expression:
    match arguments:
        case [tree.Select(operand, field)]:
            return tree.Has(operand, field)
        case [tree.Recall() as memory]:
            return tree.Has(memory, None)
    raise _error(
        "`has` takes one field.", "Write `has(input.field)`. For a key that is worked out, `key in map`.", token
    )


def _number(token: Any) -> str:
    """The number in one spelling, so that 100.0 and 1e2 give the same revision."""
    text = token.lower().removesuffix("u")
    if len(text) <= limits.WRITTEN_DIGITS and (text.startswith("0x") or len(text.partition("e")[2].lstrip("-+0")) <= 3):
        plain = f"{Decimal(int(text, 16) if text.startswith('0x') else text):f}"
        if len(plain := plain.rstrip("0").rstrip(".") if "." in plain else plain) <= limits.WRITTEN_DIGITS:
            return plain
    raise _error("This number is too long.", "Write it with fewer digits.", token, "limit")


def _text(token: Any) -> str:
    if token[0] in "bB":
        raise _error("Bytes are not supported.", "Remove the `b`, and compare text.", token)
    quoted = token.lstrip("rR")
    width = 3 if quoted[:3] in ('"""', "'''") and len(quoted) >= 6 else 1
    inside = re.sub(r"\r\n?", "\n", quoted[width:-width])

    def unescape(found: re.Match[str]) -> str:
        code = int(found[1], 8) if found[1] else int(found[2] or found[3] or found[4] or "0", 16)
        if (found[5] and found[5] not in _ESCAPED) or 0xD800 <= code < 0xE000 or code > 0x10FFFF:
            fix = "Double the backslash, or put an `r` before the quotes, as in r'\\d+'."
            raise ExpressionError("expression", f"`{found[0]}` is no escape.", fix, token.start_pos)
        return _ESCAPED[found[5]] if found[5] else chr(code)

    return inside if token[0] in "rR" else _ESCAPE.sub(unescape, inside)
