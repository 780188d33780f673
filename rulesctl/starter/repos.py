"""Making a rules repo, and adding packs to one."""

import os
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from rulesctl.model.errors import Error
from rulesctl.source.files import read_file
from rulesctl.source.repository import answer
from rulesctl.source.workspace import Workspace, read_folder
from rulesctl.starter import pipelines
from rulesctl.starter.templates import FOLDER, SCHEMAS, create, render, schema_files, with_hint

PACKS = tuple(sorted(path.name for path in (FOLDER / "packs").iterdir() if path.is_dir()))


class Started(NamedTuple):
    created: list[Path]
    kept: list[Path]  # they were there already
    extended: list[Path]
    next_steps: list[str]


def start(
    policies: Path, packs: Sequence[str], ci: str | None = None, actions: str | None = None, project: Path | None = None
) -> Started:
    """Writes a rules repo. A folder that has rules gets no examples and, when only a pack is
    asked for, nothing but the pack.
    """
    policies = policies.resolve()
    top = answer(next(each for each in (policies, *policies.parents) if each.is_dir()), "rev-parse", "--show-toplevel")
    root = Path(top) if top else policies.parent
    workspace = read_folder(policies) if policies.is_dir() else Workspace(policies, [], [])
    whole_repo = bool(ci) or not (packs and workspace.files)
    project = Path(os.path.normpath((project or root).absolute()))

    planned = pipelines.plan(root, policies, ci, actions) if whole_repo else pipelines.Plan({}, [])
    files: dict[Path, str | bytes] = {**schema_files(policies / SCHEMAS)}
    for folder in [f"packs/{name}" for name in packs] or ([] if workspace.files else ["examples"]):
        files |= _rules_of(folder, workspace, project)
    files |= planned.files
    created = create(files)
    extended = []
    if whole_repo:
        ignore, entries = root / ".gitignore", render("repo/.gitignore.j2")
        created += create({ignore: entries})
        extended = [ignore] if _add_missing_lines(ignore, entries) else []

    steps = ["git init"] if top is None else []
    steps += ["rulesctl lint && rulesctl test --coverage"]
    if "untrusted-content" in packs:
        steps += ["Write your tools' names in the untrusted-content pack. Its jobs must report the user's messages."]
    if "coding-agent" in packs:
        steps += [f"Check the project's folder ({project}) and the allowed hosts in the coding-agent pack."]
    if whole_repo:
        steps += ['rulesctl new match "Large payouts need a person" --tool pay_out']
        steps += [f'{_key_step(root, policies)} --note "The first release key"']
        steps += planned.next_steps
        steps += ["Commit, then: rulesctl publish DEST --key KEY"]
    return Started(created, [path for path in files if path not in created], extended, steps)


def _key_step(root: Path, policies: Path) -> str:
    """The command that makes this folder's key.

    Each policies folder gets its own trust file. Two that shared one would take each other's releases.
    """
    if root in (policies, policies.parent):
        return "rulesctl keys generate --out ~/rules-release.pem"
    trust = shlex.quote(os.path.relpath(policies.parent / "trust.json"))
    return f"rulesctl keys generate --out ~/rules-release{pipelines.suffix_of(root, policies)}.pem --trust {trust}"


def _rules_of(folder: str, workspace: Workspace, project: Path) -> dict[Path, str]:
    files = {}
    for template in sorted((FOLDER / folder).glob("*.j2")):
        path = f"{folder}/{template.stem}"
        text = render(f"{path}.j2", project=str(project), inside=os.path.join(project, ""))  # noqa: PTH118
        for name in read_file(path, text.encode()).by_id():
            if (holder := workspace.by_id.get(name)) and not (workspace.folder / path).exists():
                raise Error(
                    f"{holder.path} already has the id `{name}`, which {folder} uses.\n"
                    "If that is this pack, there is nothing to add. Otherwise give that rule another id."
                )
        files[workspace.folder / path] = with_hint(text, workspace.folder / path, workspace.folder)
    return files


def _add_missing_lines(path: Path, text: str) -> bool:
    if path.is_symlink():
        return False
    present = path.read_bytes()
    missing = [line for line in text.encode().splitlines() if line not in present.splitlines()]
    if all(line.startswith(b"#") for line in missing):
        return False
    end = b"\r\n" if b"\r\n" in present else b"\n"
    with path.open("ab") as stream:
        stream.write(end + end.join(missing) + end)
    return True
