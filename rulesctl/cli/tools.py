"""rulesctl tools"""

import io
import json
from pathlib import Path
from typing import Any, cast

import click

from rulesctl.cli import options
from rulesctl.cli.output import say
from rulesctl.model.errors import Error
from rulesctl.model.wording import count_of
from rulesctl.source.files import read_file
from rulesctl.source.writer import as_yaml

_out_option = click.option("--out", type=Path, metavar="FILE", help="Write or replace this file. Default: print.")


@click.group(epilog=options.example("rulesctl tools infer calls.jsonl --out policies/tools.yaml"))
def tools() -> None:
    """Write a Tools document. With one, lint finds rules that name a tool or field that does not exist."""


@tools.command(epilog=options.example("rulesctl tools infer calls.jsonl --out policies/missions/airline/tools.yaml"))
@click.argument("calls", type=options.calls_file)
@_out_option
@options.format_option()
def infer(calls: io.BufferedReader, out: Path | None, format_: str) -> None:
    """Describe the tools in a file of recorded calls (- is standard input). No value is copied."""
    from rulesctl.tools.inference import infer_tools

    _give(infer_tools(options.calls_in(calls, "Reading calls")), out, format_)


def _is_saved_list(name: str) -> bool:
    return name == "-" or name.lower().endswith((".json", ".jsonl"))


class _FileOrCommand(click.Command):
    def parse_args(self, context: click.Context, args: list[str]) -> list[str]:
        """Options after a command are its own, and those after a file are ours."""
        source = self.make_parser(context).parse_args(list(args))[0].get("command")
        context.allow_interspersed_args = isinstance(source, tuple) and any(map(_is_saved_list, source[:1]))
        return super().parse_args(context, args)


@tools.command(
    "import",
    cls=_FileOrCommand,
    epilog=options.example("rulesctl tools import --out policies/tools.yaml -- python server.py"),
    context_settings={"allow_interspersed_args": False},
)
@click.argument("command", nargs=-1, required=True, metavar="FILE.json | COMMAND...")
@_out_option
@click.option(
    "--timeout", type=click.FloatRange(0, min_open=True), default=60, show_default=True, help="Seconds to wait."
)
@options.format_option()
def import_(command: tuple[str, ...], out: Path | None, timeout: float, format_: str) -> None:
    """Describe the tools of a file of definitions (OpenAI's, Anthropic's or MCP's), or of an MCP server.

    The server is started and asked for its list. No tool is called.
    """
    from rulesctl.tools.definitions import read_definitions
    from rulesctl.tools.listing import list_tools

    if not _is_saved_list(command[0]):
        _give(list_tools(command, timeout), out, format_)
    elif len(command) > 1:
        raise click.UsageError("Give one file at a time.")
    else:
        stream = options.calls_file.convert(command[0], None, click.get_current_context())
        _give(read_definitions(cast(io.BufferedReader, stream), command[0]), out, format_)


def _give(entries: list[dict[str, Any]], out: Path | None, format_: str) -> None:
    document = {"kind": "Tools", "tools": entries}
    as_json = format_ == "json" or (out is not None and out.suffix == ".json")
    data = (json.dumps(document, indent=2) + "\n" if as_json else as_yaml(document)).encode()
    if out is None:
        click.echo(data, nl=False)
        return
    old = read_file(out.name, out.read_bytes() if out.is_file() else b"")
    if old.problems or any(each.kind != "Tools" for each in old.documents):
        raise Error(f"{out} holds something other than a Tools document.\nName another file with --out.")
    out.parent.mkdir(parents=True, exist_ok=True)
    out.write_bytes(data)
    say(f"Wrote {count_of(len(entries), 'tool')} to {out}.", err=True)
