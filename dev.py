#!/usr/bin/env python3
"""Sets up .venv from the lock file, then runs one task. It needs only Python 3.11+ and git.

python3 dev.py demo          reviews and publishes an airline's policy, and catches an agent that breaks it
python3 dev.py test [ARGS]   the tests; ARGS go to pytest
python3 dev.py check         ruff, mypy and import-linter
python3 dev.py schemas       rewrites the generated parts of schemas/
python3 dev.py bench [ARGS]  rulesctl beside its peers, in .venv/bench; ARGS go to benchmarks/run.py
"""

import hashlib
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
SCRIPTS = "Scripts" if os.name == "nt" else "bin"
ENVIRONMENTS = {
    "demo": (VENV, "-c", "requirements.lock", "-e", "."),
    "test": (VENV, "-r", "requirements.lock", "-e", "."),
    "check": (VENV, "-r", "requirements.lock", "-e", "."),
    "schemas": (VENV, "-r", "requirements.lock", "-e", "."),
    "bench": (VENV / "bench", "-r", "benchmarks/requirements.txt", "-e", "."),
}


def set_up(folder: Path, *requirements: str) -> None:
    """Installs into the environment once, and again when a requirements file changes."""
    files = ("requirements.lock", "pyproject.toml", "benchmarks/requirements.txt")
    pinned = repr(requirements).encode() + b"".join((ROOT / name).read_bytes() for name in files)
    stamp = folder / f"installed-{hashlib.sha256(pinned).hexdigest()[:16]}"
    if not stamp.exists():
        print(f"Setting up {folder.relative_to(ROOT)} ...", flush=True)
        if not (folder / SCRIPTS).exists():
            venv.create(folder, with_pip=True)
        install = [folder / SCRIPTS / "python", "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
        subprocess.run([*install, *requirements], cwd=ROOT, check=True)
        stamp.touch()


def run(*command: str, cwd: Path = ROOT) -> None:
    print(f"\n$ {shlex.join(command)}", flush=True)
    subprocess.run([shutil.which(command[0]) or command[0], *command[1:]], cwd=cwd, check=True)


def demo() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        repo = Path(scratch, "rules")
        shutil.copytree(ROOT / "policies", repo / "policies")
        for name in ("calls.jsonl", "airline_job.py"):
            shutil.copy(ROOT / "docs" / "examples" / name, repo)
        os.environ |= {"RULESCTL_HOME": str(Path(scratch, "state")), "GIT_CONFIG_GLOBAL": os.devnull}
        for role in ("AUTHOR", "COMMITTER"):
            os.environ |= {f"GIT_{role}_NAME": "Demo", f"GIT_{role}_EMAIL": "demo@corp.example"}
        print(f"Working on a copy of policies/ in {repo}")
        run("rulesctl", "lint", cwd=repo)
        run("rulesctl", "test", cwd=repo)
        run("git", "init", "-q", "-b", "main", cwd=repo)
        run("git", "add", "policies", cwd=repo)
        run("git", "commit", "-qm", "Add the airline rules", cwd=repo)
        rule = repo / "policies" / "missions" / "airline" / "large-certificates.yaml"
        rule.write_text(rule.read_text().replace("value: 100", "value: 150"))
        print(f"\n# Raised the limit in {rule.name} from 100 to 150.")
        run("rulesctl", "diff", "HEAD", "--replay", "calls.jsonl", "--mission", "airline", cwd=repo)
        run("git", "commit", "-qam", "Let agents grant up to 150", cwd=repo)
        run("rulesctl", "log", "large-certificates", cwd=repo)
        run("rulesctl", "keys", "generate", "--out", "../key.pem", "--note", "The first key", cwd=repo)
        run("rulesctl", "publish", "../published", "--key", "../key.pem", cwd=repo)
        run("rulesctl", "verify", "../published", "--trust", "trust.json", cwd=repo)
        bundle = ("--bundle", "../published", "--trust", "trust.json")
        run("rulesctl", "eval", "calls.jsonl", "--mission", "airline", *bundle, cwd=repo)
        run("python", "airline_job.py", "../published", "trust.json", "../jobs.db", cwd=repo)


def main(task: str = "", *arguments: str) -> None:
    if sys.version_info < (3, 11):  # noqa: UP036 - any Python may be asked to run this
        sys.exit("rulesctl needs Python 3.11 or later.")
    if task not in ENVIRONMENTS:
        sys.exit(__doc__)
    set_up(*ENVIRONMENTS[task])
    os.environ["PATH"] = f"{ENVIRONMENTS[task][0] / SCRIPTS}{os.pathsep}{os.environ['PATH']}"
    if task == "demo":
        demo()
    elif task == "test":
        run("python", "-m", "pytest", *(arguments or ("-q", "-n", "auto")))
    elif task == "schemas":
        run("python", "-m", "rulesctl.source.schema_writer")
    elif task == "bench":
        run("python", "benchmarks/run.py", *arguments)
    else:
        run("ruff", "check", ".")
        run("ruff", "format", "--check", ".")
        run("mypy", "--strict")
        run("lint-imports")


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except subprocess.CalledProcessError as failure:
        sys.exit(failure.returncode)
