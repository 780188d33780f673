"""The two versions of what a change touched. Files that did not change are read only where they could matter."""

from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from rulesctl.diff.git_files import Query, changed_paths, grep, listed_blobs, matching_files, read_blobs
from rulesctl.diff.related import related_files
from rulesctl.diff.safeguards import lost_cases
from rulesctl.diff.trust_files import TrustFiles, trust_versions, with_moved_trust
from rulesctl.model.definitions import Definition
from rulesctl.model.errors import Error, Refused
from rulesctl.model.rulebook import Rulebook
from rulesctl.model.rules import Rule
from rulesctl.source.document import Document
from rulesctl.source.files import SourceFile, is_hidden, is_read
from rulesctl.source.moves import former_prefix
from rulesctl.source.repository import Repository
from rulesctl.source.workspace import Workspace, read_commit, read_folder, read_path


class Versions(NamedTuple):
    old: Workspace  # these two hold the same paths, and only documents that can be evaluated
    new: Workspace
    trust: TrustFiles  # changed trust files, by path from the repository's root
    unreadable: list[str]  # files of the base
    moved_from: str | None = None  # the base's folder, if it is another


def read_all(repository: Repository, head: str | None) -> Workspace:
    return read_commit(repository, head) if head else read_folder(repository.policies)


def read_versions(repository: Repository, base: str, head: str | None) -> Versions:
    _require_direct_path(repository)
    prefix = repository.prefix
    # The nearest trust.json above the policies counts, and a change can make another one the nearest.
    trust_paths = [str(folder / "trust.json") for folder in PurePosixPath(prefix).parents]
    rows = changed_paths(repository, base, head, [prefix or ".", *trust_paths])
    trust = {path: trust_versions(repository, rows.pop(path), path, head) for path in trust_paths if path in rows}
    # Git also lists what is in a folder named trust.json, which no bundle would hold.
    rows = {path[len(prefix) :]: row for path, row in rows.items() if path.startswith(prefix)}
    rows = {path: row for path, row in rows.items() if not is_hidden(path)}
    old = read_blobs(repository, {path: row.old_blob for path, row in rows.items() if row.old_mode.startswith("100")})
    present = {path: row for path, row in rows.items() if row.new_mode != "000000"}
    if head:
        plain = all(row.new_mode.startswith("100") for row in present.values())
    else:
        plain = all(_is_plain_file(repository.policies / path) for path in present)
    if not plain or repository.policies.is_symlink():
        _refuse(repository, head)
    if head:
        new = read_blobs(repository, {path: row.new_blob for path, row in present.items()})
    else:
        new = [read_path(path, repository.policies / path) for path in present if is_read(path)]
    had_rules, has_rules = (any(each.rule for file in files for each in file.documents) for files in (old, new))
    former = former_prefix(repository, base, head) if has_rules and not had_rules else None
    if former is not None or {(True, False), (False, True)} <= {(a is None, b is None) for a, b in trust.values()}:
        trust = with_moved_trust(trust, repository.at(prefix if former is None else former), repository, base, head)
    if former is not None:
        whole, faulty = usable(read_all(repository, head))
        if faulty or len(ids := [each.id for each in whole.documents if each.id]) > len(set(ids)):
            _refuse(repository, head)
        before, unreadable = usable(read_commit(repository.at(former), base))
        return Versions(before, whole, trust, sorted(unreadable), former)
    shared = read_blobs(repository, _unchanged(repository, base, set(rows), old, new))
    read = {file.path for file in shared}
    search = partial(matching_files, repository, base, set(rows))
    # Whether a case had to go depends on every rule that it may reach.
    if lost_cases(*(usable(Workspace(repository.policies, files, []))[0] for files in (old, new))):
        related = search([Query(["."])])
    else:
        related = related_files(old, new, search, _rulebook(repository, new + shared).policy)
    shared += [file for file in related if file.path not in read]
    shared += _mission_rule(repository, base, {*rows, *(file.path for file in shared)}, old, new, shared)
    if _rulebook(repository, new + shared).needs_mission:
        # A mission that is new is a way round the others, so one more file must say if it is not.
        known = _rulebook(repository, old + shared).scopes
        seen = {*rows, *(file.path for file in shared)}
        for folder in {
            _mission_folder(each)
            for file in new
            for each in file.documents
            if each.scope and each.scope[:1] not in known
        }:
            shared += _first(
                repository, listed_blobs(repository, base, {prefix + folder}, seen), lambda book: book.scopes
            )
    changed = Workspace(repository.policies, new, [])
    ids = [each.id for each in changed.documents if each.id]
    if len(set(ids)) < len(ids) or usable(changed)[1]:
        _refuse(repository, head)
    before, unreadable = usable(Workspace(repository.policies, sorted(old + shared, key=lambda file: file.path), []))
    after, _ = usable(Workspace(repository.policies, new + shared, []))
    return Versions(before, after, trust, sorted(unreadable & rows.keys()))


def usable(workspace: Workspace) -> tuple[Workspace, set[str]]:
    """The workspace without the documents that the engine could not evaluate, and the files that had any."""
    faulty = defaultdict(list)
    if any(each.rule and each.rule.judged for each in workspace.documents):
        from rulesctl.lint.judged import CHECKS

        for path, problem in (found for check in CHECKS for found in check(workspace)):
            if problem.severity == "error":
                faulty[path].append(problem.at)

    def is_sound(document: Document) -> bool:
        at_fault = any(at[: len(document.at)] == document.at for at in faulty.get(document.path, ()))
        return document.valid and not document.problems and not at_fault

    files = [SourceFile(file.path, file.data, list(filter(is_sound, file.documents)), []) for file in workspace.files]
    return Workspace(workspace.folder, files, []), {*faulty, *(file.path for file in workspace.files if not file.sound)}


def _require_direct_path(repository: Repository) -> None:
    """Refuses a link above the policies.

    A change could swap a folder for one, and the rules that were there would go unseen.
    """
    for folder in repository.policies.absolute().parents:
        if folder.is_symlink() and folder.parent.resolve().is_relative_to(repository.root):
            raise Refused(
                f"{folder} is a symlink, so the base may have had other rules at this path.\n"
                f"Make it a plain folder, or give --policies {repository.root / repository.prefix}."
            )


def _is_plain_file(location: Path) -> bool:
    return location.is_file() and not location.is_symlink()


def _refuse(repository: Repository, head: str | None) -> None:
    """Refuses to review a change of which a part can't be read."""
    from rulesctl.lint import require_clean

    require_clean(read_all(repository, head))
    raise Error("The policies folder changed while it was being read.\nRun the command again.")


def _unchanged(
    repository: Repository, base: str, changed: set[str], old: list[SourceFile], new: list[SourceFile]
) -> dict[str, str]:
    """The unchanged files to read too: the policy, what else may declare a changed Scope, and
    what may repeat a removed id.
    """
    prefix = repository.prefix
    was, now = ([each for file in files for each in file.documents] for files in (old, new))
    paths = {f"{prefix}policy.yaml"}
    paths |= {prefix + _mission_folder(each) for each in was + now if each.kind == "Scope" and each.scope}
    if gone := {each.id for each in was if isinstance(each.content, Rule | Definition)} - {each.id for each in now}:
        paths |= grep(repository, base, map(str, gone), "-F") - {prefix + path for path in changed}
    return listed_blobs(repository, base, paths, changed)


def _rulebook(repository: Repository, files: list[SourceFile]) -> Rulebook:
    return usable(Workspace(repository.policies, files, []))[0].rulebook


def _mission_rule(
    repository: Repository,
    base: str,
    seen: set[str],
    old: list[SourceFile],
    new: list[SourceFile],
    shared: list[SourceFile],
) -> list[SourceFile]:
    """One more file with a mission's active rule, if there is one and it decides whether jobs must name a mission."""
    if not any(each.scope or each.kind == "Policy" for file in old + new for each in file.documents):
        return []
    books = (_rulebook(repository, files + shared) for files in (old, new))
    if all(book.policy.require_mission is not None or book.ruled_missions for book in books):
        return []
    listed = listed_blobs(repository, base, {f"{repository.prefix}missions"}, seen)
    return _first(repository, listed, lambda book: book.ruled_missions)


def _first(repository: Repository, blobs: dict[str, str], holds: Callable[[Rulebook], object]) -> list[SourceFile]:
    """The first of these files that holds what is sought, if any does."""
    rest, size = list(blobs.items()), 8
    while rest:  # in batches, since one of the first few files nearly always holds it
        for file in read_blobs(repository, dict(rest[:size])):
            if holds(_rulebook(repository, [file])):
                return [file]
        rest, size = rest[size:], size * 8
    return []


def _mission_folder(document: Document) -> str:
    return "/".join(document.path.split("/")[:2])
