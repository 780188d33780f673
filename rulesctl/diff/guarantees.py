"""How a change alters what guarantees claim."""

from msgspec.structs import replace

from rulesctl.diff.changes import DIRECTIONS, Change, Use, combined, new_note
from rulesctl.diff.directions import Classified, classify
from rulesctl.diff.shares import ITSELF, shares
from rulesctl.diff.versions import Versions
from rulesctl.language.expressions import Always
from rulesctl.language.wording import describe_condition, describe_lets
from rulesctl.model.guarantees import Guarantee
from rulesctl.model.rulebook import scope_name
from rulesctl.model.rules import Rule
from rulesctl.model.settings import Policy
from rulesctl.model.uses import name_of
from rulesctl.model.wording import describe_tools
from rulesctl.source.document import Document
from rulesctl.source.workspace import Workspace


def with_guarantees(changes: list[Change], versions: Versions, prefix: str) -> list[Change]:
    """The changes, with those to guarantees among them."""
    was, now = guarantees_in(versions.old), guarantees_in(versions.new)
    books = versions.old.rulebook, versions.new.rulebook
    changes = list(changes)
    for name, document in sorted((was | now).items()):
        old, new = _as_rule(was.get(name)), _as_rule(now.get(name))
        for cause, share in shares((old, new), books, _classify).items():
            if cause == ITSELF:
                changes.append(_entry(was.get(name), now.get(name), share, prefix + document.path))
            else:
                changes = [_used(each, cause, Use(name, *share, kind="Guarantee")) for each in changes]
    return changes


def guarantees_in(workspace: Workspace) -> dict[str, Document]:
    return {each.guarantee.id: each for each in workspace.documents if each.guarantee}


def _as_rule(document: Document | None) -> Rule | None:
    return document.guarantee.as_rule() if document and document.guarantee else None


def _classify(old: Rule | None, new: Rule | None) -> Classified:
    """No control changes what is claimed, so the policy plays no part."""
    found = classify(old, new, (Policy(), Policy()))
    worded = (replace(each, was=_claimed(each.was), now=_claimed(each.now)) for each in found.witnesses)
    return Classified(found.direction, tuple(worded), found.reason)


def _claimed(outcome: str) -> str:
    return "no guarantee" if outcome == "continue" else f"at least {outcome}"


def _used(change: Change, cause: str, use: Use) -> Change:
    """The change to a Value or Memory, with its effect on a guarantee added, as is done for rules."""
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
