"""Revisions, derived from the first-parent history. Only the blobs that a commit changed are read."""

from collections import defaultdict
from typing import NamedTuple

from msgspec.structs import replace

from rulesctl.model.rules import Revision
from rulesctl.model.settings import Policy
from rulesctl.source.commits import Commit, Graph
from rulesctl.source.document import Document
from rulesctl.source.files import SourceFile
from rulesctl.source.repository import Repository, Version


class HistoryEntry(NamedTuple):
    """One revision of a rule, Value, Memory or setting."""

    id: str
    revision: Revision
    document: Document  # for a deletion, the last one that there was
    deleted: bool

    @property
    def status(self) -> str:
        return "inactive" if self.deleted else self.document.rule.status if self.document.rule else "active"


def read_history(repository: Repository, head: str) -> list[HistoryEntry]:
    """Every revision up to that commit, oldest first."""
    repository.require_full_history()
    return history_of(repository, Graph(repository, head))


def history_of(repository: Repository, graph: Graph) -> list[HistoryEntry]:
    versions = [(change.path, change.new) for commit in graph.mainline for change in commit.changes if change.new]
    versions += [
        (change.path, blob)
        for merge in graph.mainline
        if merge.changes
        for commit in graph.merged_by(merge)
        for change in commit.changes
        for blob in (change.old, change.new)
        if blob
    ]
    walk = _Walk(graph, repository.read(versions))
    return [entry for commit in graph.mainline if commit.changes for entry in walk.step(commit)]


def _numbered(document: Document) -> object:
    """The content, with `requireMission: false` read as left out.

    The two once meant the same, and audit trails cite the numbers that were derived then. So going from one to the
    other is a revision only with a new `changeNote`, which review demands of the way that loosens.
    """
    content = document.content
    is_spelt_out = isinstance(content, Policy) and content.require_mission is False
    return replace(content, require_mission=None) if is_spelt_out and content else content


class _Walk:
    def __init__(self, graph: Graph, files: dict[Version, SourceFile]) -> None:
        self._graph, self._files = graph, files
        self._ids_in: dict[str, list[str]] = {}
        self._holders: dict[str, dict[str, Document]] = defaultdict(dict)  # by id, then by path
        self._current: dict[str, Document] = {}
        self._numbers: dict[str, int] = defaultdict(int)

    def step(self, commit: Commit) -> list[HistoryEntry]:
        entries, date = [], commit.date
        touched = sorted(self._apply(commit))
        subjects = self._merged_subjects(commit)
        for name in touched:
            old, holders = self._current.pop(name, None), self._holders[name]
            # While an id stands in two files, the file that had it first keeps it.
            new = (old and holders.get(old.path)) or (holders[min(holders)] if holders else None)
            if new:
                self._current[name] = new
            document = new or old
            if document is None or (old and new and old.content == new.content):
                continue
            fresh_note = new.change_note if new and (not old or new.change_note != old.change_note) else ""
            if old and new and not fresh_note and _numbered(old) == _numbered(new):
                continue
            self._numbers[name] += 1
            note = fresh_note or "; ".join(subjects.get(name, ())) or commit.subject
            revision = Revision(self._numbers[name], commit.id, commit.author, date, note)
            entries.append(HistoryEntry(name, revision, document, deleted=new is None))
        return entries

    def _apply(self, commit: Commit) -> set[str]:
        """Brings the files up to this commit, and returns the ids that it may have changed."""
        touched: set[str] = set()
        changed = [
            (change.path, self._files[change.path, change.new] if change.new else None) for change in commit.changes
        ]
        broken = {path: file for path, file in changed if file and not file.sound}
        for path, file in changed:
            if path in broken:
                continue
            documents = file.by_id() if file else {}
            for name in self._ids_in.get(path, ()):
                del self._holders[name][path]
            for name, document in documents.items():
                self._holders[name][path] = document
            touched.update(self._ids_in.get(path, ()), documents)
            self._ids_in[path] = list(documents)
        # A rule that moved into a file that does not parse stays as it was, too.
        for name in touched if broken else ():
            into = next((path for path, file in broken.items() if name.encode() in file.data), None)
            if into and not self._holders[name] and name in self._current:
                self._holders[name][into] = self._current[name]
                self._ids_in.setdefault(into, []).append(name)
        return touched

    def _merged_subjects(self, merge: Commit) -> dict[str, list[str]]:
        subjects = defaultdict(list)
        for commit in self._graph.merged_by(merge):
            old, new = (
                self._contents([(each.path, getattr(each, side)) for each in commit.changes]) for side in ("old", "new")
            )
            for name in old.keys() | new.keys():
                if old.get(name) != new.get(name):
                    subjects[name].append(commit.subject)
        return subjects

    def _contents(self, versions: list[tuple[str, str | None]]) -> dict[str, object]:
        files = [self._files[path, blob] for path, blob in versions if blob]
        return {name: _numbered(document) for file in files for name, document in file.by_id().items()}
