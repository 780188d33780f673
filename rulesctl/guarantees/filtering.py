"""What filters rule out of the input that a tool gets."""

from collections.abc import Iterator, Sequence

from rulesctl.analysis.queries import at_checkpoint
from rulesctl.analysis.reach import edit_within, may_overlap
from rulesctl.language.expressions import AllOf, Always, Condition, Has, Leaf, Name, Not, atoms
from rulesctl.language.paths import parse_path, spell
from rulesctl.language.reads import fields_of
from rulesctl.model.rules import Edit, Rule


def input_edits(rule: Rule) -> list[Edit]:
    edits = rule.edits if "before" in rule.phases else ()
    return [
        Edit("input" + edit.field.removeprefix(side), edit.pattern, edit.replacement)
        for edit in edits
        if (side := parse_path(edit.field).root) in ("input", "payload")
    ] + [edit for edit in edits if edit.field.startswith("$")]


def ruled_out(condition: Condition, filters: Sequence[Rule]) -> Iterator[Condition]:
    """Conditions that are false of every input that has been through these filters, which are all that apply.

    If a field is there, then no filter that removes it has fired.
    """
    if any(edit.pattern is not None for rule in filters for edit in input_edits(rule)):
        return  # a mask rewrites keys too, so it can bring a field back
    for rule in filters:
        others = [edit.field for other in filters if other is not rule for edit in input_edits(other)]
        if any(may_overlap(field, other) for field in fields_of(rule.condition) for other in others):
            continue  # it fired or not on an input that has changed since
        for field, found in filter(None, map(_presence, atoms(condition))):
            if any(_removes(edit, field) for edit in input_edits(rule)):
                fires = at_checkpoint(rule.condition, "before")
                yield found if isinstance(fires, Always) else AllOf((found, fires))


def _removes(edit: Edit, field: str) -> bool:
    """Whether the edit removes the field. A path that ends at a whole side or in `**` only empties its field."""
    path, read = parse_path(edit.field), parse_path(field)
    is_inside = not path.deep or (not path.keys and bool(read.keys))
    return is_inside and read.root == "input" and edit_within(Edit(field), edit)


def _presence(atom: Condition) -> tuple[str, Condition] | None:
    """The field that the atom reads, and a condition on the atom that is false where that field is absent."""
    if isinstance(atom, Leaf) and not (atom.operator == "isEmpty" and parse_path(atom.field).deep):
        return atom.field, Not(atom) if atom.operator == "isEmpty" else atom
    if isinstance(atom, Has) and atom.operand == Name("input") and atom.field:
        return spell("input", (atom.field,)), atom
    return None
