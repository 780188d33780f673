"""The sentences of a review, which the text and the Markdown share."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from rulesctl.diff.changes import DIRECTIONS, Change, Impact, Review, Use, Witness
from rulesctl.model.call_wording import describe_call, json_text
from rulesctl.model.rulebook import scope_name
from rulesctl.model.wording import count_of

LABELS = {
    "loosens": "Loosens",
    "both": "Loosens and tightens",
    "unknown": "Direction unknown",
    "tightens": "Tightens",
    "equivalent": "No effect on steps",
}
_COUNTED = {
    "loosens": "loosening",
    "both": "both loosening and tightening",
    "unknown": "of unknown direction",
    "tightens": "tightening",
    "equivalent": "with no effect on steps",
}


class Style(NamedTuple):
    """How a format keeps what users wrote from being read as anything but text."""

    text: Callable[[str], str]
    code: Callable[[str], str]


def tally(changes: Sequence[Change | Use]) -> str:
    counts = Counter(change.direction for change in changes)
    return ", ".join(f"{counts[each]:,} {_COUNTED[each]}" for each in DIRECTIONS if counts[each])


def overview(review: Review, style: Style) -> Iterator[str]:
    if review.changes:
        yield f"{count_of(len(review.changes), 'change')}: {tally(review.changes)}."
    else:
        yield "No rule or setting changed."
    if review.broken:
        yield f"With this change, {count_of(len(review.broken), 'guarantee')} can't be proved. No note excuses that."
    if review.replay:
        yield f"The outcome changes for {review.replay.changed:,} of {count_of(review.replay.calls, 'recorded call')}."
    if review.unexplained:
        yield f"A note is missing on {count_of(len(review.unexplained), 'change')} that may loosen."
    yield from (f"Warning: {style.text(notice)}" for notice in review.notices[:10])


def summary(change: Change, style: Style, most: int | None = None) -> str:
    details = [style.text(each) for each in change.details[:most]]
    if len(details) < len(change.details):
        details.append(f"and {len(change.details) - len(details):,} more")
    return (". " if change.subject in ("rule", "value", "memory") and change.change != "modified" else "; ").join(
        details
    ) + "."


def evidence(change: Change, style: Style, most: int | None = None) -> Iterator[str]:
    """The lines under a change. None starts with what a user wrote."""
    yield from _grounds(change, style)
    for use in change.uses[:most]:
        yield " ".join([f"{use.kind} {style.code(use.rule)}: {LABELS[use.direction]}.", *_grounds(use, style)])
    if rest := change.uses[len(change.uses[:most]) :]:
        yield f"And {count_of(len(rest), 'more rule')}: {tally(rest)}."
    if change.replay:
        yield from _impact(change.replay, style)
    if change.note:
        yield f"Note: {style.text(' '.join(change.note.split()))}"
    elif change.advice:
        yield f"Needs a note. {change.advice}"


def _grounds(change: Change | Use, style: Style) -> Iterator[str]:
    for witness in change.witnesses:
        yield f"{'Looser' if witness.direction == 'loosens' else 'Stricter'}: {_witness(witness, style)}"
    if change.reason:
        yield style.text(change.reason)


def _witness(witness: Witness, style: Style) -> str:
    call = witness.call
    words = describe_call(call, witness.earlier, style.code)
    if call.mission:
        words += f" in {style.text(scope_name((call.mission, call.job) if call.job else (call.mission,)))}"
    return f"{words}{' in evals' if witness.evals else ''}: {style.text(f'{witness.was}, now {witness.now}')}."


def _impact(impact: Impact, style: Style) -> Iterator[str]:
    if not impact.affected:
        yield "Replay: no recorded call is treated differently."
        return
    words = f"Replay: the outcome changes for {count_of(impact.changed, 'call')}"
    if impact.affected > impact.changed:
        words += f", and {impact.affected - impact.changed:,} with the same outcome get other treatment"
    yield f"{words} ({'; '.join(f'{number:,} {each}' for each, number in impact.outcomes.items())})."
    for example in impact.examples:
        values = f" {json_text(example.values)}" if example.values else ""
        call = style.code(example.tool + values)
        yield f"Line {example.line}, {example.phase} {call}: {example.was}, now {example.now}."
