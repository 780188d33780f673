"""CODEOWNERS from access.yaml, so that git enforces who may change what.

The lines go in a marked block at the file's end, because the last pattern that matches decides.
"""

import re
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from rulesctl.model.errors import Error
from rulesctl.model.settings import ROLES_FOR, Access, Task
from rulesctl.source.repository import Repository

_BEGIN = "# Written by `rulesctl codeowners` from /{prefix}access.yaml. Edit that file, not these lines."
_END = "# End of rulesctl's lines."
_BLOCK = re.compile(
    rf"^# Written by `rulesctl codeowners` from /(.*)access\.yaml\..*\n(?:(?!# Written by `r).*\n)*?{_END}$",
    re.MULTILINE,
)


class Dialect(NamedTuple):
    """Where one forge's CODEOWNERS differs from another's."""

    name: str  # also the key of a member's name on that forge, in access.yaml
    locations: tuple[str, ...]  # the forge reads the first that exists
    pipeline_paths: tuple[str, ...]  # whoever may change these can turn the check off
    heading: tuple[str, ...]
    setting: str  # the one that makes the file binding

    def location_in(self, root: Path) -> str:
        return next((each for each in self.locations if (root / each).is_file()), f".{self.name}/CODEOWNERS")


GITHUB = Dialect(
    "github",
    (".github/CODEOWNERS", "CODEOWNERS", "docs/CODEOWNERS"),
    (".github/",),
    (),
    "Require review from Code Owners",
)
# Without a section of their own, the lines would join the one above them, which may be optional.
GITLAB = Dialect(
    "gitlab",
    ("CODEOWNERS", "docs/CODEOWNERS", ".gitlab/CODEOWNERS"),
    (".gitlab-ci.yml", ".gitlab/"),
    ("[rulesctl]",),
    "Code owner approval",
)
DIALECTS = {dialect.name: dialect for dialect in (GITHUB, GITLAB)}


def dialect_of(root: Path) -> Dialect:
    """The dialect of CODEOWNERS to use: GitLab's if the repository has its pipeline and none
    of rulesctl's workflows.
    """
    on_gitlab = (root / ".gitlab-ci.yml").exists() and not any(root.glob(".github/workflows/rules-check*.yml"))
    return GITLAB if on_gitlab else GITHUB


class Codeowners(NamedTuple):
    path: Path
    owners: dict[str, list[str]]  # by pattern
    current: str
    wanted: str

    @property
    def up_to_date(self) -> bool:
        return self.current == self.wanted


def plan(repository: Repository, access: Access | None, dialect: Dialect) -> Codeowners:
    """CODEOWNERS as it is and as it should be. Other lines are kept, as are the blocks of other policies folders."""
    if access is None:
        raise Error("There is no access.yaml, so nobody owns the rules.\nAdd one, with `kind: Access` and `members`.")
    location = dialect.location_in(repository.root)
    path, prefix = repository.root / location, repository.prefix
    if path.resolve() != repository.root.resolve() / location:
        raise Error(f"{location} is behind a symlink, so what it says is not reviewed here.\nMake it a plain file.")
    current = path.read_text(encoding="utf-8-sig", errors="surrogateescape") if path.exists() else ""
    owners = _owners(access, dialect, prefix, location)
    lines = [f"{pattern} {' '.join(names)}" for pattern, names in owners.items()]
    blocks = {found[1]: found[0] for found in _BLOCK.finditer(current)}
    blocks[prefix] = "\n".join([_BEGIN.format(prefix=prefix), *dialect.heading, *lines, _END])
    parts = [_BLOCK.sub("", current).strip("\n"), *(blocks[name] for name in sorted(blocks))]
    return Codeowners(path, owners, current, "\n\n".join(filter(None, parts)) + "\n")


def write(codeowners: Codeowners) -> None:
    codeowners.path.parent.mkdir(exist_ok=True)
    codeowners.path.write_text(codeowners.wanted, encoding="utf-8", errors="surrogateescape")


def _owners(access: Access, dialect: Dialect, prefix: str, location: str) -> dict[str, list[str]]:
    managers = _holders(access, dialect, "access")
    paths = {prefix or "*": _holders(access, dialect, "rules")}
    for mission in sorted({name for member in access.holders("rules") for name in member.missions or ()}):
        if "/" in mission:
            raise Error(f"`{mission}` in access.yaml is not a mission's name.\nWrite the name of its folder alone.")
        paths[f"{prefix}missions/{mission}/"] = _holders(access, dialect, "rules", mission)
    paths[f"{prefix}policy.yaml"] = _holders(access, dialect, "rules")
    paths[f"{prefix}controller.yaml"] = _holders(access, dialect, "controller")
    # A new trust.json nearer the policies, or a new CODEOWNERS earlier in the forge's order, would take over.
    trust_files = [str(folder / "trust.json") for folder in PurePosixPath(prefix).parents] or ["trust.json"]
    rivals = dialect.locations[: dialect.locations.index(location) + 1]
    rivals = tuple(each for each in rivals if not each.startswith(dialect.pipeline_paths))
    paths |= dict.fromkeys([f"{prefix}access.yaml", *trust_files, *dialect.pipeline_paths, *rivals], managers)
    return {path if path == "*" else _pattern(path): names for path, names in paths.items()}


def _holders(access: Access, dialect: Dialect, task: Task, mission: str | None = None) -> list[str]:
    members = [each for each in access.holders(task) if each.missions is None or mission in each.missions]
    if not members:
        # A forge reads a pattern with no owner as "anyone may change this".
        raise Error(
            f"Nobody in access.yaml may change the {task} of the whole workspace, so that would have no owner.\n"
            f"Give someone the role {' or '.join(ROLES_FOR[task])}, with no `missions`."
        )
    names = sorted({getattr(member, dialect.name) or member.email for member in members})
    for name in names:
        if "#" in name or not name.isprintable():
            raise Error(f"CODEOWNERS can't hold the address {name}.\nGive that member a `{dialect.name}` name.")
        if dialect is GITHUB and not name.startswith("@") and _has_managed_users(access):
            raise Error(
                f"GitHub would ignore {name}: access.yaml names managed users, who can't be named by email.\n"
                "Give that member a `github` name."
            )
    return names


def _has_managed_users(access: Access) -> bool:
    """Whether access.yaml names GitHub managed users, whose names end with an underscore and
    the enterprise's short code.
    """
    return any(re.fullmatch(r"@[A-Za-z0-9-]+_[A-Za-z0-9]{3,8}", member.github or "") for member in access.members)


def _pattern(path: str) -> str:
    if not path.isprintable() or re.search(r"[*?\[\]\\#]", path):
        raise Error(f"CODEOWNERS can't spell the path {path!r}.\nRename the folder, without * ? [ ] \\ or #.")
    return "/" + path.replace(" ", "\\ ")
