"""rulesctl approvals"""

import json

import click

from rulesctl.cli import options
from rulesctl.cli.audit import say_explanation
from rulesctl.cli.output import say, say_json, say_table
from rulesctl.model.logs import one_line
from rulesctl.runtime import approvals as desk
from rulesctl.runtime.approvals.deciding import ALTERED
from rulesctl.runtime.approvals.fate import fate_of
from rulesctl.runtime.audit.chains import Links
from rulesctl.runtime.audit.explain import explain
from rulesctl.runtime.events import Action, Checked
from rulesctl.runtime.store import open_store
from rulesctl.runtime.store.pauses import Waiting, find_pause

_RESULTS = {
    "continue": "The step may go on, once, if no other rule holds it up by then.",
    "pause": "The step is still paused.",
    "reject": "The step is rejected, and the job goes on.",
    "stop": "The job is stopped.",
}


@click.group(
    epilog=options.example("rulesctl approvals list", 'rulesctl approvals approve 12-9f3a2b1c --reason "Agreed"')
)
def approvals() -> None:
    """List and decide paused steps. You act as git's user.email."""


@approvals.command("list", epilog=options.example("rulesctl approvals list --format json"))
@options.store_option
@options.format_option()
def list_(store: str | None, format_: str) -> None:
    """List the checkpoints that wait for a person, oldest first."""
    waiting = desk.waiting(open_store(store))
    if format_ == "json":
        say_json({"checkpoints": [each.as_record() for each in waiting]})
    elif waiting:
        rows = [
            (
                pause.id,
                since[:19],
                pause.run,
                f"{pause.phase} {pause.tool}",
                "; ".join(each.reason for each in pause.causes),
                pause.needs,
            )
            for pause, _, since in waiting
        ]
        say_table(("ID", "SINCE (UTC)", "RUN", "STEP", "WHY", "NEEDS"), rows)
    else:
        say("Nothing waits for a person.")


@approvals.command(epilog=options.example("rulesctl approvals show 12-9f3a2b1c"))
@click.argument("checkpoint", metavar="ID")
@options.store_option
@options.format_option()
def show(checkpoint: str, store: str | None, format_: str) -> None:
    """Show a paused step, the rules that hold it, and what may be done."""
    with open_store(store).read() as connection:
        pause = find_pause(connection, checkpoint)
        fate = fate_of(connection, pause)
    explanation = explain(open_store(store), checkpoint)
    if Links(open_store(store)).is_altered(explanation.events[0]):
        say(f"warning: {ALTERED} It can only be denied.", err=True)
    checked = explanation.events[0].body_as(Checked)
    if format_ == "json":
        record = Waiting(pause, explanation.mission, explanation.events[0].time).as_record()
        step = {"payload": checked.payload, "remembered": checked.remembered or {}}
        say_json({**explanation.as_record(), **record, "state": pause.state, "fate": fate._asdict(), **step})
        return
    say_explanation(explanation, with_steps=False)
    say(f"\nThe step, as filtered:\n{json.dumps(checked.payload, indent=2, ensure_ascii=False)}\n")
    if pause.waits:
        say(f"{fate.words} You may: {', '.join(pause.actions)}.")
    else:
        say(f"It is no longer paused. {'' if pause.state == 'expired' else one_line(pause.note)}".strip())
        say(one_line(fate.words))


def _act(
    checkpoint: str, action: Action, reason: str, store: str | None, format_: str, keep_going: bool = False
) -> None:
    person = options.operator()
    outcome = desk.act(open_store(store), checkpoint, action, person, reason, keep_going=keep_going)
    if format_ == "json":
        say_json({"id": checkpoint, "action": action, "by": person.email, "outcome": outcome})
    else:
        with open_store(store).read() as connection:
            pause = find_pause(connection, checkpoint)
            fate = fate_of(connection, pause)
        if outcome == "continue" and (fate.halt or fate.outcome in ("reject", "stop")):
            say(f"It is approved. {one_line(fate.words)}")
        else:
            say(_RESULTS[outcome] + f" {fate.words}" * (outcome == "pause" and bool(pause.approvers)))


@approvals.command(epilog=options.example('rulesctl approvals approve 12-9f3a2b1c --reason "Agreed with the customer"'))
@click.argument("checkpoint", metavar="ID")
@options.reason_option
@options.store_option
@options.format_option()
def approve(checkpoint: str, reason: str, store: str | None, format_: str) -> None:
    """Let this one step through, once."""
    _act(checkpoint, "approve", reason, store, format_)


@approvals.command(epilog=options.example('rulesctl approvals deny 12-9f3a2b1c --continue --reason "Offer 100"'))
@click.argument("checkpoint", metavar="ID")
@options.reason_option
@click.option("--continue", "keep_going", is_flag=True, help="Reject the step alone, and let the job go on.")
@options.store_option
@options.format_option()
def deny(checkpoint: str, reason: str, keep_going: bool, store: str | None, format_: str) -> None:
    """Stop the job."""
    _act(checkpoint, "deny", reason, store, format_, keep_going)


@approvals.command(epilog=options.example('rulesctl approvals reevaluate 12-9f3a2b1c --reason "The list is public"'))
@click.argument("checkpoint", metavar="ID")
@options.reason_option
@options.store_option
@options.format_option()
def reevaluate(checkpoint: str, reason: str, store: str | None, format_: str) -> None:
    """Judge the step again under the job's own rules, with your reason as context."""
    _act(checkpoint, "reevaluate", reason, store, format_)
