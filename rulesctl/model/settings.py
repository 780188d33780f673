"""The workspace's three settings: the policy, the controller and access."""

from itertools import product
from typing import Literal

from msgspec.structs import replace

from rulesctl.language.structs import Frozen
from rulesctl.model.approvals import ApprovalTerms, strictest
from rulesctl.model.rules import Rule, Scope


class Controls(Frozen, frozen=True):
    """What one job does in each of the four situations."""

    must_pass_violation: Literal["stop", "pause", "reject"] = "stop"
    approval_required_violation: Literal["pause", "stop"] = "pause"
    controller_failure: Literal["pause", "stop"] = "pause"
    unsupported_controller: Literal["refuse", "wait"] = "refuse"

    def by_situation(self) -> dict[str, str]:
        """Each choice under the name that files and JSON use, such as `mustPassViolation`."""
        return {name: getattr(self, field) for name, field in SITUATIONS.items()}


SITUATIONS = dict(zip(Controls.__struct_encode_fields__, Controls.__struct_fields__, strict=True))


class Policy(Frozen, frozen=True):
    defaults: Controls = Controls()
    alternatives: dict[str, tuple[str, ...]] = {}  # noqa: RUF012 - msgspec copies an empty default
    require_mission: bool | None = None  # None: wherever a mission has an active rule
    record_payloads: bool | float = False  # a number is a share of jobs, above 0 and below 1
    approval_timeout: int | None = None  # in seconds, for a rule that has none of its own

    def approval_for(self, *rules: Rule) -> ApprovalTerms:
        """What it takes to approve a step that these rules hold up."""
        own = (rule.approval for rule in rules)
        return strictest(ApprovalTerms(each.people, each.timeout or self.approval_timeout) for each in own)

    def records_payloads_of(self, run: str) -> bool:
        """Whether this run's payloads are kept.

        It goes by the id alone, so all hosts agree, and a larger share includes a smaller one.
        """
        if isinstance(self.record_payloads, bool):
            return self.record_payloads
        import hashlib

        return int.from_bytes(hashlib.sha256(run.encode()).digest()[:6]) < self.record_payloads * 2**48

    @property
    def recorded_jobs(self) -> str:
        """The jobs whose payloads are all kept, in words."""
        share = self.record_payloads
        return "every job" if share is True else f"{share * 100:.10g}% of jobs" if share else "no job"

    def permitted(self, situation: str) -> tuple[str, ...]:
        """The choices that a job may make in this situation: the default, then the alternatives."""
        return (getattr(self.defaults, SITUATIONS[situation]), *self.alternatives.get(situation, ()))

    def permitted_controls(self, *situations: str) -> list[Controls]:
        """Each choice that a job may make, in these situations or else in all. The defaults come first."""
        names = situations or tuple(SITUATIONS)
        choices = product(*map(self.permitted, names))
        return [
            replace(self.defaults, **dict(zip(map(SITUATIONS.__getitem__, names), each, strict=True)))
            for each in choices
        ]


class Controller(Frozen, frozen=True):
    model: str = "jev-1.14.0"
    api_key_env: str = "TYPESAFE_API_KEY"
    base_url: str = "https://api.typesafe.ai"
    timeout_seconds: float = 10.0
    provider: Literal["typesafe", "openai"] = "typesafe"
    probabilities: Literal["logprobs", "none"] = "logprobs"  # this and the next are for `openai`
    context_tokens: int | None = None

    @property
    def key_env(self) -> str | None:
        """The variable whose value is sent as the key, if any. TypeSafe's key goes to no other provider."""
        return None if self.provider != "typesafe" and self.api_key_env == "TYPESAFE_API_KEY" else self.api_key_env


Role = Literal["workspaceManager", "settingsManager", "policyMaker", "policyAuditor", "auditor", "jobRunner"]
Task = Literal["controller", "rules", "access", "read", "decide", "run"]

ROLES_FOR: dict[Task, tuple[Role, ...]] = {
    "controller": ("workspaceManager", "settingsManager"),
    "rules": ("workspaceManager", "policyMaker"),
    "access": ("workspaceManager",),
    "read": ("workspaceManager", "policyMaker", "policyAuditor", "auditor"),
    "decide": ("workspaceManager", "policyMaker"),
    "run": ("jobRunner",),
}


class Member(Frozen, frozen=True):
    email: str  # in lower case
    roles: tuple[Role, ...]
    github: str | None = None
    missions: tuple[str, ...] | None = None  # None: all of them, and jobs that name no mission
    gitlab: str | None = None


class Access(Frozen, frozen=True):
    members: tuple[Member, ...] = ()

    def holders(self, task: Task) -> list[Member]:
        return [member for member in self.members if set(member.roles) & set(ROLES_FOR[task])]

    def missions_for(self, email: str, task: Task) -> frozenset[str] | None:
        """The missions in which this person may do the task: None for all, and an empty set for none."""
        grants = [member.missions for member in self.holders(task) if member.email == email.lower()]
        return None if None in grants else frozenset(name for grant in grants for name in grant or ())

    def allows(self, email: str, task: Task, scope: Scope) -> bool:
        missions = self.missions_for(email, task)
        return missions is None or (bool(scope) and scope[0] in missions)


Setting = Policy | Controller | Access
SETTING_IDS = ("policy", "controller", "access")
