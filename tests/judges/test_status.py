from tests.runtime.helpers import decide
from tests.server.support import serving, write_workspace
from tests.support import cli, cli_json, judged, rule


def status():
    said = cli_json("controller", "status", status=0)
    return said["status"], said.get("asked"), said.get("failed")


def test_status_follows_what_jobs_meet(start, chat):
    job = start(judged(tools=["reply"]), rule(tools=["pay"]), policy={"recordPayloads": True})
    assert status() == ("Not tested", None, None)
    job.before("reply", {"n": 1})
    assert status() == ("Ready", 1, 0)
    cli("controller", "test", status=0)
    chat.statuses = [401] * 2
    paused = job.before("reply", {"n": 2})
    job.before("reply", {"n": 2})  # the same pause, for which nobody is asked
    job.before("pay", {"amount": 1, "answer": {"model": "m"}, "verdict": "failed"})
    assert status() == ("Unavailable", 2, 1)
    printed = cli("controller", "status").stdout
    assert "refused the API key" in printed and "failed at 1 of the latest 2" in printed
    assert decide(paused, "reevaluate") == "continue" and status() == ("Ready", 3, 1)
    chat.model = lambda prompt: {"Yes": 0.5, "No": 0.5}
    assert job.before("reply", {"n": 3}).outcome == "pause" and status() == ("Ready", 4, 1)


def test_a_good_test_does_not_hide_failed_jobs_and_other_settings_do_not_count(start, chat):
    job = start(judged(severity="warning"))
    chat.spoil = lambda reply: reply.pop("choices")
    for number in range(22):
        job.before("reply", {"n": number})
    chat.spoil = lambda reply: None
    assert "failed at 20 of the latest 20" in cli("controller", "test", status=0).stdout
    chat.set_up(model="another")
    assert status() == ("Not tested", None, None)


def test_the_console_says_the_same(repo, chat, tmp_path):
    write_workspace(repo)
    repo.write("judged.yaml", judged(tools=["reply"]))
    repo.publish()
    with serving(repo, tmp_path / "store.db") as served:
        console = served.console("manager")
        console.submit("/controller")
        assert "Ready" in console.words("/controller") and "None is sent" in console.words("/controller")
        chat.statuses = [404] * 2
        served.pause(tool="reply")
        page = console.words("/controller")
        assert "Unavailable" in page and "HTTP 404" in page and "1 of the latest 1" in page and "Ready" not in page
