"""The commit graph, with what each commit changed in the policies folder."""

import os
from time import gmtime, strftime
from typing import NamedTuple

from rulesctl.source.files import is_read
from rulesctl.source.repository import Repository

# Each flag pins something that a user's git configuration could otherwise change.
_LOG = (
    *("-c", "log.follow=false", "log", "--sparse", "--full-history", "--root", "--diff-merges=first-parent"),
    *("--raw", "-z", "--no-renames", "--no-abbrev", "--no-color", "--no-relative", "--no-show-signature", "--no-notes"),
    *("--encoding=UTF-8", "--format=%H %at %P%x00%an <%ae>%x00%s"),
)


class FileChange(NamedTuple):
    path: str
    old: str | None  # blob ids
    new: str | None


class Commit(NamedTuple):
    id: str
    parents: list[str]
    author: str
    time: int
    subject: str
    changes: list[FileChange]  # against the first parent

    @property
    def date(self) -> str:
        return strftime("%Y-%m-%dT%H:%M:%SZ", gmtime(self.time))


class Graph:
    def __init__(self, repository: Repository, head: str) -> None:
        self._commits = _log(repository, head, repository.prefix)
        self.mainline = self._first_parents(head)
        self._follow_moves(repository)
        self._merged: dict[str, list[Commit]] = {}
        seen: set[str] = set()
        for commit in self.mainline:
            seen.add(commit.id)
            if len(commit.parents) > 1:
                self._merged[commit.id] = self._unseen_ancestors(commit, seen)

    def merged_by(self, commit: Commit) -> list[Commit]:
        """The ordinary commits that a merge brought in, oldest first."""
        return self._merged.get(commit.id, [])

    def _first_parents(self, head: str) -> list[Commit]:
        line = [self._commits[head]]
        while line[-1].parents:
            line.append(self._commits[line[-1].parents[0]])
        return line[::-1]

    def _unseen_ancestors(self, merge: Commit, seen: set[str]) -> list[Commit]:
        found, waiting = [], merge.parents[1:]
        while waiting:
            if (name := waiting.pop()) not in seen:
                seen.add(name)
                found.append(self._commits[name])
                waiting += self._commits[name].parents
        return [commit for commit in reversed(found) if len(commit.parents) < 2]

    def _follow_moves(self, repository: Repository) -> None:
        """Extends the history through moves: where the folder appears by one, it goes on under the old name."""
        prefix, starts = repository.prefix, _appearances(self.mainline)
        while starts and prefix:
            start = starts.pop()
            moved = self.mainline[start]
            former = _moved_from(repository, moved, prefix)
            if former is None:
                continue
            prefix = former
            self._commits |= _log(repository, moved.parents[0], prefix)
            self.mainline[:start] = self._first_parents(moved.parents[0])
            old_paths = {change.path for commit in self.mainline[:start] for change in commit.changes}
            moved.changes.extend(
                FileChange(path, None, None) for path in old_paths - {each.path for each in moved.changes}
            )
            starts = _appearances(self.mainline[:start])


def _appearances(line: list[Commit]) -> list[int]:
    """The positions, after the first, of the commits that put files in the folder while it had none."""
    found, present = [], set[str]()
    for at, commit in enumerate(line):
        if at and commit.changes and not present:
            found.append(at)
        present.difference_update(change.path for change in commit.changes)
        present.update(change.path for change in commit.changes if change.new)
    return found


def _log(repository: Repository, head: str, prefix: str) -> dict[str, Commit]:
    commits: dict[str, Commit] = {}
    changes: list[FileChange] = []
    fields = iter(repository.run(*_LOG, head, "--", prefix or ".").split(b"\0"))
    for field in fields:
        words = field.decode().split()
        if words and words[0].startswith(":"):
            path = os.fsdecode(next(fields))[len(prefix) :]
            if is_read(path):
                old, new = (
                    blob if "100" in mode[:4] else None for mode, blob in zip(words[:2], words[2:4], strict=True)
                )
                changes.append(FileChange(path, old, new))
        elif words:
            author, subject = next(fields).decode(errors="replace"), next(fields).decode(errors="replace")
            changes = []
            commits[words[0]] = Commit(words[0], words[2:], author, int(words[1]), subject, changes)
    return commits


def _moved_from(repository: Repository, commit: Commit, prefix: str) -> str | None:
    """The folder that lost, in this commit, most of the files that the policies folder gained."""
    listing = repository.run("diff-tree", "-r", "-z", "--name-only", "--diff-filter=D", commit.parents[0], commit.id)
    gained = {change.path for change in commit.changes}
    votes: dict[str, int] = {}
    for lost in os.fsdecode(listing).split("\0"):
        for cut in [0, *(at + 1 for at, character in enumerate(lost) if character == "/")]:
            if lost[cut:] in gained:
                votes[lost[:cut]] = votes.get(lost[:cut], 0) + 1
    return next((folder for folder in sorted(votes) if 2 * votes[folder] > len(gained) and folder != prefix), None)
