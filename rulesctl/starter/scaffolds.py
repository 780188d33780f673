"""Starting one rule, with cases that show it firing and passing."""

import os
import re
import unicodedata
import uuid
from collections import Counter
from functools import partial
from itertools import count
from pathlib import Path
from typing import NamedTuple

from rulesctl.cases.running import CaseRunner, written_cases
from rulesctl.language.suggestions import nearest
from rulesctl.lint import require_clean
from rulesctl.lint.catalogue import Catalogue
from rulesctl.model.errors import Error
from rulesctl.model.rulebook import scope_name
from rulesctl.model.rules import Scope
from rulesctl.model.settings import SETTING_IDS
from rulesctl.model.tool_names import is_glob
from rulesctl.model.wording import count_of
from rulesctl.source.files import folder_of, is_hidden, scope_of
from rulesctl.source.workspace import Workspace, read_folder
from rulesctl.starter.fitting import Fit
from rulesctl.starter.templates import SCHEMAS, create, render, with_hint

KINDS = {
    "guardrail": "a limit on one field, in UiPath's form",
    "match": "a condition on the step's fields",
    "expr": "an expression over the step's fields",
    "value": "a named constant, and a rule that uses it",
    "memory": "something kept from earlier calls, and a rule that uses it",
    "earlier": "a step that must follow another",
    "total": "a cap on a sum over the job",
    "shared": "a cap on a sum over all jobs, within a time",
    "message": "a condition on what the agent says",
    "notFrom": "a value that must have come from the user",
    "command": "a condition on the commands of a shell line",
    "filter": "removes a field",
    "mask": "replaces a pattern inside text",
    "condition": "a yes-or-no question for the controller",
    "rate": "a rating by the controller",
    "category": "a choice by the controller",
    "guarantee": "a claim that `test` proves, and a rule that keeps it",
}
_JUDGED = ("condition", "rate", "category")
_SEPARATOR = "=== test\n"  # a template holds the rule, this line, and the test


class Scaffold(NamedTuple):
    id: str
    files: list[Path]
    next_steps: list[str]


def folder_for(policies: Path, mission: str | None, job: str | None) -> str:
    """Where a new rule goes, from the policies folder. With no mission, that is the current folder if it is inside."""
    if mission is None:
        if job is not None:
            raise Error(f"The job name `{job}` needs its mission.\nAdd --mission NAME.")
        here, top = Path.cwd(), policies.resolve()
        inside = here.relative_to(top).as_posix() if here.is_relative_to(top) else "."
        return "" if is_hidden(inside) else f"{inside}/"
    return folder_of((mission,) if job is None else (mission, job))


def scaffold(workspace: Workspace, folder: str, kind: str, name: str, tool: str | None) -> Scaffold:
    name = " ".join(unicodedata.normalize("NFC", name).split())
    slug = "-".join(re.findall(r"[^\W_]+", name.lower()))[:60].strip("-")
    if not slug or not name.isprintable():
        raise Error('A rule needs a name in plain words.\nWrite one like "Large refunds need a person".')
    named, scope = tool is not None and kind != "message", scope_of(f"{folder}{slug}.yaml")
    tool = slug.replace("-", "_") if tool is None else tool
    if not tool.strip() or not tool.isprintable() or is_glob(tool):
        raise Error(f"`{tool}` is not one tool's name.\nName one for the cases to call; add globs in the file.")
    rule_id = str(uuid.uuid4()) if kind == "guardrail" else slug
    paths = [workspace.folder / f"{folder}{slug}{ending}" for ending in (".yaml", ".test.yaml")]
    taken = {each.id for each in workspace.documents if each.id}
    if slug in SETTING_IDS or rule_id in taken or any(map(os.path.lexists, paths)):
        raise Error(f"`{slug}` is taken, as an id or as a file's name.\nGive the rule another name.")
    free_id = partial(_free_id, {rule_id, *taken})
    fit = Fit(Catalogue(workspace), scope, tool, named=named)
    about = {"id": rule_id, "name": name, "tool": tool, "across": "mission" if scope else "workspace"}
    text = render(f"rules/{kind}.yaml.j2", kind=kind, fit=fit, free_id=free_id, **about)
    rule, test = text.split(f"\n{_SEPARATOR}")
    made_up = [] if kind == "message" else fit.made_up
    declarations = render("rules/made-up-tools.j2", names=made_up) if made_up else ""
    files = dict(zip(paths, (f"{rule}\n{declarations}", test), strict=True))
    if (workspace.folder / SCHEMAS).is_dir():
        files = {path: with_hint(text, path, workspace.folder) for path, text in files.items()}
    steps = _new_scope(workspace, scope)
    subject = "the agent's messages, and to no tool" if kind == "message" else f"the tool `{tool}`"
    steps.append(f"Edit both files to say what you mean. The rule applies to {subject}.")
    if made_up:
        steps.append(f"Your Tools documents do not list {' or '.join(made_up)}. Put your own tools in their place.")
    if kind in _JUDGED:
        steps.append("It is a draft, which no job evaluates. Remove its `status` once the controller is set up.")
    created = create(files)
    others = (each.scope for each in workspace.documents if each.kind in ("Rule", "Guardrail", "Test"))
    if any(other[: len(scope)] == scope[: len(other)] for other in others):  # at, above or below its scope
        steps += _clashes(workspace, read_folder(workspace.folder))
    steps.append("rulesctl test --coverage" + (" --drafts" if kind in _JUDGED else ""))
    return Scaffold(rule_id, created, steps)


def _clashes(before: Workspace, after: Workspace) -> list[str]:
    """A case meets every rule of its step, so a second rule on a tool can fail the cases of both."""
    try:
        failing = [*(_failing(require_clean(after)) - _failing(before)).elements()]
    except Error:
        return []  # some other file has an error, which `test` will report
    if not failing:
        return []
    return [
        f"Mend {count_of(len(failing), 'case')} in {', '.join(dict.fromkeys(failing))}, which more than one rule now "
        "applies to. Give each the fields and `earlier` steps that the other rules need, or list those under `fired`."
    ]


def _failing(workspace: Workspace) -> Counter[str]:
    """The number of cases that fail, by file."""
    results = map(CaseRunner(workspace).run, written_cases(workspace))
    return Counter(each.case.document.path for each in results if each.status == "failed")


def _free_id(taken: set[str], wanted: str) -> str:
    numbered = (f"{wanted}_{number}" for number in count(2))
    return next(each for each in numbered if each not in taken) if wanted in taken else wanted


def _new_scope(workspace: Workspace, scope: Scope) -> list[str]:
    """A slip in a mission's name would put the rule where no job runs."""
    if not scope or scope in workspace.scopes:
        return []
    close = nearest(scope_name(scope), map(scope_name, workspace.scopes))
    return [f"This is the first rule of {scope_name(scope)}." + (f" Move it if you meant {close}." if close else "")]
