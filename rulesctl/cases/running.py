"""Running the cases of `kind: Test` documents, and proving guarantees. No tool runs and nothing is recorded."""

from collections import Counter
from collections.abc import Iterator
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any

from rulesctl.cases.expectations import mismatches
from rulesctl.cases.results import Case, CaseRun, Result, places
from rulesctl.cases.warnings import CaseWarnings
from rulesctl.engine.checker import Checker, decision_for, rules_in_force
from rulesctl.engine.step import Step
from rulesctl.judges import judge
from rulesctl.judges.questions import verdict_on
from rulesctl.judges.typesafe_words import in_our_words
from rulesctl.language.markers import ABSENT
from rulesctl.language.suggestions import did_you_mean, nearest
from rulesctl.model.calls import Call, as_message, as_time
from rulesctl.model.decisions import RuleResult, result_of
from rulesctl.model.errors import Error, PayloadError, Refused
from rulesctl.model.rulebook import scope_name
from rulesctl.model.rules import Rule
from rulesctl.model.wording import count_of
from rulesctl.source.workspace import Workspace

if TYPE_CHECKING:
    from rulesctl.guarantees.proving import Prover

_MOST_NAMED = 20


def written_cases(workspace: Workspace) -> list[Case]:
    """The cases of the `kind: Test` documents."""
    return [
        Case(document, number, data)
        for document in workspace.documents
        if document.kind == "Test"
        for number, data in enumerate(document.data["cases"])
    ]


def cases_of(workspace: Workspace) -> list[Case]:
    """All that `test` runs in a workspace that lints: the written cases, then the active guarantees."""
    claims = [each for each in workspace.documents if each.guarantee and each.guarantee.status == "active"]
    return written_cases(workspace) + [Case(each, 0, each.data) for each in claims]


def require_passing(workspace: Workspace) -> None:
    """Refuses to ship rules whose tests fail. The controller is never asked, so cases that need it are skipped."""
    failed = [each for each in map(CaseRunner(workspace).run, cases_of(workspace)) if each.status == "failed"]
    if failed:
        shown = failed[:_MOST_NAMED]
        lines = [
            f"{file}:{line}: {each.case.name}: {each.messages[0]}"
            for each, (file, line) in zip(shown, places(workspace, shown), strict=True)
        ]
        fix = "Run `rulesctl test`, and correct the rule or the case."
        counts = Counter("guarantee" if each.proof else "test case" for each in failed)
        counted = " and ".join(count_of(number, noun) for noun, number in counts.items())
        raise Refused("\n".join([f"{counted} failed:", *lines, fix]))


class CaseRunner:
    def __init__(self, workspace: Workspace, *, drafts: bool = False, live: bool = False) -> None:
        self._rulebook, self._live = workspace.rulebook, live
        self._rules = {rule.id: rule for rule in map(self._rulebook.linker().link, self._rulebook.rules)}
        self._checker = cache(lambda scope: Checker(rules_in_force(self._rulebook, scope, drafts=drafts)))
        self._warnings = CaseWarnings(workspace)
        self._drafts = drafts

    @cached_property
    def _prover(self) -> "Prover":
        from rulesctl.guarantees.proving import Prover

        return Prover(self._rulebook)

    def run(self, case: Case) -> Result:
        if guarantee := case.document.guarantee:
            proof = self._prover.prove(guarantee)
            return Result(case, "passed" if proof.status == "proved" else "failed", [*proof.sentences()], proof=proof)
        if mistakes := list(self._mistakes(case)):
            return Result(case, "failed", mistakes)
        if not self._drafts and (drafts := [name for name in case.named if self._rules[name].status == "draft"]):
            return Result(case, "skipped", [f"`{drafts[0]}` is a draft; --drafts tries it."])
        try:
            run = self._check(case)
        except PayloadError as error:
            return Result(case, "failed", [str(error)])
        if wrong := [*self._unusable_answers(case, run), *mismatches(case, run, self._rules)]:
            return Result(case, "failed", wrong, run)
        if run.unanswered:
            names = ", ".join(f"`{rule.id}`" for rule in run.unanswered)
            return Result(case, "skipped", [f"The controller judges {names}. Give `answers`, or use --live."], run)
        return Result(case, "passed", list(self._warnings.about(case, run)), run)

    def _mistakes(self, case: Case) -> Iterator[str]:
        """What is wrong with the case itself, whatever the rules would make of it."""
        for name in case.named:
            rule = self._rules.get(name)
            if rule is None:
                close = nearest(name, self._rules)
                yield f"No rule has the id `{name}`" + did_you_mean(close)
            elif not rule.applies_in(case.scope):
                yield (
                    f"`{name}` belongs to {scope_name(rule.scope)}, and this case runs in {scope_name(case.scope)}."
                    " Move the test into the rule's folder."
                )
            elif rule.status == "inactive":
                yield f"`{name}` is inactive, so it is never evaluated. Remove it from the case."
            elif name in case.answers and not rule.judged:
                yield f"`{name}` is not judged by the controller. Remove it from `answers`."
        for call in (*case.data.get("earlier", ()), case.data):
            try:
                _call(call)
            except Error as error:
                yield str(error).replace("\n", " ")
        if "output" in case.expect and "output" not in case.data:
            yield "`expect.output` needs an `output` in the case, for the rules to filter."

    def _check(self, case: Case) -> CaseRun:
        checker = self._checker(case.scope)
        before, step = checker.check_after(map(_call, case.data.get("earlier", ())), _call(case.data))
        controls = self._rulebook.policy.defaults
        decision = decision_for(step, controls)
        # As in a job, the controller is not asked about a step that is already refused.
        asked = bool(step.due) and not decision.refuses
        verdicts = self._verdicts(case, step) if asked else []
        unanswered = [self._rules[each.rule] for each in verdicts if each.verdict == "skipped"]
        decision = decision_for(step, controls, verdicts) if asked else decision
        return CaseRun(checker, controls, before, step, decision, unanswered)

    def _verdicts(self, case: Case, step: Step) -> list[RuleResult]:
        given = [_verdict(rule, case.answers[rule.id]) for rule in step.due if rule.id in case.answers]
        rest = [rule for rule in step.due if rule.id not in case.answers]
        if rest and self._live:
            return given + judge(self._rulebook.controller, rest, step.tool, step.shown(), step.conversation)
        return given + [result_of(rule, "skipped") for rule in rest]

    def _unusable_answers(self, case: Case, run: CaseRun) -> Iterator[str]:
        """Reports answers that could not be used. Such a failure pauses a step, and so could pass for a violation."""
        for name, answer in case.answers.items():
            rule = self._rules[name]
            if rule not in run.rules:
                yield f"`{name}` is not checked {run.step.phase} `{run.step.tool}`, so its answer is never used."
            elif answer and (result := _verdict(rule, answer)).verdict == "failed":
                cause = result.detail.partition(": ")[2]
                yield f"The answer for `{name}` can't be used: {cause}. To test a failed controller, write {{}}."
        for result in run.decision.results:
            if result.verdict == "failed" and result.rule not in case.answers:
                yield f"`{result.rule}` was not judged: {result.detail}."


def _verdict(rule: Rule, answer: Any) -> RuleResult:
    return verdict_on(rule, in_our_words(answer), "answers")


def _call(data: dict[str, Any]) -> Call:
    time = as_time(data["time"]) if "time" in data else None
    if "speaker" in data:
        return as_message(data, time=time)
    return Call(data["tool"], data.get("input", {}), data.get("output", ABSENT), data.get("context"), time=time)
