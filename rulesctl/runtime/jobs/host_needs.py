"""What a host has to know of the rules: what they read, whose messages they need, and what they always refuse."""

from collections.abc import Collection, Iterator

from rulesctl.engine.checker import Checker
from rulesctl.engine.evaluate import compile_condition
from rulesctl.engine.keeping.keeper import Keeper
from rulesctl.engine.selection import select
from rulesctl.engine.step import Step
from rulesctl.language.expressions import Count, Expression, Leaf, atoms
from rulesctl.language.markers import UNREADABLE
from rulesctl.language.paths import parse_path
from rulesctl.language.reads import fields_of, is_timeless, reads_past
from rulesctl.model.decisions import result_of
from rulesctl.model.messages import SPEAKERS
from rulesctl.model.rules import Rule
from rulesctl.model.settings import Controls
from rulesctl.runtime.calls.checkpoints import OutputPath


def _read_after(checker: Checker, tool: str) -> Iterator[tuple[Rule, Expression]]:
    """The comparisons that are evaluated after a call of the tool: by its own rules, and for
    those that look back on it.
    """
    for rule in checker.rules_for(tool, "after"):
        yield from ((rule, atom) for atom in atoms(rule.condition))
    for rule in checker.rules.values() if checker.uses_facts(tool) else ():
        if reads_past(rule.condition):
            yield from ((rule, atom) for each in Keeper([rule]).read_after(tool) for atom in atoms(each))


def output_paths(checker: Checker, tool: str) -> list[OutputPath]:
    read = [(field, None, rule) for rule, atom in _read_after(checker, tool) for field in fields_of(atom)]
    read += [
        (field, None, rule)
        for rule in checker.rules.values()
        if rule.memories
        for writer in Keeper([rule]).of_tool(tool).memories
        for field in writer.output_fields()
    ]
    read += [("output.**", None, rule) for rule in checker.rules_for(tool, "after") if rule.judged]  # a judge sees all
    edited = [(edit.field, rule.id, rule) for rule in checker.rules_for(tool, "after") for edit in rule.edits]
    paths = [OutputPath(field, filter, rule.status == "shadow") for field, filter, rule in (*read, *edited)]
    return [each for each in dict.fromkeys(paths) if parse_path(each.field).side not in ("input", "context")]


def always_refused(checker: Checker, tool: str, controls: Controls) -> bool:
    """Whether a rule that rejects or stops is true of a call of which nothing is known but its tool."""
    step = Step(tool, "before", UNREADABLE, None, UNREADABLE, None, UNREADABLE, None, UNREADABLE)
    return any(
        not rule.judged
        and result_of(rule, "violation").calls_for(controls) in ("reject", "stop")
        and is_timeless(rule.condition)
        and compile_condition(rule.condition)(step, None) is True
        for rule in checker.rules_for(tool, "before")
    )


def unheard(checker: Checker, speakers: Collection[str]) -> str:
    """Why a host that reports only these speakers can't run the job, if it can't."""
    for speaker in SPEAKERS:
        if speaker not in speakers and (rule := checker.speakers_needed.get(speaker)):
            return f"The rule `{rule}` needs the {speaker}'s messages, which this host can't report."
    return ""


def misled_rule(checker: Checker, original: Step, filtered: Step) -> str | None:
    """A rule that would read the call otherwise afterwards, were it given the filtered input for the original."""

    def differs(atom: Expression) -> bool:
        if isinstance(atom, Leaf | Count):
            test = compile_condition(atom)
            return test(original, None) != test(filtered, None)
        return any(select(path, original) != select(path, filtered) for path in map(parse_path, fields_of(atom)))

    for rule, atom in _read_after(checker, original.tool):
        if rule.status != "shadow" and rule.severity != "warning" and differs(atom):
            return rule.id
    return None
