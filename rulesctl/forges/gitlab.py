"""GitLab: what CI/CD says about the pipeline, and a merge request's notes."""

import os
import re
from collections.abc import Iterator
from functools import partial
from urllib.parse import quote

import msgspec

from rulesctl.forges import codeowners, pipeline
from rulesctl.forges.comments import Comment, Comments
from rulesctl.model.errors import Error, NotPermitted, Refused
from rulesctl.source.repository import Repository

variable = partial(pipeline.variable, "GitLab CI/CD")


class _User(msgspec.Struct):
    id: int


class _Note(Comment):
    author: _User | None = None
    system: bool = False


class _Notes(Comments):
    forge = "GitLab"
    token_variable = "RULESCTL_GITLAB_TOKEN"
    permission_fix = f"Set {token_variable} to an access token with the `api` scope and the Reporter role."

    def keep(self, review: str, folder: str, *, create: bool) -> None:
        # GitLab runs a line that starts with a slash as a quick action, such as /merge, when a note is made or edited.
        super().keep(re.sub(r"(?m)^(?=[^\S\n]*/)", "\N{ZERO WIDTH SPACE}", review), folder, create=create)

    def own(self) -> Iterator[Comment]:
        user = self.call("GET", "/user", _User)
        notes = self.listed(list[_Note], sort="asc")  # oldest first, so that new notes do not shift the pages
        return (note for note in notes if note.author == user and not note.system)

    def edit(self, comment: Comment, body: str) -> None:
        self.call("PUT", f"{self.thread}/{comment.id}", Comment, json={"body": body})


class GitLab:
    dialect = codeowners.GITLAB

    def __init__(self) -> None:
        self._source = variable("CI_PIPELINE_SOURCE")

    def base(self, repository: Repository) -> str | None:
        if self._source != "merge_request_event":
            return None
        if repository.commit() != variable("CI_COMMIT_SHA"):
            raise Error(
                "The checkout is not the commit that started this pipeline, so its change can't be reviewed.\n"
                "Leave the checkout as GitLab made it."
            )
        # Only a trial merge (merged results, or a merge train) has the first, which is newer than the diff's base.
        base = os.environ.get("CI_MERGE_REQUEST_TARGET_BRANCH_SHA") or variable("CI_MERGE_REQUEST_DIFF_BASE_SHA")
        if repository.shallow and not repository.descends_from("HEAD", base):
            raise Error(
                "This clone is too shallow to hold the start of the merge request.\n"
                "Set GIT_DEPTH to \"0\" for the job. A variable in the project's settings overrides the job's."
            )
        return base

    def comments(self) -> Comments | None:
        if self._source != "merge_request_event":
            return None
        project, number = variable("CI_MERGE_REQUEST_PROJECT_ID"), variable("CI_MERGE_REQUEST_IID")
        if os.environ.get("CI_MERGE_REQUEST_SOURCE_PROJECT_ID") != project:  # from a fork
            return None
        token = os.environ.get(_Notes.token_variable, "").strip()
        if not token:
            raise NotPermitted(
                "There is no token for the note: the job's own can't write one, and merge requests do not get "
                f"protected variables.\n{_Notes.permission_fix}"
            )
        thread = f"/projects/{quote(project, safe='')}/merge_requests/{quote(number, safe='')}/notes"
        return _Notes(variable("CI_API_V4_URL"), thread, token)

    def require_merged(self, repository: Repository) -> None:
        fix = "Publish from a push to the default branch."
        if self._source not in ("push", "web", "schedule"):
            raise Refused(f"A `{self._source}` pipeline may hold changes that nobody has merged.\n{fix}")
        branch = os.environ.get("CI_COMMIT_BRANCH")  # a tag has none, even one named like the branch
        if branch != variable("CI_DEFAULT_BRANCH"):
            raise Refused(f"{branch or 'A tag'} is not the default branch.\n{fix}")
        if os.environ.get("CI_COMMIT_REF_PROTECTED") != "true":
            raise Refused(
                f"{branch} is not protected, so any developer can push rules to it unreviewed.\n"
                "Protect the branch. GitLab then gives its jobs the protected signing key, too."
            )
        if repository.commit() != variable("CI_COMMIT_SHA"):
            raise Refused(f"The checkout is not the commit that started this pipeline.\n{fix}")
