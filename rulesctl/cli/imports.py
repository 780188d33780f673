"""rulesctl import"""

import io
import shutil
import sys
from tempfile import SpooledTemporaryFile

import click

from rulesctl import limits
from rulesctl.cli import options
from rulesctl.cli.output import say
from rulesctl.cli.uipath import import_uipath
from rulesctl.model.wording import count_of
from rulesctl.replay.logs.importing import CAPTURE, Import
from rulesctl.replay.logs.transcript import as_json_line

_EXAMPLE = options.example("rulesctl import calls chats.jsonl --from openai > calls.jsonl")


@click.group("import", epilog=_EXAMPLE, commands=[import_uipath])
def import_() -> None:
    """Bring in rules from another product, or recorded calls from your logs."""


@import_.command(epilog=_EXAMPLE)
@click.argument("files", nargs=-1, required=True, type=click.File("rb", lazy=True), metavar="FILE...")
@click.option("--from", "form", required=True, type=click.Choice(["openai", "anthropic", "otlp"]), help="Their form.")
@options.format_option()
def calls(files: tuple[io.BufferedReader, ...], form: str, format_: str) -> None:
    """Print the tool calls and messages of logs (- is standard input), for `eval` and `diff --replay`."""
    imported = Import(files, form)
    with SpooledTemporaryFile(16 * limits.MIB, "w+", encoding="ascii") as held:  # so that a bad file prints nothing
        for line in imported.lines():
            held.write(as_json_line(line))
        held.seek(0)
        shutil.copyfileobj(held, sys.stdout)
    made, said, runs = (count_of(imported.counts[each], each) for each in ("call", "message", "run"))
    say(f"Imported {made} and {said}, in {runs}.", err=True)
    if imported.without_arguments:
        say(f"Left out {count_of(imported.without_arguments, 'call')} with no arguments on record. {CAPTURE}", err=True)
