"""rulesctl controller and try"""

import io
import json
import sys
from collections import Counter
from datetime import datetime
from typing import Any

import click
import msgspec

from rulesctl.cli import options
from rulesctl.cli.output import progress, say, say_json, say_table
from rulesctl.model.errors import Error
from rulesctl.model.logs import one_line
from rulesctl.model.rules import PHASES, Phase
from rulesctl.model.settings import Controller
from rulesctl.model.wording import count_of
from rulesctl.replay import calibration
from rulesctl.runtime.readiness import Readiness, last_readiness, probe_controller
from rulesctl.runtime.store import open_store
from rulesctl.runtime.trials.one_rule import try_rule
from rulesctl.runtime.trials.pasted import read_step

_shared = options.together(
    options.policies_option, options.bundle_options, options.store_option, options.format_option()
)


@click.group(epilog=options.example("rulesctl controller test"))
def controller() -> None:
    """Test the model that judges rules, as the working tree or a bundle sets it up."""


def _report(settings: Controller, readiness: Readiness | None, format_: str) -> None:
    status = "Not tested" if readiness is None else "Ready" if readiness.ready else "Unavailable"
    if format_ == "json":
        say_json({"status": status, "url": settings.base_url, **(readiness._asdict() if readiness else {})})
    elif readiness is None:
        say(f"{status}: there is no result for this URL, model and key.\nRun `rulesctl controller test`.")
    else:
        about = f"{readiness.model} answered at {settings.base_url}" if readiness.ready else readiness.reason
        asker = "a test" if readiness.source == "test" else "a job"
        say(one_line(f"{status}: {about} ({asker} asked at {readiness.time[:19]} UTC)."))
        if readiness.asked:
            say(f"In jobs, it failed at {readiness.failed} of the latest {count_of(readiness.asked, 'checkpoint')}.")


@controller.command(epilog=options.example("rulesctl controller test"))
@_shared
def test(store: str | None, format_: str, **rules: Any) -> None:
    """Ask one live question, and print Ready or Unavailable. Exits 1 if unavailable."""
    settings = options.chosen_rules(**rules).controller
    readiness = probe_controller(open_store(store), settings)
    _report(settings, readiness, format_)
    sys.exit(0 if readiness.ready else 1)


@controller.command(epilog=options.example("rulesctl controller status"))
@_shared
def status(store: str | None, format_: str, **rules: Any) -> None:
    """Show what came of the last question, from a test or a job, and how often jobs have met failures lately."""
    settings = options.chosen_rules(**rules).controller
    _report(settings, last_readiness(open_store(store), settings), format_)


@controller.command(epilog=options.example("rulesctl controller calibrate no-disclosure labelled.jsonl"))
@click.argument("name", metavar="RULE")
@click.argument("file", type=options.calls_file)
@options.policies_option
@options.bundle_options
@options.format_option()
def calibrate(name: str, file: io.BufferedReader, format_: str, **rules: Any) -> None:
    """Judge labelled steps by one rule, count its mistakes, and look for better thresholds.

    FILE holds recorded calls, one a line, with "violation": true or false. Exits 1 if the controller failed on any.
    """
    rulebook = options.chosen_rules(**rules)
    rule, calls = calibration.judged_rule(rulebook, name), list(options.calls_in(file, "Reading calls"))
    calibration.require_labels(calls)
    samples = []
    with progress("Asking the controller", calls[-1].line) as advance:
        for sample in calibration.judge_labelled(rulebook, rule, calls):
            samples.append(sample)
            advance(sample.line)
    scores = [calibration.score(rule, samples), *calibration.better_scores(rule, samples)]
    if format_ == "json":
        now, *better = msgspec.to_builtins(scores)
        steps = [
            {"line": each.line, "violation": each.violation, "kind": each.kind}
            | ({"detail": each.result.detail, "answer": each.result.answer} if each.result else {})
            for each in samples
        ]
        say_json({"rule": rule.id, "model": rulebook.controller.model, "now": now, "better": better, "steps": steps})
    else:
        _say_calibration(f"{rule.id}, judged by {rulebook.controller.model}", samples, scores)
    sys.exit(1 if scores[0].failed else 0)


def _say_calibration(title: str, samples: list[calibration.Sample], scores: list[calibration.Score]) -> None:
    violations = sum(each.violation for each in samples)
    say(one_line(f"{title}: {count_of(len(samples), 'step')}, {violations:,} labelled as violations.") + "\n")
    rows = [
        [
            "instead" if at else "now",
            *(f"{number:g}" for number in (*each.thresholds.values(), *msgspec.structs.astuple(each)[1:])),
        ]
        for at, each in enumerate(scores)
    ]
    say_table(["", *scores[0].thresholds, "Right", "Misses", "False alarms", "Uncertain", "Failed"], rows)
    say("")
    for kind, label in (("miss", "Missed"), ("falseAlarm", "False alarms")):
        if lines := [str(each.line) for each in samples if each.kind == kind]:
            say(f"{label}, by line: {', '.join(lines[:50])}{', …' * (len(lines) > 50)}")
    causes = Counter(each.result.detail if each.result else "the rule does not apply" for each in samples)
    for cause, count in causes.most_common():
        if cause:
            say(f"{count_of(count, 'step')}: {cause}.")
    if violations in (0, len(samples)):
        say("Every step has the same label, so only one kind of mistake can show.")
    fitted = "Thresholds that were fitted to these steps do worse on others: check them on a second file."
    say(fitted if scores[1:] else "No other thresholds do better on these steps.")


@click.command("try", epilog=options.example("""echo '{"input": {"amount": 200}}' | rulesctl try large-certificates"""))
@click.argument("name", metavar="ID")
@click.argument("step", type=click.File("rb"), default="-")
@click.option("--phase", type=click.Choice(PHASES), help="Default: the rule's own; after, if the step has an output.")
@click.option("--mission", metavar="NAME", help="Apply this mission's filters. Default: those of every mission.")
@click.option("--job", metavar="NAME", help="The job's name within the mission.")
@options.now_option
@options.policies_option
@options.bundle_options
@options.format_option()
def try_(
    name: str,
    step: Any,
    phase: Phase | None,
    mission: str | None,
    job: str | None,
    now: datetime | None,
    format_: str,
    **rules: Any,
) -> None:
    """Judge one step by one rule, draft or not. No tool runs.

    STEP is a file, by default standard input, with {"tool", "input", "output", "context", "time", "earlier"} as JSON.
    """
    rulebook = options.chosen_rules(**rules)
    if step.isatty():
        say("Paste the step as JSON, then press Ctrl-D.", err=True)
    try:
        pasted = json.loads(step.read())
    except (ValueError, RecursionError) as error:
        raise Error(f'The step is not valid JSON: {error}.\nPaste it like {{"tool": "…", "input": {{…}}}}.') from None
    rule = rulebook.find_rule(name)
    read = read_step(pasted, phase, now, rule)
    names = (mission, job) if mission or job else (read.call.mission, read.call.job)
    trial = try_rule(rulebook, rule, read, rulebook.scope(*names) if any(names) else None)
    if format_ == "json":
        say_json(trial._asdict())
    else:
        numbers = [f"{key}: {value}" for key, value in (trial.answer or {}).items()]
        filtered = [f"as filtered: {json.dumps(trial.filtered, ensure_ascii=False)}"] if trial.filtered else []
        used = [f"{key} was {json.dumps(value, ensure_ascii=False)}" for key, value in (trial.remembered or {}).items()]
        headline = trial.headline + (f" ({trial.outcome})" if trial.outcome != "continue" else "")
        say("\n  ".join(map(one_line, [headline, *trial.because, *used, *numbers, *filtered])))
    sys.exit(2 if trial.verdict == "failed" else 0)
