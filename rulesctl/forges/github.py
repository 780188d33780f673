"""GitHub: what Actions says about the run, and a pull request's comments."""

import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import ClassVar

import msgspec

from rulesctl.forges import codeowners, pipeline
from rulesctl.forges.comments import Comment, Comments
from rulesctl.model.errors import Error, NotPermitted, Refused
from rulesctl.source.repository import Repository

variable = partial(pipeline.variable, "GitHub Actions")


class _User(msgspec.Struct):
    login: str
    type: str = ""


class _Comment(Comment):
    user: _User | None = None


class _Comments(Comments):
    forge = "GitHub"
    token_variable = "GITHUB_TOKEN"
    permission_fix = "Give the job `pull-requests: write`."
    headers: ClassVar[dict[str, str]] = {"Accept": "application/vnd.github+json", "X-GitHub-Api-Version": "2022-11-28"}

    def __init__(self, number: int, token: str) -> None:
        self._issues = f"/repos/{variable('GITHUB_REPOSITORY')}/issues"
        super().__init__(variable("GITHUB_API_URL"), f"{self._issues}/{number}/comments", token)

    def own(self) -> Iterator[Comment]:
        try:
            login = self.call("GET", "/user", _User).login
        except NotPermitted:  # a workflow's or an app's token is no user's
            login = None
        for each in self.listed(list[_Comment]):
            if each.user and (each.user.login == login if login else each.user.type == "Bot"):
                yield each

    def edit(self, comment: Comment, body: str) -> None:
        self.call("PATCH", f"{self._issues}/comments/{comment.id}", Comment, json={"body": body})


class _Repo(msgspec.Struct):
    full_name: str
    default_branch: str = ""


class _Side(msgspec.Struct):
    sha: str
    repo: _Repo | None = None  # a fork that was deleted has none


class _PullRequest(msgspec.Struct):
    number: int
    base: _Side
    head: _Side

    @property
    def from_fork(self) -> bool:
        return not (self.head.repo and self.base.repo) or self.head.repo.full_name != self.base.repo.full_name


class _MergeGroup(msgspec.Struct):
    base_sha: str


class GitHub(msgspec.Struct):
    dialect: ClassVar[codeowners.Dialect] = codeowners.GITHUB

    pull_request: _PullRequest | None = None
    merge_group: _MergeGroup | None = None
    repository: _Repo | None = None

    def base(self, repository: Repository) -> str | None:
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

    def comments(self) -> Comments | None:
        pull, token = self.pull_request, os.environ.get("GITHUB_TOKEN", "").strip()
        return _Comments(pull.number, token) if pull and token and not pull.from_fork else None

    def require_merged(self, repository: Repository) -> None:
        name = variable("GITHUB_EVENT_NAME")
        fix = "Publish on `push` to the default branch, checked out with no `ref`."
        if name not in ("push", "workflow_dispatch", "schedule"):
            raise Refused(f"A `{name}` run may hold changes that nobody has merged.\n{fix}")
        default = f"refs/heads/{self.repository.default_branch}" if self.repository else None
        if name != "schedule" and variable("GITHUB_REF") != default:  # a schedule runs on the default branch alone
            raise Refused(f"{variable('GITHUB_REF')} is not the default branch.\n{fix}")
        if repository.commit() != variable("GITHUB_SHA"):
            raise Refused(f"The checkout is not the commit that started this run.\n{fix}")


def read_event() -> GitHub:
    try:
        return msgspec.json.decode(Path(variable("GITHUB_EVENT_PATH")).read_bytes(), type=GitHub)
    except msgspec.DecodeError as error:
        raise Error(f"GITHUB_EVENT_PATH does not hold a GitHub event: {error}.") from None
