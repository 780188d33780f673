"""What an author meant by a word that is not ours: a slip of the finger, or a habit from another tool."""

import re
from collections.abc import Collection

from rulesctl.language.suggestions import nearest

_ALSO_CALLED = {
    "equals": "eq == = is in oneof equal",
    "doesNotEqual": "ne neq != isnot notin noneof notequal notequals",
    "greaterThan": "gt > above over",
    "greaterThanOrEqual": "gte ge >= atleast",
    "lessThan": "lt < below under",
    "lessThanOrEqual": "lte le <= atmost",
    "contains": "includes",
    "startsWith": "prefix beginswith",
    "endsWith": "suffix",
    "matchesRegex": "regex regexp pattern matches",
    "isNotEmpty": "exists present",
    "all": "and allof",
    "any": "or anyof",
    "every": "all",
    "field": "path",
    "path": "field",
    "pattern": "regex",
    "with": "replacement replace",
    "reason": "message",
    "message": "reason",
    "question": "prompt",
    "check": "condition",
    "inputSchema": "parameters",
    "word": "string text",
    "number": "integer int float",
    "host": "url domain",
    "before": "pre input",
    "after": "post output",
    "inactive": "disabled off",
    "mustPass": "block deny error",
    "approvalRequired": "escalate ask",
    "warning": "warn log",
    "block": "deny reject stop",
    "stop": "block deny",
    "continue": "allow pass",
}
_NEGATIVE = re.compile(r"^(doesn|not.|isnot|!)", re.IGNORECASE).match


def meant(word: str, choices: Collection[str]) -> str | None:
    """The choice that the author probably meant. It is never one that says the opposite, however alike it is spelt."""
    plain = re.sub(r"[-_ ]", "", word[:100]).lower()
    if known := next((each for each in choices if plain in _ALSO_CALLED.get(each, "").split()), None):
        return known
    negative = bool(_NEGATIVE(plain))
    return nearest(word[:100], [each for each in choices if bool(_NEGATIVE(each)) == negative])
