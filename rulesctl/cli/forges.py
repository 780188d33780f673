"""rulesctl github and rulesctl gitlab, each with check and merged"""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

import click

from rulesctl.cli import options
from rulesctl.cli.output import say
from rulesctl.diff import Review, with_replay
from rulesctl.forges.checks import CheckResult, check_change, check_rules
from rulesctl.forges.github import read_event, variable
from rulesctl.forges.gitlab import GitLab
from rulesctl.forges.pipeline import Pipeline
from rulesctl.lint.formats import code_quality, workflow_commands
from rulesctl.source.repository import Repository
from rulesctl.source.workspace import read_folder

_CHECK_OPTIONS = (
    options.policies_option,
    click.option("--min-coverage", type=click.FloatRange(0, 100), default=0, metavar="PERCENT", help="As for `test`."),
    click.option("--replay", type=Path, metavar="CALLS", help="Count the recorded calls that the change touches."),
    click.option("--mission", metavar="NAME", help="Replay in this mission."),
    click.option("--codeowners", type=bool, default=True, show_default=True, help="Check it against access.yaml."),
)


def _check_options(command: Callable[..., None]) -> Callable[..., None]:
    for option in reversed(_CHECK_OPTIONS):
        command = option(command)
    return command


@click.group(epilog=options.example("rulesctl github check --min-coverage 100"))
def github() -> None:
    """The steps of rulesctl's GitHub actions. They read the run from the GITHUB_ variables."""


@github.command("check", epilog=options.example("rulesctl github check --replay calls.jsonl --mission airline"))
@_check_options
def github_check(**given: Any) -> None:
    """Lint, test, gate and comment. Exits 1 if any of them fails.

    Prints annotations and writes the job summary. With GITHUB_TOKEN, a pull request that is not from a fork gets
    one comment, which later runs bring up to date.
    """
    event, summary = read_event(), Path(variable("GITHUB_STEP_SUMMARY"))
    checks = _run_checks(event, **given)
    with summary.open("a", encoding="utf-8") as stream:
        stream.write(_summary(checks))
    say(workflow_commands(each for check in checks for each in check.annotations), commands=True)
    _finish(checks)


@github.command("merged", epilog=options.example("rulesctl github merged && rulesctl publish s3://corp-rules"))
def github_merged() -> None:
    """Exit 1 unless the checkout is the default branch's commit that started this run."""
    _require_merged(read_event())


@click.group(epilog=options.example("rulesctl gitlab check --min-coverage 100"))
def gitlab() -> None:
    """The steps of rulesctl's GitLab jobs. They read the pipeline from the CI_ variables."""


@gitlab.command("check", epilog=options.example("rulesctl gitlab check --code-quality gl-code-quality-report.json"))
@_check_options
@click.option("--code-quality", "report", type=Path, metavar="FILE", help="Write the findings here, for GitLab.")
def gitlab_check(report: Path | None, **given: Any) -> None:
    """Lint, test, gate and leave a note. Exits 1 if any of them fails.

    Prints the review and every result. With RULESCTL_GITLAB_TOKEN, a merge request that is not from a fork gets
    one note, which later runs bring up to date.
    """
    checks = _run_checks(GitLab(), **given)
    if report:
        report.write_text(code_quality(each for check in checks for each in check.annotations), encoding="utf-8")
    say(_summary(checks))
    _finish(checks)


@gitlab.command("merged", epilog=options.example("rulesctl gitlab merged && rulesctl publish s3://corp-rules"))
def gitlab_merged() -> None:
    """Exit 1 unless the checkout is the protected default branch's commit that started this pipeline."""
    _require_merged(GitLab())


def _run_checks(
    pipeline: Pipeline,
    policies: str | None,
    min_coverage: float,
    replay: Path | None,
    mission: str | None,
    codeowners: bool,
) -> list[CheckResult]:
    def replayed(review: Review) -> Review:
        if replay is None or not review.changes:
            return review
        with replay.open("rb") as calls:
            return with_replay(review, options.calls_in(calls, "Replaying calls"), mission)

    folder = options.policies_folder(policies)
    repository = Repository(folder)
    checks = check_change(pipeline, repository, replayed)
    return checks + check_rules(read_folder(folder), repository, min_coverage, pipeline.dialect if codeowners else None)


def _summary(checks: list[CheckResult]) -> str:
    return "".join(f"{each.summary}\n\n" for each in checks if each.summary)


def _finish(checks: list[CheckResult]) -> NoReturn:
    say("\n".join(f"{each.name}: {'passed' if each.ok else 'failed'}" for each in checks))
    sys.exit(0 if all(each.ok for each in checks) else 1)


def _require_merged(pipeline: Pipeline) -> None:
    pipeline.require_merged(Repository(Path.cwd()))
    say("The checkout is a commit of the default branch.")
