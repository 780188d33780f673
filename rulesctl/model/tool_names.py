"""Which calls a tool name or glob stands for."""

import re
from fnmatch import fnmatchcase
from functools import lru_cache

from rulesctl.model.messages import SPEAKER_OF
from rulesctl.model.rules import Rule


@lru_cache(maxsize=4096)
def model_form(name: str) -> str:
    """A guardrail's tool name as UiPath hands it to models."""
    return re.sub(r"[^A-Za-z0-9_-]", "", "_".join(name.split()))[:64]


@lru_cache(maxsize=4096)
def mcp_form(glob: str) -> str:
    """A name or glob as hosts spell it in `mcp__SERVER__T`, where any other character becomes `_`."""
    return re.sub(r"(\[!?.[^\]]*\])|[^A-Za-z0-9_*?-]", lambda found: found[1] or "_", glob)


def spellings(rule: Rule) -> set[str]:
    """The names of a rule with no glob, in every spelling.

    Each call that it covers has one of them among its aliases.
    """
    names = rule.tools if rule.tool is None else (rule.tool, model_form(rule.tool))
    return {*names, *(mcp_form(name) for name in names if not is_glob(name))}


def is_glob(pattern: str) -> bool:
    return "*" in pattern or "?" in pattern or "[" in pattern


def aliases(tool: str) -> list[str]:
    """The name, and T for `mcp__SERVER__T`. Either part may itself hold `__`, so every split counts."""
    if not tool.startswith("mcp__"):
        return [tool]
    return [tool, *(tool[at + 2 :] for at in range(len("mcp__") + 1, len(tool) - 2) if tool.startswith("__", at))]


def matches_any(tool: str, globs: tuple[str, ...]) -> bool:
    if tool in SPEAKER_OF:
        return False
    return any(_matches(name, globs, tool.startswith("mcp__")) for name in aliases(tool))


def covers(rule: Rule, tool: str) -> bool:
    if rule.speaker or tool in SPEAKER_OF:
        return rule.speaker == SPEAKER_OF.get(tool)
    if rule.tool is not None:
        if tool.startswith("mcp__"):
            return not spellings(rule).isdisjoint(aliases(tool))
        return tool == rule.tool or tool == model_form(rule.tool)
    # An exception is matched on the full name alone, so another server's tool of the same name can't borrow it.
    if rule.except_tools and _matches(tool, rule.except_tools, False):
        return False
    return not rule.tools or matches_any(tool, rule.tools)


def _matches(name: str, globs: tuple[str, ...], respelt: bool) -> bool:
    names, patterns = _sorted_out(globs, respelt)
    return name in names or any(fnmatchcase(name, glob) for glob in patterns)


@lru_cache(maxsize=4096)
def _sorted_out(globs: tuple[str, ...], respelt: bool) -> tuple[frozenset[str], list[str]]:
    """The globs as a set of plain names, so that a long list costs one look-up, and those of
    them that have wildcards.
    """
    names = frozenset((*globs, *map(mcp_form, globs)) if respelt else globs)
    return names, list(filter(is_glob, names))
