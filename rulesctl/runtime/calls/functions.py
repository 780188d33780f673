"""Finding the name and the parameters that rules know a callable by, or saying why they can't be known."""

import inspect
from collections.abc import Callable
from contextlib import suppress
from functools import partial, reduce
from inspect import Parameter
from typing import Any, NamedTuple

from rulesctl.model.errors import Error

_USE_WRAPS = "Put @functools.wraps(function) on the decorator's inner function, or put @job.guard below the decorator."


class GuardedFunction(NamedTuple):
    name: str
    callable: Callable[..., Any]
    signature: inspect.Signature
    is_async: bool
    fixed: "partial[Any]"  # holds the arguments that a partial gives at every call

    def bind(self, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> inspect.BoundArguments:
        bound = self.signature.bind(*self.fixed.args, *arguments, **(self.fixed.keywords | keywords))
        bound.apply_defaults()
        return bound


def resolve(given: Callable[..., Any], name: str | None) -> GuardedFunction:
    fixed = partial(given)
    while isinstance(inner := fixed.func, partial):
        fixed = partial(inner.func, *inner.args, *fixed.args, **(inner.keywords | fixed.keywords))
    function = fixed.func
    tool = name or getattr(given, "__name__", None) or getattr(function, "__name__", "<lambda>")
    forms = (function, type(function).__call__)
    if any(inspect.isgeneratorfunction(each) or inspect.isasyncgenfunction(each) for each in forms):
        raise Error(f"`{tool}` is a generator, so its output can't be checked as a whole.\nReturn a list or text.")
    if tool == "<lambda>":
        raise Error('This callable has no name of its own.\nGive the tool one: job.guard(function, name="…").')
    try:
        signature = inspect.signature(function)
    except (TypeError, ValueError):
        raise Error(f"`{tool}` does not name its parameters.\nGuard a function of your own that calls it.") from None
    if _hides_a_function(inspect.unwrap(function), signature, is_named=name is not None):
        raise Error(
            f"`{tool}` looks like a decorator's wrapper, so rules could not see the tool's name and arguments.\n"
            + _USE_WRAPS
        )
    return GuardedFunction(tool, function, signature, any(map(inspect.iscoroutinefunction, forms)), fixed)


def _hides_a_function(function: Any, signature: inspect.Signature, is_named: bool) -> bool:
    """Whether this looks like a decorator's wrapper.

    What one does to the arguments can't be known from the function inside.
    """
    kinds = {each.kind for each in signature.parameters.values() if each.name not in ("self", "cls")}
    if kinds == {Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD} or str(signature).startswith("(*args"):
        return True
    if not (enclosed := _enclosed_callables(function)):
        return False
    is_generic = function.__name__.strip("_").startswith(("wrap", "inner", "decorat", "new_f"))
    took_a_name = is_generic or kinds == {Parameter.VAR_KEYWORD} or any(map(_was_decorated, enclosed))
    return Parameter.VAR_POSITIONAL in kinds or (took_a_name and not is_named)


def _was_decorated(function: Any) -> bool:
    """Whether a function of a module or class has been replaced by a decorator, so that its
    name now leads to something else.
    """
    if not inspect.isfunction(function) or "<" in function.__qualname__ or hasattr(function, "__wrapped__"):
        return False
    first, *rest = function.__qualname__.split(".")
    named = reduce(lambda owner, name: getattr(owner, name, None), rest, function.__globals__.get(first))
    return named is not function


def _enclosed_callables(function: Any) -> list[Any]:
    """The callables in a function's closure, such as functions, methods, partials and caches. Classes are left out."""
    enclosed = []
    for cell in getattr(function, "__closure__", None) or ():
        with suppress(ValueError):  # the cell is still empty
            if callable(cell.cell_contents) and not inspect.isclass(cell.cell_contents):
                enclosed.append(cell.cell_contents)
    return enclosed
