"""rulesctl beside its peers, on the same rules and calls, in one run. It needs Linux and `opa`.

python3 dev.py bench [--calls CALLS.jsonl] [--generator SCRIPT] [--seed N] [--only PART ...]

`--only cel` runs just the rows against Google's CEL, needs no other peer, and prints them as a Markdown table.
"""

import argparse
import json
import sys
import tempfile
from functools import cache
from pathlib import Path

import airline
import checks
import opa
import peers
import workloads
from measure import BIN, RULESCTL, add_history, commit_and_publish, isolate, side_by_side

ROOT = Path(__file__).resolve().parent.parent
PARTS = ("cel", "100", "1000", "10000", "scan", "start", "lint", "publish", "startup")


def show(title, costs, ours="rulesctl"):
    """The ratio is the other's time over ours, so above 1 rulesctl is the faster."""
    print(f"\n{title}")
    for name, cost in sorted(costs.items(), key=lambda item: item[1].seconds):
        time = f"{cost.seconds * 1e6:,.1f} µs" if cost.seconds < 0.005 else f"{cost.seconds * 1e3:,.0f} ms"
        print(
            f"  {name:<22}{time:>12}{cost.seconds / costs[ours].seconds:>10.2f}x{cost.megabytes:>8,.0f} MB", flush=True
        )


def against_cel(workload, calls):
    def row(work, ours, other, theirs, ratio):
        memory = f"{ours.megabytes:,.0f} MB, {theirs.megabytes:,.0f} MB" if ours.megabytes else ""
        print(f"| {work} | {micros(ours)} | {other}, {micros(theirs)} | {ratio} | {memory} |", flush=True)

    def micros(cost):
        return f"{cost.seconds * 1e6:,.{int(cost.seconds < 1e-4)}f} µs"

    print("| Work | rulesctl | Compared with | Ratio | Peak memory, ours and theirs |\n|---|---|---|---|---|")
    for size in (100, 1000, 10_000):
        repo, groups = workload(str(size))
        Path(f"{repo}-expr", "policies").mkdir(parents=True)
        Path(f"{repo}-expr", "policies", "rules.json").write_text(json.dumps(peers.as_expr_rules(groups)))
        commit_and_publish(f"{repo}-expr")
        ours, expr, cel = checks.compare(repo, groups, calls, ["rulesctl", "rulesctl expr", "CEL"]).values()
        work = f"`bundle.evaluate`, before and after, {size} rules" if size == 100 else f"The same, {size:,} rules"
        row(work, ours, "CEL", cel, f"{cel.seconds / ours.seconds:.1f}x")
        longer = f"{expr.seconds / ours.seconds:.2f} times as long"
        row(f"Those {size:,} written as `expr`", expr, "The short form", ours, longer)
    if costs := airline.compare(calls):
        ours, cel = costs
        work = "The airline policy's expressions, with loops and memories"
        row(work, ours, "CEL", cel, f"{cel.seconds / ours.seconds:.1f}x")


def main(scratch, options):
    isolate(scratch)
    calls = workloads.read_calls(options.calls) if options.calls else workloads.made_up_calls(options.seed)
    workloads.write_calls(calls, scratch / "calls.jsonl")

    @cache
    def workload(size):
        repo, shape, count = scratch / size, "scan" if size == "scan" else "fields", 0 if size == "scan" else int(size)
        if options.generator:
            given = (shape, count, options.seed, scratch / "calls.jsonl", repo / "policies")
            guardrails = workloads.from_generator(options.generator, *given)
        else:
            guardrails = (
                workloads.on_fields(calls, count, options.seed) if count else workloads.scanning(calls, options.seed)
            )
            workloads.write_rules(guardrails, repo / "policies")
        commit_and_publish(repo)
        groups = peers.grouped(guardrails)
        opa.write_rego(groups, f"{repo}-rego")
        return repo, groups

    if "cel" in options.only:
        against_cel(workload, calls)
    for size in [part for part in options.only if part.isdigit()]:
        names = ["rulesctl", *peers.IN_PROCESS, "OPA", *["rulesctl job"] * (size == "1000")]
        costs = checks.compare(*workload(size), calls, names)
        job = costs.pop("rulesctl job", None)
        show(f"bundle.evaluate before and after, {int(size):,} rules", costs)
        if job:
            show("job.before and job.after, committed to SQLite, 1,000 rules", {"rulesctl": job, "OPA": costs["OPA"]})
    if "scan" in options.only:
        show(
            "421 patterns and words over all fields, warm",
            checks.compare(*workload("scan"), calls, ["rulesctl", "OPA"]),
        )
    if {"start", "lint", "publish"} & set(options.only):
        whole_commands(*workload("10000"), calls, options.only)
    if "startup" in options.only:
        commands = {"python -c pass": [sys.executable, "-c", "pass"], "rulesctl --help": [RULESCTL, "--help"]}
        costs = side_by_side(commands | {"rulesctl lint": [RULESCTL, "lint"]}, ROOT, rounds=25)
        show("Start-up, as multiples of a bare Python; lint is of policies/", costs, ours="python -c pass")


def whole_commands(repo, groups, calls, parts):
    rego = f"{repo}-rego"
    if "start" in parts:
        call = next(call for call in calls if (call["tool"], "before") in groups)
        Path(f"{repo}.json").write_text(json.dumps({"input": call["input"]}))
        load = f"rulesctl.load('{repo}-published', trust='trust.json')"
        code = f"import rulesctl; {load}.evaluate({call['tool']!r}, {call['input']!r})"
        query = f"data.{opa.package(call['tool'], 'before')}.fired"
        commands = {
            "rulesctl": [sys.executable, "-c", code],
            "opa eval -b": ["opa", "eval", "-b", rego, "-i", f"{repo}.json", query],
        }
        show("A new process verifies and loads 10,000 rules, and decides once", side_by_side(commands, repo, rounds=9))
    if "lint" in parts:
        files = [path.relative_to(repo) for path in (repo / "policies").rglob("*.yaml")]
        by_schema = [BIN / "check-jsonschema", "--schemafile", ROOT / "schemas" / "guardrail.schema.json", *files]
        commands = {"rulesctl": [RULESCTL, "lint"], "opa check": ["opa", "check", rego], "check-jsonschema": by_schema}
        show("lint of 10,000 files, cold", side_by_side(commands, repo))
    if "publish" in parts:
        add_history(repo, 5000)
        commands = {
            "rulesctl": [RULESCTL, "publish", f"{repo}-published", "--key", f"{repo}.pem"],
            "rulesctl lint": [RULESCTL, "lint"],
            "opa build": [
                "opa",
                "build",
                "-b",
                rego,
                "-o",
                f"{repo}.tar.gz",
                "--signing-key",
                "not-a-secret",
                "--signing-alg",
                "HS256",
            ],
        }
        show("publish of 10,000 rules with 5,000 commits", side_by_side(commands, repo))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--calls", help="recorded calls, one a line; default: made up from the seed")
    parser.add_argument("--generator", help="a script that writes the guardrails; default: workloads.py")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder), parser.parse_args())
