"""The environment in which git is run, so that a command reads the same repository from a hook as from a shell."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

# Git exports these to hooks and aliases. They describe the calling command's repository, from that command's folder.
_INHERITED = (
    "GIT_DIR", "GIT_WORK_TREE", "GIT_IMPLICIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_INDEX_FILE", "GIT_PREFIX",
    "GIT_OBJECT_DIRECTORY", "GIT_ALTERNATE_OBJECT_DIRECTORIES", "GIT_GRAFT_FILE", "GIT_SHALLOW_FILE", "GIT_NAMESPACE",
    "GIT_LITERAL_PATHSPECS", "GIT_GLOB_PATHSPECS", "GIT_NOGLOB_PATHSPECS", "GIT_ICASE_PATHSPECS",
)  # fmt: skip


@contextmanager
def environment_for(folder: Path) -> Iterator[dict[str, str]]:
    """The variables that git needs for the folder. It also removes the inherited ones, which GitPython can't do."""
    inherited = {name: os.environ.pop(name) for name in _INHERITED if name in os.environ}
    try:
        yield _detached_tree(folder, inherited)
    finally:
        os.environ.update(inherited)


def _detached_tree(folder: Path, inherited: dict[str, str]) -> dict[str, str]:
    """A working tree with no `.git` of its own can be found only through the variables that name it."""
    named = {name: Path(inherited[name]).resolve() for name in ("GIT_DIR", "GIT_WORK_TREE") if inherited.get(name)}
    for each in (folder.resolve(), *folder.resolve().parents) if len(named) == 2 else ():
        if each == named["GIT_WORK_TREE"]:
            return {name: str(path) for name, path in named.items()}
        if (each / ".git").exists():
            break
    return {}
