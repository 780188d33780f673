"""The conditions and expressions of one document, in either spelling, as the model's."""

import json
import re
from collections.abc import Callable, Iterable
from typing import Any

from rulesctl.language import expressions as tree
from rulesctl.language.comparisons import OPERATORS, Kind
from rulesctl.language.constants import settled
from rulesctl.language.expressions import RESERVED, STEP_NAMES, Condition, Count, Expression, Leaf, Total
from rulesctl.language.paths import parse_path, under
from rulesctl.language.periods import read_period
from rulesctl.language.reads import conversation_parts, sides_of
from rulesctl.source.document import Document, Written, whole
from rulesctl.source.problems import Pointer, Problem
from rulesctl.source.schemas import element_path

_KINDS: dict[type, Kind] = {str: "word", int: "number", float: "number", bool: "boolean"}
UNREAD = tree.Constant("null")  # stands for an expression with a problem, and is neither true nor false
Names = tuple[str, ...]


def listed(value: Any) -> tuple[Any, ...]:
    return tuple(value) if isinstance(value, list) else (value,)


class ExpressionReader:
    def __init__(self, document: Document) -> None:
        self._document = document
        self._lets: dict[str, Expression] = {}
        for name, text in document.data.get("let", {}).items():
            if name in RESERVED:
                message = f"`{name}` already means something in an expression."
                document.problems.append(
                    document.problem("unknown-name", message, "Choose another name.", "let", name)._replace(on_key=True)
                )
            else:
                self._lets[name] = self.expression(text if isinstance(text, str) else json.dumps(text), ("let", name))

    def expression(self, text: str, at: Pointer, names: Names = STEP_NAMES) -> Expression:
        # Imported here, so that rules with no expression never load the parser.
        from rulesctl.language.grammar import ExpressionError
        from rulesctl.language.syntax import parse

        document = self._document
        lets = self._lets
        if "memory" not in names:
            lets = {name: body for name, body in lets.items() if _suits_earlier(body)}
        try:
            expression, offsets = parse(text, names, lets)
        except ExpressionError as error:
            message, fix = error.message, error.fix
            if (name := re.split(r"\W", text[error.offset :])[0]) in self._lets and name not in lets:
                message = f"`{name}` is about this call, and this `where` sees only the earlier one."
                fix = "To compare the two calls, use `same`, or keep the earlier one in a Memory."
            document.problems.append(Problem(error.code, message, fix, document.at + at, offset=error.offset))
            return UNREAD
        document.expressions.append(Written(at, text, expression, offsets))
        own = {id(node) for node, _ in offsets} | {id(expression)}
        for node in tree.walk(expression):
            if id(node) in own:
                document.placed(node, *at)
        return expression

    def condition(
        self, data: dict[str, Any], at: Pointer, path: Callable[[str], str] = str, names: Names = STEP_NAMES
    ) -> Condition:
        """The condition in a mapping. `path` turns a path as it is written there into the model's."""
        if "expr" in data:
            return self.expression(data["expr"], (*at, "expr"), names)
        node: Condition
        if key := next((key for key in ("all", "any") if key in data), None):
            parts = tuple(self.condition(part, (*at, key, index), path, names) for index, part in enumerate(data[key]))
            node = tree.AllOf(parts) if key == "all" else tree.AnyOf(parts)
        elif "not" in data:
            node = tree.Not(self.condition(data["not"], (*at, "not"), path, names))
        elif spec := data.get("earlier"):
            # It is worked out when that call finishes, from that call alone.
            alone = tuple(name for name in STEP_NAMES if name not in ("memory", "conversation"))
            where = self.condition(spec["where"], (*at, "earlier", "where"), str, alone) if "where" in spec else None
            if where and conversation_parts(where):
                message = "This `where` sees only the earlier call, and not the conversation."
                self._document.report("path", message, "Move that part out, beside `earlier`.", *at, "earlier", "where")
            node = tree.Earlier(listed(spec["tool"]), _same_fields(spec), where, spec.get("latest", False))
        elif "notFrom" in data:
            node = self._not_from(data, at, path, names)
        elif "always" in data:
            node = tree.Always()
        else:
            node = self._comparison(data, at, path, names)
        node = self._document.placed(node, *at)
        return self._document.placed(tree.Required(node), *at) if data.get("ifAbsent") == "fire" else node

    def _not_from(self, data: dict[str, Any], at: Pointer, path: Callable[[str], str], names: Names) -> Condition:
        values = self._document.placed(tree.FieldValues(path(data["field"]), data.get("as")), *at)
        given = data["notFrom"]
        written = [(text, (index,)) for index, text in enumerate(given)] if isinstance(given, list) else [(given, ())]
        sources = tuple(self.expression(text, (*at, "notFrom", *place), names) for text, place in written)
        return tree.NotFrom(values, sources, data.get("quantifier", "any"))

    def _comparison(self, data: dict[str, Any], at: Pointer, path: Callable[[str], str], names: Names) -> Condition:
        operator: Any = next(iter(OPERATORS.keys() & data.keys()))
        given, quantifier = data[operator], data.get("quantifier", "any")
        is_computed = isinstance(given, dict)
        values = () if is_computed or not OPERATORS[operator].kinds else tuple(map(whole, listed(given)))
        form: Leaf | Count | Total
        if "field" in data:
            kind = OPERATORS[operator].kinds[0] if is_computed else self._kind(data, values, at)
            form = Leaf(path(data["field"]), kind, operator, values, quantifier, data.get("as"))
        elif "count" in data:
            inside = tuple(dict.fromkeys((*names, "item")))
            where = self.condition(data["where"], (*at, "where"), element_path, inside) if "where" in data else None
            form = Count(path(data["count"]), operator, values, where, quantifier)
        else:
            spec = data["total"]
            reach = spec.get("across", "job"), read_period(spec["within"]) if "within" in spec else None
            form = Total(listed(spec["tool"]), operator, values, spec.get("of"), _same_fields(spec), *reach)
            if form.of and parse_path(form.of).root == "payload":
                message = "A total counts each call once, so it can't add up `payload`."
                self._document.report("path", message, "Start the path at `input` or `output`.", *at, "total", "of")
        if not is_computed:
            return form
        return settled(tree.Computed(form, self.expression(given["expr"], (*at, operator, "expr"), names)))

    def _kind(self, data: dict[str, Any], values: tuple[Any, ...], at: Pointer) -> Kind:
        kinds = {_KINDS[type(value)] for value in values} or {"word"}
        if len(kinds) > 1:
            fix = "Put every value in quotes if they are text, or list two conditions under `any:`."
            self._document.report("value-type", "This list mixes text, numbers or booleans.", fix, *at)
        elif "as" in data and (kinds != {"word"} or not values):
            fix = "Remove `as`, or use an operator that compares text."
            self._document.report(
                "value-type", "`as` gives text to compare, and this operator takes none.", fix, *at, "as"
            )
        return min(kinds)


def report_output_of_message(document: Document, expressions: Iterable[Expression], *edited: str) -> None:
    if "output" in {*(side for each in expressions for side in sides_of(each)), *edited}:
        document.report("phase", "A message has no output.", "Its words are `input.text`.", "speaker")


def _suits_earlier(let: Expression) -> bool:
    """Whether a `let` may be used in the `where` of `earlier`.

    One meant for this call would quietly be about the earlier one.
    """
    return all(node == tree.Name("output") for node in tree.find(let, tree.Recall, tree.Name))


def _same_fields(spec: dict[str, Any]) -> tuple[str, ...]:
    """The fields of `same`. A path that names its root is taken at its word: read from the
    input, it would match nothing.
    """
    rooted = ("input.", "input[", "context.", "context[")
    return tuple(field if field.startswith(rooted) else under("input", field) for field in spec.get("same", ()))
