"""All the matches of a pattern, in linear time."""

from time import perf_counter

from rulesctl.language.patterns import compile_pattern

_SECONDS_A_BYTE, _SECONDS_A_MATCH = 3e-7, 1e-5  # about what the slower way takes
_SHORT = 4096  # bytes, which RE2 can look through again and again in no time


def matches(pattern: str, text: bytes) -> list[tuple[int, int]]:
    """Where each match that is not empty starts and ends.

    RE2 searches afresh after each match, and a pattern such as `BEGIN(.*END)?` has it look to the end of the text
    every time. If that gets slow, an automaton that remembers where it looked takes over. It says where each
    match ends, and RE2 then looks no further.
    """
    compiled = compile_pattern(pattern)
    spans: list[tuple[int, int]] = []
    deadline = perf_counter() + len(text) * _SECONDS_A_BYTE
    for match in compiled.finditer(text):
        start, end = match.span()
        if end > start:
            spans.append((start, end))
        deadline += _SECONDS_A_MATCH
        if len(text) > _SHORT and perf_counter() > deadline:
            return matches_by_automaton(pattern, text)
    return spans


def matches_by_automaton(pattern: str, text: bytes) -> list[tuple[int, int]]:
    from rulesctl.engine.filters.automaton import Automaton

    find = compile_pattern(pattern).finditer
    stretches = Automaton(pattern).stretches(text.decode("utf-8", "surrogatepass"))
    return [match.span() for stretch in stretches for match in find(text, *stretch) if match.end() > match.start()]
