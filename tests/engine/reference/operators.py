"""What each operator says of one value."""

import re
import unicodedata

from tests.engine.reference.logic import either, opposite
from tests.engine.reference.values import BROKEN


def unveil(text):
    visible = [each for each in text if unicodedata.category(each) != "Cf" and each != "\ufe0f"]
    return unicodedata.normalize("NFKC", "".join(visible))


def clean(text):
    return unicodedata.normalize("NFKC", unveil(text).casefold()).casefold()


def matches(text, pattern):
    # In RE2, `$` is the very end, `\b` is ASCII, and `\z` is Python's `\Z`.
    search = re.compile(pattern.replace("$", r"\Z").replace(r"\z", r"\Z"), re.ASCII).search
    return bool(search(text)) if bool(search(text)) == bool(search(unveil(text))) else None


def contains(text, needle):
    return needle.casefold() in text.casefold() or (clean(needle) != "" and clean(needle) in clean(text))


def one_of(test):
    return lambda value, wanted: either(test(value, each) for each in wanted)


def none_of(test):
    return lambda value, wanted: opposite(one_of(test)(value, wanted))


OPERATORS = {
    "equals": one_of(lambda value, wanted: value == wanted),
    "doesNotEqual": none_of(lambda value, wanted: value == wanted),
    "contains": one_of(contains),
    "doesNotContain": none_of(contains),
    "startsWith": one_of(str.startswith),
    "doesNotStartWith": none_of(str.startswith),
    "endsWith": one_of(str.endswith),
    "doesNotEndWith": none_of(str.endswith),
    "matchesRegex": one_of(matches),
    "greaterThan": one_of(lambda value, wanted: value > wanted),
    "greaterThanOrEqual": one_of(lambda value, wanted: value >= wanted),
    "lessThan": one_of(lambda value, wanted: value < wanted),
    "lessThanOrEqual": one_of(lambda value, wanted: value <= wanted),
    "isEmpty": lambda is_empty, wanted: is_empty,
    "isNotEmpty": lambda is_empty, wanted: not is_empty,
}


def compare(name, value, wanted):
    return None if value is BROKEN else OPERATORS[name](value, wanted)
