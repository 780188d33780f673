"""Linking: a rule with the Values and Memories that it names put into it, so that it stands alone.

Bundles and history hold rules as they were written. Whatever evaluates or compares rules takes linked ones.
"""

from collections.abc import Callable, Iterable
from functools import cache, partial

from msgspec.structs import replace

from rulesctl.language.constants import settled
from rulesctl.language.expressions import Constant, Expression, Named, Recall, ValueOf, find, rewrite
from rulesctl.language.structs import canonical
from rulesctl.model.definitions import Memory, Scope, Value, is_visible
from rulesctl.model.rules import Rule


class Linker:
    """Puts Values and Memories into the rules that name them.

    A name that is not in scope stays as it is, and is unknown.
    """

    def __init__(self, values: Iterable[Value], memories: Iterable[Memory]) -> None:
        self._values = {value.id: value for value in values}
        self._memories = {memory.id: _changed(memory, partial(self._with_value, memory.scope)) for memory in memories}
        self._recall, self._linked = cache(self._recall_of), cache(self._link_memory)

    def link(self, rule: Rule) -> Rule:
        if not (self._values or self._memories):
            return rule
        condition = self.link_expression(rule.condition, rule.scope)
        if condition is rule.condition:
            return rule
        memories = tuple(map(self._linked, self._reached([condition], rule.scope))) if self._memories else ()
        return replace(rule, condition=condition, memories=memories)

    def link_expression(self, expression: Expression, scope: Scope) -> Expression:
        return rewrite(expression, lambda node: self._with_memory(scope, self._with_value(scope, node)))

    def _with_value(self, scope: Scope, node: Expression) -> Expression:
        if isinstance(node, ValueOf) and (value := self._values.get(node.id)) and is_visible(value, scope):
            return Named(f"values.{value.id}", Constant(value.json))
        return settled(node)

    def _with_memory(self, scope: Scope, node: Expression) -> Expression:
        return self._recall(node.id) if isinstance(node, Recall) and self._sees(scope, node.id) else node

    def _sees(self, scope: Scope, id: str) -> bool:
        return id in self._memories and is_visible(self._memories[id], scope)

    def _reached(self, expressions: list[Expression], scope: Scope) -> list[str]:
        """The Memories that the expressions read, and those that they read in turn."""
        found: set[str] = set()
        waiting = [(each, scope) for each in expressions]
        for expression, seen_from in waiting:
            for id in {node.id for node in find(expression, Recall) if self._sees(seen_from, node.id)} - found:
                found.add(id)
                waiting += [(each, self._memories[id].scope) for each in self._memories[id].expressions]
        return sorted(found)

    def _recall_of(self, id: str) -> Recall:
        import hashlib  # loads OpenSSL, which lint has no other use for

        memory = self._memories[id]
        involved = [memory, *(self._memories[each] for each in self._reached(memory.expressions, memory.scope))]
        meanings = [replace(each, scope=(), name="", description="") for each in involved]
        return Recall(id, memory.key is not None, memory.keep, hashlib.sha256(canonical(meanings)).hexdigest()[:16])

    def _link_memory(self, id: str) -> Memory:
        return _changed(self._memories[id], partial(self._with_memory, self._memories[id].scope))


def _changed(memory: Memory, change: Callable[[Expression], Expression]) -> Memory:
    parts = {name: getattr(memory, name) for name in ("only_if", "each", "key", "value")}
    return replace(memory, **{name: rewrite(part, change) for name, part in parts.items() if part is not None})
