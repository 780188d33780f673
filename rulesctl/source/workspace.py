"""A whole policies folder, read from the working tree or from a commit."""

import os
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from rulesctl import limits
from rulesctl.model.definitions import Memory, Value
from rulesctl.model.rulebook import Rulebook
from rulesctl.model.rules import Rule, Scope
from rulesctl.model.settings import SETTING_IDS
from rulesctl.source.bulk import read_files
from rulesctl.source.document import Document
from rulesctl.source.files import SourceFile, is_hidden, is_read, read_file
from rulesctl.source.problems import Problem

if TYPE_CHECKING:
    from rulesctl.source.repository import Repository

SYMLINK = Problem("not-a-file", "This is a symlink, and what it points to is not reviewed here.", "Copy the rules in.")
SUBMODULE = Problem("not-a-file", "This is a submodule, whose rules no bundle would hold.", "Copy the rules in.")
_BAD_NAME = Problem("encoding", "This file's name is not UTF-8.", "Rename it.")


class Workspace(msgspec.Struct, frozen=True, dict=True):
    folder: Path
    files: list[SourceFile]  # sorted by path
    unread: list[str]  # the other files, hidden ones aside

    @cached_property
    def documents(self) -> list[Document]:
        return [document for file in self.files for document in file.documents]

    @cached_property
    def by_id(self) -> dict[str, Document]:
        """Every rule, definition and setting that could be read."""
        return {name: each for each in reversed(self.documents) if each.content and (name := each.id)}

    @cached_property
    def scopes(self) -> tuple[Scope, ...]:
        declared = {each.scope for each in self.documents if each.kind in ("Guardrail", "Rule", "Scope")}
        return tuple(sorted({scope[:length] for scope in declared for length in (1, 2) if scope}))

    @cached_property
    def rulebook(self) -> Rulebook:
        """The rulebook of all that could be read. Lint first, wherever a missing rule would matter."""
        contents: list[Any] = [self.by_id[name].content for name in sorted(self.by_id)]
        of: dict[type, Any] = {
            kind: tuple(each for each in contents if type(each) is kind) for kind in (Rule, Value, Memory)
        }
        found = [self.by_id[name] for name in SETTING_IDS if name in self.by_id]
        settings: dict[str, Any] = {
            each.kind.lower(): each.content for each in found if each.kind.lower() in SETTING_IDS
        }
        return Rulebook(of[Rule], self.scopes, values=of[Value], memories=of[Memory], **settings)


def shown_path(workspace: Workspace, path: str) -> str:
    """A file's path as it is printed: from the current folder, with forward slashes."""
    return os.fsencode(os.path.relpath(workspace.folder / path)).decode(errors="replace").replace(os.sep, "/")


def read_folder(folder: Path) -> Workspace:
    if folder.is_symlink():
        return Workspace(folder, [_refused(".", SYMLINK)], [])
    refused, found, unread = [], [], []
    for path, entry in _walk(str(folder), ""):
        if entry.is_symlink() or entry.is_dir():
            refused.append(_refused(path, SYMLINK if entry.is_symlink() else SUBMODULE))
        elif not (is_read(path) and entry.is_file()):
            unread.append(path)
        elif isinstance(data := _bytes_of(path, entry.path), Problem):
            refused.append(_refused(path, data))
        else:
            found.append((path, data))
    return Workspace(folder, sorted(refused + read_files(found), key=lambda file: file.path), sorted(unread))


def read_path(path: str, location: str | Path) -> SourceFile:
    """Reads one file. `path` is from the policies folder, and `location` is where the file is on disk."""
    data = _bytes_of(path, location)
    return _refused(path, data) if isinstance(data, Problem) else read_file(path, data)


def _bytes_of(path: str, location: str | Path) -> bytes | Problem:
    if not _is_text(path):
        return _BAD_NAME
    try:
        with open(location, "rb", buffering=0) as stream:  # noqa: PTH123 - a Path for each of 10,000 files costs
            return stream.read(min(os.fstat(stream.fileno()).st_size, limits.FILE_BYTES) + 1)
    except OSError as error:
        return Problem("not-a-file", f"The file can't be read: {error.strerror}.", "Check its permissions.")


def read_commit(repository: "Repository", commit: str) -> Workspace:
    entries = [entry for entry in repository.entries(commit) if not is_hidden(entry.path)]
    parsed = repository.read([(entry.path, entry.blob) for entry in entries if entry.is_file and is_read(entry.path)])
    files = [parsed[entry.path, entry.blob] for entry in entries if (entry.path, entry.blob) in parsed]
    files = [file if _is_text(file.path) else _refused(file.path, _BAD_NAME) for file in files]
    files += [
        _refused(entry.path, SYMLINK if entry.mode == "120000" else SUBMODULE) for entry in entries if not entry.is_file
    ]
    unread = [entry.path for entry in entries if entry.is_file and not is_read(entry.path)]
    return Workspace(repository.policies, sorted(files, key=lambda file: file.path), unread)


def _is_text(path: str) -> bool:
    return path.isascii() or not any("\ud800" <= character <= "\udfff" for character in path)


def _refused(path: str, problem: Problem) -> SourceFile:
    return SourceFile(path, b"", [], [problem])


def _walk(location: str, prefix: str) -> Iterator[tuple[str, os.DirEntry[str]]]:
    """Every entry that is not hidden. Of folders, only submodules are given."""
    with os.scandir(location) as listing:
        entries = [entry for entry in listing if not entry.name.startswith(".")]
    for entry in entries:
        if entry.is_dir(follow_symlinks=False) and not _is_submodule(Path(entry.path)):
            yield from _walk(entry.path, f"{prefix}{entry.name}/")
        else:
            yield prefix + entry.name, entry


def _is_submodule(folder: Path) -> bool:
    if any(folder.iterdir()):
        return (folder / ".git").exists()
    # One that is not checked out is an empty folder, and only git knows.
    from rulesctl.source.repository import is_gitlink

    return is_gitlink(folder)
