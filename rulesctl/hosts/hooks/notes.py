"""What one run of the hook leaves for the next about a session: small files in the state folder."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Literal

from rulesctl.bundle.home import home

Topic = Literal[
    "job",  # the run id of an offshoot, which is empty until its parent is known
    "prompt",  # what the user said before that was known
    "heard",  # the hook has been told of a prompt
    "objection",  # to the agent's last reply, which some agents send back as if the user had said it
    "exposed",  # the conversation holds something that the rules would have kept out
]


class Notes:
    def __init__(self, session: str) -> None:
        self._folder, self._name = home() / "hooks", session.encode(errors="replace").hex()[-200:]

    def _path(self, topic: str) -> Path:
        return self._folder / f"{self._name}.{topic}"

    def get(self, topic: Topic) -> str | None:
        with suppress(FileNotFoundError, NotADirectoryError):
            return self._path(topic).read_bytes().decode(errors="surrogatepass")
        return None

    def put(self, topic: Topic, text: str = "") -> None:
        """Writes a note atomically, since hooks run side by side."""
        self._folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._folder.mkdir(mode=0o700, exist_ok=True)
        draft = self._path(str(os.getpid()))
        draft.write_bytes(text.encode(errors="surrogatepass"))
        draft.replace(self._path(topic))

    def take(self, topic: Topic) -> str | None:
        """Reads and deletes a note. If several hooks ask at once, only one gets it."""
        with suppress(FileNotFoundError):
            if (text := self.get(topic)) is not None:
                self._path(topic).unlink()
                return text
        return None
