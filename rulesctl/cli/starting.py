"""rulesctl init, new and schema"""

import os
from collections.abc import Iterable
from pathlib import Path

import click

from rulesctl.cli import options
from rulesctl.cli.output import say, say_json
from rulesctl.model.errors import Error
from rulesctl.source import schemas
from rulesctl.source.locating import find_policies
from rulesctl.source.workspace import read_folder
from rulesctl.starter import pipelines, repos, scaffolds
from rulesctl.starter.templates import SCHEMAS, schema_files

_KINDS_HELP = "\b\nKinds:\n" + "\n".join(f"  {kind:<11}{about}" for kind, about in scaffolds.KINDS.items())


@click.command(epilog=options.example("rulesctl init --pack secrets --pack coding-agent --ci gitlab"))
@click.option("--pack", "packs", type=click.Choice(repos.PACKS), multiple=True, help="Copy these rules in.")
@click.option("--project", type=Path, metavar="DIR", help="Where a coding agent works. Default: this repository.")
@click.option(
    "--ci",
    type=click.Choice(pipelines.CHOICES),
    help="Whose pipeline to write. Default: gitlab where there is a .gitlab-ci.yml, and otherwise github.",
)
@click.option(
    "--actions",
    metavar="OWNER/REPO@COMMIT",
    help="Where on GitHub the workflows find rulesctl. Default: where it was installed from, or else in a copy.",
)
@options.policies_option
@options.format_option()
def init(
    packs: tuple[str, ...],
    project: Path | None,
    ci: str | None,
    actions: str | None,
    policies: str | None,
    format_: str,
) -> None:
    """Make a rules repo here: rules with tests, schemas for editors, a CI pipeline and .gitignore entries.

    No file is overwritten. Where there are rules already, --pack adds the pack alone.
    """
    try:
        folder = Path(policies) if policies else find_policies()
    except Error:
        folder = Path("policies")
    started = repos.start(folder, packs, ci, actions, project)
    files = {"created": started.created, "extended": started.extended, "kept": started.kept}
    if format_ == "json":
        say_json({**{verb: _shown(paths) for verb, paths in files.items()}, "next": started.next_steps})
        return
    for verb, paths in files.items():
        for path in dict.fromkeys(_shown(_listed_as(each) for each in paths)):
            say(f"{verb:<9}{path}")
    _say_steps(started.next_steps)


@click.command(
    epilog=f"{_KINDS_HELP}\n\n"
    + options.example('rulesctl new match "Large refunds need a person" --tool refund --mission shop')
)
@click.argument("kind", metavar="KIND", type=click.Choice([*scaffolds.KINDS], case_sensitive=False))
@click.argument("name", required=False)
@click.option("--tool", metavar="NAME", help="The tool that the rule is about.")
@options.scope_options
@options.policies_option
@options.format_option()
def new(
    kind: str,
    name: str | None,
    tool: str | None,
    mission: str | None,
    job: str | None,
    policies: str | None,
    format_: str,
) -> None:
    """Write a rule of one KIND, and beside it a test that passes, for you to edit."""
    top = options.policies_folder(policies)
    folder = scaffolds.folder_for(top, mission, job)
    made = scaffolds.scaffold(read_folder(top), folder, kind, f"New {kind}" if name is None else name, tool)
    if format_ == "json":
        say_json({"id": made.id, "created": _shown(made.files), "next": made.next_steps})
        return
    say("\n".join(f"created  {path}" for path in _shown(made.files)))
    _say_steps(made.next_steps)


@click.command(
    epilog=f"Kinds: {', '.join(schemas.SCHEMA_NAMES).lower()}.\n\n"
    + options.example("rulesctl schema rule", f"rulesctl schema --out policies/{SCHEMAS}")
)
@click.argument("kind", metavar="[KIND]", type=click.Choice(schemas.SCHEMA_NAMES, case_sensitive=False), required=False)
@click.option("--out", type=Path, metavar="DIR", help="Write the files there, replacing older ones.")
@options.format_option()
def schema(kind: str | None, out: Path | None, format_: str) -> None:
    """Print the JSON Schema of one kind of document or, with no kind, all of them in one object."""
    if out is None:
        say_json(
            schemas.schema(kind) if kind else {each.lower(): schemas.schema(each) for each in schemas.SCHEMA_NAMES}
        )
        return
    files = schema_files(out, (kind,) if kind else schemas.SCHEMA_NAMES)
    out.mkdir(parents=True, exist_ok=True)
    for path, text in files.items():
        path.write_text(text, encoding="utf-8", newline="\n")
    if format_ == "json":
        say_json({"written": _shown(files)})
    else:
        say("\n".join(f"wrote {path}" for path in _shown(files)))


def _listed_as(path: Path) -> Path:
    """The path to list for a written file. The schemas and CI's copy of rulesctl are each listed as one folder."""
    return next((each for each in path.parents if each.match(SCHEMAS) or each.match(".git?*/rulesctl")), path)


def _shown(paths: Iterable[Path]) -> list[str]:
    return [Path(os.path.relpath(path)).as_posix() for path in paths]


def _say_steps(steps: list[str]) -> None:
    say("\n".join(["\nNext:", *(f"  {number}. {step}" for number, step in enumerate(steps, start=1))]))
