"""A list of JSON objects in a temporary file, so that one of any length takes little memory."""

import os
import tempfile
from array import array
from collections.abc import Iterator
from typing import Any

from rulesctl.runtime.events import from_json, to_json


class Spool:
    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(2**22)  # noqa: SIM115 - `drain` closes it
        self._offsets = array("q")

    def __len__(self) -> int:
        return len(self._offsets)

    def __getitem__(self, index: int) -> Any:
        self._file.seek(self._offsets[index])
        return from_json(self._file.readline().decode())

    def __setitem__(self, index: int, value: dict[str, Any]) -> None:
        self._offsets[index] = self._file.seek(0, os.SEEK_END)
        self._file.write(f"{to_json(value)}\n".encode())

    def append(self, value: dict[str, Any]) -> int:
        """Adds a value, and returns its index."""
        self._offsets.append(0)
        self[-1] = value
        return len(self) - 1

    def drain(self) -> Iterator[Any]:
        with self._file:
            yield from map(self.__getitem__, range(len(self)))
