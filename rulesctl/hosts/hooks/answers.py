"""The answer to one event. Those that need no job are answered before the engine is imported."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from rulesctl.hosts.hooks.agents.base import Agent, HookError, Reply
from rulesctl.hosts.hooks.notes import Notes
from rulesctl.hosts.hooks.sessions import run_id_of
from rulesctl.hosts.opening import Target

if TYPE_CHECKING:
    from rulesctl.runtime.jobs.base import BaseJob


def answer(agent: Agent, target: Target) -> Reply:
    if (kind := agent.kind) is None:
        if agent.event_name in agent.ignored:
            return {}
        raise HookError(f"The hook answers only {', '.join(agent.events)}.")
    run_id = run_id_of(agent)
    if kind == "start":
        return agent.started()
    if run_id and kind != "after" and (reason := Notes(run_id).get("exposed")):
        if kind == "prompt":
            return agent.object_to(reason)
        return (agent.deny(reason) if kind == "before" else {}) | agent.halt(reason)
    if kind == "batch":
        return {}
    if kind in ("before", "after"):
        from rulesctl.hosts.hooks.calls import HookedCall, LocalCall

        agent.call()  # a malformed event starts no job
        with _job(agent, target, run_id) as job:
            call = (HookedCall if target.server else LocalCall)(job, agent)
            return call.before() if kind == "before" else call.after()
    return _on_message(agent, target, run_id)


def _on_message(agent: Agent, target: Target, run_id: str | None) -> Reply:
    from rulesctl.hosts.hooks.messages import Messages

    notes, text = Notes(agent.session()), ""
    if agent.kind == "prompt":
        notes.put("heard")
    elif not (text := agent.reply_text() or ""):
        return {}
    with _job(agent, target, run_id) as job:
        messages = Messages(job, agent, trusts_approvals=bool(target.server))
        reply = messages.reply(text) if text else messages.prompt()
    if run_id is None and not reply:
        notes.put("prompt", agent.prompt()[0])
    return reply


@contextmanager
def _job(agent: Agent, target: Target, run_id: str | None) -> Iterator["BaseJob"]:
    """Opens the session's job, and leaves it running afterwards.

    A fork has a job of its own until its parent is known.
    """
    notes = Notes(agent.session())
    is_deaf = agent.follows_prompt() and notes.get("heard") is None  # the settings name only the events of tools
    job = target.open(run_id or agent.session(), () if is_deaf else agent.speakers)
    try:
        if run_id and (earlier := notes.take("prompt")):
            job.message("user", earlier)
        yield job
    finally:
        if target.server is None:  # the process ends abruptly, and SQLite's log would grow with every call
            job.store.close()  # type: ignore[attr-defined]
