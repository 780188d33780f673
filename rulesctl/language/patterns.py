"""Patterns: RE2 over UTF-8, so that matching takes linear time."""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from rulesctl import limits
from rulesctl.language.folding import unveiled


def utf8(text: str) -> bytes:
    """The text as UTF-8. A lone surrogate is kept, so it neither raises nor hides what stands around it."""
    return text.encode("utf-8", "surrogatepass")


def pattern_options(memory: int = 8 * limits.MIB, *, groups: bool = False) -> Any:
    import re2

    options = re2.Options()
    options.log_errors = False
    options.never_capture = not groups
    options.max_mem = memory
    return options


@lru_cache(maxsize=4096)
def compile_pattern(pattern: str, *, groups: bool = False) -> Any:
    """An RE2 pattern over UTF-8 bytes. Raises ValueError with RE2's own complaint."""
    import re2  # imported here, since a client of the server never needs it

    try:
        return re2.compile(utf8(pattern), pattern_options(groups=groups))
    except re2.error as error:
        raise ValueError(error.args[0].decode(errors="replace")) from None


def searcher(patterns: tuple[str, ...]) -> Callable[[str], bool | None]:
    """A function that tells whether one of the patterns is in a text, or gives None if disguises change the answer."""
    searches = [compile_pattern(pattern).search for pattern in patterns]

    def matches(text: str) -> bool | None:
        encoded = utf8(text)
        if len(encoded) == len(text) or (plain := unveiled(text)) == text:
            for search in searches:  # noqa: SIM110
                if search(encoded):
                    return True
            return False
        found = {bool(search(encoded)) + bool(search(utf8(plain))) for search in searches}
        return True if 2 in found else None if 1 in found else False

    return matches


_ADVICE = {
    r"invalid perl operator: \(\?<?[=!]|invalid named capture group: \(\?<[=!]": (
        "RE2 has no look-ahead or look-behind. Use `\\b` for a word's edge, or a second condition under `all` or `not`."
    ),
    r"invalid escape sequence: \\[1-9k]|invalid perl operator: \(\?P": (
        "RE2 has no back-references. Write the alternatives out, as in `(aa|bb)`."
    ),
    r"invalid escape sequence: \\Z": "Write `\\z` or `$` for the end of the text.",
    r"invalid escape sequence: \\[uU]": "Write a code point as `\\x{200B}`.",
    r"invalid escape sequence|trailing": "Remove the backslash, or double it to match a backslash.",
    r"no argument for repetition": "This is a pattern, not a glob: write `.*` for any text and `\\*` for a star.",
    r"bad repetition operator|invalid perl operator: \(\?>": "RE2 never backtracks: use a plain `*`, `+` or group.",
    r"invalid repetition size": "Counts go up to 1000, smallest first. Write `{1000,}` for anything longer.",
    r"invalid perl operator": "RE2's flags are `(?i)`, `(?m)`, `(?s)` and `(?U)`.",
    r"missing|unexpected": "Close the bracket, or put a backslash before it to match it as text.",
    r"too large": "Split it into several patterns.",
}


def check_pattern(pattern: str) -> None:
    """Raises ValueError, with the cause on one line and what to write instead on the next."""
    if len(pattern) > limits.PATTERN_CHARACTERS:
        raise ValueError(f"it is longer than {limits.PATTERN_CHARACTERS:,} characters\n{_ADVICE['too large']}")
    if re.search(r"(?<!\\)(?:\\\\)*\\C", pattern):
        raise ValueError("`\\C` matches one byte, and can split a character\nWrite `.` for any character.")
    try:
        compile_pattern(pattern)
    except ValueError as error:
        advice = next(
            (fix for cause, fix in _ADVICE.items() if re.search(cause, str(error))), "Write it in RE2 syntax."
        )
        raise ValueError(f"{' '.join(str(error).splitlines())}\n{advice}") from None
