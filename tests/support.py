"""Real repositories, the command line, and short ways to write rules."""

import json
import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
from contextlib import chdir, suppress
from pathlib import Path

import pytest
from click.testing import CliRunner

import rulesctl
from rulesctl.cli import main
from rulesctl.engine.checker import Checker
from rulesctl.model.definitions import Memory, Value
from rulesctl.model.linking import Linker
from rulesctl.source.files import read_file

ROOT = Path(__file__).resolve().parent.parent
RULESCTL = [sys.executable, "-m", "rulesctl"]  # for a process of its own
GIT_CONFIG = "[user]\nname = Author\nemail = author@corp.example\n[maintenance]\nauto = false\n"


def shared(path):
    """A file of the optional data folder beside the checkout."""
    found = ROOT.parent / "shared" / path
    if not found.exists():
        pytest.skip(f"needs ../shared/{path}")
    return found


def program(name, path=None):
    """An installed program. CI installs them all, so there a missing one is a failure."""
    found = shutil.which(name, path=path)
    if found is None:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"needs {name}")
    return found


def trials(usual):
    """How many generated cases to try. TEST_EFFORT=20 tries twenty times as many."""
    return usual * int(os.environ.get("TEST_EFFORT", "1"))


def cli(*arguments, input=None, status=None):
    """Runs a command in this process. A traceback fails the test, as does a status other than the one given."""
    result = CliRunner().invoke(main, [str(each) for each in arguments], input=input, catch_exceptions=False)
    assert status is None or result.exit_code == status, result.output
    return result


def cli_json(*arguments, **options):
    return json.loads(cli(*arguments, "--format", "json", **options).stdout)


def cli_lines(*arguments, **options):
    return [json.loads(line) for line in cli(*arguments, "--format", "json", **options).stdout.splitlines()]


class Repo:
    def __init__(self, root):
        self.root, self.policies, self.trust = root, root / "policies", root / "trust.json"
        self.key, self.dest = root.parent / f"{root.name}.pem", root.parent / f"{root.name}-published"
        self.policies.mkdir(parents=True)
        # The least that git takes for a repository. Thousands are made, and `git init` is a process and many files.
        for folder in (".git/objects", ".git/refs"):
            (root / folder).mkdir(parents=True)
        (root / ".git/HEAD").write_text("ref: refs/heads/main\n")
        (root / ".git/config").write_text(GIT_CONFIG)

    def git(self, *arguments):
        done = subprocess.run(["git", *map(str, arguments)], cwd=self.root, check=True, capture_output=True, text=True)
        return done.stdout.strip()

    def write(self, path, *content):
        """Writes text or bytes as given, and anything else as documents, under policies/."""
        target = self.policies / path
        target.parent.mkdir(parents=True, exist_ok=True)
        text = content[0] if isinstance(content[0], str | bytes) else as_yaml(*content)
        target.write_bytes(text.encode() if isinstance(text, str) else text)
        return target

    def copy_example(self):
        shutil.copytree(ROOT / "policies", self.policies, dirs_exist_ok=True)

    def commit(self, subject="Change the rules"):
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", subject)
        return self.git("rev-parse", "HEAD")

    def publish(self, subject="Change the rules"):
        """Commits, publishes to `dest` and loads, making a key the first time."""
        with chdir(self.root):
            if not self.key.exists():
                cli("keys", "generate", "--out", self.key, status=0)
            self.commit(subject)
            cli("publish", self.dest, "--key", self.key, status=0)
        return rulesctl.load(self.dest, trust=self.trust)


def as_yaml(*documents):
    return "\n---\n".join(json.dumps(each, indent=2, ensure_ascii=False) for each in documents) + "\n"


def rule(id="r", severity="mustPass", check=None, **keys):
    """A `kind: Rule`. A check without a `type` is a match; `remove` or `mask` makes it a filter."""
    document = {"kind": "Rule", "id": id, "name": f"Rule {id}"}
    if "remove" not in keys and "mask" not in keys:
        document["severity"] = severity
        check = check or {"field": "input.amount", "greaterThan": 100}
    return document | ({"check": {"type": "match", **check}} if check else {}) | keys


def judged(id="j", severity="mustPass", when="before", **keys):
    check = {"type": "condition", "question": "Does this step reveal a secret?"} | keys.pop("check", {})
    return rule(id, severity, check, when=when, **keys)


def field_rule(path="amount", operator="greaterThan", value=100, source="input"):
    """One entry of a guardrail's `rules`. Without a path it selects all fields."""
    kind = "boolean" if isinstance(value, bool) else "word" if isinstance(value, str) else "number"
    fields = {"$selectorType": "specific", "fields": [{"path": path, "source": source}]}
    selector = fields if path else {"$selectorType": "all"}
    return {"$ruleType": kind, "fieldSelector": selector, "operator": operator, "value": value}


def guardrail(id="g", rules=None, action=None, tool="pay", **keys):
    return {
        "$guardrailType": "custom",
        "id": id,
        "name": f"Guardrail {id}",
        "selector": {"scopes": ["Tool"], "matchNames": [tool]},
        "rules": rules or [field_rule()],
        "action": action or {"$actionType": "block", "reason": "Blocked."},
    } | keys


def model_rules(*documents):
    """The documents as linked model rules, without touching the disk."""
    file = read_file("rules.json", json.dumps(documents).encode())
    assert file.sound, (file.problems, [each.problems or each.valid for each in file.documents])
    contents = [document.content for document in file.documents]
    linker = Linker(*([each for each in contents if isinstance(each, kind)] for kind in (Value, Memory)))
    return [linker.link(document.rule) for document in file.documents if document.rule]


def checker(*documents):
    return Checker(model_rules(*documents))


def doc_blocks(page, language):
    """The fenced blocks of one language in a page, named from the repository's root."""
    return re.findall(
        rf"^```{language}\n(.*?)^```$", (ROOT / page).read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL
    )


def end_residents():
    """For a test's end. Without the hooks' folder a resident process ends, even one that is still starting."""
    home = Path(os.environ["RULESCTL_HOME"])
    with suppress(FileNotFoundError):
        (home / "hooks").rename(tempfile.mkdtemp(dir=home))


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]
