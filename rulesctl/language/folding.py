"""Looking through disguises: invisible characters, and other forms of a character, such as full-width ones."""

import re
import unicodedata
from functools import lru_cache

# Beside the format characters: the grapheme joiner, Hangul fillers and variation selectors.
_INVISIBLE = re.compile("[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u3164\ufe00-\ufe0f\uffa0\U000e0100-\U000e01ef]")
CJK = "[\u3001-\u30ff\u3400-\u9fff\uac00-\ud7a3]"
_CJK_PUNCTUATION = "[\u2026\u3000\uff01\uff08\uff09\uff0c\uff1a\uff1b\uff1f\uff5e]"
# In Chinese and Japanese, these are the ordinary marks and no disguise.
_NOT_IN_CJK = f"(?!(?<={CJK}){_CJK_PUNCTUATION}|{_CJK_PUNCTUATION}{CJK})"
_MOST_MARKS = 30  # Normalising a run of marks takes quadratic time. This is what Unicode's stream-safe format allows.


def _is_invisible(character: str) -> bool:
    return unicodedata.category(character) == "Cf" or bool(_INVISIBLE.match(character))


def undisguised(text: str) -> str:
    """The text after NFKC, case folding and the removal of invisible characters."""
    if text.isascii():
        return text.lower()
    marks = ""
    for character in filter(_role, set(text)):
        if _is_invisible(character):
            text = text.replace(character, "")
        elif unicodedata.combining(unicodedata.normalize("NFKD", character)[0]):
            marks += character
    if marks:
        text = re.sub(f"([{marks}]{{{_MOST_MARKS}}})[{marks}]+", r"\1", text)
    # Folded last, so that it has every word that `unveiled` has: a few letters take a mark in only in lower case.
    return unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", text).casefold()).casefold()


def forms(text: str) -> tuple[str, str]:
    """What `contains` compares: the text with only its case folded, and the text undisguised."""
    folded = text.casefold()
    return folded, folded if text.isascii() else undisguised(text)


def unveiled(text: str) -> str:
    """What patterns search beside the text itself: undisguised, but in its own letter case."""
    clusters = None if text.isascii() else _clusters(text)
    return clusters.sub(lambda cluster: _plain(cluster[0]), text) if clusters else text


def may_be_veiled(text: str) -> bool:
    """A quick test for disguises.

    If it is false, `unveiled` finds no ASCII word that the text does not show as it is.
    """
    if text.isascii():
        return False
    is_visible = text.replace("\n", "").isprintable() and not _INVISIBLE.search(text)
    return not (is_visible and unicodedata.is_normalized("NFKC", text))


def veils(text: str) -> list[tuple[int, int, str]]:
    """Where each stretch that `unveiled` replaces starts and ends, and what it becomes."""
    clusters = _clusters(text)
    return [(*cluster.span(), _plain(cluster[0])) for cluster in clusters.finditer(text)] if clusters else []


@lru_cache(maxsize=65536)
def _role(character: str) -> str:
    """Whether it joins the character before it, has another form by itself, or neither."""
    first = unicodedata.normalize("NFKD", character)[0]
    if _is_invisible(character) or unicodedata.category(first)[0] == "M" or "\u1161" <= first <= "\u11ff":
        return "joins"
    return "" if unicodedata.is_normalized("NFKC", character) else "changes"


def _clusters(text: str) -> re.Pattern[str] | None:
    odd = sorted(filter(_role, set(text)))
    joins, changes = ("".join(each for each in odd if _role(each) == role) for role in ("joins", "changes"))
    choices = [f"[^{joins}]?[{joins}]+"] * bool(joins) + [f"(?=[{changes}]){_NOT_IN_CJK}."] * bool(changes)
    return re.compile("|".join(choices)) if odd else None


def _plain(cluster: str) -> str:
    if len(cluster) > 1 or _role(cluster) == "joins":
        cluster = "".join([each for each in cluster if not _is_invisible(each)][: 1 + _MOST_MARKS])
    return unicodedata.normalize("NFKC", cluster)
