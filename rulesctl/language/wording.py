"""Conditions in plain words, for reviewers, approvers and auditors."""

import json
from typing import assert_never

from rulesctl.language import expressions as tree
from rulesctl.language.comparisons import OPERATORS, Operator
from rulesctl.language.expressions import Count, Earlier, Expression, Leaf, Scalar, Total
from rulesctl.language.functions import FUNCTIONS
from rulesctl.language.macros import MACROS
from rulesctl.language.paths import AUTHOR_ROOTS, ITEM, parse_path, show_path
from rulesctl.language.periods import period_words
from rulesctl.language.reads import own_fields
from rulesctl.language.spelling import MEMBER, listed, precedence, spell, spell_field

_READ_AS = {
    "email": "an address in",
    "host": "the host of",
    "path": "the resolved path",
    "link": "a link in",
    "command": "a command in",
}
_WHOSE_CALLS = {"job": "this job's", "mission": "this mission's", "workspace": "all jobs'"}
_THAT_CALLS = "that call's "


def comparison(operator: Operator, values: tuple[Scalar, ...]) -> str:
    declared, shown = OPERATORS[operator], [json.dumps(value, ensure_ascii=False) for value in values]
    if len(shown) > 1:
        return f"{declared.words} {'any' if declared.opposite else 'one'} of {', '.join(shown)}"
    return " ".join([declared.words, *shown])


def describe_condition(node: Expression, whose: str = "") -> str:
    """The condition in words. `whose` goes before each field, where that is not of the call being checked."""
    match node:
        case tree.Always():
            return "always"
        case tree.AllOf(parts) | tree.AnyOf(parts):
            return (" and " if isinstance(node, tree.AllOf) else " or ").join(_nested(part, whose) for part in parts)
        case tree.Not(Earlier(tools, same, where, latest)) if not (where and latest):
            return f"there was no earlier call of {' or '.join(tools)}{_same_words(same)}{_such_that(where)}"
        case tree.Not(tree.Has() as has):
            return f"{_asked_for(has, whose)} is absent"
        case tree.Not(tree.Call("in", (value, container))):
            return f"{_operand(value, whose, MEMBER)} is not in {_operand(container, whose, MEMBER)}"
        case tree.Not(part):
            return f"not ({describe_condition(part, whose)})"
        case Leaf() | Count() | Total():
            return _compared(node, comparison(node.operator, node.values), whose)
        case tree.Computed(form, operand):
            return _compared(form, f"{OPERATORS[form.operator].words} {_operand(operand, whose, 4)}", whose)
        case Earlier(tools, same, where, latest):
            call = f"call of {' or '.join(tools)}{_same_words(same)}"
            if latest and where:
                return f"the latest earlier {call} was one{_such_that(where)}"
            return f"there was an earlier {call}{_such_that(where)}"
        case tree.Required(form):
            fields = " or ".join(_field(field, whose) for field in own_fields(tree.short_form(form) or form))
            return describe_condition(form, whose) + (f" (unknown without {fields})" if fields else "")
        case tree.FieldValues(field, read_as):
            return f"{_READ_AS[read_as] if read_as else 'each text of'} {_field(field, whose)}"
        case tree.NotFrom(values, sources, quantifier):
            subject = f"{_READ_AS[values.read_as]} " if values.read_as else ""
            subject += "every value of " * (quantifier == "every") + _field(values.field, whose)
            return f"{subject} is not from {' or '.join(_operand(each, whose, MEMBER) for each in sources)}"
        case tree.Name(name):
            return (
                whose + name if name in (*AUTHOR_ROOTS, "tool") else f"{whose}time" if whose and name == "now" else name
            )
        case tree.Named(name, body):
            return whose + name if whose and tree.find(body, tree.Name) else name
        case tree.Constant() | tree.Local() | tree.ValueOf() | tree.Recall():
            return spell(node)
        case tree.Select(operand, field):
            return _operand(operand, whose, MEMBER + 1) + spell_field(field)
        case tree.Has():
            return f"{_asked_for(node, whose)} is there"
        case tree.IfElse(test, then, otherwise):
            return (
                f"{_operand(then, whose, 3)} if {_nested(test, whose)}, and otherwise {_operand(otherwise, whose, 3)}"
            )
        case tree.Loop(macro, over, variable, bodies):
            [words] = [words for types, words in MACROS[macro].bodies.items() if len(types) == len(bodies)]
            return words.format(_operand(over, whose, MEMBER), variable, *(_nested(body, whose) for body in bodies))
        case tree.Call():
            return _call(node, whose)
        case _:
            assert_never(node)


def describe_value(node: Expression) -> str:
    """The expression in words that fit the middle of a sentence."""
    return _nested(node, "")


def describe_lets(node: Expression) -> list[str]:
    """What each `let` in the expression stands for, before any that uses it."""
    return [f"{name} means {describe_value(body)}" for name, body in lets_in(node).items()]


def lets_in(node: Expression) -> dict[str, Expression]:
    """By name, each `let` that the expression uses, before any that uses it."""
    return {each.name: each.body for each in reversed(tree.find(node, tree.Named)) if "." not in each.name}


def cel_texts(node: Expression) -> list[str]:
    """The CEL text of each largest part that holds no short form."""
    if tree.find(node, tree.Always, Leaf, Count, Earlier, Total, tree.FieldValues):
        return [text for each in tree.operands(node) for text in cel_texts(each)]
    return [spell(node)]


def _call(call: tree.Call, whose: str) -> str:
    function = FUNCTIONS[call.function]
    if function.gathers:
        return function.words[1].format(listed(call, [_nested(each, whose) for each in call.arguments]))
    is_comparison = function.form == "infix" and function.overloads[0].result == "bool"
    match call.arguments:
        case (tree.Call("size", (tree.Loop("filter", over, variable, (body,)),)), limit) if is_comparison:
            counted = f"the number of elements in {_operand(over, whose, MEMBER)}"
            compared = function.words[2].format(counted, _operand(limit, whose, 4))
            return f"{compared} (counting each {variable} where {describe_condition(body, whose)})"
    if function.form == "infix":
        leasts = [max(function.precedence, 4), function.precedence + 1]
        if not is_comparison:  # "the size of x - 1" could be read in two ways
            pairs = zip(call.arguments, leasts, strict=True)
            leasts = [MEMBER + 1 if precedence(each) == MEMBER else least for each, least in pairs]
    else:
        leasts = [MEMBER + 1, 1] if call.function == "_[_]" else [MEMBER] * len(call.arguments)
    texts = (_operand(each, whose, least) for each, least in zip(call.arguments, leasts, strict=True))
    return function.words[len(call.arguments)].format(*texts)


def _operand(node: Expression, whose: str, least: int) -> str:
    """An operand in words, in parentheses if they would otherwise run into those around them."""
    binds = precedence(node)
    if isinstance(node, tree.Loop | tree.Has | tree.Not):
        binds = 0
    elif isinstance(node, tree.Call) and binds == MEMBER and FUNCTIONS[node.function].form != "brackets":
        binds = 0 if FUNCTIONS[node.function].overloads[0].result == "bool" else MEMBER
    elif binds == MEMBER:
        binds += 1  # a field can follow it directly
    text = describe_condition(node, whose)
    return f"({text})" if binds < least else text


def _nested(node: Expression, whose: str) -> str:
    text = describe_condition(node, whose)
    form = tree.short_form(node.part if isinstance(node, tree.Not) else node)
    has_clause = isinstance(form, Earlier) and form.where and not (form.latest and isinstance(node, tree.Not))
    return f"({text})" if isinstance(node, tree.AllOf | tree.AnyOf | tree.IfElse | tree.Loop) or has_clause else text


def _asked_for(has: tree.Has, whose: str) -> str:
    return _operand(has.operand, whose, MEMBER + 1) + ("" if has.field is None else spell_field(has.field))


def describe_total(total: Total) -> str:
    what = f"total of {total.of} over" if total.of else "number of"
    calls = f"{_WHOSE_CALLS[total.across]} calls of {' or '.join(total.tools)}{_same_words(total.same)}"
    window = f" in the last {period_words(total.within)}" if total.within else ""
    return f"the {what} {calls}{window}"


def _compared(form: Leaf | Count | Total, compared: str, whose: str) -> str:
    if isinstance(form, Total):
        return f"{describe_total(form)} {compared}"
    subject = _field(form.field, whose)
    if isinstance(form, Count):
        only = f" (counting those where {describe_condition(form.where, whose)})" if form.where else ""
        return f"the number of elements in {'every ' * (form.quantifier == 'every')}{subject} {compared}{only}"
    if parse_path(form.field).deep:
        subject = f"{form.quantifier} {'text' if form.kind == 'word' else form.kind} in {subject}"
    elif form.quantifier == "every":
        subject = f"every value of {subject}"
    return f"{_READ_AS[form.read_as]} {subject} {compared}" if form.read_as else f"{subject} {compared}"


def _field(field: str, whose: str) -> str:
    return show_path(field) if field.startswith(ITEM) else whose + show_path(field)


def _such_that(where: Expression | None) -> str:
    return f" where {_nested(where, _THAT_CALLS)}" if where else ""


def _same_words(fields: tuple[str, ...]) -> str:
    """The `same` fields in words.

    An input's field goes without its root, unless it would then read as a path from another.
    """
    short = {field: field.removeprefix("input.") for field in fields}
    names = [
        field if name.startswith(AUTHOR_ROOTS) and parse_path(name).root in AUTHOR_ROOTS else name
        for field, name in short.items()
    ]
    return " with the same " + " and ".join(names) if fields else ""
