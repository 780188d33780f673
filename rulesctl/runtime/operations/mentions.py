"""Whether a stored text mentions what someone looks for, such as a customer's id."""

import json
import re
import unicodedata
from urllib.parse import quote

# Not after a letter or digit, unless that is the end of an escape such as \n, \u00a0 or %20.
_STARTS = r"(?:(?<![0-9A-Za-z])|(?<=\\[bfnrt])|(?<=\\u[0-9A-Fa-f]{4})|(?<=%[0-9A-Fa-f]{2}))"
_ENDS = r"(?![0-9A-Za-z])"


class Mention:
    """A text as it is, as in a URL, or escaped as JSON does, up to three times over."""

    def __init__(self, text: str) -> None:
        spellings = {text, *(unicodedata.normalize(form, text) for form in ("NFC", "NFD"))}
        in_urls = {quote(each, safe="", errors="replace") for each in spellings}
        for _ in range(3):
            spellings |= {json.dumps(each, ensure_ascii=only)[1:-1] for each in spellings for only in (True, False)}
        spellings |= in_urls
        self._lowered = {each.lower() for each in spellings}
        any_spelling = "|".join(map(re.escape, spellings))
        self._exact = re.compile(f"{_STARTS * text[0].isdigit()}(?:{any_spelling}){_ENDS * text[-1].isdigit()}")

    def is_in(self, held: str) -> bool:
        """A number must end where the text does: `cust_47` is not in `cust_471`, nor `4711` in a hash."""
        return self._exact.search(held) is not None

    def is_nearly_in(self, held: str) -> bool:
        """In any letter case, and as part of anything."""
        held = held.lower()
        return any(each in held for each in self._lowered)
