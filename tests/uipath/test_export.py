import json
import re
import subprocess
from itertools import product

import pytest

from rulesctl.model.calls import Call
from tests.lint.support import saved
from tests.support import ROOT, checker, cli, cli_json, field_rule, guardrail, judged, program, rule

APP = {"name": "Review", "version": 1, "folderName": "Shared"}
SAYS_WHICH_ARE_ACCEPTED = """
import json, sys
from pydantic import ValidationError
from uipath.agent.models.agent import AgentCustomGuardrail

def is_accepted(guardrail):
    try:
        return AgentCustomGuardrail.model_validate(guardrail).action.action_type != "unknown"
    except ValidationError:
        return False

json.dump([is_accepted(each) for each in json.load(sys.stdin)], sys.stdout)
"""


def leaf(field, **keys):
    return {"field": field, **keys}


def on_pay(id="r", **keys):
    return rule(id, tools=["pay"], **keys)


CONVERTIBLE = [
    rule("two-tools", "warning", tools=["pay", "refund"]),
    on_pay("or", check={"any": [leaf("input.amount", lessThan=1), leaf("input.note", equals=["x", "y"])]}),
    on_pay(
        "and", check={"all": [leaf("input.note", doesNotStartWith=["x", "y"]), leaf("output.ok", doesNotEqual=True)]}
    ),
    on_pay("late", when="after"),
    on_pay("both", check=leaf("payload", contains="secret")),
    on_pay("input", check=leaf("input", matchesRegex="(?i)SEC.ET|^y")),
    on_pay("always", when="both", check={"always": True}),
    on_pay("filter", remove=["output.ok"], check=leaf("input.note", isEmpty=True)),
]


def exported(repo, *documents, status=0):
    repo.write("rules.yaml", *documents)
    return cli_json("export", "uipath", status=status)


@pytest.mark.parametrize("document", CONVERTIBLE, ids=lambda each: each["id"])
def test_a_converted_rule_fires_as_the_rule_does(repo, document):
    checks = [checker(document).check_recorded, checker(*exported(repo, document)["guardrails"]).check_recorded]
    cases = product(["pay", "refund"], [0, 50, 500], ["", "x", "y", "a\nsecret"], [True, False, "secret"])
    for tool, amount, note, ok in cases:
        ours, theirs = (
            [
                (bool(step.results), step.filtered_output)
                for step in check(Call(tool, {"amount": amount, "note": note}, {"ok": ok}))
            ]
            for check in checks
        )
        assert ours == theirs


def test_a_converted_pattern_is_found_anywhere_by_a_match_at_the_start(repo):
    [converted] = exported(repo, on_pay(check=leaf("input.note", matchesRegex="(?i)DROP|^y")))["guardrails"]
    texts = ["then\ndrop it", "yes", "say"]
    assert [bool(re.match(converted["rules"][0]["value"], text)) for text in texts] == [True, True, False]


@pytest.mark.parametrize(
    ("document", "said"),
    [
        (judged(tools=["pay"]), "judged"),
        (rule(), "no `tools`"),
        (rule(tools=["p*"]), "glob"),
        (on_pay(severity="approvalRequired"), "`app`"),
        (on_pay(check={"not": leaf("input.a", equals=1)}), "no `not`"),
        (on_pay(check={"count": "input.a", "equals": 1}), "no `count`"),
        (on_pay(check={"earlier": {"tool": "a"}}), "no `earlier`"),
        (on_pay(check=leaf("input.a", equals="a", **{"as": "host"})), "`as: host`"),
        (on_pay(check={"expr": "input.a > 1 && input.b > 1"}), "no `expr`"),
        (on_pay(check={"expr": "!has(input.a)"}), "no `expr`"),
        (on_pay(check={"any": [leaf("input.a", equals=1), {"expr": "input.b > 1"}]}), "no `expr`"),
        (on_pay(remove=["input.a"], check={"expr": "input.b > 1"}), "no `expr`"),
        (on_pay(check=leaf("input.a", equals={"expr": "input.b"})), "fixed values"),
        (on_pay(check=leaf("input.a", equals=1, ifAbsent="fire")), "`ifAbsent: fire`"),
        (on_pay(check=leaf("context.a", equals=1)), "`context.a`"),
        (on_pay(check=leaf("output", equals=1)), "`output`"),
        (on_pay(check=leaf("input.a", equals=[1, 2], quantifier="every")), "every value"),
        (on_pay(check={"all": [leaf(f"input.{key}", equals=[*range(10)]) for key in "abcdefgh"]}), "over 100"),
        (on_pay(mask={"field": "output", "pattern": "a"}), "`mask`"),
        (on_pay(remove=["output.a.b"]), "top-level"),
        (guardrail(rules=[field_rule("**.a")]), "never find"),
        (guardrail(rules=[field_rule("a", "matchesRegex", r"\pL")]), "Python's `re`"),
        (guardrail(rules=[field_rule("a", "matchesRegex", "[[:alpha:]]")]), "Python's `re`"),
        (guardrail(action={"$actionType": "escalate"}), "`app`"),
    ],
)
def test_what_cannot_be_expressed_is_named(repo, document, said):
    result = exported(repo, document, guardrail("fine", tool="fax"), status=1)
    assert [each["id"] for each in result["guardrails"]] == ["fine"]
    assert [(each["id"], said in each["reason"]) for each in result["refused"]] == [(document["id"], True)]


def test_a_value_is_filled_in_and_a_memory_is_refused(repo):
    allowed = {"kind": "Value", "id": "allowed", "value": {"to": ["a", "b"]}}
    written = exported(repo, on_pay(check=leaf("input.to", doesNotEqual=["a", "b"])))
    assert (
        exported(repo, allowed, on_pay(check=leaf("input.to", doesNotEqual={"expr": "values.allowed.to"}))) == written
    )
    seen = {"kind": "Memory", "id": "seen", "tools": ["look"]}
    result = exported(repo, seen, on_pay(check=leaf("input.to", doesNotEqual={"expr": "memory.seen.to"})), status=1)
    assert not result["guardrails"] and "`memory.seen`" in result["refused"][0]["reason"]


def test_only_active_rules_of_the_scope_go_out_and_without_our_keys(repo):
    repo.write("missions/m/a.yaml", guardrail("m", tool="fax"))
    ours = guardrail(rules=[field_rule() | {"quantifier": "every"}], status="active", changeNote="Why")
    repo.write("rules.yaml", ours, guardrail("trial", status="shadow"))
    result = cli("export", "uipath", status=0)
    assert json.loads(result.stdout) == {"guardrails": [guardrail()]}
    assert "(trial)" in result.stderr and "Name a mission for the 1 rule" in result.stderr
    assert [each["id"] for each in cli_json("export", "uipath", "--mission", "m")["guardrails"]] == ["m", "g"]


def test_import_then_export_loses_nothing(repo):
    texts = ["NO", "1e3", "1.10", "012", "null", " x ", "a: b # c", "é\u200b😀", "line\nline", "'\"\\", "2026-03-01"]
    given = [
        guardrail(f"t{at}", [field_rule("a[*].b", "equals", text)], description=text) for at, text in enumerate(texts)
    ]
    given += [guardrail(f"n{at}", [field_rule(value=each)]) for at, each in enumerate([100.0, 1e22, -1e-7, 2**70])]
    given += [
        guardrail("empty", [field_rule("a", "isEmpty", "") | {"value": None}], description=None, enabledForEvals=False),
        guardrail("log", action={"$actionType": "log", "severityLevel": "Info", "message": None}),
        guardrail("filter", action={"$actionType": "filter", "fields": [{"path": "a.b", "source": "input"}]}),
        guardrail(
            "ask",
            action={
                "$actionType": "escalate",
                "app": APP | {"source": "Input"},
                "recipient": {"type": 1, "value": "7"},
            },
        ),
    ]
    cli("import", "uipath", saved(json.dumps({"guardrails": given})), status=0)
    back = cli_json("export", "uipath", status=0)["guardrails"]
    assert sorted(json.dumps(each, sort_keys=True) for each in back) == sorted(
        json.dumps(each, sort_keys=True) for each in given
    )


def test_uipaths_own_models_accept_exactly_what_is_exported(repo):
    """UiPath's package pins libraries against our lock file, so it has an environment of its own."""
    python = program("python", path=str(ROOT / ".tools/uipath/bin"))
    kinds = [*range(13), "UserEmail", "groupname", "StaticGroupName", "3", "nobody", None]
    shapes = [{}, {"value": "a"}, {"value": 1}, {"value": "a", "displayName": "A"}, {"argumentName": "a"}]
    shapes += [{"assetName": "a", "folderPath": "b"}, {"source": "toolOutput", "toolName": "a", "outputPath": "b"}]
    actions = [{"app": APP, "recipient": {"type": kind} | shape} for kind, shape in product(kinds, shapes)]
    apps = [None, "Review", {"name": "Review"}, APP | {"version": "2"}, APP | {"version": 1.5}, APP | {"id": 7}]
    actions += [{"app": app, "recipient": {"type": 3, "value": "a"}} for app in apps]
    asking = [guardrail(f"e{at}", action={"$actionType": "escalate"} | each) for at, each in enumerate(actions)]
    result = exported(repo, *CONVERTIBLE, *asking, status=1)
    refused = [each for each in asking if each["id"] in {note["id"] for note in result["refused"]}]
    sent = json.dumps([*result["guardrails"], *refused])
    done = subprocess.run(
        [python, "-c", SAYS_WHICH_ARE_ACCEPTED], input=sent, capture_output=True, text=True, check=True
    )
    assert json.loads(done.stdout) == [True] * len(result["guardrails"]) + [False] * len(result["refused"])
