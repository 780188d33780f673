"""Reading one word: quotes, escapes and expansions."""

import re
from abc import ABC, abstractmethod

from rulesctl.language.shell.words import EXPANDED, SPLIT, Budget, Word, joined, literal

_BARE = re.compile(r"[^ \t\n;&|()<>'\"\\$`]+")
_ENDS_A_WORD = " \t\n;&|()"
_IN_QUOTES = re.compile(r'[^"\\$`]+|"')
_IN_BRACKETS = re.compile(r"[^'\"\\$`(){}\[\]<>]+|.", re.DOTALL)
_VARIABLE = re.compile(r"\$(?:[A-Za-z_][A-Za-z0-9_]*|[0-9@*#?$!-])")
_ANSI_C = re.compile(r"\$'((?:[^'\\]|\\.)*+)'", re.DOTALL)
_BACKTICKS = re.compile(r"`((?:[^`\\]|\\.)*+)`", re.DOTALL)
_ESCAPE = re.compile(r"\\(?:([0-7]{1,3})|(x\{?[\da-fA-F]{1,2}|u[\da-fA-F]{1,4}|U[\da-fA-F]{1,8})|c(.)|(.))", re.DOTALL)
_LETTERS = dict(zip("abeEfnrtv\\'\"?", "\a\b\x1b\x1b\f\n\r\t\v\\'\"?", strict=True))
_EVALUATES = re.compile(r"\$\[|\$\{(?:!|#?\w+(?:\[[^@*\d]|:(?![-=?+]|[ \d:-]*\})))")


def unescaped(text: str) -> str:
    """The text with its escapes resolved as in `$'…'`, which ends at a NUL."""

    def character(found: re.Match[str]) -> str:
        octal, coded, control, letter = found.groups()
        if octal or coded:
            return chr(int(octal, 8) & 255 if octal else min(int(coded[1:], 16), 0x10FFFF))
        return chr(ord(control) & 31) if control else _LETTERS.get(letter, found[0])

    return _ESCAPE.sub(character, text).partition("\0")[0]


class WordReader(ABC):
    """Reads the words of a shell line. Its methods raise ValueError for what does not parse."""

    def __init__(self, text: str, budget: Budget, depth: int) -> None:
        budget.spend(len(text), depth=depth)
        self.text, self.at, self.budget, self.depth = text, 0, budget, depth
        self.evaluates = False  # whether the line takes some value as arithmetic, where a subscript can run a command

    @abstractmethod
    def substitution(self) -> None:
        """Reads the commands from here to the closing bracket."""

    @abstractmethod
    def script(self, text: str) -> None:
        """Reads the commands of another text."""

    def take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if found := pattern.match(self.text, self.at):
            self.at = found.end()
        return found

    def skip(self, *starts: str) -> bool:
        """Moves past one of `starts` if the text goes on with it, and says whether it did.

        All must be of one length.
        """
        if found := self.text.startswith(starts, self.at):
            self.at += len(starts[0])
        return found

    def word(self) -> Word:
        parts = []
        while True:
            start = self.at
            if bare := self.take(_BARE):
                parts.append(Word(bare[0], bare[0]))
            elif self.skip("<(", ">("):
                self.substitution()
                parts.append(self._since(start, EXPANDED))
            elif (part := self._quoted_or_expanded()) is not None:
                parts.append(part)
            elif parts:
                return joined(parts)
            else:
                raise ValueError("it does not parse")
            self.budget.spend()
            if self.text[self.at : self.at + 1] in _ENDS_A_WORD:  # which spares trying each kind of part
                return joined(parts)

    def _since(self, start: int, mark: str) -> Word:
        self.budget.spend(self.at - start)
        return Word(self.text[start : self.at], mark * (self.at - start))

    def _quoted_or_expanded(self) -> Word | None:
        if self.skip("'"):
            if (end := self.text.find("'", self.at)) < 0:
                raise ValueError("a quote is not closed")
            text, self.at = self.text[self.at : end], end + 1
            return literal(text)
        if self.skip("\\\n"):
            return literal("")
        if self.skip("\\"):
            self.at += 1
            return literal(self.text[self.at - 1 : self.at] or "\\")
        if found := self.take(_ANSI_C):
            return literal(unescaped(found[1]))
        if self.skip('"') or self.skip('$"'):
            return self.in_quotes('"')
        return self._expansion(SPLIT)

    def in_quotes(self, end: str) -> Word:
        """Reads up to the closing quote or, with no `end`, the whole of a here-document."""
        parts = []
        while not (self.skip(end) if end else self.at >= len(self.text)):
            self.budget.spend()
            if self.skip("\\$", "\\`", "\\\\", "\\\n", "\\" + (end or "$")):
                parts.append(literal(self.text[self.at - 1].strip("\n")))
            elif self.skip("\\"):
                parts.append(literal("\\"))
            elif plain := self.take(_IN_QUOTES):
                parts.append(literal(plain[0]))
            elif (part := self._expansion(EXPANDED)) is not None:
                parts.append(part)
            else:
                raise ValueError("a quote is not closed")
        return joined(parts)

    def _expansion(self, mark: str) -> Word | None:
        start = self.at
        self.evaluates |= bool(_EVALUATES.match(self.text, start))
        if found := self.take(_BACKTICKS):
            self.script(re.sub(r"\\([$`\\])" if mark == SPLIT else r'\\([$`\\"])', r"\1", found[1]))
        elif self.skip("$(("):
            self.arithmetic()
        elif self.skip("$("):
            self.substitution()
        elif self.skip("${ ", "${\t", "${\n", "${|", "${(", "$\\\n"):
            raise ValueError("shells read one of its expansions in different ways")
        elif self.skip("${"):
            self._brackets("", "}", mark)
            if self.text.endswith("@P}", 0, self.at):
                raise ValueError("it runs what a variable holds")
        elif self.skip("$["):
            self._brackets("[", "]", EXPANDED)
        elif not self.take(_VARIABLE):
            return literal("$") if self.skip("$") else None
        word = self._since(start, mark)
        return self._since(start, SPLIT) if word.text in ("$@", "${@}") or word.text.endswith("[@]}") else word

    def arithmetic(self) -> None:
        start = self.at
        self._brackets("(", ")", EXPANDED)
        self.evaluates |= bool(re.search(r"[A-Za-z_$`]", self.text[start : self.at]))
        if not self.skip(")"):
            raise ValueError("`((` could open a sum or a subshell")

    def _brackets(self, opening: str, closing: str, mark: str) -> None:
        self.depth += 1
        unclosed = 1
        while unclosed:
            self.budget.spend(depth=self.depth)
            start = self.at
            if mark == SPLIT and self.skip("<(", ">("):
                self.substitution()
            elif self.text.startswith(("$", "`"), start) and not self.text.startswith("$'", start):
                if self._expansion(mark) is None:
                    raise ValueError("a backtick is not closed")
            elif self._quoted_or_expanded() is not None:
                # Inside double quotes, whether a single quote quotes depends on the operator and on the shell.
                if mark == EXPANDED and re.match(r"""\$?'[^$`"}]*+[$`"}]""", self.text[start : self.at]):
                    raise ValueError("shells read one of its expansions in different ways")
            elif found := self.take(_IN_BRACKETS):
                unclosed += (found[0] == opening) - (found[0] == closing)
            else:
                raise ValueError("a bracket is not closed")
        self.depth -= 1
