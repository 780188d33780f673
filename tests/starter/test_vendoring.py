"""The copy of rulesctl that `init` gives CI. Its dependencies are this environment's, so no index is needed."""

import os
import site
import subprocess
import sys
import zipfile

import pytest
import yaml

from tests.support import ROOT, cli, program


def test_the_workflows_name_only_what_is_in_the_repository(repo):
    repo.write("../.gitignore", "*.whl\n*.lock\n")
    cli("init", status=0)
    repo.commit()
    tracked = repo.git("ls-files", ".github/rulesctl").split()
    assert {".whl", ".lock", ".sh"} <= {os.path.splitext(path)[1] for path in tracked}  # noqa: PTH122
    workflows = sorted((repo.root / ".github/workflows").iterdir())
    for path in workflows:
        [job] = yaml.safe_load(path.read_text())["jobs"].values()
        assert job["steps"][-1]["uses"].removeprefix("./") + "/action.yml" in tracked
    done = subprocess.run([program("actionlint"), *workflows], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_copy_runs_and_makes_the_same_copy(repo, tmp_path):
    cli("init", "--ci", "gitlab", status=0)
    [wheel] = repo.root.glob(".gitlab/rulesctl/*.whl")
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(tmp_path / "site")
    (tmp_path / "other").mkdir()
    env = os.environ | {"PYTHONPATH": os.pathsep.join([str(tmp_path / "site"), *site.getsitepackages()])}
    subprocess.run([sys.executable, "-S", "-m", "rulesctl", "init"], cwd=tmp_path / "other", env=env, check=True)
    assert (tmp_path / "other/.github/rulesctl" / wheel.name).read_bytes() == wheel.read_bytes()
    action = "check/action.yml"
    assert (tmp_path / "other/.github/rulesctl" / action).read_bytes() == (
        ROOT / ".github/actions" / action
    ).read_bytes()


@pytest.mark.parametrize("ci", ["gitlab", "none"])
def test_actions_are_for_github(repo, ci):
    assert "Leave one of them out" in cli("init", "--ci", ci, "--actions", "corp/rulesctl@v1", status=2).stderr
    assert not list(repo.policies.iterdir())
