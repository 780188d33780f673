"""Where a change's base kept the policies folder and its trust file, when the change moves them."""

import json
import os
import posixpath
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from itertools import takewhile
from pathlib import PurePosixPath

from rulesctl.model.errors import Refused
from rulesctl.source.files import SourceFile, is_read
from rulesctl.source.repository import GitError, Repository
from rulesctl.source.workspace import read_commit, read_folder


def former_prefix(repository: Repository, base: str, head: str | None) -> str | None:
    """The folder that held these rules in the base. None if it is the same one, or if the rules are new.

    Raises Refused if rules left other folders and it can't be told which of those this one was.
    """
    if _has_rules(repository, base):
        return None
    owners = _trusted_folders(repository, base)
    ours = _workspace_of(repository, head)
    named = [folder for folder, workspace in owners.items() if workspace == ours]
    if len(named := [folder for folder in named if _has_rules(repository.at(folder), base)]) == 1:
        return named[0]

    here = _rule_ids((read_commit(repository, head) if head else read_folder(repository.policies)).files)
    likeness = {}
    for folder, lost in _lost_rules(repository, base, head, owners).items():
        if lost & here or not _has_rules(repository.at(folder), head):
            likeness[folder] = bool(lost & here), _common_ending(folder, repository.prefix)
    best = sorted(folder for folder, score in likeness.items() if score == max(likeness.values()))
    if len(best) > 1:
        raise Refused(
            f"The base has no rules in {repository.prefix}, and this change takes rules out of {' and '.join(best)}. "
            "It is not clear which of them to compare with.\nMove one folder in each change."
        )
    return best[0] if best else None


def nearest_trust(repository: Repository, commit: str | None) -> tuple[str, bytes] | None:
    """The path and bytes of the first trust.json above the folder, in a commit or else in the working tree."""
    for folder in PurePosixPath(repository.prefix).parents:
        path = str(folder / "trust.json")
        with suppress(GitError, OSError):
            return path, _bytes_at(repository, commit, path)
    return None


def _bytes_at(repository: Repository, commit: str | None, path: str) -> bytes:
    return repository.run("cat-file", "blob", f"{commit}:{path}") if commit else (repository.root / path).read_bytes()


def _rule_ids(files: Iterable[SourceFile]) -> set[str | None]:
    return {each.id for file in files for each in file.documents if each.kind in ("Rule", "Guardrail")}


def _has_rules(repository: Repository, commit: str | None) -> bool:
    if commit is None:
        return repository.policies.is_dir() and bool(_rule_ids(read_folder(repository.policies).files))
    rest = [(each.path, each.blob) for each in repository.entries(commit) if each.is_file and is_read(each.path)]
    size = 4
    while rest:  # in batches, since the first few files nearly always hold a rule
        if _rule_ids(repository.read(rest[:size]).values()):
            return True
        rest, size = rest[size:], size * 8
    return False


def _claim(path: str, data: bytes) -> tuple[str, str] | None:
    """The folder that a trust file was made for, and its workspace id."""
    with suppress(ValueError, LookupError, TypeError, AttributeError, RecursionError):
        trust = json.loads(data)
        folder = posixpath.normpath(posixpath.join(posixpath.dirname(path), trust.get("policies", "policies")))
        if not folder.startswith((".", "/")):
            return f"{folder}/", str(trust["workspace"])
    return None


def _trusted_folders(repository: Repository, base: str) -> dict[str, str]:
    paths = [each.path for each in repository.at("").entries(base) if each.is_file]
    trust_files = (path for path in paths if posixpath.basename(path) == "trust.json")
    return dict(filter(None, (_claim(path, _bytes_at(repository, base, path)) for path in trust_files)))


def _workspace_of(repository: Repository, head: str | None) -> str | None:
    """The id in the folder's trust file, unless that file is another folder's."""
    found = nearest_trust(repository, head)
    if found is None or (claim := _claim(*found)) is None:
        return None
    return claim[1] if claim[0] == repository.prefix or not _has_rules(repository.at(claim[0]), head) else None


def _lost_rules(
    repository: Repository, base: str, head: str | None, known: Iterable[str]
) -> dict[str, set[str | None]]:
    """The ids in the rule files that the change deletes, by the policies folder that each seems to have been in."""
    options = ("--raw", "-z", "--no-renames", "--no-abbrev", "--diff-filter=D")
    fields = os.fsdecode(repository.run("diff", *options, base, *([head] if head else []), "--")).split("\0")[:-1]
    rows = ((path, about.split()) for about, path in zip(fields[::2], fields[1::2], strict=True))
    files = repository.read((path, row[2]) for path, row in rows if row[0].startswith(":100") and is_read(path))
    names = {"policies", PurePosixPath(repository.prefix).name}
    lost: dict[str, set[str | None]] = defaultdict(set)
    strays = []
    for file in (each for each in files.values() if _rule_ids([each])):
        above = PurePosixPath(file.path).parents[:-1]
        folders = [each for each in above if f"{each}/" in known] or [each for each in above if each.name in names]
        if folders:
            lost[f"{folders[-1]}/"] |= _rule_ids([file])
        else:
            strays.append(file)
    if strays:
        common = posixpath.commonpath([f"/{posixpath.dirname(file.path)}" for file in strays]).rstrip("/")
        lost[f"{f'{common}/'.partition('/missions/')[0].rstrip('/')}/".lstrip("/")] |= _rule_ids(strays)
    return lost


def _common_ending(one: str, other: str) -> int:
    return len(list(takewhile(bool, map(str.__eq__, one.split("/")[::-1], other.split("/")[::-1]))))
