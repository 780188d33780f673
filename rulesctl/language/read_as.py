"""`as: email | host | path | command`. What consumers could read in more than one way is UNREADABLE."""

import ipaddress
import ntpath
import posixpath
import re
from collections.abc import Callable, Sequence
from typing import Any
from urllib.parse import urlsplit

from rulesctl import limits
from rulesctl.language.markers import UNREADABLE

_LIST_ENTRY = re.compile(
    rf'(?:"(?:[^"\\]|\\.){{0,{limits.ADDRESS_CHARACTERS}}}+"|[^,]){{1,{limits.ADDRESS_CHARACTERS + 1}}}+'
)
_HOST_NAME = re.compile(r"[a-z0-9_-]+(\.[a-z0-9_-]+)*")
_NUMERIC_LABEL = re.compile(r"[0-9]+|0x[0-9a-f]*")


def reread(values: Sequence[Any], read_as: str) -> list[Any]:
    read, found = _READERS[read_as], list[Any]()
    for value in values:
        try:
            found.extend([value] if value is UNREADABLE else read(value))
        except ValueError:
            found.append(UNREADABLE)
    return found


def _addresses(text: str) -> list[str]:
    """The addresses in a list of them. The parser takes quadratic time, so it gets one entry at a time."""
    return [address for entry in _LIST_ENTRY.finditer(text.strip()) for address in _parsed(entry[0])]


def _parsed(text: str) -> list[str]:
    import email.policy  # imported here: it takes 10 ms, which a hook would pay at every step

    if len(text) > limits.ADDRESS_CHARACTERS or not text.replace("\t", " ").isprintable():
        raise ValueError
    try:
        header: Any = email.policy.default.header_factory("to", text)
    except Exception as error:  # the parser raises IndexError, AttributeError and more on broken input
        raise ValueError from error
    # A full stop in a display name is the one defect that people really write, and every reader takes it alike.
    if any("period in 'phrase'" not in str(defect) for defect in header.defects):
        raise ValueError
    for address in header.addresses:
        # Relays route on `%` and `!`, and some split a quoted local part at its first `@`.
        if not address.username or re.search(r"[@%!]", address.username):
            raise ValueError
        if not _HOST_NAME.fullmatch(address.domain.lower()) or address.addr_spec not in text:
            raise ValueError
    return [address.addr_spec.lower() for address in header.addresses]


def _host(text: str) -> list[str]:
    text = text.strip(" ")
    url = urlsplit(text)
    if not url.scheme:  # `//a.example/../etc` is a file's path too
        raise ValueError
    # Browsers read a backslash as a slash, and clients differ on white space and on a second `@`.
    if not text.isprintable() or re.search(r"[\\ ]|@.*@", url.netloc) or not url.netloc.isascii():
        raise ValueError
    host, _ = (url.hostname or "").removesuffix("."), url.port  # reading the port checks it
    if ":" in host or _NUMERIC_LABEL.fullmatch(host.rpartition(".")[2]):
        return [str(ipaddress.ip_address(host))]  # refuses 0x7f.1 and 2130706433
    if not _HOST_NAME.fullmatch(host):
        raise ValueError
    return [host]


def _path(text: str) -> list[str]:
    if not text or "\0" in text:
        raise ValueError
    if re.match(r"[A-Za-z]:[\\/]", text):
        return [ntpath.normpath(text)]
    # Where `~/..` leads depends on who expands it, and a backslash separates on Windows alone.
    if ".." in re.split(r"[\\/]", text) and (text.startswith(("~", "$")) or "\\" in text):
        raise ValueError
    return [posixpath.normpath(re.sub(r"^/+", "/", text))]


def _links(text: str) -> list[Any]:
    from rulesctl.language.links import links

    return links(text)


def _commands(text: str) -> list[Any]:
    from rulesctl.language.shell.commands import read_line

    reading = read_line(text)
    return [" ".join((each.program, *each.args)) for each in reading.commands] + [UNREADABLE] * bool(reading.unknown)


_READERS: dict[str, Callable[[str], list[Any]]] = {
    "email": _addresses,
    "host": _host,
    "path": _path,
    "link": _links,
    "command": _commands,
}
