"""The test box: what a job would make of a pasted step."""

from datetime import UTC, datetime
from typing import NamedTuple

from rulesctl.model.errors import Error, StoreError
from rulesctl.model.rules import Phase, Rule, Scope
from rulesctl.runtime.trials.one_rule import RuleTrial, try_rule
from rulesctl.runtime.trials.pasted import read_step
from rulesctl.runtime.trials.whole_job import JobTrial, try_job
from rulesctl.server import wire
from rulesctl.server.records import Records


class Box(NamedTuple):
    scope: Scope
    step: str = ""
    phase: Phase = "before"
    job: JobTrial | None = None
    rule: RuleTrial | None = None  # on a rule's own page, how that rule came to its verdict
    problem: str = ""


def tried(records: Records, scope: Scope, phase: Phase, step: str, rule: Rule | None = None) -> Box:
    try:
        pasted = read_step(wire.decode(step), phase, datetime.now(UTC), rule)
        job = try_job(records.bundle, scope, pasted, records.halts())
        own = try_rule(records.rulebook, rule, pasted, scope, job.decision.results) if rule else None
        return Box(scope, step, phase, job, own)
    except StoreError:
        raise
    except Error as error:
        return Box(scope, step, phase, problem=str(error))
