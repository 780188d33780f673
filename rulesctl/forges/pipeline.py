"""What the shared checks need to know of a run in a forge's CI."""

import os
from typing import Protocol

from rulesctl.forges.codeowners import Dialect
from rulesctl.forges.comments import Comments
from rulesctl.model.errors import Error
from rulesctl.source.repository import Repository


class Pipeline(Protocol):
    @property
    def dialect(self) -> Dialect: ...

    def base(self, repository: Repository) -> str | None:
        """The commit to compare the checkout with, or None if the run proposes no change."""

    def comments(self) -> Comments | None:
        """Where the review goes, or None if it goes nowhere. Raises NotPermitted if the user should hear why."""

    def require_merged(self, repository: Repository) -> None:
        """Refuses to go on with content that a proposed change or another branch controls."""


def variable(ci: str, name: str) -> str:
    """The value of a variable that this CI always sets. Raises Error if it is missing."""
    if not os.environ.get(name):
        raise Error(f"{name} is not set, so this is not {ci}.\nElsewhere, run `lint`, `test` and `diff`.")
    return os.environ[name]
