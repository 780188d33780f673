"""What a team stored with rulesctl 0.1.0, put back in place. The fixture's make.py says what it holds."""

import json
import shutil
import subprocess
from types import SimpleNamespace

import psycopg

from tests.support import ROOT

FIXTURE = ROOT / "tests" / "fixtures" / "0.1.0"


def restore_repo(folder):
    """The rules repository, with its channels beside it."""
    root = folder / "rules"
    subprocess.run(["git", "clone", "-q", "-b", "main", FIXTURE / "rules.bundle", root], check=True)
    for name, value in (("user.name", "Lead"), ("user.email", "lead@corp.example")):
        subprocess.run(["git", "config", name, value], cwd=root, check=True)
    return SimpleNamespace(
        root=root, trust=root / "trust.json", dest=shutil.copytree(FIXTURE / "published", folder / "published")
    )


def restore_store(location):
    """Gives the store's seal, tokens, cookies and checkpoints, and what 0.1.0 showed of it (`cli` and `api`)."""
    kind = "postgresql" if "://" in location else "sqlite"
    if kind == "sqlite":
        shutil.copy(FIXTURE / "store.db", location)
    else:
        with psycopg.connect(location) as database:
            database.execute((FIXTURE / "store.sql").read_text())
    return SimpleNamespace(seal=FIXTURE / f"{kind}.seal.json", **json.loads((FIXTURE / f"{kind}.json").read_text()))


def differences(old, new, at=""):
    """Where `new` lacks or changes something of `old`. It may have more keys."""
    if isinstance(old, dict) and isinstance(new, dict):
        return [found for key in old for found in differences(old[key], new.get(key, "(absent)"), f"{at}/{key}")]
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return [found for pair in zip(old, new, strict=True) for found in differences(*pair, at)]
    return [] if old == new else [(at, old, new)]
