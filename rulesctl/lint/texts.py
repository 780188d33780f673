"""The texts inside expressions and Values, where they look like something else."""

from collections.abc import Iterator
from typing import Any

from rulesctl.language.expressions import Call, Constant, Has, Select, walk
from rulesctl.language.values import read_constant
from rulesctl.lint import places
from rulesctl.lint.findings import spelling_at
from rulesctl.lint.lookalikes import lookalike, odd_character
from rulesctl.source.document import Document
from rulesctl.source.files import SourceFile
from rulesctl.source.problems import Pointer, Problem

_TAKE_TEXT_APART = ("split", "join", "replace")  # any text may be meant there


def check_literals(document: Document) -> Iterator[Problem]:
    for written in document.expressions:
        calls = {
            id(each): call for call in walk(written.expression) if isinstance(call, Call) for each in call.arguments
        }
        for node, _ in written.offsets:
            slip, call = None, calls.get(id(node), Call("", ()))
            if isinstance(node, Select | Has):
                slip = odd_character(node.field or "")
            elif isinstance(node, Constant) and node.json[0] == '"' and call.function not in _TAKE_TEXT_APART:
                beside = [read_constant(each.json) for each in call.arguments if isinstance(each, Constant)]
                is_pattern = call.function == "matches" or "matchesRegex" in written.at
                slip = lookalike(read_constant(node.json), "expression", beside=beside, is_pattern=is_pattern)
            if slip:
                yield places.problem_at(document, node, slip)


def check_value(document: Document, file: SourceFile) -> Iterator[Problem]:
    def inside(value: Any, at: Pointer, beside: Any) -> Iterator[Problem]:
        if isinstance(value, str):
            is_quoted = ", " not in value or spelling_at(file, document.at + at) is None
            if slip := lookalike(value, "Value", beside=beside, is_pattern=True, is_quoted=is_quoted):
                yield document.problem(slip[0], *slip[2:], *at, severity=slip[1])
        elif isinstance(value, list):
            yield from (problem for index, item in enumerate(value) for problem in inside(item, (*at, index), value))
        elif isinstance(value, dict):
            for key, item in value.items():
                if slip := odd_character(key):
                    yield document.problem(slip[0], *slip[2:], *at, key, severity=slip[1])._replace(on_key=True)
                yield from inside(item, (*at, key), ())

    return inside(document.data["value"], ("value",), ())
