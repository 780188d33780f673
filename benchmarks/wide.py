"""Every other feature, at one size and at ten times that size.

python benchmarks/wide.py [--postgres URL] [--seed N] [--only PART ...]
"""

import argparse
import json
import random
import tempfile
from itertools import cycle, islice
from pathlib import Path

import mixed_edits
import workloads
from measure import RULESCTL, add_history, commit_and_publish, cost_of, isolate, seconds_for

from rulesctl.runtime.events import Checked
from rulesctl.runtime.store import open_store
from rulesctl.runtime.store.runs import Run
from rulesctl.testing import load_unsigned


def row(work, size, seconds, megabytes=None):
    time = f"{seconds * 1e6:,.0f} µs" if seconds < 0.002 else f"{seconds * 1e3:,.0f} ms"
    print(f"{work:<50}{size:>22}{time:>12}{f'{megabytes:,.0f} MB' if megabytes else '':>9}", flush=True)


def each(work, times):
    """The best of three rounds, for one call."""
    return min(seconds_for(lambda: [work() for _ in range(times)]) for _ in range(3)) / times


def bundle_of(folder, files):
    for name, rules in files.items():
        Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
        Path(folder, name).write_text(json.dumps([{"kind": "Rule", "name": rule["id"], **rule} for rule in rules]))
    return load_unsigned(folder)


def match(id, **check):
    return {"id": id, "severity": "mustPass", "onViolation": "reject", "check": {"type": "match", **check}}


def commands(scratch, options):
    calls = workloads.made_up_calls(options.seed)
    for rules, count, commits in ((1000, 10_000, 500), (10_000, 100_000, 5000)):
        repo, file = scratch / f"repo{rules}", scratch / f"calls{count}.jsonl"
        workloads.write_rules(workloads.on_fields(calls, rules, options.seed), repo / "policies")
        workloads.write_calls(({**call, "run": n // 6} for n, call in enumerate(islice(cycle(calls), count))), file)
        commit_and_publish(repo)
        add_history(repo, commits)
        signed = ("--bundle", scratch / "repo1000-published", "--trust", scratch / "repo1000" / "trust.json")
        for format_ in ("text", "json"):
            cost = cost_of(RULESCTL, "eval", file, *signed, "--format", format_)
            row(f"eval as {format_}, 1,000 rules", f"{count:,} calls", *cost)
        row("lint", f"{rules:,} rules", *cost_of(RULESCTL, "lint", cwd=repo))
        row(f"log, {rules:,} rules", f"{commits:,} commits", *cost_of(RULESCTL, "log", cwd=repo))
        changed = next(path for path in sorted(repo.rglob("*.yaml")) if "greaterThan\n" in path.read_text())
        changed.write_text(changed.read_text().replace("greaterThan\n", "lessThan\n", 1))
        row("diff of one rule", f"{rules:,} rules", *cost_of(RULESCTL, "diff", "HEAD", cwd=repo))
        row("diff --replay", f"{count:,} calls", *cost_of(RULESCTL, "diff", "HEAD", "--replay", file, cwd=repo))
        cases = [
            {"name": str(n), "tool": call["tool"], "input": call["input"], "expect": {"outcome": "continue"}}
            for n, call in enumerate(islice(cycle(calls), rules))
        ]
        (repo / "policies" / "tests.json").write_text(json.dumps({"kind": "Test", "cases": cases}))
        row("test", f"{rules:,} rules, cases", *cost_of(RULESCTL, "test", cwd=repo))


def expressions(scratch, options):
    """Twenty rules for each tool, each with one or two of the conditions that the directions' benchmark edits."""
    rng = random.Random(options.seed)
    for count in (100, 1000):
        (folder := scratch / f"mixed{count}" / "policies").mkdir(parents=True)
        for n in range(count):
            parts = [mixed_edits.drawn(rng, each) for each in rng.sample(mixed_edits.CONDITIONS, 2)]
            rule = match(f"r{n}", **(parts[0] if n % 2 else {"any": parts})) | {"tools": [f"t{n // 20}"]}
            (folder / f"r{n}.json").write_text(json.dumps({"kind": "Rule", "name": "r", **rule}))
        for name, template in mixed_edits.DEFINITIONS.items():
            (folder / f"{name}.json").write_text(json.dumps(mixed_edits.drawn(rng, template)))
        row("lint of mixed rules", f"{count:,} rules", *cost_of(RULESCTL, "lint", cwd=folder.parent))
        commit_and_publish(folder.parent)
        (folder / "values.limit.json").write_text(json.dumps({"kind": "Value", "id": "limit", "value": 77}))
        readers = sum("values.limit" in file.read_text() for file in folder.iterdir())
        cost = cost_of(RULESCTL, "diff", "HEAD", cwd=folder.parent)
        row(f"diff of a Value that {readers} read", f"{count:,} rules", *cost)


def guarantees(scratch, options):
    """Ten of them over one tool's rules. Each is kept by one rule, or needs the rule of every account."""
    rng = random.Random(options.seed)
    for count in (100, 1000):
        accounts = [f"{workloads.word(rng)}{n}" for n in range(count)]
        limits = [
            [{"field": "input.to", "equals": to}, {"field": "input.amount", "greaterThan": rng.randrange(900)}]
            for to in accounts
        ]
        rules = [
            match(f"r{n}", all=limit) | {"kind": "Rule", "name": "r", "tools": ["pay"]}
            for n, limit in enumerate(limits)
        ]
        for needs, covered in (("one rule", [[to] for to in accounts[:10]]), ("all rules", [accounts] * 10)):
            claims = [
                {"kind": "Guarantee", "id": f"g{n}", "name": "g", "tools": ["pay"], "atLeast": "reject"}
                | {
                    "if": {
                        "all": [
                            {"field": "input.to", "equals": some},
                            {"field": "input.amount", "greaterThan": 1000 + n},
                        ]
                    }
                }
                for n, some in enumerate(covered)
            ]
            (folder := scratch / f"{count} {needs}" / "policies").mkdir(parents=True)
            (folder / "rules.json").write_text(json.dumps(rules + claims))
            row(
                f"ten guarantees that need {needs}, test",
                f"{count:,} rules",
                *cost_of(RULESCTL, "test", cwd=folder.parent),
            )


def payloads(scratch, options):
    rng = random.Random(options.seed)
    words = [workloads.word(rng) for _ in range(200)]
    scans = [match(f"w{n}", field="output", contains=word) for n, word in enumerate(words)]
    scans += [match(f"p{n}", field="output", matchesRegex=rf"\b{word}_[A-Z0-9]{{20}}") for n, word in enumerate(words)]
    kinds = {
        "400 words and patterns": scans,
        "remove at any depth": [{"id": "f", "remove": ["output.**.dob"]}],
        "20 masks": [{"id": word, "mask": {"field": "output", "pattern": rf"{word}-\d{{4}}"}} for word in words[:20]],
    }
    for title, rules in kinds.items():
        evaluate = bundle_of(scratch / title, {"rules.json": rules}).evaluate
        for count, size in ((1000, "100 kB"), (10_000, "1 MB")):
            notes = [" ".join(workloads.word(rng, 2, 9) for _ in range(8)) for _ in range(count)]
            notes[-1] += f" {words[0]}-1234"
            rows = [{"id": n, "dob": "1990-01-01", "owner": {"note": note}} for n, note in enumerate(notes)]
            shapes = {"objects": rows, "JSON text": json.dumps(rows), "non-ASCII": " naïve 日本語 ".join(notes)}
            for shape, output in shapes.items():
                row(f"{title}, {shape}", size, each(lambda: evaluate("read", {}, output), 1))


def scopes(scratch, options):
    for count in (100, 1000):
        rules = [match(f"r{n}", field="input.amount", greaterThan=n + 10) for n in range(10 * count)]
        globbed = [{**rule, "tools": [f"team{n % count}_*"]} for n, rule in enumerate(rules)]
        evaluate, names = bundle_of(scratch / f"globs{count}", {"rules.json": globbed}).evaluate, cycle(range(count))
        for state in ("first", "later"):
            seconds = seconds_for(lambda: [evaluate(f"team{n}_pay", {"amount": 1}) for n in range(50)])
            row(f"a tool's {state} check, glob rules", f"{10 * count:,} rules", seconds / 50)
        files = {f"missions/m{n}/rules.json": rules[n::count] for n in range(count)}
        start = bundle_of(scratch / f"scopes{count}", files).start_job
        row("start_job, each in a new mission", f"{count:,} missions", each(lambda: start(f"m{next(names)}"), 30))


def jobs(scratch, options):
    cap = match("cap", total={"tool": "pay", "of": "input.amount", "same": ["user"]}, greaterThan=10**9)
    looked = match("looked", **{"not": {"earlier": {"tool": "read", "same": ["user"]}}}) | {"tools": ["pay"]}
    bundle = bundle_of(scratch / "jobs", {"rules.json": [cap | {"tools": ["pay"]}, looked]})
    for name, store in (("SQLite", scratch / "jobs.db"), ("PostgreSQL", options.postgres)):
        if store is None:
            continue
        row(f"start_job, {name}", "", each(lambda: bundle.start_job(store=store), 50))
        job, done = bundle.start_job(store=store), 0
        row(f"a checkpoint without facts, {name}", "", each(lambda: job.before("other", {}), 200))
        for steps in (10, 10_000):
            for user in range(done, done := steps):
                job.after("read", {"user": user}, "found")
            seconds = each(lambda: job.before("pay", {"user": 1, "amount": 5}), 50)
            row(f"a checkpoint with earlier and total, {name}", f"step {steps:,}", seconds)


def _tool_rule(tool, **check):
    return match(tool, **check) | {"tools": [tool]}


def _replayed(scratch, work, size, folder, lines):
    """`eval` of one run."""
    file = scratch / "run.jsonl"
    file.write_text("".join(json.dumps({"run": "r", **line}) + "\n" for line in lines))
    row(f"{work}, eval", size, *cost_of(RULESCTL, "eval", file, "--policies", folder))


def memories(scratch, options):
    rules = [
        {"kind": "Memory", "id": "orders", "tools": ["list"], "each": "output.orders", "key": "item.id"},
        _tool_rule("refund", expr="!(input.id in memory.orders) || input.amount > memory.orders[input.id].total"),
        _tool_rule("report", expr="memory.orders.exists(id, memory.orders[id].total < 0)"),
        _tool_rule("pay", field="input.id", notFrom=["memory.orders"]),
    ]
    bundle = bundle_of(folder := scratch / "memories", {"rules.json": rules})
    for count in (900, 9000):
        size, job = f"{count:,} entries", bundle.start_job(store=scratch / "memories.db")
        orders = [{"id": f"order-{n}", "total": n + 5, "note": "unread"} for n in range(count)]
        row("a Memory written at once, job", size, each(lambda: job.after("list", {}, {"orders": orders}), 1))
        row("one more entry, job", size, each(lambda: job.after("list", {}, {"orders": orders[:1]}), 20))
        row("a lookup, job", size, each(lambda: job.before("refund", {"id": "order-7", "amount": 1}), 20))
        row("a loop over all, job", size, each(lambda: job.before("report", {}), 1))
        for found, id in (("there", "order-7"), ("new", "other")):
            row(f"notFrom a Memory, value {found}, job", size, each(lambda: job.before("pay", {"id": id}), 2))
        calls = (
            call
            for order in orders
            for call in (
                {"tool": "list", "input": {}, "output": {"orders": [order]}},
                {"tool": "pay", "input": {"id": order["id"]}},
            )
        )
        _replayed(scratch, "writing and finding each entry", size, folder, calls)


def provenance(scratch, options):
    rng = random.Random(options.seed)
    rules = [
        _tool_rule("pay", field="input.to", notFrom=["conversation.user"]),
        _tool_rule("send", field="input.body", notFrom=["conversation.user"], **{"as": "link"}),
        _tool_rule("post", field="input.body", doesNotStartWith="https://corp.example/", **{"as": "link"}),
        _tool_rule("mail", field="input.to", notFrom=["context.known"], **{"as": "email"}),
    ]
    bundle = bundle_of(folder := scratch / "provenance", {"rules.json": rules})
    for count in (500, 5000):
        words = (" ".join(workloads.word(rng, 2, 9) for _ in range(25)) for _ in range(count))
        texts = [f"{text} account-{n} https://corp.example/{n}" for n, text in enumerate(words)]
        size, job = f"{count:,} messages", bundle.start_job(store=scratch / "provenance.db")
        for text in texts:
            job.message("user", text)
        steps = {
            "value in the last": ("pay", {"to": f"account-{count - 1}"}),
            "value in the first": ("pay", {"to": "account-0"}),
            "value in none": ("pay", {"to": "account-x"}),
            "link in the first": ("send", {"body": "See https://corp.example/0"}),
            "link in none": ("send", {"body": "See https://other.example/0"}),
        }
        for work, step in steps.items():
            row(f"notFrom messages, {work}, job", size, each(lambda: job.before(*step), 1))
        lines = [{"speaker": "user", "text": text} for text in texts]
        lines[9::10] = [{"tool": "pay", "input": {"to": f"account-{n - 1}"}} for n in range(9, count, 10)]
        _replayed(scratch, "notFrom messages, each value in the last", size, folder, lines)
        body, known = {"body": "\n".join(texts)}, {"known": [f"user{n}@corp.example" for n in range(count)]}
        row("as: link, evaluate", f"{count:,} links", each(lambda: bundle.evaluate("post", body), 1))
        row("as: link, job", f"{count:,} links", each(lambda: job.before("post", body), 1))
        row("as: link and notFrom messages, job", f"{count:,} of each", each(lambda: job.before("send", body), 1))
        to = {"to": known["known"][::5]}
        seconds = each(lambda: bundle.evaluate("mail", to, context=known), 1)
        row("notFrom a list, a fifth of it sought, evaluate", f"{count:,} addresses", seconds)


def shell(scratch, options):
    rng = random.Random(options.seed)
    rules = [
        _tool_rule("bash", field="input.command", matchesRegex="^rm ", **{"as": "command"}),
        _tool_rule("bash", expr="commands(input.command).exists(each, size(each.writes) > 0)") | {"id": "writes"},
    ]
    bundle = bundle_of(folder := scratch / "shell", {"rules.json": rules})
    job = bundle.start_job(store=scratch / "shell.db")

    def line(count):
        """A new one each time, since the last readings are kept."""
        words = (workloads.word(rng) for _ in range(count))
        return {"command": " && ".join(f"git log -n 3 --grep '{word}' | sudo grep -c {word}" for word in words)}

    for count in (1, 100, 1000):
        for through, check in (("evaluate", bundle.evaluate), ("job", job.before)):
            lines = iter([line(count) for _ in range(6)])
            row(f"a shell line, {through}", f"{count:,} pipelines", each(lambda: check("bash", next(lines)), 2))
    for count in (500, 5000):
        calls = ({"tool": "bash", "input": line(2)} for _ in range(count))
        _replayed(scratch, "shell lines", f"{count:,} calls", folder, calls)


def audit(scratch, options):
    store, runs = scratch / "audit.db", 0
    body = Checked("get_reservation_details", "before", "0" * 64)
    for count in (100_000, 1_000_000):
        with open_store(store).write(create=True) as connection:
            for number in range(runs, runs := count // 100):
                run = Run(connection, f"run-{number}", create=True)
                for _ in range(100):
                    run.record(body, outcome="continue")
        for command in ("list", "list --format json", "list --outcome stop", "list --run run-7", "verify"):
            row(
                f"audit {command}", f"{count:,} events", *cost_of(RULESCTL, "audit", *command.split(), "--store", store)
            )


def totals(scratch, options):
    total = {"tool": "pay", "of": "input.amount", "same": ["user"], "across": "workspace", "within": "24h"}
    bundle = bundle_of(scratch / "totals", {"rules.json": [match("cap", total=total, greaterThan=10**9)]})
    for name, store in (("SQLite", scratch / "totals.db"), ("PostgreSQL", options.postgres)):
        done = 0
        for count in (100, 1000) if store else ():
            for number in range(done, done := count):
                job = bundle.start_job(store=store)
                job.before("pay", {"user": [0, *range(10 * number, 10 * number + 10)], "amount": 5})
            seconds = each(lambda: job.before("pay", {"user": 0, "amount": 5}), 50)
            row(f"a checkpoint with a shared total, {name}", f"{count:,} jobs", seconds)


def logs(scratch, options):
    calls, store, runs = workloads.made_up_calls(options.seed), scratch / "logs.db", 0
    (scratch / "logs").mkdir()
    (scratch / "logs" / "policy.yaml").write_text(json.dumps({"kind": "Policy", "recordPayloads": True}))
    bundle = bundle_of(scratch / "logs", {"rules.json": [match("r", field="input.never", greaterThan=1)]})

    def messages(number):
        call = calls[number % len(calls)]
        function = {"name": call["tool"], "arguments": json.dumps(call["input"])}
        yield {"role": "assistant", "tool_calls": [{"id": f"c{number}", "type": "function", "function": function}]}
        yield {"role": "tool", "tool_call_id": f"c{number}", "content": json.dumps(call["output"])}

    for count in (2000, 20_000):
        for shape, length in (("short runs", 10), ("one run", count)):
            starts = range(0, count, length)
            chats = ([each for number in range(start, start + length) for each in messages(number)] for start in starts)
            (file := scratch / "chats.jsonl").write_text("\n".join(map(json.dumps, chats)))
            cost = cost_of(RULESCTL, "import", "calls", file, "--from", "openai")
            row(f"import calls, {shape}", f"{count:,} calls", *cost)
        for number in range(runs, runs := count // 100):
            job = bundle.start_job(store=store)
            for call in islice(cycle(calls), number, number + 100):
                job.before(call["tool"], call["input"])
                job.after(call["tool"], call["input"], call["output"])
        row("audit export", f"{count:,} calls", *cost_of(RULESCTL, "audit", "export", "--store", store))


if __name__ == "__main__":
    every = commands, expressions, guarantees, payloads, scopes, jobs, memories, provenance, shell, audit, totals, logs
    parts = {part.__name__: part for part in every}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--postgres", metavar="URL", help="an empty database")
    parser.add_argument("--seed", type=int, default=7)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    chosen = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        isolate(folder)
        for name in chosen.only:
            parts[name](Path(folder), chosen)
