"""Scratch repositories, and timing whole commands."""

import compileall
import os
import re
import subprocess
import sys
import time
from pathlib import Path
from statistics import median
from typing import NamedTuple

BIN = Path(sys.executable).parent
RULESCTL = str(BIN / "rulesctl")


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def peak_megabytes(process="self"):
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process}/status").read_text())[1]) / 1024


def run(*command, cwd=None, input=None):
    return subprocess.run(list(map(str, command)), cwd=cwd, input=input, check=True, stdout=subprocess.PIPE).stdout


# A child's peak memory starts from its parent's, so commands are started by this small process.
_LAUNCHER = """
import os, sys, time
began = time.perf_counter()
silence = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
child = os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ, file_actions=silence)
_, status, usage = os.wait4(child, 0)
print(time.perf_counter() - began, usage.ru_maxrss / 1024)
sys.exit(os.waitstatus_to_exitcode(status))
"""


def cost_of(*command, cwd=None):
    return Cost(*map(float, run(sys.executable, "-S", "-c", _LAUNCHER, *command, cwd=cwd).split()))


def side_by_side(commands, cwd=None, rounds=5):
    """The median cost of each command, run in turn. One that takes over 10 s runs once."""
    costs = {name: [] for name in commands}
    for _ in range(rounds):
        for name, command in commands.items():
            if not costs[name] or costs[name][0].seconds < 10:
                costs[name].append(cost_of(*command, cwd=cwd))
    return {name: Cost(*map(median, zip(*each, strict=True))) for name, each in costs.items()}


def seconds_for(work):
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def isolate(scratch):
    os.environ |= {"RULESCTL_HOME": str(Path(scratch, "state")), "GIT_CONFIG_GLOBAL": os.devnull}
    os.environ.pop("RULESCTL_STORE", None)
    compileall.compile_dir(Path(__file__).parent.parent / "rulesctl", quiet=1)  # as an installation does
    for role in ("AUTHOR", "COMMITTER"):
        os.environ |= {f"GIT_{role}_NAME": "Bench", f"GIT_{role}_EMAIL": "bench@corp.example"}


def commit_and_publish(repo):
    """The key goes to REPO.pem and the release to REPO-published."""
    run("git", "-c", "init.defaultBranch=main", "init", "-q", cwd=repo)
    subprocess.run([RULESCTL, "keys", "generate", "--out", f"{repo}.pem"], cwd=repo, check=True, capture_output=True)
    run("git", "add", "-A", cwd=repo)
    run("git", "-c", "gc.auto=0", "commit", "-qm", "Add the rules", cwd=repo)
    run(RULESCTL, "publish", f"{repo}-published", "--key", f"{repo}.pem", cwd=repo)


def add_history(repo, commits):
    """Each commit rewords one rule's name."""
    files, stream = sorted(Path(repo, "policies").rglob("*.yaml")), []
    for number in range(commits):
        path = files[number * 7919 % len(files)]
        text = path.read_bytes().replace(b"\nname: ", b"\nname: Reworded %d " % number, 1)
        stream.append(
            b"commit refs/heads/main\ncommitter Bench <bench@corp.example> %d +0000\n" % (1_800_000_000 + number)
        )
        stream.append(b"data 6\nReword\n" + (b"from refs/heads/main^0\n" if number == 0 else b""))
        stream.append(b"M 644 inline %b\ndata %d\n%b\n" % (bytes(path.relative_to(repo)), len(text), text))
    run("git", "fast-import", "--quiet", cwd=repo, input=b"".join(stream))
    run("git", "reset", "-q", "--hard", cwd=repo)
    run("git", "repack", "-adfq", cwd=repo)  # as a clone would be
