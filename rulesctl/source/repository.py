"""The git repository around a policies folder. Every call to git is here."""

import copy
import io
import os
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from rulesctl import limits
from rulesctl.model.errors import Error
from rulesctl.source.bulk import read_files
from rulesctl.source.environment import environment_for
from rulesctl.source.files import SourceFile, is_hidden, is_read

Version = tuple[str, str]  # a path from the policies folder, and a blob id


class GitError(Error):
    """Git is missing, or refused."""


class NoMatch(GitError):
    """Exit status 1, which is how git says no. Its own failures have another."""


class Entry(NamedTuple):
    path: str
    mode: str
    blob: str

    @property
    def is_file(self) -> bool:
        return self.mode.startswith("100")


def git(folder: Path, *arguments: str, stdin: bytes = b"") -> bytes:
    """Git's output. Paths are literal and replacement refs are off, so one commit reads alike in every clone."""
    try:
        from git import Git
    except ImportError:
        raise GitError("This needs git, and there is none on the PATH.\nInstall git 2.31 or later.") from None
    command = ["git", "--no-replace-objects", "--literal-pathspecs", "--no-optional-locks", *arguments]
    with tempfile.TemporaryFile() as given, environment_for(folder) as environment:
        given.write(stdin)
        given.seek(0)
        runner: Any = Git(folder)
        status, output, complaint = runner.execute(
            command,
            istream=given,
            env=environment | {"GIT_FLUSH": "0"},  # or `log` writes each commit by itself
            with_extended_output=True,
            with_exceptions=False,
            stdout_as_string=False,
            strip_newline_in_stdout=False,
        )
    if status:
        kind = NoMatch if status == 1 else GitError
        raise kind(f"git said: {complaint.strip().removeprefix('fatal: ') or f'exit status {status}'}")
    return bytes(output)


def answer(folder: Path, *arguments: str) -> str | None:
    """Git's one-line answer, or None where it has none."""
    try:
        return os.fsdecode(git(folder, *arguments)).rstrip("\n")
    except GitError:
        return None


def is_gitlink(folder: Path) -> bool:
    return (answer(folder.parent, "ls-files", "--stage", "--", folder.name) or "").startswith("160000")


def would_track(path: Path) -> bool:
    """Whether the path is inside a working tree and not ignored."""
    folder = next(parent for parent in path.resolve().parents if parent.is_dir())
    if answer(folder, "rev-parse", "--is-inside-work-tree") != "true":
        return False
    return answer(folder, "--no-literal-pathspecs", "check-ignore", "--", str(path.resolve())) is None


class Repository:
    def __init__(self, policies: Path) -> None:
        self.policies = policies
        try:
            facts = git(policies, "rev-parse", "--is-shallow-repository", "--show-toplevel", "--show-prefix")
        except GitError as error:
            if "not a git repository" not in str(error):
                raise
            raise GitError(f"{policies} is not in a git repository.\nRun `git init`, and commit the rules.") from None
        shallow, root, self.prefix = os.fsdecode(facts).split("\n")[:3]  # the prefix is empty or ends with a slash
        self.root, self.shallow = Path(root), shallow == "true"
        self._read: dict[Version, SourceFile] = {}

    def at(self, prefix: str) -> "Repository":
        """The same repository around another folder, which need not exist in the working tree."""
        other = copy.copy(self)
        other.policies, other.prefix = self.root / prefix, prefix
        return other

    def run(self, *arguments: str, stdin: bytes = b"") -> bytes:
        return git(self.root, *arguments, stdin=stdin)

    def find_commit(self, name: str) -> str | None:
        return answer(self.root, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}")

    def commit(self, name: str = "HEAD") -> str:
        commit = self.find_commit(name)
        if commit is None and name == "HEAD":
            raise GitError("Nothing is committed yet.\nCommit the rules first.")
        if commit is None:
            raise GitError(f"There is no commit `{name}` in this clone.\nCheck the name, or fetch it.")
        return commit

    def require_full_history(self) -> None:
        if self.shallow:
            raise GitError(
                "This is a shallow clone, so revisions can't be numbered.\n"
                "Run `git fetch --unshallow`; in GitHub Actions, use `fetch-depth: 0`; in GitLab, `GIT_DEPTH: 0`."
            )

    def descends_from(self, commit: str, ancestor: str) -> bool:
        return answer(self.root, "merge-base", "--is-ancestor", "--end-of-options", ancestor, commit) is not None

    def time_of(self, commit: str) -> int | None:
        """When the commit was made, if this clone has it."""
        found = answer(self.root, "rev-list", "--timestamp", "--max-count=1", "--end-of-options", commit, "--")
        return int(found.split()[0]) if found else None

    def uncommitted(self) -> list[str]:
        """Paths in the policies folder that differ from HEAD. Ignored rule files count: no bundle would hold them."""
        listing = self.run(
            "status", "--porcelain", "-z", "--no-renames", "-uall", "--ignored", "--", self.prefix or "."
        )
        changes = [(line[:2], line[3 + len(self.prefix) :]) for line in os.fsdecode(listing).split("\0") if line]
        return [path for state, path in changes if is_read(path) or (state not in ("??", "!!") and not is_hidden(path))]

    def entries(self, commit: str) -> list[Entry]:
        listing = os.fsdecode(self.run("ls-tree", "-r", "-z", commit, "--", self.prefix or "."))
        rows = (line.split("\t", 1) for line in listing.split("\0") if line)
        return [Entry(path[len(self.prefix) :], about[:6], about.rpartition(" ")[2]) for about, path in rows]

    def read(self, versions: Iterable[Version]) -> dict[Version, SourceFile]:
        """The files at these versions, each fetched and parsed once."""
        wanted = list(versions)
        new = [version for version in dict.fromkeys(wanted) if version not in self._read]
        if new:
            stream = io.BytesIO(
                self.run("cat-file", "--batch", "--buffer", stdin="\n".join(blob for _, blob in new).encode())
            )
            fetched = []
            for path, blob in new:
                size = stream.readline().split()[-1]
                if not size.isdigit():
                    raise GitError(f"This clone lacks a version of {path} (blob {blob}).\nFetch it, or clone again.")
                fetched.append((path, stream.read(int(size) + 1)[:-1][: limits.FILE_BYTES + 1]))
            self._read.update(zip(new, read_files(fetched), strict=True))
        return {version: self._read[version] for version in wanted}
