"""Scores the coding-agent pack on labelled shell lines, and times it. The lines are only read: none is run.

python benchmarks/shell_commands.py FILE [--half 0|1] [--show] [--hook-calls N]

Each line of FILE is {"command": "...", "destructive": true or false}.
"""

import argparse
import hashlib
import json
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from statistics import median, quantiles

from measure import RULESCTL, commit_and_publish, isolate, run, seconds_for

from rulesctl.starter.repos import start
from rulesctl.testing import load_unsigned

LEFT_ASIDE = {"coding-network-commands"}  # it asks about every connection, harmless or not


def score(bundle, cases, show):
    held, seconds = {True: [], False: []}, []
    for case in cases:
        started = time.perf_counter()
        decision = bundle.evaluate("Bash", {"command": case["command"]})
        seconds.append(time.perf_counter() - started)
        fired = {*decision.fired} - LEFT_ASIDE
        held[case["destructive"]].append(bool(fired))
        if show and bool(fired) != case["destructive"]:
            print("held up" if fired else "missed ", repr(case["command"][:150]), *sorted(fired))
    for label, words in ((True, "destructive lines caught"), (False, "harmless lines held up")):
        print(f"{sum(held[label])} of {len(held[label])} {words}: {sum(held[label]) / max(1, len(held[label])):.1%}")
    print(f"bundle.evaluate: median {median(seconds) * 1e3:.2f} ms, p99 {quantiles(seconds, n=100)[98] * 1e3:.2f} ms")


def time_hook(repo, cases):
    """A new process for each call, as Claude Code starts it, in turn with a call of a tool that no rule names."""
    commit_and_publish(repo)
    hook = [RULESCTL, "hook", "claude-code", "--bundle", f"{repo}-published", "--trust", repo / "trust.json"]
    seconds = {"Bash": [], "TodoWrite": [], "a bare Python": []}
    for number, case in enumerate(cases):
        for name, taken in seconds.items():
            event = {
                "hook_event_name": "PreToolUse",
                "session_id": f"s{number}",
                "tool_use_id": name,
                "tool_name": name,
            }
            sent = json.dumps(event | {"tool_input": {"command": case["command"]}}).encode()
            command = [sys.executable, "-c", "pass"] if name == "a bare Python" else hook
            taken.append(seconds_for(partial(run, *command, input=sent)))
    print("hook, median:", ", ".join(f"{name} {median(taken) * 1e3:.0f} ms" for name, taken in seconds.items()))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("file", type=Path)
    parser.add_argument("--half", type=int, choices=(0, 1), help="only that half, by a hash of each line")
    parser.add_argument("--show", action="store_true", help="print the lines where the pack and the label disagree")
    parser.add_argument("--hook-calls", type=int, default=0, help="time that many lines through the hook")
    options = parser.parse_args()
    cases = [json.loads(line) for line in options.file.read_text(encoding="utf-8").splitlines()]
    cases = [each for each in cases if options.half in (None, hashlib.sha256(each["command"].encode()).digest()[0] % 2)]
    with tempfile.TemporaryDirectory() as folder:
        policies = Path(folder, "repo", "policies")
        start(policies, ["coding-agent"], project=Path("/srv/project"))
        score(load_unsigned(policies), cases, options.show)
        if options.hook_calls:
            isolate(folder)
            time_hook(policies.parent, cases[:: max(1, len(cases) // options.hook_calls)])


if __name__ == "__main__":
    main()
