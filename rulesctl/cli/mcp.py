"""rulesctl mcp"""

import os
import re
from contextlib import nullcontext
from string import Template
from typing import Any

import click

from rulesctl.cli import options
from rulesctl.cli.hosting import target_of, target_options
from rulesctl.model.errors import missing_extra


@click.command(
    epilog=options.example(
        "rulesctl mcp --bundle https://rules.corp.example --trust trust.json -- mcp-server-git",
        "rulesctl mcp --server https://rulesctl.corp.example --url https://tools.corp.example/mcp",
    ),
    context_settings={"allow_interspersed_args": False},
)
@click.argument("command", nargs=-1)
@click.option("--url", metavar="URL", help="A streamable HTTP server, in place of a command.")
@click.option(
    "--header", "headers", metavar="'NAME: VALUE'", multiple=True, help="Sent to --url. ${NAME} reads the environment."
)
@target_options
@click.option("--run-id", metavar="ID", help="Start or resume this job. Default: a new job each time.")
@click.option(
    "--wait",
    type=click.FloatRange(0),
    default=0,
    metavar="SECONDS",
    help="Hold a paused call this long before refusing.",
)
def mcp(
    command: tuple[str, ...], url: str | None, headers: tuple[str, ...], run_id: str | None, wait: float, **given: Any
) -> None:
    """Serve MCP on standard input and output, checking each tool call on its way to and from the real server."""
    if bool(command) == bool(url):
        raise click.UsageError("Name the MCP server once: its command after --, or --url URL.")
    if url and not re.match(r"https?://[^/\s]", url):
        raise click.UsageError("--url starts with https:// or http://.")
    if headers and not url:
        raise click.UsageError("--header goes with --url.")
    target, sent = target_of(**given), dict(map(_header, headers))
    try:
        from rulesctl.hosts.mcp.serving import serve
        from rulesctl.hosts.mcp.transports import HttpServer, Program
    except ImportError:
        raise missing_extra("mcp", "The MCP proxy") from None
    job = target.open(run_id)
    with job if run_id is None else nullcontext():  # other proxies may share a named job, so it is left running
        serve(job, HttpServer(url, sent) if url else Program(command), wait)


def _header(given: str) -> tuple[str, str]:
    name, _, value = given.partition(":")
    try:
        value = Template(value.strip()).substitute(os.environ)
    except KeyError as missing:
        raise click.UsageError(f"--header reads the variable {missing.args[0]}, which is not set.") from None
    except ValueError:
        raise click.UsageError("In --header, write a dollar sign as $$.") from None
    if not (re.fullmatch(r"[\w-]+", name, re.ASCII) and re.fullmatch(r"[ -~]+", value)):
        raise click.UsageError("Write a header as 'Name: value', in printable ASCII.")
    return name, value
