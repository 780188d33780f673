"""The simple commands that a shell line would run."""

import re
from functools import lru_cache
from typing import NamedTuple

from rulesctl.language.shell.grammar import simple_commands
from rulesctl.language.shell.quoting import unescaped
from rulesctl.language.shell.tokens import Outline, Simple, Tokens
from rulesctl.language.shell.words import QUOTED, Budget, Word, joined, literal, with_braces_expanded
from rulesctl.language.shell.wrappers import REMOTE, SHELLS, UNKNOWN, runs, takes_a_command

_SETTING = re.compile(r"[^=/-][^=/]*=")
# Setting one of these changes which programs run, so it is listed as a command, which no allow-list has.
_STEERING = re.compile(
    r"(PATH|HOME|IFS|ENV|BASH\w*|SHELL\w*|PS4|PROMPT_COMMAND|(LD|DYLD)_\w+|\w*(PAGER|EDITOR|ASKPASS)|VISUAL|LESS\w+|"
    r"GIT_(CONFIG|SSH|EXEC|EXTERNAL|PROXY|DIR)\w*|XDG_CONFIG_HOME|NODE_OPTIONS|PERL5OPT|RUBYOPT)(\[.*\])?\+?="
)
_CODE = re.compile(r"\$\(|`")
_EVALUATING = {"let", "declare", "typeset", "local", "[[", "[", "test", "read", "unset", "printf"}


class Command(NamedTuple):
    program: str  # empty for redirections that belong to no one program
    args: tuple[str, ...]
    writes: tuple[str, ...]
    input: str  # what the line itself gives it on standard input
    through: tuple[str, ...]  # the programs that run it, outermost first


class Reading(NamedTuple):
    commands: tuple[Command, ...]
    unknown: str  # why there may be more, or empty


@lru_cache(maxsize=4)  # the rules of one step ask about the same line
def read_line(text: str) -> Reading:
    reader = _Reader(has_input=bool(re.search(r"[|<]", text)))
    reader.script(literal(text), ())
    return Reading(tuple(reader.found), reader.unknown)


class _Reader:
    def __init__(self, has_input: bool) -> None:
        self.has_input = has_input  # whether anything in the line could feed a shell
        self.budget, self.found, self.unknown = Budget(), list[Command](), ""

    def script(self, script: Word, through: tuple[str, ...], given: Word | None = None) -> None:
        """Lists a script's commands.

        One with an expansion in it could hold anything, but what is written in it is still listed.
        """
        if not script.is_known:
            self.unknown = "it runs a script that is not known until then"
        outlines: list[Outline] = []
        try:
            tokens = Tokens(script.text, self.budget, len(through), outlines)
            if re.search(r"[\0-\3]", script.text):
                raise ValueError("it has a control character")
            tokens.read()
            simples = [each for outline in outlines for each in simple_commands(outline)]
            inputs: dict[int, Word | None] = {}
            for simple, feeder in simples if script is not UNKNOWN else ():
                piped = _printed(feeder, inputs.get(id(feeder))) if feeder else given if len(simples) == 1 else None
                inputs[id(simple)] = simple.input or (None if simple.reads_file else piped)
                self._simple(simple, inputs[id(simple)], through)
            if tokens.evaluates:  # a value can carry a command into arithmetic, so no allow-list should pass it unasked
                self.found.append(Command("((", (), (), "", through))
            if tokens.evaluates or any(each.words and each.words[0].text in _EVALUATING for each, _ in simples):
                _refuse_quoted_code([each for each, _ in simples])
        except ValueError as error:
            self.unknown = str(error)

    def _simple(self, simple: Simple, given: Word | None, through: tuple[str, ...]) -> None:
        words = with_braces_expanded(simple.words, self.budget)
        writes = tuple(each.text for each in with_braces_expanded(simple.writes, self.budget)) if simple.writes else ()
        if simple.assignments:
            self._settings(simple.assignments, through)
        if words[:1] != simple.words[:1]:
            self.unknown = "shells read the braces in a program's name in different ways"
        if words:
            self._command(words, writes, given, through)
        elif writes:
            self.found.append(Command("", (), writes, "", through))

    def _settings(self, assignments: list[Word], through: tuple[str, ...]) -> None:
        self.found += [Command(each.text, (), (), "", through) for each in assignments if _STEERING.match(each.text)]

    def _command(
        self, words: list[Word], writes: tuple[str, ...], given: Word | None, through: tuple[str, ...]
    ) -> None:
        text, texts = given.text if given else "", [each.text for each in words]
        self.budget.spend(len(text) + sum(map(len, texts)), len(words) * bool(through), len(through))
        name, args = words[0].after(words[0].text.rfind("/") + 1), words[1:]
        if not (name.is_known and (name is words[0] or words[0].is_one) and name.text):
            self.unknown = "a program is not known until it runs"
            self.found += [Command("", (), writes, "", through)] if writes else []
            return
        program = name.text
        self.found.append(Command(program, tuple(texts[1:]), writes, text, through))
        inner = list(runs(program, args))
        gets_more = "xargs" in through or "parallel" in through
        if gets_more and takes_a_command(program) and program not in SHELLS and list not in map(type, inner):
            inner.append(UNKNOWN)
        for run in inner:
            passed = None if program == "xargs" else given
            if run is None:
                if self.has_input or not REMOTE & {*through, program}:  # or else it only opens a session
                    self.script(given or UNKNOWN, (*through, program))
            elif isinstance(run, Word):
                self.script(run, (*through, program), passed)
            else:
                count = next((at for at, each in enumerate(run) if not _SETTING.match(each.text)), len(run))
                self._settings(run[:count], through)
                if not all(each.is_one or each.text.startswith("PATH=") for each in run[:count]):
                    self.unknown = "a program is not known until it runs"
                if run[count:]:
                    self._command(run[count:], (), passed, (*through, program))
                elif gets_more:
                    self.script(UNKNOWN, through)


def _printed(simple: Simple, given: Word | None) -> Word | None:
    """What `echo`, `printf` or `cat` prints, where the line says. Text that they may change is marked as not known."""
    program, args = (simple.words[0].text, simple.words[1:]) if simple.words and not simple.writes else ("", [])
    if program == "cat" and not args:
        return given
    if program not in ("echo", "printf"):
        return None
    while program == "echo" and args and re.fullmatch(r"-[neE]+", args[0].text):
        args = args[1:]
    text = joined(args, " ")
    if program == "printf" and len(args) == 1 and text.is_known and not re.search(r"%|\\[^nt]", text.text):
        return literal(unescaped(text.text))
    is_plain = program == "echo" and "\\" not in text.text and "{" not in text.shape
    return text if is_plain else Word(text.text, UNKNOWN.shape * len(text.text))


def _refuse_quoted_code(simples: list[Simple]) -> None:
    """Refuses quoted text that the shell would run: arithmetic on `a[$(b)]` runs `b`, however it was quoted."""
    for simple in simples:
        for word in (*simple.assignments, *simple.words):
            subscript, is_inside = re.search(r"\w\[", word.text), "${" in word.text and "'" in word.text
            marks = _CODE.finditer(word.text, subscript.end()) if subscript else ()
            if any(is_inside or word.shape[each.start()] == QUOTED for each in marks):
                raise ValueError("its arithmetic could run a quoted command")
