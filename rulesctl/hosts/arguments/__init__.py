"""A call's arguments as the tool will get them: what rules see, and the way back from a filter's changes."""

from typing import Any, Protocol

Path = tuple[str | int, ...]


class Arguments(Protocol):
    input: Any  # JSON values under the names in the tool's schema, defaults filled in
    filled_in: list[Path]  # the places in `input` whose values the caller did not give

    @property
    def values(self) -> Any:
        """What the tool is to get."""

    def bind(self, input: Any) -> Any:
        """Sets `values` from a changed `input`, and returns what rules see of them. Raises PayloadError if it can't."""


class InvalidArguments:
    """Arguments that the framework refused to bind.

    They are not validated again, since that might come out otherwise.
    """

    def __init__(self, given: Any, error: Exception) -> None:
        self.input, self.error = given, error
        self.filled_in: list[Path] = []

    @property
    def values(self) -> Any:
        raise self.error

    def bind(self, input: Any) -> Any:
        return input
