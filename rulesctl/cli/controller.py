"""rulesctl controller and try"""

import json
import sys
from datetime import datetime
from typing import Any

import click

from rulesctl.cli import options
from rulesctl.cli.output import one_line, say, say_json
from rulesctl.model.errors import Error
from rulesctl.model.rules import PHASES, Phase
from rulesctl.model.settings import Controller
from rulesctl.runtime.readiness import Readiness, last_readiness, probe_controller
from rulesctl.runtime.store import open_store
from rulesctl.runtime.trial import try_rule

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
        say(f"{status}: {about} ({readiness.time[:19]} UTC).")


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
    """Show the last test's result. A change of URL, model or key clears it."""
    settings = options.chosen_rules(**rules).controller
    _report(settings, last_readiness(open_store(store), settings), format_)


@click.command("try", epilog=options.example("""echo '{"input": {"amount": 200}}' | rulesctl try large-certificates"""))
@click.argument("name", metavar="ID")
@click.argument("step", type=click.File("rb"), default="-")
@click.option("--phase", type=click.Choice(PHASES), help="Default: the rule's own; after, if the step has an output.")
@options.now_option
@options.policies_option
@options.bundle_options
@options.format_option()
def try_(name: str, step: Any, phase: Phase | None, now: datetime | None, format_: str, **rules: Any) -> None:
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
    trial = try_rule(rulebook, name, phase, pasted, now)
    if format_ == "json":
        say_json(trial._asdict())
    else:
        numbers = [f"{key}: {value}" for key, value in (trial.answer or {}).items()]
        filtered = [f"as filtered: {json.dumps(trial.filtered, ensure_ascii=False)}"] if trial.filtered else []
        used = [f"{key} was {json.dumps(value, ensure_ascii=False)}" for key, value in (trial.remembered or {}).items()]
        headline = trial.headline + (f" ({trial.outcome})" if trial.outcome != "continue" else "")
        say("\n  ".join(map(one_line, [headline, *trial.because, *used, *numbers, *filtered])))
    sys.exit(2 if trial.verdict == "failed" else 0)
