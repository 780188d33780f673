"""Whether a filter bears on a field, without a step to try it on."""

from typing import Any

from rulesctl.engine.filters.edits import apply_edits
from rulesctl.language.paths import parse_path
from rulesctl.model.rules import Edit


def may_change(edit: Edit, field: str) -> bool:
    """Whether the edit reaches the field, or something that holds it."""
    path, side = parse_path(field), parse_path(edit.field).side
    if not (side == path.side or (side == "payload" and path.side != "context")):
        return False
    payload: Any = 1
    for key in reversed(path.keys):
        payload = {str(key): payload}
    return apply_edits(payload, [Edit(edit.field)]) is not payload
