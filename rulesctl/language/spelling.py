"""An expression as CEL text, for naming the part of a rule that decided."""

import json
import re

from rulesctl.language import expressions as tree
from rulesctl.language.expressions import Expression
from rulesctl.language.functions import FUNCTIONS

LOGIC = {"||": (1, tree.AnyOf), "&&": (2, tree.AllOf)}  # by operator, its precedence and its node
PREFIX, MEMBER = 8, 9


def precedence(node: Expression) -> int:
    """How tightly it binds as text: an operand that binds less tightly than its place needs goes in parentheses."""
    if isinstance(node, tree.Call):
        function = FUNCTIONS[node.function]
        return function.precedence or (PREFIX if function.form == "prefix" else MEMBER)
    if isinstance(node, tree.Not) or (isinstance(node, tree.Constant) and node.json.startswith("-")):
        return PREFIX
    return (
        0 if isinstance(node, tree.IfElse) else next((at for at, kind in LOGIC.values() if type(node) is kind), MEMBER)
    )


def spell_field(field: str) -> str:
    return f".{field}" if re.fullmatch(r"(?!in$)[A-Za-z_]\w*", field, re.ASCII) else f".`{field}`"


def spell(node: Expression, least: int = 0) -> str:
    """The expression as CEL text. Short forms have none: see `wording`."""
    text = _spell(node)
    return f"({text})" if precedence(node) < least else text


def _spell(node: Expression) -> str:
    match node:
        case tree.Constant(text):
            return json.dumps(json.loads(text), ensure_ascii=False) if text[0] in "[{" else text
        case tree.Name(name) | tree.Local(name) | tree.Named(name):
            return name
        case tree.ValueOf(id):
            return f"values{spell_field(id)}"
        case tree.Recall(id):
            return f"memory{spell_field(id)}"
        case tree.Select(operand, field):
            return spell(operand, MEMBER) + spell_field(field)
        case tree.Has(operand, field):
            return f"has({spell(operand, MEMBER)}{'' if field is None else spell_field(field)})"
        case tree.Not(part):
            return f"!{spell(part, PREFIX)}"
        case tree.AllOf(parts) | tree.AnyOf(parts):
            return (" && " if isinstance(node, tree.AllOf) else " || ").join(
                spell(each, precedence(node) + 1) for each in parts
            )
        case tree.IfElse(test, then, otherwise):
            return f"{spell(test, 1)} ? {spell(then, 1)} : {spell(otherwise)}"
        case tree.Loop(macro, over, variable, bodies):
            return f"{spell(over, MEMBER)}.{macro}({', '.join([variable, *map(spell, bodies)])})"
        case tree.Call():
            return _spell_call(node)
    raise TypeError(f"{type(node).__name__} is a short form")


def listed(call: tree.Call, texts: list[str]) -> str:
    """The arguments of a function that gathers them. Those of a map are keys and values in turn."""
    if call.function == "{_}":
        texts = [f"{key}: {value}" for key, value in zip(texts[::2], texts[1::2], strict=True)]
    return ", ".join(texts)


def _spell_call(call: tree.Call) -> str:
    """Each argument is spelt once. Twice would double the work at every level, as in a long sum."""
    function = FUNCTIONS[call.function]
    if function.gathers and function.form == "brackets":
        return function.words[function.arities[0]].format(listed(call, list(map(spell, call.arguments))))
    first, *others = call.arguments
    if function.form == "infix":
        return f"{spell(first, function.precedence)} {function.name} {spell(others[0], function.precedence + 1)}"
    texts = list(map(spell, others))
    if function.form in ("prefix", "brackets"):
        return function.words[function.arities[0]].format(spell(first, precedence(call)), *texts)
    if function.form == "method" or (function.form == "either" and others):
        return f"{spell(first, MEMBER)}.{function.name}({', '.join(texts)})"
    return f"{function.name}({', '.join([spell(first), *texts])})"
