"""Checks on the tool names that a rule gives."""

import re
from collections.abc import Iterator
from fnmatch import fnmatchcase

from rulesctl.language.expressions import Earlier, Total
from rulesctl.language.suggestions import did_you_mean, nearest
from rulesctl.lint import places
from rulesctl.lint.catalogue import Catalogue
from rulesctl.lint.lookalikes import Slip, odd_character
from rulesctl.model.rules import Rule, Scope
from rulesctl.model.tool_names import is_glob
from rulesctl.source.document import Document
from rulesctl.source.problems import Pointer, Problem

_NOT_A_GLOB = re.compile(r"^[\s^!]|[\s$]$|[|,{]|_\.[*+]|^\.\*").search


def check_selectors(document: Document, rule: Rule, catalogue: Catalogue) -> Iterator[Problem]:
    if rule.tool is not None:
        if "*" in rule.tool:
            message = f"A guardrail's tool name is literal, so `{rule.tool}` matches no call."
            fix = "Write a guardrail for each tool, or a `kind: Rule`, whose `tools` take globs."
            yield document.problem("tool-pattern", message, fix, *places.tool_place(document, 0))
        elif not catalogue.covered_by(rule):
            yield _unknown_tool(document, rule.tool, places.tool_place(document, 0), catalogue)
        elif catalogue.in_scope(rule.scope) is None and (odd := odd_character(rule.tool)):
            yield document.problem("odd-character", *odd[2:], *places.tool_place(document, 0), severity="warning")
        return
    lists = [(rule.tools, ("tools",)), (rule.except_tools, ("exceptTools",))]
    look_backs = [node for node, _ in document.places if type(node) is Earlier or type(node) is Total]
    remembered = [(node.tools, places.memory_place(document, node, "tool")) for node in look_backs]
    for names, place in (*lists, *remembered):
        known = [bool(catalogue.matching(rule.scope, None, (name,), ())) for name in names]
        for at, name in enumerate(names):
            if not name.strip():
                yield document.problem("tool-pattern", "This tool's name is empty.", "Name the tool.", *place, at)
            elif not known[at]:
                problem = _unknown_tool(document, name, (*place, at), catalogue)
                # A glob beside one that matches may be there for tools to come, and an idle exception opens no hole.
                is_harmless = place == ("exceptTools",) or (is_glob(name) and any(known))
                yield problem._replace(severity="warning") if is_harmless else problem
            elif catalogue.in_scope(rule.scope) is None and (odd := odd_character(name)):
                yield document.problem("odd-character", *odd[2:], *place, at, severity="warning")
            elif _NOT_A_GLOB(name) and catalogue.in_scope(rule.scope) is None:
                message = f"`{name}` is read as one name or glob, with its punctuation and spaces as they stand."
                fix = "List each name by itself. In a glob, `*` is any text and `?` any one character."
                yield document.problem("tool-pattern", message, fix, *place, at, severity="warning")
    if rule.except_tools:
        yield from _excepted(document, rule)


def _unknown_tool(document: Document, name: str, place: Pointer, catalogue: Catalogue) -> Problem:
    code, _, message, fix = unknown_tool(name, document.scope, catalogue)
    return document.problem(code, message, fix, *place)


def unknown_tool(name: str, scope: Scope, catalogue: Catalogue) -> Slip:
    if odd := odd_character(name):
        return "odd-character", "error", odd[2], odd[3]
    names = list(dict.fromkeys(tool.name for tool in catalogue.in_scope(scope) or ()))
    close = nearest(name, names)
    message = f"No declared tool {'matches' if is_glob(name) else 'is named'} `{name}`"
    message += did_you_mean(close)
    listed = ", ".join(names[:20]) + (", …" if len(names) > 20 else "")
    fix = f"Write `{close}`" if close else f"Write one of {listed}"
    return "unknown-tool", "error", message, f"{fix}, or add the tool to a Tools document."


def _excepted(document: Document, rule: Rule) -> Iterator[Problem]:
    names = rule.tools or ("*",)
    takers = [next((glob for glob in rule.except_tools if _takes_all_of(glob, name)), None) for name in names]
    for name, glob in zip(names, takers, strict=True):
        if glob is not None:
            taken = f"`{name}`" if rule.tools else "every step"
            message = f"The exception `{glob}` takes {taken} out of this rule again."
            place = ("exceptTools", rule.except_tools.index(glob))
            fix = "Narrow the exception, or remove it. To switch a rule off, write `status: inactive`."
            yield document.problem("all-excepted", message, fix, *place, severity="error" if all(takers) else "warning")


def _takes_all_of(glob: str, name: str) -> bool:
    """Whether the glob covers all that `name`, maybe a glob too, does. Only a star can match that one's wildcards."""
    comparable = not is_glob(name) or not ("?" in glob or "[" in glob or "[" in name)
    return glob in (name, "*") or (comparable and fnmatchcase(name, glob))
