"""rulesctl import uipath, and rulesctl export uipath"""

import io
import json
import sys
from collections import defaultdict
from pathlib import Path

import click

from rulesctl import limits
from rulesctl.cli import options
from rulesctl.cli.output import say, say_json
from rulesctl.lint import read_clean
from rulesctl.model.errors import Error
from rulesctl.model.logs import one_line
from rulesctl.model.wording import count_of
from rulesctl.uipath.exporting import export_guardrails
from rulesctl.uipath.importing import import_guardrails, read_guardrails
from rulesctl.uipath.notes import Note

_IMPORT_EXAMPLE = options.example("rulesctl import uipath agent.json --mission support")
_EXPORT_EXAMPLE = options.example("rulesctl export uipath --mission support > guardrails.json")


@click.group(epilog=_EXPORT_EXAMPLE)
def export() -> None:
    """Write rules out for another product."""


@click.command("uipath", epilog=_IMPORT_EXAMPLE)
@click.argument("agent", type=click.File("rb"), metavar="AGENT.json")
@options.scope_options
@click.option("--replace", is_flag=True, help="Overwrite a guardrail that has the same id and other content.")
@options.policies_option
@options.format_option()
def import_uipath(
    agent: io.BufferedReader, mission: str | None, job: str | None, replace: bool, policies: str | None, format_: str
) -> None:
    """Write a YAML file for each custom guardrail. Exits 1 if any guardrail could not be taken."""
    if job is not None and mission is None:
        raise click.UsageError("--job needs --mission.")
    guardrails = read_guardrails(str(agent.name), agent.read(limits.FILE_BYTES + 1))
    try:
        folder = options.policies_folder(policies)
    except Error:  # an import may be a workspace's first rules
        folder = Path(policies or "policies").absolute()
    report = import_guardrails(guardrails, folder, tuple(name for name in (mission, job) if name is not None), replace)
    if format_ == "json":
        say_json(report)
    elif not guardrails:
        say(f"{agent.name} has no guardrails, so there is nothing to import.")
    else:
        for each in report.imported:
            say(f"{'Wrote' if each.changed else 'Unchanged:'} {each.file}")
        _say_notes("Will behave differently here", report.differences)
        _say_notes("Not imported", report.refused)
        say(f"\nImported {len(report.imported):,} of {count_of(len(guardrails), 'guardrail')}.")
    sys.exit(1 if report.refused else 0)


@export.command("uipath", epilog=_EXPORT_EXAMPLE)
@options.scope_options
@options.policies_option
@options.format_option()
def export_uipath(mission: str | None, job: str | None, policies: str | None, format_: str) -> None:
    """Print the `guardrails` array for an agent.json. Exits 1 if UiPath can't express a rule that is in force."""
    workspace = read_clean(options.policies_folder(policies))
    scope = workspace.rulebook.scope(mission, job)
    result = export_guardrails(workspace, scope)
    if format_ == "json":
        say_json(result)
    else:
        click.echo(json.dumps({"guardrails": result.guardrails}, indent=2))
        _say_notes("Will behave differently in UiPath", result.differences, err=True)
        _say_notes("Left out, and not in force here either", result.inactive, err=True)
        _say_notes("Not exported", result.refused, err=True)
        say(f"\nExported {count_of(len(result.guardrails), 'guardrail')}.", err=True)
    if lower := sum(rule.scope != scope and rule.scope[: len(scope)] == scope for rule in workspace.rulebook.rules):
        say(f"Name a {'job' if scope else 'mission'} for the {count_of(lower, 'rule')} in narrower scopes.", err=True)
    sys.exit(1 if result.refused else 0)


def _say_notes(title: str, notes: list[Note], err: bool = False) -> None:
    by_reason: dict[str, list[Note]] = defaultdict(list)
    for note in notes:
        by_reason[note.reason].append(note)
    if notes:
        say(f"\n{title}:", err=err)
    for reason, group in by_reason.items():
        names = [one_line(f"{note.name} ({note.id})" if note.id else note.name) for note in group]
        say("\n    - ".join([f"  {one_line(reason)}", *names]), err=err)
