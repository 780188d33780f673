"""Which job an agent's session belongs to, and whether it may go on."""

from rulesctl.hosts.hooks.agents.base import Agent, HookError, Reply
from rulesctl.hosts.hooks.notes import Notes

EXPOSED = (
    "A tool's output holds something that the rules keep from the model, and {} lets no hook change it there. "
    "It is in the conversation now, so this session can't go on. Start a new one."
)


def run_id_of(agent: Agent) -> str | None:
    """The session's run id, or None until it is known.

    A fork or subagent goes on in its parent's job, with its stop and totals.
    """
    session = agent.session()
    notes = Notes(session)
    known = notes.get("job")
    if known or (known is None and not agent.is_offshoot()):
        return known or session
    if (parent := agent.parent()) is None:
        if agent.kind not in ("start", "prompt"):
            raise HookError("This session is a fork, and the one that it came from can't be found. Start a new one.")
        notes.put("job")
        return None
    notes.put("job", run_id := Notes(parent).get("job") or parent)
    return run_id


def expose(agent: Agent, cause: str = "") -> Reply:
    """Ends a session whose model has seen an output that should have been changed.

    Every later step of it is refused.
    """
    reason = f"{cause}\n{EXPOSED.format(agent.title)}".strip()
    Notes(run_id_of(agent) or agent.session()).put("exposed", reason)
    return agent.halt(reason)
