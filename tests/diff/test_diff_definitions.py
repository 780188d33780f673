"""Expressions, Values and Memories in reviews and revisions."""

import json

import pytest

from rulesctl.diff import compare
from rulesctl.source import bulk
from rulesctl.source.repository import Repository
from tests.support import cli, cli_json, rule


def value(held, id="listed", **keys):
    return {"kind": "Value", "id": id, "value": held, **keys}


def memory(id="user", **keys):
    return {"kind": "Memory", "id": id, "tools": ["get_user"], **keys}


def deny(id="deny", operator="equals", expr="values.listed", **keys):
    return rule(id, check={"field": "input.to", operator: {"expr": expr}}, tools=[id], **keys)


def saying(text, id="r", **keys):
    return rule(id, check={"expr": text}, tools=["pay"], **keys)


def entries(*arguments):
    return {each["id"]: each for each in cli_json("diff", *arguments)["changes"]}


def directions(*arguments):
    return {
        name: (each["direction"], {use["id"]: use["direction"] for use in each["rules"]})
        for name, each in entries(*arguments).items()
    }


def calls(repo, *lines):
    (repo.root / "calls.jsonl").write_text("\n".join(map(json.dumps, lines)))
    return "calls.jsonl"


@pytest.fixture
def base(repo):
    repo.write("listed.yaml", value(["a"]))
    repo.write("deny.yaml", deny())
    return repo.commit("Start")


def test_a_value_is_one_entry_with_one_note(repo, base):
    repo.write("allow.yaml", deny("allow", "doesNotEqual"))
    base = repo.commit()
    repo.write("listed.yaml", value(["a", "b"]))
    assert directions(base) == {"listed": ("both", {"allow": "loosens", "deny": "tightens"})}
    line = 'Rule `allow`: Loosens. Looser: `allow {"to": "b"}`: stop, now continue.'
    for format in ("text", "markdown"):
        said = cli("diff", base, "--check", "--format", format, status=1).stdout
        assert line in said
        assert 'adds "b"' in said
    repo.write("listed.yaml", value(["a", "b"], changeNote="B joined."))
    repo.commit()
    assert "Note: B joined." in cli("diff", base, "HEAD", "--check", status=0).stdout


def test_an_allow_list_that_needs_its_field_has_a_direction(repo, base):
    repo.write(
        "deny.yaml", rule(check={"field": "input.to", "doesNotEqual": {"expr": "values.listed"}, "ifAbsent": "fire"})
    )
    base = repo.commit()
    repo.write("listed.yaml", value(["a", "b"]))
    assert directions(base) == {"listed": ("loosens", {"r": "loosens"})}


def test_a_rule_answers_only_for_its_own_edit(repo, base):
    repo.write("listed.yaml", value(["b"], changeNote="Moved."))
    repo.write("deny.yaml", deny(message="No."))
    assert directions(base, "--check") == {"listed": ("both", {"deny": "both"}), "deny": ("equivalent", {})}
    repo.write("listed.yaml", value(["a", "b"]))
    repo.write("deny.yaml", deny(severity="warning"))
    assert directions(base) == {"listed": ("tightens", {"deny": "tightens"}), "deny": ("loosens", {})}


def test_moving_a_list_into_a_value_and_back_is_equivalent(repo, base):
    (repo.policies / "listed.yaml").unlink()
    repo.write("deny.yaml", rule("deny", check={"field": "input.to", "equals": ["a"]}, tools=["deny"]))
    expected = {"listed": ("equivalent", {}), "deny": ("equivalent", {})}
    assert directions(base) == expected
    inline = repo.commit()
    repo.git("revert", "--no-edit", "HEAD")
    assert directions(inline) == expected


def test_a_changed_rule_is_compared_with_the_unchanged_values_that_it_names(repo, base):
    repo.write("more.yaml", value(["a", "b"], "more"))
    base = repo.commit()
    repo.write("deny.yaml", deny(expr="values.more"))
    assert directions(base) == {"deny": ("tightens", {})}


@pytest.mark.parametrize("moved_to", [None, "missions/m/listed.yaml"])
def test_taking_a_value_from_its_rule_is_not_equivalent(repo, base, moved_to):
    (repo.policies / "listed.yaml").unlink()
    if moved_to:
        repo.write(moved_to, value(["a"]))
    assert directions(base) == {"listed": ("unknown", {"deny": "unknown"})}
    cli("diff", base, "--check", status=1)


def test_a_move_that_its_rules_still_see_is_equivalent(repo):
    repo.write("listed.yaml", value(["a"]))
    repo.write("missions/m/deny.yaml", deny())
    base = repo.commit()
    repo.git("mv", "policies/listed.yaml", "policies/missions/m/")
    assert directions(base) == {"listed": ("equivalent", {"deny": "equivalent"})}
    assert entries(base)["listed"]["summary"] == "now visible in mission m (was the workspace)."


def test_a_value_does_not_lend_its_note_to_a_deleted_rule_of_the_same_id(repo, base):
    repo.write("deny.yaml", value(1, "deny", changeNote="New."))
    assert cli_json("diff", base)["unexplained"] == ["deny"]


@pytest.mark.parametrize(
    "written",
    [
        "values . listed",
        "\"values['listed']\"",
        r'"\x76alues.\u006cisted"',
        r"'values[''\154isted'']'",
        '"val\\\n  ues.listed"',
    ],
)
def test_a_rule_is_found_however_it_spells_the_name(repo, base, written):
    repo.write(
        "deny.yaml",
        "kind: Rule\nid: deny\nname: D\nseverity: mustPass\n"
        f"check:\n type: match\n field: input.to\n equals:\n  expr: {written}\n",
    )
    base = repo.commit()
    repo.write("listed.yaml", value(["a", "b"]))
    assert directions(base) == {"listed": ("tightens", {"deny": "tightens"})}


def test_only_related_files_are_parsed(repo, base, monkeypatch):
    for number in range(20):
        repo.write(f"r{number}.yaml", saying("input.cc in values.other", f"r{number}"))
    repo.write("other.yaml", value(["a"], "other"))
    base, parsed, read = repo.commit(), set(), bulk.read_file
    repo.write("listed.yaml", value(["b"]))
    monkeypatch.setattr(bulk, "read_file", lambda path, data: parsed.add(path) or read(path, data))
    compare(Repository(repo.policies), base)
    assert parsed == {"listed.yaml", "deny.yaml"}


def test_a_value_reaches_a_rule_through_memories(repo):
    repo.write("listed.yaml", value(["a"]))
    repo.write("user.yaml", memory(onlyIf={"expr": "input.id in values.listed"}))
    repo.write("seen.yaml", memory("seen", value="has(memory.user)"))
    repo.write("r.yaml", saying("memory.seen == true"))
    base = repo.commit()
    repo.write("listed.yaml", value(["b"]))
    assert directions(base) == {"listed": ("unknown", {"r": "unknown"})}


@pytest.mark.parametrize(
    ("keys", "direction", "words"),
    [
        ({"keep": "first"}, "both", "its keep is now first (was: latest)."),
        ({"tools": ["find"]}, "both", "its list of tools is now find (was: get_user)."),
        ({"description": "Who."}, "equivalent", "its description changed."),
    ],
)
def test_a_change_to_a_memory(repo, keys, direction, words):
    repo.write("user.yaml", memory())
    repo.write("r.yaml", saying("memory.user.tier == 'basic'"))
    base = repo.commit()
    repo.write("user.yaml", memory(**keys))
    assert directions(base) == {"user": (direction, {"r": direction})}
    assert entries(base)["user"]["summary"] == words


@pytest.mark.parametrize(
    ("keep", "tool", "field", "direction", "reaches"),
    [
        ("latest", "get_user", "output.tier", "tightens", True),
        ("first", "get_*", "output.**.tier", "unknown", True),
        ("first", "get_user", "output.dob", "tightens", False),
        ("first", "get_trip", "output.tier", "tightens", False),
    ],
)
def test_a_filter_changes_what_a_memory_keeps(repo, keep, tool, field, direction, reaches):
    repo.write("user.yaml", memory(keep=keep))
    repo.write("r.yaml", saying("memory.user.tier == 'basic'"))
    base = repo.commit()
    repo.write("hide.yaml", rule("hide", remove=[field], tools=[tool]))
    found = {"run": "1", "tool": "get_user", "input": {}, "output": {"tier": "gold"}}
    entry = entries(base, "--replay", calls(repo, found, {"run": "1", "tool": "pay", "input": {}}))["hide"]
    assert entry["direction"] == direction
    assert ("unknown in memory.user, so it may change the result of r." in entry["reason"]) == reaches
    assert entry["replay"]["outcomes"].get("continue, now stop", 0) == reaches


@pytest.mark.parametrize(
    ("old", "new", "direction", "words"),
    [
        (saying("input.n > 1"), saying("input.n > 2"), "loosens", "input.n is above 2 (was: input.n is above 1)"),
        (
            saying("input.n > most", let={"most": "1"}),
            saying("input.n > most", let={"most": "2"}),
            "loosens",
            "its let most is now 2 (was: 1)",
        ),
        (rule(), rule(check={"field": "input.amount", "greaterThan": 100, "ifAbsent": "fire"}), "tightens", "ifAbsent"),
        (rule(check={"field": "input.amount", "greaterThan": 100, "ifAbsent": "fire"}), rule(), "loosens", "ifAbsent"),
        (saying("input.n > 1"), saying("input.n > 1", severity="warning"), "loosens", "now warns"),
        (
            value({"a": {"b": 1}, "c": 1}, "r"),
            value({"a": {"b": True}}, "r"),
            "equivalent",
            "a.b is now true (was 1); drops c",
        ),
    ],
)
def test_the_words_say_what_changed(repo, old, new, direction, words):
    repo.write("r.yaml", old)
    base = repo.commit()
    repo.write("r.yaml", new)
    entry = entries(base)["r"]
    assert entry["direction"] == direction
    assert words in entry["summary"]


def test_respelling_an_expression_is_no_change(repo):
    repo.write("r.yaml", saying("input.a == 'x' && input.b > 100 && has(input.c)"))
    base = repo.commit()
    repo.write("r.yaml", saying('(input.a=="x") &&\n ((input.b > 1e2) && has( input.c ))'))
    repo.commit()
    assert entries(base) == {}
    assert len(cli_json("log", "r")["revisions"]) == 1


def test_a_replay_gives_each_side_its_own_values_and_memories(repo):
    repo.write("user.yaml", memory())
    repo.write("missions/m/most.yaml", value(1, "most"))
    repo.write("missions/m/r.yaml", saying("memory.user.n > values.most"))
    base = repo.commit()
    found = [{"run": "1", "tool": "get_user", "input": {}, "output": {"n": n}} for n in (0, 2)]
    file = calls(repo, *found, {"run": "1", "tool": "pay", "input": {}})
    for name, path, document in (
        ("most", "missions/m/most.yaml", value(5, "most")),
        ("user", "user.yaml", memory(keep="first")),
    ):
        repo.git("checkout", ".")
        repo.write(path, document)
        assert entries(base, "--replay", file)[name]["replay"]["outcomes"] == {"stop, now continue": 1}


def test_now_stands_in_for_a_missing_time(repo):
    repo.write("r.yaml", saying("now.getHours() >= 17"))
    base = repo.commit()
    repo.write("r.yaml", saying("now.getHours() >= 19"))
    file = calls(repo, {"tool": "pay", "input": {}}, {"tool": "pay", "input": {}, "time": "2027-01-01T18:00:00Z"})
    for options, changed in (((), 1), (("--now", "2027-01-01T17:30:00Z"), 2), (("--now", "2027-01-01T09:00:00Z"), 1)):
        assert cli_json("diff", base, "--replay", file, *options)["replay"]["changed"] == changed


def test_values_and_memories_have_revisions_of_their_own(repo, base):
    repo.write("listed.yaml", value(["a", "b"], changeNote="B joined."))
    repo.write("user.yaml", memory(key="input.id"))
    repo.write("r.yaml", saying("input.id in memory.user"))
    revisions = repo.publish().rulebook.revisions
    assert {name: each.number for name, each in revisions.items()} == {"listed": 2, "deny": 1, "user": 1, "r": 1}
    assert [each["note"] for each in cli_json("log", "listed")["revisions"]] == ["B joined.", "Start"]
    assert cli_json("show", "listed@1")["summary"] == 'Holds ["a"]'
    assert "# After get_user: keeps the latest output by input.id" in cli("show", "user").stdout
    listed = cli_json("list")
    assert [(each["id"], each["revision"]) for each in listed["values"] + listed["memories"]] == [
        ("listed", 2),
        ("user", 1),
    ]
