"""rulesctl codeowners"""

import os
import sys
from difflib import unified_diff

import click

from rulesctl.cli import options
from rulesctl.cli.output import say, say_json
from rulesctl.forges.codeowners import DIALECTS, GITHUB, dialect_of, plan, write
from rulesctl.lint import read_clean
from rulesctl.source.repository import Repository


@click.command(epilog=options.example("rulesctl codeowners --check"))
@click.option("--check", is_flag=True, help="Write nothing, and exit 1 if the file is out of date.")
@click.option("--ci", type=click.Choice([*DIALECTS]), help="The forge. Default: the one whose CI files are here.")
@options.policies_option
@options.format_option()
def codeowners(check: bool, ci: str | None, policies: str | None, format_: str) -> None:
    """Write the owners of the rules, the settings, trust.json and CI's files into CODEOWNERS.

    Other lines are kept.
    """
    folder = options.policies_folder(policies)
    repository = Repository(folder)
    dialect = DIALECTS[ci] if ci else dialect_of(repository.root)
    planned = plan(repository, read_clean(folder).rulebook.access, dialect)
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
        say(f'Wrote {shown}. It binds once the default branch has "{dialect.setting}" on.')
    emails = sorted({name for names in planned.owners.values() for name in names if not name.startswith("@")})
    if emails and dialect is GITHUB and stale and not check:
        fix = "If your enterprise manages its users, give each a `github` name."
        say(f"note: GitHub ignores a managed user who is named by email: {', '.join(emails)}.\n{fix}", err=True)
    sys.exit(1 if stale and check else 0)
