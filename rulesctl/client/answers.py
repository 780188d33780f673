"""Reading a server's answers. A newer server may say more, and what this version does not know is left out."""

from typing import Any

from rulesctl.client.models import as_filtered_here
from rulesctl.model.decisions import OUTCOMES, Decision, RuleResult
from rulesctl.model.errors import StoreError
from rulesctl.runtime.calls.checkpoints import OutputPath, Request


def read_decision(answer: dict[str, Any], request: Request | None) -> Decision:
    """The decision in a server's answer.

    A payload that no filter changed stays the caller's own object, as with a local job.
    """
    if answer["outcome"] not in OUTCOMES:
        raise StoreError("The server's answer has an outcome that this rulesctl does not know.\nUpgrade rulesctl.")
    input, output = (
        getattr(request, name) if request and name in answer["unchanged"] else answer[name]
        for name in ("input", "output")
    )
    if request and input is not request.input:
        input = as_filtered_here(input, request.input)
    return Decision(
        answer["outcome"],
        answer["fired"],
        input,
        output,
        list(map(_read_result, answer["results"])),
        answer["checkpoint"],
        answer["note"],
        request.repeated() if request and answer["outcome"] == "pause" else None,
        answer["failed"],
        answer["permit"],
    )


def _read_result(result: dict[str, Any]) -> RuleResult:
    known: dict[str, Any] = {name: result[name] for name in RuleResult.__struct_fields__ if name in result}
    known["paths"] = tuple(result.get("paths", ()))
    return RuleResult(**known)


def read_output_path(path: dict[str, Any]) -> OutputPath:
    return OutputPath._make(path[name] for name in OutputPath._fields)
