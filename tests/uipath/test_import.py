import json
import shlex
import shutil

import pytest

from tests.lint.support import saved
from tests.support import ROOT, cli, cli_json, cli_lines, doc_blocks, field_rule, guardrail

AGENT = ROOT / "docs/examples/agent.json"


def imported(*guardrails, options=(), status=0):
    return cli_json("import", "uipath", saved(json.dumps({"guardrails": guardrails})), *options, status=status)


def test_the_documented_commands(repo):
    shutil.copy(AGENT, repo.root)
    bring, send = (shlex.split(block.split(">")[0])[1:] for block in doc_blocks("docs/uipath.md", "sh"))
    assert [cli(*bring, status=0).stdout] == doc_blocks("docs/uipath.md", "text")
    cli("lint", "--strict", status=0)
    [line] = cli_lines("eval", saved('{"tool": "Issue_Refund", "input": {"amount": 300}}'), "--mission", "refunds")
    assert line["before"]["outcome"] == "pause"
    usual = AGENT.read_text(encoding="utf-8")
    for word in ("Custom", "Input", "GreaterThan", "Escalate"):
        usual = usual.replace(f'"{word}"', f'"{word[0].lower()}{word[1:]}"')
    assert json.loads(cli(*send, status=0).stdout) == {"guardrails": json.loads(usual)["guardrails"]}


def test_what_cannot_be_taken_is_named_and_the_rest_is_written(repo):
    report = imported(
        {"$guardrailType": "builtInValidator", "id": "pii", "name": "PII"},
        guardrail("ahead", [field_rule("a", "matchesRegex", "a(?=b)")]),
        guardrail("agent", selector={"scopes": ["Agent"], "matchNames": ["a"]}),
        guardrail("good"),
        guardrail("good", tool="other"),
        guardrail("extra", colour="red"),
        None,
        status=1,
    )
    reasons = ["built-in", "look-ahead", "tool calls only", "same id", "`colour`", "no `$guardrailType`"]
    assert [each["id"] for each in report["refused"]] == ["pii", "ahead", "agent", "good", "extra", ""]
    assert all(reason in each["reason"] for reason, each in zip(reasons, report["refused"], strict=True))
    assert cli("lint", status=0).stdout == "1 rule in 1 file: no problems.\n"


def test_names_make_safe_files_that_do_not_collide(repo):
    kept = repo.write("guardrails/same.yaml", guardrail("old"))
    before, names = kept.read_bytes(), ["Same", "SAME", "../../etc/x", "Crème brûlée", "退款 限额", "x" * 400]
    report = imported(*(guardrail(f"g{at}", name=name) for at, name in enumerate(names)))
    stems = ["same-2", "same-3", "etc-x", "creme-brulee", "g4", "x" * 60]
    assert [each["file"] for each in report["imported"]] == [f"policies/guardrails/{stem}.yaml" for stem in stems]
    assert kept.read_bytes() == before
    assert "folder's name" in cli("import", "uipath", AGENT, "--mission", "../x", status=2).stderr


def test_importing_again(repo):
    file = repo.root / imported(guardrail())["imported"][0]["file"]
    file.write_text(edited := file.read_text() + "status: shadow  # on trial\n")
    assert imported(guardrail())["imported"][0]["changed"] is False
    assert "--replace" in imported(guardrail(tool="refund"), status=1)["refused"][0]["reason"]
    assert "the workspace" in imported(guardrail(), options=["--mission", "m"], status=1)["refused"][0]["reason"]
    assert file.read_text() == edited
    imported(guardrail(tool="refund"), options=["--replace"])
    assert "[refund]" in file.read_text() and "status: shadow" in file.read_text()


def test_a_file_with_other_rules_is_never_replaced(repo):
    repo.write("both.yaml", guardrail(), guardrail("other", tool="fax"))
    assert "both.yaml" in imported(guardrail(tool="refund"), options=["--replace"], status=1)["refused"][0]["reason"]


def test_an_agent_with_no_guardrails_has_nothing_to_import(repo):
    assert "nothing to import" in cli("import", "uipath", saved('{"name": "A", "resources": []}'), status=0).stdout


def test_what_uipath_writes_is_taken_and_fits_the_tools(repo):
    rows = {"type": "array", "items": {"type": "object", "properties": {"title": {"type": "string"}}}}
    wrapped = {"type": "object", "properties": {"output": rows}}
    tool = {"name": "web.find", "inputSchema": {"type": "object"}, "outputSchema": wrapped}
    repo.write("tools.yaml", {"kind": "Tools", "tools": [tool]})
    selector = {"$selectorType": "scoped", "scopes": ["Tool"], "matchNames": ["mcp__s__web_find"]}
    imported(guardrail(rules=[field_rule("[*].title", "equals", "x", "output")], selector=selector))
    cli("lint", "--strict", status=0)
    assert json.loads(cli("export", "uipath", status=0).stdout)["guardrails"][0]["selector"] == selector


def test_the_first_import_makes_the_folder(repo):
    repo.policies.rmdir()
    cli("import", "uipath", saved(AGENT.read_text(encoding="utf-8").encode("utf-16")), status=0)
    assert cli("lint", status=0).stdout == "2 rules in 2 files: no problems.\n"


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("", "no `guardrails` array"),
        ('{"guardrails": {}}', "no `guardrails` array"),
        ('{"guardrails": [\n{]}', "line 2"),
        ('{"guardrails": [], "guardrails": []}', "stands twice"),
        ("[" * 100 + "]" * 100, "nested"),
    ],
)
def test_files_that_are_not_agents(repo, text, said):
    assert said in cli("import", "uipath", saved(text), status=2).stderr


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"rules": [field_rule("a", "equals", "x")]}, None),
        ({"rules": [field_rule("a", "matchesRegex", "^(a|b)")]}, None),
        ({"rules": [field_rule("a", "matchesRegex", "^a|b")]}, "anywhere"),
        ({"rules": [field_rule("a", "matchesRegex", r"^\d")]}, "only ASCII"),
        ({"rules": [field_rule(None, "equals", "x")]}, "all fields"),
        ({"rules": [field_rule("to[*]", "equals", "x")]}, "In a list"),
        ({"rules": [field_rule("a.*", "equals", "x")]}, "wildcards"),
        ({"rules": [field_rule("a", "isEmpty", "")]}, "omitted"),
        ({"rules": [field_rule("a", "contains", "x")]}, "invisible"),
        ({"rules": [field_rule()]}, '"5"'),
        ({"rules": [{"$ruleType": "always", "applyTo": "output"}]}, "empty one"),
        ({"action": {"$actionType": "filter", "fields": [{"path": "a.b", "source": "input"}]}}, "top-level"),
    ],
)
def test_differences_are_named(repo, keys, said):
    notes = imported(guardrail(**{"rules": [{"$ruleType": "always", "applyTo": "input"}]} | keys))["differences"]
    assert [(each["id"], said in each["reason"]) for each in notes] == ([("g", True)] if said else [])
