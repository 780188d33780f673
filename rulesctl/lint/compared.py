"""The texts that an expression compares with get the checks that a short form's values get."""

from collections.abc import Iterator

from rulesctl.language import expressions as tree
from rulesctl.language.expressions import Call, Computed, Expression, Leaf, Recall, ValueOf, find
from rulesctl.language.paths import show_path
from rulesctl.lint.calls import shown
from rulesctl.lint.catalogue import entered, tool_names
from rulesctl.lint.fields import never_listed
from rulesctl.lint.inference import Inference
from rulesctl.lint.places import Fault
from rulesctl.lint.plain_forms import SHORT_OPERATORS
from rulesctl.lint.possible import (
    ANY,
    Declared,
    Made,
    Options,
    constants,
    from_spots,
    is_keyed,
    keys_of,
    listed_values,
    members_of,
)
from rulesctl.lint.reads import Setting
from rulesctl.lint.selectors import unknown_tool
from rulesctl.lint.values import Comparing, text_slip
from rulesctl.model.rules import Scope

_OPERATORS = {name: operator for name, operator in SHORT_OPERATORS.items() if "Than" not in operator}
_READ_AS = {"emails": "email", "email": "email", "host": "host", "links": "link", "link": "link", "path": "path"}
_CASES = {"lowerAscii": bytes.lower, "upperAscii": bytes.upper}


def check_compared(inference: Inference, setting: Setting, scope: Scope) -> Iterator[Fault]:
    for node, options in list(inference.seen.values()):
        if isinstance(node, tree.Has) and isinstance(node.operand, Recall) and node.field is None:
            if is_keyed(inference.of(node.operand)):
                message = f"{shown(node.operand)} has keys, so it is there from the start, as an empty map."
                yield Fault(
                    node, ("matches-everything", "warning", message, "Ask for one key, with `key in memory.ID`.")
                )
        elif isinstance(node, Call) and options is not ANY and node.function in (*_OPERATORS, "_[_]"):
            yield from _check_call(node, inference, setting, scope)


def _check_call(call: Call, inference: Inference, setting: Setting, scope: Scope) -> Iterator[Fault]:
    (subject, other), name = call.arguments, call.function
    ours, theirs = inference.of(subject), inference.of(other)
    if name == "_[_]":
        yield from _never_listed(other, shown(other), theirs, keys_of(ours), is_shared=True)
        return
    theirs = members_of(theirs) if name == "in" else theirs
    said = shown(subject)
    if name in ("==", "!=", "in") and constants(ours) and not constants(theirs):
        said, other, ours, theirs = (
            f"an element of {shown(other)}" if name == "in" else shown(other),
            subject,
            theirs,
            ours,
        )
    made_by = {each.made_by if isinstance(each, Made) else "" for each in ours}
    source = made_by.pop() if len(made_by) == 1 else ""
    comparing = Comparing(_OPERATORS[name], _READ_AS.get(source), name)
    for text in _texts(theirs):
        if slip := text_slip(comparing, text):
            yield Fault(other, slip)
        elif source in _CASES and name != "matches" and (cased := _CASES[source](text.encode()).decode()) != text:
            message = f"After `{source}`, no text matches `{text[:80]}`."
            yield Fault(other, ("matches-nothing", "error", message, f"Write `{cased[:80]}`."))
        elif source == "tool" and comparing.is_equality and not setting.catalogue.matching(scope, text, (), ()):
            yield Fault(other, unknown_tool(text, scope, setting.catalogue))
    if comparing.is_equality:
        yield from _never_listed(other, said, ours, theirs, is_shared=bool(find(other, ValueOf)))


def check_computed_rows(node: Computed, given: Options, values: Options, setting: Setting) -> Iterator[Fault]:
    """Checks the values that a comparison takes from a table's rows.

    A single constant is checked as a short form instead.
    """
    form = node.form
    if isinstance(form, Leaf) and len(given) > 1:
        comparing = Comparing(form.operator, form.read_as)
        yield from (Fault(node.operand, slip) for text in _texts(values) if (slip := text_slip(comparing, text)))
        if comparing.is_equality and not form.read_as:
            spots = [
                each for each in entered(setting.read(form.field, form).end.spots) if each.shape.types != {"array"}
            ]
            field = from_spots(spots, setting.tools[0].name, "input")
            yield from _never_listed(node.operand, f"`{show_path(form.field)}`", field, values, is_shared=True)


def _texts(options: Options) -> list[str]:
    return list(dict.fromkeys(value for value in constants(options) if type(value) is str))


def _never_listed(at: Expression, subject: str, field: Options, given: Options, is_shared: bool) -> Iterator[Fault]:
    tools = [each.tool for each in field if isinstance(each, Declared)]
    if tools and (listed := listed_values(field)):
        for _, slip in never_listed(f"{subject} of {tool_names(tools)}", _texts(given), listed, is_shared):
            yield Fault(at, slip)
