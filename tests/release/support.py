"""A team with keys and a destination, and releases made by hand."""

import json
import multiprocessing
from pathlib import Path

import msgspec

import rulesctl
from rulesctl.bundle.contents import digest_of, encode_bundle
from rulesctl.bundle.envelope import Predicate, unsigned_release
from rulesctl.bundle.signatures import public_pem
from rulesctl.bundle.trust import Trust, TrustedKey
from rulesctl.bundle.verification import read_envelope
from rulesctl.cli.keys import signing_keys
from rulesctl.language.structs import canonical
from rulesctl.model.rulebook import Rulebook
from rulesctl.release.keys import KEY_TYPES, key_id, signed
from rulesctl.release.trust_file import write_trust
from tests.support import cli, model_rules, rule

FORK = multiprocessing.get_context("fork")
KEYS = {"a": KEY_TYPES["ed25519"](), "b": KEY_TYPES["p256"](), "c": KEY_TYPES["ed25519"](), "d": KEY_TYPES["p256"]()}


def limit_rule(limit):
    return rule("limit", check={"field": "input.amount", "greaterThan": limit})


def limit_of(bundle):
    return bundle.rulebook.rules[0].condition.values[0]


def bundle_bytes(limit=100):
    return encode_bundle(Rulebook(tuple(model_rules(limit_rule(limit)))))


def trust_of(names="a", threshold=1, **others):
    keys = [KEYS[name].public_key() for name in names]
    entries = tuple(TrustedKey(f"{key_id(key)}{at}", public_pem(key)) for at, key in enumerate(keys))
    return Trust(1, "ours", threshold, entries, **others)


def release_bytes(bundle, signers="a", **fields):
    predicate = Predicate(**{"workspace": "ours", "channel": "stable", "commit": "0" * 40, "sequence": 10} | fields)
    return canonical(signed(unsigned_release(digest_of(bundle), predicate), [KEYS[name] for name in signers]))


def put(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)


class Shelf:
    """A published folder that no repository stands behind."""

    def __init__(self, folder):
        self.root, self.trust = folder / "shelf", folder / "trust.json"
        self.release = self.root / "channels/stable.json"
        write_trust(self.trust, trust_of())

    def stock(self, limit=100, signers="a", bundle=None, **fields):
        bundle = bundle or bundle_bytes(limit)
        self.bundle = self.root / f"bundles/{digest_of(bundle)}.json"
        put(self.bundle, bundle)
        put(self.root / f"channels/{fields.get('channel', 'stable')}.json", release_bytes(bundle, signers, **fields))

    def load(self, **options):
        return rulesctl.load(self.root, trust=self.trust, **options)


class Team:
    """Keys are named by single letters, so that "ab" is two signers."""

    def __init__(self, repo, monkeypatch):
        self.repo, self.dest, self._monkeypatch, self._machines = repo, repo.dest, monkeypatch, 0
        self.channel = repo.dest / "channels/stable.json"
        self.waiting = repo.dest / "waiting/stable.json"
        self.add_keys("a")

    def key(self, name):
        return self.repo.root.parent / f"{name}.pem"

    def add_keys(self, names, threshold=None):
        for name in names:
            cli("keys", "generate", "--out", self.key(name), "--type", "p256" if name in "bd" else "ed25519", status=0)
        if threshold:
            cli("keys", "threshold", threshold, status=0)

    def change(self, limit):
        self.repo.write("limit.yaml", limit_rule(limit))
        return self.repo.commit(f"Set the limit to {limit}")

    def run(self, command, *arguments, by="a", status=0):
        keys = [part for name in by for part in ("--key", self.key(name))]
        return cli(command, self.dest, *arguments, *keys, status=status)

    def release(self, limit, *arguments, by="a"):
        """Commits and publishes, and gives the bundle's digest."""
        self.change(limit)
        return json.loads(self.run("publish", *arguments, "--format", "json", by=by).stdout)["digest"]

    def load(self, **options):
        return rulesctl.load(self.dest, trust=self.repo.trust, **options)

    def limit(self, **options):
        return limit_of(self.load(**options))

    def predicate(self, **options):
        return self.load(**options).release.statement.predicate

    def new_machine(self):
        self._machines += 1
        self._monkeypatch.setenv("RULESCTL_HOME", str(self.repo.root.parent / f"machine-{self._machines}"))

    def rewrite(self, path: Path, by, digest=None, **fields):
        """Changes the predicate of a release, and signs it anew."""
        envelope = read_envelope(path.read_bytes())
        statement = json.loads(envelope.payload)
        statement["predicate"] |= fields
        if digest:
            statement["subject"] = [{"name": f"{digest}.json", "digest": {"sha256": digest}}]
        envelope = msgspec.structs.replace(envelope, payload=canonical(statement), signatures=())
        path.write_bytes(canonical(signed(envelope, signing_keys([self.key(name) for name in by]) if by else [])))
