"""Approval at a host's own permission prompt, for a job whose store the agent could write.

The host hears of a yes only when the call has run, and never hears of a no.
"""

from contextlib import suppress

from rulesctl.model.decisions import Decision
from rulesctl.model.errors import Refused
from rulesctl.runtime.approvals.deciding import act
from rulesctl.runtime.calls.checkpoints import Request
from rulesctl.runtime.jobs.job import Job
from rulesctl.runtime.jobs.ledger import LedgerEntry
from rulesctl.runtime.people import Person
from rulesctl.runtime.store import pauses
from rulesctl.runtime.store.jobs import job_of
from rulesctl.runtime.store.releases import access_for
from rulesctl.runtime.store.runs import Run
from rulesctl.runtime.store.trail import find_event


def hand_to_prompt(job: Job, decision: Decision) -> bool:
    """Whether whoever sits at the prompt may approve this pause. If so, the call may be running from now on."""
    with job.store.write() as connection:
        run = Run(connection, job.run_id)
        pause = pauses.find_pause(connection, str(decision.checkpoint_id))
        access = job.bundle.rulebook.access or access_for(connection, job_of(connection, run.id))
        # A prompt is one person, who may answer at any time.
        if access is not None or "approve" not in pause.actions or pause.people > 1 or pause.deadline:
            return False
        entry = LedgerEntry(run, job.checker, decision.pending)
        entry.let_through(entry.check(), find_event(connection, pause.id), counts=False)
        return True


def note_prompt_approval(job: Job, request: Request, call_id: str, person: str) -> None:
    """Records the approval of a call that has run after its prompt, and adds the call to totals.

    `request` is the call as it ran, and the step id of its pause starts with `call_id`.
    """
    with job.store.read() as connection:
        candidates = [each for each in pauses.open_pauses(connection, job.run_id) if each.tool == request.tool]
        steps = [(each, *pauses.paused_step(connection, each)) for each in candidates if each.phase == "before"]
    for pause, checked, shown in reversed(steps):
        if (checked.step_id or "").startswith(call_id) and shown["input"] == request.input:
            with suppress(Refused):  # someone has decided it in the store as well
                act(job.store, pause.id, "approve", Person(person, operator=True), "Allowed at the permission prompt")
            with job.store.write() as connection:
                entry = LedgerEntry(Run(connection, job.run_id), job.checker, job.in_context(request))
                pauses.close(connection, pauses.find_pause(connection, pause.id))
                job.checker.keeper.remember(entry.check(), entry.facts)
            return
