"""rulesctl diff"""

import io
import sys
from datetime import datetime

import click

from rulesctl.cli import options
from rulesctl.cli.output import say
from rulesctl.diff import compare, render, with_replay
from rulesctl.source.repository import Repository


@click.command(epilog=options.example("rulesctl diff origin/main --replay calls.jsonl --check"))
@click.argument("base")
@click.argument("head", required=False)
@options.policies_option
@options.format_option("markdown")
@click.option("--check", is_flag=True, help="Exit 1 if a loosening has no new changeNote, or a guarantee breaks.")
@click.option("--replay", type=options.calls_file, metavar="CALLS", help="Count the recorded calls that it touches.")
@click.option("--mission", metavar="NAME", help="Replay in this mission. Default: each call's own, or the rule's.")
@click.option("--job", metavar="NAME", help="Replay in this job of the mission.")
@options.now_option
@click.option("--show-values", is_flag=True, help="Show the payloads of the replay's examples, as filtered.")
def diff(
    base: str,
    head: str | None,
    policies: str | None,
    format_: str,
    check: bool,
    replay: io.BufferedReader | None,
    mission: str | None,
    job: str | None,
    now: datetime | None,
    show_values: bool,
) -> None:
    """Say what HEAD, or else the working tree, has changed since its merge base with BASE.

    Each change gets a direction (tightens, loosens, both, equivalent or unknown) and a call that shows it.
    """
    if replay is None and (mission or job or now or show_values):
        raise click.UsageError("--mission, --job, --now and --show-values are for a replay. Add --replay CALLS.")
    review = compare(Repository(options.policies_folder(policies)), base, head)
    if replay is not None:
        calls = options.calls_in(replay, "Replaying calls", now=now)
        review = with_replay(review, calls, mission, job, show_values=show_values)
    directions = r"(?m)^(broken|undecided|loosens|both|unknown|tightens)(?=: )"
    say(render(review, format_), colour=directions if format_ == "text" else None)
    sys.exit(1 if check and (review.unexplained or review.broken) else 0)
