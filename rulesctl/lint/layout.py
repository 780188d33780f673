"""Checks on where things stand in the folder, and on ids."""

import re
from collections import defaultdict
from collections.abc import Iterator

from rulesctl.lint.findings import locate
from rulesctl.model.rulebook import scope_name
from rulesctl.model.settings import SETTING_IDS
from rulesctl.source.document import Document
from rulesctl.source.problems import Problem
from rulesctl.source.workspace import Workspace

Found = Iterator[tuple[str, Problem]]

_LOOKS_LIKE_RULES = re.compile(r"\.(ya?ml|json)\b|\.(yam|ymal|yaml.|jsonc|json5|jsn)$", re.IGNORECASE).search


def _no_rules(workspace: Workspace) -> Found:
    if all(file.sound for file in workspace.files) and not workspace.rulebook.rules:
        yield (
            ".",
            Problem(
                "no-rules", "The policies folder holds no rule.", "Add one with `rulesctl new`, or check --policies."
            ),
        )


def _unread_files(workspace: Workspace) -> Found:
    for path in filter(_LOOKS_LIKE_RULES, workspace.unread):
        fix = "Give it the ending .yaml, .yml or .json, or move it out of the folder."
        yield path, Problem("unread-file", "This file is not read, so nothing in it applies.", fix, severity="warning")
    for file in workspace.files:
        if not file.documents and not file.problems:
            fix = "Delete it. To switch a rule off, keep it with `status: inactive`."
            yield file.path, Problem("unread-file", "This file holds no document.", fix, severity="warning")


def _repeated_ids(workspace: Workspace) -> Found:
    holders: dict[str, list[Document]] = defaultdict(list)
    for document in workspace.documents:
        if document.kind.lower() not in SETTING_IDS and (name := document.id):
            holders[name].append(document)
    for name, (first, *others) in holders.items():
        if name in SETTING_IDS:
            message = f"The id `{name}` is reserved for the history of {name}.yaml."
            yield first.path, first.problem("repeated-id", message, "Choose another id.", "id")
        if others:
            [place] = locate(workspace, {first.path: [first.problem("", "", "", "id")]})
            message = f"The id `{name}` is already used at {place.file}:{place.line}."
            fix = "Rules, Values, Memories and guarantees each need their own id. A lower scope can't replace one."
            yield from ((other.path, other.problem("repeated-id", message, fix, "id")) for other in others)


def _misplaced(workspace: Workspace) -> Found:
    for file in workspace.files:
        for document in file.documents:
            kind, home = document.kind, f"{document.kind.lower()}.yaml"
            if kind.lower() in SETTING_IDS and (file.path != home or len(file.documents) > 1):
                message = f"The {kind} document must stand alone in {home}, at the top of the policies folder."
                yield (
                    file.path,
                    document.problem("misplaced", message, "Move it there, so that CODEOWNERS can guard it."),
                )
            elif kind.lower() not in SETTING_IDS and file.path.removesuffix(".yaml") in SETTING_IDS:
                message = f"{file.path} is reserved for the workspace's own setting of that name."
                yield file.path, document.problem("misplaced", message, "Move this document to another file.")
            elif kind == "Scope" and not document.scope:
                message = "A Scope declares the mission or job of its folder, and this folder is neither."
                yield file.path, document.problem("misplaced", message, "Move it into missions/NAME/.")
            elif kind in ("Guarantee", "Test", "Tools") and document.scope and document.scope not in workspace.scopes:
                message = f"No rule or Scope declares {scope_name(document.scope)}, so no job can run there."
                yield (
                    file.path,
                    document.problem("misplaced", message, "Check the folder's name, or add `kind: Scope`."),
                )


def _scope_lookalikes(workspace: Workspace) -> Found:
    for file in workspace.files:
        if file.documents and file.path[:7].lower() == "mission":
            scope = file.documents[0].scope
            folder, _, rest = file.path.split("/", 2)[2].partition("/") if scope else file.path.partition("/")
            if rest and len(scope) < 2 and folder.lower() in (("job", "jobs") if scope else ("mission", "missions")):
                message = f"This path names no narrower scope, so the file applies to all of {scope_name(scope)}."
                fix = "Move it to missions/MISSION/ or missions/MISSION/jobs/JOB/, spelt in lower case."
                yield file.path, Problem("scope-folder", message, fix, severity="warning")


CHECKS = (_no_rules, _unread_files, _repeated_ids, _misplaced, _scope_lookalikes)
