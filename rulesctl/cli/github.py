"""rulesctl github check and merged"""

import sys
from pathlib import Path

import click

from rulesctl.cli import options
from rulesctl.cli.output import say
from rulesctl.diff import Review, with_replay
from rulesctl.forges.github.checks import check_change, check_rules
from rulesctl.forges.github.event import read_event, require_merged, variable
from rulesctl.source.repository import Repository
from rulesctl.source.workspace import read_folder


@click.group(epilog=options.example("rulesctl github check --min-coverage 100"))
def github() -> None:
    """The steps of rulesctl's GitHub actions. They read the run from the GITHUB_ variables."""


@github.command(epilog=options.example("rulesctl github check --replay calls.jsonl --mission airline"))
@options.policies_option
@click.option("--min-coverage", type=click.FloatRange(0, 100), default=0, metavar="PERCENT", help="As for `test`.")
@click.option("--replay", type=Path, metavar="CALLS", help="Count the recorded calls that the change touches.")
@click.option("--mission", metavar="NAME", help="Replay in this mission.")
@click.option("--codeowners", type=bool, default=True, show_default=True, help="Check CODEOWNERS against access.yaml.")
def check(
    policies: str | None, min_coverage: float, replay: Path | None, mission: str | None, codeowners: bool
) -> None:
    """Lint, test, gate and comment. Exits 1 if any of them fails.

    Prints annotations and writes the job summary. With GITHUB_TOKEN, a pull request that is not from a fork gets
    one comment, which later runs bring up to date.
    """

    def replayed(review: Review) -> Review:
        if replay is None or not review.changes:
            return review
        with replay.open("rb") as calls:
            return with_replay(review, options.calls_in(calls, "Replaying calls"), mission)

    event, summary = read_event(), Path(variable("GITHUB_STEP_SUMMARY"))
    folder = options.policies_folder(policies)
    repository = Repository(folder)
    checks = check_change(event, repository, replayed)
    checks += check_rules(read_folder(folder), repository, min_coverage, owners=codeowners)
    with summary.open("a", encoding="utf-8") as stream:
        stream.writelines(f"{each.summary}\n\n" for each in checks if each.summary)
    say("\n".join(filter(None, (each.annotations for each in checks))), commands=True)
    say("\n".join(f"{each.name}: {'passed' if each.ok else 'failed'}" for each in checks))
    sys.exit(0 if all(each.ok for each in checks) else 1)


@github.command(epilog=options.example("rulesctl github merged && rulesctl publish s3://corp-rules"))
def merged() -> None:
    """Exit 1 unless the checkout is the default branch's commit that started this run."""
    require_merged(read_event(), Repository(Path.cwd()))
    say("The checkout is a commit of the default branch.")
