"""Everything that a set of rules needs a job to remember."""

from collections.abc import Collection, Sequence
from functools import lru_cache
from typing import NamedTuple

from msgspec.structs import replace

from rulesctl.engine.evaluate import compile_condition
from rulesctl.engine.facts import conversation
from rulesctl.engine.facts.kept import UNKNOWN, Pending, Watched, agreed
from rulesctl.engine.keeping.memories import Writer
from rulesctl.engine.memory import earlier, entries, totals
from rulesctl.engine.memory.same import subject
from rulesctl.engine.step import Facts, Step
from rulesctl.language.expressions import Earlier, Expression, Total
from rulesctl.language.markers import UNREADABLE
from rulesctl.language.paths import parse_path
from rulesctl.language.reads import conversation_parts, fields_of, look_backs, reads
from rulesctl.model.definitions import Memory
from rulesctl.model.messages import SPEAKER_OF, Speaker
from rulesctl.model.rules import Rule
from rulesctl.model.tool_names import matches_any


class KeptOfTool(NamedTuple):
    """What is kept of one tool's calls."""

    earlier: list[Earlier]
    totals: list[Total]
    memories: list[Writer]
    conversation: list[str]  # the parts that a message is added to


def _parts_read(rule: Rule) -> set[str]:
    expressions = (rule.condition, *(each for memory in rule.memories for each in memory.expressions))
    parts = {part for each in expressions for part in conversation_parts(each)}
    return parts | {conversation.LATEST} if rule.with_conversation else parts


def speakers_needed(rule: Rule) -> set[Speaker]:
    """The speakers whose messages the rule checks or reads, itself or through a Memory."""
    named = {speaker for speaker in (rule.speaker, *(memory.speaker for memory in rule.memories)) if speaker}
    return named | speakers_read(rule)


def speakers_read(rule: Rule) -> set[Speaker]:
    """The speakers whose earlier messages the rule reads in `conversation`, or shows to a judge."""
    return {speaker for part in _parts_read(rule) for speaker in conversation.SPEAKERS_IN[part]}


def _is_written_by(memory: Memory, tool: str) -> bool:
    return SPEAKER_OF.get(tool) == memory.speaker if memory.speaker else matches_any(tool, memory.tools)


class Keeper:
    def __init__(self, rules: Collection[Rule]) -> None:
        memories = {memory.id: memory for rule in rules for memory in rule.memories}.values()
        expressions = [each for memory in memories for each in memory.expressions]
        nodes = [node for each in (*(rule.condition for rule in rules), *expressions) for node in look_backs(each)]
        self._look_backs = list({subject(node): node for node in nodes}.values())
        self._writers: list[Writer] = []
        if memories:
            expressions += [rule.condition for rule in rules if rule.memories]
            read = [read for each in expressions for read in reads(each)]
            paths = [
                *(each.keys for each in read),
                *(parse_path(edit.field).keys for rule in rules for edit in rule.edits),
            ]
            names = frozenset(key for keys in paths for key in keys if type(key) is str)
            self._writers = [Writer(memory, read, names) for memory in memories]
        self._parts = sorted({part for rule in rules for part in _parts_read(rule)})
        self.is_idle = not (self._look_backs or self._writers or self._parts)
        self.of_tool = lru_cache(maxsize=4096)(self._of_tool)

    def _of_tool(self, tool: str) -> KeptOfTool:
        nodes = [node for node in self._look_backs if matches_any(tool, node.tools)]
        return KeptOfTool(
            [node for node in nodes if isinstance(node, Earlier)],
            [node for node in nodes if isinstance(node, Total)],
            [writer for writer in self._writers if _is_written_by(writer.memory, tool)],
            [part for part in self._parts if SPEAKER_OF.get(tool) in conversation.SPEAKERS_IN[part]],
        )

    def fields_before(self, tool: str) -> list[str]:
        """The paths by which a call is remembered when it is let through."""
        kept = self.of_tool(tool)
        keys = [each for writer in kept.memories for each in (writer.memory.each, writer.memory.key) if each]
        if tool in SPEAKER_OF:
            keys = [each for writer in kept.memories for each in writer.memory.expressions]
        return [field for node in (*kept.earlier, *kept.totals, *keys) for field in fields_of(node)]

    def read_after(self, tool: str) -> list[Expression]:
        """The expressions that are evaluated on a finished call of the tool in order to remember it."""
        kept = self.of_tool(tool)
        return [
            *(each for node in kept.earlier for each in (node, node.where) if each),
            *(node for node in kept.totals if node.phase == "after"),
            *(each for writer in kept.memories for each in writer.memory.expressions),
        ]

    def pending(self, step: Step) -> list[Pending]:
        """The facts that are unknown from the moment that this call is let through until it finishes."""
        if step.tool in SPEAKER_OF:
            return []
        kept, running = self.of_tool(step.tool), _without_output(step)
        return [
            *(
                fact
                for node in kept.earlier
                if _if_unfinished(node, running) is None
                for fact in earlier.pending_truths(node, step)
            ),
            *(
                fact
                for node in kept.totals
                if node.phase == "after" and not node.is_tallied
                for fact in totals.pending_sums(node, step)
            ),
            *(writer.layout.pending(key) for writer in kept.memories for key, _ in writer.unfinished(running)),
        ]

    def remember(self, step: Step, facts: Facts, *, failed: bool = False) -> list[totals.Share]:
        """Writes the facts of a call that was let through or has finished. Returns what the call added to totals."""
        kept, known = self.of_tool(step.tool), _without_output(step) if failed else step
        if step.phase == "after" or step.tool in SPEAKER_OF:  # a message is finished once it goes on
            # All is worked out before any is written, so that the order of Memories never matters.
            raised = failed and step.output is not UNREADABLE  # what could not be read may have held any key
            writes = [(each, each.unfinished(known) if raised else each.finished(known)) for each in kept.memories]
            for node in kept.earlier:
                earlier.remember_call(node, _if_unfinished(node, known) if failed else _fits(node, known), step, facts)
            for writer, written in writes:
                if written:
                    entries.write(writer.layout, written, facts, is_a_set=writer.is_a_set)
            if kept.conversation:
                conversation.keep(kept.conversation, step, facts)
        shares = []
        for total in kept.totals:
            if total.phase == step.phase:
                shares += totals.remember_share(total, known, facts)
            elif total.phase == "after" and total.is_tallied:
                shares += totals.remember_running(total, known, facts)
        return shares

    def finish(self, step: Step, facts: Facts, pending: Sequence[Pending], *, failed: bool) -> list[str]:
        """Remembers a finished call that was to write `pending`.

        Returns the facts on which it overtakes older running calls.
        """
        overtaken, watched = (
            {each.key: facts.get(each.key) for each in pending if each.keep == "overtaken"},
            Watched(facts),
        )
        self.remember(step, watched, failed=failed)
        for key, word in overtaken.items():
            if watched.written.get(key, word) != word:
                facts[key] = UNKNOWN  # it began first and ended last, so either value may be the newer
        return [key for key, keep in pending if keep == "latest" and key in watched.written]


def _without_output(step: Step) -> Step:
    """The call as it is known while it runs, or once it has raised."""
    as_run = step.as_run and _without_output(step.as_run)
    return replace(step, phase="after", output=UNREADABLE, memo={}, as_run=as_run)


def _fits(node: Earlier, step: Step) -> bool | None:
    """Whether the call fits `where`, both as it was asked for and as it ran."""
    if node.where is None:
        return True
    test = compile_condition(node.where)
    return agreed(test(each, None) for each in (step, step.as_run) if each)


def _if_unfinished(node: Earlier, running: Step) -> bool | None:
    """What to remember of a call that is running or has raised.

    It may or may not do its work, so only its input can rule it out.
    """
    return False if not node.latest and _fits(node, running) is False else None
