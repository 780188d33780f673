"""Test and Tools documents. They change no step, but with less of them a later mistake goes unseen."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

from rulesctl.cases.results import Case
from rulesctl.cases.running import CaseRunner, written_cases
from rulesctl.diff.changes import Change, Direction, Subject, combined, new_note
from rulesctl.diff.describing.words import quoted
from rulesctl.source.document import Document
from rulesctl.source.workspace import Workspace

_Loss = tuple[Document, Direction, str]
_LABELS = ("description", "title", "examples", "default", "annotations", "icons", "execution", "_meta")


def lost_cases(old: Workspace, new: Workspace) -> list[tuple[Case, bool]]:
    """The cases that no new one checks as closely, each with whether its step is still tested."""
    kept: dict[object, list[dict[str, Any]]] = defaultdict(list)
    for case in written_cases(new):
        kept[_step(case)].append(_expected(case))
    return [
        (case, _step(case) in kept)
        for case in written_cases(old)
        if not any(_expected(case).items() <= each.items() for each in kept.get(_step(case), ()))
    ]


def safeguard_changes(old: Workspace, new: Workspace, prefix: str) -> Iterator[Change]:
    """A change for each Test or Tools file that lost something."""
    kinds: list[tuple[str, Subject, Callable[[Workspace, Workspace], Iterator[_Loss]]]]
    kinds = [("Test", "test", _test_losses), ("Tools", "tools", _tools_losses)]
    for kind, subject, find in kinds:
        by_file: dict[str, list[_Loss]] = defaultdict(list)
        for loss in find(old, new):
            by_file[loss[0].path].append(loss)
        was, now = ([each for each in side.documents if each.kind == kind] for side in (old, new))
        known = {each.change_note for each in was}
        fresh = [each for each in now if each.change_note and all(new_note(note, each.change_note) for note in known)]
        for path, losses in by_file.items():
            stays = any(each.path == path for each in now)
            yield Change(
                path,
                subject,
                "Test cases" if kind == "Test" else "Tools",
                "modified" if stays else "removed",
                combined({direction for _, direction, _ in losses}),
                tuple(words for *_, words in losses),
                note=next((new_note("", each.change_note) for each in fresh if each.path == path or not stays), ""),
                file=prefix + path,
            )


def _step(case: Case) -> object:
    given = {key: value for key, value in case.data.items() if key not in ("name", "expect")}
    return case.scope, json.dumps({"input": {}} | given, sort_keys=True)


def _expected(case: Case) -> dict[str, str]:
    """The case's expectations, each as JSON text, in which 1 is not true."""
    return {
        key: json.dumps(sorted(each) if key == "fired" else each, sort_keys=True) for key, each in case.expect.items()
    }


def _test_losses(old: Workspace, new: Workspace) -> Iterator[_Loss]:
    """The checks that the Test documents have lost.

    A case that the change to the rules has broken must change with them, and is no loss. Nor is one that reaches no
    rule.
    """
    if not (lost := lost_cases(old, new)):
        return
    before, after = CaseRunner(old, drafts=True), CaseRunner(new, drafts=True)
    for case, is_tested in lost:
        result = after.run(case)
        is_broken = result.status == "failed" and before.run(case).status != "failed"
        if not is_broken and (result.run is None or result.run.rules):
            words = "expects less, or something else, in" if is_tested else "no longer has"
            yield case.document, "loosens", f"{words} the case {quoted(case.name)}"


def _tools_losses(old: Workspace, new: Workspace) -> Iterator[_Loss]:
    declared = defaultdict(list)
    for document, tool in _tools(new):
        declared[tool["name"]].append((document.scope, tool))
    for document, tool in _tools(old):
        kept = [each for scope, each in declared[tool["name"]] if document.scope[: len(scope)] == scope]
        if not kept:
            yield document, "loosens", f"lint no longer checks rules against {tool['name']}"
        elif not any(_says_as_much({"outputSchema": each.get("outputSchema")} | _given(tool), each) for each in kept):
            yield document, "unknown", f"the schema of {tool['name']} has changed, so lint may notice less"


def _tools(workspace: Workspace) -> list[tuple[Document, dict[str, Any]]]:
    return [(each, tool) for each in workspace.documents if each.kind == "Tools" for tool in each.data["tools"]]


def _given(schema: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in schema.items() if key not in _LABELS and value is not None}


def _says_as_much(old: Any, new: Any, key: str = "") -> bool:
    """Whether a schema is the same, but for its labels and for more fields or `enum` values."""
    if isinstance(old, dict) and isinstance(new, dict):
        if key in ("properties", "$defs", "definitions"):
            return all(name in new and _says_as_much(old[name], new[name]) for name in old)
        was, now = _given(old), _given(new)
        return was.keys() == now.keys() and all(_says_as_much(was[name], now[name], name) for name in was)
    if isinstance(old, list) and isinstance(new, list):
        return (
            all(each in new for each in old)
            if key == "enum"
            else len(old) == len(new) and all(map(_says_as_much, old, new))
        )
    return bool(old == new)
