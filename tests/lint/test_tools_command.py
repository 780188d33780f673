import json
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rulesctl.source.reader import ParsedFile
from rulesctl.source.writer import as_yaml
from tests.lint.support import fields, findings_in, saved, verdicts
from tests.support import ROOT, RULESCTL, cli, cli_json, doc_blocks, rule, shared

pytestmark = pytest.mark.usefixtures("repo")
SERVER = Path(__file__).with_name("tool_server.py")


def inferred(*calls):
    return cli_json("tools", "infer", saved("\n".join(map(json.dumps, calls))), status=0)["tools"]


def output_schema(*outputs):
    return inferred(*({"tool": "t", "input": {}, "output": each} for each in outputs))[0]["outputSchema"]


def test_the_documented_commands(repo):
    shutil.copy(ROOT / "docs/examples/calls.jsonl", repo.root)
    shutil.copy(SERVER, repo.root / "server.py")
    for block in doc_blocks("docs/tools.md", "sh"):
        cli(*[sys.executable if word == "python" else word for word in shlex.split(block)[1:]], status=0)
    checks = [
        {"field": "input.cards[*].numbr", "startsWith": "4"},
        {"field": "input.currency", "equals": "eur"},
        {"field": "output.card.number", "greaterThan": 1},
        {"field": "output.total", "greaterThan": 1},
    ]
    repo.write("pay.yaml", *(rule(f"r{at}", tools=["pay"], check=check) for at, check in enumerate(checks)))
    repo.write("certificates.yaml", rule(tools=["send_certificate"], check={"field": "input.ammount", "equals": 1}))
    assert [each["message"] for each in cli_json("lint", status=1)["findings"]] == [
        "`input.ammount` is not a field of `send_certificate`; did you mean `amount`?",
        "`input.cards[*].numbr` is not a field of `pay`; did you mean `number`?",
        "`input.currency` of `pay` is never `eur`; did you mean `EUR`?",
        "`output.card.number` of `pay` holds text, and this needs a number.",
    ]


def test_the_documented_document():
    [text] = doc_blocks("docs/tools.md", "yaml")
    assert findings_in({"tools.yaml": text, "rule.yaml": [rule(tools=["send_certificate"])]}) == []


@pytest.mark.parametrize(
    ("outputs", "expected"),
    [
        ([{"a": 1}, {"b": "x", "a": None}], fields(a={"type": ["number", "null"]}, b="string")),
        (['{"a": true}', "Error: no such order"], fields(a="boolean") | {"type": ["object", "string"]}),
        ([{"a": '{"b": 1}'}], fields(a=fields(b="number") | {"type": ["object", "string"]})),
        ([[], [[1.5]]], {"type": "array", "items": {"type": "array", "items": {"type": "number"}}}),
        ([{"a": None, "b": []}], fields(a={}, b="array")),
        (["250"], {"type": ["string", "number"]}),
        (['{"cut": "sho'], {"type": "string"}),
    ],
)
def test_shapes(outputs, expected):
    assert output_schema(*outputs) == expected


@pytest.mark.parametrize(
    "outputs",
    [
        [{"card_4421486": 1, "2026-03-01": 2, "lead@corp.example": 3, "/home/lead": 4}],
        [{"ab12cd34-ab1c-4d0e-9d0b-6f1d7a4e2b11": 1}],
        [{f"customer {letter}": 1} for letter in "abcdefghijklmnop"],
        [{f"A{letter}": 1 for letter in "ABCDEFGHIJKLMNOP"}],
        [{f"k{number}": 1 for number in range(500)}],
    ],
)
def test_keys_that_are_data_stay_out(outputs):
    assert output_schema(*outputs) == {"type": "object", "additionalProperties": {"type": "number"}}


def test_deep_payloads_give_a_document_that_loads():
    deep = json.loads('{"a":' * 200 + "1" + "}" * 200)
    document = {"kind": "Tools", "tools": inferred({"tool": "t", "input": deep})}
    assert verdicts(document, rule(check={"field": "input" + ".a" * 200, "equals": 1})) == []


@pytest.mark.parametrize(
    ("text", "said"), [("", "holds no call"), ("{", "line 1"), ('{"tool": " ", "input": 1}', "Line 1: A tool's name")]
)
def test_bad_calls(text, said):
    assert said in cli("tools", "infer", saved(text), status=2).stderr


def test_only_a_tools_document_is_replaced(repo):
    calls, kept = ROOT / "docs/examples/calls.jsonl", repo.write("rule.yaml", rule())
    assert "other than a Tools" in cli("tools", "infer", calls, "--out", kept, status=2).stderr
    for _ in range(2):
        cli("tools", "infer", calls, "--out", "policies/tools.json", status=0)
    assert cli("lint", status=0).stdout == "1 rule in 2 files: no problems.\n"


def test_the_example_rules_fit_the_real_calls(repo):
    repo.copy_example()
    cli("tools", "infer", shared("data/airline-calls.jsonl"), "--out", "policies/missions/airline/tools.yaml", status=0)
    assert not any(
        map(
            str.isdigit,
            (repo.policies / "missions/airline/tools.yaml").read_text().replace("address1", "").replace("address2", ""),
        )
    )
    assert [each for each in cli_json("lint")["findings"] if "reply_to_user" not in each["message"]] == []


def test_every_page_is_read_and_stray_lines_are_quiet(monkeypatch):
    monkeypatch.setenv("TOOL_PREFIX", "t")
    command = [*RULESCTL, "tools", "import", "--format", "json", "--", sys.executable, SERVER, "pages"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert ([tool["name"] for tool in json.loads(done.stdout)["tools"]], done.stderr) == (["t0", "t1", "t2"], "")


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["./no-such-server"], "could not be started"),
        ([sys.executable, "-c", "import sys; sys.exit('No token' + ' is set')"], "No token is set"),
        (["--timeout", "0.3", sys.executable, "-c", "import sys; sys.stdin.read()"], "within 0.3 s"),
        ([sys.executable, SERVER, "endless"], "its pages repeat"),
    ],
)
def test_a_server_that_fails(monkeypatch, arguments, said):
    monkeypatch.setenv("TOOL_PREFIX", "t")
    assert said in cli("tools", "import", *arguments, status=2).stderr


def test_the_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "mcp", None)
    assert "`mcp` extra" in cli("tools", "import", "server", status=2).stderr


TRAPS = [
    "no",
    "1e3",
    "0o17",
    "+.5",
    "1.",
    "012",
    "~",
    "<<",
    "=",
    "2026-03-01",
    "a: b",
    " a",
    "a\n",
    "\x85",
    "\ufeff",
    "\b",
]
TEXTS = st.sampled_from(TRAPS) | st.text(max_size=8) | st.text("01.e+-xo_:", max_size=5)
SCALARS = TEXTS | st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False)


@given(st.recursive(SCALARS, lambda inner: st.lists(inner) | st.dictionaries(TEXTS, inner), max_leaves=12))
def test_written_yaml_reads_back_the_same(value):
    written = {"value": value, "traps": TRAPS, "keys": dict.fromkeys(TRAPS)}
    assert json.dumps(ParsedFile("a.yaml", as_yaml(written).encode()).documents) == json.dumps([written])
