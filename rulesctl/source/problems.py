"""Something wrong in a file, named by its place in the data. `lint.findings` turns the place into line and column."""

from typing import Literal, NamedTuple

Pointer = tuple[str | int, ...]  # the document's number in the file, then keys and positions


class Problem(NamedTuple):
    code: str
    message: str
    fix: str
    at: Pointer = ()
    severity: Literal["error", "warning"] = "error"
    on_key: bool = False  # point at the key rather than its value
    position: tuple[int, int] | None = None  # line and column, where the file gave no data to point into
    offset: int | None = None  # how many characters into the text that `at` leads to
