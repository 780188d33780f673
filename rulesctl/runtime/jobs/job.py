"""A job: one run of an agent, on the rules that it started with."""

import time
from collections.abc import Collection, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from typing import Any

from rulesctl.engine.facts.kept import Forgotten
from rulesctl.language.markers import ABSENT
from rulesctl.language.reads import is_timeless
from rulesctl.model.decisions import Decision
from rulesctl.model.errors import JobRefused, NotFound, PayloadError, StoreError
from rulesctl.model.messages import STEP_OF, Speaker
from rulesctl.model.names import check_name
from rulesctl.model.rules import Phase
from rulesctl.runtime.calls.checkpoints import OutputPath, Preview, Request
from rulesctl.runtime.calls.states import CallState
from rulesctl.runtime.events import CallAbandoned, JobState
from rulesctl.runtime.jobs import identity, ledger, repeats
from rulesctl.runtime.jobs.base import BaseJob, as_context
from rulesctl.runtime.jobs.checkpoints import Decider
from rulesctl.runtime.jobs.host_needs import always_refused, misled_rule, output_paths, unheard
from rulesctl.runtime.jobs.rules import LoadedRules
from rulesctl.runtime.jobs.tasks import CheckpointTask
from rulesctl.runtime.store import Store, pauses
from rulesctl.runtime.store.batches import on_run
from rulesctl.runtime.store.calls import PendingFacts
from rulesctl.runtime.store.facts import StoredFacts
from rulesctl.runtime.store.jobs import Terms
from rulesctl.runtime.store.runs import Run, find_run
from rulesctl.runtime.telemetry import measured


class Job(BaseJob):
    """One run of an agent. Get one from `bundle.start_job` or `rulesctl.resume_job`.

    It is safe to share between threads.
    """

    def __init__(
        self, store: Store, run_id: str, bundle: LoadedRules, terms: Terms, context: dict[str, Any], incapable: str = ""
    ) -> None:
        self.store, self.run_id, self.bundle, self.terms = store, run_id, bundle, terms
        self.checker = bundle.checker(*terms.names, terms.evals)
        self._context = context
        self._incapable = incapable  # why this host may run no step
        self._decider = Decider(store, run_id, bundle, terms)
        self._output_paths: dict[str, list[OutputPath]] = {}

    def __repr__(self) -> str:
        return f"<Job {self.run_id}>"

    @property
    def state(self) -> JobState:
        with self.store.read() as connection:
            if run := find_run(connection, self.run_id):
                return run.state
        raise NotFound(f"The store no longer holds the run `{self.run_id}`.")

    @measured
    def check(self, request: Request) -> Decision:
        request = self.in_context(request)
        if self._incapable:
            return self._decider.refuse(request, self._incapable)
        if not request.keeps_input and (rule := self._misled_rule(request)):
            why = "reads a part of the input that a filter changes, and after the call this host has only what is left"
            return self._decider.refuse(request, f"The rule `{rule}` {why}.")
        return self._decider.check(request)

    def task_for(self, request: Request) -> CheckpointTask | None:
        """`check` as a task, for a server that does those of many jobs together. None if it can't be one."""
        began, request = time.perf_counter(), self.in_context(request)
        if self._incapable or not request.keeps_input or (attempt := self._decider.first_attempt(request)) is None:
            return None
        return CheckpointTask(self, self._decider, request, attempt, began)

    def message_once(self, speaker: Speaker, text: str, occurrence: int, message_id: str | None = None) -> Decision:
        request = self.in_context(Request.message(speaker, text))
        if self._incapable:
            return self.check(request)
        return repeats.check_once(self.store, self.run_id, self.checker, self.check, request, occurrence, message_id)

    @property
    def checks_replies(self) -> bool:
        return any(rule.status != "shadow" for rule in self.checker.rules_for(STEP_OF["agent"], "before"))

    def hearing(self, speakers: Collection[str]) -> "Job":
        if self._incapable or not (reason := unheard(self.checker, speakers)):
            return self
        if self.terms.controls.unsupported_controller == "refuse":
            raise JobRefused(reason)
        return Job(self.store, self.run_id, self.bundle, self.terms, self._context, reason)

    def note_tools(self, server: str, tools: Mapping[str, Mapping[str, str]]) -> list[str]:
        for tool in tools:
            check_name(tool, "A tool's name")
        repeats.note_definitions(self.store, self.run_id, server, tools)
        return [tool for tool in tools if always_refused(self.checker, tool, self.terms.controls)]

    def needs_preview(self, tool: str) -> bool:
        """Whether a call of the tool may be filtered or paused. If not, its preview is always just its input."""
        return self.checker.may_pause(tool) or self.checker.filters_input(tool)

    def preview(self, request: Request) -> Preview:
        request, checker = self.in_context(request), self.checker
        request.check_names()
        if not self.needs_preview(request.tool):
            return Preview(request.input)
        with self.store.read() as connection:
            past = StoredFacts(connection, self.run_id), PendingFacts(connection, self.run_id)
            filtered = checker.filter_input(request.tool, request.input, request.context, *past, datetime.now(UTC))
            if not pauses.has_open_pause(connection, self.run_id):
                return Preview(filtered)
            found = pauses.open_pauses_of_call(connection, self.run_id, *identity.call_keys(checker, request))
            # An output comes first, and then a pause that has been decided.
            pause = min(found, key=lambda pause: (pause.phase != "after", pause.waits), default=None)
            if pause is None:
                return Preview(filtered)
            return Preview(filtered, pauses.paused_decision(connection, pause), pause.phase == "after")

    def ask_ahead(self, request: Request) -> Decision | None:
        if self._incapable or not self.checker.may_pause(request.tool):
            return None
        decision = self._decider.check(self.in_context(request), ahead=True)
        return decision if decision.outcome == "pause" else None

    def would_touch(self, request: Request) -> bool:
        request = self.in_context(request)
        request.check_names()
        step = self.checker.check(*request[:3], request.context, Forgotten())
        results = (result for result in step.results if is_timeless(self.checker.rules[result.rule].condition))
        return step.filtered_output is not request.output or any(result.holds_up for result in results)

    @measured
    def poll(self, decision: Decision) -> Decision | None:
        if decision.checkpoint_id is None:
            raise NotFound("This decision came from a dry run, so no checkpoint waits for a person.")
        if self._incapable:
            raise JobRefused(self._incapable)
        return self._decider.poll(decision.checkpoint_id, decision.pending)

    def paused_request(self, checkpoint_id: str) -> Request | None:
        """The tool and phase of a pause, for telemetry. It never raises, since an approval may be at stake."""
        with suppress(StoreError, NotFound), self.store.read() as connection:
            pause = pauses.pause_of_run(connection, self.run_id, checkpoint_id)
            return Request(pause.tool, None, ABSENT if pause.phase == "before" else None)
        return None

    def abandon(self, state: CallState, permit: str | None, tool: str | None = None) -> None:
        with self.store.write() as connection:
            run = Run(connection, self.run_id)
            if permit:
                ledger.abandon(run, permit, state)
            elif tool:
                run.record(CallAbandoned(tool, state.value))

    def reject_unreadable(self, tool: str, phase: Phase, *, step_id: str | None = None) -> Decision:
        request = Request(tool, None, ABSENT if phase == "before" else None, step_id)
        return self._decider.refuse(request, "The host could not give the step as JSON within the limits.")

    def output_paths(self, tool: str) -> list[OutputPath]:
        if tool not in self._output_paths:
            self._output_paths[tool] = output_paths(self.checker, tool)
        return self._output_paths[tool]

    def finish(self, *, failed: bool = False, leave_paused: bool = False) -> None:
        on_run(self.store, self.run_id, partial(self.finish_locked, failed=failed, leave_paused=leave_paused))

    def finish_locked(self, run: Run, *, failed: bool, leave_paused: bool) -> None:
        if run.state != "running" or self._incapable:
            return
        open_pauses = pauses.open_pauses(run.connection, run.id) if run.had_open_pauses else []
        unclaimed = [pause for pause in open_pauses if not pause.is_refused]
        if unclaimed and leave_paused:
            return
        if paused := [pause.id for pause in unclaimed if pause.waits]:
            raise JobRefused(f"The job can't complete while the checkpoint {paused[0]} is paused.\nDecide it first.")
        run.end("failed" if failed else "completed")

    def in_context(self, request: Request) -> Request:
        """The request with the job's context added. The request's own keys win."""
        if request.context is None:
            return request._replace(context=self._context) if self._context else request
        return request._replace(context=self._context | as_context(request.context))

    def _misled_rule(self, request: Request) -> str | None:
        """A rule that would misread the call afterwards, given only its filtered input.

        None if the step is sure to stop the job.
        """
        checker, tool, input, context = self.checker, request.tool, request.input, request.context
        try:
            step = checker.check(tool, input, None, context)
        except PayloadError:
            return None
        if step.filtered_input is input or self.state != "running":
            return None
        for result in checker.check(tool, input, ABSENT, context).results:
            is_certain = is_timeless(checker.rules[result.rule].condition)
            if is_certain and result.calls_for(self.terms.controls) == "stop":
                return None
        return misled_rule(checker, step, checker.check(tool, step.filtered_input, None, context))
