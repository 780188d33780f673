"""rulesctl hook"""

from pathlib import Path
from typing import Any

import click

from rulesctl.cli import interrupts, options
from rulesctl.cli.hosting import target_of, target_options
from rulesctl.cli.output import say, say_json
from rulesctl.hosts.claude_code.failsafe import SECONDS, HookCall, Reply
from rulesctl.model.errors import Error

_RULES = "--bundle https://rules.corp.example --trust trust.json"
_SETTINGS = {"project": ".claude/settings.json", "local": ".claude/settings.local.json"}
_timeout_option = click.option(
    "--timeout",
    type=click.FloatRange(0, 3600, min_open=True),
    default=SECONDS,
    show_default=True,
    help="Seconds after which the hook gives up and blocks. Claude Code's own time-out must be longer.",
)


@click.group(epilog=options.example(f"rulesctl hook install claude-code {_RULES}"))
def hook() -> None:
    """Check every tool call that Claude Code makes."""


@hook.command("claude-code", epilog=options.example(f"rulesctl hook claude-code {_RULES} < event.json"))
@target_options
@_timeout_option
@click.pass_obj
def claude_code(call: HookCall, /, timeout: float, **given: Any) -> Reply:
    """Answer one hook event from standard input. Each session is a job, and any failure is a block."""
    call.limit_to(timeout)
    event = call.event
    if interrupts.release_for_hook():
        raise Error("It was interrupted.")
    from rulesctl.hosts.claude_code.events import respond

    return respond(event, target_of(**given))


@hook.command(epilog=options.example(f"rulesctl hook install claude-code {_RULES}"))
@click.argument("host", type=click.Choice(["claude-code"]))
@target_options
@_timeout_option
@click.option(
    "--scope",
    type=click.Choice([*_SETTINGS, "user"]),
    default="project",
    show_default=True,
    help="Which of Claude Code's settings files to change.",
)
@click.option("--settings", type=click.Path(dir_okay=False, path_type=Path), help="Change this file instead.")
@options.format_option()
def install(host: str, timeout: float, scope: str, settings: Path | None, format_: str, **given: Any) -> None:
    """Check that the hook runs, and add it to the settings. Everything else in the file stays."""
    from rulesctl.hosts.claude_code.install import install, user_settings

    settings = settings or (user_settings() if scope == "user" else Path(_SETTINGS[scope]))
    command, changed = install(settings, target_of(**given), timeout)
    if format_ == "json":
        say_json({"settings": str(settings), "command": command, "changed": changed})
    else:
        say(f"The hook runs, and {'is now' if changed else 'was already'} in {settings}.")
