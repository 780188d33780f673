"""Messages, the conversation and sources."""

import pytest

from tests.lint.support import fields, tools, verdicts
from tests.support import rule


def from_(source, **keys):
    return rule(tools=["send"], check={"field": "input.to", "notFrom": source, **keys})


@pytest.mark.parametrize(
    ("source", "memory", "is_own"),
    [
        ("memory.m", {"key": "input.to"}, True),
        ("memory.m", {"each": {"field": "input.to", "as": "email"}}, True),
        ("memory.m", {"each": "input.people", "key": "item.email.lowerAscii()"}, True),
        ("memory.m", {"let": {"who": "input.to"}, "value": "[output.a, who]"}, True),
        ("memory.m", {"speaker": "agent"}, True),
        ("memory.m[input.id]", {"key": "output.id", "value": "input.to"}, True),
        ("memory.m.map(k, k)", {"key": "input.to"}, True),
        ("memory.m", {"speaker": "user", "each": {"field": "input.text", "as": "link"}}, False),
        ("memory.m", {"key": "output.to", "value": "input.to", "onlyIf": {"expr": "has(input.a)"}}, False),
        ("memory.m[input.id].owner", {"key": "input.id"}, False),
        ("memory.m.map(k, memory.m[k].owner)", {"key": "input.id"}, False),
        ("conversation.agent", None, True),
        ("input.cc", None, True),
        ("conversation.user.filter(t, t != input.a)", None, False),
    ],
)
def test_a_source_that_the_agent_fills(source, memory, is_own):
    steps = {} if memory and "speaker" in memory else {"tools": ["get"]}
    memories = [{"kind": "Memory", "id": "m", **steps, **memory}] if memory else []
    assert verdicts(from_([source]), *memories) == ["warning own-source"] * is_own


@pytest.mark.parametrize(
    "document",
    [
        from_(["conversation.users"]),
        from_(["conversation"]),
        from_(["memory.nothing"]),
        from_([]),
        rule(check={"field": "conversation.lastuser", "contains": "x"}),
        rule(speaker="user", check={"field": "output.text", "contains": "x"}),
        rule(speaker="user", check={"field": "input.body", "contains": "x"}),
        rule(speaker="user", check={"expr": "input.body == 'x'"}),
        rule(speaker="user", tools=["send"], check={"field": "input.text", "contains": "x"}),
        rule(speaker="agent", mask={"field": "input.body", "pattern": "x"}),
        rule(remove=["conversation.user"]),
    ],
)
def test_what_could_never_work_is_reported(document):
    assert verdicts(document)


def test_the_field_is_held_to_the_tools_schema():
    assert verdicts(from_("conversation.user"), tools(send=fields(to="string"))) == []
    assert verdicts(from_("conversation.user"), tools(send=fields(recipient="string")))


@pytest.mark.parametrize(
    ("comparison", "found"),
    [
        *(({"startsWith": text}, []) for text in ("https://", "https://x.example/A", "mailto:a", "ftp")),
        ({"equals": "https://x.example/"}, []),
        ({"contains": "x.example"}, []),
        ({"equals": "x.example"}, ["error matches-nothing"]),
        *(({"startsWith": text}, ["error matches-nothing"]) for text in ("http://x", "www.x", "https://X.example/")),
        ({"doesNotStartWith": "https://x.example"}, ["warning open-suffix"]),
    ],
)
def test_a_link_is_compared_in_its_one_spelling(comparison, found):
    assert verdicts(rule(check={"field": "input.body", "as": "link", **comparison})) == found
