"""Who is calling, and what their token and their roles let them do."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from rulesctl.bundle.envelope import Predicate
from rulesctl.bundle.verification import CLOCK_SKEW
from rulesctl.model.errors import NotPermitted
from rulesctl.model.rules import Scope
from rulesctl.model.settings import Access, Task
from rulesctl.runtime.people import lacks_role
from rulesctl.runtime.store import Store
from rulesctl.runtime.store.releases import access_history
from rulesctl.runtime.store.tokens import Purpose, Token, find_token, settle_purpose

CONSOLE_TASKS: tuple[Task, ...] = ("read", "controller")  # signing in takes a role for one of these
_DOING = {
    "run": "run jobs",
    "read": "read rules and the trail",
    "decide": "decide checkpoints",
    "controller": "test the controller",
}
_OTHER_PURPOSE = {
    "jobs": "This token is for jobs, so it can't {doing}.\n`rulesctl tokens create {email} --for person` makes one.",
    "person": "This is a person's token, so it can't {doing}.\n`rulesctl tokens create {email} --for jobs` makes one.",
}


class Secret(NamedTuple):
    text: str
    is_session: bool  # or else a token


class Caller(NamedTuple):
    token: Token
    access: Access  # from the channel's newest release that the store has seen

    @property
    def email(self) -> str:
        return self.token.email

    @property
    def roles(self) -> list[str]:
        return sorted({role for member in self.access.members if member.email == self.email for role in member.roles})

    @property
    def is_new(self) -> bool:
        """Whether this use of the token is the one that decides its purpose."""
        return self.token.purpose is None and bool(self.roles)

    def missions(self, task: Task) -> frozenset[str] | None:
        """The missions in which the caller may do the task: None for all.

        A job's token only runs jobs, whoever owns it.
        """
        return self.access.missions_for(self.email, task) if self.token.purpose == _purpose_for(task) else frozenset()

    def may(self, task: Task, scope: Scope | None = None) -> bool:
        """Whether the caller may do the task in this scope or, without one, anywhere at all."""
        missions = self.missions(task)
        return missions is None or bool(missions if scope is None else missions.intersection(scope[:1]))

    def require(self, task: Task, scope: Scope | None = None, doing: str | None = None) -> None:
        if self.may(task, scope):
            return
        if self.token.purpose and self.token.purpose != _purpose_for(task):
            raise NotPermitted(_OTHER_PURPOSE[self.token.purpose].format(doing=_DOING[task], email=self.email))
        raise lacks_role(self.email, task, doing or _DOING[task], scope)


def scope_of(mission: str | None) -> Scope:
    return () if mission is None else (mission,)


def find_callers(store: Store, channel: Predicate, asked: Sequence[Secret]) -> list[Caller | None]:
    """The caller who has each secret. Nothing is cached, so a revoked token or a lost role counts at once.

    This only reads. A caller who `is_new` may do nothing until they have been `settled`.
    """
    with store.read() as connection:
        tokens = {each: find_token(connection, each.text, session=each.is_session) for each in set(asked)}
        active = {each: token for each, token in tokens.items() if token}
        releases = access_history(connection, channel.workspace, channel.channel, newest_only=True) if active else []
    callers = {each: Caller(token, _newest(releases)) for each, token in active.items()}
    return [callers.get(each) for each in asked]


def settled(store: Store, channel: Predicate, caller: Caller) -> Caller:
    """The new caller, once their token has been given its purpose."""
    with store.read() as connection:
        releases = access_history(connection, channel.workspace, channel.channel, newest_only=False)
    return caller._replace(token=settle_purpose(store, caller.token, _first_purpose(caller.token, releases)))


def identify(store: Store, channel: Predicate, secret: Secret) -> Caller | None:
    """The caller who has the secret, settled."""
    [caller] = find_callers(store, channel, [secret])
    return settled(store, channel, caller) if caller and caller.is_new else caller


def current_access(store: Store, channel: Predicate) -> Access:
    with store.read() as connection:
        return _newest(access_history(connection, channel.workspace, channel.channel, newest_only=True))


def _newest(releases: list[tuple[Access | None, int]]) -> Access:
    return (releases[0][0] if releases else None) or Access()


def _first_purpose(token: Token, releases: list[tuple[Access | None, int]]) -> Purpose:
    """The purpose of a token that has none yet.

    If its owner could run jobs since it was made, an agent may be holding it.
    """
    made = datetime.fromisoformat(token.created).timestamp()
    for access, sequence in releases:
        if access and access.missions_for(token.email, "run") != frozenset():
            return "jobs"
        if sequence < made - CLOCK_SKEW:
            break
    return "person"


def _purpose_for(task: Task) -> Purpose:
    return "jobs" if task == "run" else "person"
