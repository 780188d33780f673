"""Text that was meant as something else, beside text that only looks so."""

import json

import pytest

from tests.lint.support import fields, findings, findings_in, tools, verdicts
from tests.support import field_rule, guardrail, rule

HEAD = "kind: Rule\nid: a\nname: A\nseverity: mustPass\n"
TEXTS = [
    *[("equals", each, "not-an-expression") for each in ("input.other", "${input.other}", "{{ context.user.id }}")],
    *[("doesNotEqual", each, "not-an-expression") for each in ("$input.a", "$.input.a", 'input["a b"]', "values.top")],
    ("startsWith", "/home/${context.user}/", "not-an-expression"),
    ("matchesRegex", "^${input.other}$", "not-an-expression"),
    *[("equals", each, None) for each in ("output.txt", "values.yaml", "input", "inputs.a", "${HOME}")],
    ("contains", "${jndi:", None),
    *[("equals", each, "odd-character") for each in ("\u201cadmin\u201d", "\u2018admin\u2019", "\u201cadmin")],
    *[("equals", each, "odd-character") for each in ("ad\u200bmin", "\ufeffadmin", "a\xa0b", "a\xadb", "да\u200b")],
    ("contains", "\u201cdrop table\u201d", "odd-character"),
    ("matchesRegex", "su\u200bdo", "odd-character"),
    *[
        ("equals", each, None)
        for each in ("don\u2019t", "He said \u201cno\u201d", "\u200b", "\u2019tis", "山田\u3000太郎")
    ],
    *[("equals", each, None) for each in ("ok 👩\u200d💻", "ok ❤\ufe0f", "می\u200cروم")],
    *[("contains", each, None) for each in ("\u200b", "\u201c", "ad\u200bmin")],
    *[("matchesRegex", each, None) for each in ("a[\u200b-\u200d]b", "bad|\u200b", "a\u200b?b", r"a\x{200B}")],
    *[("equals", each, "comma-list") for each in ("admin, root", "admin,root", "EUR, USD", "a@x.io, b@x.io")],
    ("endsWith", ".pem, .key", "comma-list"),
    ("matchesRegex", "admin, root", "comma-list"),
    *[("equals", each, None) for each in ("Smith, John", "Austin, TX", "1,000", "1,000.50", "no, thank you")],
    ("matchesRegex", r"\d{1,3}", None),
    ("equals", "admin|root", "literal-text"),
    ("contains", "/admin/i", "literal-text"),
    *[("matchesRegex", each, "wrapped-pattern") for each in ("/admin/i", r"/a\/b/gi", "/^a$/", "/a|b/", r"/\d{9}/")],
    ("matchesRegex", r'r"\d+"', "wrapped-pattern"),
    *[("matchesRegex", each, None) for each in ("/etc/", r"/\.ssh/", "/(a|b)/", "/static/img", "/a/b/i", "[/]a/i")],
]


@pytest.mark.parametrize(("operator", "text", "code"), TEXTS)
def test_a_value(operator, text, code):
    expected = [f"warning {code}"] if code else []
    assert verdicts(rule(check={"field": "input.a", operator: ["x", text]})) == expected
    assert verdicts(guardrail(rules=[field_rule("a", operator, text)])) == expected
    if operator == "matchesRegex":
        assert verdicts(rule(mask={"field": "output", "pattern": text})) == expected


@pytest.mark.parametrize("name", ["\u201cpay\u201d", "pay\u200b"])
def test_a_name(name):
    for document in (
        rule(tools=[name]),
        rule(exceptTools=[name]),
        rule(check={"earlier": {"tool": name}}),
        rule(check={"field": f"input[{json.dumps(name, ensure_ascii=False)}]", "equals": 1}),
        guardrail(tool=name),
        guardrail(rules=[field_rule(name)]),
    ):
        assert verdicts(document) == ["warning odd-character"], document
    assert verdicts(rule(tools=[name]), tools(pay=fields(amount="number"))) == ["error odd-character"]


def test_both_spellings_may_be_listed():
    assert findings(rule(check={"field": "input.a", "equals": ["a b", "a\xa0b", "ab", "a\u200bb"]})) == []


@pytest.mark.parametrize(
    ("check", "fix"),
    [
        ("\n  type: match\n  field: input.a\n  equals: Admin, Owner", "[Admin, Owner]"),
        ("\n  type: match\n  field: input.a\n  equals: super user, root", "[super user, root]"),
        ("{type: match, field: input.a, equals: admin, root, a}", "equals: [admin, root, a]"),
        ("{type: match, field: input.a, equals: input.b}", "{expr: input.b}"),
        ("{type: match, field: input.a, greaterThan: input.b}", "{expr: input.b}"),
        ("{type: match, field: input.a, greaterThan: '${input.b}'}", "{expr: input.b}"),
        ("{type: match, field: input.a, startsWith: '/x/${input.b}'}", """{expr: '"/x/" + input.b'}"""),
        ("{type: match, field: input.a, matchesRegex: /admin/gi}", "`(?i)admin`"),
    ],
)
def test_the_fix(check, fix):
    [found] = findings_in({"a.yaml": f"{HEAD}check: {check}"})
    assert fix in found.fix
