"""rulesctl eval"""

import io
import sys
from datetime import datetime

import click

from rulesctl.cli import options
from rulesctl.cli.output import say, say_json_lines, say_table
from rulesctl.model.calls import Call
from rulesctl.model.errors import JobRefused
from rulesctl.model.logs import one_line
from rulesctl.model.rulebook import scope_name
from rulesctl.model.wording import count_of
from rulesctl.replay.evaluation import Evaluator, replay
from rulesctl.replay.reports import Summary, as_record, outcome_counts

_UNJUDGED = {
    "skipped": "Not judged (--live asks the controller)",
    "lacking": "Can't be judged: the export lacks values or steps that they read",
    "uncertain": "Uncertain",
    "failed": "Controller failed",
}


@click.command("eval", epilog=options.example("rulesctl eval calls.jsonl --mission airline"))
@click.argument("calls", type=options.calls_file)
@options.scope_options
@options.policies_option
@options.bundle_options
@options.now_option
@click.option("--drafts", is_flag=True, help="Try draft rules too.")
@click.option("--live", is_flag=True, help="Ask the controller about judged rules.")
@options.format_option()
def evaluate(
    calls: io.BufferedReader,
    mission: str | None,
    job: str | None,
    policies: str | None,
    source: str | None,
    trust: str | None,
    channel: str,
    now: datetime | None,
    drafts: bool,
    live: bool,
    format_: str,
) -> None:
    """Put recorded calls through the working tree's rules, or a verified bundle's.

    CALLS holds one {"tool", "input", "output"} a line; - is standard input. No tool runs, nothing is recorded, and
    the exit status is 0 whatever the outcomes.
    """
    rulebook = options.chosen_rules(policies, source, trust, channel)
    evaluator = Evaluator(rulebook, mission, job, drafts=drafts, live=live)
    lines_on_screen = format_ == "json" and sys.stdout.isatty()

    def in_mission(call: Call) -> list[Evaluator]:
        try:
            rulebook.require_mission(mission or call.mission)
        except JobRefused as error:
            raise JobRefused(f"Line {call.line} has no `mission`, and --mission was not given. {error}") from None
        return [evaluator]

    recorded = options.calls_in(calls, "Checking calls", now=now, show_progress=not lines_on_screen)
    evaluated = (each for [each] in replay(recorded, [evaluator], in_mission))
    if format_ == "json":
        say_json_lines(map(as_record, evaluated))
        return
    summary = Summary()
    for each in evaluated:
        summary.add(each)
    _say_summary(summary)
    # A forgotten --mission would otherwise look like calls that break no rule.
    given = rulebook.scope(mission, job)
    statuses = ("active", "draft") if drafts else ("active",)
    untried = (rule for rule in rulebook.rules if rule.status in statuses and rule.id not in summary.rules)
    if scopes := sorted({rule.scope for rule in untried if rule.scope[: len(given)] == given != rule.scope}):
        say("\n  ".join(["\nNot tried (--mission and --job choose them):", *map(scope_name, scopes)]))


def _say_summary(summary: Summary) -> None:
    say(f"{count_of(summary.calls, 'call')} against {count_of(len(summary.rules), 'rule')}.")
    for phase, counts in summary.outcomes.items():
        say(f"{phase.capitalize() + ':':<8}{outcome_counts(counts)}", colour="continue|pause|reject|stop")
    if summary.fired:
        say()
        ranked = sorted(summary.fired.items(), key=lambda item: (-item[1].total(), item[0]))
        rows = [
            (name, f"{counts.total():,}", outcome_counts(counts), summary.rules[name].name) for name, counts in ranked
        ]
        say_table(("RULE", "FIRED", "OUTCOMES", "NAME"), rows)
    sections = {
        **{
            _UNJUDGED[verdict]: [f"{name}: {n:,}" for name, n in counts.items()]
            for verdict, counts in summary.unjudged.items()
        },
        "Fired, but found nothing to remove or mask": [f"{name}: {n:,}" for name, n in summary.idle.items()],
        "Fired on calls with no `time` (--now gives one)": [f"{name}: {n:,}" for name, n in summary.timeless.items()],
        "Fields never found": [f"{name}: {', '.join(fields)}" for name, fields in summary.never_found().items()],
        "No call reached": summary.never_reached(),
    }
    for title, lines in sections.items():
        if lines:
            say("\n".join([f"\n{title}:", *(f"  {one_line(line)}" for line in lines)]))
