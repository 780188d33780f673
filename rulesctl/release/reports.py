"""Releases in words, and as plain values for JSON."""

from collections import Counter
from typing import Any

from rulesctl.bundle.envelope import Predicate, show_time
from rulesctl.bundle.loading import Loaded
from rulesctl.bundle.signatures import public_pem, read_public_key
from rulesctl.bundle.trust import Trust
from rulesctl.bundle.verification import Release, read_envelope, signers
from rulesctl.model.errors import Refused
from rulesctl.model.wording import count_of
from rulesctl.release.channels import PublishedChannel
from rulesctl.release.cosigning import Examined
from rulesctl.release.publishing import Outcome
from rulesctl.release.trust_file import fingerprint

Facts = dict[str, Any]


def _facts(digest: str, predicate: Predicate) -> Facts:
    return {
        "digest": digest,
        "workspace": predicate.workspace,
        "channel": predicate.channel,
        "commit": predicate.commit,
        "sequence": predicate.sequence,
        "issued": show_time(predicate.issued),
        "expires": None if predicate.expires is None else show_time(predicate.expires),
        "rollback": predicate.rollback,
    }


def _signed_facts(release: Release, trust: Trust) -> Facts:
    entries = {public_pem(read_public_key(each.public_key)): each for each in trust.keys}
    found = [entries[pem] for pem in signers(read_envelope(release.data), trust)]
    return _facts(release.statement.digest, release.statement.predicate) | {
        "signers": [{"id": fingerprint(each), "name": each.name} for each in found],
        "threshold": trust.threshold,
    }


def _details(facts: Facts) -> str:
    names = ", ".join(each["name"] or each["id"] for each in facts["signers"])
    rows = {
        "channel": facts["channel"] + (" (a rollback)" if facts["rollback"] else ""),
        "commit": facts["commit"],
        "sequence": facts["sequence"],
        "signed": f"{facts['issued']} by {names} ({facts['threshold']} needed)",
        "expires": facts["expires"] or "never",
    }
    return "\n".join(f"  {label:<9} {value}" for label, value in rows.items())


def outcome_facts(outcome: Outcome) -> Facts:
    counts = {"signatures": outcome.signatures, "threshold": outcome.threshold, "current": outcome.is_current}
    return _facts(outcome.digest, outcome.predicate) | counts | {"action": outcome.action}


def outcome_text(outcome: Outcome) -> str:
    channel, expires = outcome.predicate.channel, outcome.predicate.expires
    ends = "It never expires." if expires is None else f"It expires at {show_time(expires)}."
    if not outcome.is_current:
        return (
            f"The bundle {outcome.digest} waits on `{channel}`, with {outcome.signatures} of {outcome.threshold} "
            f"signatures. Jobs do not get it yet. {ends}\nAsk another key's holder to run `rulesctl sign`."
        )
    done = {
        "released": "Rolled back to" if outcome.predicate.rollback else "Published",
        "renewed": "Renewed",
        "kept": "No renewal is due for",
    }[outcome.action]
    return f"{done} the bundle {outcome.digest} on `{channel}`. {ends}"


def verified_facts(loaded: Loaded, trust: Trust) -> Facts:
    rules = loaded.rulebook.rules
    return _signed_facts(loaded.release, trust) | {
        "rules": len(rules),
        "statuses": dict(sorted(Counter(rule.status for rule in rules).items())),
        "missions": [scope[0] for scope in loaded.rulebook.scopes if len(scope) == 1],
    }


def verified_text(facts: Facts) -> str:
    statuses = ", ".join(f"{count:,} {status}" for status, count in facts["statuses"].items())
    return (
        f"Verified the bundle {facts['digest']}: {count_of(facts['rules'], 'rule')}.\n{_details(facts)}\n"
        f"  rules     {statuses}\n  missions  {', '.join(facts['missions']) or 'none'}"
    )


def waiting_text(examined: Examined) -> str:
    """The text that shows a signer what they are about to sign."""
    from rulesctl.diff import compare_rulebooks, render

    channel, release = examined.waiting
    held = channel.last.statement if channel.last else None
    replaces = f"{held.digest[:12]}, signed {show_time(held.predicate.issued)}" if held else "nothing"
    if release.statement.predicate.expires is None:
        though = ", though the one that it replaces does" if held and held.predicate.expires is not None else ""
        channel.publisher.warn(f"This release never expires{though}.")
    proof = "this clone builds the same bytes" if examined.rebuilt else "the channel has held it before"
    return (
        f"The bundle {release.statement.digest} waits, and {proof}.\n"
        f"{_details(_signed_facts(release, channel.publisher.trust))}\n  replaces  {replaces}\n\n"
        f"{render(compare_rulebooks(examined.replaces, examined.contents.rulebook), 'text')}"
    )


def history_facts(channel: PublishedChannel) -> list[Facts]:
    """The channel's releases as plain values, as far back as they can be verified."""
    withdrawn = channel.last.statement.predicate.withdrawn if channel.last else ()
    rows = []
    try:
        for release in channel.history():
            digest = release.statement.digest
            state = {"current": release is channel.last, "withdrawn": digest in withdrawn}
            rows.append(_facts(digest, release.statement.predicate) | state)
    except Refused as error:
        channel.publisher.warn(str(error))
    return rows


def history_row(facts: Facts) -> tuple[str, ...]:
    state = "current" if facts["current"] else "rolled back" if facts["withdrawn"] else ""
    return facts["digest"][:12], facts["commit"][:12], facts["issued"], state
