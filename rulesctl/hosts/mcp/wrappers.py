"""Python's MCP SDK wraps a value that is not an object as {"result": value}, and other servers wrap text too.

A rule may follow the tool's schema (`output.result.ssn`) or its code (`output.ssn`). The value is shown the way that
the tool's rules spell it, and twice only where no filter could miss a copy: what is shown is what gets stored.
"""

from collections.abc import Callable, Collection, Sequence
from typing import Any

from rulesctl.engine.filters.edits import Unfilterable, apply_edits
from rulesctl.hosts.tool_output import Visit, opened
from rulesctl.language.paths import Wildcard, parse_path
from rulesctl.model.errors import PayloadError
from rulesctl.model.rules import Edit
from rulesctl.runtime.calls.checkpoints import OutputPath

Paths = Callable[[], Sequence[OutputPath]]  # asked only for a wrapped value, since a server may have to answer


def wrapper_key(value: Any, texts: Collection[str] = ()) -> str | None:
    """The only key of an object, if it is `result` or holds one of the result's `texts` again."""
    if not isinstance(value, dict) or len(value) != 1:
        return None
    [(key, held)] = value.items()
    return key if key == "result" or (isinstance(held, str) and held in texts) else None


def walk_structured(structured: Any, visit: Visit, paths: Paths, texts: Collection[str] = ()) -> Any:
    if (key := wrapper_key(structured, texts)) is None:
        return visit(structured)
    value, named = structured[key], paths()
    by_schema = _finding(structured, [each for each in named if _keys(each)[:1] in ((key,), (Wildcard.KEY,))])
    by_code = _finding(opened(value), named) if by_schema else []
    if by_code:  # a shadow rule changes no outcome, so it gives way
        by_schema, by_code = ([each for each in found if not each.shadow] for found in (by_schema, by_code))
    if not by_schema:
        return structured if (walked := visit(value)) is value else {key: walked}
    edits = {(_keys(each)[1:], each.filter) for each in by_schema} ^ {(_keys(each), each.filter) for each in by_code}
    if by_code and (one_sided := sorted(rule for _, rule in edits if rule)):
        raise PayloadError(
            f"The rules name this result both as `output.{key}` and as `output`, and the filter `{one_sided[0]}` "
            "covers only one.\nSpell the tool's paths one way, or give the filter both."
        )
    walked = visit(structured)
    if by_code:
        visit(value)
    return walked


def filters_by_name(key: str, paths: Paths) -> bool:
    """Whether a filter's path may start with this field of the output."""
    return any(each.filter and _keys(each)[:1] in ((key,), (Wildcard.KEY,)) for each in paths())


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
