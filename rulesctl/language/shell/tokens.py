"""Cutting a line into words, redirections and operators.

tree-sitter-bash's scanner misreads some lines without an error. It splits a word at a continuation, takes `\\ #` for
a comment, and misses backticks in here-documents and in `${…}`. So the words are read here, and its grammar is given an
outline of the line, with `w` for each word.
"""

import re

import msgspec

from rulesctl.language.shell.quoting import WordReader
from rulesctl.language.shell.words import Budget, Word, literal

_BLANK = re.compile(r"(?:[ \t]|\\\n)*+(?:#[^\n]*)?")
_PLAIN = r"(?!#)[^ \t\n;&|()<>'\"\\$`\[]++(?![^ \t\n;&|)])"
_PLAIN_ARGUMENTS, _UNBROKEN = re.compile(rf"{_PLAIN}(?:[ \t]++{_PLAIN}){{0,1000}}+"), re.compile(r"[^ \t]+").findall
_REDIRECTION = re.compile(r"(?:([0-9]+|\{\w+\})?(<<<|<<-|<<|<>|<&|>&|>>|>\||[<>](?!\())|(&>>?))")
_OPERATOR = re.compile(r";;&|;;|;&|&&|\|\||\|&|[;&|()\n]")
_IN_TEST = re.compile(r"&&|\|\||[|()\n]|[<>](?!\()")
_ASSIGNMENT = re.compile(r"[A-Za-z_][A-Za-z0-9_]*(\[[^\]]*\])?\+?=")
_TIME_OPTIONS = re.compile(r"(?:[ \t]+(?:-p|--)(?=[ \t]))*+(?=[ \t]+(?:[({!]|(?:if|for|while|until|case|\[\[)\s))")
_LINE, _CONTINUED_LINE = re.compile(r"([^\n]*)\n?"), re.compile(r"((?:[^\n\\]|\\.?)*+)\n?", re.DOTALL)
_BEFORE_A_COMMAND = {"if", "then", "elif", "else", "while", "until", "do", "{"}
_CLOSING = {"fi", "done", "esac", "}"}
_ENDS_A_COMPOUND = tuple(f"{each} ".encode() for each in (*_CLOSING, ")"))
_BEFORE_A_NAME = {"for", "select", "case", "function"}
_KEYWORDS = _BEFORE_A_COMMAND | _CLOSING | _BEFORE_A_NAME


class Simple(msgspec.Struct, eq=False):
    """A simple command: what stands between two operators or keywords."""

    words: list[Word] = []
    assignments: list[Word] = []
    writes: list[Word] = []
    input: Word | None = None  # a here-document or here-string
    reads_file: bool = False
    is_redirected: bool = False


class Outline(msgspec.Struct):
    text: bytearray = bytearray()
    starts: dict[int, Simple] = {}  # by the offset of its first word in the text
    simples: list[Simple] = msgspec.field(default_factory=lambda: [Simple()])

    def add(self, token: str) -> None:
        """Adds an operator or a keyword to the outline."""
        self.text += token.encode() + b" "
        self.simples.append(Simple())

    def add_word(self) -> None:
        self.starts[len(self.text)] = self.simples[-1]
        self.text += b"w "


class Tokens(WordReader):
    def __init__(self, text: str, budget: Budget, depth: int, outlines: list[Outline]) -> None:
        super().__init__(text, budget, depth)
        self.outlines = outlines  # of the line, and of each substitution in it

    def script(self, text: str) -> None:
        inner = Tokens(text, self.budget, self.depth + 1, self.outlines)
        inner.read()
        self.evaluates |= inner.evaluates

    def substitution(self) -> None:
        self.depth += 1
        self.read(is_bracketed=True)
        self.depth -= 1

    def read(self, is_bracketed: bool = False) -> None:
        outline, opened, header = Outline(), list[str](), list[str]()
        documents: list[tuple[Simple, Word, bool, bool]] = []
        self.outlines.append(outline)
        while self.take(_BLANK) and self.at < len(self.text):
            self.budget.spend(depth=self.depth + len(opened))
            simple = outline.simples[-1]
            if simple.words and (found := self.take(_PLAIN_ARGUMENTS)):  # most of a line, in a fifth of the time
                texts = _UNBROKEN(found[0])
                self.budget.spend(parts=2 * len(texts) - 1)
                simple.words += map(Word, texts, texts)
                outline.add_word()  # to the grammar, one argument is as good as many
            elif found := self.take(_REDIRECTION):
                if not outline.text.endswith(_ENDS_A_COMPOUND):
                    outline.add_word()
                self._redirection(found[1], found[2] or found[3], simple, documents)
            elif not simple.words and self.skip("(("):
                self.arithmetic()
                outline.add("((;;))" if header == ["for"] else "((1))")
                header = []
            elif found := self.take(_OPERATOR):
                if found[0] == "(":
                    opened.append("(")
                elif found[0] == ")" and opened[-1:] == ["("]:
                    opened.pop()
                elif found[0] == ")" and not opened and is_bracketed:
                    if documents:
                        break
                    return
                elif found[0] in (")", ";;", ";&", ";;&") and opened[-1:] != ["case"]:
                    raise ValueError("it does not parse")
                while found[0] == "\n" and documents:
                    self._document(*documents.pop(0), is_bracketed)
                if found[0] != "\n" or len(header) != 2:
                    outline.add(found[0])
                    header = []
            else:
                header = self._word_or_keyword(outline, header, opened)
        if is_bracketed or documents:
            raise ValueError("a bracket or a here-document is not closed")

    def _word_or_keyword(self, outline: Outline, header: list[str], opened: list[str]) -> list[str]:
        """Reads one word. `header` is what has been read of `for NAME`, `case WORD` or
        `function NAME`, and is returned updated.
        """
        simple, start = outline.simples[-1], self.at
        word = self.word()
        bare = self.text[start : self.at].replace("\\\n", "")
        is_first = not (simple.words or simple.assignments or simple.is_redirected or header)
        if len(header) == 1 and header != ["in"]:
            simple.assignments += [literal(f"{bare}=")] * (header[0] in ("for", "select"))
            outline.add("w")
            return [] if header == ["function"] else [*header, bare]
        if header == ["in"] or (header[1:] and bare == "in"):
            outline.add("w" if header == ["in"] else "in")
            return [] if header[0] == "case" else ["in"]
        if (is_first or header) and bare in _KEYWORDS:
            if bare == "case":
                opened.append(bare)
            elif bare == "esac" and opened[-1:] == ["case"]:
                opened.pop()
            outline.add(f"; {bare}" if header else bare)
            return [bare] if bare in _BEFORE_A_NAME else []
        if is_first and (bare == "!" or (bare == "time" and self.take(_TIME_OPTIONS))):
            return []
        outline.add_word()
        is_assignment = "=" in bare and _ASSIGNMENT.match(word.shape) and _ASSIGNMENT.match(bare)
        (simple.assignments if is_assignment and not simple.words else simple.words).append(word)
        if is_assignment and bare.endswith("=") and self.skip("("):
            while self.take(_BLANK) and not self.skip(")"):
                if not self.skip("\n"):
                    self.evaluates |= self.word().shape.startswith("[")
        elif is_first and bare == "[[":
            while simple.words[-1].shape != "]]" and self.take(_BLANK):
                self.budget.spend()
                simple.words.append(literal(found[0]) if (found := self.take(_IN_TEST)) else self.word())
        self.evaluates |= bool(is_assignment and "[" in bare.partition("=")[0])
        return []

    def _redirection(
        self, descriptor: str | None, sign: str, simple: Simple, documents: list[tuple[Simple, Word, bool, bool]]
    ) -> None:
        self.take(_BLANK)
        start, simple.is_redirected = self.at, True
        target = self.word()
        if sign[0] == "<" and descriptor in (None, "0"):
            simple.input, simple.reads_file = target if sign == "<<<" else None, not sign.startswith("<<")
        if sign in ("<<", "<<-"):
            is_quoted = bool(re.search(r"['\"]|\\[^\n]", self.text[start : self.at]))
            documents.append((simple if descriptor in (None, "0") else Simple(), target, is_quoted, sign == "<<-"))
        elif ">" in sign and not (sign == ">&" and re.fullmatch(r"[0-9]*-?", target.text)):
            simple.writes.append(target)

    def _document(self, simple: Simple, end: Word, is_quoted: bool, strips_tabs: bool, is_bracketed: bool) -> None:
        lines = []
        while self.at < len(self.text) and (found := self.take(_LINE if is_quoted else _CONTINUED_LINE)):
            line = found[1] if is_quoted else found[1].replace("\\\n", "")
            line = line.lstrip("\t") if strips_tabs else line
            if line == end.text:
                break
            if is_bracketed and line.startswith(end.text) and ")" in line:
                raise ValueError("shells end one of its here-documents in different places")
            lines.append(line + "\n")
        body = literal("".join(lines))
        if not is_quoted:
            inner = Tokens(body.text, self.budget, self.depth + 1, self.outlines)
            body = inner.in_quotes("")
            self.evaluates |= inner.evaluates
        if not simple.reads_file:
            simple.input = body
