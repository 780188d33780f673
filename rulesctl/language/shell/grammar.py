"""Finding the simple commands of a line's outline, with tree-sitter-bash."""

from collections.abc import Iterator

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from rulesctl.language.shell.tokens import Outline, Simple

_BASH = Language(tree_sitter_bash.language())


def simple_commands(outline: Outline) -> Iterator[tuple[Simple, Simple | None]]:
    """The simple commands in order, each with the one that is piped straight into it.

    Raises ValueError on a syntax error.
    """
    root = Parser(_BASH).parse(bytes(outline.text) + b"\n").root_node
    if root.has_error:
        raise ValueError("it does not parse")
    no_commands, feeders, waiting = set[int](), dict[int, Simple](), [root]

    def simple_of(node: Node | None) -> Simple | None:
        return outline.starts.get(node.start_byte) if node else None

    # Every run of words counts as a command, unless the grammar gives it another part.
    while waiting:
        node = waiting.pop()
        children = node.named_children
        if node.type == "command":
            if node.start_byte not in outline.starts or any(each.type == "subshell" for each in children):
                raise ValueError("it does not parse")  # a keyword or a bracket out of place
            continue
        if node.type == "pipeline":
            for before, after in zip(children, children[1:], strict=False):  # noqa: RUF007
                if before.type == after.type == "command" and (feeder := simple_of(before)):
                    feeders[id(simple_of(after))] = feeder
        elif node.type in ("function_definition", "case_item"):
            names = node.children_by_field_name("value" if node.type == "case_item" else "name")
            no_commands.update(id(simple_of(each)) for each in names)
        waiting += children
    for simple in outline.simples:
        if id(simple) not in no_commands and (simple.words or simple.writes or simple.assignments):
            yield simple, feeders.get(id(simple))
