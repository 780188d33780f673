import shlex

import pytest

from tests.support import cli, cli_json, doc_blocks, rule

MANAGER = {"email": "platform@corp.example", "github": "@corp/platform", "roles": ["workspaceManager"]}


def access(*members):
    return {"kind": "Access", "members": list(members)}


def maker(*missions):
    return {"email": "lead@corp.example", "roles": ["policyMaker"], "missions": list(missions)}


@pytest.fixture
def owned(repo):
    repo.write("rule.yaml", rule())
    repo.write("access.yaml", access(MANAGER))
    return repo


def test_the_page_shows_the_real_file(owned):
    owned.write("access.yaml", next(each for each in doc_blocks("docs/github.md", "yaml") if "kind: Access" in each))
    for line in doc_blocks("docs/github.md", "sh")[0].splitlines():
        cli(*shlex.split(line)[1:], status=0)
    assert [(owned.root / ".github/CODEOWNERS").read_text()] == doc_blocks("docs/github.md", "text")


def test_check_writes_nothing_and_notices_a_new_owner(owned):
    cli("codeowners", "--check", status=1)
    assert not (owned.root / ".github").exists()
    cli("codeowners", status=0)
    owned.write("access.yaml", access(MANAGER, maker("air line")))
    said = cli("codeowners", "--check", status=1).stdout
    assert "+/policies/missions/air\\ line/ @corp/platform lead@corp.example" in said


def test_other_lines_are_kept_and_can_not_override(owned):
    path = owned.root / "CODEOWNERS"
    path.write_bytes("\ufeff# Équipe\r\n* @corp/all".encode())
    assert cli_json("codeowners", status=0)["owners"]["/CODEOWNERS"] == ["@corp/platform"]
    written = path.read_text()
    assert written.startswith("# Équipe\n* @corp/all\n\n# Written by")
    path.write_bytes(written.replace("\n", "\r\n").encode())
    cli("codeowners", "--check", status=0)
    path.write_text(f"{written}*.yaml @corp/anyone\n")
    cli("codeowners", "--check", status=1)
    cli("codeowners", status=0)
    assert path.read_text().index("@corp/anyone") < path.read_text().index("/policies/ ")
    cli("codeowners", "--check", status=0)


def test_lines_after_a_damaged_block_are_not_lost(owned):
    cli("codeowners", status=0)
    path = owned.root / ".github/CODEOWNERS"
    path.write_text(path.read_text().replace("# End of rulesctl's lines.", "/src/ @corp/dev"))
    for _ in range(2):
        cli("codeowners", status=0)
        assert "/src/ @corp/dev" in path.read_text()


def test_each_folder_of_a_monorepo_has_its_block(owned, monkeypatch):
    owned.write("../apps/bot/policies/rule.yaml", rule())
    owned.write("../apps/bot/policies/access.yaml", access(MANAGER))
    cli("codeowners", status=0)
    monkeypatch.chdir(owned.root / "apps/bot/policies")
    owners = cli_json("codeowners", status=0)["owners"]
    assert {"/apps/bot/policies/", "/apps/bot/trust.json", "/apps/trust.json", "/trust.json"} <= owners.keys()
    cli("codeowners", "--check", status=0)
    cli("codeowners", "--check", "--policies", owned.policies, status=0)


@pytest.mark.parametrize(
    ("members", "said"),
    [
        (None, "There is no access.yaml"),
        ([maker("shop")], "Give someone the role workspaceManager"),
        ([MANAGER | {"missions": ["shop"]}], "with no `missions`"),
        ([MANAGER | {"github": "@platform_corp"}, maker("shop")], "can't be named by email"),
        ([MANAGER, maker("*")], "can't spell"),
        ([MANAGER, maker("a\n*")], "can't spell"),
        ([MANAGER, maker("../..")], "is not a mission's name"),
        ([{"email": "#a@corp.example", "roles": ["workspaceManager"]}], "can't hold the address"),
    ],
)
def test_nothing_is_left_without_an_owner(repo, members, said):
    repo.write("rule.yaml", rule())
    if members:
        repo.write("access.yaml", access(*members))
    assert said in cli("codeowners", status=2).stderr
    assert not (repo.root / ".github").exists()


def test_a_symlink_is_not_written_through(owned, tmp_path):
    (tmp_path / "elsewhere").mkdir()
    (owned.root / ".github").symlink_to(tmp_path / "elsewhere")
    assert "symlink" in cli("codeowners", status=2).stderr
    assert not list((tmp_path / "elsewhere").iterdir())
