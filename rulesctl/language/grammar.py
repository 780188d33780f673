"""CEL's grammar. Only reading rule files needs it: a job never imports this, or the parser library."""

import re
from functools import cache
from typing import Any

from lark import Lark, UnexpectedCharacters, UnexpectedToken

from rulesctl.language.functions import FUNCTIONS
from rulesctl.language.spelling import LOGIC

# Infix operators are read as a flat chain. Their declarations give the precedence.
# Lark drops a backslash that stands before a double quote, so no character class may have the two in that order.
_GRAMMAR = r"""
?expression: chain | chain "?" chain ":" expression -> choice
?chain: unary ((INFIX | MINUS) unary)*
?unary: member | (BANG | MINUS) unary -> prefix
?member: primary
    | member "." (NAME | QUOTED_NAME) -> select
    | member "." NAME "(" arguments ")" -> method
    | member BRACKET expression "]" -> index
?primary: NAME -> name
    | NAME "(" arguments ")" -> function
    | "(" expression ")"
    | BRACKET (expression ("," expression)* ","?)? "]" -> list
    | BRACE (expression ":" expression ("," expression ":" expression)* ","?)? "}" -> map
    | NUMBER -> number
    | TEXT -> text
arguments: (expression ("," expression)*)?

BANG: "!"
MINUS: "-"
BRACKET: "["
BRACE: "{"
NAME: /[A-Za-z_][A-Za-z0-9_]*/
QUOTED_NAME: /`[^`\n]+`/
NUMBER.2: /0[xX][0-9a-fA-F]+[uU]?|[0-9]+[uU]|([0-9]+\.[0-9]+|\.[0-9]+|[0-9]+)([eE][-+]?[0-9]+)?/
TEXT.2: /[bB]?[rR]('''.*?'''|\"\"\".*?\"\"\"|'[^'\n]*'|"[^"\n]*")/s
    | /[bB]?('''(\\.|[^\\])*?'''|\"\"\"(\\.|[^\\])*?\"\"\"|'(\\.|[^\\'\n])*'|"(\\.|[^"\n\\])*")/s
SPACE.3: /\s+|\/\/[^\n]*/
%ignore SPACE
"""
_ADVICE = {
    "=": "Write `==` to compare.",
    "&": "Write `&&` for and.",
    "|": "Write `||` for or.",
    "and": "Write `&&` for and.",
    "or": "Write `||` for or.",
    "not": "Write `!(x in list)`.",
    "is": "Write `==` to compare.",
    "if": "Write `test ? this : that`.",
    "'": "Close the quotes on the same line.",
    '"': "Close the quotes on the same line.",
    "$": "Name the field directly, as in `input.amount`.",
    "*": "Loop over a list with `.exists(x, …)` or `.all(x, …)`.",
    **dict.fromkeys("\u2018\u2019\u201c\u201d", "Write straight quotes."),
}


class ExpressionError(ValueError):
    def __init__(self, code: str, message: str, fix: str, offset: int) -> None:
        super().__init__(message)
        self.code, self.message, self.fix, self.offset = code, message, fix, offset


@cache
def _parser() -> Lark:
    names = [*LOGIC, *(name for name, each in FUNCTIONS.items() if each.form == "infix" and name != "-")]
    choices = (re.escape(name).replace("/", r"\/") + r"\b" * name.isalpha() for name in sorted(names, key=len)[::-1])
    return Lark(f"{_GRAMMAR}\nINFIX.2: /{'|'.join(choices)}/", start="expression", parser="lalr", lexer="basic")


def parse_tree(text: str) -> Any:
    """The expression as Lark's parse tree. Raises ExpressionError."""
    try:
        return _parser().parse(text)
    except UnexpectedCharacters as error:
        found, offset = text[error.pos_in_stream or 0], error.pos_in_stream or 0
    except UnexpectedToken as error:
        found, offset = str(error.token), error.token.start_pos or 0
    if not found:
        fix = "Finish it, and close every bracket."
        raise ExpressionError("expression", "The expression ends too soon.", fix, max(len(text.rstrip()) - 1, 0))
    shown = f"`{found[:40]}`" if found.isprintable() else f"The character U+{ord(found[0]):04X}"
    fix = _ADVICE.get(found, "Check the operators and brackets before it.")
    fix = "Write `!` for not." if text[:offset].split()[-1:] == ["not"] else fix
    raise ExpressionError("expression", f"{shown} can't stand here in an expression.", fix, offset)
