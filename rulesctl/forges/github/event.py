"""What GitHub Actions says about the run."""

import os
from pathlib import Path

import msgspec

from rulesctl.model.errors import Error, Refused
from rulesctl.source.repository import Repository


class _Repo(msgspec.Struct):
    full_name: str
    default_branch: str = ""


class _Side(msgspec.Struct):
    sha: str
    repo: _Repo | None = None  # a fork that was deleted has none


class PullRequest(msgspec.Struct):
    number: int
    base: _Side
    head: _Side

    @property
    def from_fork(self) -> bool:
        return not (self.head.repo and self.base.repo) or self.head.repo.full_name != self.base.repo.full_name


class _MergeGroup(msgspec.Struct):
    base_sha: str


class Event(msgspec.Struct):
    pull_request: PullRequest | None = None
    merge_group: _MergeGroup | None = None
    repository: _Repo | None = None

    def base(self, repository: Repository) -> str | None:
        """What the checkout is to be compared with, if the event proposes a change."""
        if self.pull_request is None:
            return self.merge_group.base_sha if self.merge_group else None
        head = self.pull_request.head.sha
        if not repository.descends_from("HEAD", head):
            raise Error(
                "The checkout does not hold the pull request's last commit, so its change can't be reviewed.\n"
                "Run on `pull_request`, and check out with `fetch-depth: 0` and no `ref`."
            )
        # GitHub checks out a trial merge, whose first parent can be newer than the base that the event names.
        return repository.commit("HEAD^1") if repository.find_commit("HEAD^2") == head else self.pull_request.base.sha


def variable(name: str) -> str:
    if not os.environ.get(name):
        raise Error(f"{name} is not set, so this is not GitHub Actions.\nElsewhere, run `lint`, `test` and `diff`.")
    return os.environ[name]


def read_event() -> Event:
    try:
        return msgspec.json.decode(Path(variable("GITHUB_EVENT_PATH")).read_bytes(), type=Event)
    except msgspec.DecodeError as error:
        raise Error(f"GITHUB_EVENT_PATH does not hold a GitHub event: {error}.") from None


def require_merged(event: Event, repository: Repository) -> None:
    """Refuses to go on with content that a pull request or another branch controls."""
    name, fix = variable("GITHUB_EVENT_NAME"), "Publish on `push` to the default branch, checked out with no `ref`."
    if name not in ("push", "workflow_dispatch", "schedule"):
        raise Refused(f"A `{name}` run may hold changes that nobody has merged.\n{fix}")
    default = f"refs/heads/{event.repository.default_branch}" if event.repository else None
    if name != "schedule" and variable("GITHUB_REF") != default:  # a schedule runs on the default branch alone
        raise Refused(f"{variable('GITHUB_REF')} is not the default branch.\n{fix}")
    if repository.commit() != variable("GITHUB_SHA"):
        raise Refused(f"The checkout is not the commit that started this run.\n{fix}")
