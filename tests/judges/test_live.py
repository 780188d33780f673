"""Opt-in: LIVE_CONTROLLER names a controller.yaml, whose endpoint is asked a few questions with your key."""

import os
import shutil

import pytest

from tests.support import ROOT, cli, cli_json

SETTINGS = os.environ.get("LIVE_CONTROLLER") and os.path.abspath(os.environ["LIVE_CONTROLLER"])  # noqa: PTH100
# Read now, because every test starts without them.
KEYS = {name: key for name, key in os.environ.items() if name.startswith(("TYPESAFE_API_KEY", "RULESCTL_CONTROLLER_"))}
BENCHMARK = ROOT / "benchmarks" / "judges"


@pytest.mark.skipif(not SETTINGS, reason="set LIVE_CONTROLLER to a controller.yaml")
def test_a_live_endpoint_answers_all_three_checks(repo, monkeypatch):
    for name, key in KEYS.items():
        monkeypatch.setenv(name, key)
    shutil.copy(BENCHMARK / "policies" / "replies.yaml", repo.policies)
    shutil.copy(SETTINGS, repo.policies / "controller.yaml")
    cli("controller", "test", status=0)
    for name in ("promise", "courteous", "advice"):
        one_of_each = (BENCHMARK / f"{name}.jsonl").read_bytes().splitlines(keepends=True)[:2]
        report = cli_json("controller", "calibrate", name, "-", input=b"".join(one_of_each), status=0)
        assert [bool(step["answer"]["model"]) for step in report["steps"]] == [True, True]
