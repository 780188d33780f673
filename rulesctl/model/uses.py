"""The Values and Memories that something uses, by the names that expressions know them by, such as `values.cap`."""

from rulesctl.language.expressions import Recall, ValueOf, walk
from rulesctl.model.definitions import Definition, Memory, Value
from rulesctl.model.rules import Rule


def name_of(definition: Definition) -> str:
    return f"{'values' if isinstance(definition, Value) else 'memory'}.{definition.id}"


def names_in(user: Rule | Definition | None) -> dict[str, None]:
    """The names that a rule or a Memory uses directly, in order."""
    parts = [user.condition] if isinstance(user, Rule) else user.expressions if isinstance(user, Memory) else []
    nodes = (node for part in parts for node in walk(part) if isinstance(node, ValueOf | Recall))
    return {f"{'values' if isinstance(node, ValueOf) else 'memory'}.{node.id}": None for node in nodes}
