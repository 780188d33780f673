from rulesctl.judges import judge
from rulesctl.model.settings import Controller
from tests.support import judged, model_rules

LEVELS = [{"name": name, "criteria": f"It is {name}."} for name in ("poor", "fair", "good")]
RATE = {"type": "rate", "question": "How good is it?", "levels": LEVELS, "cutoff": "fair", "pass": "atOrAbove"}
OUTCOMES = {"z": "pass", "bad": "violation", "odd": "uncertain"}
CATEGORY = {"type": "category", "question": "Which is it?"}
CATEGORY["categories"] = [{"name": name, "criteria": name, "outcome": outcome} for name, outcome in OUTCOMES.items()]
CHECKS = [{}, RATE, CATEGORY]


def ask(url, *checks, text="Good morning!", **settings):
    """The results of a rule for each check, from the Chat Completions server at this URL."""
    rules = model_rules(*(judged(f"j{at}", check=check) for at, check in enumerate(checks or [{}])))
    usual = {"provider": "openai", "base_url": url, "model": "m", "timeout_seconds": 30}
    return judge(Controller(**usual | settings), rules, "reply", {"input": {"text": text}})


def verdicts(*arguments, **options):
    return [result.verdict for result in ask(*arguments, **options)]
