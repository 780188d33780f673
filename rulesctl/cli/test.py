"""rulesctl test"""

import sys
from pathlib import Path

import click

from rulesctl.cases.coverage import Coverage
from rulesctl.cases.junit import as_junit
from rulesctl.cases.report import Report
from rulesctl.cases.results import places
from rulesctl.cases.running import CaseRunner, cases_of
from rulesctl.cli import options
from rulesctl.cli.output import progress, say, say_json
from rulesctl.lint import read_clean


@click.command(
    epilog=options.example("rulesctl test --min-coverage 100 --junit results.xml"),
    context_settings={"allow_extra_args": True},
)
@options.policies_option
@click.option("-k", "--only", metavar="TEXT", help="Run the cases whose name or file holds this text.")
@click.option("--drafts", is_flag=True, help="Try draft rules too.")
@click.option("--live", is_flag=True, help="Ask the controller where a case gives no answer.")
@click.option("--coverage", is_flag=True, help="Name the rules that no case fires, and those that no case passes.")
@click.option(
    "--min-coverage", type=click.FloatRange(0, 100), metavar="PERCENT", help="Exit 1 if fewer rules are covered."
)
@click.option("--strict", is_flag=True, help="Exit 1 on a warning or a skipped case too.")
@click.option("--junit", type=Path, metavar="FILE", help="Also write JUnit XML to this file.")
@options.format_option("junit", "github")
def test(
    policies: str | None,
    only: str | None,
    drafts: bool,
    live: bool,
    coverage: bool,
    min_coverage: float | None,
    strict: bool,
    junit: Path | None,
    format_: str,
) -> None:
    """Run every test case, and prove every guarantee. No tool runs. Exits 1 if one fails, or there is none."""
    if click.get_current_context().args:
        raise click.UsageError(
            "test takes no path.\nPick files or cases with -k TEXT, or a folder with --policies DIR."
        )
    workspace = read_clean(options.policies_folder(policies))
    cases = cases_of(workspace)
    if only is not None:
        cases = [case for case in cases if only.casefold() in case.labels.casefold()]
        if not cases:
            raise click.UsageError(f"No case has `{only}` in its name or its file's.")
    runner, results = CaseRunner(workspace, drafts=drafts, live=live), []
    with progress("Running cases", len(cases)) as advance:
        for case in cases:
            results.append(runner.run(case))
            advance(len(results))
    measured = coverage or min_coverage is not None
    covered = Coverage(workspace.rulebook.rules, results, drafts=drafts) if measured else None
    report = Report(workspace, results, covered, min_coverage or 0, strict, needs_cases=True)
    xml = as_junit(results, places(workspace, results)) if junit or format_ == "junit" else ""
    if junit:
        junit.parent.mkdir(parents=True, exist_ok=True)
        junit.write_text(f"{xml}\n", encoding="utf-8")
    if format_ == "json":
        say_json(report.as_json())
    elif format_ == "text":
        say(report.as_text(), colour=r"(?<=\d: )(failed|warning)(?=:)|(?<=\d )(passed|failed)")
    else:
        say(xml if format_ == "junit" else report.as_github(), commands=True)
    sys.exit(0 if report.ok else 1)
