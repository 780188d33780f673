"""Sending Pydantic models to a server, with the aliases and hidden fields that JSON can't express."""

from typing import Any

from rulesctl.engine.payloads import admit
from rulesctl.engine.records import describe_records, mark_record, records_in, with_originals


def as_sent(payloads: dict[str, Any]) -> dict[str, Any]:
    """The payloads as JSON values and, only if they hold such models, the key `models` that describes them."""
    sent = {name: admit(value) for name, value in payloads.items()}
    models = describe_records({name: value for name, value in sent.items() if value is not payloads[name]})
    return sent | ({"models": models} if models else {})


def as_filtered_here(filtered: Any, original: Any) -> Any:
    """An input that the server filtered, as a local job would give it back."""
    if (sent := admit(original)) is original:
        return filtered
    payloads = {"input": filtered}
    for place, each in records_in({"input": sent}):
        mark_record(payloads, place, each.layout, each.originals)
    return with_originals(payloads["input"])
