"""Guarantees in a review: how a change alters what they claim, and which of them it breaks."""

from collections.abc import Callable, Iterator
from functools import cache

from msgspec.structs import replace

from rulesctl.analysis.reach import may_cover
from rulesctl.diff.changes import DIRECTIONS, Broken, Change, Use, combined, new_note
from rulesctl.diff.directions import Classified, classify
from rulesctl.diff.uses import ITSELF, definitions_of, name_of, shares
from rulesctl.diff.versions import Versions
from rulesctl.language.expressions import Always
from rulesctl.language.wording import describe_condition, describe_lets
from rulesctl.model.guarantees import Guarantee
from rulesctl.model.rulebook import Rulebook, scope_name
from rulesctl.model.rules import Rule
from rulesctl.model.settings import Policy
from rulesctl.model.wording import describe_tools
from rulesctl.source.document import Document
from rulesctl.source.workspace import Workspace

_Books = Callable[[], tuple[Rulebook, Rulebook]]  # reads all of both versions, old and new


def with_guarantees(
    changes: list[Change], versions: Versions, read_new: Callable[[], Workspace], prefix: str
) -> tuple[list[Change], tuple[Broken, ...]]:
    """The changes with those to guarantees among them, and the guarantees that held before and no longer do."""
    was, now = (_guarantees(workspace) for workspace in (versions.old, versions.new))
    books = cache(lambda: _whole(versions, read_new()))
    redefined = any(change.subject in ("value", "memory") for change in changes)
    changes, broken = list(changes), []
    for name, document in sorted((was | now).items()):
        old, new = (each[name].guarantee if name in each else None for each in (was, now))
        if old != new or redefined:
            for cause, share in _shares(old, new, books).items():
                if cause == ITSELF:
                    changes.append(_entry(was.get(name), now.get(name), share, prefix + document.path))
                else:
                    changes = [_used(each, cause, Use(name, *share, kind="Guarantee")) for each in changes]
        if new and new.status == "active" and (old != new or any(_may_break(each, new) for each in changes)):
            broken.append((old, new, prefix + document.path))
    return changes, tuple(_broken(broken, *books())) if broken else ()


def _guarantees(workspace: Workspace) -> dict[str, Document]:
    return {each.guarantee.id: each for each in workspace.documents if each.guarantee}


def _whole(versions: Versions, new: Workspace) -> tuple[Rulebook, Rulebook]:
    touched = {file.path for file in versions.new.files}
    old = [file for file in new.files if file.path not in touched] + versions.old.files
    return Workspace(new.folder, old, []).rulebook, new.rulebook


def _shares(old: Guarantee | None, new: Guarantee | None, books: _Books) -> dict[str, Classified]:
    before, after = books()
    rules = (old.as_rule() if old else None, new.as_rule() if new else None)
    return shares(rules, (definitions_of(before), definitions_of(after)), _classify)


def _classify(old: Rule | None, new: Rule | None) -> Classified:
    """No control changes what is claimed, so the policy plays no part."""
    found = classify(old, new, (Policy(), Policy()))
    worded = (replace(each, was=_claimed(each.was), now=_claimed(each.now)) for each in found.witnesses)
    return Classified(found.direction, tuple(worded), found.reason)


def _claimed(outcome: str) -> str:
    return "no guarantee" if outcome == "continue" else f"at least {outcome}"


def _used(change: Change, cause: str, use: Use) -> Change:
    """The change to a Value or Memory answers for what it does to a guarantee, as it does for rules."""
    if change.subject not in ("value", "memory") or name_of(change.new or change.old) != cause:
        return change
    uses = tuple(sorted((use, *change.uses), key=lambda each: DIRECTIONS.index(each.direction)))
    direction = combined({change.direction, use.direction})
    return replace(change, uses=uses, direction=direction, reason=change.reason if change.uses else "")


def _entry(before: Document | None, after: Document | None, share: Classified, file: str) -> Change:
    old, new = (each.guarantee if each else None for each in (before, after))
    latest = new or old
    assert latest is not None
    if old and new:
        pairs = zip(_aspects(old), _aspects(new), strict=True)
        details = tuple(f"now {now} (was {was})" for was, now in pairs if was != now) or ("its wording changed",)
    else:
        details = (f"guarantee {'added' if new else 'removed'}: {', '.join(_aspects(latest))}",)
    return Change(
        latest.id,
        "guarantee",
        latest.name,
        "modified" if old and new else "added" if new else "removed",
        share.direction,
        details,
        share.reason,
        share.witnesses,
        note=new_note(before.change_note if before else "", after.change_note if after else ""),
        file=file,
        old=old,
        new=new,
    )


def _aspects(guarantee: Guarantee) -> list[str]:
    condition = guarantee.condition
    when = "for every call" if isinstance(condition, Always) else f"guaranteed when {describe_condition(condition)}"
    lets = f" (here {', and '.join(found)})" if (found := describe_lets(condition)) else ""
    where = [f"for {describe_tools(guarantee.as_rule())}", f"in {scope_name(guarantee.scope)}"]
    return [f"at least {guarantee.at_least}", when + lets, *where, guarantee.status]


def _may_break(change: Change, guarantee: Guarantee) -> bool:
    """False only where it is plain that the guarantee is as true as it was. That saves reading every rule."""
    if change.subject != "rule":
        return change.subject in ("value", "memory", "policy", "scope")
    old, new = change.old, change.new
    if any(rule and rule.scope for rule in (old, new)) and (not old or not new or old.scope != new.scope):
        return True  # it may declare a mission, or be the last rule that makes jobs name one
    if old and new and old.status != new.status:
        return True
    if not change.may_loosen and not any(rule and rule.edits for rule in (old, new)):
        return False
    return any(rule and may_cover(rule, guarantee.tools or ("*",)) for rule in (old, new))


def _broken(doubted: list[tuple[Guarantee | None, Guarantee, str]], old: Rulebook, new: Rulebook) -> Iterator[Broken]:
    """One that failed before, and is unchanged, is left to `rulesctl test`."""
    from rulesctl.guarantees.proving import Prover

    before, after = cache(lambda: Prover(old)), Prover(new)
    for was, now, file in doubted:
        if (proof := after.prove(now)).status != "proved" and (was != now or before().prove(now).status == "proved"):
            yield Broken(proof, file)
