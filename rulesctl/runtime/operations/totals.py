"""Shared totals that are unknown to every job, and a person's way out of that."""

from typing import NamedTuple

from rulesctl.engine.facts.tallies import whole_page
from rulesctl.engine.memory.same import subject
from rulesctl.language.reads import shared_totals
from rulesctl.language.suggestions import did_you_mean, nearest
from rulesctl.model.errors import NotFound
from rulesctl.runtime.events import WORKSPACE_RUN, TotalSettled
from rulesctl.runtime.people import Person, as_reason
from rulesctl.runtime.store import Connection, Store
from rulesctl.runtime.store.releases import newest_access, newest_rulebooks
from rulesctl.runtime.store.runs import Run
from rulesctl.runtime.store.tallies import open_pages, settle_pages

_PAGES_AT_ONCE = 500  # each takes a lock, and PostgreSQL has room for a few thousand


class Standing(NamedTuple):
    """The calls that leave a rule's shared totals unknown. One with several `same` values counts for each."""

    rule: str
    unknown: int  # their amounts will never be known
    running: int  # they are yet to give theirs, or their process died


def standings(store: Store) -> list[Standing]:
    with store.read() as connection:
        return [
            _standing(rule, [text for total in totals for _, _, text in open_pages(connection, total)])
            for rule, totals in sorted(_totals_by_rule(connection).items())
        ]


def settle(store: Store, person: Person, reason: str, rule: str) -> int:
    """Lets the rule's shared totals go on from their known amounts. Gives how many calls that leaves out."""
    reason, calls = as_reason(reason), 0
    with store.read() as connection:
        person.require(newest_access(connection), (), "settle the totals")
        known = _totals_by_rule(connection)
    if rule not in known:
        message = f"The newest rules on this store have no shared total in a rule `{rule[:80]}`"
        raise NotFound(f"{message}{did_you_mean(nearest(rule, known))}\n`rulesctl totals list` shows those that do.")
    for total in sorted(known[rule]):
        is_done = False
        while not is_done:
            with store.write() as connection:
                workspace = Run(connection, WORKSPACE_RUN, create=True)
                if pages := settle_pages(connection, total, _PAGES_AT_ONCE):
                    _, unknown, running = _standing(rule, pages)
                    workspace.record(TotalSettled(rule, unknown + running, person.email, reason))
                    calls += unknown + running
            is_done = len(pages) < _PAGES_AT_ONCE
    return calls


def _standing(rule: str, pages: list[str]) -> Standing:
    tallies = list(map(whole_page, pages))
    return Standing(rule, sum(each.unknown for each in tallies), sum(each.running for each in tallies))


def _totals_by_rule(connection: Connection) -> dict[str, set[str]]:
    found: dict[str, set[str]] = {}
    for rule in (rule for rulebook in newest_rulebooks(connection) for rule in rulebook.rules):
        for total in shared_totals(rule.condition):
            found.setdefault(rule.id, set()).add(subject(total))
    return found
