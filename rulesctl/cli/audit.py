"""rulesctl audit and explain"""

import json
import sys
import time
from itertools import islice
from pathlib import Path
from typing import Any, get_args

import click

from rulesctl.cli import options
from rulesctl.cli.output import progress, say, say_json, say_json_lines
from rulesctl.cli.retention import erase, prune
from rulesctl.language.structs import canonical
from rulesctl.model.decisions import OUTCOMES
from rulesctl.model.errors import Error
from rulesctl.model.logs import one_line
from rulesctl.model.rules import Revision
from rulesctl.model.wording import count_of, describe_definition, describe_rule
from rulesctl.runtime.audit import chains
from rulesctl.runtime.audit import explain as explaining
from rulesctl.runtime.audit.export import Export
from rulesctl.runtime.events import Acted, Checked, Event, Kind
from rulesctl.runtime.store import open_store
from rulesctl.runtime.store.event_filter import Filter
from rulesctl.runtime.store.tailing import follow_events
from rulesctl.runtime.store.trail import read_events

_OUTCOME_WORDS = r"(?<=  )(continue|pause|reject|stop)(?=  )"


_narrowing = options.together(
    click.option("--run", metavar="ID", help="Only this run."),
    click.option("--mission", metavar="NAME", help="Only this mission's jobs."),
    click.option(
        "--since", type=options.moment, metavar="TIME", help="From this ISO date or time, in UTC unless it says."
    ),
    click.option("--until", type=options.moment, metavar="TIME", help="Up to, and not including, this one."),
)


def _line(event: Event) -> str:
    summary = one_line(event.body.summary)
    return f"{event.time[:19]}  {event.id:<15}  {event.kind:<10}  {event.outcome or '-':<8}  {summary}"


@click.group(
    epilog=options.example("rulesctl audit list --outcome stop", "rulesctl audit verify --seal seal.json"),
    commands=[erase, prune],
)
def audit() -> None:
    """Read, verify, seal, export and prune the audit trail."""


@audit.command(
    "list", epilog=options.example("rulesctl audit list --mission airline --outcome pause --since 2027-01-01")
)
@click.option("--kind", type=click.Choice(get_args(Kind)), help="Only events of this kind.")
@click.option("--outcome", type=click.Choice(OUTCOMES), help="Only this outcome.")
@click.option("--rule", metavar="ID", help="Only where this rule fired, was judged or changed.")
@_narrowing
@click.option("--limit", type=click.IntRange(min=1), metavar="N", help="Only the last N.")
@click.option("--follow", "-f", is_flag=True, help="Go on printing new events, until Ctrl-C.")
@options.store_option
@options.format_option()
def list_(store: str | None, format_: str, limit: int | None, follow: bool, **wanted: Any) -> None:
    """List events, oldest first. As JSON, one a line."""
    if follow:
        pages = follow_events(open_store(store), Filter(**wanted), limit, lambda: time.sleep(0.25))
    else:
        events = read_events(open_store(store), Filter(**wanted), newest_first=limit is not None)
        events = reversed(list(islice(events, limit))) if limit else events
        pages = iter(lambda: list(islice(events, 500)), [])
    found, links = False, chains.Links(open_store(store))
    for page in filter(None, pages):
        if format_ == "json":
            say_json_lines(map(links.record_of, page))
        else:
            lines = (f"{_line(event)}  [{event.run}]{'  ALTERED' * links.is_altered(event)}" for event in page)
            say("\n".join(lines), colour=_OUTCOME_WORDS)
        sys.stdout.flush()
        found = True
    if wanted["since"] and wanted["until"] and wanted["since"] >= wanted["until"]:
        say("No event matches, as --since is not earlier than --until. Swap the two.", err=True)
    elif not found and format_ == "text":
        say("No event matches. Check any filters, and that --store is the jobs'.", err=True)


def _verified(store: str | None, sealed: chains.Heads | None) -> chains.Verified:
    with progress("Verifying events") as advance:
        return chains.verify(open_store(store), sealed, advance)


def _say_damage(verified: chains.Verified) -> None:
    for damage in verified.damage:
        place = "The store" if damage.run == chains.WHOLE_STORE else f"Run {damage.run}, event {damage.position}"
        say(f"error: {place}: {damage.problem}.", colour="^error")


@audit.command(epilog=options.example("rulesctl audit verify --seal seal.json --trust trust.json"))
@click.option("--seal", "seal_file", type=Path, metavar="FILE", help="Also find a cut tail or a removed run.")
@click.option("--trust", metavar="FILE", help="Whose seals count. Default: the repository's trust.json.")
@options.store_option
@options.format_option()
def verify(seal_file: Path | None, trust: str | None, store: str | None, format_: str) -> None:
    """Find a damaged file, and edited, removed and reordered events. Exits 1 if there are any."""
    sealed = None
    if seal_file:
        from rulesctl.bundle.trust import read_trust
        from rulesctl.runtime.audit.seals import open_seal
        from rulesctl.source.locating import find_trust

        trust_file = Path(trust) if trust else find_trust(Path("policies"))
        keys = read_trust(trust_file) if trust or trust_file.exists() else None
        sealed = open_seal(seal_file.read_bytes(), keys).heads
        if keys is None:
            say("warning: There is no trust file, so who made the seal was not checked. Give --trust FILE.", err=True)
    verified = _verified(store, sealed)
    erased = {"runs": len(verified.erased), "events": sum(verified.erased.values())}
    runs = len(verified.heads) - erased["runs"]
    if format_ == "json":
        damage = [each._asdict() for each in verified.damage]
        say_json({"intact": not damage, "events": verified.events, "runs": runs, "erased": erased, "damage": damage})
    elif verified.damage:
        _say_damage(verified)
    else:
        counts = f"{count_of(verified.events, 'event')} in {count_of(runs, 'run')}"
        say(f"The trail is intact: {counts}{', and all that the seal covers' if seal_file else ''}.")
        if verified.erased:
            say(f"Erased, on record: {count_of(erased['events'], 'event')} in {count_of(erased['runs'], 'run')}.")
    sys.exit(1 if verified.damage else 0)


@audit.command(epilog=options.example("rulesctl audit seal --key ~/keys/release.pem --out seal-2027-01.json"))
@click.option("--key", "key_files", type=Path, multiple=True, metavar="KEY.pem", help="Default: RULESCTL_SIGNING_KEY.")
@click.option("--out", type=Path, metavar="FILE", help="Where to write the seal. Default: standard output.")
@options.store_option
def seal(key_files: tuple[Path, ...], out: Path | None, store: str | None) -> None:
    """Verify the trail, then sign the heads of all runs into a file to keep elsewhere."""
    from rulesctl.cli.keys import signing_keys
    from rulesctl.release.keys import signed
    from rulesctl.runtime.audit.seals import unsigned_seal

    if out and out.exists():
        raise Error(f"{out} exists already.\nChoose another name: an older seal proves what a newer one can't.")
    keys, verified = signing_keys(key_files), _verified(store, None)
    if verified.damage:
        _say_damage(verified)
        sys.exit(1)
    data = canonical(signed(unsigned_seal(verified.heads, [key.public_key() for key in keys]), keys))
    if out:
        out.write_bytes(data)
        say(f"Sealed {count_of(verified.events, 'event')} into {out}. Keep it where the store's writers can't reach.")
    else:
        click.echo(data)


@audit.command(epilog=options.example("rulesctl audit export --mission airline > calls.jsonl"))
@_narrowing
@click.option("--out", type=click.File("w", lazy=True), default="-", metavar="FILE", help="Default: standard output.")
@click.option("--format", type=click.Choice(["json"]), expose_value=False, help="Always JSON, one call a line.")
@options.store_option
def export(store: str | None, out: Any, **wanted: Any) -> None:
    """Write the stored steps as recorded calls, for `eval` and `diff --replay`.

    Only paused steps are stored, unless the policy sets `recordPayloads`. All are as filtered. What the export
    lacks, and why, goes to standard error.
    """
    exported = Export(open_store(store), Filter(**wanted))
    count = say_json_lines(exported.calls(), out)
    notes = [each["message"] for each in exported.lacks()] or ([] if count else ["No checkpoint on the trail matches."])
    say("\n".join([f"Exported {count_of(count, 'call')}.", *notes]), err=True)


def say_explanation(explanation: explaining.Explanation, *, with_steps: bool = True) -> None:
    """Prints an explanation.

    Remembered values go beside their step, which the caller shows itself unless `with_steps`.
    """
    about = [f"Run {explanation.run}", explanation.state, explanation.mission and f"mission {explanation.mission}"]
    say(", ".join(filter(None, [*about, explanation.bundle and f"bundle {explanation.bundle}"])) + "\n")
    for event in explanation.events:
        say(_line(event), colour=_OUTCOME_WORDS)
        body = event.body
        is_verdict = isinstance(body, Acted) or not event.checkpoint
        remembered = (body.remembered or {}) if isinstance(body, Checked) else {}
        for result in body.results if isinstance(body, Checked | Acted) and is_verdict else ():
            numbers = ", ".join(f"{name} {value}" for name, value in (result.answer or {}).items())
            parts = [result.verdict, *result.paths, result.detail, numbers, "shadow" if result.shadow else ""]
            say(f"    {result.rule}: {one_line(', '.join(filter(None, parts)))}")
            for name, value in remembered.get(result.rule, {}).items():
                say("      " + one_line(f"{name} was {json.dumps(value, ensure_ascii=False)}"))
        if remembered and with_steps and isinstance(body, Checked):
            say(f"    The step, as filtered: {one_line(json.dumps(body.payload, ensure_ascii=False))}")
    for rule, revision in explanation.rules:
        escalation = [f"{name.capitalize()}: {value}" for name, value in (rule.escalation or {}).items()]
        _say_as_it_stood(rule.id, rule.name, revision, [describe_rule(rule, explanation.controls), *escalation])
    for each, revision in explanation.definitions:
        _say_as_it_stood(each.id, each.name or type(each).__name__, revision, [describe_definition(each)])


def _say_as_it_stood(id: str, name: str, revision: Revision | None, about: list[str]) -> None:
    lines = [f"{id}{f'@{revision.number}' if revision else ''}: {name}", *about]
    if revision:
        lines += [f"Note: {revision.note}", f"{revision.author}, {revision.date}, commit {revision.commit}"]
    say("\n" + "\n  ".join(map(one_line, lines)))


@click.command(epilog=options.example("rulesctl explain 12-9f3a2b1c"))
@click.argument("name", metavar="ID")
@click.option("--limit", type=click.IntRange(1, 2**31), default=explaining.PAGE, metavar="N", help="Events to a page.")
@click.option("--past", type=click.IntRange(0, 2**53), metavar="N", help="Start after the event with this number.")
@options.store_option
@options.format_option()
def explain(name: str, limit: int, past: int | None, store: str | None, format_: str) -> None:
    """Lead from a checkpoint or a run to each rule as it stood, with its revision, note, author and commit."""
    explanation = explaining.explain(open_store(store), name, limit, past)
    if format_ == "json":
        say_json(explanation.as_record())
    else:
        say_explanation(explanation)
        if explanation.next:
            say(f"\nThere are more events. For the next page, add --past {explanation.next}.")
