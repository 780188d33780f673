"""Changes to rules on messages and sources are never passed as harmless when they are not."""

import pytest

from tests.support import cli_json, judged, rule


def known(*sources, **keys):
    return rule("r", "approvalRequired", {"field": "input.to", "notFrom": list(sources), **keys}, tools=["pay"])


def mailed(*sources):
    fields = [{"field": f"input.{key}", "as": "email", "notFrom": list(sources)} for key in ("to", "cc", *"abcde")]
    return rule("r", "approvalRequired", {"any": fields}, tools=["pay"])


def said(id="r", **keys):
    return rule(id, check={"field": "input.text", "contains": "secret"}, onViolation="reject", **keys)


def asked(part):
    return rule(check={"not": {"field": f"conversation.{part}", "contains": "delete"}}, tools=["delete"])


USER, MASK = known("conversation.user"), rule("m", speaker="user", mask={"field": "input.text", "pattern": "x+"})
ALARM = rule("alarm", check={"field": "conversation.user", "contains": "xx"}, tools=["pay"])
REQUEST = {"kind": "Memory", "id": "request", "speaker": "user"}
PAYEES = {"kind": "Memory", "id": "payees", "tools": ["list"], "each": {"field": "output.**.email", "as": "email"}}
MAY_LOOSEN = {"loosens", "both", "unknown"}


@pytest.mark.parametrize(
    ("old", "new", "directions"),
    [
        ([], [USER], {"tightens"}),
        *(
            ([], [known("conversation.user", **{"as": each})], {"tightens"})
            for each in ("email", "link", "host", "path")
        ),
        ([USER], [USER | {"severity": "mustPass"}], {"tightens"}),
        ([USER], [], {"loosens"}),
        ([USER], [USER | {"name": "Renamed"}], {"equivalent"}),
        ([USER], [known("conversation.user", "context.more")], {"loosens"}),
        ([USER], [known("context.more")], {"both"}),
        ([USER], [known("conversation.user", "['a', 'b']")], {"loosens"}),
        ([known("context.more", "conversation.user")], [known("context.more")], {"tightens"}),
        ([PAYEES, mailed("conversation.user")], [PAYEES, mailed("memory.payees", "conversation.user")], {"loosens"}),
        ([PAYEES, mailed("conversation.user", "memory.payees")], [PAYEES, mailed("conversation.user")], {"tightens"}),
        ([USER], [known("conversation.user", quantifier="every")], MAY_LOOSEN),
        ([USER], [known("conversation.user", **{"as": "link"})], MAY_LOOSEN),
        ([asked("lastUser")], [asked("user")], MAY_LOOSEN),
        ([], [said(speaker="agent")], {"tightens"}),
        ([said(speaker="agent")], [said(speaker="user")], {"both"}),
        ([said(speaker="agent")], [said()], {"both"}),
        ([ALARM], [ALARM, MASK], MAY_LOOSEN),
        ([ALARM], [ALARM, said(speaker="user")], MAY_LOOSEN),
        ([ALARM], [ALARM, said(speaker="agent")], {"tightens"}),
        ([REQUEST, known("memory.request")], [REQUEST | {"speaker": "agent"}, known("memory.request")], MAY_LOOSEN),
        ([judged(withConversation=True)], [judged()], MAY_LOOSEN),
    ],
)
def test_direction(repo, old, new, directions):
    repo.write("base.yaml", rule("base", tools=["other"]), {"kind": "Controller", "model": "jev-1.0.0"})
    for at, documents in enumerate((old, new)):
        for path in repo.policies.glob("r*.yaml"):
            path.unlink()
        for number, document in enumerate(documents):
            repo.write(f"r{number}.yaml", document)
        if at == 0:
            repo.commit()
    [change] = cli_json("diff", "HEAD")["changes"]
    assert change["direction"] in directions, change
