"""Replacing what patterns match inside text."""

from collections.abc import Callable, Sequence

from rulesctl.engine.pattern_sets import can_join, for_joined_text, pattern_set
from rulesctl.language.patterns import compile_pattern, utf8
from rulesctl.model.rules import Edit


def masker(masks: Sequence[Edit]) -> Callable[[str], str] | None:
    """The function gives back the very text if nothing matches, which one pass over it tells for all the patterns."""
    if not masks:
        return None
    ordered = sorted(masks, key=lambda mask: str(mask.pattern))
    patterns = [str(mask.pattern) for mask in ordered]
    may_match = pattern_set(tuple(for_joined_text(each) if can_join(each) else "" for each in patterns))

    def mask(text: str) -> str:
        encoded = utf8(text)
        numbers = may_match(encoded)
        if numbers == [0]:
            return text
        masked = _replace(encoded, [ordered[number - 1] for number in numbers if number] if numbers else ordered)
        return text if masked is encoded else masked.decode("utf-8", "surrogatepass")

    return mask


def _replace(text: bytes, masks: list[Edit]) -> bytes:
    """Every pattern sees the original text. Matches that overlap become one, named by the first and longest."""
    spans = sorted(
        (match.start(), -match.end(), mask.replacement)
        for mask in masks
        for match in compile_pattern(mask.pattern).finditer(text)
        if match.end() > match.start()
    )
    pieces, done = [], 0
    for start, negated_end, replacement in spans:
        if start >= done:
            pieces += [text[done:start], utf8(replacement)]
        done = max(done, -negated_end)
    return b"".join([*pieces, text[done:]]) if spans else text
