"""A job on 0.1.0 refuses a bundle that it would misread, and loads any other.

The fixture's bundle.schema.json is what its decoder takes. That decoder lets any text through as a path.
"""

import json

import jsonschema_rs
import pytest

from rulesctl.bundle.contents import decode_bundle, encode_bundle
from rulesctl.source.workspace import read_folder
from tests.support import field_rule, guardrail, judged, rule
from tests.upgrade.site import FIXTURE


def mask(**keys):
    return rule(mask={"field": "output", "pattern": r"(\d+)", **keys})


def total(**keys):
    return rule(check={"total": {"tool": "pay", **keys}, "greaterThan": 1})


def setting(kind, **keys):
    return {"kind": kind, **keys}


SAID = {"field": "conversation.user", "contains": "yes"}
NEW = {
    "expr": rule(check={"expr": "input.a > input.b"}),
    "let": rule(check={"expr": "large"}, let={"large": "input.a > 1"}),
    "computed value": rule(check={"field": "input.a", "equals": {"expr": "input.b"}}),
    "ifAbsent": rule(check={"field": "input.a", "equals": 1, "ifAbsent": "fire"}),
    "notFrom": rule(check={"field": "input.a", "notFrom": ["context.known"]}),
    "Value": setting("Value", id="v", value=1),
    "Memory": setting("Memory", id="m", tools=["get"]),
    "Memory of messages": setting("Memory", id="m", speaker="user"),
    "speaker": rule(check={"field": "input.text", "contains": "x"}, speaker="user"),
    "withConversation": judged(withConversation=True),
    "approval.people": rule("r", "approvalRequired", approval={"people": 2}),
    "approval.timeout": rule("r", "approvalRequired", approval={"timeout": "1h"}),
    **{f"as: {each}": rule(check={"field": "input.a", "as": each, "contains": "x"}) for each in ("link", "command")},
    **{
        f"conversation.{part}": rule(check=SAID | {"field": f"conversation.{part}"})
        for part in ("user", "agent", "lastUser")
    },
    "conversation, counted": rule(check={"count": "conversation.user", "greaterThan": 3}),
    "conversation, nested": rule(check={"any": [{"not": SAID}, {"field": "input.a", "equals": 1}]}),
    "conversation in onlyIf": judged(onlyIf=SAID),
    "conversation in a filter": rule(check=SAID, remove=["output.a"]),
    "conversation in a shadow rule": rule(check=SAID, status="shadow"),
    "mask.group": mask(group=1),
    "mask.checksum luhn": mask(checksum="luhn"),
    "mask.checksum iban": mask(checksum="iban"),
    "mask.key": mask(key="secret"),
    "mask.lines": mask(lines=True),
    "total.across mission": total(across="mission"),
    "total.across workspace": total(across="workspace"),
    "total.within": total(within="1h"),
    "approvalTimeout": setting("Policy", approvalTimeout="1h"),
    "recordPayloads as a share": setting("Policy", recordPayloads=0.5),
    "provider": setting("Controller", provider="openai", model="m", baseUrl="https://judge.example/v1"),
    "gitlab": setting("Access", members=[{"email": "a@corp.example", "gitlab": "@a", "roles": ["auditor"]}]),
}
NEW |= {key: NEW["provider"] | {key: value} for key, value in (("probabilities", "none"), ("contextTokens", 8192))}
AS_BEFORE = {
    "a guardrail over rows": guardrail(rules=[field_rule("[*].amount"), field_rule("[*].a[*].b", source="output")]),
    "a filter over rows": guardrail(
        action={"$actionType": "filter", "fields": [{"path": "[*].a", "source": "output"}]}
    ),
    "a Rule over rows": rule(check={"field": "input[*].a", "equals": 1}),
    "a field named conversation": rule(check={"field": "input.conversation.user", "equals": 1}),
    "requireMission": setting("Policy", requireMission=False, recordPayloads=1),
    "defaults of a total": total(across="job"),
    "defaults of a mask": mask(lines=False),
    "defaults of a rule": rule("r", "approvalRequired", approval={"people": 1}),
    "defaults of the controller": setting("Controller", provider="typesafe"),
    "a guarantee": setting("Guarantee", id="g", name="Never", tools=["pay"], atLeast="reject"),
}
OLD_DECODER = jsonschema_rs.validator_for(json.loads((FIXTURE / "bundle.schema.json").read_text()))


def rulebook_of(document, folder):
    kind = document.get("kind")
    name = kind.lower() if kind in ("Policy", "Controller", "Access") else "new"
    (folder / "base.yaml").write_text(json.dumps(rule("base")))
    (folder / f"{name}.yaml").write_text(json.dumps(document))
    workspace = read_folder(folder)
    assert [file.path for file in workspace.files if not file.sound] == [], document
    return workspace.rulebook


@pytest.mark.parametrize("name", NEW)
def test_a_new_construct_is_refused(name, tmp_path):
    assert not OLD_DECODER.is_valid(json.loads(encode_bundle(rulebook_of(NEW[name], tmp_path))))


@pytest.mark.parametrize("name", AS_BEFORE)
def test_rules_without_one_still_load(name, tmp_path):
    data = encode_bundle(rulebook := rulebook_of(AS_BEFORE[name], tmp_path))
    assert OLD_DECODER.is_valid(json.loads(data)) and b"[**]" not in data
    assert decode_bundle(data).contents() == rulebook.contents()
