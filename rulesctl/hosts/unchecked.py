"""Tools whose calls pass no checkpoint, such as those that the model's provider runs."""

from collections.abc import Collection, Iterable

from rulesctl.model.errors import JobRefused


class Unchecked:
    """An agent may have such a tool only if its owner has accepted it by name."""

    def __init__(self, accepted: Collection[str]) -> None:
        self._accepted = [accepted] if isinstance(accepted, str) else accepted

    def allow(self, name: str, problem: str) -> None:
        if name not in self._accepted:
            raise JobRefused(f'The tool `{name}` {problem}, or pass unchecked=["{name}"].')

    def allow_of_provider(self, names: Iterable[str]) -> None:
        for name in names:
            self.allow(name, "is not run by the framework, so no rule would see its calls.\nUse a function tool")
