import pytest

from rulesctl.starter.repos import PACKS
from rulesctl.testing import load_unsigned
from tests.support import cli, cli_lines, shared


@pytest.mark.parametrize("packs", [*((name,) for name in PACKS), PACKS])
def test_packs_lint_and_are_fully_covered_alone_and_together(repo, packs):
    cli("init", *(f"--pack={name}" for name in packs), status=0)
    cli("lint", "--strict", status=0)
    cli("test", "--strict", "--min-coverage", 100, status=0)


@pytest.mark.parametrize("project", ["/srv/my app", "/srv/it's #1: [é]/"])
def test_the_coding_pack_holds_the_agent_to_the_project(repo, project):
    cli("init", "--pack", "coding-agent", "--project", project, status=0)
    cli("test", "--strict", status=0)
    bundle = load_unsigned()
    outcomes = [
        bundle.evaluate("Write", {"file_path": path, "content": ""}).outcome
        for path in (f"{project}/a.py", f"{project}/../b.py", "/srv/c.py", "a/../../d.py")
    ]
    assert outcomes == ["continue", "pause", "pause", "pause"]


def test_a_secret_is_masked_in_the_shape_that_the_tool_gave(repo):
    cli("init", "--pack", "secrets", status=0)
    output = {"stdout": "GITHUB_TOKEN=ghp_" + "FAKE" * 9 + "\nHOME=/home/app", "stderr": "", "interrupted": False}
    decision = load_unsigned().evaluate("Bash", {"command": "env"}, output=output)
    assert decision.output == output | {"stdout": "GITHUB_TOKEN=[github token]\nHOME=/home/app"}


def test_on_recorded_calls_the_packs_touch_only_what_they_should(repo):
    cli("init", "--pack", "secrets", "--pack", "personal-data", status=0)
    after = [line["after"] for line in cli_lines("eval", shared("data/airline-calls.jsonl"), status=0)]
    assert sum("[email]" in each["output"] for each in after) == 120
    assert not any(
        mark in each["output"] for each in after for mark in ("dob", "@", "[phone]", "[secret]", "[card", "[iban]")
    )
