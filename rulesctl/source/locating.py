"""Finding the policies folder and its trust file, from wherever a command is run."""

import json
import os
from contextlib import suppress
from pathlib import Path

from rulesctl.model.errors import Error


def find_policies(given: str | os.PathLike[str] | None = None) -> Path:
    """The folder that was named, or else the nearest `policies` here or above, within the repository."""
    if given is not None:
        if not Path(given).is_dir():
            raise Error(f"There is no folder {given}.\nName the folder that holds the rules with --policies.")
        return Path(given).absolute()
    for folder in (Path.cwd(), *Path.cwd().parents):
        if (folder / "policies").is_dir():
            return folder / "policies"
        if (folder / ".git").exists():
            break
    raise Error(
        "There is no policies folder here or above.\nName it with --policies DIR, or make one with `rulesctl init`."
    )


def find_trust(policies: Path) -> Path:
    """The nearest trust.json above the policies, within the repository. A new one belongs at the repository's root.

    Folders that shared one would be a single workspace, each taking the other's releases for its own. So where
    that file is another folder's, this one's stands beside it.
    """
    policies = policies.resolve()
    for folder in policies.parents:
        if (folder / "trust.json").exists() or (folder / ".git").exists():
            owner = _owner(folder / "trust.json")
            if owner == policies or not owner.is_dir():
                return folder / "trust.json"
            break
    return policies.parent / "trust.json"


def _owner(trust: Path) -> Path:
    with suppress(OSError, ValueError, LookupError, TypeError, RecursionError):
        return (trust.parent / str(json.loads(trust.read_bytes())["policies"])).resolve()
    return trust.parent / "policies"
