"""Suggesting the name that was meant."""

from collections.abc import Iterable


def nearest(word: str, choices: Iterable[str]) -> str | None:
    """The choice that `word` is most likely a slip for."""
    from difflib import get_close_matches

    folded = {choice.casefold(): choice for choice in choices}
    close = get_close_matches(word.casefold(), folded, n=1, cutoff=0.7)
    return folded[close[0]] if close else None


def did_you_mean(close: str | None) -> str:
    """Ends a sentence about a name that is not known, with the nearest one if there is any."""
    return f"; did you mean `{close}`?" if close else "."
