"""Changes to the policy, the controller, access and trust. Each gives its parts: a direction, and plain words."""

from collections import defaultdict
from collections.abc import Iterator
from typing import TYPE_CHECKING

from rulesctl.diff.changes import Direction
from rulesctl.diff.describing.words import quoted
from rulesctl.model.approvals import ApprovalTerms
from rulesctl.model.rulebook import Rulebook
from rulesctl.model.settings import ROLES_FOR, SITUATIONS, Access, Controller, Member

if TYPE_CHECKING:
    from rulesctl.bundle.trust import Trust

Parts = Iterator[tuple[Direction, str]]

_CHOICES = ("wait", "refuse", "pause", "reject", "stop")  # weakest first, within each situation
_TASKS = {
    "controller": "change the controller",
    "rules": "change the policy and rules",
    "access": "change access and trust",
    "read": "read the audit trail",
    "decide": "decide paused steps",
    "run": "start jobs",
}


def _towards(stricter: bool) -> Direction:
    return "tightens" if stricter else "loosens"


def _choice(situation: str, was: str, now: str) -> Direction:
    if situation == "mustPassViolation" and {was, now} == {"pause", "reject"}:
        return "both"  # `pause` means `stop` for a deterministic rule
    return _towards(_CHOICES.index(now) > _CHOICES.index(was))


def _mission_part(old: Rulebook, new: Rulebook) -> tuple[Direction, str]:
    """The direction of a change to `requireMission`, which depends on whether missions have active rules."""
    if old.needs_mission != new.needs_mission:
        words = "must now" if new.needs_mission else "need no longer"
        return _towards(new.needs_mission), f"a job {words} name its mission"
    if new.needs_mission:
        when = "whatever rules the missions have" if new.policy.require_mission else "while one has an active rule"
        return "equivalent", f"a job must still name its mission, {when}"
    if new.policy.require_mission is False:
        return "loosens", "a job need not name its mission, even where missions have active rules"
    return "tightens", "a job must name its mission once any mission has an active rule"


def policy_parts(*books: Rulebook) -> Parts:
    """Each difference between the old rulebook's policy and the new one's, with its direction."""
    old, new = (book.policy for book in books)
    for situation in SITUATIONS:
        was, now = old.permitted(situation), new.permitted(situation)
        if was[0] != now[0]:
            yield _choice(situation, was[0], now[0]), f"{situation} is now {now[0]} by default (was {was[0]})"
        for choice in sorted(set(now[1:]) - set(was)):
            yield _choice(situation, was[0], choice), f"a job may now choose {choice} for {situation}"
        for choice in sorted(set(was[1:]) - set(now)):
            yield _choice(situation, choice, now[0]), f"a job may no longer choose {choice} for {situation}"
    if old.require_mission != new.require_mission:
        yield _mission_part(*books)
    if old.approval_timeout != new.approval_timeout:
        before, after = (ApprovalTerms(timeout=policy.approval_timeout) for policy in (old, new))
        words = f"a pause must now be decided {after.words}" if after.timeout else "a pause may now wait for ever"
        yield _towards(after.asks_more_than(before)), f"{words} (was {before.words or 'for ever'})"
    if old.record_payloads != new.record_payloads:
        # Keeping payloads helps an audit and exposes their data, so neither way is simply stricter.
        yield "unknown", f"the audit trail now keeps every payload of {new.recorded_jobs} (was {old.recorded_jobs})"


def controller_parts(old: Controller | None, new: Controller | None) -> Parts:
    """Each difference between two controllers.

    Any can change an answer, or turn it into a failure, which may be milder.
    """
    before, after = old or Controller(), new or Controller()
    for key, label in zip(Controller.__struct_fields__, Controller.__struct_encode_fields__, strict=True):
        was, now = (getattr(each, "key_env" if key == "api_key_env" else key) for each in (before, after))
        if was != now:
            was, now = (quoted(each) if each else "not set" for each in (was, now))
            yield "unknown", f"{label} is now {now} (was {was})"
    if before.base_url != after.base_url or (after.key_env and after.key_env != before.key_env):
        sent = f"judged steps and the key in {after.key_env}" if after.key_env else "judged steps"
        yield "unknown", f"{sent} go to {quoted(after.base_url)}"


def access_parts(old: Access | None, new: Access | None) -> Parts:
    if old is None:
        yield "tightens", "only members may now decide paused steps"
    if new is None:
        yield "loosens", "whoever can write the store may now decide paused steps"
    was, now = _grants(old), _grants(new)
    for words, these, those in (("now", now, was), ("no longer", was, now)):
        tasks: dict[tuple[str, str | None], list[str]] = defaultdict(list)
        for who, task, mission in these:
            if (who, task, mission) not in those and (who, task, None) not in those:
                tasks[who, mission].append(_TASKS[task])
        for (who, mission), names in tasks.items():
            where = f"in mission {mission}" if mission else "in all missions"
            yield _towards(these is was), f"{who} may {words} {', '.join(names)} {where}"


def _forge_names(member: Member) -> tuple[str | None, ...]:
    """The member's names on forges, each marked with its forge: the same name on two may be two people."""
    return member.github, member.gitlab and f"{member.gitlab} on GitLab"


def _grants(access: Access | None) -> dict[tuple[str, str, str | None], None]:
    """Who may do what, and where. A name on a forge holds the tasks that CODEOWNERS enforces."""
    return {
        (who, task, mission): None
        for task in ROLES_FOR
        for member in (access or Access()).holders(task)
        for who in (member.email, *(_forge_names(member) if task in ("controller", "rules", "access") else ()))
        for mission in member.missions or (None,)
        if who
    }


def trust_parts(old: "Trust | None", new: "Trust | None") -> Parts:
    if new is None:
        yield "unknown", "jobs keep whatever copy they were deployed with"
        return
    was, now = _keys(old), _keys(new)
    yield from (("loosens", f"now trusts the key {now[key]}") for key in now if key not in was)
    yield from (("tightens", f"no longer trusts the key {was[key]}") for key in was if key not in now)
    if old is None:
        return
    if old.workspace != new.workspace:
        yield "both", f"now accepts releases of workspace {new.workspace} (was {old.workspace})"
    if old.threshold != new.threshold:
        words = f"the threshold of signatures is now {new.threshold} (was {old.threshold})"
        yield _towards(new.threshold > old.threshold), words
    for channel in sorted(old.min_sequence.keys() | new.min_sequence.keys()):
        before, after = old.min_sequence.get(channel, 0), new.min_sequence.get(channel, 0)
        if before != after:
            yield _towards(after > before), f"minSequence for {channel} is now {after} (was {before})"


def _keys(trust: "Trust | None") -> dict[str, str]:
    """The trusted keys' labels, by the keys' bytes: a key can be swapped under the same id and name."""
    from rulesctl.bundle.signatures import public_pem, read_public_key

    keys = trust.keys if trust else ()
    return {public_pem(read_public_key(key.public_key)): f"{key.id} {key.name}".strip() for key in keys}
