import json
import re
import shlex
import subprocess
import uuid

import jsonschema
import pytest
import yaml
from referencing import Registry

from rulesctl.starter.pipelines import installed_from
from rulesctl.starter.scaffolds import KINDS
from tests.support import ROOT, cli, cli_json, doc_blocks, program, rule


def sound(*flags):
    cli("lint", "--strict", *flags, status=0)
    cli("test", "--strict", "--drafts", "--min-coverage", 100, *flags, status=0)


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and ".git" not in path.parts}


def test_a_new_repo_lints_tests_and_publishes(repo):
    repo.policies.rmdir()
    cli("init", status=0)
    sound()
    assert repo.git("check-ignore", "key.pem", "store.db-wal").split() == ["key.pem", "store.db-wal"]
    assert repo.publish().evaluate("issue_refund", {"order_id": "A1"}).outcome == "reject"


def test_it_works_outside_git(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert cli_json("init", "--policies", "a/rules", status=0)["next"][0] == "git init"
    assert (tmp_path / "a/.github/workflows").is_dir()
    sound("--policies", "a/rules")


def test_nothing_is_overwritten(repo, tmp_path):
    repo.write("mine.yaml", rule())
    repo.write("../.github/workflows/rules-check.yml", "mine")
    repo.write("../.gitignore", "dist/\r\n*.pem")
    (repo.root / ".github/workflows/rules-publish.yml").symlink_to(tmp_path / "nowhere")
    report = cli_json("init", status=0)
    assert report["kept"] == [".github/workflows/rules-check.yml", ".github/workflows/rules-publish.yml"]
    assert not (tmp_path / "nowhere").exists()
    assert not (repo.policies / "examples").exists()
    assert (repo.root / ".github/workflows/rules-check.yml").read_text() == "mine"
    ignored = (repo.root / ".gitignore").read_bytes()
    assert ignored.startswith(b"dist/\r\n*.pem\r\n# rulesctl")
    assert ignored.count(b"*.pem") == 1
    cli("init", "--pack", "secrets", status=0)
    repo.write("packs/secrets/rules.yaml", "# edited")
    before = snapshot(repo.root)
    for flags in ((), ("--pack", "secrets")):
        assert cli_json("init", *flags, status=0)["created"] == []
    assert snapshot(repo.root) == before


def test_a_pack_that_was_moved_is_not_added_twice(repo):
    cli("init", "--pack", "secrets", status=0)
    (repo.policies / "packs").rename(repo.policies / "moved")
    assert "already has the id" in cli("init", "--pack", "secrets", status=2).stderr
    sound()


def test_a_monorepo_in_a_worktree_from_a_subfolder(repo, tmp_path, monkeypatch):
    repo.commit()
    tree = tmp_path / "tree"
    repo.git("worktree", "add", "-q", tree)
    for service in ("apps/the bot", "apps/shop"):
        (tree / service / "src").mkdir(parents=True)
        monkeypatch.chdir(tree / service)
        cli("init", "--actions", "corp/rulesctl@v1", status=0)
        monkeypatch.chdir("src")
        assert cli_json("new", "match", status=0)["created"][0] == "../policies/new-match.yaml"
        assert cli_json("init", "--pack", "secrets")["created"][0].startswith("../policies/packs/")
        sound()
    workflows = sorted((tree / ".github/workflows").iterdir())
    assert len(workflows) == 4
    for path in workflows:
        [job] = yaml.safe_load(path.read_text())["jobs"].values()
        action = re.fullmatch(r"corp/rulesctl/(.*)@v1", job["steps"][-1]["uses"])[1]
        given = job["steps"][-1]["with"]
        assert given.keys() <= yaml.safe_load((ROOT / action / "action.yml").read_text())["inputs"].keys()
        assert (tree / given["policies"]).is_dir()
    done = subprocess.run([program("actionlint"), *workflows], cwd=tree, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_next_steps_give_each_folder_of_a_monorepo_its_own_workspace(repo, tmp_path, monkeypatch):
    repo.policies.rmdir()
    services = [repo.root / "the bot", repo.root / "shop"]
    for service in services:
        service.mkdir()
        monkeypatch.chdir(service)
        [step] = [step for step in cli_json("init")["next"] if "keys generate" in step]
        words = [word.replace("~", str(tmp_path)) for word in shlex.split(step)[1:]]
        cli(*words, status=0)
        repo.commit()
        cli("publish", tmp_path / service.name, "--key", words[3], status=0)
    for service in reversed(services):
        cli("verify", tmp_path / service.name, "--trust", service / "trust.json", status=0)
    cli("verify", tmp_path / "shop", "--trust", services[0] / "trust.json", status=1)


def test_a_copy_from_github_pins_the_actions_to_its_commit(repo, tmp_path, monkeypatch):
    about = tmp_path / "site/rulesctl-0.1.0.dist-info"
    about.mkdir(parents=True)
    (about / "METADATA").write_text("Name: rulesctl\nVersion: 0.1.0\n")
    origin = {"url": "ssh://git@github.com/corp/rulesctl.git", "vcs_info": {"vcs": "git", "commit_id": "a" * 40}}
    (about / "direct_url.json").write_text(json.dumps(origin))
    monkeypatch.syspath_prepend(about.parent)
    assert installed_from() == f"corp/rulesctl@{'a' * 40}"
    cli("init", status=0)
    assert f"check@{'a' * 40}" in (repo.root / ".github/workflows/rules-check.yml").read_text()
    assert not (repo.root / ".github/rulesctl").exists()
    assert "does not name a version" in cli("init", "--actions", "corp\nrun: x", status=2).stderr


def test_every_kind_of_rule_starts_with_a_passing_test_and_a_schema_hint(repo):
    cli("init", status=0)
    ids = {kind: cli_json("new", kind, status=0)["id"] for kind in KINDS}
    assert uuid.UUID(ids["guardrail"]).version == 4
    sound()
    beside = Registry().with_contents(
        (path.name, json.loads(path.read_text())) for path in repo.policies.glob(".schemas/*.json")
    )
    for path in repo.policies.rglob("*.yaml"):
        hint = path.read_text().partition("\n")[0].removeprefix("# yaml-language-server: $schema=")
        schema = json.loads((path.parent / hint).read_text())
        for document in yaml.safe_load_all(path.read_text()):
            assert jsonschema.Draft202012Validator(schema, registry=beside).is_valid(document), path


@pytest.mark.parametrize("name", ['Don\'t: "quote" #me', "100", "true", "Größe <%= 1 %>", "../../up", "=== test"])
def test_names_stay_text(repo, name):
    made = cli_json("new", "condition", name, "--tool", name, status=0)
    assert all(path.count("/") == 1 for path in made["created"])
    sound()
    assert yaml.safe_load((repo.root / made["created"][0]).read_text())["name"] == name


def test_a_value_or_memory_gets_an_id_that_is_free(repo):
    for kind, name in (("value", "Limit"), ("value", "B"), ("memory", "C"), ("memory", "D")):
        cli("new", kind, name, status=0)
    sound()
    assert "id: limit_3" in (repo.policies / "b.yaml").read_text()


def declared(name, output=None, **fields):
    def schema(given):
        kinds = {key: {"enum": kind} if isinstance(kind, list) else {"type": kind} for key, kind in given.items()}
        return {"type": "object", "properties": kinds}

    return {"name": name, "inputSchema": schema(fields)} | ({"outputSchema": schema(output)} if output else {})


TOOLS = [
    declared("refund", {"ok": "boolean", "note": "string"}, order_id="string", cents="integer"),
    declared("get_order", {"price": "number"}, order_id="string"),
    declared("run", script="string"),
    declared("resize", {"ok": "boolean"}, replicas="integer"),
    declared("switch", mode=["on", "off"]),
    declared("wipe", force="boolean"),
    {"name": "ping", "inputSchema": {"type": "object"}, "outputSchema": {"type": "number"}},
]
_NO_FIELD = {
    "resize": {"command", "mask"},
    **{tool: {"command", "memory", "notFrom"} for tool in ("switch", "wipe")},
}


@pytest.mark.parametrize("tool", [None, "unlisted", *(each["name"] for each in TOOLS)])
def test_every_start_lints_and_passes_beside_a_tools_document(repo, tool):
    repo.write("tools.yaml", {"kind": "Tools", "tools": TOOLS})
    for kind in KINDS:  # each in a mission of its own, so that no other start fires in its cases
        fits = kind not in _NO_FIELD.get(tool, ())
        made = cli("new", kind, "--mission", kind, *(["--tool", tool] if tool else []), status=0 if fits else 2)
        assert fits or "Choose another kind" in made.stderr
    sound()


def test_a_start_takes_the_real_fields_and_refuses_a_misspelt_tool(repo):
    repo.write("tools.yaml", {"kind": "Tools", "tools": TOOLS})
    assert "did you mean `refund`" in cli("new", "match", "--tool", "refnud", status=2).stderr
    cli("new", "earlier", "--tool", "refund", status=0)
    assert "{tool: get_order, same: [order_id]}" in (repo.policies / "new-earlier.yaml").read_text()


def test_a_rule_goes_to_its_scope(repo, monkeypatch):
    made = cli_json("new", "total", "Cap", "--mission", "airline", "--job", "chat")
    assert made["created"][0] == "policies/missions/airline/jobs/chat/cap.yaml"
    assert "Move it if you meant mission airline" in cli("new", "mask", "--mission", "airlines").stdout
    monkeypatch.chdir(repo.policies / "missions/airline")
    assert cli_json("new", "filter")["created"][0] == "new-filter.yaml"
    sound()


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["Taken"], "is taken"),
        (["Taken", "--mission", "shop"], "is taken"),
        (["Policy"], "is taken"),
        (["!!"], "needs a name"),
        (["A", "--tool", "send_*"], "is not one tool's name"),
        (["A", "--mission", "../up"], "can't be a folder's name"),
        (["A", "--job", "chat"], "needs its mission"),
    ],
)
def test_a_bad_request_writes_nothing(repo, arguments, said):
    cli("new", "match", "Taken", status=0)
    before = snapshot(repo.root)
    assert said in cli("new", "match", *arguments, status=2).stderr
    assert snapshot(repo.root) == before


def test_schemas_are_printed(repo):
    printed = json.loads(cli("schema", status=0).stdout)
    assert printed == {path.name.split(".")[0]: json.loads(path.read_text()) for path in (ROOT / "schemas").iterdir()}
    assert cli_json("schema", "rule") == cli_json("schema", "Rule") == printed["rule"]
    assert cli_json("schema", "test", "--out", "out") == {"written": ["out/test.schema.json"]}


def test_the_page_on_starting(repo):
    for line in doc_blocks("docs/packs.md", "sh")[0].splitlines():
        cli(*shlex.split(line)[1:], status=0)
    page = (ROOT / "docs/packs.md").read_text()
    packed = re.findall(r"^id: (.*)", "".join(path.read_text() for path in repo.policies.glob("packs/*/*")), re.M)
    assert [name for name in [*packed, *KINDS] if f"`{name}`" not in page] == []


@pytest.mark.parametrize("flags", [(), ("--pack", "secrets", "--pack", "coding-agent")])
def test_the_printed_steps_lead_to_a_pull_request_that_passes(repo, tmp_path, flags):
    repo.policies.rmdir()
    repo.commit("Before rulesctl")
    repo.git("switch", "-qc", "rules")
    steps = cli_json("init", "--actions", "corp/rulesctl@v1", *flags, status=0)["next"]
    blanks = {"DEST": repo.dest, "KEY": tmp_path / "rules-release.pem"}
    for step in steps:
        if step.startswith("Commit"):
            repo.commit()
        for command in re.findall(r"(?:^|: |&& )rulesctl ([^&]*)", step):
            cli(*(blanks.get(word, word.replace("~", str(tmp_path))) for word in shlex.split(command)), status=0)
    assert "The first release key" in cli("diff", "main", "HEAD", "--check", status=0).stdout
    assert (repo.dest / "channels/stable.json").exists()
    assert "changeNote" in cli("keys", "generate", "--out", tmp_path / "second.pem", status=0).stderr


def test_a_second_rule_on_a_tool_says_which_cases_it_fails(repo):
    def mending(*arguments):
        return [each for each in cli_json("new", *arguments, status=0)["next"] if each.startswith("Mend")]

    assert mending("expr", "Margin", "--tool", "book") == mending("match", "Other", "--tool", "pay") == []
    (step,) = mending("earlier", "Look first", "--tool", "book")
    assert step.startswith(f"Mend {cli_json('test', status=1)['failed']} cases in ")
    assert "margin.test.yaml" in step and "look-first.test.yaml" in step and "other.test" not in step
    repo.write("broken.yaml", {"kind": "Rule", "id": "broken"}, {"kind": "Test", "cases": [{"tool": 1}]})
    assert mending("match", "Third", "--tool", "send") == []
