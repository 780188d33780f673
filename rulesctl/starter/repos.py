"""Making a rules repo, and adding packs to one."""

import json
import os
import re
import shlex
from collections.abc import Sequence
from importlib.metadata import distribution
from pathlib import Path
from typing import NamedTuple

from rulesctl.model.errors import Error
from rulesctl.source.files import read_file
from rulesctl.source.repository import answer
from rulesctl.source.workspace import Workspace, read_folder
from rulesctl.starter.templates import FOLDER, SCHEMAS, create, render, schema_files, with_hint

PACKS = tuple(sorted(path.name for path in (FOLDER / "packs").iterdir() if path.is_dir()))
UNKNOWN_ACTIONS = "OWNER/rulesctl@COMMIT"


class Started(NamedTuple):
    created: list[Path]
    kept: list[Path]  # they were there already
    extended: list[Path]
    next_steps: list[str]


def start(policies: Path, packs: Sequence[str], actions: str | None = None, project: Path | None = None) -> Started:
    """A folder that has rules gets no examples and, when a pack is asked for, nothing but the pack."""
    policies = policies.resolve()
    top = answer(next(each for each in (policies, *policies.parents) if each.is_dir()), "rev-parse", "--show-toplevel")
    root = Path(top) if top else policies.parent
    workspace = read_folder(policies) if policies.is_dir() else Workspace(policies, [], [])
    whole_repo = not (packs and workspace.files)
    actions = actions or installed_from() or UNKNOWN_ACTIONS
    project = Path(os.path.normpath((project or root).absolute()))

    files = schema_files(policies / SCHEMAS)
    for folder in [f"packs/{name}" for name in packs] or ([] if workspace.files else ["examples"]):
        files |= _rules_of(folder, workspace, project)
    if whole_repo:
        files |= _workflows(root, policies, actions)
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
        if actions == UNKNOWN_ACTIONS and any(path.suffix == ".yml" for path in created):
            steps += [f"In .github/workflows/, replace {UNKNOWN_ACTIONS.replace('@', ' and ')} with where rulesctl is."]
        steps += ["Commit, then: rulesctl publish DEST --key KEY"]
    return Started(created, [path for path in files if path not in created], extended, steps)


def _key_step(root: Path, policies: Path) -> str:
    """Folders that shared a trust file would be one workspace, each taking the other's releases for its own."""
    if root in (policies, policies.parent):
        return "rulesctl keys generate --out ~/rules-release.pem"
    trust = shlex.quote(os.path.relpath(policies.parent / "trust.json"))
    return f"rulesctl keys generate --out ~/rules-release{_suffix(root, policies)}.pem --trust {trust}"


def _suffix(root: Path, policies: Path) -> str:
    folder = policies.relative_to(root).as_posix()
    return "" if folder in ("policies", ".") else "-" + re.sub(r"\W+", "-", folder.removesuffix("/policies"))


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


def _workflows(root: Path, policies: Path, actions: str) -> dict[Path, str]:
    """Each policies folder of a monorepo gets its own."""
    found = re.fullmatch(r"([\w.-]+/[\w.-]+)(@[\w./-]+)", actions, re.ASCII)
    if not found:
        raise Error(f"`{actions}` does not name a version of a GitHub repository.\nWrite it like {UNKNOWN_ACTIONS}.")
    folder = policies.relative_to(root).as_posix()
    if not folder.isprintable() or "${{" in folder:
        raise Error(f"A workflow can't name the folder {folder!r}.\nChoose a plainer name with --policies.")
    suffix = _suffix(root, policies)
    values = {"repository": found[1], "version": found[2], "policies": folder, "suffix": suffix}
    values["variable"] = "RULESCTL_DEST" + re.sub(r"[^A-Z0-9]", "_", suffix.upper())
    return {
        root / ".github" / "workflows" / f"{name}{suffix}.yml": render(
            f"repo/.github/workflows/{name}.yml.j2", **values
        )
        for name in ("rules-check", "rules-publish")
    }


def installed_from() -> str | None:
    """OWNER/REPO@COMMIT, if pip installed this copy from GitHub."""
    origin = json.loads(distribution("rulesctl").read_text("direct_url.json") or "{}")
    found = re.search(r"[/@]github\.com[:/]([\w.-]+/[\w.-]+?)(\.git)?/?$", origin.get("url", ""))
    return f"{found[1]}@{origin['vcs_info']['commit_id']}" if found and "vcs_info" in origin else None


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
