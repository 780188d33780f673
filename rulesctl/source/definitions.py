"""Value and Memory documents, as the model's."""

from typing import Any

from rulesctl.language.expressions import STEP_NAMES, Always, Expression, FieldValues, Name, Select
from rulesctl.language.values import write_constant
from rulesctl.model.definitions import Memory, Value
from rulesctl.source.document import Document, whole
from rulesctl.source.expressions import ExpressionReader, listed, report_output_of_message


def read_value(document: Document) -> Value:
    return Value(document.data["id"], write_constant(_with_whole_numbers(document.data["value"])), *_labels(document))


def read_memory(document: Document) -> Memory:
    data, reader = document.data, ExpressionReader(document)
    each: Expression | None = None
    if isinstance(given := data.get("each"), dict):
        each = document.placed(FieldValues(given["field"], given.get("as")), "each")
    elif given is not None:
        each = reader.expression(given, ("each",))
    names, item = ((*STEP_NAMES, "item"), Name("item")) if each else (STEP_NAMES, None)
    key, value = (reader.expression(data[name], (name,), names) if name in data else item for name in ("key", "value"))
    only_if = reader.condition(data["onlyIf"], ("onlyIf",)) if "onlyIf" in data else Always()
    keep = data.get("keep", "latest")
    speaker = data.get("speaker")
    value = value or (Select(Name("input"), "text") if speaker else Name("output"))
    memory = Memory(
        data["id"], listed(data.get("tools", [])), only_if, each, key, value, keep, *_labels(document), speaker
    )
    if speaker:
        report_output_of_message(document, memory.expressions)
    return memory


def _labels(document: Document) -> tuple[tuple[str, ...], str, str]:
    return document.scope, document.data.get("name", ""), document.data.get("description", "")


def _with_whole_numbers(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _with_whole_numbers(item) for key, item in value.items()}
    return list(map(_with_whole_numbers, value)) if isinstance(value, list) else whole(value)
