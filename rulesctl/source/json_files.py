"""Files of JSON that other programs wrote: one value, or one a line."""

import io
import json
from collections.abc import Iterator
from typing import Any

from rulesctl import limits
from rulesctl.model.errors import Error


def read_values(stream: io.BufferedReader, name: str) -> Iterator[tuple[Any, int]]:
    """Each JSON value in a file, with its line. A file with one value a line is read as it is needed."""
    buffered = io.BufferedReader(stream)
    text = io.TextIOWrapper(buffered, encoding=json.detect_encoding(buffered.peek(4)[:4]))
    number = 0
    try:
        lines = enumerate(iter(lambda: _read(text, name), ""), start=1)
        filled = ((number, line) for number, line in lines if not line.isspace())
        number, first = next(filled, (0, ""))
        try:
            values = [(json.loads(first), number)] if first else []
        except json.JSONDecodeError:  # it goes on over the lines below
            values = [(json.loads(_read(text, name, first)), number)]
        yield from values
        for number, line in filled:
            yield json.loads(line), number
    except json.JSONDecodeError as error:
        raise Error(
            f"{name}, line {number + error.lineno - 1}: this is not valid JSON ({error.msg}: column {error.colno}).\n"
            "The file holds one JSON value, or one a line."
        ) from None
    except UnicodeError:
        raise Error(f"{name} is not UTF-8 or UTF-16 text.\nSave it as UTF-8.") from None
    except (RecursionError, ValueError):
        raise Error(f"{name}, line {number}: this is nested too deeply, or has too long a number.") from None


def _read(text: io.TextIOWrapper, name: str, first_line: str = "") -> str:
    """The next line or, given a first one, all the rest with it. In pieces, so that a refusal copies nothing."""
    read, pieces, size = text.read if first_line else text.readline, [first_line], len(first_line)
    while piece := read(limits.MIB):
        if (size := size + len(piece)) > limits.LOG_BYTES:
            most = limits.LOG_BYTES // limits.MIB
            raise Error(f"{name} has a value of over {most} MiB.\nWrite one conversation a line.")
        pieces.append(piece)
        if not first_line and piece.endswith("\n"):
            break
    return "".join(pieces)
