"""Many patterns searched in one pass, over all of a field's values at once."""

import re
from collections.abc import Callable
from functools import lru_cache

import re2

from rulesctl import limits
from rulesctl.language.patterns import pattern_options, utf8

SET_MEMORY = 256 * limits.MIB  # a ceiling for RE2's cache of states, which grows only as text needs it

# Values are joined by line breaks, where (?m) lets `^` and `$` still match. These forms can't be rewritten for that.
_STAYS_APART = re.compile(r"\\Q|\(\?[a-zA-Z]*-[a-zA-Z]*m")
_EDGES = {r"\A": "^", r"\z": "$"}
# An optional start changes no search's verdict, and a counted one multiplies RE2's states.
_OPTIONAL_START = re.compile(
    r"^(\(\?i\))?(?:\[(?!\^\])(?:\\.|[^\]\[\\])+\]|\.|\\[wWsSdD])(?:\*|\{0,\d+\})\??+(?!\(\?[a-zA-Z-]*\))"
)


def can_join(pattern: str) -> bool:
    return not _STAYS_APART.search(pattern)


def for_joined_text(pattern: str) -> str:
    """A pattern that matches the joined values whenever this one matches one of them."""
    return re.sub(r"\\.", lambda escape: _EDGES.get(escape[0], escape[0]), _OPTIONAL_START.sub(r"\1", pattern))


@lru_cache(maxsize=256)
def pattern_set(patterns: tuple[str, ...]) -> Callable[[bytes], list[int] | None]:
    """Gives the 1-based numbers of the patterns that match, and 0; or None if it can't tell.

    RE2 reports running out of memory as "no match". Number 0 matches every text, which tells the two apart.
    """
    search = re2.Set.SearchSet(pattern_options(SET_MEMORY))
    try:
        search.Add(r"\z")
        for pattern in patterns:
            search.Add(utf8(f"(?m){pattern}"))
        search.Compile()
    except re2.error:
        return lambda text: None
    return search.Match  # type: ignore[no-any-return]
