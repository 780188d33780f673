"""Past a limit comes a refusal, in a process whose memory and processor time are capped."""

import json
import subprocess
import sys
from datetime import date
from functools import reduce

import pytest

from rulesctl import limits
from rulesctl.engine.payloads import convert
from rulesctl.model.errors import PayloadError
from tests.server.support import serving, write_access
from tests.support import RULESCTL, rule

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's resource limits")


def capped(*command, seconds=20):
    cap = f'ulimit -d {700 * 1024} && ulimit -t {seconds} && exec "$@"'  # `preexec_fn` would fork this large process
    done = subprocess.run(["sh", "-c", cap, "sh", *command], capture_output=True, text=True, timeout=120)
    assert "Traceback" not in done.stderr and done.returncode >= 0, (done.returncode, done.stderr)
    return done


def endless(path):
    """Four gigabytes that take no room on the disk."""
    with path.open("wb") as stream:
        stream.write(b"{    ")
        stream.truncate(4096 * limits.MIB)


def test_files(repo):
    endless(repo.policies / "huge.yaml")
    repo.write("bomb.yaml", "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(30)))
    repo.write("deep.yaml", "- " * 10**6)
    repo.write("deep.json", '{"a":' * 10**6)
    repo.write("path.yaml", rule("a", check={"field": "input" + ".a" * 10**6, "equals": 1}))
    repo.write("pattern.yaml", rule("b", check={"field": "input", "matchesRegex": "a?" * 10**6}))
    repo.write("repeats.yaml", rule("c", check={"field": "input", "matchesRegex": "((a{1000}){1000}){1000}"}))
    done = capped(*RULESCTL, "lint", "--format", "json")
    codes = {each["file"].removeprefix("policies/"): each["code"] for each in json.loads(done.stdout)["findings"]}
    limited = dict.fromkeys(["huge.yaml", "bomb.yaml", "deep.yaml", "deep.json"], "limit")
    assert codes == limited | {"path.yaml": "path", "pattern.yaml": "pattern", "repeats.yaml": "pattern"}


PAYLOADS = """
import functools, rulesctl, rulesctl.testing
job = rulesctl.testing.load_unsigned().start_job()
tool = job.guard(lambda data: print("ran"), name="tool")
cycle = []
cycle.append(cycle)
for make in (
    lambda: cycle,
    lambda: functools.reduce(lambda inner, _: [inner], range(100_000), 1),
    lambda: "x" * 2**26,
    lambda: range(10**12),
    lambda: 10**100_000,
    lambda: b"\\xff",
    lambda: {("a", "b"): 1},
):
    try:
        tool(make())
    except rulesctl.PayloadError:
        print("refused")
texts = "[" * 10**7, '{"a":' * 10**6, "\\ud800" * 10**6, "\\u0301" * 10**6 + "\\u0316" * 10**6, "." * 2**22
for data in (*texts, float("nan"), {1: 2, None: 10**30}):
    print(job.before("tool", {"data": data}).outcome)
"""


def test_payloads(repo):
    anywhere = [{"field": "input", "contains": ["secret", "..."]}, {"field": "input.**.n", "greaterThan": 1}]
    repo.write("r.yaml", rule(check={"any": anywhere}, onViolation="reject"))
    outcomes = ["reject", "reject", "continue", "continue", "reject", "continue", "continue"]
    assert capped(sys.executable, "-c", PAYLOADS).stdout.split() == ["refused"] * 7 + outcomes


OVERSIZED = """
import collections, dataclasses, enum, functools, resource, sys, time, typing
import attrs, msgspec, pydantic, rulesctl, rulesctl.testing
from rulesctl.client import Client
from rulesctl.hosts.tool_output import ToolOutput, as_data, as_text

Data = dataclasses.make_dataclass("Data", ["a", "b"])
Model = pydantic.create_model("Model", a=(typing.Any, ...), b=(typing.Any, ...))
Struct, Attrs = msgspec.defstruct("Struct", ["a", "b"]), attrs.make_class("Attrs", ["a", "b"])
Row = collections.namedtuple("Row", "a b")
pairs = {
    "lists": lambda x: [x, x], "dicts": lambda x: {"a": x, "b": x}, "tuples": lambda x: (x, x),
    "uneven": lambda x: [x, [x]], "dataclasses": lambda x: Data(x, x), "models": lambda x: Model(a=x, b=x),
    "structs": lambda x: Struct(x, x), "attrs": lambda x: Attrs(x, x), "named tuples": lambda x: Row(x, x),
}
shapes = {name: functools.reduce(lambda x, _: pair(x), range(40), 1) for name, pair in pairs.items()}
text = "x" * 2**20
shapes |= {
    "rows": [{"id": n, "text": text} for n in range(10_000)],
    "keys": [{text: n} for n in range(10_000)],
    "bytes": [text.encode()] * 10_000,
    "binary": b"\\xff" * 2**26,
    "non-ASCII": ["\\U0001f600" * 2**20] * 9,
    "integers": [10**4000] * 10**6,
    "enums": [enum.Enum("Long", {"TEXT": text}).TEXT] * 10_000,
    "small rows": [{"note": "x" * 100}] * 10**6,
}
bundle = rulesctl.testing.load_unsigned()
job, remote = bundle.start_job(), Client(*sys.argv[1:]).start_job()
ways = {
    "evaluate": lambda x: bundle.evaluate("tool", x),
    "before": lambda x: job.before("tool", {"data": x}),
    "after": lambda x: job.after("tool", {}, x),
    "context": lambda x: job.before("tool", {}, context={"data": x}),
    "start": lambda x: bundle.start_job(context={"data": x}),
    "guard": job.guard(lambda data: print("ran"), name="tool"),
    "result": lambda x: job.guard(lambda: x, name="tool")(),
    "client": lambda x: remote.after("tool", {}, x),
    "as_data": as_data,
    "as_text": as_text,
}
cases = [(way, shape) for way in ways for shape in ("rows", "models")]
cases += [("evaluate", shape) for shape in shapes]
cases += [("as_data", shape) for shape in ("lists", "dataclasses", "keys", "bytes", "binary", "enums", "small rows")]
ways["blocks"] = lambda x: ToolOutput(x, lambda blocks, visit: list(map(visit, blocks)))
shapes["JSON texts"] = [str([1] * 300_000)] * 10_000
held = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
for way, shape in [*cases, ("blocks", "JSON texts")]:
    start = time.process_time()
    try:
        ways[way](shapes[shape])
    except rulesctl.PayloadError as error:
        assert "larger than 32 MiB" in str(error) and time.process_time() - start < 6, (way, shape)
    else:
        print(way, "took", shape)
print("grew by", (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - held) // 1024)
"""


def test_an_oversized_payload_of_any_shape_is_refused_without_being_written_out(repo, tmp_path):
    repo.write("r.yaml", rule())
    write_access(repo)
    repo.publish()
    with serving(repo, str(tmp_path / "served.db")) as served:
        *taken, grown = capped(
            sys.executable, "-c", OVERSIZED, served.url, served.token("any-agent"), seconds=60
        ).stdout.splitlines()
    assert not taken and int(grown.removeprefix("grew by ")) < 100


def test_a_payload_within_the_limit_may_share_its_parts():
    row = {"tags": ("a", "b"), "note": "é" * 100, "day": date(2027, 1, 1)}
    assert convert([row] * 10_000) == [{"tags": ["a", "b"], "note": "é" * 100, "day": "2027-01-01"}] * 10_000
    deep = reduce(lambda inner, _: [inner], range(limits.PAYLOAD_DEPTH - 1), row["day"])
    assert convert(["x" * limits.MIB, deep, deep])[2] == convert(deep)
    with pytest.raises(PayloadError, match="levels deep"):
        convert(["x" * limits.MIB, deep, [deep]])


@pytest.mark.parametrize("folder", ["channels", "bundles"])
def test_releases(repo, folder):
    repo.write("r.yaml", rule())
    repo.publish()
    endless(next((repo.dest / folder).glob("*.json")))
    done = capped(*RULESCTL, "verify", repo.dest, "--trust", repo.trust)
    assert done.returncode == 1 and "larger than" in done.stderr


def test_a_line_of_calls(repo):
    repo.write("r.yaml", rule())
    endless(repo.root / "calls.jsonl")
    done = capped(*RULESCTL, "eval", "calls.jsonl")
    assert done.returncode == 2 and "longer than" in done.stderr


NESTED = ("{} + 1", "1 + ({})", "-({})", "{}[0]", "{}.trim()", "math.abs({})", "input.b ? ({}) : 1")


def test_the_deepest_expressions_take_no_longer_than_their_length_needs(repo):
    """Whatever works on an operand twice would never end."""
    repo.write("base.yaml", rule("base"))
    repo.commit()
    for limit in (1, 2):
        deepest = [reduce(lambda inner, _: wrap.format(inner), range(55), "input.a") for wrap in NESTED]
        deepest.append("size([input.a]" + ".map(x, [x, x])" * 40 + ")")
        checks = [{"expr": f"double({text}) > {limit}"} for text in deepest]
        repo.write("deep.yaml", *(rule(f"r{at}", check=check) for at, check in enumerate(checks)))
        repo.commit()
    assert "r0" in capped(*RULESCTL, "diff", "HEAD~").stdout
    (repo.root / "step.json").write_text('{"tool": "t", "input": {"a": "x", "b": 1}}')
    assert '"stop"' in capped(*RULESCTL, "eval", "step.json", "--format", "json").stdout


MANY_ITEMS = """
import rulesctl.testing
job = rulesctl.testing.load_unsigned().start_job()
job.after("list", {}, ["early"])
job.after("list", {}, [f"k{n}" for n in range(1_000_000)])
for key in ("early", "k1", "k999999"):
    print(job.before("use", {"k": key}).fired)
"""


def test_a_memory_that_is_given_too_many_items(repo):
    memory = {"kind": "Memory", "tools": ["list"], "each": "output"}
    repo.write("m.yaml", memory | {"id": "keys"}, memory | {"id": "sizes", "key": "item", "value": "size(item)"})
    checks = {"a": "!(input.k in memory.keys)", "b": "memory.sizes[input.k] < 0"}
    repo.write("r.yaml", *(rule(id, "warning", {"expr": text}, tools=["use"]) for id, text in checks.items()))
    assert capped(sys.executable, "-c", MANY_ITEMS).stdout.splitlines() == ["['b']", "['b']", "['a', 'b']"]


SHARED_VALUE = """
import rulesctl.testing
job = rulesctl.testing.load_unsigned().start_job()
job.after("list", {}, {"ids": list(range(9000)), "rows": ["row" * 50] * 5000})
print(*(job.before("use", {"k": key}).outcome for key in (0, 8999)))
"""


def test_a_memory_whose_entries_share_a_large_value(repo):
    memory = {
        "kind": "Memory",
        "id": "m",
        "tools": ["list"],
        "each": "output.ids",
        "key": "item",
        "value": "output.rows",
    }
    repo.write("r.yaml", memory, rule(check={"expr": "'x' in memory.m[input.k]"}, tools=["use"]))
    assert capped(sys.executable, "-c", SHARED_VALUE).stdout.split() == ["continue", "stop"]


def test_a_memory_whose_value_is_long_work_for_each_item(repo):
    memory = {"kind": "Memory", "id": "m", "tools": ["list"], "each": "output.ids", "key": "item"}
    memory["value"] = "(output.ids + output.ids + output.ids + output.ids).sum()"
    repo.write("r.yaml", memory, rule(check={"expr": "memory.m[input.k] < 0"}, tools=["use"]))
    assert capped(sys.executable, "-c", SHARED_VALUE).stdout.split() == ["continue", "stop"]


@pytest.mark.parametrize("start", [b"[    ", b"[   \n"])
def test_a_file_to_import(repo, start):
    endless(log := repo.root / "log.json")
    with log.open("r+b") as stream:
        stream.write(start)
    assert "over 256 MiB" in capped(*RULESCTL, "import", "calls", log, "--from", "openai").stderr
