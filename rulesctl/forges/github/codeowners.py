"""CODEOWNERS from access.yaml, so that git enforces who may change what.

The lines go in a marked block at the file's end, because the last pattern that matches decides.
"""

import re
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from rulesctl.model.errors import Error
from rulesctl.model.settings import ROLES_FOR, Access, Task
from rulesctl.source.repository import Repository

_LOCATIONS = (".github/CODEOWNERS", "CODEOWNERS", "docs/CODEOWNERS")  # GitHub reads the first that exists
_BEGIN = "# Written by `rulesctl codeowners` from /{prefix}access.yaml. Edit that file, not these lines."
_END = "# End of rulesctl's lines."
_BLOCK = re.compile(
    rf"^# Written by `rulesctl codeowners` from /(.*)access\.yaml\..*\n(?:(?!# Written by `r).*\n)*?{_END}$",
    re.MULTILINE,
)


class Codeowners(NamedTuple):
    path: Path
    owners: dict[str, list[str]]  # by pattern
    current: str
    wanted: str

    @property
    def up_to_date(self) -> bool:
        return self.current == self.wanted


def plan(repository: Repository, access: Access | None) -> Codeowners:
    """Other lines are kept, and so are the blocks of other policies folders in the same repository."""
    if access is None:
        raise Error("There is no access.yaml, so nobody owns the rules.\nAdd one, with `kind: Access` and `members`.")
    location = next((each for each in _LOCATIONS if (repository.root / each).is_file()), _LOCATIONS[0])
    path, prefix = repository.root / location, repository.prefix
    if path.resolve() != repository.root.resolve() / location:
        raise Error(f"{location} is behind a symlink, so what it says is not reviewed here.\nMake it a plain file.")
    current = path.read_text(encoding="utf-8-sig", errors="surrogateescape") if path.exists() else ""
    owners = _owners(access, prefix, location)
    lines = [f"{pattern} {' '.join(names)}" for pattern, names in owners.items()]
    blocks = {found[1]: found[0] for found in _BLOCK.finditer(current)}
    blocks[prefix] = "\n".join([_BEGIN.format(prefix=prefix), *lines, _END])
    parts = [_BLOCK.sub("", current).strip("\n"), *(blocks[name] for name in sorted(blocks))]
    return Codeowners(path, owners, current, "\n\n".join(filter(None, parts)) + "\n")


def write(codeowners: Codeowners) -> None:
    codeowners.path.parent.mkdir(exist_ok=True)
    codeowners.path.write_text(codeowners.wanted, encoding="utf-8", errors="surrogateescape")


def _owners(access: Access, prefix: str, location: str) -> dict[str, list[str]]:
    managers = _holders(access, "access")
    paths = {prefix or "*": _holders(access, "rules")}
    for mission in sorted({name for member in access.holders("rules") for name in member.missions or ()}):
        if "/" in mission:
            raise Error(f"`{mission}` in access.yaml is not a mission's name.\nWrite the name of its folder alone.")
        paths[f"{prefix}missions/{mission}/"] = _holders(access, "rules", mission)
    paths[f"{prefix}policy.yaml"] = _holders(access, "rules")
    paths[f"{prefix}controller.yaml"] = _holders(access, "controller")
    # A new trust.json nearer the policies, or a new CODEOWNERS earlier in GitHub's order, would take over.
    trust_files = [str(folder / "trust.json") for folder in PurePosixPath(prefix).parents] or ["trust.json"]
    rivals = _LOCATIONS[1 : _LOCATIONS.index(location) + 1]
    paths |= dict.fromkeys([f"{prefix}access.yaml", *trust_files, ".github/", *rivals], managers)
    return {path if path == "*" else _pattern(path): names for path, names in paths.items()}


def _holders(access: Access, task: Task, mission: str | None = None) -> list[str]:
    members = [each for each in access.holders(task) if each.missions is None or mission in each.missions]
    if not members:
        # GitHub reads a pattern with no owner as "anyone may change this".
        raise Error(
            f"Nobody in access.yaml may change the {task} of the whole workspace, so that would have no owner.\n"
            f"Give someone the role {' or '.join(ROLES_FOR[task])}, with no `missions`."
        )
    names = sorted({member.github or member.email for member in members})
    for name in names:
        if "#" in name or not name.isprintable():
            raise Error(f"CODEOWNERS can't hold the address {name}.\nGive that member a `github` name.")
    return names


def _pattern(path: str) -> str:
    if not path.isprintable() or re.search(r"[*?\[\]\\#]", path):
        raise Error(f"CODEOWNERS can't spell the path {path!r}.\nRename the folder, without * ? [ ] \\ or #.")
    return "/" + path.replace(" ", "\\ ")
