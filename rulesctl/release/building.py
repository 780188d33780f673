"""One commit, as the bytes of a bundle."""

from collections.abc import Container
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from rulesctl import limits
from rulesctl.bundle.contents import digest_of, encode_bundle, encode_rules
from rulesctl.lint import require_clean
from rulesctl.model.errors import Refused
from rulesctl.model.rulebook import Rulebook
from rulesctl.model.rules import Revision
from rulesctl.source.commits import Graph
from rulesctl.source.forking import in_children
from rulesctl.source.history import history_of
from rulesctl.source.repository import Repository, answer
from rulesctl.source.workspace import Workspace, read_commit

BRANCH = ("HEAD", "@{upstream}")


class Built(NamedTuple):
    workspace: Workspace
    rulebook: Rulebook  # with revisions
    data: bytes
    digest: str


def build(repository: Repository, commit: str) -> Built:
    """Builds a commit's bundle.

    It reads only what git holds, never the working tree, so every clone builds the same bytes.
    """
    repository.require_full_history()
    # The history is listed while the files are read, and followed while they are linted and encoded.
    with in_children([partial(Graph, repository, commit)]) as graphs:
        workspace = read_commit(repository, commit)
        [graph] = graphs
    with in_children([partial(_revisions, repository, graph, workspace.by_id)]) as results:
        require_clean(workspace)
        rules = encode_rules(workspace.rulebook)
        [revisions] = results
    rulebook = replace(workspace.rulebook, revisions=revisions)
    data = encode_bundle(rulebook, rules)
    if len(data) > limits.BUNDLE_BYTES:
        raise Refused(f"The bundle would be over {limits.BUNDLE_BYTES // limits.MIB} MiB, and no job would load it.")
    return Built(workspace, rulebook, data, digest_of(data))


def _revisions(repository: Repository, graph: Graph, ids: Container[str]) -> dict[str, Revision]:
    return {entry.id: entry.revision for entry in history_of(repository, graph) if entry.id in ids}


def _spellings(built: Built) -> list[Built]:
    """The bundle, and the same commit as it was built while bundles left `requireMission: false` out."""
    if built.rulebook.policy.require_mission is not False:
        return [built]
    rulebook = replace(built.rulebook, policy=replace(built.rulebook.policy, require_mission=None))
    data = encode_bundle(rulebook)
    return [built, Built(built.workspace, rulebook, data, digest_of(data))]


def digests_of(built: Built) -> list[str]:
    """Every digest that an honest release of the commit may name."""
    return [each.digest for each in _spellings(built)]


def require_mainline(repository: Repository, commit: str) -> None:
    """Refuses a commit from inside a merged branch, which may hold what the reviewed merge as a whole did not."""
    lines = (answer(repository.root, "rev-list", "--first-parent", tip, "--") or "" for tip in BRANCH)
    if not any(commit in line.split() for line in lines):
        raise Refused(
            f"The release's commit {commit[:12]} came in by a merge, and was never this branch's own state.\n"
            "Ask for a release of the merged result."
        )


def is_on_branch(repository: Repository, commit: str) -> bool:
    return any(repository.descends_from(tip, commit) for tip in BRANCH)


def rebuild(repository: Repository, commit: str, digest: str) -> Built:
    """Rebuilds a bundle that someone else named.

    Its commit must be on this branch, since a clone also holds unreviewed ones.
    """
    repository.require_full_history()
    if not is_on_branch(repository, commit):
        raise Refused(
            f"The release's commit {commit[:12]} is not in the history of this branch.\n"
            "Pull, and check out the reviewed branch that holds it. If it was squashed, publish the merged result."
        )
    built = build(repository, commit)
    built = next((each for each in _spellings(built) if each.digest == digest), built)
    if built.digest != digest:
        raise Refused(
            f"The commit {commit[:12]} builds the bundle {built.digest[:12]} here; its release names {digest[:12]}.\n"
            "Use the publisher's version of rulesctl. If you do, that bundle was not built from that commit."
        )
    return built
