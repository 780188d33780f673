"""The bundle format: a rulebook as canonical JSON, named by its SHA-256."""

import hashlib
from collections.abc import Callable
from typing import Any

import msgspec
from msgspec.structs import replace

from rulesctl.language.expressions import Expression, Leaf, rewrite
from rulesctl.language.paths import with_rows, without_rows
from rulesctl.language.reads import conversation_parts
from rulesctl.language.structs import canonical, canonical_with
from rulesctl.model.errors import UntrustedBundle
from rulesctl.model.rulebook import Rulebook
from rulesctl.model.rules import Rule

FORMAT = 1


class _Contents(Rulebook, frozen=True, kw_only=True):
    format: int
    # A path is only text to the decoder. This key makes a job that has no conversation refuse a rule that reads it.
    reads_conversation: bool = False


class _Header(msgspec.Struct):
    format: int


def digest_of(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def plain_digest(typed: str) -> str:
    return typed.strip().lower().removeprefix("sha256:")


def encode_bundle(rulebook: Rulebook, rules: bytes | None = None) -> bytes:
    """The bundle's bytes. `rules` is what `encode_rules` gave, if that part of the work was done ahead."""
    fields: dict[str, Any] = {**msgspec.structs.asdict(rulebook), "format": FORMAT, "rules": ()}
    conditions = (rule.condition for rule in rulebook.rules if rule.tool is None)  # no guardrail can read it
    fields["reads_conversation"] = any(map(conversation_parts, conditions))
    return canonical_with(_Contents(**fields), {"rules": rules or encode_rules(rulebook)})


def encode_rules(rulebook: Rulebook) -> bytes:
    return canonical(list(map(as_stored, rulebook.rules)))


def as_stored(rule: Rule) -> Rule:
    """As a bundle holds it: a guardrail's first `[*]` is as its author wrote it, not the model's ROWS."""
    return _respelt(rule, without_rows)


def _respelt(rule: Rule, respell: Callable[[str], str]) -> Rule:
    if rule.tool is None:
        return rule

    def in_leaf(node: Expression) -> Expression:
        if type(node) is Leaf and (field := respell(node.field)) != node.field:
            return replace(node, field=field)
        return node

    edits = rule.edits and tuple(replace(edit, field=respell(edit.field)) for edit in rule.edits)
    return replace(rule, condition=rewrite(rule.condition, in_leaf), edits=edits)


def decode_bundle(data: bytes) -> Rulebook:
    """The rulebook in a bundle.

    A format or key that this version does not know is refused: skipping it could drop part of a rule.
    """
    try:
        contents = _decode(data)
        if b"put[*]" not in data:  # no path starts with `input[*]` or `output[*]`: the usual case, kept quick
            return contents
        return replace(contents, rules=tuple(_respelt(rule, with_rows) for rule in contents.rules))
    except (ValueError, RecursionError) as error:
        raise UntrustedBundle(
            f"The bundle holds what this rulesctl does not know: {error}.\nUpgrade rulesctl."
        ) from None


def _decode(data: bytes) -> _Contents:
    try:
        contents = msgspec.json.decode(data, type=_Contents)
    except (ValueError, RecursionError):
        _require_format(msgspec.json.decode(data, type=_Header).format)  # another format is the better explanation
        raise
    _require_format(contents.format)
    return contents


def _require_format(found: int) -> None:
    if found != FORMAT:
        raise UntrustedBundle(f"The bundle has format {found}, and this rulesctl reads {FORMAT}.\nUpgrade rulesctl.")
