"""Printing. Text from rules and steps stays text: no control character or CI command gets through."""

import json
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TextIO

import click
import msgspec

from rulesctl.model.errors import Error, Refused
from rulesctl.model.logs import one_line, without_commands

_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_COLOURS = {
    **dict.fromkeys(("error", "stop", "reject", "loosens", "failed"), "red"),
    **dict.fromkeys(("warning", "pause", "both", "unknown"), "yellow"),
    **dict.fromkeys(("continue", "tightens", "passed", "fix"), "green"),
}


def say(text: str = "", *, err: bool = False, colour: str | None = None, commands: bool = False) -> None:
    """Prints a line. `colour` is a pattern for the words to colour, such as `error`.

    `commands` marks annotations meant for CI.
    """
    text = _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], text if commands else without_commands(text))
    if colour and not os.environ.get("NO_COLOR"):
        text = re.sub(colour, lambda found: click.style(found[0], fg=_COLOURS.get(found[0]), bold=True), text)
    click.echo(text, err=err)


def say_json(value: Any) -> None:
    click.echo(without_commands(json.dumps(value, indent=2, default=msgspec.to_builtins)))


def say_json_lines(values: Iterable[Any], stream: TextIO | None = None) -> int:
    """Prints each value as a line of JSON, and returns the number of lines."""
    encode, stream, count = json.JSONEncoder(default=msgspec.to_builtins).encode, stream or sys.stdout, 0
    for value in values:
        line = encode(value)
        if "NaN" in line or "Infinity" in line:  # JSON has neither, so they go as text
            line = encode(json.loads(line, parse_constant=str))
        stream.write(f"{without_commands(line) if '##[' in line else line}\n")
        count += 1
    stream.flush()
    return count


def say_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    cells = [[one_line(cell) for cell in row] for row in (header, *rows)]
    widths = [min(max(len(row[column]) for row in cells), 60) for column in range(len(header))]
    say("\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells))


@contextmanager
def progress(label: str, total: int | None = None, *, shown: bool = True) -> Iterator[Callable[[int], None]]:
    """A bar on standard error, if that is a terminal. Gives a function that takes the amount done so far."""
    if not (shown and sys.stderr.isatty()):
        yield lambda done: None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(label, total=total)
        yield lambda done: bar.update(task, completed=done)


@contextmanager
def working(label: str) -> Iterator[None]:
    """A line on a terminal during work of unknown length. It needs no thread, so files can be read in parallel."""
    shown = sys.stderr.isatty()
    click.echo(f"{label} ...\r" * shown, err=True, nl=False)
    try:
        yield
    finally:
        click.echo("\x1b[K" * shown, err=True, nl=False)


def report_failure(error: Exception) -> int:
    """Prints a failure and gives the exit status. Anything unforeseen is raised again."""
    if isinstance(error, OSError) and not isinstance(error, Error):
        message = f"{error.filename}: {error.strerror}." if error.filename else str(error)
    elif isinstance(error, Error):
        message = str(error)
    else:
        raise error
    say(f"error: {message}", err=True, colour="^error")
    return 1 if isinstance(error, Refused) else 2
