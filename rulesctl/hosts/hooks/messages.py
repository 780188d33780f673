"""The user's prompts and the agent's replies as checkpoints."""

import os

from rulesctl.hosts.hooks.agents.base import Agent, Reply
from rulesctl.hosts.hooks.notes import Notes
from rulesctl.model.decisions import Decision
from rulesctl.runtime.jobs.base import BaseJob

NOTICE = "notice"  # the tool whose output is whatever reaches the model as a prompt without being the user's words


class Messages:
    def __init__(self, job: BaseJob, agent: Agent, *, trusts_approvals: bool) -> None:
        self._job, self._agent, self._notes = job, agent, Notes(agent.session())
        self._step_id = None if trusts_approvals else os.urandom(8).hex()

    def prompt(self) -> Reply:
        agent = self._agent
        words, attached = agent.prompt()
        if words == self._notes.take("objection"):
            return {}
        if attached:
            decision = self._job.after(NOTICE, {}, attached, step_id=self._step_id)
            if decision.outcome != "continue":
                return agent.object_to(self._refusal("what came with this prompt", decision))
            if decision.output != attached:
                return agent.object_to("What came with this prompt holds something that the rules filter.")
        if not words:
            return agent.accept_prompt()
        decision = self._job.message("user", words, step_id=self._step_id)
        if decision.outcome != "continue":
            return agent.object_to(self._refusal("this prompt", decision))
        if (filtered := decision.input.get("text", "")) == words:
            return agent.accept_prompt()
        why = f"The rules filter this prompt, and {agent.title} lets no hook change one. Send this instead:\n{filtered}"
        return agent.rewrite_prompt(filtered) or agent.object_to(why)

    def reply(self, text: str) -> Reply:
        """Checks the agent's reply, which has been shown by now.

        If it fails, the agent is sent back once to correct it.
        """
        agent, decision = self._agent, self._job.message("agent", text, step_id=self._step_id)
        if decision.outcome == "continue" and decision.input.get("text") == text:
            return {}
        reason = "The rules filter a part of this reply."
        if decision.outcome != "continue":
            reason = self._refusal("this reply", decision)
        if decision.outcome == "stop":
            return agent.halt(reason)
        if decision.outcome == "pause" or agent.event.get("stop_hook_active") or agent.event.get("stopHookActive"):
            return agent.warn(reason)
        self._notes.put("objection", objection := f"{reason}\nTake it back, and answer without that.")
        return agent.object_to(objection)

    def _refusal(self, what: str, decision: Decision) -> str:
        text = f"The rules did not accept {what}: {decision.reason.rstrip('.')}."
        if decision.outcome == "stop":
            return f"{text}\nThe job is stopped. Start a new session."
        if decision.outcome != "pause":
            return text
        again = " Once it is approved, send it again." if self._step_id is None and what != "this reply" else ""
        return f"{text}\nIt is paused at checkpoint {decision.checkpoint_id}.{again}"
