import shutil

from rulesctl.source import bulk
from tests.support import Repo, cli, cli_json, rule


def limit(value, id="r", **keys):
    return rule(id, check={"field": "input.amount", "greaterThan": value}, **keys)


def log(*arguments):
    return [(each["revision"], each["status"], each["note"]) for each in cli_json("log", *arguments)["revisions"]][::-1]


def test_revisions_follow_the_id(repo):
    repo.write("a.yaml", limit(1), limit(1, "other"))
    repo.commit("Add")
    repo.write("a.yaml", limit(1, "other"))
    repo.write("é x/b.json", limit(1.0, status="active", changeNote="Only a note"))
    repo.commit("Move and reformat")
    repo.write("é x/b.json", limit(2, changeNote="Only a note"))
    repo.commit("Raise")
    repo.write("é x/b.json", limit(3, changeNote="Finance asked", status="shadow"))
    repo.commit("Raise again")
    (repo.policies / "missions").mkdir()
    repo.git("mv", "policies/é x", "policies/missions/m")
    repo.commit("Narrow")
    shutil.rmtree(repo.policies / "missions")
    commit = repo.commit("Delete")
    notes = [(1, "active", "Add"), (2, "active", "Raise"), (3, "shadow", "Finance asked"), (4, "shadow", "Narrow")]
    assert log("r") == [*notes, (5, "inactive", "Delete")] and len(log("other")) == 1
    newest = cli_json("log")["revisions"][0]
    assert (newest["id"], newest["commit"], newest["author"]) == ("r", commit, "Author <author@corp.example>")
    assert "greaterThan: 2" in cli("show", "r@2", status=0).output and "deleted" in cli("show", "r", status=0).output
    cli("show", "r@6", status=2)
    assert "did you mean `other`" in cli("log", "othr", status=2).output
    repo.write("c.yaml", limit(3))
    repo.commit("Bring back")
    assert log("r")[-1] == (6, "active", "Bring back")


def test_a_file_that_does_not_parse_leaves_its_rules_as_they_were(repo):
    steps = [("a.yaml", limit(1)), ("a.yaml", "id: [broken"), ("a.yaml", limit("x")), ("a.yaml", limit(1))]
    for path, content in [*steps, ("b.yaml", "id: r\n["), ("b.yaml", limit(1)), ("b.yaml", limit(2))]:
        (repo.policies / "a.yaml").unlink(missing_ok=True)
        repo.write(path, content)
        repo.commit(path)
    assert log("r") == [(1, "active", "a.yaml"), (2, "active", "b.yaml")]


def test_a_merge_is_one_revision_with_the_subjects_that_touched_the_rule(repo):
    repo.write("a.yaml", limit(1), limit(1, "other"))
    repo.commit("Add")
    repo.git("checkout", "-qb", "side")
    for subject, documents in [("First", (2, 1)), ("Unrelated", (2, 5)), ("Second", (3, 5))]:
        repo.write("a.yaml", limit(documents[0]), limit(documents[1], "other"))
        repo.commit(subject)
    repo.git("checkout", "-q", "main")
    repo.commit("Meanwhile")
    repo.git("merge", "--no-ff", "-m", "Merge side", "side")
    assert log("r")[1:] == [(2, "active", "First; Second")] and log("other")[1:] == [(2, "active", "Unrelated")]


def test_settings_have_revisions(repo):
    repo.write("a.yaml", limit(1))
    for value in (True, False):
        repo.write("policy.yaml", {"kind": "Policy", "requireMission": value})
        repo.commit(f"Set {value}")
    assert log("policy") == [(1, "active", "Set True"), (2, "active", "Set False")]


def test_spelling_out_require_mission_false_is_a_revision_only_with_a_note(repo):
    repo.write("a.yaml", limit(1))
    for keys in ({}, {"requireMission": False}, {}, {"requireMission": False, "changeNote": "Scripts have none."}):
        repo.write("policy.yaml", {"kind": "Policy", **keys})
        repo.commit("Set")
    assert log("policy") == [(1, "active", "Set"), (2, "active", "Scripts have none.")]


def test_history_goes_on_through_a_move_of_the_whole_folder(repo):
    for value in (1, 2):
        repo.write("a.yaml", limit(value))
        repo.commit(f"Set {value}")
    (repo.root / "agents").mkdir()
    repo.git("mv", "policies", "agents/rules")
    repo.commit("Move")
    assert log("r", "--policies", "agents/rules") == [(1, "active", "Set 1"), (2, "active", "Set 2")]


def test_a_shallow_clone_gives_no_numbers(repo, tmp_path, monkeypatch):
    for value in (1, 2):
        repo.write("a.yaml", limit(value))
        repo.commit()
    repo.git("clone", "-q", "--depth", "1", repo.root.as_uri(), tmp_path / "shallow")
    monkeypatch.chdir(tmp_path / "shallow")
    for command in (["log"], ["show", "r@1"]):
        assert "git fetch --unshallow" in cli(*command, status=2).output
    assert cli_json("list")["rules"][0]["revision"] is None


def test_git_configuration_changes_nothing(repo):
    repo.write("a.yaml", limit(1))
    repo.commit("Zoë's rule")
    plain = cli_json("log")
    for setting in (
        "log.showRoot=false",
        "i18n.logOutputEncoding=latin1",
        "color.ui=always",
        "log.follow=true",
        "log.showSignature=true",
    ):
        repo.git("config", *setting.split("="))
    assert cli_json("log") == plain


def test_only_changed_blobs_are_read(repo, monkeypatch):
    for number in range(10):
        repo.write(f"{number}.yaml", limit(1, f"r{number}"))
        repo.commit()
    parsed, read_file = [], bulk.read_file
    monkeypatch.setattr(bulk, "read_file", lambda path, data: parsed.append(path) or read_file(path, data))
    assert len(log()) == len(parsed) == 10


def test_list_marks_inherited_rules(repo):
    for path in ("top", "missions/m/own", "missions/m/jobs/j/narrow", "missions/n/apart"):
        repo.write(f"{path}.yaml", limit(1, path.rpartition("/")[2]))
    repo.commit()
    listed = [(each["id"], each["inherited"], each["file"]) for each in cli_json("list", "--mission", "m")["rules"]]
    assert listed == [("top", True, "policies/top.yaml"), ("own", False, "policies/missions/m/own.yaml")]
    assert "inherited: policies/missions/m/own.yaml" in cli("list", "--mission", "m", "--job", "j", status=0).output
    cli("list", "--mission", "x", status=2)


def test_before_the_first_commit_from_a_subfolder_and_in_a_worktree(tmp_path, monkeypatch):
    repo = Repo(tmp_path / "mono")
    repo.write("deep/a.yaml", limit(1))
    monkeypatch.chdir(repo.policies / "deep")
    assert log() == [] and "not committed" in cli("show", "r", status=0).output and cli_json("list")["rules"]
    repo.commit("Add")
    repo.git("worktree", "add", "-q", tmp_path / "tree")
    monkeypatch.chdir(tmp_path / "tree")
    assert log() == [(1, "active", "Add")]
