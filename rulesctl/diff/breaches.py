"""The guarantees that a change breaks. Every rule is read only where those nearby don't give a proof."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import TYPE_CHECKING

from msgspec.structs import replace

from rulesctl.diff.changes import Broken, Change
from rulesctl.diff.guarantees import guarantees_in
from rulesctl.diff.related import may_touch
from rulesctl.diff.versions import Versions
from rulesctl.model.guarantees import Guarantee
from rulesctl.model.rulebook import Rulebook
from rulesctl.source.workspace import Workspace

if TYPE_CHECKING:
    from rulesctl.guarantees.proving import Prover


def broken_guarantees(
    changes: Sequence[Change], versions: Versions, read_new: Callable[[], Workspace], prefix: str
) -> Iterator[Broken]:
    """The guarantees that the changes break. One that failed before, and is unchanged, is left to `rulesctl test`."""
    was = {name: each.guarantee for name, each in guarantees_in(versions.old).items()}
    before = cache(lambda: _prover(_whole_base(versions, read_new())))
    after = cache(lambda: _prover(read_new().rulebook))
    for name, document in sorted(guarantees_in(versions.new).items()):
        guarantee = document.guarantee
        if not guarantee or guarantee.status != "active":
            continue
        is_edited = was.get(name) != guarantee
        if not is_edited and not any(_may_break(change, guarantee) for change in changes):
            continue
        if _is_kept_by_part(guarantee, versions.new.rulebook):
            continue
        proof = after().prove(guarantee)
        if proof.status != "proved" and (is_edited or before().prove(guarantee).status == "proved"):
            yield Broken(proof, prefix + document.path)


def _prover(rulebook: Rulebook) -> "Prover":
    from rulesctl.guarantees.proving import Prover

    return Prover(rulebook)


def _whole_base(versions: Versions, new: Workspace) -> Rulebook:
    touched = {file.path for file in versions.new.files}
    untouched = [file for file in new.files if file.path not in touched]
    return Workspace(new.folder, untouched + versions.old.files, []).rulebook


def _is_kept_by_part(guarantee: Guarantee, part: Rulebook) -> bool:
    """Whether a part of the rules proves the guarantee for good.

    It does if the proof needs no filter and no narrower scope.
    """
    rules = [rule for rule in part.rules if not rule.edits and rule.applies_in(guarantee.scope)]
    # A rule whose Value was not read would be unknown, and so seem to hold up every call.
    complete = tuple(rule for rule in rules if all(part.names_behind(rule).values()))
    return _prover(replace(part, rules=complete, scopes=())).prove(guarantee).status == "proved"


def _may_break(change: Change, guarantee: Guarantee) -> bool:
    """Whether the change could break the guarantee. False only where it plainly can't."""
    if change.subject != "rule":
        return change.subject in ("value", "memory", "policy", "scope")
    old, new = change.old, change.new
    if any(rule and rule.scope for rule in (old, new)) and (
        not old or not new or (old.scope, old.status) != (new.scope, new.status)
    ):
        return True  # it may declare a mission, or be the last rule that makes jobs name one
    return any(
        rule and (change.may_loosen or rule.edits) and may_touch(rule, guarantee.as_rule()) for rule in (old, new)
    )
