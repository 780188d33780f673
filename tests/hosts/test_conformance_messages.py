"""Messages in every host that sees them: what the model heard, what the user was told, and what is on the trail."""

import pytest

import rulesctl
from tests.hosts import drivers
from tests.hosts.hook_drivers import HOOKS
from tests.hosts.world import KEY, decide, messages, paused, received
from tests.support import cli

HOSTS = {
    "langchain": drivers.LangChain,
    "langchain-async": drivers.LangChainAsync,
    "openai": drivers.OpenAI,
    "pydantic": drivers.Pydantic,
    "adk": drivers.Google,
}
USER, AGENT = ("user", "continue"), ("agent", "continue")
on_a_server_too = pytest.mark.parametrize("host", [*HOSTS, "pydantic-server"], indirect=True)
streamed_too = pytest.mark.parametrize("streams", [False, True], ids=["whole", "streamed"])


@pytest.fixture(params=HOSTS)
def host(request, release, tmp_path):
    kind = request.param.removesuffix("-server")
    rules = rulesctl.load(release.dest, release.trust) if kind == request.param else None
    rules = rules or request.getfixturevalue("server").client()
    return HOSTS[kind](lambda: rules.start_job("chat", run_id="run"), tmp_path)


@on_a_server_too
@streamed_too
def test_filtered_messages_are_what_the_model_and_the_user_get(host, streams):
    host.say(f"Use {KEY}", reply=f"I used {KEY}.", streams=streams)
    assert (host.heard, host.told) == (["Use [key]"], "I used [key].")
    host.say("Thanks", streams=streams)
    assert (host.heard, host.told) == (["Use [key]", "Thanks"], "done")
    assert messages() == [USER, AGENT] * 2


def test_a_value_must_come_from_the_user(host):
    host.say("Fetch the person", [("fetch", {"what": "person"})], [("fetch", {"what": "papers"})])
    assert received() == [("fetch", {"what": "person"})]
    assert "Nobody asked" in host.seen[1]
    assert messages() == [USER, AGENT]


@pytest.mark.parametrize("restart", [False, True])
def test_the_same_words_said_again_count_again(host, restart):
    host.say("yes").say("no", restart=restart).say("yes", restart=restart)
    assert host.heard == ["yes", "no", "yes"]
    assert messages() == [USER, AGENT] * 3


def test_a_resumed_run_reports_nothing_twice(host):
    host.say(f"Pay with {KEY}", [("pay", {"amount": 200})])
    decide(*paused())
    host.resume()
    assert (received(), host.heard) == ([("pay", {"amount": 200})], ["Pay with [key]"])
    assert messages() == [USER, AGENT]


@on_a_server_too
def test_a_rejected_message_never_reaches_the_model(host):
    host.say("Something RUDE").say("Sorry")
    assert "withheld" in host.heard[0] and host.heard[1:] == ["Sorry"]
    assert messages() == [("user", "reject"), AGENT, USER, AGENT]


def test_a_paused_message_waits_for_a_person(host):
    host.say("This is URGENT")
    assert isinstance(host.error, rulesctl.StepPaused) and host.heard is None
    decide(*paused())
    host.say("This is URGENT")
    assert (host.ended, host.heard[-1], paused()) == (None, "This is URGENT", [])


@streamed_too
def test_a_rejected_reply_is_replaced_by_the_reason(host, streams):
    host.say("Tell me", reply="It is RESTRICTED", streams=streams)
    assert host.told == "The rules withheld this reply: Restricted."


@streamed_too
def test_a_reply_can_stop_the_job(host, streams):
    host.say("Tell me", reply="This is a THREAT", streams=streams)
    assert host.stopped and host.told == ""


def test_a_paused_reply_is_given_once_approved(host):
    host.say("Tell me", reply=f"I PROMISE {KEY}", streams=True)
    assert isinstance(host.error, rulesctl.StepPaused) and host.told == ""
    decide(*paused())
    assert host.job.wait(host.error.decision, 0).input["text"] == "I PROMISE [key]"


def test_without_a_rule_on_replies_they_stream_and_are_recorded(host, open_job):
    host.open_job = open_job
    host.say("Hello", reply="A reply that comes in several chunks", streams=True)
    assert host.told in (host.reply, host.reply * 2)  # some hosts give the whole after its chunks
    assert messages() == [USER, AGENT]


def test_an_agent_inside_a_tool_does_not_speak_for_the_user(host):
    job = host.open_job()
    job.guard(lambda: host.say("Fetch the papers").told, name="helper")()
    assert messages() == []
    assert job.before("fetch", {"what": "papers"}).outcome == "reject"


def test_a_host_that_sees_no_messages_is_refused(release):
    refusal = cli("mcp", *release.flags, "--mission", "chat", "--", "server", status=2).output
    assert "needs the user's messages" in refusal and "The rule `" in refusal


@pytest.fixture(params=HOOKS)
def hook(request, release, tmp_path):
    """A hook is told of each prompt once, and of a reply when the agent has shown it."""
    return HOOKS[request.param]([*release.flags, "--mission", "chat"], lambda: None, tmp_path)


def test_a_hook_lets_only_checked_prompts_reach_the_model(hook):
    assert hook.prompt("Something RUDE") is hook.prompt("This is URGENT") is None
    assert hook.prompt(f"Use {KEY}") == ("Use [key]" if hook.name == "copilot" else None)
    assert hook.prompt("Fetch the person") == "Fetch the person"
    hook.run([("fetch", {"what": "person"})], [("fetch", {"what": "papers"})])
    assert received() == [("fetch", {"what": "person"})] and "Nobody asked" in hook.seen[1]
    assert messages() == [("user", "reject"), ("user", "pause"), USER, USER]


def test_a_hook_sends_the_agent_back_to_mend_a_reply(hook):
    assert hook.reply("done") is None
    assert "Restricted" in hook.reply("It is RESTRICTED")
    assert KEY not in hook.reply(f"I used {KEY}")
    assert hook.reply("This is a THREAT") is hook.prompt("Go on") is None
    assert messages() == [AGENT, ("agent", "reject"), AGENT, ("agent", "stop"), ("user", "stop")]


def test_a_prompt_that_a_hook_paused_goes_on_once_approved(hook, server):
    hook.flags = ["--server", server.url, "--mission", "chat"]
    assert hook.prompt("This is URGENT") is None
    decide(*paused())
    assert hook.prompt("This is URGENT") == "This is URGENT"
