"""Where a character of a YAML or JSON text value stands in its file.

Folding and indentation change only white space, so the value's other characters are counted off against the file's.
"""

import re
from itertools import islice

_BLANKS = " \t\r\n"
_ESCAPED_BLANK = r"\\(?:[ \t\r\ntnr]|(?:x|u00|U000000)(?:20|0[9aAdD]))"
_ESCAPE = r"\\(?:u[dD][89abAB]..\\u....|x..|u....|U........|.)"
_CHARACTER = rf"(?P<visible>[^{_BLANKS}])"
# By style: what opens the value, and each of its characters.
_STYLES = {
    "": ("", _CHARACTER),
    "'": ("'", rf"(?P<visible>''|[^{_BLANKS}])"),
    '"': ('"', rf"{_ESCAPED_BLANK}|(?P<visible>{_ESCAPE}|[^{_BLANKS}])"),
    "|": (r"[^\r\n]*", _CHARACTER),
    ">": (r"[^\r\n]*", _CHARACTER),
}
_ANCHOR_AND_TAG = r"(?:[&!]\S*\s+(?:#[^\r\n]*\s+)*)*"


def index_in_source(source: str, start: int, style: str, value: str, offset: int) -> int:
    """The index of `value[offset]`, for a value written from `start`. Past its end, the index just after it."""
    opening, character = _STYLES[style]
    opened = re.compile(_ANCHOR_AND_TAG + opening).match(source, start)
    if opened is None:
        return start
    is_past = not value[offset:].strip(_BLANKS)
    before = sum(each not in _BLANKS for each in value[:offset])
    visible = (found for found in re.compile(character).finditer(source, opened.end()) if found["visible"])
    found = next(islice(visible, max(before - is_past, 0), None), opened)
    return found.end() if is_past else found.start()
