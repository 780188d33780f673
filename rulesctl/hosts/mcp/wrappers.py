"""Python's MCP SDK wraps a value that is not an object as {"result": value}.

A rule may follow the tool's schema (`output.result.ssn`) or its code (`output.ssn`). The value is shown the way that
the tool's rules spell it, and twice only where no filter could miss a copy: what is shown is what gets stored.
"""

from collections.abc import Callable, Sequence
from typing import Any

from rulesctl.engine.filters.edits import Unfilterable, apply_edits
from rulesctl.hosts.results import Visit, opened
from rulesctl.language.paths import Wildcard, parse_path
from rulesctl.model.errors import PayloadError
from rulesctl.model.rules import Edit
from rulesctl.runtime.calls.checkpoints import OutputPath

Paths = Callable[[], Sequence[OutputPath]]  # asked only for a wrapped value, since a server may have to answer


def is_wrapper(value: Any) -> bool:
    return isinstance(value, dict) and value.keys() == {"result"}


def walk_structured(structured: Any, visit: Visit, paths: Paths) -> Any:
    if not is_wrapper(structured):
        return visit(structured)
    value, named = structured["result"], paths()
    by_schema = _finding(structured, [each for each in named if _keys(each)[:1] in (("result",), (Wildcard.KEY,))])
    by_code = _finding(opened(value), named) if by_schema else []
    if by_code:  # a shadow rule changes no outcome, so it gives way
        by_schema, by_code = ([each for each in found if not each.shadow] for found in (by_schema, by_code))
    if not by_schema:
        return structured if (walked := visit(value)) is value else {"result": walked}
    edits = {(_keys(each)[1:], each.filter) for each in by_schema} ^ {(_keys(each), each.filter) for each in by_code}
    if by_code and (one_sided := sorted(rule for _, rule in edits if rule)):
        raise PayloadError(
            f"The rules name this result both as `output.result` and as `output`, and the filter `{one_sided[0]}` "
            "covers only one.\nSpell the tool's paths one way, or give the filter both."
        )
    walked = visit(structured)
    if by_code:
        visit(value)
    return walked


def _keys(path: OutputPath) -> tuple[Any, ...]:
    return parse_path(path.field).keys


def _finding(value: Any, paths: Sequence[OutputPath]) -> list[OutputPath]:
    """The paths that lead to something in the value, less those that reach any depth and so need no one spelling."""

    def finds(field: str) -> bool:
        path = parse_path(field)
        if path.keys[:1] == (Wildcard.DEPTH,) or (path.deep and not path.keys):
            return False
        try:
            return apply_edits(value, [Edit(field)]) is not value
        except Unfilterable:
            return True

    return [each for each in paths if finds(each.field)]
