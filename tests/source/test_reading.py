import json
import subprocess
import sys

import pytest
import yaml

from rulesctl import limits
from rulesctl.bundle.contents import encode_bundle
from rulesctl.source.files import read_file, scope_of
from rulesctl.source.reader import ParsedFile
from rulesctl.source.workspace import read_folder
from tests.support import cli, cli_json, field_rule, guardrail, rule

CLEAN = yaml.safe_dump(guardrail(rules=[field_rule("name", "equals", "Zoë")], description="a\nb\n"), allow_unicode=True)


def read(text, name="r.yaml"):
    return ParsedFile(name, text.encode() if isinstance(text, str) else text)


def contents(data, name="r.yaml"):
    file = read_file(name, data)
    assert file.sound, file.problems
    return [document.content for document in file.documents]


@pytest.mark.parametrize(
    "text", ["NO", "no", "on", "y", "2026-03-01", "012345670123", "12:30", "1_000", "0b1", "=", "01.5"]
)
def test_text_stays_text(text):
    assert read(f"value: {text}").documents == [{"value": text}]


def test_yaml_1_2_values():
    text = "[1, -2, 1.5, 1e3, 0x1F, 0o17, true, FALSE, ~, '1', !!str 2, 9007199254740993, {1: a, null: b}]"
    assert read(text).documents == [
        [1, -2, 1.5, 1000.0, 31, 15, True, False, None, "1", "2", 2**53 + 1, {"1": "a", "null": "b"}]
    ]


@pytest.mark.parametrize(
    "data",
    [
        *(CLEAN.encode(codec) for codec in ("utf-8-sig", "utf-16", "utf-16-be", "utf-32")),
        *(
            text.encode()
            for text in (CLEAN.replace("\n", "\r\n"), f"---\n{CLEAN}---\n", f"%YAML 1.2\n---\n# note\n{CLEAN}...\n")
        ),
    ],
)
def test_files_as_people_save_them(data):
    assert contents(data) == contents(CLEAN.encode())


def test_json_as_other_programs_write_it():
    document = guardrail(description="😀 \u2028 \x7f \\ud83d / \t")
    for text in (json.dumps(document, indent="\t"), json.dumps([document], ensure_ascii=False).replace("/", "\\/")):
        assert contents(text.encode("utf-8-sig"), "r.JSON")[0].description == document["description"]


def test_a_guardrail_in_any_letter_case():
    text = CLEAN.replace("custom", "Custom").replace("input", "Input").replace("block\n", "BLOCK\n")
    assert text != CLEAN and contents(text.encode()) == contents(CLEAN.encode())


def test_chained_merge_keys():
    [document] = read("a: &a {x: 1, y: 1}\nb: &b {<<: *a, y: 2}\nc: {z: 3, <<: [*b, {x: 9, w: 4}], '<': 0}").documents
    assert document["c"] == {"x": 1, "y": 2, "z": 3, "w": 4, "<": 0}


def test_every_repeated_key_is_an_error_that_names_both_lines():
    problems = read("rules: 1\nname: a\nrules: 2\nname: b\n").problems
    assert [each.position for each in problems] == [(3, 1), (4, 1)] and "lines 1 and 3" in problems[0].message


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}, *a{n}, *a{n}]\n" for n in range(40))


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: BOMB, "Aliases add more than 500,000"),
        (lambda: f"a: &a {'x' * 10**6}\nb: [{'*a, ' * 10**4}]", "Aliases add"),
        (lambda: "#" * (limits.FILE_BYTES + 1), "larger than 16 MiB"),
        (lambda: "[" * 10**6, "64 levels"),
        (lambda: "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(99)), "64 levels"),
        (lambda: "a: &a [*a]", "names no anchor"),
        (lambda: "a: !!python/object:os.system x", "not supported"),
        (lambda: "a: .nan", "JSON can't hold"),
        (lambda: "a: " + "9" * 5000, "JSON can't hold"),
        (lambda: "name: Zoë".encode("cp1252"), "not UTF-8"),
        (lambda: "name: abc\x01", "control character"),
        (lambda: "a:\n\tb: 1", "not valid YAML"),
    ],
)
def test_refusals(make, words):
    [problem] = read(make()).problems
    assert words in problem.message


def test_a_number_where_text_is_wanted_says_to_quote_it(repo):
    repo.write("r.yaml", CLEAN.replace("Zoë", "1.10"))
    [finding] = cli_json("lint", status=1)["findings"]
    assert "quote" in finding["message"] and '"1.10"' in finding["fix"]


def test_writing_out_defaults_changes_no_digest(repo):
    def bundle():
        return encode_bundle(read_folder(repo.policies).rulebook)

    repo.write("r.yaml", guardrail(), rule())
    plain = bundle()
    spelt = [field_rule(value=100.0) | {"quantifier": "any"}]
    repo.write(
        "r.yaml",
        rule(when="before", status="active", message="Rule r"),
        guardrail(rules=spelt, enabledForEvals=True, description=""),
    )
    repo.write("policy.yaml", {"kind": "Policy", "mustPassViolation": {"default": "stop", "alternatives": []}})
    repo.write("controller.yaml", {"kind": "Controller", "timeoutSeconds": 10, "model": "jev-1.14.0"})
    assert bundle() == plain


def test_scopes_by_folder():
    paths = [
        "a.yaml",
        "x/missions/m/a.yaml",
        "missions/m/x/a.yaml",
        "missions/m/jobs/a.yaml",
        "missions/e\u0301/jobs/j/x/a.yaml",
    ]
    assert [scope_of(path) for path in paths] == [(), (), ("m",), ("m",), ("\u00e9", "j")]


def test_symlinks_and_submodules_are_errors_and_hidden_files_are_not_read(repo):
    repo.write("r.YML", rule())
    repo.write(".hidden/x.yaml", "nonsense")
    commit = repo.commit()
    (repo.policies / "link.yaml").symlink_to("r.YML")
    (repo.policies / "module").mkdir()
    repo.git("update-index", "--add", "--cacheinfo", f"160000,{commit},policies/module")
    assert [each["file"] for each in cli_json("lint", status=1)["findings"]] == [
        "policies/link.yaml",
        "policies/module",
    ]
    cli("keys", "generate", "--out", repo.key, status=0)
    repo.commit()
    refusal = cli("publish", repo.dest, "--key", repo.key, status=1).output
    assert "symlink" in refusal and "submodule" in refusal


def test_many_files_read_in_parallel_give_the_same_result(repo):
    for number in range(40):
        repo.write(f"{number}.yaml", "a: [" if number == 7 else rule(f"r{number % 38}"))
    code = "import sys; from rulesctl.source import bulk; bulk._WORTH_IT = 1; from rulesctl.cli import main; main()"
    assert (
        subprocess.run([sys.executable, "-c", code, "lint"], capture_output=True, text=True).stdout
        == cli("lint", status=1).stdout
    )
