"""Everything that jobs need from one state of the policies folder. A bundle is this, as canonical JSON."""

import unicodedata
from functools import cached_property

from rulesctl.language.structs import Frozen
from rulesctl.language.suggestions import did_you_mean, nearest
from rulesctl.model.definitions import Definition, Memory, Value
from rulesctl.model.errors import JobRefused, NotFound
from rulesctl.model.linking import Linker
from rulesctl.model.rules import Revision, Rule, Scope
from rulesctl.model.settings import SETTING_IDS, Access, Controller, Policy, Setting
from rulesctl.model.uses import name_of, names_in


class Rulebook(Frozen, frozen=True, dict=True, gc=True):
    rules: tuple[Rule, ...]  # sorted by id
    scopes: tuple[Scope, ...] = ()  # every mission and job, sorted
    policy: Policy = Policy()
    controller: Controller = Controller()
    access: Access | None = None
    revisions: dict[str, Revision] = {}  # noqa: RUF012 - by id; empty when read from a working tree
    values: tuple[Value, ...] = ()  # these two are sorted by id too
    memories: tuple[Memory, ...] = ()

    def linker(self) -> Linker:
        return Linker(self.values, self.memories)

    def contents(self) -> dict[str, Rule | Definition | Setting]:
        """Every rule, Value, Memory and setting, by id."""
        settings = zip(SETTING_IDS, (self.policy, self.controller, self.access), strict=True)
        listed: tuple[Rule | Definition, ...] = (*self.rules, *self.values, *self.memories)
        named: dict[str, Rule | Definition | Setting] = {each.id: each for each in listed}
        return named | {name: each for name, each in settings if each is not None}

    @cached_property
    def definitions(self) -> dict[str, Definition]:
        """The Values and Memories, by id."""
        listed: tuple[Definition, ...] = (*self.values, *self.memories)
        return {each.id: each for each in listed}

    @cached_property
    def definitions_by_name(self) -> dict[str, Definition]:
        """The Values and Memories, by the names that expressions know them by."""
        listed: tuple[Definition, ...] = (*self.values, *self.memories)
        return {name_of(each): each for each in listed}

    def names_behind(self, user: Rule | Definition | None) -> dict[str, Definition | None]:
        """Each name that a rule or definition uses, directly or through a Memory, with its
        definition if there is one.
        """
        found: dict[str, Definition | None] = {}
        waiting = list(names_in(user))
        for name in waiting:
            if name not in found:
                found[name] = self.definitions_by_name.get(name)
                waiting += names_in(found[name])
        return found

    def definitions_behind(self, user: Rule | Definition) -> list[Definition]:
        return [each for each in self.names_behind(user).values() if each]

    @cached_property
    def filters(self) -> list[Rule]:
        """The active filters."""
        return [rule for rule in self.rules if rule.edits and rule.status == "active"]

    @cached_property
    def ruled_missions(self) -> tuple[str, ...]:
        """The missions that have an active rule, of their own or in one of their jobs."""
        return tuple(sorted({rule.scope[0] for rule in self.rules if rule.scope and rule.status == "active"}))

    @property
    def needs_mission(self) -> bool:
        """Whether a job must name its mission: as the policy says or, if it is silent, where it would skip rules."""
        return bool(self.ruled_missions) if self.policy.require_mission is None else self.policy.require_mission

    def find_rule(self, id: str) -> Rule:
        """The rule with this id. Raises NotFound, which suggests the nearest id."""
        rules = {rule.id: rule for rule in self.rules}
        if id not in rules:
            raise NotFound(f"There is no rule `{id}`" + did_you_mean(nearest(id, rules)))
        return rules[id]

    def require_mission(self, mission: str | None) -> None:
        """Raises JobRefused if no mission is named and one must be."""
        if mission is not None or not self.needs_mission:
            return
        if self.policy.require_mission:
            cause, names = "The policy requires every job to name its mission.", [each[0] for each in self.scopes]
        else:
            cause, names = "A job must name its mission, or it would skip the missions' rules.", [*self.ruled_missions]
        names = sorted(set(names))
        listed = ", ".join(names[:20]) + (f" and {len(names) - 20:,} more" if len(names) > 20 else "")
        raise JobRefused(
            f"{cause}\nName one ({listed or 'none is declared yet'}), "
            "or put `requireMission: false` in policy.yaml to allow the workspace's rules alone."
        )

    def scope(self, mission: str | None, job: str | None) -> Scope:
        """The scope of a mission and a job. A name that is not known is an error, never an empty scope."""
        if job is not None and mission is None:
            raise JobRefused(f"The job name `{job}` needs its mission.")
        scope = tuple(unicodedata.normalize("NFC", name) for name in (mission, job) if name is not None)
        for length, what in enumerate(("mission", "job")[: len(scope)], start=1):
            if scope[:length] not in self.scopes:
                known = [each[-1] for each in self.scopes if each[:-1] == scope[: length - 1]]
                close = nearest(scope[length - 1], known)
                raise JobRefused(
                    f"The rules know no {scope_name(scope[:length])}"
                    + did_you_mean(close)
                    + f"\nKnown {what}s: {', '.join(known[:20]) or 'none'}. `kind: Scope` declares an empty one."
                )
        return scope


def names_of(scope: Scope) -> tuple[str | None, str | None]:
    """The scope's mission and job, each None if it has none."""
    mission, job, *_ = (*scope, None, None)
    return mission, job


def scope_name(scope: Scope) -> str:
    if not scope:
        return "the workspace"
    return f"mission {scope[0]}" if len(scope) == 1 else f"job {scope[1]} of mission {scope[0]}"
