"""A whole run of the cases, as text, JSON and GitHub annotations."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

from rulesctl.cases.coverage import Coverage
from rulesctl.cases.results import STATUSES, Result, places
from rulesctl.lint.formats import Annotation, workflow_commands
from rulesctl.model.logs import without_commands
from rulesctl.model.wording import count_of
from rulesctl.source.workspace import Workspace

_LEVELS = {"failed": "error", "passed": "warning", "skipped": "notice"}


@dataclass(frozen=True)
class Report:
    workspace: Workspace
    results: list[Result]
    coverage: Coverage | None = None
    minimum: float = 0
    strict: bool = False
    needs_cases: bool = False

    @property
    def ok(self) -> bool:
        if (self.needs_cases and not self.results) or (self.strict and any(result.messages for result in self.results)):
            return False
        return not self._below_minimum and all(result.status != "failed" for result in self.results)

    @property
    def cases(self) -> list[Result]:
        """The results, without those of guarantees."""
        return [result for result in self.results if not result.proof]

    @property
    def _below_minimum(self) -> bool:
        return self.coverage is not None and 100 * self.coverage.covered < self.minimum * self.coverage.rules

    def remarks(self) -> list[tuple[Result, tuple[str, int]]]:
        """The results that have something to say, with their places. Failures come first."""
        found = sorted((each for each in self.results if each.messages), key=lambda each: each.status != "failed")
        return list(zip(found, places(self.workspace, found), strict=True))

    def as_text(self) -> str:
        blocks = []
        for result, (file, line) in self.remarks():
            label = "warning" if result.status == "passed" else result.status
            messages = [f"  {' '.join(message.splitlines())}" for message in result.messages]
            blocks.append("\n".join([f"{file}:{line}: {label}: {result.case.name}", *messages]))
        return without_commands("\n\n".join([*blocks, "\n".join(self.totals())]))

    def totals(self) -> list[str]:
        cases = self.cases
        counts = Counter(result.status for result in cases)
        found = [f"{counts[status]:,} {status}" for status in STATUSES if counts[status]]
        if doubted := sum(result.status == "passed" and bool(result.messages) for result in self.results):
            found.append(f"{doubted:,} with a warning")
        nothing = "There are no test cases. `rulesctl new` starts a rule with some."
        lines = [f"{count_of(len(cases), 'case')}: {', '.join(found)}."] if cases else [] if self.results else [nothing]
        if proofs := Counter(result.proof.status for result in self.results if result.proof):
            found = [f"{proofs[status]:,} {status}" for status in ("proved", "broken", "undecided") if proofs[status]]
            lines.append(f"{count_of(proofs.total(), 'guarantee')}: {', '.join(found)}.")
        if coverage := self.coverage:
            short = f", which is under the minimum of {self.minimum:g}%" if self._below_minimum else ""
            lines.append(
                f"Coverage: {coverage.covered:,} of {count_of(coverage.rules, 'rule')} ({coverage.percent:g}%){short}."
            )
            for title, names in (("fires", coverage.never_fired), ("passes", coverage.never_passed)):
                lines += [f"No case {title}:", *map(self._named, sorted(names))] if names else []
        return lines

    def _named(self, name: str) -> str:
        return "  " + " ".join(f"{name} ({self.workspace.by_id[name].data['name']})".split())

    def annotations(self) -> list[Annotation]:
        remarks = [
            Annotation(_LEVELS[result.status], result.case.name, "\n".join(result.messages), file, line)
            for result, (file, line) in self.remarks()
        ]
        return [*remarks, Annotation("notice" if self.ok else "error", "Tests", "\n".join(self.totals()))]

    def as_github(self) -> str:
        return workflow_commands(self.annotations())

    def as_json(self) -> dict[str, Any]:
        counts = Counter(result.status for result in self.cases)
        placed = list(zip(self.results, places(self.workspace, self.results), strict=True))
        cases = [
            {
                "name": result.case.name,
                "file": file,
                "line": line,
                "status": result.status,
                "messages": result.messages,
                "expected": result.case.expect,
                "actual": result.run
                and {key: getattr(result.run.decision, key) for key in ("outcome", "fired", *result.case.expect)},
            }
            for result, (file, line) in placed
            if not result.proof
        ]
        guarantees = [each.proof.as_record() | {"file": at[0], "line": at[1]} for each, at in placed if each.proof]
        coverage = self.coverage and {
            "rules": self.coverage.rules,
            "covered": self.coverage.covered,
            "percent": self.coverage.percent,
            "neverFired": sorted(self.coverage.never_fired),
            "neverPassed": sorted(self.coverage.never_passed),
        }
        totals: dict[str, int] = {status: counts[status] for status in STATUSES}
        return {"ok": self.ok, **totals, "cases": cases, "guarantees": guarantees, "coverage": coverage}
