"""An exception as a call's output."""

import io
import types
from collections import deque
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from typing import Any

from rulesctl import limits
from rulesctl.model.errors import PayloadError, StepFailed, StepRefused

_CODE = (type, types.ModuleType, types.FunctionType, types.MethodType, types.FrameType, types.TracebackType)
_SLOTS = (types.MemberDescriptorType, types.GetSetDescriptorType)
_LINKS = {"__weakref__", *dir(BaseException)} - {"args"}  # the chain of errors is followed apart
_MOST_VALUES = 200_000
_DEEPEST_OBJECT = 3  # error.response.request.headers; further down lie connection pools and event loops


def is_failure(error: BaseException) -> bool:
    """Whether the error is the tool's answer, and so its output. Any other has cut the call short.

    A refusal comes from a guarded call inside the tool, and was checked there.
    """
    if isinstance(error, SystemExit):
        return not isinstance(error.code, int | None)  # sys.exit("text")
    return isinstance(error, Exception | BaseExceptionGroup) and not isinstance(error, StepRefused)


class Failure:
    """A tool's exception, as an output that rules can check.

    `output` is what a traceback would print: the error's text, in a list with its notes and causes if it has any.

    An error carries more, such as a process's output or a server's response. That is tried on the rules without being
    stored or sent to the controller, and the error goes on whole only if no rule would touch any of it.
    """

    def __init__(self, error: BaseException, would_touch: Callable[[Any], bool]) -> None:
        self._error = error
        texts = [_text(text) for each in _chain(error, False) for text in (each, *getattr(each, "__notes__", ()))]
        self.output = texts if len(texts) > 1 else texts[0]
        try:
            carried = [part for part in _Contents().of(error) if part not in texts]
            self._is_clean = not carried or not would_touch([*texts, *carried])
        except PayloadError:
            self._is_clean = False

    def raise_filtered(self, output: Any) -> None:
        if output == self.output and self._is_clean:
            raise self._error
        raise _reworded(self._error, "".join(output[:1]) if type(output) is list else output or "")


def _text(value: object) -> str:
    try:
        return str(value)
    except Exception:
        return type(value).__name__


def _chain(error: BaseException, suppressed: bool) -> list[BaseException]:
    """The error with its causes and a group's members; with `suppressed`, also what `raise … from` hides."""
    chain = {id(error): error}
    waiting = [error]
    for each in waiting:
        shows_context = suppressed or not (each.__cause__ or each.__suppress_context__)
        linked = [each.__cause__, each.__context__ if shows_context else None]
        for other in (*linked, *(each.exceptions if isinstance(each, BaseExceptionGroup) else ())):
            if other is not None and id(other) not in chain:
                waiting.append(chain.setdefault(id(other), other))
    return waiting


class _Contents:
    """The data that can be reached from an error, as JSON values."""

    def __init__(self) -> None:
        self._seen: dict[int, object] = {}  # held, or a later object could get the id of one that a getter made
        self._room = _MOST_VALUES

    def of(self, error: BaseException) -> list[Any]:
        parts: list[Any] = []
        for each in _chain(error, True):
            try:
                fields = self._fields(each, 0, 0)
                parts += [_text(each), *self._read(_arguments(each), 0, 0), *([fields] if fields else ())]
            except Exception:
                raise PayloadError("What the error carries can't be read.") from None
        return [part for part in parts if part is not None]

    def _read(self, node: Any, depth: int, objects: int) -> Any:
        self._room -= 1
        if self._room < 0 or depth > limits.PAYLOAD_DEPTH // 2:
            raise PayloadError("The error carries too much to be checked.")
        if node is None or isinstance(node, str | int | float):
            return node
        if isinstance(node, _CODE) or id(node) in self._seen:
            return None
        if isinstance(node, bytes | bytearray | memoryview):
            self._seen[id(node)] = node
            return str(node, "utf-8", "replace")
        if isinstance(node, io.BytesIO | io.StringIO) and not node.closed:
            self._seen[id(node)] = node
            return self._read(node.getvalue(), depth, objects)
        if isinstance(node, Mapping):
            self._seen[id(node)] = node
            return {_text(key): self._read(item, depth + 1, objects) for key, item in list(node.items())}
        if isinstance(node, Collection) and type(node).__module__ in ("builtins", "collections"):
            self._seen |= {id(node): node} if isinstance(node, list) else {}
            return [self._read(item, depth + 1, objects) for item in list(node)]
        if isinstance(node, list | tuple | set | frozenset | deque):  # a subclass, which may have fields as well
            self._seen[id(node)] = node
            return [*self._read(list(node), depth, objects), self._fields(node, depth, objects)]
        if objects >= _DEEPEST_OBJECT:
            return None
        self._seen[id(node)] = node
        return self._fields(node, depth, objects + 1) or _text(node)

    def _fields(self, node: Any, depth: int, objects: int) -> dict[str, Any]:
        slots = [name for kind in type(node).__mro__ for name, each in vars(kind).items() if isinstance(each, _SLOTS)]
        names = [name for name in (*getattr(node, "__dict__", ()), *slots) if name not in _LINKS]
        fields = {}
        for name in names:
            try:
                value = getattr(node, name)
            except Exception:  # an empty slot, or a closed file or connection: nobody else can read it either
                continue
            if value is not None and not (name == "args" and isinstance(node, BaseException) and not objects):
                fields[name] = self._read(value, depth + 1, objects)
        return fields


def _arguments(error: BaseException) -> tuple[Any, ...]:
    """The arguments that the error was made from. A compiled error, such as Pydantic's, reveals them only to pickle."""
    with suppress(Exception):
        if not error.args:
            return tuple(error.__reduce__()[1])
    return error.args


def _reworded(error: BaseException, text: str) -> BaseException:
    """An error of the same type with nothing but this text, if one can be made. Nothing links it to the original."""
    with suppress(Exception):
        if str(same := type(error)(text)) == text:
            return same
    return StepFailed(text)
