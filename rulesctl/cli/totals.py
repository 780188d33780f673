"""rulesctl totals"""

import click

from rulesctl.cli import options
from rulesctl.cli.output import say, say_json, say_table
from rulesctl.model.wording import count_of
from rulesctl.runtime.operations import totals as shared
from rulesctl.runtime.store import open_store

_SETTLE = 'rulesctl totals settle daily-refund-cap --reason "The bank shows that it was not paid"'


@click.group(epilog=options.example("rulesctl totals list", _SETTLE))
def totals() -> None:
    """Find and settle shared totals that are unknown. You act as git's user.email."""


@totals.command("list", epilog=options.example("rulesctl totals list --format json"))
@options.store_option
@options.format_option()
def list_totals(store: str | None, format_: str) -> None:
    """List the rules that have a shared total, with the calls that leave it unknown."""
    found = shared.standings(open_store(store))
    if format_ == "json":
        say_json({"totals": [each._asdict() for each in found]})
    elif found:
        say_table(("RULE", "UNKNOWN CALLS", "RUNNING CALLS"), [tuple(map(str, each)) for each in found])
    else:
        say("The newest rules on this store have no shared total.")


@totals.command(epilog=options.example(_SETTLE))
@click.argument("rule")
@options.reason_option
@options.store_option
@options.format_option()
def settle(rule: str, reason: str, store: str | None, format_: str) -> None:
    """Count the calls whose amounts are not known as nothing. The known amounts stay."""
    calls = shared.settle(open_store(store), options.operator(), reason, rule)
    if format_ == "json":
        say_json({"rule": rule, "settled": calls})
    else:
        say(f"Settled {count_of(calls, 'call')}." if calls else "No call leaves that total unknown.")
