"""Conditions, rules and guardrails."""

import json
import re
from typing import NamedTuple

from rulesctl.language import expressions as tree
from tests.engine.reference import past
from tests.engine.reference.logic import agreed, both, either, opposite, quantify
from tests.engine.reference.operators import OPERATORS, compare
from tests.engine.reference.readings import read_as
from tests.engine.reference.values import (
    BROKEN,
    MISSING,
    at,
    enter,
    everything,
    flatten,
    hides,
    inside,
    is_all_json,
    keys_of,
    kind_of,
    read,
)
from tests.language.reference import meaning
from tests.language.support import NOW, parsed


class Step(NamedTuple):
    roots: dict
    call: past.Call | None = None
    calls: tuple = ()  # those that the job has let through
    element: object = MISSING  # inside a `where`


def step_of(call, phase, calls=()):
    output = MISSING if phase == "before" else call.output
    payload = call.input if phase == "before" else output
    return Step({"input": call.input, "output": output, "payload": payload, "context": call.context}, call, calls)


def start_of(path, step):
    """The value at which a path starts, and the keys to follow from there."""
    keys = keys_of(path)
    return (step.roots[keys[0]], keys[1:]) if step.element is MISSING else (step.element, keys)


def comparison_in(condition):
    [name] = condition.keys() & OPERATORS.keys()
    return name, past.listed(condition[name])


def named(found, kind, name, wanted, quantifier, reading=None):
    """What the comparison says of each value at the end of a named path."""
    truths = []
    for value in flatten(found):
        as_text = [compare(name, each, wanted) for each in read_as(read(value, kind), reading)]
        if (held := read_as(inside(value, kind), reading)) and (reading is None or is_all_json(value)):
            as_held = quantify([compare(name, each, wanted) for each in held], quantifier)
            positive = "Not" not in name
            has_words = value != "null" and not is_all_json(value)
            seeks_one = positive != (quantifier == "every")
            as_text = [t if (t is positive if seeks_one else has_words) or t is as_held else None for t in as_text]
        truths += as_text
    return truths


def verdicts(condition, step):
    """Of a `field` condition on each of its values."""
    (name, wanted), (start, keys) = comparison_in(condition), start_of(condition["field"], step)
    kind = (
        "empty" if name.startswith("is") else kind_of(wanted[0]) if wanted else "number" if "Than" in name else "word"
    )
    if keys or step.element is not MISSING:
        return named(at(start, keys), kind, name, wanted, condition.get("quantifier"), condition.get("as"))
    return [compare(name, value, wanted) for value in read_as(everything(start, kind), condition.get("as"))]


def count(condition, step):
    name, wanted = comparison_in(condition)

    def of_one(found):
        elements = [] if found is MISSING or found is None else enter(found)
        if not isinstance(elements, list):
            return None
        truths = [holds(condition.get("where", {"always": True}), step._replace(element=each)) for each in elements]
        return agreed(compare(name, truths.count(True) + extra, wanted) for extra in range(truths.count(None) + 1))

    return quantify([of_one(each) for each in at(*start_of(condition["count"], step))], condition.get("quantifier"))


def earlier(condition, step):
    where = condition["earlier"].get("where", {"always": True})
    return past.earlier(condition["earlier"], step.call, step.calls, lambda roots: holds(where, Step(roots)))


def operand(text, step):
    """The expressions that the generator gives to operators: JSON, or one field of a root."""
    if not text.startswith(("input.", "context.")):
        return json.loads(text)
    root, key = text.split(".")
    holder = BROKEN if hides(step.roots[root], [key]) else enter(step.roots[root])
    return holder.get(key) if isinstance(holder, dict) else None


def written_out(condition, step):
    """The condition with what its expression gives in place of that, or None if the operator can't take it."""
    name, (given, *_) = comparison_in(condition)
    if not isinstance(given, dict):
        return condition
    given = operand(given["expr"], step)
    values = list(given) if isinstance(given, dict | list) else [given]
    kinds, only_text = {kind_of(each) for each in values}, "as" in condition or "qual" not in name
    if "Than" in name or "field" not in condition or ("number" in kinds and not only_text):
        numbers = [each for value in values for each in read(value, "number")]
        fits = kinds <= {"word", "number"} and BROKEN not in numbers
        return condition | {name: numbers} if fits else None
    return condition | {name: values} if kinds <= {"word"} or (kinds == {"boolean"} and not only_text) else None


def computed(condition, step):
    if not (plain := written_out(condition, step)):
        return None
    name, wanted = comparison_in(plain)
    lists = [each for each in map(enter, wanted) if isinstance(each, list)]
    held = [text for each in lists for text in each if isinstance(text, str)]
    return agreed(holds(plain | {name: each}, step) for each in (wanted, wanted + held))


def required(condition, step):
    form = {key: value for key, value in condition.items() if key != "ifAbsent"}
    spec = form.get("earlier") or form.get("total")
    paths = past.same_paths(spec) if spec else [form.get("field") or form["count"]]
    if spec and "of" in spec and past.is_of(spec, step.call):
        paths += [spec["of"]] * (step.roots[keys_of(spec["of"])[0]] is not MISSING)
    if any(each is MISSING or each is None for path in paths for each in at(*start_of(path, step))):
        return None
    if "field" in form and (plain := written_out(form, step)) and not verdicts(plain, step):
        return None
    return holds(form, step)


def field_values(each, step):
    """The texts that a Memory's `each` gives, with BROKEN for what can't be read."""
    start, keys = start_of(each["field"], step)
    if not keys:
        return read_as(everything(start, "word"), each.get("as"))
    return read_as([text for value in flatten(at(start, keys)) for text in read(value, "word")], each.get("as"))


def sources_of(step):
    """Each source as a list of texts, or as a map."""
    said = {who: [call.input["text"] for call in step.calls if call.tool == who] for who in ("user", "agent")}
    said["lastUser"] = said["user"][-1:]
    known = (step.roots["context"] or {}).get("known", [])
    return {f"conversation.{part}": texts for part, texts in said.items()} | {"context.known": known}


def not_from(condition, step):
    """For the generator's texts, whose tokens are their words without brackets and punctuation."""
    has = set()
    for source in map(sources_of(step).get, condition["notFrom"]):
        for text in source:
            if condition.get("as") == "link":
                alone = [f"https://{text}"] * bool(re.fullmatch(r"[\w/]+\.[\w./]+,?", text))  # so it is no file's name
                has.update(read_as([text, *alone], "link"))
            else:
                words = [word.strip("(),.").removeprefix("https://") for word in text.lower().split()]
                has.update([text.lower()] if isinstance(source, dict) else words)
    truths = [None if each is BROKEN else each.lower() not in has for each in field_values(condition, step)]
    return None if not truths and condition.get("ifAbsent") == "fire" else quantify(truths, condition.get("quantifier"))


FORMS = {
    tree.Always: lambda condition, step: True,
    tree.AllOf: lambda condition, step: both(holds(part, step) for part in condition["all"]),
    tree.AnyOf: lambda condition, step: either(holds(part, step) for part in condition["any"]),
    tree.Not: lambda condition, step: opposite(holds(condition["not"], step)),
    tree.Leaf: lambda condition, step: quantify(verdicts(condition, step), condition.get("quantifier")),
    tree.Count: count,
    tree.Earlier: earlier,
    tree.Total: lambda condition, step: past.total(
        condition["total"], *comparison_in(condition), step.call, step.calls, step.roots
    ),
    tree.Computed: computed,
    tree.Required: required,
    tree.NotFrom: not_from,
    tree.FieldValues: field_values,
}
KEYS = {
    "always": tree.Always, "all": tree.AllOf, "any": tree.AnyOf, "not": tree.Not,
    "field": tree.Leaf, "count": tree.Count, "earlier": tree.Earlier, "total": tree.Total,
}  # fmt: skip


def holds(condition, step):
    """A `match` check."""
    if "notFrom" in condition:
        return FORMS[tree.NotFrom](condition, step)
    if condition.get("ifAbsent") == "fire":
        return FORMS[tree.Required](condition, step)
    if any(isinstance(condition.get(name), dict) for name in OPERATORS):
        return FORMS[tree.Computed](condition, step)
    if "expr" in condition:
        truth = meaning(parsed(condition["expr"]), step.roots | {"tool": step.call.tool, "now": NOW})
        return truth if isinstance(truth, bool) else None
    [key] = condition.keys() & KEYS.keys()
    return FORMS[KEYS[key]](condition, step)


def guardrail_fires(guardrail, phase, input, output):
    rules = guardrail["rules"]
    always = {rule["applyTo"] for rule in rules if "applyTo" in rule}
    compared = [rule for rule in rules if "applyTo" not in rule]
    fields = [field for rule in compared for field in rule["fieldSelector"].get("fields", [])]
    selects_all = any("fields" not in rule["fieldSelector"] for rule in compared)
    after_only = "output" in always or any(field["source"] == "output" for field in fields)
    after_too = "input" not in always and (selects_all or "inputAndOutput" in always)
    if not (not after_only if phase == "before" else after_only or after_too):
        return False
    sides = [input, output] if after_only else [input if phase == "before" else output]
    truths = []
    for rule in compared:
        kind = "empty" if rule["operator"].startswith("is") else rule["$ruleType"]
        name, wanted, quantifier = rule["operator"], [rule.get("value")], rule.get("quantifier")
        selections = [
            named(at(side, keys_of(field["path"])), kind, name, wanted, quantifier)
            for field in rule["fieldSelector"].get("fields", [])
            for side in [input if field["source"] == "input" else output]
        ]
        everywhere = [compare(name, value, wanted) for side in sides for value in everything(side, kind)]
        truths += [quantify(verdicts, quantifier) for verdicts in selections or [everywhere]]
    return both(truths) is not False


def fires(document, call, phase, calls=()):
    if "rules" in document:
        return guardrail_fires(document, phase, call.input, call.output)
    if document["when"] not in (phase, "both") or not past.is_of({"tool": document.get("tools", "*")}, call):
        return False
    return holds(document["check"], step_of(call, phase, calls)) is not False
