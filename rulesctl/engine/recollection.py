"""What a condition read of a job's past, for those who approve or audit a step."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

from msgspec.structs import replace

from rulesctl import limits
from rulesctl.engine.evaluate import compile_condition, compile_value
from rulesctl.engine.facts.conversation import part_of
from rulesctl.engine.facts.encoding import as_shown
from rulesctl.engine.memory.entries import Remembered
from rulesctl.engine.memory.same import keys_of
from rulesctl.engine.memory.totals import Bounds, sums_reader
from rulesctl.engine.not_from import CompiledNotFrom
from rulesctl.engine.step import Step
from rulesctl.engine.trace import deciding_parts
from rulesctl.language.expressions import Condition, NotFrom, Required, Total, find
from rulesctl.language.markers import UNREADABLE
from rulesctl.language.paths import show_path
from rulesctl.language.reads import look_backs
from rulesctl.language.spelling import spell as as_cel
from rulesctl.language.wording import describe_total

_SIDES = ("input", "output", "context")
_MOST_VALUES = 50
_MESSAGES = 5  # the latest of one speaker
_MESSAGE_CHARACTERS = 4000


def remembered_values(condition: Condition, step: Step) -> dict[str, Any]:
    """Entries of Memories, totals and messages, each under the words for it, and the values that no source had.

    One that depends on a value which a filter took out of the step is left out, since it would give that away.
    """
    used = dict(_read(condition, replace(step, memo={})))
    if used and any(getattr(step, side) is not getattr(step, f"filtered_{side}") for side in _SIDES):
        harmless = dict(_read(condition, _as_filtered(step)))
        totals = {describe_total(node) for node in look_backs(condition) if isinstance(node, Total)}
        used = {
            label: value
            for label, value in used.items()
            if label in harmless and (label not in totals or harmless[label] == value)
        }
    return _unsourced(condition, step) | used


def _as_filtered(step: Step) -> Step:
    return replace(step, memo={}, **{"output": None, "context": None} | step.shown())


def _unsourced(condition: Condition, step: Step) -> dict[str, Any]:
    """The values, as filtered, for which a `notFrom` that decided the result holds or may hold."""
    if not find(condition, NotFrom):
        return {}
    parts = [part.form if isinstance(part, Required) else part for part, _ in deciding_parts(condition, step)]
    shown, found = _as_filtered(step), {}
    for part in parts:
        if isinstance(part, NotFrom):
            shown.budget = limits.EXPRESSION_STEPS
            verdicts = CompiledNotFrom(part, compile_value).verdicts(shown, None)
            new = (value for value, is_new in verdicts if is_new is not False and value is not UNREADABLE)
            if values := list(islice(new, _MOST_VALUES)):
                field, sources = show_path(part.values.field), " or ".join(map(as_cel, part.sources))
                found[f"what {field} had that is not from {sources}"] = values
    return found


def _read(condition: Condition, step: Step) -> Iterator[tuple[str, Any]]:
    compile_condition(condition)(step, None)
    for key, found in list(step.memo.items()):
        if isinstance(found, Remembered):
            yield from ((label, as_shown(value)) for label, value in found.used().items())
        elif isinstance(key, tuple) and key[0] is part_of:
            texts = {f"[{at}]": text for at, text in enumerate(found)} if isinstance(found, list) else {"": found}
            for place, text in list(texts.items())[-_MESSAGES:]:
                yield f"conversation.{key[1]}{place}", shortened(as_shown(text))
    for node in look_backs(condition):
        if isinstance(node, Total) and (keys := keys_of(node, step)):
            sums = list(map(_amount, sums_reader(node)(keys, step)))
            yield describe_total(node), sums[0] if len(sums) == 1 else sums


def shortened(text: str) -> str:
    return text if len(text) <= _MESSAGE_CHARACTERS else f"{text[:_MESSAGE_CHARACTERS]}…"


def _amount(bounds: Bounds | None) -> Any:
    if bounds is None:
        return "(unknown)"
    low, high = (int(each) if each.denominator == 1 else as_shown(each) for each in bounds)
    return low if low == high else f"{low} to {high}"
