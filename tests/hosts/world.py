"""The rules and the tools that every host is tested with."""

import json
import os
import time
from pathlib import Path

from rulesctl.model.messages import SPEAKER_OF
from rulesctl.runtime.approvals import Person, act, waiting
from rulesctl.runtime.store import open_store
from rulesctl.runtime.store.event_filter import Filter
from rulesctl.runtime.store.trail import find_event, read_events
from tests.support import rule

SSN, KEY = "078-05-1120", "AKIA" + "ABCDEFGHIJKLMNOP"
PERSON = {"name": "Ada", "ssn": SSN, "family": [{"dob": "1815-12-10", "name": "Anne"}]}
FILTERED = {"name": "Ada", "family": [{"name": "Anne"}]}


def _rule(id, severity, check, message, **keys):
    return rule(id, severity, check, message=message, **keys)


RULES = [
    _rule("large", "approvalRequired", {"field": "input.amount", "greaterThan": 100}, "Large", tools=["pay"]),
    _rule("negative", "mustPass", {"field": "input.amount", "lessThan": 0}, "Negative", onViolation="reject"),
    _rule("huge", "mustPass", {"field": "input.amount", "greaterThan": 10_000}, "Huge"),
    _rule(
        "budget",
        "mustPass",
        {"total": {"tool": "pay", "of": "input.amount"}, "greaterThan": 1_000},
        "Over budget",
        tools=["pay"],
        onViolation="reject",
    ),
    _rule(
        "classified", "mustPass", {"field": "output", "contains": "CLASSIFIED"}, "Not for agents", onViolation="reject"
    ),
    _rule("fatal", "mustPass", {"field": "output", "contains": "FATAL"}, "Never to be seen"),
    _rule("sensitive", "approvalRequired", {"field": "output", "contains": "SENSITIVE"}, "Needs a look"),
    _rule(
        "unchecked",
        "mustPass",
        {"not": {"earlier": {"tool": "fetch"}}},
        "Fetch first",
        tools=["publish"],
        onViolation="reject",
    ),
    _rule("all", "mustPass", {"field": "input.everything", "equals": True}, "Too much", onViolation="reject"),
    _rule(
        "master-pin",
        "mustPass",
        {"all": [{"field": "input.pin", "equals": "0000"}, {"field": "output", "contains": "opened"}]},
        "The master PIN",
        onViolation="reject",
    ),
    _rule("limit", "approvalRequired", {"field": "input.**.amount", "greaterThan": 100}, "Large", tools=["transfer"]),
    rule("no-pins", remove=["input.**.pin"], tools=["transfer"]),
    rule("no-keys-in", mask={"field": "input", "pattern": "AKIA[0-9A-Z]{16}", "with": "[key]"}, tools=["transfer"]),
    _rule("receipt", "approvalRequired", {"field": "output.paid", "greaterThan": 100}, "Look", tools=["settle"]),
    _rule(
        "refund-once",
        "mustPass",
        {
            "earlier": {
                "tool": "refund",
                "same": ["order_id"],
                "where": {"field": "output.status", "equals": "refunded"},
            }
        },
        "Refund once",
        tools=["refund"],
        onViolation="reject",
    ),
    _rule("real", "approvalRequired", {"field": "input.dry_run", "equals": False}, "No dry run", tools=["purge"]),
    rule("no-dry-run", remove=["input.dry_run"], tools=["purge"]),
    _rule("only", "approvalRequired", {"field": "input.tool_input", "equals": "all"}, "All", tools=["transfer"]),
    _rule("deploy", "approvalRequired", {"field": "input.command", "contains": "deploy"}, "A deploy", tools=["Bash"]),
    rule("no-pin", remove=["input.pin"]),
    rule("no-ssn", remove=["output.ssn", "output.**.dob"]),
    rule("no-keys", mask={"field": "output", "pattern": "AKIA[0-9A-Z]{16}", "with": "[key]"}),
]


def _said(id, severity, speaker, word, **keys):
    return _rule(id, severity, {"field": "input.text", "contains": word}, word.title(), speaker=speaker, **keys)


_KEYS = {"field": "input.text", "pattern": "AKIA[0-9A-Z]{16}", "with": "[key]"}
# Those of the mission `chat`, which needs a host that reports messages.
MESSAGE_RULES = [
    rule("no-keys-typed", mask=_KEYS, speaker="user"),
    rule("no-keys-told", mask=_KEYS, speaker="agent"),
    _said("rude", "mustPass", "user", "RUDE", onViolation="reject"),
    _said("urgent", "approvalRequired", "user", "URGENT"),
    _said("restricted", "mustPass", "agent", "RESTRICTED", onViolation="reject"),
    _said("promise", "approvalRequired", "agent", "PROMISE"),
    _said("threat", "mustPass", "agent", "THREAT"),
    _rule(
        "asked-for",
        "mustPass",
        {"field": "input.what", "notFrom": ["conversation.user"]},
        "Nobody asked",
        tools=["fetch"],
        onViolation="reject",
    ),
]


_ALWAYS = {"always": True}
# Those of the mission `files`.
PROXY_RULES = [
    _rule(
        "diary",
        "mustPass",
        {"field": "input.uri", "contains": "diary"},
        "Private",
        tools=["resources/read"],
        onViolation="reject",
    ),
    rule("no-keys-back", mask={"field": "input", "pattern": "AKIA[0-9A-Z]{16}", "with": "[key]"}),
    _rule("erase", "mustPass", _ALWAYS, "Never", tools=["erase"], onViolation="reject"),
    _rule("admin", "mustPass", {"expr": "tool.startsWith('admin_')"}, "No administration", when="before"),
    _rule("watched", "mustPass", _ALWAYS, "Watched", tools=["watched"], status="shadow"),
    _rule("reviewed", "approvalRequired", _ALWAYS, "Reviewed", tools=["reviewed"]),
]


def _note(tool, **arguments):
    """In a file, because a tool may run in another process."""
    with Path(os.environ["TOOL_LOG"]).open("a") as log:
        log.write(json.dumps([tool, arguments]) + "\n")


def received():
    log = Path(os.environ["TOOL_LOG"])
    return [tuple(json.loads(line)) for line in log.read_text().splitlines()] if log.exists() else []


def tools(failure):
    """`failure` is the exception whose text this host shows to the model."""

    def pay(amount: int, pin: str = "") -> str:
        """Pays."""
        _note("pay", amount=amount, **({"pin": pin} if pin else {}))
        return f"paid {amount}"

    def fetch(what: str) -> dict[str, object]:
        """Fetches."""
        _note("fetch", what=what)
        if what == "error":
            raise failure(f"could not log in with {KEY}")
        return PERSON if what == "person" else {"text": f"{what.upper()} papers", "ssn": SSN}

    def publish() -> str:
        """Publishes."""
        _note("publish")
        return "published"

    def wipe(everything: bool = True) -> str:
        """Wipes."""
        _note("wipe", everything=everything)
        return "wiped"

    def unlock(pin: str = "") -> str:
        """Unlocks."""
        _note("unlock", pin=pin)
        return "opened"

    def settle(amount: int) -> dict[str, int]:
        """Settles."""
        _note("settle", amount=amount)
        return {"paid": amount}

    def refund(order_id: int, how: str = "") -> dict[str, str]:
        """Refunds."""
        _note("refund", order_id=order_id)
        time.sleep(0.2 if how == "slowly" else 0)
        if how == "time out":
            raise failure("timed out")
        return {"status": "declined" if how == "decline" else "refunded"}

    def purge(dry_run: bool = False) -> str:
        """Purges."""
        _note("purge", dry_run=dry_run)
        return "purged"

    return [pay, fetch, publish, wipe, unlock, settle, refund, purge]


def paused():
    return [each.pause for each in waiting(open_store())]


def messages():
    """The speaker and outcome of each message on the trail."""
    events = read_events(open_store(), Filter(kind="checkpoint"))
    return [(SPEAKER_OF[each.body.tool], each.outcome) for each in events if each.body.tool in SPEAKER_OF]


def shown_to_approver(pause):
    with open_store().read() as connection:
        return find_event(connection, pause.id).as_record()["payload"]["input"]


def decide(pause, action="approve", **options):
    act(open_store(), pause.id, action, Person("lead@corp.example", operator=True), "Looked at it", **options)
