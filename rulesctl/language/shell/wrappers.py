"""Programs that run other commands, and where in their arguments those are."""

import re
from collections.abc import Iterator
from functools import cache
from itertools import pairwise
from typing import NamedTuple

from rulesctl.language.shell.words import EXPANDED, SPLIT, Word, joined, literal

SHELLS = {"sh", "bash", "dash", "zsh", "ksh", "mksh", "ash", "rbash", "fish", "csh", "tcsh"}
UNKNOWN = Word("?", EXPANDED)
Run = list[Word] | Word | None  # a command's words, a script, or the script on standard input


class Wrapper(NamedTuple):
    """How a program takes the command that it runs.

    Options are listed with spaces between, and one letter is a short option.
    """

    valued: str = ""  # the options that take a value
    operands: int = 0  # how many words stand between the options and the command
    idle: str = ""  # the options with which it runs nothing
    script: str = ""  # the options whose value is a script
    shell: str = ""  # the options with which, given no command, it starts a shell; `*` for always
    joins: bool = False  # whether a shell is given the command's words as one text


_SUDO = "u g h p C D R T U r t a c user group host prompt close-from chdir chroot command-timeout other-user role type"
_CONTAINER = (
    "e u w v p l m h a c env env-file user workdir volume volumes-from publish label memory hostname name network net "
    "mount platform entrypoint cpus gpus add-host cap-add cap-drop device restart pull shm-size tmpfs ulimit pid ipc "
    "security-opt index detach-keys log-driver log-opt dns expose link group-add runtime"
)
_ENGINES = {"docker", "podman", "nerdctl", "docker-compose"}
_ENGINE = Wrapper("c H l f p context host config log-level file project-name project-directory profile env-file")
REMOTE = {*_ENGINES, "kubectl", "oc", "ssh"}
_RUNNER = Wrapper("p with python project directory group extra package env-file")
_SU = Wrapper("s g G w u shell group supp-group user", 1, script="c command session-command", shell="*")
_WRAPPERS = {
    **dict.fromkeys(["nohup", "builtin", "setsid", "busybox", "unbuffer", "chronic", "noglob", "coproc"], Wrapper()),
    **dict.fromkeys(["uv run", "poetry run", "pipenv run", "bundle exec", "pnpm exec"], _RUNNER),
    **dict.fromkeys(["pdm run", "hatch run", "pipx run", "uvx", "bunx", "pnpm dlx", "yarn dlx", "yarn exec"], _RUNNER),
    **dict.fromkeys(["conda run", "mamba run", "micromamba run"], Wrapper("n p name prefix cwd")),
    "sudo": Wrapper(_SUDO, idle="l e v K V list edit validate", shell="s i shell login"),
    "doas": Wrapper("u C a", shell="s"),
    "pkexec": Wrapper("user", shell="*"),
    "su": _SU,
    "runuser": _SU,
    "env": Wrapper("u C P a unset chdir argv0", script="S split-string"),
    "command": Wrapper(idle="v V"),
    "exec": Wrapper("a"),
    "time": Wrapper("f o format output"),
    "timeout": Wrapper("s k signal kill-after", 1),
    "nice": Wrapper("n adjustment"),
    "ionice": Wrapper("c n class classdata", idle="p P u pid"),
    "chrt": Wrapper("T P D", 1, idle="p m pid max"),
    "taskset": Wrapper("", 1, idle="p pid"),
    "stdbuf": Wrapper("i o e input output error"),
    "caffeinate": Wrapper("t w"),
    "chroot": Wrapper("userspec groups", 1, shell="*"),
    "unshare": Wrapper("R w S G root wd setuid setgid propagation map-user map-group", shell="*"),
    "nsenter": Wrapper("t S G target setuid setgid", shell="*"),
    "flock": Wrapper("w E timeout wait conflict-exit-code", 1, script="c command"),
    "script": Wrapper("E I O B T m o", 1, script="c command", shell="*"),
    "strace": Wrapper("a b e E I o O p P s S u X output trace"),
    "ltrace": Wrapper("a e l n o p s u"),
    "watch": Wrapper("n q interval equexit", joins=True),
    "xargs": Wrapper("a d E I J L n P R s S arg-file delimiter max-args max-procs max-chars process-slot-var"),
    "parallel": Wrapper("j n N L I a S P d jobs max-args arg-file sshlogin colsep joblog delay timeout"),
    "ssh": Wrapper("b B c D E e F I i J L l m O o p Q R S W w", 1, idle="N V G Q O W T", shell="*", joins=True),
    **dict.fromkeys(["npx", "npm exec"], Wrapper("p w package workspace", script="c call")),
    "direnv exec": Wrapper("", 1),
}  # fmt: skip
_FIRST_WORDS = {name.partition(" ")[0] for name in _WRAPPERS}
# These run the command after `--`.
_AFTER_DASHES = {"kubectl", "oc", "doppler", "op", "aws-vault", "dotenv", "mise"}
_STANDARD_INPUT = re.compile(r"-|/dev/stdin|/(dev|proc/\w+)/fd/0")


def runs(program: str, args: list[Word]) -> Iterator[Run]:
    """What the program runs in turn. UNKNOWN stands for a script that can't be told."""
    if program in SHELLS:
        yield from _shell(args)
    elif program in ("source", ".") and args:
        yield from _file(args[args[0].text == "--" and len(args) > 1])
    elif program == "eval":
        yield joined(args[bool(args) and args[0].text == "--" :], " ")
    elif program == "trap":
        yield from [each for each in args[:-1] if not each.text.startswith("-")][:1]
    elif program == "alias":
        yield from (each.after(each.text.index("=") + 1) for each in args if "=" in each.text)
    elif program == "nix-shell":
        yield from (script for option, script in pairwise(args) if option.text in ("--run", "--command"))
    elif program == "hash" and any(re.match(r"-\w*p", each.text) for each in args):
        yield UNKNOWN  # it gives a name to another program
    elif program in ("find", "gfind", "fd"):
        yield from _find(args, ("-x", "-X", "--exec", "--exec-batch") if program == "fd" else _FIND_ACTIONS)
    elif program in _ENGINES:
        yield from _in_container(args)
    elif program == "parallel":
        yield from _parallel(args)
    elif program in _AFTER_DASHES:
        texts = [each.text for each in args]
        if "--" in texts and {"exec", "run", "debug", "rsh"} & {*texts}:
            yield args[texts.index("--") + 1 :]
    elif program.partition(" ")[0] in _FIRST_WORDS:
        for length in range(3):
            if wrapper := _WRAPPERS.get(" ".join([program, *(each.text for each in args[:length])])):
                yield from _wrapped(program, wrapper, args[length:])
                break


def _file(name: Word) -> Iterator[Run]:
    if _STANDARD_INPUT.fullmatch(name.text):
        yield None
    elif name.text.startswith(("<(", "/dev/", "/proc/")) or not name.after(name.text.rfind("/") + 1).is_known:
        yield UNKNOWN


def _shell(args: list[Word]) -> Iterator[Run]:
    at, letters = 0, ""
    while at < len(args) and (option := args[at].text).startswith(("-", "+")):
        if not args[at].is_known:
            yield UNKNOWN
        at += 1
        if option in ("--help", "--version"):
            return
        if option in ("-", "--"):
            break
        if option.startswith("--"):
            at += option in ("--rcfile", "--init-file")
            letters += "c" * (option == "--command")
        else:
            at += option.count("o") + option.count("O")
            letters += option
    if "c" in letters:
        yield args[at] if at < len(args) else UNKNOWN
    elif "s" in letters or at >= len(args):
        yield None
    else:
        yield from _file(args[at])


_FIND_ACTIONS = ("-exec", "-execdir", "-ok", "-okdir")


def _find(args: list[Word], actions: tuple[str, ...]) -> Iterator[Run]:
    command: list[Word] | None = None
    for word in [*args, literal(";")]:
        if command is None:
            command = [] if word.text in actions else None
        elif word.text == ";" or (word.text == "+" and command and command[-1].text == "{}"):
            yield _filled(command, "{}")
            command = None
        else:
            command.append(word)


def _in_container(args: list[Word]) -> Iterator[Run]:
    # `-v $(pwd):/src` is usual, and is taken to be one word.
    words = [Word(each.text, each.shape.replace(SPLIT, EXPANDED)) for each in args]
    for _ in range(2):  # `compose exec` and `container run` have one more level
        words = _options(_ENGINE, words)[1]
        if words and words[0].text in ("exec", "run"):
            yield from _wrapped("docker", Wrapper(_CONTAINER, 1), words[1:])
        words = words[1:] if words and words[0].text in ("compose", "container") else []


def _parallel(args: list[Word]) -> Iterator[Run]:
    given, words = _options(_WRAPPERS["parallel"], args)
    end = next((at for at, each in enumerate(words) if each.text.startswith(":::")), len(words))
    command = _filled(words[:end], given["I"].text if "I" in given else "{")
    if not command and not given.keys() & {"help", "version"}:
        yield from words[1:] if words and words[0].text == ":::" else [None]
    elif any(re.search(r"[\s;&|<>$`'\"\\]", each.text) for each in command):
        yield joined(command, " ")
    elif command:
        yield command


def _filled(words: list[Word], placeholder: str) -> list[Word]:
    return [Word(each.text, EXPANDED * len(each.text)) if placeholder in each.text else each for each in words]


@cache
def _valued(wrapper: Wrapper) -> dict[str, None]:
    return dict.fromkeys(f"{wrapper.valued} {wrapper.script}".split())


def _options(wrapper: Wrapper, args: list[Word]) -> tuple[dict[str, Word], list[Word]]:
    """The options by name, and the words after them and the operands."""
    valued, given = _valued(wrapper), dict[str, Word]()
    at, operands, has_options = 0, wrapper.operands, True
    while at < len(args):
        word = args[at]
        is_option = has_options and word.text.startswith("-")
        if not (is_option or operands) or ("split-string" in valued and given.keys() & {"S", "split-string"}):
            break
        at += 1
        if not is_option:
            operands -= 1
        elif word.text == "--":
            has_options = False
        elif word.text.startswith("--"):
            name, equals, _ = word.text[2:].partition("=")
            longer = [each for each in valued if len(each) > 1 and each.startswith(name)]
            is_short_for = longer and name not in (*valued, *wrapper.shell.split(), "detach", "init")
            name = longer[0] if is_short_for else name
            at += (takes_next := name in valued and not equals)
            given[name] = joined(args[at - 1 : at]) if takes_next else word.after(len(word.text.split("=")[0]) + 1)
        else:
            for end, letter in enumerate(word.text[1:], 2):
                given[letter] = word.after(end) if letter in valued or letter == "i" else literal("")
                if letter in valued:
                    if not given[letter].text:
                        given[letter], at = joined(args[at : at + 1]), at + 1
                    break
    return given, args[at:] if all(each.is_one for each in args[:at]) else [UNKNOWN]


def _wrapped(program: str, wrapper: Wrapper, args: list[Word]) -> Iterator[Run]:
    given, command = _options(wrapper, args)
    if given.keys() & {"help", "version"} or (
        given.keys() & {*wrapper.idle.split()} and not (wrapper.joins and command)
    ):
        return
    if "entrypoint" in given:
        command = [given["entrypoint"], *command]
    if program == "xargs":
        for name in given.keys() & {"I", "J", "i", "replace"}:
            command = _filled(command, given[name].text or "{}")
    if scripts := [given[name] for name in wrapper.script.split() if name in given]:
        yield from (joined([each, *command], " ") if program == "env" else each for each in scripts)
    elif wrapper is _SU and given.keys() & {"u", "user"}:
        yield _options(wrapper._replace(operands=0), args)[1]
    elif command:
        yield joined(command, " ") if wrapper.joins else command
    elif wrapper.shell == "*" or given.keys() & {*wrapper.shell.split()}:
        yield None


def takes_a_command(program: str) -> bool:
    """Whether words added to its arguments could be a command."""
    return program in _WRAPPERS or program in SHELLS or program == "eval"
