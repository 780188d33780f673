"""A bundle's rules, compiled for each scope on first use."""

from datetime import datetime
from typing import Any

from rulesctl.bundle.trust import Trust
from rulesctl.bundle.verification import Release
from rulesctl.engine.checker import Checker, decision_for, rules_in_force
from rulesctl.language.markers import ABSENT
from rulesctl.model.calls import as_time
from rulesctl.model.decisions import Decision
from rulesctl.model.messages import SPEAKER_OF
from rulesctl.model.names import check_name
from rulesctl.model.rulebook import Rulebook
from rulesctl.runtime.threads import async_twin


class LoadedRules:
    """A bundle's rules. They never change, and are safe to share between threads."""

    def __init__(
        self, rulebook: Rulebook, data: bytes, digest: str, release: Release | None = None, trust: Trust | None = None
    ) -> None:
        self.rulebook, self.data, self.digest, self.release, self.trust = rulebook, data, digest, release, trust
        self._defaults = rulebook.policy.defaults
        self._checkers: dict[tuple[str | None, str | None, bool], Checker] = {}
        self._evaluators: dict[object, Checker] = {}  # of the scopes that a job may have

    def __repr__(self) -> str:
        return f"<Bundle {self.digest[:12]}, {len(self.rulebook.rules)} rules{'' if self.release else ', unsigned'}>"

    def checker(self, mission: str | None, job: str | None, evals: bool = False) -> Checker:
        if (mission, job, evals) not in self._checkers:
            rules = rules_in_force(self.rulebook, self.rulebook.scope(mission, job), evals=evals)
            self._checkers[mission, job, evals] = Checker(rules)
        return self._checkers[mission, job, evals]

    def evaluate(
        self,
        tool: str,
        input: Any,
        output: Any = ABSENT,
        mission: str | None = None,
        job: str | None = None,
        context: Any = None,
        now: datetime | str | None = None,
    ) -> Decision:
        """A dry run of the deterministic rules: before the call without `output`, and after it with one.

        It has no earlier steps, and without `now` the time is unknown.
        """
        if (checker := self._evaluators.get(names := mission if job is None else (mission, job))) is None:
            self.rulebook.require_mission(mission)
            checker = self._evaluators[names] = self.checker(mission, job)
        if tool in SPEAKER_OF:
            check_name(tool, "A tool's name")
        step = checker.check(tool, input, output, context, None, None, ABSENT, None if now is None else as_time(now))
        return decision_for(step, self._defaults)

    evaluate_async = async_twin(evaluate)
