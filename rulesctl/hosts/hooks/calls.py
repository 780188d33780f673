"""A tool call's two events as checkpoints, and their decisions as replies."""

import os
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any

from rulesctl.hosts.hooks.agents.base import Agent, Reply
from rulesctl.hosts.hooks.sessions import expose
from rulesctl.hosts.refusals import refusal
from rulesctl.model.decisions import Decision
from rulesctl.model.errors import PayloadError
from rulesctl.runtime.calls.checkpoints import Preview, Request
from rulesctl.runtime.jobs.base import BaseJob

if TYPE_CHECKING:
    from rulesctl.runtime.jobs.job import Job

_APPROVED = "The tool ran earlier, and was not run again. Its output has been approved:\n"
_LABEL = "description"


class HookedCall:
    """A tool call checked on a server, whose approvals count.

    It has no step id, because the agent gives a repeat a new id.
    """

    step_id: str | None = None

    def __init__(self, job: BaseJob, agent: Agent) -> None:
        self.job, self.agent = job, agent
        self.tool, self.input = agent.call()

    def before(self) -> Reply:
        agent, preview = self.agent, self._preview()
        if preview.pause and preview.ran:
            return self._instead_of_running(self.job.poll(preview.pause) or preview.pause)
        decision = self.job.check(self._request(self._as_paused(preview.pause)))
        changed = None if decision.input == self.input else decision.input
        if decision.outcome == "pause":
            return self.on_pause(decision, changed)
        if decision.outcome != "continue":
            return self._denial(decision, refusal(decision, False))
        if (hidden := agent.hides_output()) and any(not each.shadow for each in self.job.output_paths(self.tool)):
            return self._undo(decision, f"The rules read this call's output, but {hidden}.")
        if changed is None:
            return {}  # an `allow` would skip the user's own permission prompt
        if reply := agent.rewrite(changed):
            return reply
        removed = ", ".join(f"`{key}`" for key in self.input if key not in changed)
        advice = f" Repeat it without {removed}." if removed else ""
        return self._undo(decision, f"The rules filter its input, which {agent.title} can't pass on here.{advice}")

    def _request(self, input: Any) -> Request:
        unsaid = [(_LABEL,)] if self.tool in self.agent.described else []
        return Request(self.tool, input, step_id=self.step_id, keeps_input=False, filled_in=unsaid)

    def _preview(self) -> Preview:
        with suppress(PayloadError):  # the checkpoint records such a call, and refuses it
            return self.job.preview(self._request(self.input))
        return Preview(self.input)

    def _as_paused(self, pause: Decision | None) -> Any:
        """The input with the description that the approver saw. A model that repeats a call may reword that."""
        if pause is None or self.tool not in self.agent.described:
            return self.input
        rest = {key: value for key, value in self.input.items() if key != _LABEL}
        return rest | {key: value for key, value in pause.input.items() if key == _LABEL}

    def _instead_of_running(self, decision: Decision) -> Reply:
        """Denies a call that has run already.

        A hook can't give a result in a tool's place, so an approved output goes as the reason.
        """
        from rulesctl.hosts.tool_output import as_text

        approved = decision.outcome == "continue"
        return self._denial(decision, _APPROVED + as_text(decision.output) if approved else refusal(decision, True))

    def _denial(self, decision: Decision, reason: str) -> Reply:
        return self.agent.deny(reason) | (self.agent.halt(reason) if decision.outcome == "stop" else {})

    def _undo(self, decision: Decision, why: str) -> Reply:
        """Denies a call that the rules let through, and says on the trail that it did not run."""
        from rulesctl.runtime.calls.states import CallState

        self.job.abandon(CallState.WITHDRAWN, decision.permit, self.tool)
        return self.agent.deny(f"The call did not run. {why}")

    def on_pause(self, decision: Decision, changed: dict[str, Any] | None) -> Reply:
        return self.agent.deny(refusal(decision, False))

    def after(self) -> Reply:
        from rulesctl.hosts.hooks.outputs import walk_output
        from rulesctl.hosts.tool_output import ToolOutput

        agent, output = self.agent, self.agent.output()
        try:
            reading = ToolOutput(output, partial(walk_output, self.job, self.tool))
        except PayloadError:
            self.job.reject_unreadable(self.tool, "after", step_id=self.step_id)
            raise
        decision = self.job.after(self.tool, self.input, reading.output, step_id=self.step_id, failed=agent.failed())
        if decision.outcome == "continue":
            filtered = reading.filtered(decision.output)
            return {} if filtered is output else agent.replace(filtered) or expose(agent)
        reason = refusal(decision, True, may_repeat=self.step_id is None)
        if (reply := agent.withhold(reason)) is None:
            return expose(agent, decision.reason)
        return reply | (agent.halt(reason) if decision.outcome == "stop" else {})


class LocalCall(HookedCall):
    """A tool call checked against a store that the agent could write.

    No step id is used twice, so no approval there is claimed.
    """

    job: "Job"

    def __init__(self, job: BaseJob, agent: Agent) -> None:
        super().__init__(job, agent)
        self._call = f"{agent.event.get('tool_use_id', '')}/"
        self.step_id = self._call + os.urandom(8).hex()

    def _preview(self) -> Preview:
        return Preview(self.input)

    def on_pause(self, decision: Decision, changed: dict[str, Any] | None) -> Reply:
        from rulesctl.runtime.approvals.prompts import hand_to_prompt

        if self.agent.can_ask() and hand_to_prompt(self.job, decision):
            return self.agent.ask(f"{decision.reason} (rulesctl checkpoint {decision.checkpoint_id})", changed)
        advice = "Only a hook that runs with --server lets an approved call through."
        return self.agent.deny(f"{refusal(decision, False, may_repeat=False)} {advice}")

    def after(self) -> Reply:
        if self.agent.can_ask() and self.job.checker.may_pause(self.tool):
            from rulesctl.runtime.approvals.prompts import note_prompt_approval

            person = f"the user of {self.agent.title}"
            note_prompt_approval(self.job, Request(self.tool, self.input), self._call, person)
        return super().after()
