"""The type of a name in a request: a run id, a tool, a mission and the like."""

from typing import Annotated

from pydantic import AfterValidator, Field

from rulesctl import limits


def _printable(text: str) -> str:
    if not text.isprintable():
        raise ValueError("it must be printable text")
    return text


Name = Annotated[str, Field(min_length=1, max_length=limits.NAME_CHARACTERS), AfterValidator(_printable)]
