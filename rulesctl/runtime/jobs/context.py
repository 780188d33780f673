"""The part of a job's context that the store keeps."""

from typing import Any

from rulesctl.engine.checker import Checker
from rulesctl.engine.filters.edits import Unfilterable, apply_edits
from rulesctl.engine.payloads import convert, visible
from rulesctl.engine.records import records_in
from rulesctl.language.expressions import Earlier, find
from rulesctl.language.paths import parse_path
from rulesctl.language.reads import fields_of
from rulesctl.runtime.events import to_json


def context_to_keep(checker: Checker, context: dict[str, Any]) -> tuple[dict[str, Any], tuple[str, ...]]:
    """What a resumed job needs of its context, and the keys of that which can't be stored.

    That is the keys that conditions read, or all of it for the controller, less whatever any filter might remove.
    A model's aliases and hidden fields are not stored either.
    """
    context, rules = convert(context), checker.rules.values()
    conditions = [rule.condition for rule in rules]
    conditions += [each for rule in rules for memory in rule.memories for each in memory.expressions]
    conditions += [node.where for each in conditions for node in find(each, Earlier) if node.where]
    paths = [path for each in conditions for field in fields_of(each) if (path := parse_path(field)).root == "context"]
    everything = any(not path.keys or not isinstance(path.keys[0], str) for path in paths)
    read = set(context) if everything else context.keys() & {path.keys[0] for path in paths}
    needed = context if any(rule.judged for rule in rules) else {key: context[key] for key in read}
    edits = [edit for rule in rules for edit in rule.edits if parse_path(edit.field).root == "context"]
    try:
        kept = visible(apply_edits(needed, edits))
    except Unfilterable:
        kept = {}
    lost = {key for key in read if any(records_in(context[key])) or to_json([kept.get(key)]) != to_json([context[key]])}
    return kept, tuple(sorted(lost))
