"""Checks on the expressions of a Rule or a Memory, each about the call that it is worked out on."""

from collections.abc import Iterator
from functools import partial

from rulesctl.language import expressions as tree
from rulesctl.language.comparisons import OPERATORS
from rulesctl.language.constants import with_values
from rulesctl.language.expressions import Computed, Expression, Leaf, Name, Recall, Required, ValueOf, find, short_form
from rulesctl.language.values import TYPE_WORDS, Type, Unknown, read_constant
from rulesctl.lint import places
from rulesctl.lint.calls import can_be, check_literal_pattern, shown, type_fault
from rulesctl.lint.catalogue import UNDECLARED, Catalogue
from rulesctl.lint.compared import check_compared, check_computed_rows
from rulesctl.lint.definitions import Definitions, as_rule, unused_lets
from rulesctl.lint.inference import Inference
from rulesctl.lint.loops import costly_loops
from rulesctl.lint.places import Fault
from rulesctl.lint.possible import (
    ANY,
    ANY_JSON,
    Fixed,
    Made,
    Options,
    constants,
    declared,
    describe,
    either,
    from_spots,
    members_of,
    types_of,
)
from rulesctl.lint.reads import Setting, parts, setting_of
from rulesctl.model.definitions import Memory, Value
from rulesctl.model.rules import SIDE_OF, Rule
from rulesctl.model.tool_names import is_glob
from rulesctl.source.document import Document
from rulesctl.source.problems import Problem

_TYPE_OF_KIND: dict[str, Type] = {"word": "text", "number": "number", "boolean": "bool"}


class ExpressionChecks:
    def __init__(self, catalogue: Catalogue, definitions: Definitions) -> None:
        self._catalogue, self._definitions = catalogue, definitions
        self._remembered: dict[int, Options] = {}  # by the id of a Memory's document

    def check(self, document: Document, rule: Rule) -> Iterator[Problem]:
        """The problems in a document's expressions. `rule` is the document's own, or stands for its Memory."""
        top, faults = setting_of(rule, self._catalogue), list[Fault]()
        inferences = {top: self._inference(document, top)}
        for atom, setting in parts(rule.condition, rule.scope, top):
            inference = inferences.get(setting) or inferences.setdefault(setting, self._inference(document, setting))
            atom = atom.form if isinstance(atom, Required) else atom
            if isinstance(atom, Computed):
                faults += _check_operand(atom, inference, setting)
            elif not (short_form(atom) or isinstance(atom, tree.Always | tree.FieldValues)):
                inference.truth(atom)
                faults += [*costly_loops(atom, inference), *_constant_truth(atom, inference)]
        unused = unused_lets(document)
        others = [each.expression for each in document.expressions if each.at[0] == "let" and each.at[1] in unused]
        if isinstance(memory := document.content, Memory):
            others += [each for each in (memory.each, memory.key, memory.value) if each]
            faults += _check_memory(memory, inferences[top])
        for each in others:
            inferences[top].of(each)
            faults += costly_loops(each, inferences[top])
        for setting, inference in inferences.items():
            faults += [*inference.faults, *check_compared(inference, setting, document.scope)]
        yield from (places.problem_at(document, fault.at, fault.slip) for fault in faults)
        if len(rule.tools) > 1 and not faults and self._catalogue.in_scope(rule.scope) and document.rule:
            yield from self._unreadable_tools(document, rule)

    def _inference(self, document: Document, setting: Setting) -> Inference:
        def outside(node: Name | ValueOf | Recall) -> Options:
            if not isinstance(node, Name):
                return self._defined(document, node)
            if node.name == "item" and setting.item is None and isinstance(memory := document.content, Memory):
                return members_of(inference.of(memory.each)) if memory.each else ANY
            return _of_the_step(node, setting)

        return (inference := Inference(outside))

    def _defined(self, user: Document, node: ValueOf | Recall) -> Options:
        if (document := self._definitions.visible(node, user.scope)) is None:
            raise self._definitions.unknown(node, user.scope)
        if isinstance(document.content, Value):
            return (Fixed(read_constant(document.content.json)),)
        if not isinstance(memory := document.content, Memory):
            return ANY
        if id(document) not in self._remembered:
            # What a Memory finds when it reads itself.
            self._remembered[id(document)] = (Made("map", ANY, ANY, made_by="key"),) if memory.key else ANY
            of = self._inference(document, setting_of(as_rule(memory), self._catalogue)).of
            held = of(memory.value)
            # Constants say what can be written, and not what has been.
            held = either([*held, Made("null")]) if constants(held) else held
            self._remembered[id(document)] = (Made("map", held, of(memory.key), made_by="key"),) if memory.key else held
        return self._remembered[id(document)]

    def _unreadable_tools(self, document: Document, rule: Rule) -> Iterator[Problem]:
        """Reports a rule that works on one of its tools, and is unknown for every call of another."""
        for at, name in enumerate(rule.tools):
            if not is_glob(name) and (tools := self._catalogue.matching(rule.scope, None, (name,), ())):
                inference = self._inference(document, setting_of(rule, self._catalogue, tools))
                inference.of(rule.condition)
                lacking = {id(each.at): each for each in inference.faults if each.slip[0] == "unknown-field"}
                if missing := _failure(rule.condition, lacking):
                    message = f"This rule fires on every call of `{name}`. {missing.slip[2]}"
                    fix = f"Give `{name}` a rule on its own fields, or ask `has(…)` first."
                    yield document.problem("unknown-field", message, fix, "tools", at, severity="warning")


def _failure(node: Expression, faults: dict[int, Fault]) -> Fault | None:
    """The fault that leaves the node unknown, whatever the step."""
    if isinstance(node, tree.Has) or short_form(node):
        return None
    inside = tree.operands(node)[: 1 if isinstance(node, tree.IfElse | tree.Loop) else None]
    failures = [faults.get(id(node)), *(_failure(each, faults) for each in inside)]
    if isinstance(node, tree.AllOf | tree.AnyOf) and not all(failures[1:]):
        return None
    return next(filter(None, failures), None)


def _of_the_step(node: Name, setting: Setting) -> Options:
    match node.name:
        case "now":
            return (Made("time"),)
        case "tool":
            return (Made("text", made_by="tool"),)
        case "item":
            return from_spots(setting.item or (), setting.tools[0].name, "output")
        case "context" | "conversation":
            return ANY_JSON
    tools = setting.tools or UNDECLARED
    if tools is UNDECLARED:
        return ANY_JSON
    sides = [SIDE_OF[phase] for phase in setting.phases]
    return either(each for side in (sides if node.name == "payload" else [node.name]) for each in declared(tools, side))


def _constant_truth(atom: Expression, inference: Inference) -> Iterator[Fault]:
    """Reports a part that is always true or always false.

    A Value may be a switch, so only what the rule spells out counts.
    """
    values = constants(inference.of(atom))
    if len(values) == 1 and type(values[0]) is bool and not find(atom, ValueOf) and not find(atom, tree.Named):
        if not values[0]:
            fix = "Compare a field. To switch a rule off, write `status: inactive`."
            yield Fault(atom, ("matches-nothing", "error", f"{shown(atom)} is false for every step.", fix))
        elif not isinstance(atom, tree.Constant):
            fix = "Compare a field, and write its name without quotes."
            yield Fault(atom, ("matches-everything", "warning", f"{shown(atom)} is true for every step.", fix))


def _check_operand(node: Computed, inference: Inference, setting: Setting) -> Iterator[Fault]:
    """Checks an `{expr: …}` that is given as an operator's value."""
    form, given = node.form, inference.of(node.operand)
    yield from costly_loops(node.operand, inference)
    kinds = ("number",) if not isinstance(form, Leaf) else ("word",) if form.read_as else OPERATORS[form.operator].kinds
    wanted = [_TYPE_OF_KIND[kind] for kind in kinds]
    values = either([*(each for each in given if types_of((each,)) - {"list", "map"}), *members_of(given)])
    try:
        if values and not any(map(partial(can_be, values), wanted)):
            needs = " or ".join(TYPE_WORDS[each] for each in wanted)
            message = f"`{form.operator}` takes {needs}, and {shown(node.operand)} gives {describe(values)}."
            raise type_fault(node.operand, message, "Use another operator, or write the whole check as `expr`.", values)
        for value in constants(values) if form.operator == "matchesRegex" else ():
            check_literal_pattern(node.operand, str(value))
        for value in constants(given) if len(given) == 1 else ():
            with_values(form, value)
    except Fault as fault:
        yield fault
    except Unknown:
        message = f"{shown(node.operand)} holds {describe(values)}, and `{form.operator}` takes values of one type."
        yield type_fault(node.operand, message, "Write every value in the same way.")
    else:
        yield from check_computed_rows(node, given, values, setting)


def _check_memory(memory: Memory, inference: Inference) -> Iterator[Fault]:
    if memory.each and not members_of(each := inference.of(memory.each)) and not types_of(each) & {"list", "map"}:
        message = f"`each` needs a list, and {shown(memory.each)} is {describe(each)}."
        yield type_fault(memory.each, message, "For one entry, write `key` in place of `each`.", each)
    elif memory.key and not types_of(key := inference.of(memory.key)) & {"text", "number"}:
        message = f"A key is text or a number, and {shown(memory.key)} is {describe(key)}."
        yield type_fault(memory.key, message, "Name one field as the `key`, such as `item.id`.", key)
