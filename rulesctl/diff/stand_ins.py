"""Witnesses for rules with `notFrom`, which the analysis can't see into. The engine has the last word on each."""

from collections.abc import Iterator
from contextlib import suppress

from msgspec.structs import replace

from rulesctl.diff.witnesses import Trial, trials
from rulesctl.engine.checker import Checker
from rulesctl.language.expressions import Expression, Leaf, NotFrom, find, rewrite
from rulesctl.model.errors import PayloadError
from rulesctl.model.rules import Rule

_STRANGERS = {
    "email": "stranger@other.example",
    "host": "other.example",
    "link": "https://other.example/",
    "path": "/stranger",
}


def trials_with_strangers(strong: Rule, weak: Rule | None) -> Iterator[Trial]:
    """Calls that are found for the rules with plain comparisons standing in, and then run under the real ones."""
    if not find(strong.condition, NotFrom):
        return
    plain_strong, plain_weak = (
        rule and replace(rule, condition=rewrite(rule.condition, _stand_in)) for rule in (strong, weak)
    )
    assert plain_strong
    for trial in trials(plain_strong, plain_weak):
        others = [weak] if weak and weak.is_in_force(trial.scope, evals=trial.evals) else []
        with suppress(PayloadError):
            yield trial._replace(
                strong=trial.draft.checked(Checker([strong])), weak=trial.draft.checked(Checker(others))
            )


def _stand_in(node: Expression) -> Expression:
    """A `notFrom` becomes a test for one value that no source is likely to have."""
    if not isinstance(node, NotFrom):
        return node
    field, read_as = node.values.field, node.values.read_as
    return Leaf(field, "word", "equals", (_STRANGERS.get(read_as or "", "stranger"),), read_as=read_as)
