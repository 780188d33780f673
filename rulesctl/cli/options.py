"""Options and arguments that several commands share."""

import io
import os
import re
from collections.abc import Callable, Iterator
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from rulesctl.cli.output import progress
from rulesctl.language.periods import read_period

if TYPE_CHECKING:
    from rulesctl.model.calls import Call
    from rulesctl.model.rulebook import Rulebook
    from rulesctl.runtime.jobs.bundle import Bundle
    from rulesctl.runtime.people import Person

Command = TypeVar("Command", bound=Callable[..., Any])


def example(*lines: str) -> str:
    """An epilog that click leaves as it is written."""
    return "\b\nExample:\n" + "\n".join(f"  {line}" for line in lines)


def together(*decorators: Callable[[Any], Any]) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def format_option(*others: str) -> Callable[[Command], Command]:
    choices = click.Choice(["text", "json", *others])
    return click.option("--format", "format_", type=choices, default="text", show_default=True, help="How to print.")


policies_option = click.option(
    "--policies",
    metavar="DIR",
    default=lambda: click.get_current_context().find_root().params.get("policies"),
    help="The rules' folder. Default: the nearest one named policies.",
)
scope_options = together(
    click.option("--mission", metavar="NAME", help="The mission. Default: the workspace's rules alone."),
    click.option("--job", metavar="NAME", help="The job's name within the mission."),
)
store_option = click.option(
    "--store",
    metavar="FILE|URL",
    help="A SQLite file or postgresql:// URL. Default: RULESCTL_STORE, or the state folder.",
)
trust_option = click.option("--trust", metavar="FILE", help="The trust file.")
channel_option = click.option("--channel", default="stable", show_default=True, help="The release channel.")
bundle_options = together(
    click.option("--bundle", "source", metavar="SOURCE", help="A published folder or URL."),
    trust_option,
    channel_option,
)
calls_file = click.File("rb")


def _time(context: click.Context, parameter: click.Parameter, given: str | None) -> datetime | None:
    from rulesctl.model.calls import as_time
    from rulesctl.model.errors import Error

    try:
        return None if given is None else as_time(given)
    except Error as error:
        raise click.BadParameter(str(error)) from None


now_option = click.option(
    "--now", metavar="TIME", callback=_time, help="The time of calls that have no `time`, such as 2027-01-31T09:30:00Z."
)


def duration(text: str, also: str, most: float = float("inf")) -> int:
    """The seconds in a length of time such as 30d.

    `also` ends the error for a text that is not one, or is above `most`.
    """
    found = re.fullmatch(r"([1-9][0-9]{0,8}) ?([smhdw])", text)
    if not found or (seconds := read_period(found[1] + found[2])) > most:
        raise click.BadParameter(f"give a number and s, m (minutes), h, d or w, such as 30d; {also}.")
    return seconds


def moment(text: str) -> datetime:
    from rulesctl.language.times import in_utc

    try:
        return in_utc(datetime.fromisoformat(text))
    except (ValueError, OverflowError):
        raise ValueError(
            f"`{text}` is not an ISO date or time.\nWrite it like 2027-01-31 or 2027-01-31T09:30."
        ) from None


reason_option = click.option("--reason", required=True, help="Why. It goes on the audit trail.")


def operator() -> "Person":
    """Whoever runs the command, by git's user.email."""
    from rulesctl.model.errors import Error
    from rulesctl.runtime.people import Person
    from rulesctl.source.repository import answer

    if not (email := answer(Path.cwd(), "config", "user.email")):
        raise Error("Git does not know who you are.\nRun `git config user.email you@corp.example`.")
    return Person(email, operator=True)


def policies_folder(given: str | None) -> Path:
    from rulesctl.source.locating import find_policies

    return find_policies(given)


def load_bundle(source: str | None, trust: str | None, channel: str) -> "Bundle":
    from rulesctl.runtime.jobs.bundle import load

    if source is None or trust is None:
        raise click.UsageError("Give both the source and --trust FILE: a bundle is never used unverified.")
    return load(source, trust=trust, channel=channel)


def chosen_rules(policies: str | None, source: str | None, trust: str | None, channel: str) -> "Rulebook":
    """A verified bundle if one was named, and otherwise the working tree, which must lint."""
    if source is not None or trust is not None or channel != "stable":
        return load_bundle(source, trust, channel).rulebook
    from rulesctl.lint import read_clean

    return read_clean(policies_folder(policies)).rulebook


def calls_in(
    stream: io.BufferedReader, label: str, *, now: datetime | None = None, show_progress: bool = True
) -> Iterator["Call"]:
    """The calls of an opened `calls_file`, with a progress bar on a terminal."""
    from rulesctl.source.calls import read_calls

    size = None
    if stream.seekable():
        start, size = stream.tell(), stream.seek(0, os.SEEK_END)
        stream.seek(start)
    with progress(label, size, shown=show_progress) as advance:
        for call in read_calls(stream, str(getattr(stream, "name", "<stdin>")), now):
            yield call
            if size and call.line % 50 == 0:
                advance(stream.tell())
