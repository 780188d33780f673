"""rulesctl log, show and list"""

import sys
from collections.abc import Sequence
from typing import Any

import click

from rulesctl.cli import options
from rulesctl.cli.output import say, say_json, say_table, working
from rulesctl.language.suggestions import did_you_mean, nearest
from rulesctl.lint import read_clean
from rulesctl.model.definitions import Definition
from rulesctl.model.errors import NotFound
from rulesctl.model.logs import one_line
from rulesctl.model.rulebook import scope_name
from rulesctl.model.rules import Rule
from rulesctl.model.settings import Controls
from rulesctl.model.wording import describe_definition, describe_rule
from rulesctl.source.document import Document
from rulesctl.source.history import HistoryEntry, read_history
from rulesctl.source.repository import GitError, Repository
from rulesctl.source.workspace import read_folder, shown_path
from rulesctl.source.writer import as_yaml


def _history(policies: str | None) -> list[HistoryEntry]:
    repository = Repository(options.policies_folder(policies))
    head = repository.find_commit("HEAD")
    with working("Reading the history"):
        return read_history(repository, head) if head else []


def _record(entry: HistoryEntry) -> dict[str, Any]:
    revision = entry.revision
    return {
        "id": entry.id,
        "revision": revision.number,
        "status": entry.status,
        "commit": revision.commit,
        "author": revision.author,
        "date": revision.date,
        "note": revision.note,
        "deleted": entry.deleted,
    }


def _unknown(name: str, known: set[str]) -> NotFound:
    close = nearest(name, known)
    return NotFound(f"No rule, Value or Memory has had the id `{name}`" + did_you_mean(close))


@click.command(epilog=options.example("rulesctl log large-certificates"))
@click.argument("name", metavar="[ID]", required=False)
@options.policies_option
@options.format_option()
def log(name: str | None, policies: str | None, format_: str) -> None:
    """List the revisions of one rule, Value or Memory, or of all, newest first.

    The settings' ids are policy, controller and access.
    """
    history = _history(policies)
    entries = [entry for entry in reversed(history) if name in (None, entry.id)]
    if name is not None and not entries and name not in read_folder(options.policies_folder(policies)).by_id:
        raise _unknown(name, {entry.id for entry in history})
    if format_ == "json":
        say_json({"revisions": [_record(entry) for entry in entries]})
    elif not entries:
        say("No revisions yet: they come from commits.")
    else:
        rows = [
            (
                f"{each.id}@{at.number}",
                "deleted" if each.deleted else each.status,
                at.date[:10],
                at.commit[:8],
                at.author,
                at.note,
            )
            for each in entries
            for at in [each.revision]
        ]
        say_table(("REVISION", "STATUS", "DATE", "COMMIT", "AUTHOR", "NOTE"), rows)


@click.command(epilog=options.example("rulesctl show large-certificates@1"))
@click.argument("name", metavar="ID[@N]")
@options.policies_option
@options.format_option()
def show(name: str, policies: str | None, format_: str) -> None:
    """Show a rule, Value or Memory as it is, or as it was in revision N."""
    history, workspace = _history(policies), read_folder(options.policies_folder(policies))
    present = workspace.by_id
    known = {entry.id for entry in history} | present.keys()
    base, _, number = name.rpartition("@")
    name, number = (base, number) if name not in known and number.isdecimal() else (name, "")
    if name not in known:
        raise _unknown(name, known)
    entries = [entry for entry in history if entry.id == name]
    if number and not 1 <= int(number) <= len(entries):
        raise NotFound(f"`{name}` has no revision {number}.\n`rulesctl log {name}` lists those that it has.")
    entry = entries[int(number) - 1] if number else entries[-1] if entries else None
    document = entry.document if entry and (number or name not in present) else present[name]
    committed = entry and entry.document.content == document.content and (number or entry.deleted != (name in present))
    controls = workspace.rulebook.policy.defaults if document is present.get(name) else None  # not for an old revision
    _say_document(name, document, entry if committed else None, controls, format_)


def _summary(content: Rule | Definition, controls: Controls | None) -> str:
    return describe_rule(content, controls) if isinstance(content, Rule) else describe_definition(content)


def _say_document(
    name: str, document: Document, entry: HistoryEntry | None, controls: Controls | None, format_: str
) -> None:
    words = _summary(document.content, controls) if isinstance(document.content, Rule | Definition) else None
    if format_ == "json":
        about = _record(entry) if entry else {"id": name, "revision": None}
        say_json({**about, "file": document.path, "scope": document.scope, "summary": words, "document": document.data})
        return
    if entry:
        at = entry.revision
        lines = [f"{name}@{at.number}, {'deleted' if entry.deleted else entry.status}: {at.note}"]
        lines += [f"{at.author}, {at.date}, commit {at.commit[:12]}"]
    else:
        lines = [f"{name}, with changes that are not committed"]
    lines += [f"In {document.path}, for {scope_name(document.scope)}", *([words] if words else [])]
    say("\n".join(f"# {one_line(line)}" for line in lines))
    say(as_yaml(document.data).rstrip())


def _say_listed(heading: str, records: list[dict[str, Any]]) -> None:
    rows = [
        (
            each["id"],
            each["revision"] or "-",
            each["status"],
            each["name"],
            ("inherited: " if each["inherited"] else "") + str(each["file"]),
        )
        for each in records
    ]
    say_table((heading, "REVISION", "STATUS", "NAME", "FILE"), rows)


@click.command("list", epilog=options.example("rulesctl list --mission airline"))
@options.scope_options
@options.policies_option
@options.format_option()
def list_(mission: str | None, job: str | None, policies: str | None, format_: str) -> None:
    """List the rules, Values and Memories of a scope. Inherited ones are marked, with the file to edit."""
    workspace = read_clean(options.policies_folder(policies))
    scope = workspace.rulebook.scope(mission, job)
    try:
        latest = {entry.id: entry for entry in _history(policies)}
    except GitError as error:
        latest = {}
        say(f"Revisions are not shown. {error}", err=True)

    def record(content: Rule | Definition) -> dict[str, Any]:
        last = latest.get(content.id)
        return {
            "id": content.id,
            "name": content.name,
            "status": content.status if isinstance(content, Rule) else "active",
            "revision": last.revision.number
            if last and not last.deleted and last.document.content == content
            else None,
            "scope": content.scope,
            "inherited": content.scope != scope,
            "file": shown_path(workspace, workspace.by_id[content.id].path),
            "summary": _summary(content, workspace.rulebook.policy.defaults),
        }

    def records(contents: Sequence[Rule | Definition]) -> list[dict[str, Any]]:
        visible = [each for each in contents if scope[: len(each.scope)] == each.scope]
        return [record(each) for each in sorted(visible, key=lambda each: len(each.scope))]

    book = workspace.rulebook
    rules, values, memories = records(book.rules), records(book.values), records(book.memories)
    if format_ == "json":
        say_json({"rules": rules, "values": values, "memories": memories})
        return
    _say_listed("RULE", rules)
    for heading, listed in (("VALUE", values), ("MEMORY", memories)):
        if listed:
            say("")
            _say_listed(heading, listed)
    if not scope and (missions := [each[0] for each in workspace.scopes if len(each) == 1]):
        say(f"\nAdd --mission for the rules of: {', '.join(missions)}", err=not sys.stdout.isatty())
