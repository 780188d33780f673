"""Checks on the values and patterns that a rule compares with, one at a time."""

import re
import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

from rulesctl.analysis.patterns import matches_everything, matches_nothing
from rulesctl.language.comparisons import OPPOSITE_OF, Operator
from rulesctl.language.expressions import Count, Leaf
from rulesctl.language.patterns import compile_pattern
from rulesctl.lint import places
from rulesctl.lint.findings import spelling_at
from rulesctl.lint.lookalikes import Slip, lookalike, wrapped_pattern
from rulesctl.model.rules import Rule
from rulesctl.source.document import Document
from rulesctl.source.files import SourceFile
from rulesctl.source.problems import Pointer, Problem

_PLAIN = re.compile(r"[\w @:-]+|[\w-]*@[\w.-]+", re.ASCII).fullmatch  # too plain for any of these slips
_PLAIN_PATTERN = re.compile(r"\^?\w\w\w*(\.\*\w*)?").fullmatch
_LOST_ESCAPE = re.compile(r"(?<![-\x00-\x1f])\x08(?![-\x00-\x1f])").search  # not one of a class of controls
_DOUBLED_ESCAPE = re.compile(r"(?<!\\)\\\\[dsw][+*{]|^(\(\?i\))?\\\\b.*\\\\b$").search
_MEANT_AS_PATTERN = re.compile(r"^\*[.@]\w|^\^\w|\w\.\*\w|\\[dsw][+*{]|^\(\?i\)|^/\w+/g?i$").search
_ALSO_A_PATTERN = {"startsWith": r"[\w/]\*$", "equals": r"^[A-Za-z_]+(\|[A-Za-z_]+)+$"}
_BACK_REFERENCE = re.compile(r"[\\$][1-9]|\$\{[\w.]+\}|\\g<").search
_NEVER_IN = {"host": re.compile(r"[^a-zA-Z0-9_.:%-]"), "email": re.compile(r"[<>]|@.*[@*/]|^\*@")}


class Comparing(NamedTuple):
    """How a text is compared."""

    operator: Operator
    read_as: str | None = None
    function: str = ""  # in an expression, the function or operator as it is written there

    @property
    def is_equality(self) -> bool:
        return self.operator in ("equals", "doesNotEqual")

    @property
    def reader(self) -> str:
        return f"`{self.read_as}{'s' * (self.read_as == 'email')}()`" if self.function else f"`as: {self.read_as}`"


def check_values(document: Document, rule: Rule, file: SourceFile) -> Iterator[Problem]:
    for node, _ in document.places:
        if type(node) is Leaf and node.kind == "word":
            is_plain = _PLAIN_PATTERN if node.operator == "matchesRegex" else _PLAIN
            for at, value in enumerate(node.values):
                if node.read_as or not is_plain(str(value)):
                    slip = _lookalike(document, node, at, file)
                    if slip := slip or text_slip(Comparing(node.operator, node.read_as), str(value)):
                        place = places.value_place(document, node, at)
                        yield document.problem(slip[0], slip[2], slip[3], *place, severity=slip[1])
    yield from _decomposed(document, rule)
    for at, edit in enumerate(rule.edits):
        if edit.pattern and (slip := lookalike(edit.pattern, "mask", is_pattern=True) or _pattern_slip(edit.pattern)):
            place = places.edit_place(document, at, "pattern")
            yield document.problem(slip[0], slip[2], slip[3], *place, severity=slip[1])
        if edit.key and (slip := _pattern_slip(edit.key)):
            place = places.edit_place(document, at, "key")
            yield document.problem(slip[0], slip[2], slip[3], *place, severity=slip[1])
        if edit.group and edit.group > (groups := compile_pattern(str(edit.pattern), groups=True).groups):
            message = f"The pattern has no group {edit.group}: it has {groups or 'none'}."
            fix = "Put `(` and `)` around what must go. Groups count from 1, and `(?:` opens none."
            yield document.problem("matches-nothing", message, fix, *places.edit_place(document, at, "group"))
        if found := _BACK_REFERENCE(edit.replacement):
            message = f"`with` is plain text, so `{found[0]}` is written as it stands."
            place = places.edit_place(document, at, "with")
            yield document.problem(
                "literal-text", message, "Name what must go with `group`.", *place, severity="warning"
            )


def _decomposed(document: Document, rule: Rule) -> Iterator[Problem]:
    """Reports an accent that is saved as a character of its own. It looks the same, and equals no ordinary text."""
    found: list[tuple[object, Pointer]] = [(name, ()) for name in (rule.tool, *rule.tools)]
    found += [(text, ()) for edit in rule.edits for text in (edit.field, edit.pattern, edit.key)]
    for node, at in document.places:
        if isinstance(node, Leaf | Count):
            exact = () if node.operator in ("contains", "doesNotContain") else node.values
            found += [(text, at) for text in (node.field, *exact)]
    for text, at in found:
        if type(text) is str and not text.isascii() and (usual := unicodedata.normalize("NFC", text)) != text:
            message = f"`{text[:80]}` is saved with an accent as a separate character, so the usual spelling differs."
            yield document.problem("escape", message, f"Write `{usual[:80]}`, or list both.", *at, severity="warning")


def _lookalike(document: Document, leaf: Leaf, at: int, file: SourceFile) -> Slip | None:
    """Reports a value that looks like something else.

    Texts from an expression or a Value are checked where they are written.
    """
    if places.is_computed(document, leaf):
        return None
    text = str(leaf.values[at])
    return lookalike(
        text,
        "guardrail" if document.kind == "Guardrail" else "short form",
        names=document.data.get("let", ()),
        beside=leaf.values,
        is_pattern=leaf.operator == "matchesRegex",
        is_folded=leaf.operator in ("contains", "doesNotContain"),
        is_quoted=", " not in text or spelling_at(file, document.at + places.value_place(document, leaf, at)) is None,
    )


def text_slip(how: Comparing, value: str) -> Slip | None:
    operator = OPPOSITE_OF.get(how.operator, how.operator)
    if operator == "matchesRegex":
        if matches_everything(value):
            fix = "Look for a stray `|`, or for a `*` or `?` that makes all of it optional."
            return "matches-everything", "warning", "Every text matches this pattern.", fix
        return _pattern_slip(value)
    if not value and operator != "equals":
        fix = "Write the text to look for. To test for an empty field, use `isEmpty`."
        if how.operator in OPPOSITE_OF:
            return "matches-nothing", "error", f'`{how.operator}: ""` holds for no text.', fix
        return "matches-everything", "warning", f'`{operator}: ""` holds for every text.', fix
    if how.read_as and (slip := _read_as_slip(how, operator, value)):
        return slip
    if _MEANT_AS_PATTERN(value) or (operator in _ALSO_A_PATTERN and re.search(_ALSO_A_PATTERN[operator], value)):
        message = f"`{how.function or how.operator}` takes plain text, so `{value[:80]}` has no wildcards."
        return (
            "literal-text",
            "warning",
            message,
            f"Remove the pattern's signs, or use `matches{'Regex' * (not how.function)}`.",
        )
    return _stray_character(value)


def _pattern_slip(pattern: str) -> Slip | None:
    if slip := wrapped_pattern(pattern):
        return slip
    if matches_nothing(pattern):
        fix = "`^`, `$` and `\\b` match places, not characters. Move them, or write `\\$` and `\\^` for the signs."
        return "matches-nothing", "error", "No text can match this pattern.", fix
    if _DOUBLED_ESCAPE(pattern):
        message = "A doubled backslash in this pattern matches a backslash, so what follows it is a plain letter."
        return "escape", "warning", message, "In single quotes or none, write one backslash, as in '\\d+'."
    return _stray_character(pattern)


def _stray_character(text: str) -> Slip | None:
    if _LOST_ESCAPE(text):
        fix = "Use single quotes in YAML, `\\\\b` in JSON, and a raw string, r'…', in an expression or Python."
        return "escape", "warning", "This holds a backspace, which is what `\\b` means in double quotes.", fix
    if text.endswith("\n") and text.strip():
        message = "This ends with a line break, which the step's text must then have too."
        return "escape", "warning", message, "Start the block with `|-` or `>-`, or write it on one line."
    return None


def _link_slip(how: Comparing, operator: str, value: str) -> Slip | None:
    from rulesctl.language.read_as import reread

    spelt = next((each for each in reread([value], "link") if isinstance(each, str)), None)
    if operator == "equals":
        can_match = spelt == value
    else:
        start = re.match(r"(?!http:)[a-z]*(:(/(/([^A-Z/]*(/|$))|$)|$)|$)|mailto:", value)
        can_match = operator != "startsWith" or start is not None
    if not can_match:
        message = f"{how.reader} spells a link as `https://host/path`, which `{value}` never matches."
        return "matches-nothing", "error", message, f"Write `{spelt or 'https://corp.example/'}`."
    if how.operator == "doesNotStartWith" and spelt == f"{value}/":
        message = f"This also allows `{value}.other.example`, which anyone can register."
        return "open-suffix", "warning", message, f"Write `{spelt}`."
    return None


def _read_as_slip(how: Comparing, operator: str, value: str) -> Slip | None:
    if how.read_as == "command":
        if operator in ("equals", "startsWith") and re.match(r"[^\s=]*/", value):
            message = f"{how.reader} gives a program without its folder, which `{value}` never matches."
            return "matches-nothing", "error", message, "Start with the program's bare name."
        return None
    if how.read_as == "link":
        return _link_slip(how, operator, value)
    if how.read_as == "path":
        from rulesctl.language.read_as import reread

        [resolved] = reread([value], "path")
        if isinstance(resolved, str) and operator == "equals" and resolved != value:
            message = f"{how.reader} resolves a path first, so it is never `{value}`."
            return "matches-nothing", "error", message, f"Write `{resolved}`."
        if operator == "startsWith" and re.match(r"\./|//|/.*/(\.\.?)?/", value):
            message = f"{how.reader} resolves a path first, so it never starts with `{value}`."
            return "matches-nothing", "error", message, "Write it without `.`, `..` or a doubled slash."
        return None
    thing = "a bare host name" if how.read_as == "host" else "a bare address"
    if value.isascii() and (found := _NEVER_IN[str(how.read_as)].search(value)):
        fix = "Write no scheme, path, name or wildcard. For subdomains, use `endsWith` with a dot in front."
        return "matches-nothing", "error", f"{how.reader} gives {thing}, which never has `{found[0]}`.", fix
    if how.read_as == "host" and (
        not value.isascii()
        or re.fullmatch(r"[^:]*:\d+", value)
        or (value.endswith(".") and operator in ("equals", "endsWith"))
    ):
        message = f"{how.reader} gives an ASCII name with no port and no last dot, which `{value}` never matches."
        return "matches-nothing", "error", message, "Write the bare name, an international one in its `xn--` form."
    if (operator != "contains" or how.function) and value != value.lower():
        message = f"{how.reader} gives lower case, which `{value}` never matches."
        return "matches-nothing", "error", message, f"Write `{value.lower()}`."
    if operator == "equals" and how.read_as == "email" and "@" not in value[1:]:
        return "matches-nothing", "error", f"`{value}` is not a whole address.", "For a domain, use `endsWith`."
    if how.operator == "doesNotEndWith" and re.fullmatch(r"\w[\w-]*(\.[\w-]+)+", value):
        fix = (
            f"Write `@{value}`." if how.read_as == "email" else f"Write `.{value}`, and allow the bare name by itself."
        )
        return "open-suffix", "warning", f"This also allows `not{value}`, which anyone can register.", fix
    return None
