"""`as: link`."""

import time

import pytest

from rulesctl.language.links import links
from rulesctl.language.markers import UNREADABLE

X = "https://x.example/"


@pytest.mark.parametrize(
    ("text", "found"),
    [
        *(
            (text, [X])
            for text in ("x.example", "HTTP://X.Example:80/", "See x.example.", "(x.example)!", "_x.example_")
        ),
        *(
            (text, [X])
            for text in ("**x.example**:", "请访问x.example了解", "x.example.They said", "https://x.example./")
        ),
        ("[a](x.example/a?b=1), <a href='//y.example/b'>c</a>", [X + "a?b=1", "https://y.example/b"]),
        ('<img src="https://x.example/?a=1&amp;b=2">', [X + "?a=1&b=2"]),
        ("[x.example/a](https://y.example)", [X + "a", "https://y.example/"]),
        ("<https://x.example/a|y.example>", [X + "a", "https://y.example/"]),
        ("x.example/a,https://y.example", [X + "a", "https://y.example/"]),
        ("(x.example/A_(b)).", [X + "A_(b)"]),
        ("x.example?secret=1 x.example#s", [X + "?secret=1", X + "#s"]),
        ("http://x.example).y.example", [X, "https://y.example/"]),
        ("ftp://x.example:21/a mailto:b@x.example.", ["ftp://x.example:21/a", "mailto:b@x.example"]),
        ("http://localhost:8000 10.0.0.1/a", ["https://localhost:8000/", "https://10.0.0.1/a"]),
        (r"one:\nwww.x.example", ["https://www.x.example/"]),
        ("x.sh/a www.x.zip", ["https://x.sh/a", "https://www.x.zip/"]),
        ("bob@x.example first.name@x.example a.be+c@x.example", []),
        ("report.pdf a.tar.gz src/setup.py my_file.py `run.sh` 3.14 1.2.3 e.g. os.path use https:// links", []),
    ],
)
def test_links_have_one_spelling(text, found):
    assert links(text) == found


@pytest.mark.parametrize(
    "text",
    [
        *("https://x.example@y.example", "https://x.example:1@y.example", r"https://x.example\.y.example"),
        *("https:x.example", "https:///x.example", "https://0x7f.1", "https://x%2eexample", "a@x.example/b"),
        *("x.example/a/../b", "x.example/%2e%2e/b", "x.example/a)secret", "[a](javascript:go())", "setup.py"),
        *("\u0445.example", "x\u200b.example", "x&#46;example", r"x\.example", "x\u3002example", "x\uff0eexample"),
        *("x.example/\U000e0041a", "\u4f8b.com", "\u0434\u043e\u043c.\u0440\u0444"),
    ],
)
def test_a_link_with_two_readings_is_unknown(text):
    assert UNREADABLE in links(text)


@pytest.mark.parametrize("piece", ["a", "a.", "a-", "a@", "a.co/)", "a.co/(", "http://a!", "a.co+", "&#", "a.co/."])
def test_hostile_text_takes_linear_time(piece):
    start = time.process_time()
    links(piece * (100_000 // len(piece)))
    assert time.process_time() - start < 2
