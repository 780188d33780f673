import re
import subprocess

import pytest

from tests.server.support import write_access
from tests.support import ROOT, cli, cli_json, doc_blocks, guardrail

PAGE = (ROOT / "docs/lint.md").read_text(encoding="utf-8")
ENTRIES = dict(re.findall(r"^### `([a-z-]+)`\n(.*?)(?=^##|\Z)", PAGE, re.MULTILINE | re.DOTALL))
BEGINNING = doc_blocks("docs/lint.md", "yaml")[0]
TOOLS_SECTION = PAGE.split("## Against a Tools document")[1].split("\n## ")[0]
TOOLS = next(block for block in doc_blocks("docs/lint.md", "yaml") if block.startswith("kind: Tools"))


def test_every_code_has_an_entry():
    made = r'(?:[pP]roblem|\.report|_note|_refusal)\(\s*"([a-z-]+)",'
    made += r'|return (?:\(\n\s*)?"([a-z]+(?:-[a-z]+)*)",\s+[^"\s]*["*f]'
    made += r'|"([a-z]+(?:-[a-z]+)*)",\s+"(?:error|warning)"[, ]'
    sources = [path.read_text() for part in ("lint", "source") for path in (ROOT / "rulesctl" / part).glob("*.py")]
    codes = {"".join(found) for source in sources for found in re.findall(made, source)}
    assert codes - {"error", "warning"} | {"expression"} == set(ENTRIES)


@pytest.mark.parametrize("verdict", ["Bad", "Good"])
@pytest.mark.parametrize("code", ENTRIES)
def test_example(repo, code, verdict):
    language, block = re.search(r"```(\w+)\n(.*?)```", ENTRIES[code], re.DOTALL).groups()
    path, text = re.search(rf"^# {verdict}(?:: (\S+))?\n(.*?)(?=^# Good|\Z)", block, re.MULTILINE | re.DOTALL).groups()
    if f"### `{code}`" in TOOLS_SECTION:
        repo.write("tools.yaml", TOOLS)
    else:
        repo.write("missions/shop/payments.yaml", guardrail())
    if "access.yaml has one member" in ENTRIES[code]:
        write_access(repo, {"lead": {"roles": ["policyMaker"]}})
    if language == "sh":
        subprocess.run(["sh", "-c", text], check=True)
    elif "kind: " in text.splitlines()[0]:
        repo.write(path or "example.yaml", text)
    else:
        beginning = BEGINNING.replace("severity: mustPass\n", "") if text.startswith("remove") else BEGINNING
        repo.write(path or "example.yaml", beginning + text)
    found = cli_json("lint")["findings"]
    assert [each["code"] for each in found] == ([code] if verdict == "Bad" else [])
    for each in found:
        assert each["severity"] in ENTRIES[code].split("```")[0].lower()


def test_the_sample_report_is_the_real_one(repo):
    repo.write("refunds.yaml", BEGINNING + "check: {type: match, field: input.amount, greaterThen: 100}\n")
    assert cli("lint", status=1).stdout.startswith(doc_blocks("docs/lint.md", "text")[0])
