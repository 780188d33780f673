"""A process that stays for a few minutes and answers the hook's events, with the engine loaded and the rules compiled.

Importing the libraries alone takes five times as long as Python's start, and a whole call fourteen times. The hook
keeps its deadline and its fail-safe, and does the work itself whenever no resident is free.
"""

import _socket  # `socket` takes several milliseconds more
import binascii
import json
import os
import sys
from collections.abc import Callable
from contextlib import chdir, closing, suppress
from pathlib import Path
from typing import Any

import rulesctl
from rulesctl.bundle.home import home
from rulesctl.hosts.hooks.agents.base import HookError, Reply

IDLE_SECONDS = 300
_READY, _READY_SECONDS = b"!", 0.2


def address_for(flags: list[str]) -> Path:
    """The path of the resident's socket.

    There is one for each install of rulesctl, set of flags, and network and mount namespace.
    """
    about: list[Any] = [sys.executable, sys.path, Path(rulesctl.__file__).stat().st_mtime_ns, flags]
    with suppress(OSError):  # only Linux has them
        about += [Path("/proc/self/ns", kind).stat().st_ino for kind in ("net", "mnt")]
    return home().absolute() / "hooks" / f"{binascii.crc32(ascii(about).encode()):08x}.socket"


def ask(address: Path, request: dict[str, Any]) -> Reply | None:
    """The resident's reply, or None if none took the request.

    Once one has, its failure is final, or a step could count twice.
    """
    with closing(_socket.socket(_socket.AF_UNIX)) as connection:
        try:
            connection.settimeout(_READY_SECONDS)
            with chdir(address.parent):  # a socket's path may have only a hundred bytes
                connection.connect(address.name)
            if connection.recv(1) != _READY:
                return None
        except OSError:
            return None
        connection.settimeout(None)
        _send(connection, request | {"folder": str(Path.cwd()), "environment": dict(os.environ)})
        if (answer := _receive(connection)) is None:
            raise HookError("The resident process ended before it answered.")
    sys.stderr.write(answer["logged"])
    if "failure" in answer:
        raise HookError(answer["failure"])
    return dict(answer["reply"])


def start(address: Path) -> None:
    """Starts a resident, but only from the second call on, so that a single one such as the
    installer's leaves no process behind.
    """
    with suppress(OSError):  # the hook works without one
        lock = address.with_suffix(".lock")
        if not lock.exists():
            address.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            return lock.touch()
        import subprocess

        nowhere: Any = subprocess.DEVNULL
        command = [sys.executable, "-P", "-m", "rulesctl.hosts.hooks.serving", str(address)]
        subprocess.Popen(command, stdin=nowhere, stdout=nowhere, stderr=nowhere, start_new_session=True)
    return None


def serve(address: Path, respond: Callable[[dict[str, Any]], dict[str, Any]]) -> None:
    """Answers one request at a time. It ends when it has been idle, or its socket has been deleted."""
    import fcntl
    import socket

    with address.with_suffix(".lock").open("a") as lock, socket.socket(socket.AF_UNIX) as listener:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)  # raises if another is there
        os.chdir(address.parent)
        address.unlink(missing_ok=True)
        listener.bind(address.name)
        address.chmod(0o600)
        listener.listen()
        listener.settimeout(1)
        idle = 0
        while idle < IDLE_SECONDS and address.exists():
            idle += 1
            with suppress(OSError), listener.accept()[0] as connection:
                idle = 0
                connection.settimeout(10)
                connection.sendall(_READY)
                if (request := _receive(connection)) is not None:
                    _send(connection, respond(request))
        address.unlink(missing_ok=True)


def _send(connection: _socket.socket, message: dict[str, Any]) -> None:
    connection.sendall(json.dumps(message).encode())
    connection.shutdown(_socket.SHUT_WR)


def _receive(connection: _socket.socket) -> dict[str, Any] | None:
    with suppress(ValueError):  # the other side went away
        return dict(json.loads(b"".join(iter(lambda: connection.recv(1 << 20), b""))))
    return None
