"""What a host tells a job again and again: the messages of a replayed history, and the tools that a server lists."""

from collections.abc import Callable, Mapping

from rulesctl.engine.checker import Checker
from rulesctl.model.decisions import Decision
from rulesctl.runtime.calls.checkpoints import Request
from rulesctl.runtime.events import ToolChanged
from rulesctl.runtime.jobs.identity import stable_input
from rulesctl.runtime.store import Store
from rulesctl.runtime.store.facts import StoredFacts
from rulesctl.runtime.store.keys import hash_of
from rulesctl.runtime.store.runs import Run


def check_once(
    store: Store,
    run_id: str,
    checker: Checker,
    check: Callable[[Request], Decision],
    request: Request,
    occurrence: int,
    message_id: str | None,
) -> Decision:
    """Checks a message once.

    One that the job has decided before gets that outcome again, and is not recorded a second time.
    """
    filtered = stable_input(checker, request)
    key = hash_of([request.tool, filtered, occurrence])
    with store.read() as connection:
        outcome, _, known_id = (StoredFacts(connection, run_id).get(key) or "").partition(" ")
    if outcome in ("continue", "reject") and message_id in (None, known_id):
        note = "" if outcome == "continue" else "The message was rejected earlier."
        return Decision("continue" if outcome == "continue" else "reject", [], filtered, note=note)
    decision = check(request)
    if decision.outcome in ("continue", "reject"):
        with store.write() as connection:
            StoredFacts(connection, Run(connection, run_id).id)[key] = f"{decision.outcome} {message_id or ''}"
    return decision


def note_definitions(store: Store, run_id: str, server: str, tools: Mapping[str, Mapping[str, str]]) -> None:
    """Records each tool whose definition has changed since the job last heard of it from that server."""
    with store.write() as connection:
        run = Run(connection, run_id)
        facts = StoredFacts(connection, run.id)
        for tool, hashes in tools.items() if run.state == "running" else ():
            keys = {part: hash_of(["definition", server, tool, part]) for part in hashes}
            known = {part: facts.get(key) for part, key in keys.items()}
            differing = [part for part in hashes if known[part] != hashes[part]]
            for part in differing:
                facts[keys[part]] = hashes[part]
            if changed := {part: (old, hashes[part]) for part in differing if (old := known[part])}:
                run.record(ToolChanged(tool, changed))
