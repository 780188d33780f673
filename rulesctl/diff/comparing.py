"""Two versions of a workspace, as a list of changes."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from typing import Any, Literal

from msgspec.structs import replace

from rulesctl.diff import settings
from rulesctl.diff.breaches import broken_guarantees
from rulesctl.diff.changes import DIRECTIONS, Change, Direction, Review, Subject, Use, combined, new_note
from rulesctl.diff.describing.definitions import describe_definition_change
from rulesctl.diff.describing.rules import describe_change
from rulesctl.diff.git_files import merge_base
from rulesctl.diff.guarantees import with_guarantees
from rulesctl.diff.safeguards import safeguard_changes
from rulesctl.diff.shares import ITSELF, shares
from rulesctl.diff.versions import read_all, read_versions, usable
from rulesctl.diff.whole_policy import WholePolicy
from rulesctl.model.definitions import Definition, Memory, Value
from rulesctl.model.errors import UntrustedBundle
from rulesctl.model.rulebook import Rulebook, scope_name
from rulesctl.model.rules import Rule
from rulesctl.source.repository import Repository

_FLIPS: dict[bool, tuple[Direction, str]] = {
    True: ("tightens", "No mission had an active rule before, so a job must now name its mission."),
    False: ("loosens", "No mission has an active rule any more, so a job need no longer name its mission."),
}


def compare(repository: Repository, base: str, head: str | None = None) -> Review:
    """What `head`, or else the working tree, has changed since its merge base with `base`.

    Raises LintFailed if a changed file of the new version can't be read. The base need not lint.
    """
    head = None if head is None else repository.commit(head)
    start = merge_base(repository, base, head)
    versions = read_versions(repository, start, head)
    was, now = dict(versions.old.by_id), versions.new.by_id
    # Where the base repeats an id, the version that was kept is the one to compare with.
    was |= {each.id: each for each in versions.old.documents if each.id in now and each.content == now[each.id].content}
    kept: dict[str, Any] = {
        key: tuple(each.content for each in was.values() if type(each.content) is kind)
        for key, kind in (("rules", Rule), ("values", Value), ("memories", Memory))
    }
    old = replace(versions.old.rulebook, **kept)
    scopes = {_scope_id(each.scope): each for each in versions.new.documents if each.kind == "Scope"}
    changes = [change for path, data in versions.trust.items() for change in _trust_change(path, *data)]
    for change in _changes(old, versions.new.rulebook):
        before, after = was.get(change.id), (scopes if change.subject == "scope" else now).get(change.id)
        if change.subject in ("rule", "value", "memory"):  # an id may have passed from one kind to another
            before, after = before if change.old else None, after if change.new else None
        note = new_note(before.change_note if before else "", after.change_note if after else "")
        if after and change.subject == "scope":
            note = new_note("", after.data.get("description", ""))
        if change.subject in ("policy", "controller"):  # a rulebook holds their defaults where there is no file
            change = replace(change, change=_verb(before, after))
        document = after or before
        changes.append(replace(change, note=note, file=repository.prefix + document.path if document else None))
    changes += safeguard_changes(versions.old, versions.new, repository.prefix)
    notices = tuple(
        f"{repository.prefix}{path} does not lint in the base. What could not be read there counts as absent."
        for path in versions.unreadable
    )
    if versions.moved_from is not None:
        notices += (
            f"The rules moved to {repository.prefix} from {versions.moved_from or './'}, and are compared with those.",
        )
    read_new = cache(lambda: usable(read_all(repository, head))[0])
    changes = with_guarantees(changes, versions, repository.prefix)
    broken = tuple(broken_guarantees(changes, versions, read_new, repository.prefix))
    return Review(_ordered(changes), lambda: read_new().rulebook, start, head, notices, broken=broken)


def compare_rulebooks(old: Rulebook, new: Rulebook) -> Review:
    """The review of the change from one bundle to another. A change's note is that of its new revision."""
    notes = {name: each.note for name, each in new.revisions.items() if each != old.revisions.get(name)}
    changes = (replace(each, note=notes.get(each.id, "") if each.new else "") for each in _changes(old, new))
    return Review(_ordered(changes), lambda: new)


def _ordered(changes: Iterable[Change]) -> tuple[Change, ...]:
    return tuple(sorted(changes, key=lambda each: (DIRECTIONS.index(each.direction), not each.advice, each.id)))


def _verb(old: object, new: object) -> Literal["added", "removed", "modified"]:
    return "added" if old is None else "removed" if new is None else "modified"


def _changes(old: Rulebook, new: Rulebook) -> Iterator[Change]:
    was, now = ({rule.id: rule for rule in book.rules} for book in (old, new))
    definitions = old.definitions_by_name, new.definitions_by_name
    redefined = definitions[0] != definitions[1]
    whole = WholePolicy(old, new)
    flipping = _flipping_rule(old, new)
    uses: dict[str, list[Use]] = defaultdict(list)
    for name, latest in (was | now).items():
        before, after = was.get(name), now.get(name)
        for cause, share in (
            shares((before, after), (old, new), whole.classify) if redefined or before != after else {}
        ).items():
            if cause != ITSELF:
                uses[cause].append(Use(name, *share))
                continue
            direction, witnesses, reason = share
            if name == flipping:
                flip, words = _FLIPS[new.needs_mission]
                direction, reason = combined({direction, flip}), f"{reason} {words}".strip()
            details, verb = (
                describe_change(before, after, (new if after else old).policy.defaults),
                _verb(before, after),
            )
            change = Change(name, "rule", latest.name, verb, direction, details, reason, witnesses)
            yield replace(change, old=before, new=after, readers=tuple(whole.reached.get(name, ())))
    yield from _definition_changes(*definitions, uses)
    yield from _setting_change("policy", old.policy, new.policy, settings.policy_parts(old, new))
    yield from _setting_change(
        "controller", old.controller, new.controller, settings.controller_parts(old.controller, new.controller)
    )
    yield from _setting_change("access", old.access, new.access, settings.access_parts(old.access, new.access))
    yield from _scope_changes(old, new)


def _definition_changes(
    old: dict[str, Definition], new: dict[str, Definition], uses: dict[str, list[Use]]
) -> Iterator[Change]:
    for name, latest in (old | new).items():
        before, after = old.get(name), new.get(name)
        if before != after:
            used = tuple(sorted(uses.get(name, ()), key=lambda use: (DIRECTIONS.index(use.direction), use.rule)))
            yield Change(
                latest.id,
                "value" if isinstance(latest, Value) else "memory",
                latest.name or name,
                _verb(before, after),
                combined({use.direction for use in used}),
                describe_definition_change(before, after),
                "No rule uses it both before and after the change." if before and after and not used else "",
                old=before,
                new=after,
                uses=used,
            )


def _flipping_rule(old: Rulebook, new: Rulebook) -> str | None:
    """The rule to blame when rules alone change whether a job must name its mission, if there is one."""
    if old.needs_mission == new.needs_mission or old.policy.require_mission != new.policy.require_mission:
        return None
    return min(rule.id for rule in old.rules + new.rules if rule.scope and rule.status == "active")


def _setting_change(subject: Subject, old: Any, new: Any, found: settings.Parts) -> Iterator[Change]:
    parts = list(found) if old != new else []
    if parts:
        direction, details = combined({each for each, _ in parts}), tuple(words for _, words in parts)
        name = "trust.json" if subject == "trust" else subject.capitalize()
        yield Change(subject, subject, name, _verb(old, new), direction, details, old=old, new=new)


def _scope_id(scope: tuple[str, ...]) -> str:
    return "missions/" + "/jobs/".join(scope)


def _scope_changes(old: Rulebook, new: Rulebook) -> Iterator[Change]:
    """Changes for a new mission where jobs need one, and for scopes with no rule of their own.

    Other scopes go with their rules.
    """
    required = old.needs_mission and new.needs_mission
    ruled = {rule.scope[:length] for rule in old.rules + new.rules for length in (1, 2)}
    for scope in sorted(set(old.scopes) ^ set(new.scopes)):
        # A job could have had fewer rules by naming less, unless it has to name a mission.
        opens = len(scope) == 1 and required and scope not in old.scopes
        if scope in ruled and not opens:
            continue
        name, title = _scope_id(scope), f"Scope of {scope_name(scope)}"
        if scope in old.scopes:
            yield Change(name, "scope", title, "removed", "tightens", ("a job that names it is now refused",))
            continue
        gets = "none of the other missions' rules" if opens else f"only the rules of {scope_name(scope[:-1])}"
        details = (f"a job may now name it, and gets {gets}",)
        yield Change(name, "scope", title, "added", "loosens" if opens else "equivalent", details)


def _trust_change(path: str, before: bytes | None, after: bytes | None) -> Iterator[Change]:
    from rulesctl.bundle.trust import decode_trust

    old, new = None, None if after is None else decode_trust(after, path)
    with suppress(UntrustedBundle):  # a base that can't be read trusts nobody
        old = None if before is None else decode_trust(before)
    note = new_note(old.change_note if old else "", new.change_note if new else "")
    for change in _setting_change("trust", old, new, settings.trust_parts(old, new)):
        yield replace(change, note=note, file=path)
