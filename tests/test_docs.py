"""The manual's commands and examples run, and what it says of links, limits and commands is so."""

import os
import re
import subprocess
import sys
from pathlib import Path

import click
import pytest

import rulesctl
from rulesctl import limits
from rulesctl.cli import main
from tests.support import ROOT, cli, cli_json, doc_blocks

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]
FENCE = re.compile(r"^```(\w+)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
COMMIT = "git add -A; git commit -qm Save"


def follow(page, folder, after_a_file=""):
    """One shell runs the page's blocks in order. A block that opens with `# path` is saved; `text` must be printed."""
    script, expected = ["set -e"], []
    for language, block in FENCE.findall((ROOT / "docs" / page).read_text(encoding="utf-8")):
        if named := re.match(r"# (\S+\.\w+)\n", block):
            script += [f"mkdir -p {Path(named[1]).parent}; cat > {named[1]} <<'END'\n{block}END", after_a_file]
        elif language == "text":
            expected += block.splitlines()
        else:
            script.append({"sh": block, "python": f"python - <<'END'\n{block}END"}[language])
    identity = {
        f"GIT_{role}_{part}": "author@corp.example" for role in ("AUTHOR", "COMMITTER") for part in ("NAME", "EMAIL")
    }
    identity |= {"GIT_CONFIG_COUNT": "1", "GIT_CONFIG_KEY_0": "user.email", "GIT_CONFIG_VALUE_0": "lead@corp.example"}
    environment = os.environ | identity | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    done = subprocess.run(
        ["bash", "-c", "\n".join(script)], cwd=folder, env=environment, capture_output=True, text=True, timeout=120
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert [line for line in expected if line not in done.stdout.splitlines()] == [], done.stdout
    return done.stdout


def test_the_tutorial_leads_from_an_approval_to_the_commit(tmp_path):
    printed = follow("tutorial.md", tmp_path)
    first = subprocess.run(
        ["git", "rev-list", "--max-parents=0", "HEAD"], cwd=tmp_path / "shop-rules", capture_output=True, text=True
    )
    assert f"commit {first.stdout}" in printed and "approve by lead@corp.example: The parcel was lost" in printed


@pytest.mark.parametrize(
    "page", ["rules.md", "conditions.md", "expressions.md", "conversation.md", "controller.md", "guarantees.md"]
)
def test_the_reference_pages(repo, page):
    follow(page, repo.root, COMMIT)
    cli("lint", "--strict", status=0)


def test_the_cookbook(repo):
    follow("cookbook.md", repo.root)
    repo.write("cookbook.test.yaml", (ROOT / "docs/examples/cookbook.test.yaml").read_bytes())
    cli("lint", "--strict", status=0)
    cli("test", "--min-coverage", 100, status=0)


def test_the_pages_on_jobs_and_the_trail(repo):
    repo.copy_example()
    repo.key, repo.dest = repo.root.parent / "keys" / "release.pem", repo.root.parent / "published"
    repo.publish()
    follow("jobs.md", repo.root)
    assert "The trail is intact" in follow("audit.md", repo.root)


def test_a_host_of_ones_own(repo):
    repo.copy_example()
    names, job = {"rulesctl": rulesctl}, repo.publish().start_job("airline")
    exec(doc_blocks("docs/hosts/own.md", "python")[0], names)
    tools = {"get_user_details": lambda user_id: {"dob": "1990-01-01", "id": 1 / user_id}}
    told = [names["run_tool"](job, tools, "get_user_details", {"user_id": id}) for id in (1, 0)]
    assert told == [{"id": 1}, "division by zero"]
    assert names["run_tool"](job, tools, "cancel_reservation", {"reservation_id": "R1"}).startswith("Refused: Look")


def test_the_readme(repo):
    [rule, guarantee, _], [job, _] = doc_blocks("README.md", "yaml"), doc_blocks("README.md", "python")
    repo.write("r.yaml", rule)
    repo.write("g.yaml", guarantee)
    repo.publish()
    with pytest.raises(rulesctl.StepPaused):
        local = job.replace("https://rules.corp.example", str(repo.dest))
        exec(local.replace("@job.guard", "@job.guard(timeout=0)"), {"rulesctl": rulesctl})
    repo.write("r.yaml", rule.replace("100", "500"))
    call = '{"tool": "send_certificate", "input": {"amount": 200}}'
    comment = cli("diff", "HEAD", "--replay", "-", "--format", "markdown", input=call, status=0).stdout.splitlines()
    quoted = re.findall(r"^> (.+)", PAGES[0].read_text(encoding="utf-8"), re.MULTILINE)
    assert quoted and set(quoted) <= set(comment)


def test_the_readmes_planted_instruction_sends_no_money(repo):
    [rule] = [block for block in doc_blocks("README.md", "yaml") if "notFrom" in block]
    [job] = [block for block in doc_blocks("README.md", "python") if "job.message" in block]
    repo.write("r.yaml", rule)
    repo.publish()
    exec(job.replace("https://rules.corp.example", str(repo.dest)), {"rulesctl": rulesctl})
    [waiting] = cli_json("approvals", "list")["checkpoints"]
    assert waiting["tool"] == "send_money"


def test_shell_completion(repo):
    follow("commands.md", repo.root)
    asked = {"_RULESCTL_COMPLETE": "bash_complete", "COMP_WORDS": "rulesctl audit ve", "COMP_CWORD": "2"}
    done = subprocess.run(
        [Path(sys.executable).with_name("rulesctl")], env=os.environ | asked, capture_output=True, text=True
    )
    assert done.stdout.split() == ["plain,verify"]


def test_the_demo_runs():
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    done = subprocess.run(
        [sys.executable, "-c", "import dev; dev.demo()"], cwd=ROOT, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0 and "Loosens" in done.stdout, done.stdout + done.stderr
    outcomes = re.findall(r"^(continue|pause|reject|stop) ", done.stdout.partition("is shown")[2], re.MULTILINE)
    assert outcomes == ["continue", "reject", "reject", "pause", "reject", "pause"] and "1990" not in done.stdout


def anchors(page):
    headings = re.findall(r"^#+ (.*)", FENCE.sub("", page.read_text(encoding="utf-8")), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links_lead_somewhere_and_the_readme_leads_to_every_page():
    for page in PAGES:
        for path, anchor in re.findall(
            r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", FENCE.sub("", page.read_text(encoding="utf-8"))
        ):
            target = page.parent / path if path else page
            assert target.exists() and (not anchor or anchor in anchors(target)), (page.name, path, anchor)
    readme = PAGES[0].read_text(encoding="utf-8")
    assert [page.name for page in PAGES[1:] if f"({page.relative_to(ROOT)})" not in readme] == []


def test_the_table_of_limits_is_the_codes():
    stated = re.findall(
        r"^\| [^|]+ \| ([\d,]+) (\w+) \|", (ROOT / "docs" / "limits.md").read_text(encoding="utf-8"), re.MULTILINE
    )
    numbers = [int(number.replace(",", "")) * (limits.MIB if unit == "MiB" else 1) for number, unit in stated]
    assert sorted(numbers) == sorted(value for name, value in vars(limits).items() if name.isupper() and name != "MIB")


def test_every_command_has_an_example_and_a_page():
    def walk(group, context):
        for name in group.list_commands(context):
            yield (command := group.get_command(context, name))
            yield from walk(command, context) if isinstance(command, click.Group) else ()

    context, index = click.Context(main), (ROOT / "docs" / "commands.md").read_text(encoding="utf-8")
    assert [each.name for each in walk(main, context) if "Example" not in (each.epilog or "")] == []
    assert [name for name in main.list_commands(context) if f"`{name}`" not in index] == []
