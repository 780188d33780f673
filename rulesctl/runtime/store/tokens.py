"""Tokens and console sessions. Both are long random secrets, so a plain hash is enough to keep them by."""

import hashlib
import re
import secrets
from typing import Any, Literal, NamedTuple

from rulesctl.model.errors import Error, NotFound
from rulesctl.runtime.store.backend import Connection
from rulesctl.runtime.store.transactions import Store
from rulesctl.runtime.timestamps import from_now, now

Purpose = Literal["jobs", "person"]

SESSION_SECONDS = 12 * 60 * 60
_PREFIX = "rulesctl_"  # so that secret scanners can know one
_VOUCHED = "sso-"  # starts the id of a token that stands for a single sign-on
_COLUMNS = "id, email, purpose, created, expires, revoked"


class Token(NamedTuple):
    id: str
    email: str
    purpose: Purpose | None  # settled at its first use unless it was given, and never changed after that
    created: str
    expires: str
    revoked: str | None

    @property
    def state(self) -> str:
        return "revoked" if self.revoked else "expired" if self.expires <= now() else "active"

    def as_record(self) -> dict[str, Any]:
        return {**self._asdict(), "state": self.state}


def hash_secret(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def create_token(store: Store, email: str, seconds: float, purpose: Purpose | None = None) -> tuple[Token, str]:
    """Makes a token. Returns it with its secret, which can't be had again."""
    email = email.strip().lower()
    if not (email.isprintable() and re.fullmatch(r"[^\s@<>]{1,200}@[^\s@<>]{1,255}", email)):
        raise Error("That is not an email address.\nGive one that access.yaml lists, such as lead@corp.example.")
    token = Token(secrets.token_hex(6), email, purpose, now(), from_now(seconds), None)
    secret = f"{_PREFIX}{token.id}_{secrets.token_hex(24)}"
    with store.write(create=True) as connection:
        connection.execute("INSERT INTO tokens VALUES (?, ?, ?, ?, ?, ?, ?)", (*token, hash_secret(secret)))
    return token, secret


def vouch_for(store: Store, email: str) -> Token:
    """Makes a person's token for one single sign-on, so that it is listed and revoked like any other.

    Nobody has its secret.
    """
    token = Token(_VOUCHED + secrets.token_hex(6), email, "person", now(), from_now(SESSION_SECONDS), None)
    with store.write() as connection:
        connection.execute("DELETE FROM tokens WHERE id LIKE ? AND expires <= ?", (f"{_VOUCHED}%", now()))
        connection.execute(
            "INSERT INTO tokens VALUES (?, ?, ?, ?, ?, ?, ?)", (*token, hash_secret(secrets.token_hex(32)))
        )
    return token


def _select(connection: Connection, where: str, *values: str) -> list[Token]:
    return list(map(Token._make, connection.execute(f"SELECT {_COLUMNS} FROM tokens WHERE {where}", values).fetchall()))


def list_tokens(store: Store) -> list[Token]:
    with store.read() as connection:
        return _select(connection, "1 = 1 ORDER BY created")


def revoke_tokens(store: Store, name: str) -> list[Token]:
    """Revokes tokens. `name` is a token's id, the token itself, or an email address, for all of that person's."""
    where, values = "(id = ? OR email = ? OR hash = ?)", (name, name.lower(), hash_secret(name))
    with store.write() as connection:
        if not (name.isprintable() and _select(connection, where, *values)):
            raise NotFound("The store holds no such token.\n`rulesctl tokens list` shows the ids.")
        connection.execute(f"UPDATE tokens SET revoked = ? WHERE {where} AND revoked IS NULL", (now(), *values))
        return _select(connection, where, *values)


def find_token(connection: Connection, secret: str, *, session: bool = False) -> Token | None:
    """The active token that has this secret, or that opened this session."""
    if session:
        found = _select(
            connection, "id = (SELECT token FROM sessions WHERE hash = ? AND expires > ?)", hash_secret(secret), now()
        )
    else:
        found = _select(connection, "hash = ?", hash_secret(secret))
    return next((token for token in found if token.state == "active"), None)


def settle_purpose(store: Store, token: Token, purpose: Purpose) -> Token:
    """Sets the token's purpose, unless it has one. If two servers do so at once, the first wins."""
    with store.write() as connection:
        connection.execute("UPDATE tokens SET purpose = ? WHERE id = ? AND purpose IS NULL", (purpose, token.id))
        return _select(connection, "id = ?", token.id)[0]


def open_session(store: Store, token: Token) -> str:
    secret = secrets.token_urlsafe(32)
    with store.write() as connection:
        connection.execute("DELETE FROM sessions WHERE expires <= ?", (now(),))
        row = (hash_secret(secret), token.id, from_now(SESSION_SECONDS))
        connection.execute("INSERT INTO sessions VALUES (?, ?, ?)", row)
    return secret


def close_session(store: Store, secret: str) -> None:
    with store.write() as connection:
        connection.execute(
            "DELETE FROM tokens WHERE id LIKE ? AND id = (SELECT token FROM sessions WHERE hash = ?)",
            (f"{_VOUCHED}%", hash_secret(secret)),
        )
        connection.execute("DELETE FROM sessions WHERE hash = ?", (hash_secret(secret),))
