"""rulesctl keys"""

import os
import sys
from collections.abc import Callable, Sequence
from functools import wraps
from pathlib import Path
from typing import Any

import click
from msgspec.structs import replace

from rulesctl.bundle.signatures import PrivateKey, public_pem, read_public_key
from rulesctl.bundle.trust import Trust, read_trust
from rulesctl.cli import options
from rulesctl.cli.output import say, say_json, say_table
from rulesctl.model.errors import Error
from rulesctl.model.wording import count_of
from rulesctl.release import trust_file
from rulesctl.release.keys import KEY_TYPES, key_id, key_type, read_private_key, write_private_key
from rulesctl.source.locating import find_trust

key_option = click.option(
    "--key",
    "key_files",
    type=Path,
    multiple=True,
    metavar="KEY.pem",
    help="A private key; may be repeated. Default: the text of RULESCTL_SIGNING_KEY.",
)


def signing_keys(key_files: Sequence[str | Path]) -> list[PrivateKey]:
    """The keys in those files, or else the one in RULESCTL_SIGNING_KEY."""
    if any("PRIVATE KEY-----" in str(path) for path in key_files):  # "no such file" would print it
        raise Error("--key takes a file's name, and was given the key itself.\nPut the key in RULESCTL_SIGNING_KEY.")
    if key_files:
        return [read_private_key(Path(path).read_bytes(), str(path), _passphrase) for path in key_files]
    if text := os.environ.get("RULESCTL_SIGNING_KEY"):
        return [read_private_key(os.fsencode(text), "RULESCTL_SIGNING_KEY", _passphrase)]
    raise Error("There is no key to sign with.\nGive --key KEY.pem, or put the key's text in RULESCTL_SIGNING_KEY.")


def _passphrase(name: str, *, new: bool = False) -> str:
    if given := os.environ.get("RULESCTL_KEY_PASSPHRASE"):
        return given
    if not sys.stdin.isatty():
        raise Error(f"{name} needs a passphrase, and there is no terminal to ask on.\nSet RULESCTL_KEY_PASSPHRASE.")
    return str(click.prompt(f"Passphrase for {name}", hide_input=True, confirmation_prompt=new, err=True))


def _folder() -> Path:
    """The policies folder, or where it will be: keys can be made before any rule."""
    given = click.get_current_context().params["policies"]
    try:
        return options.policies_folder(given)
    except Error:
        return Path(given or "policies")


def _on_trust_file(command: Callable[..., None]) -> Callable[..., None]:
    """Gives the command the trust file's `path`."""

    @options.trust_option
    @options.policies_option
    @wraps(command)
    def run(trust: str | None, policies: str | None, **others: Any) -> None:
        command(path=Path(trust) if trust else find_trust(_folder()), **others)

    return run


_note_option = click.option("--note", metavar="TEXT", help="Why, for review: the trust file's new changeNote.")


def _save(path: Path, trust: Trust, note: str | None, *, loosens: bool) -> None:
    trust_file.write_trust(path, replace(trust, change_note=note) if note else trust)
    if loosens and not note:
        say(f"Review needs a new `changeNote` in {path} that says why. Add one, or next time give --note.", err=True)


@click.group(epilog=options.example("rulesctl keys generate --out ~/keys/release.pem"))
def keys() -> None:
    """Manage signing keys, and trust.json at the repository's root."""


@keys.command(epilog=options.example("rulesctl keys generate --out ~/keys/release.pem --passphrase"))
@click.option("--out", type=Path, required=True, metavar="KEY.pem", help="Where to write the private key.")
@click.option("--type", "type_", type=click.Choice(list(KEY_TYPES)), default="ed25519", show_default=True)
@click.option("--name", help="What to call the key. Default: the file's name.")
@click.option("--passphrase", "locked", is_flag=True, help="Encrypt the key. RULESCTL_KEY_PASSPHRASE does so too.")
@_note_option
@_on_trust_file
def generate(path: Path, out: Path, type_: str, name: str | None, locked: bool, note: str | None) -> None:
    """Write a private key, and add its public half to trust.json."""
    key = KEY_TYPES[type_]()
    trust = trust_file.with_key(trust_file.read_or_start(path, _folder()), key.public_key(), name or out.stem)
    locked = locked or bool(os.environ.get("RULESCTL_KEY_PASSPHRASE"))
    write_private_key(out, key, _passphrase(str(out), new=True) if locked else None)
    _save(path, trust, note, loosens=True)
    say(f"Wrote the private key to {out}, and added {key_id(key.public_key())} to {path}.")


@keys.command(epilog=options.example("rulesctl keys add security.pub --name security"))
@click.argument("file", type=Path, metavar="KEY.pub")
@click.option("--name", help="What to call the key. Default: the file's name.")
@_note_option
@_on_trust_file
def add(path: Path, file: Path, name: str | None, note: str | None) -> None:
    """Trust a public key in PEM form. Of a private key, only the public half is taken."""
    pem = file.read_bytes()
    if b"PRIVATE KEY-----" in pem:
        key = read_private_key(pem, str(file), _passphrase).public_key()
    else:
        try:
            key = read_public_key(pem.decode(errors="replace"))
        except ValueError as error:
            raise Error(
                f"{file} can't be trusted: {error}.\nSave what `rulesctl keys export` prints, as UTF-8."
            ) from None
    trust = trust_file.with_key(trust_file.read_or_start(path, _folder()), key, name or file.stem)
    _save(path, trust, note, loosens=True)
    say(f"Added {key_id(key)} to {path}.")


@keys.command(epilog=options.example("rulesctl keys remove release"))
@click.argument("key", metavar="ID|NAME")
@_note_option
@_on_trust_file
def remove(path: Path, key: str, note: str | None) -> None:
    """Stop trusting a key."""
    trust = read_trust(path)
    entry = trust_file.find_key(trust, key)
    _save(path, trust_file.without_key(trust, entry), note, loosens=False)
    say(f"Removed {trust_file.fingerprint(entry)} from {path}. Jobs trust it until they are given this file.")
    say("Before you deploy it, check each channel against it with `rulesctl verify`.")


@keys.command(epilog=options.example("rulesctl keys threshold 2"))
@click.argument("number", type=click.IntRange(min=1), metavar="N")
@_note_option
@_on_trust_file
def threshold(path: Path, number: int, note: str | None) -> None:
    """Set how many of the trusted keys must sign a release."""
    trust = read_trust(path)
    _save(path, trust_file.with_threshold(trust, number), note, loosens=number < trust.threshold)
    say(f"A release now needs {count_of(number, 'signature')}.")


@keys.command("list", epilog=options.example("rulesctl keys list"))
@options.format_option()
@_on_trust_file
def list_(path: Path, format_: str) -> None:
    """List the trusted keys, and the threshold."""
    trust = read_trust(path)
    found = [(each.name, read_public_key(each.public_key)) for each in trust.keys]
    rows = [
        {"id": key_id(key), "name": name, "type": key_type(key), "publicKey": public_pem(key)} for name, key in found
    ]
    if format_ == "json":
        say_json({"workspace": trust.workspace, "threshold": trust.threshold, "keys": rows})
    else:
        say_table(("NAME", "TYPE", "ID"), [(row["name"], row["type"], row["id"]) for row in rows])
        say(f"A release needs {trust.threshold} of {count_of(len(trust.distinct_keys()), 'key')}.")


@keys.command(epilog=options.example("rulesctl keys export release > release.pub"))
@click.argument("key", metavar="ID|NAME")
@_on_trust_file
def export(path: Path, key: str) -> None:
    """Print a trusted public key in PEM form, as cosign and `keys add` take it."""
    say(public_pem(read_public_key(trust_file.find_key(read_trust(path), key).public_key)).rstrip())
