"""Writing a checkpoint's decision to the trail."""

from typing import Any

from msgspec.structs import replace

from rulesctl.engine.recollection import remembered_values, shortened
from rulesctl.engine.step import Step
from rulesctl.engine.trace import matched_paths
from rulesctl.language.expressions import NotFrom, find
from rulesctl.language.paths import show_path
from rulesctl.language.reads import reads_past
from rulesctl.model.decisions import Decision, RuleResult
from rulesctl.model.rules import Rule
from rulesctl.model.settings import Controls
from rulesctl.runtime.calls.checkpoints import Request
from rulesctl.runtime.events import Checked, Event
from rulesctl.runtime.jobs.rules import LoadedRules
from rulesctl.runtime.store.runs import Run

_ENDED = {
    "stopped": "The job has been stopped.",
    "completed": "The job has completed.",
    "failed": "The job has failed.",
}


class Recorder:
    def __init__(self, bundle: LoadedRules, rules: dict[str, Rule], run_id: str, controls: Controls) -> None:
        self._bundle, self._rules, self._run_id, self._controls = bundle, rules, run_id, controls
        self._keeps_payloads = bundle.rulebook.policy.records_payloads_of(run_id)

    def annotated(self, decision: Decision, step: Step) -> Decision:
        """The decision, with each rule's revision and the paths that matched."""
        results = []
        for result in decision.results:
            rule, revision = self._rules[result.rule], self._bundle.rulebook.revisions.get(result.rule)
            edits = () if result.verdict == "pass" else rule.edits
            paths = dict.fromkeys([*matched_paths(rule.condition, step), *(show_path(edit.field) for edit in edits)])
            results.append(replace(result, revision=revision.number if revision else None, paths=tuple(paths)))
        return replace(decision, results=results) if results else decision

    def record(
        self,
        run: Run,
        request: Request,
        decision: Decision,
        step: Step | None = None,
        follows: str | None = None,
        call: str | None = None,
        lapsed: bool = False,
    ) -> tuple[Decision, Event]:
        """Appends the checkpoint's event.

        Give `step` when it is first checked, and `follows` when it has paused before.
        """
        bundle = self._bundle
        keeps_payload = decision.outcome == "pause" or self._keeps_payloads
        checked = Checked(
            request.tool,
            request.phase,
            bundle.digest,
            not bundle.release,
            request.step_id,
            bool(request.failed),
            tuple(decision.results),
            decision.note or None,
            step.shown() if step and keeps_payload else None,
            self._remembered(decision, step) if step and keeps_payload else None,
            call if keeps_payload else None,
            self._controls if not follows and any(map(_may_hold_up, decision.results)) else None,
            lapsed,
        )
        # A follow-up lists no rules as fired, or each replay of one step would count again.
        event = run.record(
            checked, outcome=decision.outcome, fired=() if follows else decision.fired, checkpoint=follows
        )
        return replace(decision, checkpoint_id=follows or event.id, failed=request.failed), event

    def _remembered(self, decision: Decision, step: Step) -> dict[str, dict[str, Any]] | None:
        rules = [self._rules[result.rule] for result in decision.results]
        looking = (rule for rule in rules if reads_past(rule.condition) or find(rule.condition, NotFrom))
        found = {rule.id: remembered_values(rule.condition, step) for rule in looking}
        asked = [text for speaker, text in step.conversation or () if speaker == "user" and text]
        for rule in (rule for rule in rules if rule.with_conversation and asked):
            found.setdefault(rule.id, {})["conversation.lastUser"] = shortened(asked[-1])
        return {id: values for id, values in found.items() if values} or None

    def log_warnings(self, decision: Decision) -> None:
        for result in decision.results:
            if result.severity == "warning" and result.verdict == "violation" and not result.shadow:
                import logging

                level = getattr(logging, self._rules[result.rule].log_level.upper())
                logging.getLogger("rulesctl").log(
                    level, "%s (rule %s, run %s)", result.reason, result.rule, self._run_id
                )


def _may_hold_up(result: RuleResult) -> bool:
    return result.severity in ("approvalRequired", "mustPass") and result.verdict != "pass"


def answer_once_ended(run: Run) -> Decision:
    return Decision("stop", [], None, note=f"{_ENDED.get(run.state, 'The job has not started.')} {run.reason}".strip())
