import json

from tests.judges.chat_server import believing
from tests.runtime.helpers import decide
from tests.support import cli, cli_json, cli_lines, judged, rule

AGREED = judged(tools=["cancel"], severity="approvalRequired", withConversation=True, check={"violationIf": "no"})
YES = "Yes, cancel it."


def shown(prompt):
    return json.loads(prompt.split("\n")[1])


def hears_yes(prompt):
    said = [each["text"] for each in shown(prompt).get("conversation", []) if each["speaker"] == "user"]
    return believing(yes=float(said[-1:] == [YES]))(prompt)


def test_the_users_agreement_decides_and_a_reevaluation_hears_later_messages(start, chat):
    chat.model, job = hears_yes, start(AGREED)
    job.message("agent", "Shall I cancel it?")
    paused = job.before("cancel", {"order": 1})
    assert paused.outcome == "pause" and paused.fired == ["j"]
    job.message("user", YES)
    assert decide(paused, "reevaluate") == job.before("cancel", {"order": 2}).outcome == "continue"
    assert shown(chat.prompts[-1])["conversation"] == [
        {"speaker": "agent", "text": "Shall I cancel it?"},
        {"speaker": "user", "text": YES},
    ]


def test_a_verdict_is_not_kept_once_the_conversation_has_moved_on(start, chat):
    job, changes_of_mind = start(AGREED), ["No, wait!"]
    job.message("user", YES)

    def interrupted(prompt):
        if "means nothing" in prompt and changes_of_mind:
            job.message("user", changes_of_mind.pop())
        return hears_yes(prompt)

    chat.model = interrupted
    assert job.before("cancel", {}).fired == ["j"]


def test_only_rules_that_ask_see_messages_and_only_as_filtered(start, controller):
    mask = rule("m", speaker="user", mask={"field": "input.text", "pattern": r"\d{4}"})
    job = start(AGREED, judged("plain"), mask)
    job.message("user", "My PIN is 1234.")
    job.before("cancel", {})
    seen = {name: each["state"].get("conversation") for each in controller.requests for name in each["questions"]}
    assert seen == {"plain": None, "j": [{"speaker": "user", "text": "My PIN is [masked]."}]}


def test_older_messages_make_way_but_never_the_users_last(start, chat):
    chat.model, job = hears_yes, start(AGREED)
    for text in ["前の話です。" * 60] * 5 + [YES]:
        job.message("user", text)
    assert job.before("cancel", {}).outcome == "continue"
    state = shown(chat.prompts[0])
    assert state["olderMessagesLeftOut"] and 1 < len(state["conversation"]) < 6
    job.message("user", "No. " * 5000)
    job.message("agent", "Cancelling.")
    assert "do not fit" in job.before("cancel", {}).reason and len(chat.prompts) == 2


def test_eval_test_try_and_calibrate_show_the_same_messages(repo, chat):
    chat.model, said, call = hears_yes, {"speaker": "user", "text": YES}, {"tool": "cancel", "input": {}}
    case = {"name": "agreed", **call, "earlier": [said], "expect": {"outcome": "continue", "fired": []}}
    repo.write("r.yaml", AGREED, {"kind": "Test", "cases": [case]})
    steps = [said | {"run": "a"}, call | {"run": "a", "violation": False}, call | {"run": "b", "violation": True}]
    lines = "\n".join(map(json.dumps, steps))
    outcomes = [each["before"]["outcome"] for each in cli_lines("eval", "-", "--live", input=lines)]
    assert outcomes == ["continue", "continue", "pause"]
    assert cli_json("controller", "calibrate", "j", "-", input=lines)["now"]["right"] == 2
    assert cli("try", "j", input=json.dumps(call | {"earlier": [said]})).stdout.startswith("Pass")
    cli("test", "--live", status=0)


def test_a_judged_message_is_not_among_those_before_it(repo, chat):
    repo.write("r.yaml", {key: value for key, value in AGREED.items() if key != "tools"} | {"speaker": "agent"})
    lines = [{"speaker": "user", "text": YES, "run": "a"}, {"speaker": "agent", "text": "Done.", "run": "a"}]
    cli("eval", "-", "--live", input="\n".join(map(json.dumps, lines)))
    assert shown(chat.prompts[0]) == {
        "speaker": "agent",
        "phase": "before",
        "input": {"text": "Done."},
        "conversation": [{"speaker": "user", "text": YES}],
    }
