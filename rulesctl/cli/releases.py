"""rulesctl publish, sign, promote, rollback, renew and verify"""

import gc
import sys
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

import click

from rulesctl.bundle.loading import load_verified
from rulesctl.bundle.trust import read_trust
from rulesctl.cli import options
from rulesctl.cli.keys import key_option, signing_keys
from rulesctl.cli.output import say, say_json, say_table, working
from rulesctl.model.errors import Refused
from rulesctl.release import cosigning, publishing, renewing, reports
from rulesctl.release.channels import PublishedChannel, Publisher, open_destination
from rulesctl.release.publishing import Lifetime, Outcome
from rulesctl.source.locating import find_trust
from rulesctl.source.repository import Repository


def _lifetime(context: click.Context, parameter: click.Parameter, text: str | None) -> Lifetime:
    if not text:  # an action's input that was left out is empty
        return None
    return "never" if text == "never" else options.duration(text, "or `never`")


_expires_option = click.option(
    "--expires",
    "lifetime",
    callback=_lifetime,
    metavar="30d|never",
    help="How long jobs may load it. Default: as long as the channel's last release was given, or 90d if new.",
)
_force_option = click.option(
    "--force",
    is_flag=True,
    help="Release a bundle that was rolled back, or leave a commit that was squashed or given up.",
)


def _on_destination(command: Callable[..., Outcome | None]) -> Callable[..., None]:
    """Gives the command a `publisher`, and prints what came of it."""

    @click.argument("destination", metavar="DEST")
    @key_option
    @options.trust_option
    @options.policies_option
    @options.format_option()
    @wraps(command)
    def run(destination: str, trust: str | None, policies: str | None, format_: str, **others: Any) -> None:
        folder = options.policies_folder(policies)
        path = Path(trust) if trust else find_trust(folder)
        publisher = Publisher(Repository(folder), open_destination(destination), read_trust(path), path, _warn)
        outcome = command(publisher, **others)
        if outcome and format_ == "json":
            say_json(reports.outcome_facts(outcome))
        elif outcome:
            say(reports.outcome_text(outcome))

    return run


def _warn(text: str) -> None:
    say(f"warning: {text}", err=True, colour="^warning")


def _wants_json() -> bool:
    return bool(click.get_current_context().params["format_"] == "json")


@click.command(epilog=options.example("rulesctl publish s3://rules/prod --key ~/keys/release.pem --expires 30d"))
@_on_destination
@options.channel_option
@_expires_option
@_force_option
def publish(publisher: Publisher, key_files: list[Path], channel: str, lifetime: Lifetime, force: bool) -> Outcome:
    """Lint, test and build HEAD, sign it, and make it the channel's current release.

    DEST is a folder, or an s3://, gs:// or az:// URL. With fewer keys than the threshold, the release waits for
    `rulesctl sign`.
    """
    keys = signing_keys(key_files)
    gc.set_threshold(5_000_000)  # what is built here stays in use, so collections would only cost time
    with working("Building and publishing"):
        return publishing.publish(publisher, keys, channel, lifetime, force=force)


@click.command(epilog=options.example("rulesctl sign s3://rules/prod --key ~/keys/security.pem"))
@_on_destination
@click.option("--channel", help="Default: the one channel on which a release waits.")
@click.option("--digest", metavar="SHA256", help="Sign only if the release names this bundle.")
@click.option("--yes", is_flag=True, help="Do not ask first. Nothing is asked without a terminal.")
@_force_option
def sign(
    publisher: Publisher, key_files: list[Path], channel: str | None, digest: str | None, yes: bool, force: bool
) -> Outcome:
    """Rebuild a waiting release from this clone, show what it changes, and add a signature."""
    keys = signing_keys(key_files)
    examined = cosigning.examine(cosigning.find_waiting(publisher, channel), keys, digest, force=force)
    asks = not yes and sys.stdin.isatty()
    say(reports.waiting_text(examined), err=_wants_json() or (asks and not sys.stdout.isatty()))
    if asks and not click.confirm("Sign this release?", err=True):
        raise Refused("Nothing was signed.")
    return cosigning.cosign(examined, keys)


@click.command(epilog=options.example("rulesctl promote s3://rules/prod staging stable --key ~/keys/release.pem"))
@_on_destination
@click.argument("source", metavar="FROM")
@click.argument("channel", metavar="TO")
@_expires_option
@_force_option
def promote(
    publisher: Publisher, key_files: list[Path], source: str, channel: str, lifetime: Lifetime, force: bool
) -> Outcome:
    """Release the bundle that is current on one channel on another, under the full threshold."""
    return publishing.promote(publisher, signing_keys(key_files), source, channel, lifetime, force=force)


@click.command(epilog=options.example("rulesctl rollback s3://rules/prod --to b78f094f6f1b --key ~/keys/release.pem"))
@_on_destination
@click.option("--to", "digest", metavar="DIGEST", help="The bundle to go back to; 12 digits are enough.")
@click.option("--list", "listing", is_flag=True, help="Only list the channel's verified releases, newest first.")
@options.channel_option
@_expires_option
def rollback(
    publisher: Publisher, key_files: list[Path], digest: str | None, listing: bool, channel: str, lifetime: Lifetime
) -> Outcome | None:
    """Release again, under the full threshold, a bundle that the channel held before."""
    if listing == (digest is not None):
        raise click.UsageError("Give --to DIGEST, or --list to see the digests.")
    if digest is not None:
        return publishing.rollback(publisher, signing_keys(key_files), channel, digest, lifetime)
    rows = reports.history_facts(PublishedChannel(publisher, channel))
    if _wants_json():
        say_json({"releases": rows})
    else:
        say_table(("BUNDLE", "COMMIT", "SIGNED", "STATE"), [reports.history_row(row) for row in rows])
    return None


@click.command(epilog=options.example("rulesctl renew s3://rules/prod --key ~/keys/release.pem --if-due"))
@_on_destination
@options.channel_option
@_expires_option
@click.option("--if-due", is_flag=True, help="Do nothing until half of the release's life has gone. For schedules.")
@click.option("--allow-behind", is_flag=True, help="Renew even though HEAD has rules that the channel never held.")
def renew(
    publisher: Publisher, key_files: list[Path], channel: str, lifetime: Lifetime, if_due: bool, allow_behind: bool
) -> Outcome:
    """Extend the channel's current release, under the full threshold. Its rules stay, and so does a rollback."""
    keys = signing_keys(key_files)
    return renewing.renew(publisher, keys, channel, lifetime, if_due=if_due, allow_behind=allow_behind)


@click.command(epilog=options.example("rulesctl verify https://rules.corp.example --trust trust.json"))
@click.argument("source")
@click.option("--trust", required=True, metavar="FILE", help="The trust file.")
@options.channel_option
@click.option("--digest", metavar="SHA256", help="Demand this bundle.")
@options.format_option()
def verify(source: str, trust: str, channel: str, digest: str | None, format_: str) -> None:
    """Check a release as a job would, then show what it holds. A kept release never stands in for the source."""
    trusted = read_trust(trust)
    facts = reports.verified_facts(load_verified(source, trusted, channel, digest, max_stale=0, warn=_warn), trusted)
    if format_ == "json":
        say_json(facts)
    else:
        say(reports.verified_text(facts))
