"""What the console says of the release and the policy in force."""

from tests.server.support import serving, write_workspace
from tests.support import cli


def test_every_page_warns_of_a_near_expiry(repo, tmp_path):
    write_workspace(repo)
    repo.publish()
    with serving(repo, tmp_path / "store.db") as served:
        console = served.console("auditor")
        assert "need renewing" not in console.words("/")
        cli("renew", repo.dest, "--key", repo.key, "--expires", "13d", status=0)
        served.site.channel.refresh()
        assert all("need renewing" in console.words(path) for path in ("/", "/rules", "/audit"))


def test_the_rules_page_says_whether_jobs_need_a_mission(repo, tmp_path):
    write_workspace(repo)
    for keys, words in [({}, "Yes as missions have active rules"), ({"requireMission": False}, "No a job without")]:
        repo.write("policy.yaml", {"kind": "Policy", **keys})
        repo.publish()
        with serving(repo, tmp_path / "store.db") as served:
            assert f"Jobs must name a mission {words}" in served.console("auditor").words("/rules")
