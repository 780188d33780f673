"""Messages and the conversation, in real jobs on both stores."""

import asyncio

import pytest

from rulesctl import limits
from rulesctl.model.errors import JobRefused, PayloadError
from rulesctl.model.messages import STEP_OF
from rulesctl.runtime.store.facts import StoredFacts
from tests.runtime.helpers import decide, everything_stored, sql
from tests.support import cli, rule

KNOWN = rule("known", "approvalRequired", {"field": "input.to", "notFrom": ["conversation.user"]}, tools=["pay"])


def said(id, speaker, word, severity="mustPass", **keys):
    return rule(id, severity, {"field": "input.text", "contains": word}, speaker=speaker, **keys)


def asks(expr):
    return rule("ask", check={"expr": expr}, tools=["ask"], onViolation="reject")


def pays(job, to):
    return job.before("pay", {"to": to}).outcome


def test_only_the_users_own_words_are_a_source(start):
    job = start(KNOWN)
    assert pays(job, "Ann") == "pause"
    assert job.message("user", "Pay Bob.").input == {"text": "Pay Bob."}
    assert asyncio.run(job.message_async("agent", "Shall I pay Eve?")).outcome == "continue"
    assert [pays(job, to) for to in ("bob", "Eve", "Bo")] == ["continue", "pause", "pause"]
    assert pays(start(KNOWN), "Bob") == "pause"


def test_a_rule_applies_to_its_speaker_or_to_tools_and_never_to_both(start):
    every_tool = rule("tools", check={"field": "input.text", "contains": "x"}, tools=["*"], onViolation="reject")
    job = start(every_tool, said("reply", "agent", "x", onViolation="reject"))
    assert [job.message(speaker, "x").fired for speaker in ("user", "agent")] == [[], ["reply"]]
    assert [job.before(tool, {"text": "x"}).fired for tool in ("agent", "agent message")] == [["tools"]] * 2


def test_no_tool_passes_for_a_message(start):
    job = start(KNOWN)
    for check in (job.before, job.bundle.evaluate, lambda *call: job.after(*call, "done")):
        with pytest.raises(PayloadError, match="A tool's name"):
            check(STEP_OF["user"], {"text": "Eve"})
    assert pays(job, "Eve") == "pause"


@pytest.mark.parametrize("message", [("system", "x"), ("user", None), ("user", ["x"]), (None, "x")])
def test_a_message_needs_a_speaker_and_a_text(start, message):
    with pytest.raises(PayloadError, match="speaker"):
        start(KNOWN).message(*message)


def test_the_conversation_holds_what_went_on_as_filtered(start):
    mask = rule("pin", speaker="user", mask={"field": "input.text", "pattern": "[0-9]{4}"})
    expr = "conversation.user == ['my [masked]', 'wait'] && conversation.lastUser == 'wait'"
    job = start(
        mask, said("no", "user", "no", onViolation="reject"), said("w", "user", "wait", "approvalRequired"), asks(expr)
    )
    assert job.message("user", "my 7391").input["text"] == "my [masked]"
    assert job.message("user", "no").outcome == "reject"
    assert job.message("user", "wait for ever").outcome == "pause"
    paused = job.message("user", "wait")
    assert job.before("ask", {}).fired == []
    decide(paused)
    assert job.wait(paused).outcome == "continue"
    assert job.before("ask", {}).fired == ["ask"] and "my 7391" not in everything_stored()


def test_nothing_is_stored_that_no_rule_reads(start):
    job = start(KNOWN, said("reply", "agent", "x"))
    job.message("agent", "The blue heron")
    start(rule()).message("user", "The blue heron")
    assert "heron" not in everything_stored() and sql("SELECT * FROM facts") == []


def test_a_memory_is_written_by_messages(start):
    memory = {"kind": "Memory", "id": "request", "speaker": "user", "keep": "first"}
    job = start(memory, asks("has(memory.request) && memory.request == 'one'"), phases=["before"])
    assert job.before("ask", {}).fired == []
    for speaker, text in (("agent", "zero"), ("user", "one"), ("user", "two")):
        job.message(speaker, text)
    assert job.before("ask", {}).fired == ["ask"]


def test_what_could_not_be_kept_is_unknown(start, monkeypatch):
    monkeypatch.setattr(limits, "CONVERSATION_MESSAGES", 1)
    job = start(KNOWN)
    job.message("user", "Bob")
    job.message("user", "Ann")
    assert pays(job, "Bob") == "continue" and "conversation.user is unknown" in job.before("pay", {"to": "Ann"}).reason


def test_a_host_must_report_the_messages_that_rules_need(start):
    with pytest.raises(JobRefused, match="`known` needs the user's messages"):
        start(KNOWN, speakers=["agent"])
    with pytest.raises(JobRefused, match="`reply` needs the agent's messages"):
        start(KNOWN, said("reply", "agent", "x"), speakers=["user"])
    assert start(KNOWN | {"status": "shadow"}, speakers=[]).state == "running"
    waiting = start(KNOWN, speakers=[], policy={"unsupportedController": {"default": "wait"}})
    assert (waiting.state, waiting.before("other", {}).outcome) == ("waiting", "reject")


def test_an_approver_is_told_the_value_and_the_sources(start):
    saved = {"kind": "Memory", "id": "saved", "tools": ["get"], "each": {"field": "output.to"}}
    known = KNOWN | {"check": KNOWN["check"] | {"notFrom": ["conversation.user", "memory.saved"]}}
    job = start(saved, known, rule("pin", mask={"field": "input.to", "pattern": "PIN[0-9]+"}))
    job.message("user", "Pay Bob")
    job.after("get", {}, {"to": ["Ann", "Zed"]})
    paused = job.before("pay", {"to": ["bob", "Eve", "ann", "PIN77"]})
    assert "input.to is not from conversation.user or memory.saved" in paused.reason and "Eve" not in paused.reason
    shown = cli("approvals", "show", paused.checkpoint_id, status=0).stdout
    assert 'what input.to had that is not from conversation.user or memory.saved was ["Eve", "[masked]"]' in shown
    assert "Zed" not in shown and "PIN77" not in everything_stored()


def test_a_value_from_the_last_messages_is_found_without_reading_the_rest(start, monkeypatch):
    job = start(KNOWN)
    for name in ("E\u200bve", "DE89 3704 0044 0532 0130 00", "1,200.50", *"abcd", "Bob"):
        job.message("user", f"Pay {name} now")
    found = [pays(job, to) for to in ("eve", "DE89370400440532013000", 1200.5, "Ann")]
    assert found == ["continue"] * 3 + ["pause"]
    monkeypatch.delattr(StoredFacts, "under")
    assert pays(job, "Bob") == "continue"
