"""When one set of tools, or one path, takes in another. "Can't tell" is always answered with False."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from fnmatch import fnmatchcase

from msgspec.structs import replace

from rulesctl.language.paths import RESULT, Key, Path, Wildcard, parse_path
from rulesctl.model.messages import SPEAKER_OF
from rulesctl.model.rules import Edit, Rule
from rulesctl.model.tool_names import covers, is_glob, matches_any, mcp_form, model_form

# Patterns that plainly match only ASCII letters and digits.
_ONE_WORD = re.compile(
    r"(?:\\[db]|\[(?:\d-\d|[A-Z]-[A-Z]|[a-z]-[a-z]|[^\W_])++\]"
    r"|\(\?:|\((?!\?)|\{\d+,?\d*\}|[^\W_]|[|)?*+^$])*+",
    re.ASCII,
).fullmatch


def globs_within(narrow: tuple[str, ...], wide: tuple[str, ...]) -> bool:
    same = set(wide)
    return all(glob in same or any(_glob_within(glob, other) for other in wide) for glob in narrow)


def _glob_within(narrow: str, wide: str) -> bool:
    # Read as a name, a glob's wildcards can be matched only by stars, which match whatever those stand for.
    only_stars = "[" not in narrow + wide and "?" not in wide
    fits = fnmatchcase(narrow, wide) and any(fnmatchcase(mcp_form(narrow), each) for each in (wide, mcp_form(wide)))
    return (not is_glob(narrow) or only_stars or wide == "*") and fits


def tools_within(narrow: Rule, wide: Rule) -> bool:
    if narrow.speaker or wide.speaker:
        return narrow.speaker == wide.speaker
    for glob in set(wide.except_tools) - set(narrow.except_tools):
        if not globs_within((glob,), narrow.except_tools) and (is_glob(glob) or covers(narrow, glob)):
            return False
    including = replace(wide, except_tools=())
    names = (narrow.tool,) if narrow.tool is not None else narrow.tools
    if not all(covers(including, f"mcp__s__{mcp_form(name)}") for name in names if _is_respelt(name)):
        return False
    if narrow.tool is not None:
        return all(covers(including, name) for name in (narrow.tool, model_form(narrow.tool)) if name)
    globs = () if wide.tool is not None else wide.tools or ("*",)
    rest = set(narrow.tools or ("*",)) - set(globs)
    return all(globs_within((each,), globs) if is_glob(each) else covers(including, each) for each in rest)


def may_cover(rule: Rule, globs: tuple[str, ...]) -> bool:
    """Whether the rule may cover one of these tools. `globs` may instead be just the step name of a message."""
    if rule.speaker or any(glob in SPEAKER_OF for glob in globs):
        return any(covers(rule, glob) for glob in globs if glob in SPEAKER_OF)
    names = [name for name in (rule.tool, *rule.tools) if name]
    return (
        not names
        or any(covers(rule, glob) or (is_glob(glob) and any(map(is_glob, names))) for glob in globs)
        or any(matches_any(each, globs) for name in names for each in (name, model_form(name)) if each)
        or any(each.startswith("mcp__") for each in (*names, *globs))
    )


def may_share_a_tool(one: Rule, other: Rule) -> bool:
    """Whether some call may be covered by both rules."""
    if one.speaker or other.speaker:
        return one.speaker == other.speaker
    for rule, second in ((one, other), (other, one)):
        names = rule.tools if rule.tool is None else (rule.tool, model_form(rule.tool))
        if names and not may_cover(second, names):
            return False
    return True


def may_overlap(one: str, other: str) -> bool:
    """Whether some place in a step may be at or under both paths."""
    paths = parse_path(one), parse_path(other)
    if {path.side for path in paths} in ({"input", "output"}, {"input", "context"}, {"output", "context"}):
        return False
    firsts = {path.keys[0] if path.keys and path.root != RESULT else None for path in paths}
    return len(firsts) == 1 or not all(type(key) is str for key in firsts)


def _is_respelt(name: str) -> bool:
    return not is_glob(name) and mcp_form(name) != name


def tool_names(globs: tuple[str, ...]) -> list[str]:
    """Names that the globs are likely to match."""
    unbracketed = [re.sub(r"\[(.)[^\]]*\]", lambda found: "_" if found[1] == "!" else found[1], glob) for glob in globs]
    names = [glob.replace("?", "x").replace("*", filler) for filler in ("x", "", "other") for glob in unbracketed]
    return [name for name in dict.fromkeys(names) if name]


def keys_within(narrow: tuple[Key, ...], wide: tuple[Key, ...]) -> bool:
    """Whether `wide` leads to every place that `narrow` does."""
    if Wildcard.DEPTH in wide:
        before = wide.index(Wildcard.DEPTH)
        after = len(wide) - before - 1
        ends = narrow[:before] + narrow[len(narrow) - after :]
        return len(narrow) >= before + after and keys_within(ends, wide[:before] + wide[before + 1 :])
    return len(narrow) == len(wide) and all(
        key == other or (other is Wildcard.KEY and key is not Wildcard.DEPTH)
        for key, other in zip(narrow, wide, strict=True)
    )


def edits_beyond(edits: Sequence[Edit], others: Sequence[Edit]) -> list[Edit]:
    """The edits that are not within any of `others`."""
    # An edit is within another only if it has all the keys that the other names, so the rarest one is an index.
    keys = {other: [key for key in parse_path(other.field).keys if type(key) is str] for other in others}
    counts = Counter(key for named in keys.values() for key in named)
    index: dict[tuple[Key | None, str | None], list[Edit]] = defaultdict(list)
    for other, named in keys.items():
        index[min(named, key=counts.__getitem__, default=None), other.pattern].append(other)
    return [
        edit
        for edit in edits
        if not any(
            edit_within(edit, other)
            for key in (None, *parse_path(edit.field).keys)
            for pattern in {None, edit.pattern}
            for other in index.get((key, pattern), ())
        )
    ]


def _replaces_no_more(narrow: Edit, wide: Edit) -> bool:
    """A group is part of its match, and a check digit picks some matches.

    In a match of several words, a check digit also finds numbers that the pattern alone passes over.
    """
    if not wide.checksum and (not narrow.checksum or _ONE_WORD(str(narrow.pattern))):
        narrow = replace(narrow, checksum=wide.checksum, group=narrow.group if wide.group else 0)
    return replace(narrow, field=wide.field) == wide


def edit_within(narrow: Edit, wide: Edit) -> bool:
    """Whether `wide` hides all that `narrow` does."""
    path, other = parse_path(narrow.field), parse_path(wide.field)
    if wide.pattern is None and other == Path(path.side, (), True):
        return True
    if path.root != other.root or path.rows > other.rows or (path.root == RESULT and not other.keys and path != other):
        return False
    if wide.pattern is not None:
        return _replaces_no_more(narrow, wide) and path.deep >= other.deep and keys_within(path.keys, other.keys)
    # A path that ends in `**` empties its field, and so keeps the key that a plain path would remove.
    longest = len(path.keys) - (other.deep and not path.deep and narrow.pattern is None)
    return any(keys_within(path.keys[:length], other.keys) for length in range(longest + 1))
