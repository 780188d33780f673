"""rulesctl jobs and halts"""

from itertools import islice
from typing import get_args

import click

from rulesctl.cli import options
from rulesctl.cli.output import say, say_json, say_table
from rulesctl.model.wording import count_of
from rulesctl.runtime.events import JobState
from rulesctl.runtime.operations import halts as halting
from rulesctl.runtime.operations.jobs import all_jobs
from rulesctl.runtime.operations.jobs import stop as stop_jobs
from rulesctl.runtime.store import open_store
from rulesctl.runtime.store.event_filter import Filter

_STOP = 'rulesctl jobs stop chat-7 chat-9 --reason "They loop"'
_HALT = 'rulesctl halts add --tool "refund*" --for 1h --reason "The bank pays twice"'


@click.group(epilog=options.example("rulesctl jobs list --state running", _STOP))
def jobs() -> None:
    """List and stop jobs. You act as git's user.email."""


@jobs.command("list", epilog=options.example("rulesctl jobs list --state running --mission airline"))
@click.option("--state", type=click.Choice(get_args(JobState)[1:]), help="Only jobs in this state.")
@click.option("--mission", metavar="NAME", help="Only this mission's jobs.")
@click.option("--limit", type=click.IntRange(min=1), metavar="N", help="Only the newest N.")
@options.store_option
@options.format_option()
def list_jobs(state: str | None, mission: str | None, limit: int | None, store: str | None, format_: str) -> None:
    """List jobs, newest first, with their release and last activity."""
    found = list(islice(all_jobs(open_store(store), Filter(mission=mission), state), limit))
    if format_ == "json":
        say_json({"jobs": [job.as_record() for job in found]})
    elif found:
        rows = [
            (job.run, job.state, job.mission or "-", job.release_words, job.started[:19], job.last_active[:19])
            for job in found
        ]
        say_table(("RUN", "STATE", "MISSION", "RELEASE", "STARTED (UTC)", "LAST ACTIVE"), rows)
    else:
        say("No job matches. Check any filters, and that --store is the jobs'.", err=True)


@jobs.command(epilog=options.example(_STOP))
@click.argument("runs", nargs=-1, required=True, metavar="RUN...")
@options.reason_option
@options.store_option
@options.format_option()
def stop(runs: tuple[str, ...], reason: str, store: str | None, format_: str) -> None:
    """End jobs for good, and close their pauses. A tool that is running is not interrupted."""
    stopped = stop_jobs(open_store(store), options.operator(), reason, runs)
    if format_ == "json":
        say_json({"stopped": stopped})
    else:
        already = len(set(runs)) - len(stopped)
        say(f"Stopped {count_of(len(stopped), 'job')}." + f" {already:,} had been stopped already." * bool(already))


@click.group(epilog=options.example(_HALT, "rulesctl halts list"))
def halts() -> None:
    """Reject some calls at once, in every job on the store. You act as git's user.email."""


def _seconds(context: click.Context, parameter: click.Parameter, text: str | None) -> int | None:
    return None if text is None else options.duration(text, "a year at most", halting.LONGEST_SECONDS)


@halts.command(epilog=options.example(_HALT))
@click.option("--tool", metavar="GLOB", help="Only these tools. Default: all.")
@click.option("--mission", metavar="NAME", help="Only this mission's jobs. Default: all.")
@click.option("--for", "seconds", metavar="TIME", callback=_seconds, help="Such as 1h. Default: until it is lifted.")
@options.reason_option
@options.store_option
@options.format_option()
def add(
    tool: str | None, mission: str | None, seconds: int | None, reason: str, store: str | None, format_: str
) -> None:
    """From their next checkpoint on, jobs have these calls rejected, approved ones too."""
    halt, warning = halting.add(open_store(store), options.operator(), reason, tool, mission, seconds)
    if warning:
        say(f"warning: {warning}", err=True)
    if format_ == "json":
        say_json(halt._asdict())
    else:
        say(f"The halt {halt.id} is in force until {f'{halt.until[:19]} UTC' if halt.until else 'it is lifted'}.")


@halts.command("list", epilog=options.example("rulesctl halts list --format json"))
@options.store_option
@options.format_option()
def list_halts(store: str | None, format_: str) -> None:
    """List the halts in force, oldest first."""
    found = halting.in_force(open_store(store))
    if format_ == "json":
        say_json({"halts": [halt._asdict() for halt in found]})
    elif found:
        rows = [(h.id, h.tool, h.mission or "all", (h.until or "someone lifts it")[:19], h.by, h.reason) for h in found]
        say_table(("ID", "TOOL", "MISSION", "UNTIL (UTC)", "BY", "REASON"), rows)
    else:
        say("No halt is in force.")


@halts.command(epilog=options.example('rulesctl halts lift 12-9f3a2b1c --reason "The fix is out"'))
@click.argument("halt", metavar="ID")
@options.reason_option
@options.store_option
@options.format_option()
def lift(halt: str, reason: str, store: str | None, format_: str) -> None:
    """End a halt."""
    lifted = halting.lift(open_store(store), options.operator(), reason, halt)
    if format_ == "json":
        say_json(lifted._asdict())
    else:
        say(f"The halt {lifted.id} is lifted.")
