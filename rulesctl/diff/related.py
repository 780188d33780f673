"""The unchanged files that a change reaches through Values and Memories. Only those that may are parsed."""

from collections.abc import Callable, Iterable

from rulesctl.analysis.reach import may_cover
from rulesctl.diff.uses import name_of, names_in
from rulesctl.model.definitions import Definition, Memory
from rulesctl.model.rules import Rule
from rulesctl.source.files import SourceFile

Search = Callable[[list[str]], list[SourceFile]]  # the unchanged files that match all of these POSIX patterns

# YAML, JSON and CEL can spell any word with escapes, so a file that has such a one is always read.
_ESCAPE = r"\\([xX][3-7]|u00[3-7]|U000000[3-7]|[01][0-7][0-7]|[[:space:]]*$)"
_MOST_IDS = 200  # in one pattern; more would cost more than they save


def related_files(old: list[SourceFile], new: list[SourceFile], search: Search) -> list[SourceFile]:
    """What uses a changed definition or a Memory that a changed filter bears on, and all that these name."""
    found: dict[str, SourceFile] = {}

    def find(words: str, names: set[str] | None = None) -> list[Rule | Definition]:
        patterns = [words]
        if names is not None and len(names) <= _MOST_IDS:
            ids = sorted(id for name in names if (id := name.partition(".")[2]).isidentifier())
            if not ids:
                return []
            patterns.append(f"({'|'.join(ids)})([^A-Za-z0-9_]|$)")
        files = search([f"{each}|{_ESCAPE}" for each in patterns])
        found.update((file.path, file) for file in files)
        return _contents(files)

    def users(definitions: Iterable[Definition]) -> list[Rule | Definition]:
        using: list[Rule | Definition] = []
        sought = waiting = set(map(name_of, definitions))
        while waiting:
            using += [each for each in (*now, *find("values|memory", waiting)) if names_in(each) & waiting]
            waiting = {name_of(each) for each in using if isinstance(each, Memory)} - sought
            sought = sought | waiting
        return using

    was, now = _contents(old), _contents(new)
    changed = _differing(was, now) + _differing(now, was)
    reached = changed + users(each for each in changed if not isinstance(each, Rule))
    if filters := [each for each in reached if isinstance(each, Rule) and each.edits]:
        memories = [each for each in (*now, *find("Memory")) if isinstance(each, Memory)]
        reached += users(each for each in memories if any(may_cover(filter, each.tools) for filter in filters))
    sought: set[str] = set()
    while waiting := {name for each in reached for name in names_in(each)} - sought:
        sought |= waiting
        known = {name_of(each): each for each in (*now, *_contents(found.values())) if not isinstance(each, Rule)}
        known |= {
            name_of(each): each for each in find("Value|Memory", waiting - known.keys()) if not isinstance(each, Rule)
        }
        reached = [known[name] for name in waiting & known.keys()]
    return list(found.values())


def _contents(files: Iterable[SourceFile]) -> list[Rule | Definition]:
    return [each.content for file in files for each in file.documents if isinstance(each.content, Rule | Definition)]


def _differing(these: list[Rule | Definition], those: list[Rule | Definition]) -> list[Rule | Definition]:
    by_id = {each.id: each for each in those}
    return [each for each in these if by_id.get(each.id) != each]
