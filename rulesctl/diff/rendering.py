"""A review as text, JSON or a pull-request comment. What users wrote stays text in each."""

import html
import json
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from rulesctl.diff.changes import Change, Review, Use, Witness
from rulesctl.diff.sentences import LABELS, Style, evidence, overview, summary, tally
from rulesctl.language.markers import ABSENT
from rulesctl.model.calls import Call
from rulesctl.model.logs import without_commands

COMMENT_BYTES = 60_000  # GitHub takes 65,536 characters, and the rest is for whoever posts the comment
_MOST_CHARACTERS = 600  # of one phrase in a comment
_MOST_DETAILS = 10
_FAILURES = {"broken": "This guarantee is broken", "undecided": "This guarantee has no proof"}

_MARKUP = re.compile(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])")
# Forges find mentions, references, emoji and addresses after they have undone escapes, so these need a break.
_LINKED = re.compile(
    r"(?<=@)|(?<=#)(?=\d)|(?<=:)(?=//|[\w+-]+:)|(?<=www)(?=\.)|(?<=gh-)(?=\d)"
    r'|(?<=!)(?=\d)|(?<=&amp;)(?=\d)|(?<=%)(?=[\w"])|(?<=\{)(?=[+-])',  # GitLab's, and its inline diffs
    re.IGNORECASE,
)


def render(review: Review, format: str) -> str:
    """The review in a format: `text`, `json` or `markdown`."""
    return without_commands({"text": _text, "json": _json, "markdown": _markdown}[format](review))


def _plain(text: str) -> str:
    """The text on one line, with invisible characters escaped as in JSON."""
    if not text.isprintable():
        text = "".join(each if each.isprintable() else _escape(each) for each in text)
    return text


def _escape(character: str) -> str:
    return json.dumps(character)[1:-1].replace("\x7f", "\\u007f")


def _clipped(text: str) -> str:
    text = _plain(text[: _MOST_CHARACTERS + 1])
    return text if len(text) <= _MOST_CHARACTERS else f"{text[:_MOST_CHARACTERS]}…"


def _markdown_text(text: str) -> str:
    escaped = html.escape(_MARKUP.sub(r"\\\g<0>", _clipped(text).strip()), quote=False)
    return _LINKED.sub("&ZeroWidthSpace;", escaped)


def _markdown_code(text: str) -> str:
    text = _clipped(text)
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {text} {fence}" if "`" in text else f"`{text}`"


def _text(review: Review) -> str:
    style = Style(_plain, lambda text: f"`{_plain(text)}`")

    def lines() -> Iterator[str]:
        for broken in review.broken:
            guarantee = broken.proof.guarantee
            yield f"{broken.proof.status}: {_plain(guarantee.id)} in {_plain(broken.file)}"
            yield f"  - {_plain(guarantee.name)}: {_FAILURES[broken.proof.status]}."
            yield from (f"  - {line}" for line in broken.proof.sentences(*style))
            yield ""
        for change in review.changes:
            yield f"{change.direction}: {_plain(change.id)}" + (f" in {_plain(change.file)}" if change.file else "")
            yield f"  - {_plain(change.name)}: {summary(change, style)} {LABELS[change.direction]}."
            yield from (f"  - {line}" for line in evidence(change, style))
            yield ""
        yield from overview(review, style)

    return "\n".join(lines())


def _markdown(review: Review) -> str:
    from jinja2 import Environment, StrictUndefined

    style = Style(_markdown_text, _markdown_code)
    helpers = {each.__name__: partial(each, style=style, most=_MOST_DETAILS) for each in (summary, evidence)}
    source = Path(__file__).with_name("comment.md.j2").read_text(encoding="utf-8")
    environment = Environment(trim_blocks=True, undefined=StrictUndefined)
    macros: Any = environment.from_string(source, {"labels": LABELS, **style._asdict(), **helpers}).module
    head = list(overview(review, style))
    room, entries = COMMENT_BYTES - len(macros.comment(head, [], True, tally(review.changes)).encode()), []
    failures = []
    for broken in review.broken:
        entry = without_commands(macros.failure(broken, _FAILURES[broken.proof.status]))
        if len(entry.encode()) < room - COMMENT_BYTES // 2:  # the changes keep half of the room
            room -= len(entry.encode())
            failures.append(entry)
    for change in review.changes:
        entry = without_commands(macros.entry(change))  # the escapes take room too
        room -= len(entry.encode())
        if room < 0:
            break
        entries.append(entry)
    left_out = review.changes[len(entries) :]
    return str(macros.comment(head, failures + entries, left_out, tally(left_out))).rstrip("\n")


def _json(review: Review) -> str:
    record = {
        "base": review.base,
        "head": review.head,
        "changes": [_change_record(change) for change in review.changes],
        "unexplained": [change.id for change in review.unexplained],
        "guarantees": [each.proof.as_record() | {"file": each.file} for each in review.broken],
        "notices": review.notices,
        "replay": review.replay,
    }
    return json.dumps(record, indent=2, default=msgspec.to_builtins)


def _change_record(change: Change) -> dict[str, Any]:
    keys = ("id", "subject", "name", "file", "change", "direction", "reason", "note", "advice", "replay")
    return {key: getattr(change, key) for key in keys} | {
        "summary": summary(change, Style(str, str)),
        "witnesses": [_witness_record(witness) for witness in change.witnesses],
        "rules": [_use_record(use) for use in change.uses],
    }


def _use_record(use: Use) -> dict[str, Any]:
    witnesses = [_witness_record(witness) for witness in use.witnesses]
    return {"id": use.rule, "direction": use.direction, "reason": use.reason, "witnesses": witnesses}


def _call_record(call: Call) -> dict[str, Any]:
    if call.speaker:
        return {"speaker": call.speaker, "text": call.input["text"], "context": call.context}
    output = None if call.output is ABSENT else call.output
    return {"tool": call.tool, "input": call.input, "output": output, "context": call.context}


def _witness_record(witness: Witness) -> dict[str, Any]:
    return _call_record(witness.call) | {
        "direction": witness.direction,
        "phase": "before" if witness.call.output is ABSENT else "after",
        "was": witness.was,
        "now": witness.now,
        "mission": witness.call.mission,
        "job": witness.call.job,
        "evals": witness.evals,
        "earlier": [_call_record(call) for call in witness.earlier],
    }
