"""Whether the rules keep a guarantee: in each scope, for each tool, for every call.

The engine checks every rule that can hold a step up on the input that the tool will get, whatever filters did to it.
So it is enough to show that no step has an `if` that is not false, and each of those rules false.
"""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import chain
from typing import NamedTuple

from rulesctl.analysis.queries import Demand, Draft, at_checkpoint, is_impossible
from rulesctl.analysis.reach import tool_names
from rulesctl.guarantees.attempts import attempts
from rulesctl.guarantees.filtering import input_edits, ruled_out
from rulesctl.guarantees.proofs import Breach, Proof
from rulesctl.guarantees.tool_classes import TooManyNames, representatives
from rulesctl.guarantees.trials import BreachSearch, JobClass, holds_up
from rulesctl.language.constants import constant_of
from rulesctl.language.expressions import Always, Call, Condition, Name, Total, find, walk
from rulesctl.language.reads import fields_of
from rulesctl.model.guarantees import Guarantee
from rulesctl.model.rulebook import Rulebook, scope_name
from rulesctl.model.rules import Rule, Scope
from rulesctl.model.tool_names import covers, is_glob
from rulesctl.model.wording import first_few

_FIRST_RULES = 8  # a proof starts from so many, and each round may add as many as it has
_ROUNDS = 8  # before it takes them all
_MOST_UNSETTLED = 6  # names that are tried after a proof for one has failed, or could not be carried over to others
_ODD_NAMES = Rule("", "", (), except_tools=("[A-Za-z]*",))  # these may be JSON text, which `==` looks into


class _Reach(NamedTuple):
    """The tools that one proof holds for: each selector must cover a tool, or not, as its flag says."""

    selectors: tuple[tuple[Rule, bool], ...]
    only: str | None = None  # the one name, if the proof rests on what `tool` is

    def holds_for(self, tool: str) -> bool:
        return self.only in (None, tool) and all(covers(rule, tool) is taken for rule, taken in self.selectors)


class Prover:
    def __init__(self, rulebook: Rulebook) -> None:
        self._rulebook, self._linker = rulebook, rulebook.linker()
        rules = list(map(self._linker.link, rulebook.rules))
        controls = rulebook.policy.permitted_controls("mustPassViolation", "approvalRequiredViolation")
        self._jobs = cache(lambda scope, evals: JobClass(rules, scope, evals, controls))
        self._is_impossible = cache(lambda demands, tool: is_impossible(demands, tool and Draft(tool, "before", {})))

    def prove(self, guarantee: Guarantee) -> Proof:
        claim, obstacle = self._linker.link(guarantee.as_rule()), ""
        for jobs in self._jobs_under(guarantee.scope):
            found = self._in_jobs(guarantee, claim, jobs)
            if isinstance(found, Breach):
                return Proof(guarantee, "broken", found._replace(uncounted=tuple(jobs.uncounted(found))))
            obstacle = obstacle or found
        return Proof(guarantee, "undecided" if obstacle else "proved", obstacle=obstacle)

    def _jobs_under(self, top: Scope) -> Iterator[JobClass]:
        """The classes of jobs to prove the guarantee for.

        A narrower scope with no input filter is skipped: it only adds rules.
        """
        rulebook = self._rulebook
        scopes = [*([] if rulebook.needs_mission else [()]), *rulebook.scopes]
        scopes = [scope for scope in scopes if scope[: len(top)] == top] or [top]
        filtering = {rule.scope for rule in rulebook.rules if input_edits(rule)}
        widest = min(map(len, scopes))
        for evals in (False, True) if any(not rule.for_evals for rule in rulebook.rules) else (False,):
            for scope in scopes:
                if len(scope) == widest or scope in filtering:
                    yield self._jobs(scope, evals)

    def _in_jobs(self, guarantee: Guarantee, claim: Rule, jobs: JobClass) -> Breach | str:
        """A call that breaks the guarantee in these jobs, or else what stood in the way of a proof.

        Empty text means proved.
        """
        settled: list[_Reach] = []
        obstacle, in_vain = "", set[tuple[str, ...]]()
        while sum(each.only is not None for each in settled) <= _MOST_UNSETTLED:
            try:
                tool = _unsettled_tool(claim, settled)
            except TooManyNames:
                return obstacle or "the tool globs of the rules overlap in too many ways"
            if tool is None:
                return obstacle
            covering = [rule for rule in jobs.rules if covers(rule, tool)]
            ids = tuple(rule.id for rule in covering)
            # The guarantee has failed by then, and the same rules would leave another name undecided too.
            found = obstacle if ids in in_vain else self._for_tool(guarantee, claim, jobs, tool, covering)
            if isinstance(found, Breach):
                return found
            if isinstance(found, str):
                obstacle = obstacle or found
                in_vain.add(ids)
            settled.append(_Reach((), tool) if isinstance(found, str) else found)
        return obstacle or "it was proved for some tools, but what the rules do depends on `tool`, which has no end"

    def _for_tool(
        self, guarantee: Guarantee, claim: Rule, jobs: JobClass, tool: str, covering: list[Rule]
    ) -> Breach | _Reach | str:
        """A breach, a proof's reach or an obstacle, for one tool.

        The proof starts from a few rules. Each call that would get past those is tried, and shows which rules to add.
        """
        condition, trial = at_checkpoint(claim.condition, "before"), BreachSearch(claim, guarantee.at_least, jobs)
        guards = {rule.id: rule for rule in covering if holds_up(rule, guarantee.at_least, jobs.controls)}
        filters = [rule for rule in covering if input_edits(rule)]
        removed = list(ruled_out(condition, filters))
        unfiltered = [Demand(at_checkpoint(rule.condition, "before"), False, True) for rule in filters]
        unfiltered = [each for each in unfiltered if each.condition != Always()]
        fields = set(fields_of(condition))
        chosen = [rule for rule in guards.values() if fields.issuperset(fields_of(rule.condition))][:_FIRST_RULES]
        for rounds_left in reversed(range(_ROUNDS + 1)):
            false = [*removed, *(at_checkpoint(rule.condition, "before") for rule in chosen)]
            passes = [Demand(each, False, True) for each in false]
            demands = (Demand(condition, True, False), *passes)
            reads_tool = any(Name("tool") in walk(each) for each in (condition, *false))
            for name in (None, tool) if reads_tool else (tool,):
                if self._is_impossible(demands, name):
                    relied_on = [*chosen, *(rule for rule in jobs.rules if removed and input_edits(rule))]
                    return _reach(relied_on, [condition, *false], tool, reads_tool and bool(name))
            memories = tuple({each.id: each for rule in (claim, *chosen) for each in rule.memories}.values())
            start = Draft(tool, "before", {}, memories=memories)
            for goal in ([*passes, *unfiltered], passes) if unfiltered else (passes,):
                if breach := next(filter(None, attempts(trial, condition, goal, start)), None):
                    return breach
            taken = {rule.id for rule in chosen}
            if len(taken) == len(guards):
                break
            more = [guards[name] for name in trial.held_by if name in guards and name not in taken]
            more = more[: max(len(chosen), _FIRST_RULES)]
            chosen = chosen + more if more and rounds_left > 1 else list(guards.values())
        return _obstacle(tool, jobs, list(guards), list(trial.held_by))


def _selector(tool: str | None, tools: tuple[str, ...], except_tools: tuple[str, ...] = ()) -> Rule:
    return Rule("", "", (), tool=tool, tools=tools, except_tools=except_tools)


def _reach(rules: Sequence[Rule], conditions: Sequence[Condition], tool: str, by_name: bool) -> _Reach:
    """The tools that a proof carries over to.

    It rests on each rule's tools, and on each total's, which decide if a call counts.
    """
    selectors = [_selector(rule.tool, rule.tools, rule.except_tools) for rule in rules]
    selectors += [_selector(None, total.tools) for each in conditions for total in find(each, Total)]
    only = tool if by_name else None
    if by_name and not covers(_ODD_NAMES, tool) and (names := _compared_names(conditions)) is not None:
        only, selectors = None, [*selectors, _ODD_NAMES, *(_selector(None, (), (name,)) for name in names)]
    return _Reach(tuple((each, covers(each, tool)) for each in dict.fromkeys(selectors)), only)


def _compared_names(conditions: Sequence[Condition]) -> list[str] | None:
    """The names that `tool` is compared with, if nothing else is done with it."""
    nodes = [node for each in conditions for node in walk(each)]
    calls = [node for node in nodes if isinstance(node, Call) and node.function in ("==", "!=", "in")]
    given = [constant_of(call.arguments[1]) for call in calls if call.arguments[0] == Name("tool")]
    names = [name for each in given for name in (each if isinstance(each, list) else [each])]
    is_plain = all(isinstance(name, str) and name[:1].isalpha() and not is_glob(name) for name in names)
    return names if is_plain and len(given) == nodes.count(Name("tool")) else None


def _unsettled_tool(claim: Rule, settled: Sequence[_Reach]) -> str | None:
    """A tool of the guarantee that no proof is for yet. Plain names come first, since they read best."""
    selectors = {rule for each in settled for rule, _ in each.selectors}
    selectors |= {_selector(each.only, ()) for each in settled if each.only}
    names = chain(tool_names(claim.tools) or ["any_tool"], representatives(claim, selectors))
    return next((name for name in names if covers(claim, name) and not any(s.holds_for(name) for s in settled)), None)


def _obstacle(tool: str, jobs: JobClass, guards: list[str], held_by: list[str]) -> str:
    where = f"`{tool}` in {scope_name(jobs.scope)}"
    if held_by:
        return f"each call of {where} that was tried, or a call before it, was held up by {_listed(held_by)}"
    if guards:
        return f"no call of {where} was found that gets past {_listed(guards)}, and no proof that there is none"
    return f"no rule holds up {where}, but no call was found for which `if` holds once the filters have run"


def _listed(names: list[str]) -> str:
    return first_few([f"`{name}`" for name in names], 5)
