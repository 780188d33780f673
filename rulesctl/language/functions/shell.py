"""Functions that read a shell line."""

from typing import Any

from rulesctl.language.functions.declaration import Function, metered
from rulesctl.language.values import Meter, Unknown


def _known_commands(meter: Meter, text: str) -> list[dict[str, Any]]:
    from rulesctl.language.shell.commands import read_line

    meter.spend(20 + len(text) // 10)
    found = read_line(text).commands
    meter.spend(sum(5 + len(each.args) + len(each.writes) for each in found))
    return [
        {"program": program, "args": list(args), "writes": list(writes), "input": input, "through": list(through)}
        for program, args, writes, input, through in found
    ]


def _commands(meter: Meter, text: str) -> list[dict[str, Any]]:
    from rulesctl.language.shell.commands import read_line

    found = _known_commands(meter, text)
    if cause := read_line(text).unknown:
        raise Unknown(cause)
    return found


SHELL = (
    Function("commands", "function", "the commands in {0}", metered("text -> list", _commands)),
    Function("knownCommands", "function", "the known commands in {0}", metered("text -> list", _known_commands)),
)
