"""Text that is taken as it stands, and was meant as something else: a field, a list, a pattern or other text.

Each of these is right in some rule, so all are warnings, and each has a spelling that says it was meant.
"""

import json
import re
import unicodedata
from collections.abc import Collection
from typing import Literal

from rulesctl.language.folding import undisguised

Slip = tuple[str, Literal["error", "warning"], str, str]  # code, severity, cause and fix

_PATH = r"""(?:input|output|payload|context|values|memory)(?:\.[A-Za-z_]\w*|\[(?:\*|\d+|"[^"]*"|'[^']*')\])+"""
_BARE_PATH = re.compile(rf"(?:\$\.?|=)?({_PATH}(?: [-+*/] .+)?)").fullmatch
_PLACEHOLDER = re.compile(rf"(?:[$#]?\{{\{{?|\$\()\s*(?:\$?\.)?({_PATH})[^{{}}()]*(?:\}}\}}?|\))").search
_FILE_NAME = re.compile(
    r"\.(txt|md|rst|log|csv|tsv|json|jsonl|ya?ml|toml|ini|cfg|conf|env|xml|html?|css|pdf|docx?|xlsx?|pptx?|png|jpe?g|gif"
    r"|svg|mp[34]|wav|zip|tar|gz|bin|dat|db|sql|sqlite|parquet|exe|dll|tf|sh|ps1|bat|py|[jt]sx?|go|rs|rb|java|php|c|h|cpp"
    r"|tmp|bak|out|pem|com|net|org|io|example)$",
    re.IGNORECASE,
).search

_IN_CURLY_QUOTES = re.compile(
    '[\u201c\u201d\u201e]([^\u201c-\u201e]+)[\u201c\u201d"]?|"?([^\u201c-\u201e]+)\u201d'
    "|[\u2018\u2019\u201a](.+)[\u2018\u2019]|\u2018([^\u2018\u2019]+)"
).fullmatch
# Emoji, Persian and the Indic scripts are spelt with joiners and selectors, and right-to-left text has its marks.
_PART_OF_A_SCRIPT = re.compile(
    "(?<=[^\x00-\u058f])[\u200c-\u200f\ufe0e\ufe0f\U000e0020-\U000e007f]+|(?<=[\xa9\xae])\ufe0f|\ufe0f\u20e3"
)
_BLANK_LETTERS = "\u034f\u115f\u1160\u2800\u3164\ufe0e\ufe0f\uffa0"
_CLASS_OR_BRANCH = re.compile(r"\\.|\[\^?\]?[^]]*\]|(?:^|(?<=[|(:]))[^\x00-\x7f](?=[|)]|[+*]|$)|[^\x00-\x7f][?*]")

_WORDS_WITH_COMMAS = re.compile(r"[^\s,]+(?: [^\s,]+)?(?:, ?[^\s,]+(?: [^\s,]+)?)+").fullmatch
_NAME_STYLES = [
    re.compile(each).fullmatch for each in (r"[a-z][a-z0-9_:-]*", r"[A-Z][A-Z0-9_-]*", r"[\w-]*[@./][\w@./-]+")
]
_NUMBER_WITH_COMMAS = re.compile(r"\D?\d+(,\d+)+(\.\d+)?( \S+)?").fullmatch

_SLASHED = re.compile(r"/((?:\\.|\[[^]]*\]|[^/\\\[])+)/(g?i?m?s?u?x?|ig|mg|mi|si)").fullmatch
_NOT_IN_A_PATH = re.compile(r"^\^|^\(\?[ims]+\)|\$$|\\[bs]|[]dw)]\{\d|^[^(]*\|").search
_RAW_STRING = re.compile(r"""r"([^"]+)"|r'([^']+)'""").fullmatch


def lookalike(
    text: str,
    where: str,
    *,
    names: Collection[str] = (),
    beside: Collection[object] = (),
    is_pattern: bool = False,
    is_folded: bool = False,
    is_quoted: bool = True,
) -> Slip | None:
    """What the text seems to have been meant as, if anything.

    `where` is what holds the text, and `beside` are the values listed with it.
    """
    if meant := meant_expression(text, names):
        fixes = {
            "short form": f"Write `{as_computed(meant[:200])}`",
            "expression": f"Write `{meant[:200]}`, without quotes",
            "guardrail": "Write a `kind: Rule`, whose values may be `{expr: …}`",
        }
        fix = fixes.get(where, f"A {where} is constant: name the field in a rule's condition")
        message = f"`{text[:80]}` is plain text here, and is not looked up."
        return "not-an-expression", "warning", message, f"{fix}. If the text is meant, write a pattern with `[.]`."
    slip = odd_character(text, is_pattern=is_pattern, is_folded=is_folded)
    if slip and undisguised(text) not in [each.casefold() for each in beside if isinstance(each, str) and each != text]:
        return slip
    if parts := meant_list(text, is_quoted):
        fixes = {
            "expression": f"Write a list: {str(parts)[:200]}",
            "guardrail": "Write a guardrail for each, or a `kind: Rule`",
            "mask": "Put `|` between them",
        }
        fix = fixes.get(where, f"Write a list: [{', '.join(parts)[:200]}]")
        meant = "put it in quotes" if meant_list(text, True) is None else "write a pattern with `[,]`"
        message = f"`{text[:80]}` is one text, commas and all."
        return "comma-list", "warning", message, f"{fix}. If one text is meant, {meant}."
    return None


def meant_expression(text: str, names: Collection[str] = ()) -> str | None:
    """The expression that this text looks like, in the spellings of other tools too. `names` are the rule's own."""
    if found := _PLACEHOLDER(text):
        parts = [json.dumps(text[: found.start()]), found[1], json.dumps(text[found.end() :])]
        return " + ".join(part for part in parts if part != '""')
    if (found := _BARE_PATH(text)) and not _FILE_NAME(text):
        return found[1]
    return name if (name := text.strip("${} ").partition(".")[0]) in names and name != text else None


def as_computed(expression: str) -> str:
    """The YAML for an operator's value that is this expression."""
    is_plain = re.fullmatch(r"[\w. +*/-]+", expression)
    return f"{{expr: {expression}}}" if is_plain else "{{expr: '{}'}}".format(expression.replace("'", "''"))


def odd_character(text: str, *, is_pattern: bool = False, is_folded: bool = False) -> Slip | None:
    """Reports what a word processor or a chat window left in the text, such as curly quotes or invisible characters."""
    if text.isascii():
        return None
    if found := _IN_CURLY_QUOTES(text):
        inner = found[found.lastindex or 0]
        if any(map(str.isalnum, inner)):
            message = f"Curly quotes do not quote, so they are part of the text in `{text[:80]}`."
            return "odd-character", "warning", message, f"Write `{inner[:80]}`, in straight quotes or none."
    rest = _PART_OF_A_SCRIPT.sub("", _CLASS_OR_BRANCH.sub("", text) if is_pattern else text)
    unseen = [each for each in rest if _is_invisible(each)]
    if is_folded or not unseen or not any(map(str.isalnum, set(rest) - set(unseen))):
        return None
    shown = "".join(f"<U+{ord(each):04X}>" if each in unseen else each for each in text[:80])
    name = unicodedata.name(unseen[0], "control").lower()
    fix = f"Type it again. To search for the character itself, write `\\x{{{ord(unseen[0]):04X}}}` in a pattern."
    return "odd-character", "warning", f"`{shown}` holds a character that can't be seen ({name}).", fix


def _is_invisible(character: str) -> bool:
    """Whether the character shows as nothing, or as an ordinary space.

    The wide space of Chinese and Japanese can be seen.
    """
    is_blank = unicodedata.category(character) in ("Cf", "Cc", "Zs", "Zl", "Zp") or character in _BLANK_LETTERS
    return is_blank and not character.isascii() and character != "\u3000"


def meant_list(text: str, is_quoted: bool) -> list[str] | None:
    """The values that this one text looks like. In quotes only a row of like names does, and "Smith, John" does not."""
    if not _WORDS_WITH_COMMAS(text) or _NUMBER_WITH_COMMAS(text):
        return None
    parts = [part.strip() for part in text.split(",")]
    is_row = any(all(map(style, parts)) for style in _NAME_STYLES)
    return parts if is_row or (not is_quoted and ", " in text) else None


def wrapped_pattern(pattern: str) -> Slip | None:
    """A pattern in JavaScript's slashes or Python's quotes. With no flag, slashes may be a path's, as in `/etc/`."""
    if (found := _SLASHED(pattern)) and (found[2] or _NOT_IN_A_PATH(found[1])):
        flags = "".join(flag for flag in "ims" if flag in found[2])
        meant = f"(?{flags}){found[1]}" if flags else found[1]
        message = f"A pattern has no slashes around it, so `{pattern[:80]}` looks for the slashes too."
        return (
            "wrapped-pattern",
            "warning",
            message,
            f"Write `{meant[:80]}`. If the slashes are meant, start with `[/]`.",
        )
    if found := _RAW_STRING(pattern):
        message = f"YAML has no raw strings, so `{pattern[:80]}` looks for the `r` and the quotes too."
        return "wrapped-pattern", "warning", message, f"Write `{(found[1] or found[2])[:80]}`, in single quotes."
    return None
