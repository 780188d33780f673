"""What the rules read after a call, for hosts that can't show them the step just as it was."""

from collections.abc import Iterator

from rulesctl.engine.checker import Checker
from rulesctl.engine.evaluate import compile_condition
from rulesctl.engine.selection import select
from rulesctl.engine.step import Step
from rulesctl.language.expressions import Atom, Count, Earlier, Leaf, Total, atoms, fields_of, memories_of
from rulesctl.language.paths import parse_path
from rulesctl.model.rules import Rule
from rulesctl.model.tool_names import matches_any
from rulesctl.runtime.calls.checkpoints import OutputPath


def _read_after(checker: Checker, tool: str) -> Iterator[tuple[Rule, Atom]]:
    """What is tested after a call of the tool: by its own rules, and for those that look back on it."""
    for rule in checker.rules_for(tool, "after"):
        yield from ((rule, atom) for atom in atoms(rule.condition))
    for rule in checker.rules.values() if checker.uses_facts(tool) else ():
        for node in memories_of(rule.condition):
            if matches_any(tool, node.tools) and (isinstance(node, Earlier) or node.phase == "after"):
                where = atoms(node.where) if isinstance(node, Earlier) and node.where else ()
                yield from ((rule, atom) for atom in (node, *where))


def output_paths(checker: Checker, tool: str) -> list[OutputPath]:
    read = [(field, None, rule) for rule, atom in _read_after(checker, tool) for field in fields_of(atom)]
    edited = [(edit.field, rule.id, rule) for rule in checker.rules_for(tool, "after") for edit in rule.edits]
    paths = [OutputPath(field, filter, rule.status == "shadow") for field, filter, rule in (*read, *edited)]
    return [each for each in dict.fromkeys(paths) if parse_path(each.field).side not in ("input", "context")]


def misled_rule(checker: Checker, original: Step, filtered: Step) -> str | None:
    """A rule that would read the call otherwise afterwards, were it given the filtered input for the original."""

    def differs(atom: Atom) -> bool:
        if isinstance(atom, Earlier | Total):
            return any(select(path, original) != select(path, filtered) for path in map(parse_path, atom.same))
        test = compile_condition(atom)
        return isinstance(atom, Leaf | Count) and test(original, None) != test(filtered, None)

    for rule, atom in _read_after(checker, original.tool):
        if rule.status != "shadow" and rule.severity != "warning" and differs(atom):
            return rule.id
    return None
