"""rulesctl lint"""

import sys

import click

from rulesctl import lint as linter
from rulesctl.cli.options import example, format_option, policies_folder, policies_option
from rulesctl.cli.output import say, working
from rulesctl.lint.formats import FORMATS
from rulesctl.model.wording import count_of
from rulesctl.source.workspace import read_folder


@click.command(epilog=example("rulesctl lint --format sarif > lint.sarif"), context_settings={"allow_extra_args": True})
@policies_option
@format_option("github", "gitlab", "sarif")
@click.option("--strict", is_flag=True, help="Exit 1 on warnings too.")
def lint(policies: str | None, format_: str, strict: bool) -> None:
    """Report every problem in every file, with its place, its cause and the fix. Exits 1 on an error."""
    if click.get_current_context().args:
        raise click.UsageError("lint takes no path: it reads a whole policies folder.\nName one with --policies DIR.")
    with working("Reading the rules"):
        workspace = read_folder(policies_folder(policies))
        findings = linter.lint(workspace)
    errors = sum(finding.severity == "error" for finding in findings)
    if report := FORMATS[format_](findings):
        colour = r"(?<=\d: )(error|warning)|(?<=\n  )fix(?=:)" if format_ == "text" else None
        say(report, colour=colour, commands=format_ == "github")
    if format_ == "text":
        rules = sum(document.kind in ("Guardrail", "Rule") for document in workspace.documents)
        found = (
            f"{count_of(errors, 'error')}, {count_of(len(findings) - errors, 'warning')}" if findings else "no problems"
        )
        say(
            ("\n" if findings else "")
            + f"{count_of(rules, 'rule')} in {count_of(len(workspace.files), 'file')}: {found}."
        )
    sys.exit(1 if errors or (strict and findings) else 0)
