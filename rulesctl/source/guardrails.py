"""A UiPath custom guardrail, as a model rule."""

from functools import cache, lru_cache
from typing import Any

from rulesctl.language.expressions import AllOf, Always, Condition, Leaf
from rulesctl.language.paths import KNOWN, RESULT, parse_path, spell, under, with_rows
from rulesctl.model.rules import PHASES, Edit, Phase, Rule, Severity
from rulesctl.source.document import Document, whole
from rulesctl.source.schemas import schema

_SEVERITIES: dict[str, Severity] = {"log": "warning", "escalate": "approvalRequired", "block": "mustPass"}
_PHASE_OF: dict[str, Phase] = {"input": "before", "output": "after"}
_ANY_CASE = {"$guardrailType", "$ruleType", "$selectorType", "$actionType"}
_ANY_CASE |= {"source", "applyTo", "operator", "severityLevel", "scopes"}


def with_usual_case(node: Any, key: str = "") -> Any:
    """The guardrail with its fixed words spelt as the schema has them. UiPath reads those in any letter case."""
    if isinstance(node, dict) and key not in ("app", "recipient"):
        return {name: with_usual_case(value, name) for name, value in node.items()}
    if isinstance(node, list):
        return [with_usual_case(item, key) for item in node]
    return _fixed_words().get(node.lower(), node) if key in _ANY_CASE and isinstance(node, str) else node


@cache
def _fixed_words() -> dict[str, str]:
    def words(node: Any) -> list[Any]:
        if isinstance(node, dict):
            return [*node.get("enum", ()), node.get("const"), *words(list(node.values()))]
        return [word for item in node for word in words(item)] if isinstance(node, list) else []

    return {word.lower(): word for word in words(schema("Guardrail")) if isinstance(word, str)}


def read_guardrail(document: Document) -> Rule:
    data = document.data
    action = data["action"]
    edits = tuple(Edit(_path(field), title=field.get("title") or "") for field in action.get("fields", ()))
    phases, needs_output = _phases(document)
    everything = KNOWN if edits or needs_output else "payload"
    parts = [part for at, rule in enumerate(data["rules"]) for part in _conditions(document, at, rule, everything)]
    return Rule(
        id=data["id"],
        name=data["name"],
        phases=phases,
        condition=parts[0] if len(parts) == 1 else AllOf(tuple(parts)),
        severity=_SEVERITIES.get(action["$actionType"]),
        edits=edits,
        scope=document.scope,
        status=data.get("status", "active"),
        for_evals=data.get("enabledForEvals", True),
        tool=data["selector"]["matchNames"][0],
        message=action.get("reason") or action.get("message") or "",
        description=data.get("description") or "",
        log_level=action.get("severityLevel", "Warning"),
        escalation={key: action[key] for key in ("app", "recipient") if action.get(key) is not None} or None,
    )


def _path(field: dict[str, Any]) -> str:
    return _path_in(field["source"], field["path"])


@lru_cache(maxsize=4096)
def _path_in(source: str, written: str) -> str:
    text = under(source, written)
    if (rows := with_rows(text)) != text:
        return rows
    if source == "output" and (path := parse_path(text)).keys[:1] == ("output",):
        if text.startswith("output.output"):
            return RESULT + text.removeprefix("output.output")
        return spell(RESULT, path.keys[1:]) + (".**" if path.deep else "")
    return text


def _conditions(document: Document, at: int, rule: dict[str, Any], everything: str) -> list[Condition]:
    if rule["$ruleType"] == "always":
        return [Always()]
    values = () if rule["operator"] in ("isEmpty", "isNotEmpty") else (whole(rule["value"]),)
    fields = [(_path(field), field.get("title") or "") for field in rule["fieldSelector"].get("fields") or ()]
    return [
        document.placed(
            Leaf(path, rule["$ruleType"], rule["operator"], values, rule.get("quantifier", "any"), title=title),
            "rules",
            at,
        )
        for path, title in fields or [(everything, "")]
    ]


def _phases(document: Document) -> tuple[tuple[Phase, ...], bool]:
    """When the guardrail is checked, and whether its condition is about the output."""
    rules, removed = document.data["rules"], document.data["action"].get("fields", ())
    always, sources, selects_all = {}, set(), False
    for at, rule in enumerate(rules):
        if rule["$ruleType"] == "always":
            always[rule["applyTo"]] = at
        elif rule["fieldSelector"]["$selectorType"] == "all":
            selects_all = True
        else:
            sources.update([field["source"] for field in rule["fieldSelector"]["fields"]])
    needs_output = "output" in sources or "output" in always
    if needs_output and "input" in always:
        message = "`always` on `input` confines this guardrail to before the call, but it also needs the output."
        document.report("phase", message, "Remove the `always` rule.", "rules", always["input"], "applyTo")
    for at, field in enumerate(removed):
        if field["source"] == "input" and needs_output:
            message = "This filter removes input on a condition about output, when the tool has already had the input."
            document.report(
                "phase", message, "Base the condition on the input, or remove output.", "action", "fields", at
            )
        elif field["source"] == "output" and "input" in always:
            message = "This filter removes output, but `always` on `input` confines it to before the call."
            document.report("phase", message, "Write `applyTo: output` or `inputAndOutput`.", "action", "fields", at)
    if removed:
        return tuple(
            phase for phase in PHASES if any(_PHASE_OF[each["source"]] == phase for each in removed)
        ), needs_output
    if needs_output:
        return ("after",), True
    return PHASES if "input" not in always and (selects_all or "inputAndOutput" in always) else ("before",), False
