"""rulesctl codeowners"""

import os
import sys
from difflib import unified_diff

import click

from rulesctl.cli import options
from rulesctl.cli.output import say, say_json
from rulesctl.forges.github.codeowners import plan, write
from rulesctl.lint import read_clean
from rulesctl.source.repository import Repository


@click.command(epilog=options.example("rulesctl codeowners --check"))
@click.option("--check", is_flag=True, help="Write nothing, and exit 1 if the file is out of date.")
@options.policies_option
@options.format_option()
def codeowners(check: bool, policies: str | None, format_: str) -> None:
    """Write the owners of the rules, the settings, trust.json and .github/ into CODEOWNERS. Other lines are kept."""
    folder = options.policies_folder(policies)
    planned = plan(Repository(folder), read_clean(folder).rulebook.access)
    shown, stale = os.path.relpath(planned.path), not planned.up_to_date
    if stale and not check:
        write(planned)
    if format_ == "json":
        say_json({"file": shown, "upToDate": not (stale and check), "owners": planned.owners})
    elif not stale:
        say(f"{shown} is up to date.")
    elif check:
        changes = unified_diff(planned.current.splitlines(), planned.wanted.splitlines(), shown, "wanted", lineterm="")
        say("\n".join([*changes, "", f"{shown} does not match access.yaml.", "Run `rulesctl codeowners`."]))
    else:
        say(f'Wrote {shown}. It binds once the default branch has "Require review from Code Owners" on.')
    sys.exit(1 if stale and check else 0)
