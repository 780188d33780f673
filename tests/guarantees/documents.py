"""Short ways to write guarantees, and to prove them without touching the disk."""

from pathlib import Path

from rulesctl.guarantees.proving import Prover
from rulesctl.source.files import read_file
from rulesctl.source.workspace import Workspace
from tests.support import as_yaml, rule


def above(limit, field="input.amount"):
    return {"field": field, "greaterThan": limit}


def guarantee(condition=None, at_least="pause", id="claim", **keys):
    about = {"kind": "Guarantee", "id": id, "name": "No large refund goes unseen", "tools": ["refund"]}
    return about | {"if": condition or above(1000), "atLeast": at_least} | keys


def approval(check=None, id="limit", **keys):
    return rule(id, "approvalRequired", check or above(100), **({"tools": ["refund"]} | keys))


def workspace_of(files):
    read = [read_file(path, as_yaml(*documents).encode()) for path, documents in files.items() if documents]
    return Workspace(Path("policies"), read, [])


def prove(*documents, **files):
    """Other files are named by keyword: `policy`, or else a mission."""
    paths = {"policy.yaml" if name == "policy" else f"missions/{name}/r.yaml": each for name, each in files.items()}
    workspace = workspace_of({"rules.yaml": documents} | paths)
    assert all(file.sound for file in workspace.files)
    [claim] = [each.guarantee for each in workspace.documents if each.guarantee]
    return Prover(workspace.rulebook).prove(claim)
