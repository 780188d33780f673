"""The rules in force, and the test box."""

from collections import Counter
from typing import Annotated, Any, Literal, NamedTuple

from fastapi import Form, Request, Response

from rulesctl.model.definitions import is_visible
from rulesctl.model.errors import Error
from rulesctl.model.rules import Phase, Scope
from rulesctl.model.settings import SITUATIONS
from rulesctl.model.wording import describe_definition, describe_rule
from rulesctl.runtime.jobs.following import release_of
from rulesctl.runtime.trial import Trial, try_rule
from rulesctl.server import wire
from rulesctl.server.console.rendering import page
from rulesctl.server.console.routing import paged, router
from rulesctl.server.console.scope_trial import ScopeTrial, try_scope
from rulesctl.server.records import Records
from rulesctl.server.site import Reader

routes = router()
_PAGE = 50
Text = Annotated[str, Form()]
ChosenPhase = Annotated[Literal["before", "after"], Form()]


class Box(NamedTuple):
    step: str = ""
    phase: Phase = "before"
    result: Trial | ScopeTrial | None = None
    problem: str = ""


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
    values: dict[str, Any] = {"scope": scope, "scopes": records.scopes(), "own": Counter(rule.scope for rule in rules)}
    values |= {"shown": paged(applying, number, _PAGE), "search": search, "situations": SITUATIONS, "box": box}
    statement = release_of(records.bundle).statement
    return page(request, "rules", rulebook=records.rulebook, statement=statement, definitions=definitions, **values)


def _chosen_scope(records: Records, mission: str | None, job: str | None) -> Scope:
    """Someone with one mission starts there. The link to the workspace names an empty mission."""
    missions = records.missions()
    return records.scope(missions[0] if mission is None and len(missions) == 1 else mission, job)


@routes.get("/rules")
def list_rules(
    request: Request, records: Reader, mission: str | None = None, job: str = "", search: str = "", number: int = 1
) -> Response:
    return _rules_page(request, records, _chosen_scope(records, mission, job), search, number, Box())


@routes.post("/rules")
def try_rules(
    request: Request, records: Reader, phase: ChosenPhase, step: Text = "", mission: str = "", job: str = ""
) -> Response:
    scope = records.scope(mission, job)
    try:
        box = Box(step, phase, try_scope(records.bundle, scope, phase, wire.decode(step)))
    except Error as error:
        box = Box(step, phase, problem=str(error))
    return _rules_page(request, records, scope, "", 1, box)


def _rule_page(request: Request, records: Records, id: str, box: Box) -> Response:
    return page(request, "rule", rule=records.rule(id), rulebook=records.rulebook, box=box)


@routes.get("/definition")
def show_definition(request: Request, records: Reader, id: str) -> Response:
    definition, rulebook = records.definition(id), records.rulebook
    users = [rule for rule in records.rules() if definition in rulebook.definitions_behind(rule)]
    return page(request, "definition", definition=definition, rulebook=rulebook, users=users)


@routes.get("/rule")
def show_rule(request: Request, records: Reader, id: str) -> Response:
    return _rule_page(request, records, id, Box(phase=records.rule(id).phases[0]))


@routes.post("/rule")
def try_one_rule(request: Request, records: Reader, id: str, phase: ChosenPhase, step: Text = "") -> Response:
    rule = records.rule(id)
    try:
        box = Box(step, phase, try_rule(records.rulebook, rule.id, phase, wire.decode(step)))
    except Error as error:
        box = Box(step, phase, problem=str(error))
    return _rule_page(request, records, id, box)
