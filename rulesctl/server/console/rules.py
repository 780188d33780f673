"""The rules in force."""

from collections import Counter
from typing import Annotated, Any, Literal

from fastapi import Form, Request, Response

from rulesctl.model.definitions import is_visible
from rulesctl.model.rules import Rule, Scope
from rulesctl.model.settings import SITUATIONS
from rulesctl.model.wording import describe_definition, describe_rule
from rulesctl.runtime.jobs.following import release_of
from rulesctl.server.console.box import Box, tried
from rulesctl.server.console.rendering import page
from rulesctl.server.console.routing import paged, router
from rulesctl.server.records import Records
from rulesctl.server.site import Reader

routes = router()
_PAGE = 50
Text = Annotated[str, Form()]
ChosenPhase = Annotated[Literal["before", "after"], Form()]


def _rules_page(request: Request, records: Records, scope: Scope, search: str, number: int, box: Box) -> Response:
    rules, words = records.rules(), search.casefold().split()
    applying = [rule for rule in rules if rule.applies_in(scope)]
    definitions = [each for each in records.definitions() if is_visible(each, scope)]

    def is_found(*texts: str) -> bool:
        text = " ".join(texts).casefold()
        return all(word in text for word in words)

    if words:
        controls = records.rulebook.policy.defaults
        applying = [rule for rule in applying if is_found(rule.id, rule.name, describe_rule(rule, controls))]
        definitions = [each for each in definitions if is_found(each.id, each.name, describe_definition(each))]
    applying.sort(key=lambda rule: (-len(rule.scope), rule.status != "active", rule.name.casefold()))
    own = Counter(rule.scope for rule in rules)
    counts = {each: sum(own[each[:length]] for length in range(len(each) + 1)) for each in records.scopes()}
    values: dict[str, Any] = {"scope": scope, "scopes": counts}
    values |= {"shown": paged(applying, number, _PAGE), "search": search, "situations": SITUATIONS, "box": box}
    statement = release_of(records.bundle).statement
    return page(request, "rules", rulebook=records.rulebook, statement=statement, definitions=definitions, **values)


@routes.get("/rules")
def list_rules(
    request: Request,
    records: Reader,
    mission: str | None = None,
    job: str = "",
    workspace: bool = False,
    search: str = "",
    number: int = 1,
) -> Response:
    """The Rules page. Someone who sees only one mission starts there, unless they ask for the workspace."""
    missions = records.missions()
    scope = records.scope(missions[0] if mission is None and not workspace and len(missions) == 1 else mission, job)
    return _rules_page(request, records, scope, search, number, Box(scope))


@routes.post("/rules")
def try_rules(
    request: Request, records: Reader, phase: ChosenPhase, step: Text = "", mission: str = "", job: str = ""
) -> Response:
    scope = records.scope(mission, job)
    return _rules_page(request, records, scope, "", 1, tried(records, scope, phase, step))


def _rule_page(request: Request, records: Records, rule: Rule, box: Box) -> Response:
    return page(request, "rule", rule=rule, rulebook=records.rulebook, box=box, scopes=_scopes_for(records, rule))


def _scopes_for(records: Records, rule: Rule) -> list[Scope]:
    """The scopes in which a job could have the rule."""
    scopes = [scope for scope in records.scopes() if rule.applies_in(scope)]
    return [scope for scope in scopes if scope or not records.rulebook.needs_mission] or scopes


@routes.get("/definition")
def show_definition(request: Request, records: Reader, id: str) -> Response:
    definition, rulebook = records.definition(id), records.rulebook
    users = [rule for rule in records.rules() if definition in rulebook.definitions_behind(rule)]
    return page(request, "definition", definition=definition, rulebook=rulebook, users=users)


@routes.get("/rule")
def show_rule(request: Request, records: Reader, id: str) -> Response:
    rule = records.rule(id)
    return _rule_page(request, records, rule, Box(_scopes_for(records, rule)[0], phase=rule.phases[0]))


@routes.post("/rule")
def try_one_rule(
    request: Request, records: Reader, id: str, phase: ChosenPhase, step: Text = "", scope: Text = ""
) -> Response:
    rule = records.rule(id)
    scopes = _scopes_for(records, rule)
    chosen = next((each for each in scopes if "/".join(each) == scope), scopes[0])
    return _rule_page(request, records, rule, tried(records, chosen, phase, step, rule))
