"""What a review asks of git: where a branch started, which files changed, and what the base holds."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from rulesctl.language.patterns import compile_pattern
from rulesctl.source.files import SourceFile, is_read
from rulesctl.source.repository import GitError, NoMatch, Repository, answer


class Row(NamedTuple):
    old_mode: str
    new_mode: str
    old_blob: str
    new_blob: str


class Query(NamedTuple):
    """Asks for the files that match all of the patterns. `most` keeps only that many, in the order of their paths."""

    patterns: list[str]  # in the syntax that POSIX and RE2 share
    most: int | None = None


def merge_base(repository: Repository, base: str, head: str | None) -> str:
    found = answer(repository.root, "merge-base", "--end-of-options", base, head or "HEAD")
    if found is None:
        repository.commit(head or "HEAD")
        repository.commit(base)
        fix = "Run `git fetch --unshallow`; in GitHub Actions, check out with `fetch-depth: 0`."
        raise GitError(
            f"`{base}` and `{head or 'HEAD'}` have no commit in common in this clone.\n"
            + (fix if repository.shallow else "Name a commit that this branch started from.")
        )
    return found


def changed_paths(repository: Repository, base: str, head: str | None, paths: list[str]) -> dict[str, Row]:
    options = ("--raw", "-z", "--no-renames", "--no-abbrev", "--ignore-submodules=dirty")
    fields = _split(repository.run("diff", *options, base, *([head] if head else []), "--", *paths))
    rows = {path: Row(*about[1:].split()[:4]) for about, path in zip(fields[::2], fields[1::2], strict=True)}
    # Ignored files count, since lint and eval read them.
    for path in () if head else _split(repository.run("ls-files", "--others", "-z", "--", *paths)):
        rows[path] = rows.get(path, Row("000000", "", "", ""))._replace(new_mode="100644")
    return rows


def grep(repository: Repository, base: str, patterns: Iterable[str], *options: str) -> set[str]:
    """The base's files that match, by path from the repository's root."""
    return {each.removeprefix(f"{base}:") for each in _split(_grep(repository, base, patterns, "-l", *options))}


def _grep(repository: Repository, base: str, patterns: Iterable[str], *options: str) -> bytes:
    # Git unpacks one file at a time, so more threads only wait for each other, and make the search 50% slower.
    search = ("grep", "--threads=1", "-z", *options, "--no-color", "-f", "-", base, "--", repository.prefix or ".")
    try:
        return repository.run(*search, stdin="\n".join(patterns).encode(errors="replace"))
    except NoMatch:
        return b""


def listed_blobs(repository: Repository, base: str, paths: set[str], changed: set[str]) -> dict[str, str]:
    """The base's blobs at or under those paths, less the changed ones."""
    prefix = repository.prefix
    listing = _split(
        repository.run("ls-tree", "-r", "-z", base, "--", *(paths if len(paths) < 200 else [prefix or "."]))
    )
    entries = [(*about.split(), path[len(prefix) :]) for about, path in (line.split("\t", 1) for line in listing)]
    return {path: blob for mode, _, blob, path in entries if mode.startswith("100") and path not in changed}


def read_blobs(repository: Repository, blobs: dict[str, str]) -> list[SourceFile]:
    return list(repository.read([(path, blob) for path, blob in blobs.items() if is_read(path)]).values())


def matching_files(repository: Repository, base: str, changed: set[str], queries: Sequence[Query]) -> list[SourceFile]:
    """The unchanged files that any of the queries finds."""
    found = _paths_for(repository, base, queries)
    paths = {path for query, each in zip(queries, found, strict=True) for path in sorted(each)[: query.most]}
    listed = listed_blobs(repository, base, paths, changed) if paths else {}
    return read_blobs(repository, {path: blob for path, blob in listed.items() if repository.prefix + path in paths})


def _paths_for(repository: Repository, base: str, queries: Sequence[Query]) -> list[set[str]]:
    """The files that match each query. Unpacking them is most of git's work, so it searches once for all queries."""
    if len(queries) == 1:
        return [grep(repository, base, queries[0].patterns, "-E", "--all-match")]
    patterns = {pattern for query in queries for pattern in query.patterns}
    listing = _grep(repository, base, ["|".join(patterns)], "-E", "--text", "--no-line-number", "--no-column")
    lines: dict[bytes, list[bytes]] = defaultdict(list)
    for name, line in re.findall(rb"([^\0]*)\0(.*)\n", listing):
        lines[line].append(name)
    matching: dict[str, set[bytes]] = {}
    for pattern in patterns:
        search = compile_pattern(pattern).search
        matching[pattern] = {name for line, names in lines.items() if search(line) for name in names}
    found = (set.intersection(*(matching[pattern] for pattern in query.patterns)) for query in queries)
    return [{os.fsdecode(name).removeprefix(f"{base}:") for name in names} for names in found]


def _split(listing: bytes) -> list[str]:
    return os.fsdecode(listing).split("\0")[:-1]
