"""Claude Code's hook events as checkpoints, and decisions as its replies."""

import os
import re
from contextlib import closing, suppress
from functools import partial
from typing import Any

from rulesctl.hosts.blocks import walk_block
from rulesctl.hosts.claude_code.failsafe import Reply, blank, halt, is_mcp, is_tag, replace_output, withhold
from rulesctl.hosts.mcp.results import RESULT_KEYS, walk_result
from rulesctl.hosts.mcp.wrappers import walk_structured
from rulesctl.hosts.opening import Target
from rulesctl.hosts.refusals import refusal
from rulesctl.hosts.results import Reading, Visit, as_text, opened
from rulesctl.model.decisions import Decision
from rulesctl.model.errors import Error, PayloadError
from rulesctl.runtime.calls.checkpoints import Request
from rulesctl.runtime.jobs.base import BaseJob

# Each event that is checked, and the field that holds what came of the call.
EVENTS = {"PreToolUse": "tool_input", "PostToolUse": "tool_response", "PostToolUseFailure": "error"}
# These are about no tool call. To block `Stop` would even keep the agent going.
_OTHERS = ("SessionStart", "SessionEnd", "UserPromptSubmit", "Stop", "SubagentStart", "SubagentStop", "PreCompact")
_APPROVED = "The tool ran earlier, and was not run again. Its output has been approved:\n"
_FIELD_NAME = re.compile(r"[a-z_][A-Za-z_]*").fullmatch
_BLOCKS = ("text", "image", "audio", "resource", "resource_link", "document")


def respond(event: dict[str, Any] | None, target: Target) -> Reply:
    if event is None or not isinstance(name := event.get("hook_event_name"), str):
        raise Error("Standard input does not hold a hook's event as JSON.")
    if name in (*_OTHERS, "Notification"):
        return {}
    if name not in EVENTS:
        raise Error(f"The hook answers only {', '.join(EVENTS)}.")
    for key, kind in {"session_id": str, "tool_name": str, "tool_input": object, EVENTS[name]: object}.items():
        if key not in event or not isinstance(event[key], dict if key == "tool_input" else kind):
            raise Error(f"The event's `{key}` is missing or of the wrong type.")
    session = (_LocalSession if target.server is None else _Session)(target.open(event["session_id"]), event)
    with closing(session):
        return session.before() if name == "PreToolUse" else session.after()


class _Session:
    """With a server, whose approvals count. A repeated call has a new `tool_use_id`, so steps go without an id."""

    step_id: str | None = None

    def __init__(self, job: BaseJob, event: dict[str, Any]) -> None:
        self.job, self.event, self.tool, self.input = job, event, event["tool_name"], event["tool_input"]

    def before(self) -> Reply:
        held = self.paused_output()
        if held:
            decision = self.job.poll(held) or held
        else:
            decision = self.job.before(self.tool, self.input, step_id=self.step_id, keeps_input=False)
        # A passing call gets no decision, because `allow` would skip the user's own permission prompt.
        said: Reply = {}
        if held:  # a hook can't give a result in a tool's place, so the output goes as the reason not to run it again
            approved = decision.outcome == "continue"
            told = _APPROVED + as_text(decision.output) if approved else refusal(decision, True)
            said = {"permissionDecision": "deny", "permissionDecisionReason": told}
        elif decision.outcome != "continue":
            verdict, reason = self.on_pause(decision) if decision.outcome == "pause" else ("deny", None)
            said = {"permissionDecision": verdict, "permissionDecisionReason": reason or refusal(decision, False)}
        if said.get("permissionDecision") != "deny" and decision.input != self.input:
            said["updatedInput"] = decision.input
        reply = {"hookSpecificOutput": {"hookEventName": "PreToolUse", **said}} if said else {}
        return reply | (halt(said["permissionDecisionReason"]) if decision.outcome == "stop" else {})

    def paused_output(self) -> Decision | None:
        with suppress(PayloadError):  # `before` records such a call, and refuses it
            return self.job.paused_output(self.tool, self.input, step_id=self.step_id)
        return None

    def on_pause(self, decision: Decision) -> tuple[str, str]:
        return "deny", refusal(decision, False)

    def close(self) -> None:
        """The job outlives this process, and is left running."""

    def after(self) -> Reply:
        raised = self.event["hook_event_name"] == "PostToolUseFailure"
        response = self.event["error" if raised else "tool_response"]
        try:
            reading = Reading(response, self._walk)
        except PayloadError:
            self.job.reject_unreadable(self.tool, "after", step_id=self.step_id)
            raise
        failed = raised or (isinstance(response, dict) and response.get("isError") is True)
        decision = self.job.after(self.tool, self.input, reading.output, step_id=self.step_id, failed=failed)
        if decision.outcome != "continue":
            reason = refusal(decision, True, may_repeat=self.step_id is None)
            return withhold(self.event, reason) | (halt(reason) if decision.outcome == "stop" else {})
        if (filtered := reading.filtered(decision.output)) is response:
            return {}
        if raised:
            return halt(
                "The tool's error holds something that the rules filter, and a hook can't change an error.\n"
                "Clear or rewind the conversation before you go on."
            )
        return replace_output(filtered if is_mcp(self.event) else _in_shape(response, filtered))

    def _walk(self, response: Any, visit: Visit) -> Any:
        """Claude Code hands on an MCP result whole, as its blocks, or as its structured content in text."""
        paths = partial(self.job.output_paths, self.tool)
        if _are_blocks(response):
            return [walk_block(block, visit) for block in response]
        if isinstance(response, dict) and response.keys() <= RESULT_KEYS:
            blocks = response.get("content")
            if _are_blocks(blocks) or (not blocks and "structuredContent" in response):
                return walk_result(response, visit, paths)
        if not is_mcp(self.event) or not isinstance(data := opened(response), dict):
            return visit(response)
        walked = walk_structured(data, visit, paths)
        return walked if data is response else response if walked == data else as_text(walked)


class _LocalSession(_Session):
    """With a store that the agent could write. No step id is used twice, so no approval there is ever claimed."""

    def __init__(self, job: BaseJob, event: dict[str, Any]) -> None:
        from rulesctl.runtime.jobs.job import Job

        super().__init__(job, event)
        assert isinstance(job, Job)
        self._job, self._call = job, f"{event.get('tool_use_id', '')}/"
        self.step_id = self._call + os.urandom(8).hex()

    def on_pause(self, decision: Decision) -> tuple[str, str]:
        from rulesctl.runtime.approvals.prompts import hand_to_prompt

        if hand_to_prompt(self._job, decision):
            return "ask", f"{decision.reason} (rulesctl checkpoint {decision.checkpoint_id})"
        advice = "Only a hook that runs with --server lets an approved call through."
        return "deny", f"{refusal(decision, False, may_repeat=False)} {advice}"

    def after(self) -> Reply:
        if self._job.checker.may_pause(self.tool):
            from rulesctl.runtime.approvals.prompts import note_prompt_approval

            note_prompt_approval(self._job, Request(self.tool, self.input), self._call, "the user of Claude Code")
        return super().after()

    def close(self) -> None:
        """The process ends abruptly, and SQLite's log would otherwise grow with every call."""
        self._job.store.close()


def _are_blocks(value: Any) -> bool:
    def is_block(each: Any) -> bool:
        return isinstance(each, dict) and each.get("type") in _BLOCKS and (each["type"] != "text" or "text" in each)

    return isinstance(value, list) and bool(value) and all(map(is_block, value))


def _in_shape(original: Any, filtered: Any, key: str = "") -> Any:
    """A built-in tool's output keeps every key and type, or Claude Code would use the original in its place."""
    if type(filtered) is not type(original) or is_tag(key, original):
        return blank(original, key)
    if isinstance(original, dict):
        gone, added = [name for name in original if name not in filtered], [n for n in filtered if n not in original]
        masked = dict(zip(gone, added, strict=True)) if len(gone) == len(added) else {}
        # A key that is no field's name is data, so it may be masked.
        return {
            name if _FIELD_NAME(name) else now: _in_shape(item, filtered.get(now), name)
            for name, item in original.items()
            if (now := masked.get(name, name)) in filtered or _FIELD_NAME(name) or not added
        }
    return list(map(_in_shape, original, filtered)) if isinstance(original, list) else filtered
