"""The command line. It translates and prints; a command's module is imported only when it runs."""

import io
import sys
from importlib import import_module
from typing import Any

import click

from rulesctl import interrupts

# By task: each command's name, where it is defined, and its line in `rulesctl --help`.
SECTIONS: dict[str, dict[str, tuple[str, str]]] = {
    "Write rules": {
        "init": ("starting:init", "Make a rules repo, or add a starter pack to one"),
        "new": ("starting:new", "Start a rule, with a test"),
        "lint": ("lint:lint", "Report every problem in every file"),
        "test": ("test:test", "Run the rules' own test cases"),
        "try": ("controller:try_", "Judge one pasted step by one rule"),
        "eval": ("evaluate:evaluate", "Put recorded calls through the rules"),
        "tools": ("tools:tools", "Describe your tools, so that lint finds dead rules"),
        "schema": ("starting:schema", "Print a JSON Schema"),
        "import": ("imports:import_", "Bring in calls from logs, or guardrails from UiPath"),
        "export": ("uipath:export", "Write guardrails out for UiPath"),
    },
    "Review changes": {
        "diff": ("diff:diff", "Say what a change does, and whether it loosens"),
        "list": ("revisions:list_", "List the rules that apply in a scope"),
        "log": ("revisions:log", "List revisions, newest first"),
        "show": ("revisions:show", "Show a rule as it is, or as it was"),
        "codeowners": ("codeowners:codeowners", "Write CODEOWNERS from access.yaml"),
        "github": ("forges:github", "Check a pull request in GitHub Actions"),
        "gitlab": ("forges:gitlab", "Check a merge request in GitLab CI/CD"),
    },
    "Release": {
        "keys": ("keys:keys", "Manage signing keys and trust.json"),
        "publish": ("releases:publish", "Build, sign and upload HEAD"),
        "sign": ("releases:sign", "Add a signature to a waiting release"),
        "promote": ("releases:promote", "Release one channel's bundle on another"),
        "rollback": ("releases:rollback", "Release an earlier bundle again"),
        "renew": ("releases:renew", "Extend the current release before it expires"),
        "verify": ("releases:verify", "Check a release as a job would"),
    },
    "Run jobs": {
        "approvals": ("approvals:approvals", "List and decide paused steps"),
        "jobs": ("operations:jobs", "List and stop jobs"),
        "halts": ("operations:halts", "Reject some calls at once, in every job"),
        "totals": ("totals:totals", "Settle a shared total that has become unknown"),
        "audit": ("audit:audit", "Read, verify, seal, export and prune the audit trail"),
        "explain": ("audit:explain", "Trace a decision to its rules and their commits"),
        "controller": ("controller:controller", "Test the model that judges rules"),
        "mcp": ("mcp:mcp", "Guard an MCP server"),
        "hook": ("hook:hook", "Guard Claude Code, Codex, Gemini CLI or Copilot CLI"),
        "serve": ("serve:serve", "Serve the console and the JSON API"),
        "tokens": ("serve:tokens", "Manage who may use the server"),
    },
}
_COMMANDS = {name: entry for section in SECTIONS.values() for name, entry in section.items()}


class _Commands(click.Group):
    def main(self, args: Any = None, *arguments: Any, **keywords: Any) -> Any:
        words = list(sys.argv[1:] if args is None else args)
        if "hook" in words:
            from rulesctl.hosts.hooks.command import hook_in

            if hook := hook_in(words):
                sys.exit(hook())
        try:
            return super().main(args, *arguments, **keywords)
        finally:
            interrupts.exit_from_now()

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        module, _, name = _COMMANDS[cmd_name][0].partition(":")
        command: click.Command = getattr(import_module(f"rulesctl.cli.{module}"), name)
        command.short_help = _COMMANDS[cmd_name][1]
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in _COMMANDS and not ctx.resilient_parsing:
            from rulesctl.language.suggestions import did_you_mean, nearest

            close = nearest(args[0], _COMMANDS)
            ctx.fail(f"`{args[0]}` is not a command" + did_you_mean(close))
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, section in SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl([(name.ljust(10), line) for name, (_, line) in section.items()])

    def invoke(self, ctx: click.Context) -> Any:
        try:
            try:
                return super().invoke(ctx)
            finally:
                interrupts.exit_from_now()
        except BrokenPipeError:
            raise
        except BaseException as error:
            if interrupts.caused(error):
                click.echo("\nInterrupted.", err=True)
                sys.exit(interrupts.STATUS)
            if not isinstance(error, Exception):
                raise
            from rulesctl.cli.output import report_failure

            sys.exit(report_failure(error))


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="rulesctl", prog_name="rulesctl")
@click.option("--policies", metavar="DIR", help="The rules' folder. Default: the nearest one named policies.")
def main(policies: str | None) -> None:
    """Rules as code for AI agents.

    Exit status: 0 when all is well; 1 for findings, failed tests, a failed gate or a refusal; 2 when it could not
    run. `rulesctl COMMAND --help` shows an example.
    """
    interrupts.raise_from_now()
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Redirected output becomes rule files and reports, which are UTF-8 whatever the locale.
        sys.stdout.reconfigure(encoding=None if sys.stdout.isatty() else "utf-8", errors="backslashreplace")
