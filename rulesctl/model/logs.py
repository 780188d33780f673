"""Making text fit for a log: on one line, and with nothing that CI would take for a command."""

import re

# GitHub Actions obeys `##[command]` anywhere in a line, and `::command::` after any white space at its start.
_COMMAND = re.compile(r"##\[|^[^\S\n]*:(?=:)", re.MULTILINE)


def without_commands(text: str, escape: str = "\\u{:04x}") -> str:
    """The text with one character of each CI command escaped. The default escape means the same text in JSON."""
    return _COMMAND.sub(lambda found: found[0][:-1] + escape.format(ord(found[0][-1])), text)


def one_line(text: object) -> str:
    """The text, or an error's text, with each run of white space as one space."""
    return " ".join(str(text).split())
