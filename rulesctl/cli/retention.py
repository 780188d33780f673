"""rulesctl audit erase and prune"""

import sys
from datetime import datetime
from itertools import islice

import click

from rulesctl.cli import options
from rulesctl.cli.output import progress, say, say_json, say_table
from rulesctl.model.logs import one_line
from rulesctl.model.wording import count_of
from rulesctl.runtime.operations import retention
from rulesctl.runtime.people import Person, as_reason
from rulesctl.runtime.store import Store, open_store

_SHOWN = 20  # runs that are listed before asking for confirmation
_safeguards = options.together(
    click.option("--dry-run", is_flag=True, help="List the runs, and remove nothing."),
    click.option("--yes", "-y", is_flag=True, help="Do not ask. Without a terminal, nothing is asked anyway."),
    options.store_option,
    options.format_option(),
)


@click.command(epilog=options.example('rulesctl audit erase --containing cust_4711 --reason "Request 88" --dry-run'))
@click.option("--run", "runs", multiple=True, metavar="RUN...", help="These runs.")
@click.argument("more", nargs=-1, metavar="")
@click.option("--containing", metavar="TEXT", help="Every run with this text, in this letter case. c47 is not in c471.")
@click.option("--reason", default="", help="Why. It stays on the audit trail, so name no customer in it.")
@_safeguards
def erase(
    runs: tuple[str, ...],
    more: tuple[str, ...],
    containing: str | None,
    reason: str,
    dry_run: bool,
    yes: bool,
    store: str | None,
    format_: str,
) -> None:
    """Remove all that the store holds of some runs, and stop any that are running. It can't be undone."""
    if bool(runs) == (containing is not None) or (more and not runs):
        raise click.UsageError("Give either --run RUN... or --containing TEXT.")
    opened, person = open_store(store), options.operator()
    if containing is None:
        selection = retention.named(opened, person, (*runs, *more))
    else:
        _say_what_is_left(selection := retention.containing(opened, person, containing))
    _carry_out(opened, person, reason, selection, dry_run, yes, format_)


@click.command(epilog=options.example("rulesctl audit prune --before 2026-10-01"))
@click.option("--before", required=True, type=options.moment, metavar="DATE", help="In UTC, unless it says.")
@click.option("--reason", help="Why. It stays on the audit trail.")
@_safeguards
def prune(before: datetime, reason: str | None, dry_run: bool, yes: bool, store: str | None, format_: str) -> None:
    """Erase every run that was last active before a date. It can't be undone."""
    opened, person = open_store(store), options.operator()
    selection = retention.inactive_before(opened, person, before)
    _carry_out(opened, person, reason or f"Last active before {before.isoformat()}", selection, dry_run, yes, format_)


def _say_what_is_left(selection: retention.Selection) -> None:
    def listed(runs: tuple[str, ...]) -> str:
        return one_line(", ".join(runs[:_SHOWN])) + ", and more (see --format json)" * (len(runs) > _SHOWN)

    if spared := selection.spared:
        say(
            f"warning: Left out: {count_of(len(spared), 'run')} with that text only in another letter case, or as part "
            f"of a longer number or id: {listed(spared)}.\nLook with `rulesctl explain RUN`, and erase any with --run.",
            err=True,
        )
    if selection.kept:
        say(
            f"warning: That text stays in {listed(selection.kept)}: in a reason, as for a halt or an erasure, or in an "
            "id.\nThose can't be erased. Look with `rulesctl audit list --run RUN`.",
            err=True,
        )
    if not (spared or selection.kept or selection.runs()):
        say("No run holds that text. Of a step whose payload was not kept, the store has no values.", err=True)


def _words(summary: retention.ErasureSummary) -> str:
    running = f", {summary.running:,} of them not ended" * bool(summary.running)
    return f"{count_of(summary.events, 'event')} in {count_of(summary.runs, 'run')}{running}"


def _carry_out(
    store: Store, person: Person, reason: str, selection: retention.Selection, dry_run: bool, yes: bool, format_: str
) -> None:
    reason, summary = reason if dry_run else as_reason(reason), retention.summarise(selection)
    asks = summary.runs and not (dry_run or yes) and sys.stdin.isatty()
    if summary.runs and (dry_run or asks) and format_ == "text":
        shown = islice(selection.runs(), None if dry_run else _SHOWN)
        rows = [(each.run, each.state, each.last_active[:19], f"{each.events:,}") for each in shown]
        say_table(("RUN", "STATE", "LAST ACTIVE (UTC)", "EVENTS"), rows)
    if asks:
        click.confirm(f"Erase {_words(summary)}? It can't be undone", abort=True, err=True)
    listed = {"ids": [each.run for each in selection.runs()]} if dry_run or not selection.before else {}
    if not dry_run:
        with progress("Erasing events", summary.events) as advance:
            summary = retention.erase(store, person, reason, selection, advance)
    if format_ == "json":
        left = {"spared": selection.spared, "kept": selection.kept}
        say_json({"erased": not dry_run, **summary._asdict(), **listed, **left})
    else:
        say(f"{'Would erase' if dry_run else 'Erased'} {_words(summary)}.")
