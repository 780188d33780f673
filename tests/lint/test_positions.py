"""A place inside an expression, as a line and column of the file."""

import json
import re

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from rulesctl.source.reader import ParsedFile

PIECES = st.lists(st.sampled_from([*"ab '\"\\\n\t#:é😀", "  ", "word "]), max_size=25).map("".join)


def shown_at(name, source, offset=None):
    """The file from the place of `Z` in the value of `k`, or from an offset, to the end of that line."""
    reading = ParsedFile(name, source.encode(), with_places=True)
    offset = reading.documents[0]["k"].index("Z") if offset is None else offset
    line, column = reading.position_in(reading.place((0, "k")), offset)
    return re.split(r"\r\n?|\n", source)[line - 1][column - 1 :]


@settings(max_examples=300, derandomize=True, deadline=None)
@given(PIECES, PIECES, st.sampled_from([None, *"'\"|>"]), st.booleans(), st.sampled_from(["\n", "\r\n"]))
def test_every_style_of_text(before, after, style, raw, line_break):
    data = {"a": before + "\u2028" * (style == '"'), "k": f"{before}Z{after}"}
    written = yaml.dump(data, default_style=style, allow_unicode=raw, width=12, line_break=line_break)
    assert shown_at("a.yaml", written)[0] == "Z"
    assert shown_at("a.json", json.dumps(data, ensure_ascii=not raw))[0] == "Z"


@pytest.mark.parametrize(
    ("source", "offset", "shown"),
    [
        ("k: &name !!str a + Z", None, "Z"),
        ("k: >- # a comment\n  a +\n    Z\n", None, "Z"),
        ('k: "a\\x20\\u0041\\\n  \\ Z"', None, 'Z"'),
        ("a: &name a + Z\nk: *name", None, "*name"),
        ("{k: 'a + ', b: 1}", 4, " ', b: 1}"),
    ],
)
def test_odd_places(source, offset, shown):
    assert shown_at("a.yaml", source, offset) == shown
