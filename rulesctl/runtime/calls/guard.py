"""`job.guard`: a Python function as a guarded tool."""

import inspect
from collections.abc import Callable, Collection
from functools import partial, wraps
from inspect import Parameter
from typing import Any

from rulesctl.engine.payloads import convert
from rulesctl.engine.records import with_originals
from rulesctl.runtime.calls.call import Call
from rulesctl.runtime.calls.checkpoints import Checkpoints
from rulesctl.runtime.calls.functions import GuardedFunction, resolve
from rulesctl.runtime.calls.runner import Runner


def guarded(
    job: Checkpoints, callable: Callable[..., Any], name: str | None, timeout: float | None, ignore: Collection[str]
) -> Callable[..., Any]:
    function, runner = resolve(callable, name), Runner(job, timeout, raises_unreadable=True)
    first = set(list(function.signature.parameters)[:1])
    outside = {*([ignore] if isinstance(ignore, str) else ignore), *({"self", "cls"} & first)}
    prepare = partial(_FunctionCall, function, outside)

    @wraps(callable)
    def call(*arguments: Any, **keywords: Any) -> Any:
        return runner.run(prepare(function.bind(arguments, keywords)))

    @wraps(callable)
    async def call_async(*arguments: Any, **keywords: Any) -> Any:
        return await runner.run_async(prepare(function.bind(arguments, keywords)))

    return call_async if function.is_async else call


class _FunctionCall(Call):
    def __init__(self, function: GuardedFunction, outside: set[str], given: inspect.BoundArguments) -> None:
        self._function, self._outside = function, outside
        self._given = self._bound = given
        super().__init__(function.name, self._as_input(given))

    def _as_input(self, bound: inspect.BoundArguments) -> dict[str, Any]:
        """The arguments by parameter name.

        What `**keywords` collects stands beside the others, where a rule would look for it.
        """
        input: dict[str, Any] = {}
        for name, value in bound.arguments.items():
            fields = value if bound.signature.parameters[name].kind is Parameter.VAR_KEYWORD else {name: value}
            if input.keys() & fields.keys():
                raise TypeError(f"got multiple values for argument {min(input.keys() & fields.keys())!r}")
            input |= {key: item for key, item in fields.items() if key not in self._outside}
        return input

    def bind(self, input: Any) -> Any:
        """Binds the filtered input.

        An argument that no filter changed stays the caller's own object. A removed one gets its default, or None.
        """
        asked, outside = convert(self.input), self._outside

        def kept(name: str, original: Any) -> Any:
            return original if name in outside or input[name] == asked[name] else with_originals(input[name])

        arguments: Any = {}
        for name, value in self._given.arguments.items():
            parameter = self._given.signature.parameters[name]
            if parameter.kind is Parameter.VAR_KEYWORD:
                arguments[name] = {
                    key: kept(key, item) for key, item in value.items() if key in input or key in outside
                }
            elif name in input or name in outside:
                arguments[name] = kept(name, value)
            elif parameter.kind is Parameter.VAR_POSITIONAL:
                arguments[name] = ()
            else:
                arguments[name] = None if parameter.default is Parameter.empty else parameter.default
        self._bound = inspect.BoundArguments(self._given.signature, arguments)
        return self._as_input(self._bound)

    def invoke(self) -> Any:
        return self._function.callable(*self._bound.args, **self._bound.kwargs)
