"""A word of a shell line, with what is known of it before the line runs."""

import re
from collections.abc import Iterator

import msgspec

from rulesctl import limits

QUOTED, EXPANDED, SPLIT = "\1", "\2", "\3"
_GLOB = re.compile(r"[*?]|\[[^\[\]]*\]")
_BRACES = re.compile(r"\{([^{},]*+,[^{}]*+|-?\d{1,9}\.\.-?\d{1,9}(?:\.\.-?\d{1,9})?|[a-zA-Z]\.\.[a-zA-Z])\}")


class Word(msgspec.Struct, frozen=True, gc=False):  # made in a quarter of the time of a NamedTuple
    """One word of a shell line.

    `text` has its quotes resolved and its expansions as written. `shape` is as long as `text`. It has each bare
    character, and QUOTED, EXPANDED (in quotes) or SPLIT (outside them) for the others.
    """

    text: str
    shape: str

    @property
    def is_one(self) -> bool:
        """Whether the word is sure to stay one word when the shell expands it."""
        return SPLIT not in self.shape and not _GLOB.search(self.shape)

    @property
    def is_known(self) -> bool:
        return EXPANDED not in self.shape and self.is_one

    def after(self, start: int) -> "Word":
        return Word(self.text[start:], self.shape[start:]) if start else self


def literal(text: str) -> Word:
    return Word(text, QUOTED * len(text))


def joined(words: list[Word], between: str = "") -> Word:
    if len(words) == 1:
        return words[0]
    return Word(between.join([each.text for each in words]), between.join([each.shape for each in words]))


class Budget:
    """Bounds the work on one line, with all the scripts inside it."""

    def __init__(self) -> None:
        self.characters, self.parts = limits.SHELL_CHARACTERS, limits.SHELL_PARTS

    def spend(self, characters: int = 0, parts: int = 1, depth: int = 0) -> None:
        self.characters -= characters
        self.parts -= parts
        if self.characters < 0 or self.parts < 0 or depth > limits.SHELL_DEPTH:
            raise ValueError("it is too long or too deeply nested")


def with_braces_expanded(words: list[Word], budget: Budget) -> list[Word]:
    """The words that brace expansion makes."""
    if "{" not in "".join([word.shape for word in words]):
        return words
    return [made for word in words for made in _expanded(word, budget)]


def _expanded(word: Word, budget: Budget) -> Iterator[Word]:
    """Nested braces are opened from the inside, which repeats words but loses none."""
    waiting, seen = [word], set()
    while waiting:
        word = waiting.pop()
        if not (found := _BRACES.search(word.shape)):
            if re.search(r"\{[^{},]*+\{[^{}]*+\}[^{}]*,|\{[^{},]*+,[^{}]*+\{", word.shape):
                raise ValueError("its braces can't be read")
            yield word
            continue
        before, choices = Word(word.text[: found.start()], word.shape[: found.start()]), []
        for choice in _choices(Word(word.text[found.start(1) : found.end(1)], found[1])):
            budget.spend(len(word.text))
            if (made := joined([before, choice, word.after(found.end())])) not in seen and made.text:
                seen.add(made)
                choices.append(made)
        waiting += reversed(choices)


def _choices(inside: Word) -> Iterator[Word]:
    if "," in inside.shape:
        for each in re.finditer(r",([^,]*)", "," + inside.shape):
            yield Word(inside.text[each.start(1) - 1 : each.end(1) - 1], each[1])
        return
    first, last, *step = inside.text.split("..")
    start, end = (ord(first), ord(last)) if first.isalpha() else (int(first), int(last))
    width = max(len(first), len(last)) if re.search(r"(^|\.)-?0\d", inside.text) else 0
    sign = 1 if start <= end else -1
    for number in range(start, end + sign, sign * (abs(int(step[0])) or 1) if step else sign):
        yield literal(chr(number) if first.isalpha() else str(number).zfill(width))
