"""Starting and resuming jobs."""

import os
import unicodedata
from collections.abc import Collection, Mapping
from typing import Any

import msgspec

from rulesctl.bundle.trust import Trust, read_trust
from rulesctl.engine.payloads import convert
from rulesctl.judges import lacks_key
from rulesctl.model.errors import JobRefused
from rulesctl.model.messages import SPEAKERS
from rulesctl.model.names import check_name
from rulesctl.model.rulebook import scope_name
from rulesctl.model.rules import PHASES
from rulesctl.model.settings import SITUATIONS, Controls, Policy
from rulesctl.runtime.calls.checkpoints import Context
from rulesctl.runtime.events import WORKSPACE_RUN, JobResumed, JobStarted, JobWaiting, StartRefused
from rulesctl.runtime.jobs.base import as_context, as_phases, as_speakers
from rulesctl.runtime.jobs.context import context_to_keep
from rulesctl.runtime.jobs.host_needs import unheard
from rulesctl.runtime.jobs.job import Job
from rulesctl.runtime.jobs.releases import note_release, require_unexpired, rules_of
from rulesctl.runtime.jobs.rules import LoadedRules
from rulesctl.runtime.store import Location, Store, open_store
from rulesctl.runtime.store.jobs import StoredJob, Terms, find_job, save_job
from rulesctl.runtime.store.runs import Run
from rulesctl.runtime.threads import async_twin


class Start(msgspec.Struct, frozen=True):
    """The arguments with which a job is started."""

    mission: str | None
    job: str | None
    controls: Mapping[str, str]
    context: dict[str, Any]
    evals: bool
    phases: Collection[str]
    speakers: Collection[str] = SPEAKERS


def start_job(bundle: LoadedRules, store: Store, run_id: str | None, asked: Start) -> Job:
    run_id = os.urandom(16).hex() if run_id is None else run_id
    check_name(run_id, "A run id")
    if run_id == WORKSPACE_RUN:
        raise JobRefused(f"The run id `{run_id}` is reserved.")
    release_id = note_release(store, bundle)
    with store.write() as connection:
        run = Run(connection, run_id, create=True)
        try:
            require_unerased(run)
            stored = find_job(connection, run_id)
            if stored:
                same = (stored.digest, stored.release_id is None) == (bundle.digest, release_id is None)
                if not same and run.state not in ("running", "waiting"):
                    raise JobRefused(_ended_on_other_rules(run))
                own = bundle if same else rules_of(connection, stored, bundle.trust)
                _require_same_terms(stored, own, asked)
                return take_up(store, run, stored, own, asked.context, asked.phases, asked.speakers)
            require_unexpired(bundle)
            terms = _terms(bundle, asked)
            incapable = _admit(bundle, terms, asked.phases, asked.speakers, starting=True)
            save_job(connection, run_id, bundle.digest, release_id, terms)
            run.mission = terms.names[0]
            _record_start(run, bundle, terms, incapable)
            return Job(store, run_id, bundle, terms, asked.context, incapable)
        except JobRefused as error:
            refusal = error
            if run.state == "unstarted" and (asked.mission,) in bundle.rulebook.scopes:
                run.mission = asked.mission
            run.record(StartRefused(bundle.digest, str(error)))
    raise refusal


def _ended_on_other_rules(run: Run) -> str:
    resume = "read its answer" if run.state == "stopped" else "go on under its old rules"
    return (
        f"The run `{run.id}` is {run.state}, and was on another bundle than this one.\n"
        f"Use a new run id for these rules, or `resume_job` to {resume}."
    )


def resume_job(
    run_id: str,
    *,
    trust: str | os.PathLike[str] | Trust | None = None,
    store: Location | Store = None,
    context: Context = None,
    phases: Collection[str] = PHASES,
    speakers: Collection[str] = SPEAKERS,
    reopen: bool = True,
) -> Job:
    """The same job, on the bundle that it started with. Signatures are checked again; sequence and expiry are not.

    `trust` may be left out only for a job on an unsigned bundle. A job that has completed or failed runs again,
    unless `reopen` is false. A stopped one never does.
    """
    check_name(run_id, "A run id")
    opened = open_store(store)
    keys = trust if trust is None or isinstance(trust, Trust) else read_trust(trust)
    with opened.write() as connection:
        stored = find_job(connection, run_id)
        if stored is None:
            raise JobRefused(f"The store holds no job `{run_id}`.\nCheck the run id, and that the store is the job's.")
        bundle = rules_of(connection, stored, keys)
        run = Run(connection, run_id)
        return take_up(opened, run, stored, bundle, convert(as_context(context)), phases, speakers, reopen)


resume_job_async = async_twin(resume_job)


def attach_job(
    store: Store,
    stored: StoredJob,
    bundle: LoadedRules,
    context: dict[str, Any],
    phases: Collection[str],
    speakers: Collection[str],
) -> Job:
    """The job as it stands, on its own bundle. Unlike a resume, this takes no lock and never sets it going."""
    context = _full_context(stored.terms, context)
    incapable = _admit(bundle, stored.terms, phases, speakers, starting=False)
    return Job(store, stored.run, bundle, stored.terms, context, incapable)


def _full_context(terms: Terms, given: dict[str, Any]) -> dict[str, Any]:
    if missing := [key for key in terms.unstored if key not in given]:
        raise JobRefused(
            f"The rules read `context.{missing[0]}`, which a filter or a model keeps out of the store.\nPass it again."
        )
    return terms.context | given


def require_unerased(run: Run) -> None:
    if run.erasure():
        raise JobRefused(f"The run `{run.id}` has been erased.\nUse a new run id.")


def take_up(
    store: Store,
    run: Run,
    stored: StoredJob,
    bundle: LoadedRules,
    context: dict[str, Any],
    phases: Collection[str],
    speakers: Collection[str],
    reopen: bool = True,
) -> Job:
    """Resumes the job of a locked run, on its own bundle, which the caller has verified."""
    terms, context = stored.terms, _full_context(stored.terms, context)
    incapable = _admit(bundle, terms, phases, speakers, starting=run.state == "waiting")
    if not incapable and run.state == "waiting":
        _record_start(run, bundle, terms, incapable)
    elif not incapable and reopen and run.state in ("completed", "failed"):
        run.state = "running"
        run.record(JobResumed(bundle.digest))
    return Job(store, run.id, bundle, terms, context, incapable)


def _record_start(run: Run, bundle: LoadedRules, terms: Terms, incapable: str) -> None:
    run.state = "waiting" if incapable else "running"
    controls = terms.controls.by_situation()
    release = bundle.release and msgspec.to_builtins(bundle.release.statement.predicate)
    event = JobWaiting if incapable else JobStarted
    run.record(event(bundle.digest, terms.names[1], controls, terms.evals, release, not release, incapable))


def _terms(bundle: LoadedRules, asked: Start) -> Terms:
    rulebook = bundle.rulebook
    rulebook.require_mission(asked.mission)
    scope, controls = rulebook.scope(asked.mission, asked.job), _controls(rulebook.policy, asked.controls)
    if not asked.context:
        return Terms(scope, controls, asked.evals)
    checker = bundle.checker(asked.mission, asked.job, asked.evals)
    return Terms(scope, controls, asked.evals, *context_to_keep(checker, asked.context))


def _controls(policy: Policy, picked: Mapping[str, str]) -> Controls:
    for situation, choice in picked.items():
        if situation not in SITUATIONS:
            raise JobRefused(f"`{situation}` is not a control.\nThe controls are: {', '.join(SITUATIONS)}.")
        if choice not in (permitted := policy.permitted(situation)):
            raise JobRefused(
                f"The policy does not permit `{choice}` for {situation}.\nIt permits: {', '.join(permitted)}."
            )
    return msgspec.structs.replace(policy.defaults, **{SITUATIONS[name]: choice for name, choice in picked.items()})


def _require_same_terms(stored: StoredJob, own: LoadedRules, asked: Start) -> None:
    terms = stored.terms
    names = tuple(name and unicodedata.normalize("NFC", name) for name in (asked.mission, asked.job))
    if names != terms.names:
        raise JobRefused(f"The run `{stored.run}` was started for {scope_name(terms.scope)}, and keeps that scope.")
    if _controls(own.rulebook.policy, asked.controls) != terms.controls or asked.evals != terms.evals:
        raise JobRefused(f"The run `{stored.run}` was started with other controls, and keeps them.")


def _admit(
    bundle: LoadedRules, terms: Terms, phases: Collection[str], speakers: Collection[str], starting: bool
) -> str:
    """Checks that this host can run the job.

    It raises JobRefused, or returns why the job must wait for another host, if it must.
    """
    phases, speakers = as_phases(phases), as_speakers(speakers)
    checker, controller = bundle.checker(*terms.names, terms.evals), bundle.rulebook.controller
    if starting and checker.first_judged and lacks_key(controller):
        raise JobRefused(
            f"The rule `{checker.first_judged}` is judged by the controller, which is not configured.\n"
            f"Set {controller.key_env}."
        )
    lacking = [phase for phase in PHASES if phase not in phases and phase in checker.phases_needed]
    if lacking:
        rule = checker.phases_needed[lacking[0]]
        reason = f"The rule `{rule}` needs the `{lacking[0]}` checkpoint, which this host can't run."
    elif not (reason := unheard(checker, speakers)):
        return ""
    if terms.controls.unsupported_controller == "refuse":
        raise JobRefused(reason)
    return f"{reason} The job waits for a host that can."
