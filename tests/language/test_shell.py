"""`as: command` and `commands()`. The lines are only read: none is run."""

import random
import shlex
import time

import pytest

from rulesctl.language.shell.commands import Command, read_line
from tests.engine.test_conditions import fires

READINGS = {
    "a b; c && d || e | f & g\nh |& i": "a b, c, d, e, f, g, h, i",
    "/bin/r\\\nm  'a'\"b\"\\c $'\\x41\\101\\u00e9' $\"d\"": "rm abc AAé d",
    "$'a\\0b'c": "ac",
    "a#b c # d \\\ne": "a#b c, e",
    "a \\ #b; c": "a  #b, c",
    "a\n\\b c": "a, b c",
    "a >f b 2>&1 c <>g {x}>h": "a b c",
    "a `b` `c \\`d\\``": "a `b` `c \\`d\\``, b, c `d`, d",
    "a ${x:-`b`} ${x#$(c)} <(d)": "a ${x:-`b`} ${x#$(c)} <(d), b, c, d",
    "x=$(a) y=(1 $(b)) c; z=1": "c, a, b",
    "PATH=. a; env GIT_PAGER=b c": "PATH=., a, env GIT_PAGER=b c, GIT_PAGER=b, c",
    "(a); { b; }; ! c; time { d; }; ((1 + $(e)))": "a, b, c, d, e, ((",
    "f() { a; }; function g { b; }; function h() (c)": "a, b, c",
    "if a; then b; elif c; then d; else e; fi": "a, b, c, d, e",
    "for x in do $(a); do b done; done; for ((;;)); do c; done; for x do d; done": "b done, c, d, a",
    "for x\nin a\ndo b; done; until c; do d; done <f": "b, c, d",
    "case $(a) in b|c) d;; (e) f;& *) g; esac": "d, f, g, a",
    "x=$(case a in b) c;; esac); d": "d, c",
    "[[ a < b && $(c) ]] || [ -f d ]": "[[ a < b && $(c) ]], [ -f d ], c",
    "a {b,c}d {1..3} {} '{e,f}' @{u} g{,h}": "a bd cd 1 2 3 {} {e,f} @{u} g gh",
    "a <<E x; b\n  $(c) `d` \\$(e)\n  E\nE2\nE\nf": "a x, b, f, c, d",
    "a <<'A' <<-B\n$(b)\nA\n\t$(c)\n\tB\nd": "a, d, c",
    "a <<E\nE\\\n\nb": "a, b",
    "sh <<'E'\na $b\nE": "sh, a $b",
    "cat <<E | sudo bash\na\nE": "cat, sudo bash, bash, a",
    "echo 'a; b' | sh; sh <<< c": "echo a; b, sh, a, b, sh, c",
    "bash -eo pipefail -c 'a; b' c": "bash -eo pipefail -c a; b c, a, b",
    "eval 'a;' b; trap c EXIT": "eval a; b, a, b, trap c EXIT, c",
    "command -v a; bash a.sh": "command -v a, bash a.sh",
    "find . -exec a {} \\; -ok b + {} +": "find . -exec a {} ; -ok b + {} +, a {}, b + {}",
    '"$HOME/bin/a" b': "a b",
    "for x in a b c; do >f; d $((1 + 2)) ${x:0:2}; done": ", d $((1 + 2)) ${x:0:2}",
    "": "",
}
WRAPPERS = [
    *("sudo -Eu root --", "sudo -uroot X=1", "sudo --user root", "sudo --us root", "doas -u b", "runuser -u b --"),
    *("env -i -u X Y=1", "env -", "env --chdir=/", "env -S", "command -p", "exec -a b", "builtin", "nohup", "coproc"),
    *("time -p", "/usr/bin/time -f %e", "timeout -k 1 --signal=9 5", "nice -n 5", "nice -5", "stdbuf -o L", "setsid"),
    *("xargs -0 -n 1", "xargs -I {}", "xargs -i", "watch -n 1", "flock -w 1 f", "chroot /", "ssh -p 22 h", "busybox"),
    *("docker exec -it -u b c", "docker --context b compose -f c exec d", "kubectl exec b --", "uv run --with b"),
]
UNKNOWN = [
    *("a '", 'a "', "a `", "a $(", "a ${", "a )", "(a", "a |", "if a", "done", "a; fi", "{ a", "a (b)", "a >", "a\0"),
    *("$a", '"$a"', "$(a)", "a$b", "$a/b", "/bin/r?", "/*/a", "[a]", "{a,b}", "r{m,}", "''", "a;;"),
    *('eval "$a"', 'sh -c "a $b"', "a | sh", "sh", "sh <f", "sh <(a)", "source <(a)", ". /dev/stdin", "sh <<E\n$a\nE"),
    *("echo a | (sh)", "echo -e 'a\\nb' | sh", "echo a >f | sh", "printf %s a | sh", "sudo -s", "sudo $a b"),
    *("timeout $a b", "xargs sh -c", "xargs env", "xargs -I{} {}", "xargs -I% sh -c 'a %'", "find -exec {} \\;"),
    *("xargs eval a", "xargs timeout 5", "xargs xargs", "env A=$b c", "hash -p b a", "a ${b@P}", "a ${ b; }"),
    *("x='a[$(b)]'; c $((x))", "a \"${x:-'$(b)'}\"", "a ${x:='a[$(b)]'} ${y:x}", "printf -v 'a[$(b)]' c"),
]


def lines_of(text):
    reading = read_line(text)
    assert not reading.unknown
    return [" ".join((each.program, *each.args)) for each in reading.commands]


@pytest.mark.parametrize(("text", "expected"), READINGS.items())
def test_each_command_is_found(text, expected):
    assert ", ".join(lines_of(text)) == expected


@pytest.mark.parametrize("wrapper", WRAPPERS)
def test_a_wrapper_is_listed_with_what_it_runs(wrapper):
    assert lines_of(f"{wrapper} a -n b")[1:] == ["a -n b"]


@pytest.mark.parametrize("text", UNKNOWN)
def test_what_can_not_be_told_is_unknown(text):
    assert read_line(text).unknown


def test_a_command_has_its_writes_its_input_and_what_runs_it():
    assert read_line("sudo a b >c 2>>d &>e >&f 2>&1 <<<g; { h; } >|i").commands == (
        Command("sudo", ("a", "b"), ("c", "d", "e", "f"), "g", ()),
        Command("a", ("b",), (), "g", ("sudo",)),
        Command("h", (), (), "", ()),
        Command("", (), ("i",), "", ()),
    )


def test_an_allow_list_holds():
    check = {"not": {"field": "input.line", "as": "command", "matchesRegex": "^git log( |$)", "quantifier": "every"}}
    assert not fires(check, {"line": "git  'log' --grep 'a; b' # c\ngit log"})
    hidden = [
        "; a",
        " $(a)",
        ' "`a`"',
        " <(a)",
        " ${x:-`a`}",
        " \\ #;a",
        " <<E\n`a`\nE",
        "\n\\a",
        "; >a",
        " $(($(git log)))",
        " >$(a)",
    ]
    assert [
        each for each in [*hidden, *(f"; {each}" for each in UNKNOWN)] if not fires(check, {"line": f"git log{each}"})
    ] == []


def test_only_known_commands_gives_part_of_a_line():
    line = {"line": "a; $b"}
    assert fires({"expr": "commands(input.line).exists(c, c.program == 'b')"}, line)
    assert fires({"expr": "size(commands(input.line)) > 5"}, line)
    assert not fires({"expr": "knownCommands(input.line).map(c, c.program) != ['a']"}, line)


def test_quoted_words_come_back_through_any_number_of_shells():
    rng = random.Random(1)
    for _ in range(300):
        args = tuple("".join(rng.choices("a é'\"\\$`(){},;#\n*<|", k=rng.randint(0, 6))) for _ in range(3))
        text = shlex.join(["a", *args])
        for _ in range(rng.randint(0, 3)):
            text = shlex.join([*rng.choice([["sh", "-c"], ["eval"], ["sudo", "bash", "-ec"]]), text])
        reading = read_line(text)
        assert (reading.commands[-1].args, reading.unknown) == (args, "")


@pytest.mark.parametrize(
    "unit",
    ["a|", "$(", "(", ")", "{ ", "${a:-", "a=(", "$((", "<<a ", "sudo ", "eval ", "{a,b}", "[", "{", "fi ", "a) "],
)
def test_a_huge_line_is_read_quickly_or_is_unknown(unit):
    began = time.process_time()
    readings = [read_line("a; " + unit * count + "a") for count in (15_000, 200_000)]
    assert time.process_time() - began < 3
    assert readings[1].unknown or unit in "[{"
