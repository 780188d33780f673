"""A connection to the server on which a whole exchange has one deadline.

A socket's own time-out starts again at each read. A thread for each exchange would bound it too, but costs as much as
the rest of the client's work.
"""

import io
import socket
from typing import Any

from rulesctl.model.deadline import Deadline


class Line:
    """Stands in for the socket of an `http.client` connection. A request leaves in one piece, once it is whole."""

    def __init__(self, line: socket.socket, deadline: Deadline) -> None:
        self._socket, self.deadline = line, deadline
        self._unsent: list[bytes] = []
        self.fileno, self.close = line.fileno, line.close

    def sendall(self, data: bytes) -> None:
        self._unsent.append(data)

    def makefile(self, mode: str) -> io.BufferedReader:
        """Sends the request, and gives the stream of its answer."""
        unsent, self._unsent = memoryview(b"".join(self._unsent)), []
        while unsent:
            self._socket.settimeout(self.deadline.left())
            unsent = unsent[self._socket.send(unsent) :]
        return io.BufferedReader(_Answer(self._socket, self.deadline))


class _Answer(io.RawIOBase):
    def __init__(self, line: socket.socket, deadline: Deadline) -> None:
        self._stream, self._socket, self._deadline = line.makefile("rb", buffering=0), line, deadline

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int | None:
        self._socket.settimeout(self._deadline.left())
        return self._stream.readinto(buffer)

    def close(self) -> None:
        self._stream.close()
        super().close()
