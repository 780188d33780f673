"""The names of tools, runs and steps."""

from rulesctl import limits
from rulesctl.model.errors import PayloadError


def is_name(name: object) -> bool:
    """Whether this can be a name. Names are stored and shown, so they must be short and printable."""
    return isinstance(name, str) and 0 < len(name) <= limits.NAME_CHARACTERS and name.isprintable()


def check_name(name: object, what: str) -> None:
    if not is_name(name):
        raise PayloadError(f"{what} must be printable text of 1 to {limits.NAME_CHARACTERS} characters.")
