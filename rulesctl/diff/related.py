"""The unchanged files that a change bears on. Only those that may are parsed."""

import re
from collections.abc import Callable, Iterable, Sequence

from rulesctl.analysis.reach import may_cover
from rulesctl.diff.git_files import Query
from rulesctl.diff.side_effects import filters_input, may_reject, of_input
from rulesctl.language.paths import parse_path
from rulesctl.language.reads import shared_totals
from rulesctl.model.definitions import Definition, Memory
from rulesctl.model.rules import Rule
from rulesctl.model.settings import Policy
from rulesctl.model.uses import name_of, names_in
from rulesctl.source.files import SourceFile

Search = Callable[[Sequence[Query]], list[SourceFile]]  # among the unchanged files

# YAML, JSON and CEL can spell any word with escapes, so a file that has such a one is always read.
_ESCAPE = r"\\([xX][3-7]|u00[3-7]|U000000[3-7]|[01][0-7][0-7]|[[:space:]]*$)"
_MOST_COVERS = 100  # files that are read in the hope that one covers a loosened rule
_MOST_GUARDS = 40  # the same, for the rules that keep a guarantee
_HOLDS_UP = "mustPass|approvalRequired|block|escalate"
_END = "([^A-Za-z0-9_]|$)"
_ANY_FIELD = "(^|[^[])[*]|(^|[^A-Za-z])[Aa][Ll][Ll]([^A-Za-z:]|$)"  # a wildcard, or a guardrail's `all`
_WHOLE_INPUT = "(input|payload)([^.A-Za-z0-9_]|$|[.][a-zA-Z]+[(])"
_GUARANTEE = "[^a-z]?".join("Guarantee")  # any change may break one; the gaps are for UTF-16
_MOST_IDS = 200  # in one pattern; more would cost more than they save


def related_files(old: list[SourceFile], new: list[SourceFile], search: Search, policy: Policy) -> list[SourceFile]:
    """The users of a changed definition, what may be affected by or cover a changed rule, and the guarantees."""
    found: dict[str, SourceFile] = {}

    def find(words: str, names: set[str] | None = None) -> list[Rule | Definition]:
        patterns = [words]
        if names is not None and len(names) <= _MOST_IDS:
            ids = sorted(id for name in names if (id := name.partition(".")[2]).isidentifier())
            if not ids:
                return []
            patterns.append(f"({'|'.join(ids)}){_END}")
        return read(Query([f"{each}|{_ESCAPE}" for each in patterns]))

    def read(*queries: Query) -> list[Rule | Definition]:
        files = search(queries)
        found.update((file.path, file) for file in files)
        return _contents(files)

    def users(definitions: Iterable[Definition]) -> list[Rule | Definition]:
        using: list[Rule | Definition] = []
        sought = waiting = set(map(name_of, definitions))
        while waiting:
            using += [each for each in (*now, *find("values|memory", waiting)) if names_in(each).keys() & waiting]
            waiting = {name_of(each) for each in using if isinstance(each, Memory)} - sought
            sought = sought | waiting
        return using

    was, now = _contents(old), _contents(new)
    changed = _differing(was, now) + _differing(now, was)
    reached = changed + users(each for each in changed if not isinstance(each, Rule))
    rules = [each for each in reached if isinstance(each, Rule) and each.status == "active"]
    choices = policy.permitted_controls()
    if any(rule.edits or may_reject(rule, controls) for rule in rules for controls in choices):
        # Only what is judged or looks back can lose by another rule, or what is checked on a filtered input.
        reached += find(f"(question|earlier|total|memory|conversation){_END}")
        affected = [each for each in reached if isinstance(each, Rule)]
        if any(rule.judged or filters_input(rule) for rule in affected):
            reached += find("remove|mask|[Ff]ilter")
        if paths := [parse_path(edit.field) for rule in affected for edit in of_input(rule.edits)]:
            keys = {str(path.keys[0]) if path.keys else "" for path in paths}
            is_plain = len(keys) <= _MOST_IDS and all(key.isidentifier() and key.isascii() for key in keys)
            reached += find("|".join([*sorted(keys), _ANY_FIELD]) if is_plain else ".")
            reached += read(Query([f"Rule|{_ESCAPE}", _WHOLE_INPUT]))
    if any(isinstance(each, Rule) and shared_totals(each.condition) for each in changed):
        reached += find(f"across{_END}")
    ids = {each.id for each in was}
    likeness = _likeness([rule for rule in rules if rule.id in ids or rule not in now])  # of those that may loosen
    covers = [likeness, ["|".join(likeness)]][: len(likeness)]  # a tool and a field, then either
    reached += read(*(Query(patterns, _MOST_COVERS) for patterns in covers), Query([f"{_GUARANTEE}|{_ESCAPE}"]))
    claims, edited = _claims([*new, *found.values()]), _differing(_claims(new), _claims(old))
    if touched := [each for each in claims if each in edited or any(may_touch(rule, each) for rule in rules)]:
        likeness = _likeness(touched)
        reached += now
        guards = read(Query([_HOLDS_UP, *likeness[:1]], _MOST_GUARDS))  # a rule for every tool names none
        reached += guards + (read(Query([_HOLDS_UP, *likeness], _MOST_GUARDS)) if len(guards) >= _MOST_GUARDS else [])
    reached += [*claims, *_claims(old)]
    sought: set[str] = set()
    while waiting := {name for each in reached for name in names_in(each)} - sought:
        sought |= waiting
        known = {name_of(each): each for each in (*now, *_contents(found.values())) if not isinstance(each, Rule)}
        known |= {
            name_of(each): each for each in find("Value|Memory", waiting - known.keys()) if not isinstance(each, Rule)
        }
        reached = [known[name] for name in waiting & known.keys()]
    return list(found.values())


def may_touch(rule: Rule, claim: Rule) -> bool:
    """Whether a guarantee's proof may rest on the rule, or be upset by it."""
    holds_up = rule.severity != "warning" and not rule.judged  # or else it filters
    return holds_up and "before" in rule.phases and may_cover(rule, claim.tools or ("*",))


def _claims(files: Iterable[SourceFile]) -> list[Rule]:
    return [each.guarantee.as_rule() for file in files for each in file.documents if each.guarantee]


def _likeness(rules: list[Rule]) -> list[str]:
    """Patterns for the files most likely to cover these rules: one for their fields, and one for their tools."""
    fields = [field for rule in rules for field in rule.named_fields()]
    keys = [key for field in fields for key in parse_path(field).keys[-1:] if type(key) is str]
    tools = [name for rule in rules for name in (rule.tool, *rule.tools) if name]
    words = [{word for name in names for word in re.findall("[A-Za-z0-9_]+", name)} for names in (keys, tools)]
    return ["|".join(map(_as_word, sorted(each))) for each in words if 0 < len(each) <= _MOST_IDS]


def _as_word(word: str) -> str:
    """A pattern for the word. Only a short one gets word boundaries, which make git's search five times slower."""
    return word if len(word) > 4 else f"(^|[^A-Za-z0-9_]){word}{_END}"


def _contents(files: Iterable[SourceFile]) -> list[Rule | Definition]:
    return [each.content for file in files for each in file.documents if isinstance(each.content, Rule | Definition)]


def _differing(these: Sequence[Rule | Definition], those: Sequence[Rule | Definition]) -> list[Rule | Definition]:
    by_id = {each.id: each for each in those}
    return [each for each in these if by_id.get(each.id) != each]
