"""rulesctl hook"""

from pathlib import Path
from typing import Any

import click

from rulesctl.cli import options
from rulesctl.cli.hosting import target_of, target_options
from rulesctl.cli.output import say, say_json
from rulesctl.hosts.hooks.agents import NAMES, agent_named
from rulesctl.hosts.hooks.command import MOST_SECONDS
from rulesctl.hosts.hooks.failsafe import SECONDS

_RULES = "--bundle https://rules.corp.example --trust trust.json"
_timeout_option = click.option(
    "--timeout",
    type=click.FloatRange(0, MOST_SECONDS, min_open=True),
    default=SECONDS,
    show_default=True,
    help="Seconds after which the hook gives up and blocks. The agent's own time-out must be longer.",
)


@click.group(epilog=options.example(f"rulesctl hook install claude-code {_RULES}"))
def hook() -> None:
    """Check every step of Claude Code, Codex, Gemini CLI or Copilot CLI."""


# These give only the help. `hosts.hooks.command` runs the hook, before click is imported.
for _name in NAMES:
    _command = click.Command(
        _name,
        help=f"Answer one event of {agent_named(_name).title} from standard input. "
        "Each session is a job, and any failure is a block.",
        epilog=options.example(f"rulesctl hook {_name} {_RULES} < event.json"),
    )
    hook.add_command(options.together(target_options, _timeout_option)(_command))


@hook.command(epilog=options.example(f"rulesctl hook install claude-code {_RULES}"))
@click.argument("host", type=click.Choice(list(NAMES)))
@target_options
@_timeout_option
@click.option(
    "--scope",
    type=click.Choice(["project", "local", "user"]),
    default="project",
    show_default=True,
    help="Which of the agent's settings files to change. Only Claude Code has a local one.",
)
@click.option("--settings", type=click.Path(dir_okay=False, path_type=Path), help="Change this file instead.")
@options.format_option()
def install(host: str, timeout: float, scope: str, settings: Path | None, format_: str, **given: Any) -> None:
    """Check that the hook runs, and add it to the settings. Everything else in the file stays."""
    from rulesctl.hosts.hooks.install import install, settings_file

    agent = agent_named(host)
    settings = settings or settings_file(agent, scope)
    command, changed = install(agent, settings, target_of(**given), timeout)
    if format_ == "json":
        say_json({"settings": str(settings), "command": command, "changed": changed})
    else:
        say(f"The hook runs, and {'is now' if changed else 'was already'} in {settings}.\n{agent.advice}".strip())
