"""A test case, and what came of it."""

from collections.abc import Sequence
from functools import cache
from typing import Any, Literal, NamedTuple

from rulesctl.engine.checker import Checker
from rulesctl.engine.step import Step
from rulesctl.guarantees.proofs import Proof
from rulesctl.model.decisions import Decision
from rulesctl.model.rules import Rule, Scope
from rulesctl.model.settings import Controls
from rulesctl.source.document import Document
from rulesctl.source.reader import ParsedFile
from rulesctl.source.workspace import Workspace, shown_path

Status = Literal["passed", "failed", "skipped"]
STATUSES: tuple[Status, ...] = ("passed", "failed", "skipped")


class Case(NamedTuple):
    """One case of a Test, or a whole Guarantee."""

    document: Document
    number: int
    data: dict[str, Any]

    @property
    def name(self) -> str:
        return " ".join(self.data["name"].split())

    @property
    def labels(self) -> str:
        """The texts by which the case can be selected: its name, its file and a guarantee's id."""
        return "\n".join([self.name, self.document.path, self.data.get("id", "")])

    @property
    def scope(self) -> Scope:
        return self.document.scope

    @property
    def expect(self) -> dict[str, Any]:
        return self.data["expect"]  # type: ignore[no-any-return]

    @property
    def answers(self) -> dict[str, dict[str, Any]]:
        return self.data.get("answers", {})  # type: ignore[no-any-return]

    @property
    def named(self) -> list[str]:
        """The rule ids that the case names."""
        return list(dict.fromkeys([*self.expect.get("fired", ()), *self.answers]))


class CaseRun(NamedTuple):
    checker: Checker
    controls: Controls
    before: Step
    step: Step  # at the checkpoint that is tested
    decision: Decision
    unanswered: list[Rule]  # the judged rules that a job would have asked about, and nobody did

    @property
    def rules(self) -> Sequence[Rule]:
        return self.checker.rules_for(self.step.tool, self.step.phase)


class Result(NamedTuple):
    case: Case
    status: Status
    messages: list[str]  # why it failed or was skipped; for one that passed, why it may show nothing
    run: CaseRun | None = None
    proof: Proof | None = None  # of a guarantee


def places(workspace: Workspace, results: Sequence[Result]) -> list[tuple[str, int]]:
    """The file and line of each case. Finding a line means reading its file again."""
    data = {file.path: file.data for file in workspace.files}
    read = cache(lambda path: (shown_path(workspace, path), ParsedFile(path, data[path], with_places=True)))
    found = []
    for document, number, _ in (result.case for result in results):
        file, reading = read(document.path)
        at = document.at if document.guarantee else (*document.at, "cases", number)
        found.append((file, reading.place(at).value[0]))
    return found
