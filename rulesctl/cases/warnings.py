"""Signs that a case passes for the wrong reason: it never reaches the rule that it was written for."""

from collections.abc import Iterator
from functools import cache, cached_property
from typing import Any

from rulesctl.cases.results import Case, CaseRun
from rulesctl.engine.checker import Checker, decision_for
from rulesctl.engine.trace import lacks_time
from rulesctl.language.paths import parse_path
from rulesctl.language.reads import look_backs
from rulesctl.language.suggestions import nearest
from rulesctl.model.messages import SPEAKER_OF
from rulesctl.model.rulebook import scope_name
from rulesctl.model.rules import PHASES
from rulesctl.model.tool_names import matches_any, model_form
from rulesctl.source.workspace import Workspace


class CaseWarnings:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._meant_tool = cache(self._find_meant_tool)
        self._keys_read = cache(_keys_read)

    def about(self, case: Case, run: CaseRun) -> Iterator[str]:
        tool, phase = run.step.tool, run.step.phase
        if meant := self._meant_tool(tool):
            yield f"No rule names the tool `{tool}`; did you mean `{meant}`?"
        elif not run.rules and not any(matches_any(tool, each.except_tools) for each in run.checker.rules.values()):
            yield f"No rule of {scope_name(case.scope)} is checked {phase} `{tool}`, so nothing could have fired."
        for call in case.data.get("earlier", ()):
            if "tool" in call and (meant := self._meant_tool(call["tool"])):
                yield f"No rule names the earlier tool `{call['tool']}`; did you mean `{meant}`?"
        if phase == "after" and (before := decision_for(run.before, run.controls)).refuses:
            yield (
                f"A job would never get this output: before the call, the outcome is {before.outcome}."
                " To test that checkpoint, leave `output` out."
            )
        for result in filter(lacks_time, run.decision.results):
            yield f"`{result.rule}` fired because `now` is unknown, which in a job it never is. Give the case a `time`."
        if run.decision.outcome == "continue":
            yield from self._slips_in_keys(run)

    def _slips_in_keys(self, run: CaseRun) -> Iterator[str]:
        for side, read in self._keys_read(run.checker, run.step.tool).items():
            given: Any = getattr(run.step, side, None)
            if isinstance(given, dict) and (missing := read - given.keys()):
                for key in (key for key in given if key not in read):
                    if meant := _slip_for(key, missing):
                        yield f"No rule reads {side}.{key}; did you mean `{meant}`?"

    @cached_property
    def _tools(self) -> set[str]:
        """Every name and glob that the workspace knows."""
        names: set[str] = set()
        for rule in self._workspace.rulebook.rules:
            names.update(rule.tools, rule.except_tools, *(each.tools for each in look_backs(rule.condition)))
            names.update((rule.tool, model_form(rule.tool)) if rule.tool else ())
        names.update(*(memory.tools for memory in self._workspace.rulebook.memories))
        for document in self._workspace.documents:
            names.update(tool["name"] for tool in (document.data["tools"] if document.kind == "Tools" else ()))
        return names - {"*"}

    def _find_meant_tool(self, tool: str) -> str | None:
        known = tool in SPEAKER_OF or tool in self._tools or matches_any(tool, tuple(self._tools))
        return None if known else _slip_for(tool, self._tools)


def _slip_for(word: str, choices: set[str]) -> str | None:
    """The choice that the word is a misspelling of.

    It must be about as long, since get_user is no slip for get_user_orders.
    """
    letters = set(word.lower())
    alike = (each for each in choices if abs(len(each) - len(word)) <= 2 and len(set(each.lower()) ^ letters) <= 2)
    return nearest(word, sorted(alike))


def _keys_read(checker: Checker, tool: str) -> dict[str, set[str]]:
    """By side, the top-level keys that a tool's rules name."""
    read: dict[str, set[str]] = {}
    for rule in (rule for phase in PHASES for rule in checker.rules_for(tool, phase)):
        for path in map(parse_path, rule.named_fields()):
            if path.keys and isinstance(path.keys[0], str):
                read.setdefault(path.side, set()).add(path.keys[0])
    return read
