"""The folding behind `contains`, which ignores letter case and looks through disguises."""

import re
import unicodedata


def undisguised(text: str) -> str:
    """After NFKC, case folding and the removal of format characters."""
    if text.isascii():
        return text.lower()
    marks = ""
    for character in set(text):
        if unicodedata.category(character) == "Cf":
            text = text.replace(character, "")
        elif unicodedata.combining(unicodedata.normalize("NFKD", character)[0]):
            marks += character
    if marks:  # Normalising a run of marks takes quadratic time. Unicode's stream-safe format allows 30.
        text = re.sub(f"([{marks}]{{30}})[{marks}]+", r"\1", text)
    return unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", text).casefold())


def forms(text: str) -> tuple[str, str]:
    """What `contains` compares: the text with only its case folded, and the text undisguised."""
    folded = text.casefold()
    return folded, folded if text.isascii() else undisguised(text)
