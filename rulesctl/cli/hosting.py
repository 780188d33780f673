"""The options that `mcp` and `hook` share."""

from typing import Any

import click

from rulesctl.cli import options
from rulesctl.hosts.opening import BadFlags, Target, as_target

target_options = options.together(
    options.bundle_options,
    options.store_option,
    click.option(
        "--server", metavar="URL", help="A rulesctl server, in place of a bundle and store. See RULESCTL_TOKEN."
    ),
    options.scope_options,
    click.option(
        "--control",
        "controls",
        metavar="NAME=CHOICE",
        multiple=True,
        help="A choice that the policy permits, such as mustPassViolation=reject.",
    ),
)


def target_of(**given: Any) -> Target:
    try:
        return as_target(**given)
    except BadFlags as error:
        raise click.UsageError(str(error)) from None
