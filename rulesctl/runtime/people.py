"""The person behind an action, whether they may take it, and the reason that they give."""

from typing import NamedTuple

from rulesctl import limits
from rulesctl.model.errors import Error, NotPermitted
from rulesctl.model.rulebook import scope_name
from rulesctl.model.rules import Scope
from rulesctl.model.settings import ROLES_FOR, Access, Task
from rulesctl.runtime.store import Connection
from rulesctl.runtime.store.jobs import find_job
from rulesctl.runtime.store.releases import access_for, newest_access


class Person(NamedTuple):
    email: str
    operator: bool = False  # reached the store itself, and so may decide where there is no Access document

    def require(self, documents: list[Access | None], scope: Scope, doing: str) -> None:
        """Raises NotPermitted unless one of the documents gives them a role that decides there."""
        given = [access for access in documents if access]
        if not (any(access.allows(self.email, "decide", scope) for access in given) if given else self.operator):
            raise lacks_role(self.email, "decide", doing, scope)

    def require_for_run(self, connection: Connection, run: str, doing: str) -> None:
        job = find_job(connection, run)
        documents = [access_for(connection, job)] if job else newest_access(connection)
        self.require(documents, job.terms.scope if job else (), doing)


def as_reason(given: str) -> str:
    reason = given.encode(errors="replace").decode().replace("\0", "").strip()
    if not 0 < len(reason) <= limits.REASON_CHARACTERS:
        raise Error(f"Each action needs a reason, of at most {limits.REASON_CHARACTERS:,} characters.")
    return reason


def lacks_role(email: str, task: Task, doing: str, scope: Scope | None) -> NotPermitted:
    """The error for someone who has no role for the task. `doing` is the action in words, such as "stop jobs"."""
    place = "" if scope is None else f" of {scope_name(scope[:1])}"
    roles = " or ".join(ROLES_FOR[task])
    where = "" if scope is None else f", for the mission {scope[0]}" if scope else ", with no limit of `missions`"
    return NotPermitted(f"{email} may not {doing}{place}.\nThat takes the role {roles} in access.yaml{where}.")
