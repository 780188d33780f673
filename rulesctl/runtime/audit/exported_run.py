"""One run's events, gathered into a line for each call. `model.calls.TrailNotes` says what a line's `trail` holds."""

from collections import Counter, defaultdict
from typing import Any

from rulesctl.language.paths import parse_path
from rulesctl.model.messages import SPEAKER_OF
from rulesctl.model.rulebook import Rulebook
from rulesctl.model.rules import SIDE_OF
from rulesctl.model.settings import SITUATIONS
from rulesctl.model.tool_names import covers
from rulesctl.runtime.audit.spool import Spool
from rulesctl.runtime.events import CallAbandoned, Checked, Event
from rulesctl.runtime.store.jobs import StoredJob
from rulesctl.runtime.store.keys import input_key

Line = dict[str, Any]


class ExportedRun:
    def __init__(
        self, job: StoredJob, rulebook: Rulebook, lines: Spool, counts: Counter[str], *, is_whole: bool
    ) -> None:
        """The run appends to `lines`, and adds to the count of "filtered" calls in `counts`."""
        self._job, self._rulebook, self._lines, self._counts = job, rulebook, lines, counts
        self.is_whole = is_whole  # no step that bears on later ones has been left out so far
        self._open: dict[str, int] = {}  # by checkpoint, the lines of calls that are paused or running
        self._running: dict[str, dict[str, None]] = defaultdict(
            dict
        )  # the latter's checkpoints, by each hash of the call
        self._suspended: dict[tuple[str, str | None], int] = {}  # lines, by tool and step id
        self._steps: dict[str, tuple[tuple[str, ...], str | None]] = {}  # each open checkpoint's hashes and step id

    def leave_out(self, event: Event) -> str:
        """Notes a checkpoint that has no payload, and returns the reason why it has none."""
        policy = self._rulebook.policy
        if not policy.records_payloads_of(self._job.run):
            self.is_whole &= event.outcome == "stop"
            return "notSampled" if policy.record_payloads else "notRecorded"
        self.is_whole &= event.body_as(Checked).phase == "before"
        return "notChecked"

    def add(self, event: Event, checked: Checked, time: str, is_wanted: bool) -> None:
        """Adds a checkpoint that has a payload to its call's line."""
        payload = checked.payload or {}
        # As in a job, an output ends the call of the same step, or else the newest with that input.
        keys = tuple(input_key(checked.tool, payload["input"], id) for id in (checked.step_id or "", None))
        asked = checked.call or next((each for key in keys for each in reversed(self._running.get(key, {}))), None)
        if checked.phase == "after" and asked in self._open:
            index = self._close(asked)
            line = self._lines[index]
        else:
            line = self._new_line(checked, payload, time)
            index = self._lines.append(line)
        trail = line["trail"]
        trail[checked.phase] = event.outcome
        self._note_filters(trail, checked)
        if checked.phase == "after":
            self._add_output(line, checked, payload, time)
        elif event.outcome in ("continue", "pause"):
            self._open[event.id], self._steps[event.id] = index, (keys, checked.step_id)
            if event.outcome == "continue":
                self._start(event.id, line, time)
        elif not checked.results:  # no rule refused it
            trail["halted"] = True
        self._save(index, line, is_wanted)

    def follow_up(self, event: Event, time: str, is_wanted: bool) -> None:
        """Notes that a paused call was asked for again, or that one which was let through will give no output."""
        if event.checkpoint is None or (index := self._open.get(event.checkpoint)) is None:
            return
        line = self._lines[index]
        trail, is_running = line["trail"], "ran" not in line
        if event.kind == CallAbandoned.kind and is_running:
            self._abandon(event.checkpoint, line, event.body_as(CallAbandoned).state, time)
        elif event.outcome == "continue" and not is_running:
            trail["started"] = time
            self._start(event.checkpoint, line, time)
        self._save(index, line, is_wanted and event.kind == Checked.kind)

    def _new_line(self, checked: Checked, payload: dict[str, Any], time: str) -> Line:
        terms, defaults = self._job.terms, self._rulebook.policy.defaults
        step = {"tool": checked.tool, "input": payload["input"]}
        if speaker := SPEAKER_OF.get(checked.tool):
            step = {"speaker": speaker, "text": (payload["input"] or {}).get("text", "")}
        step |= {"context": payload["context"]} if "context" in payload else {}
        chosen = terms.controls.by_situation()
        controls = {name: each for name, each in chosen.items() if each != getattr(defaults, SITUATIONS[name])}
        trail = {key: value for key, value in (("controls", controls), ("evals", terms.evals)) if value}
        about = {"run": self._job.run, "mission": terms.names[0], "job": terms.names[1], "time": time}
        return about | step | {"ran": False, "trail": trail, "wanted": False}

    def _start(self, checkpoint: str, line: Line, time: str) -> None:
        del line["ran"]
        keys, step_id = self._steps[checkpoint]
        if "speaker" in line:
            self._close(checkpoint)
            return
        line["trail"]["unfinished"] = "running"
        for key in keys:
            self._running[key][checkpoint] = None
        if (index := self._suspended.pop((line["tool"], step_id), None)) is not None:
            suspended = self._lines[index]
            suspended["trail"] |= {"unfinished": "suspended", "ended": time}
            self._lines[index] = suspended

    def _abandon(self, checkpoint: str, line: Line, state: str, time: str) -> None:
        trail, (keys, step_id) = line["trail"], self._steps[checkpoint]
        if state == "withdrawn":  # its approval may be claimed again
            self._stop_running(checkpoint, keys)
            trail.setdefault("withdrawn", []).append([trail.pop("started", line["time"]), time])
            line["ran"] = False
            del trail["unfinished"]
            return
        index = self._close(checkpoint)
        if state == "lost":
            trail |= {"unfinished": "lost", "ended": time}
        elif step_id is not None:
            self._suspended[line["tool"], step_id] = index

    def _add_output(self, line: Line, checked: Checked, payload: dict[str, Any], time: str) -> None:
        trail = line["trail"]
        line.pop("ran", None)
        trail.pop("unfinished", None)
        line |= {"output": payload["output"], "outputTime": time} | ({"failed": True} if checked.failed else {})
        if payload.get("context") != line.get("context"):
            trail["outputContext"] = payload.get("context", {})
        if "before" not in trail and self.is_whole:
            trail["onlyAfter"] = True

    def _note_filters(self, trail: dict[str, Any], checked: Checked) -> None:
        """Notes the paths that filters changed.

        Where the checkpoint before is missing, it notes those that they may have changed.
        """
        changed = {each.rule: each.verdict for each in checked.results if not each.shadow}
        if "before" in trail and {"filtered", "withheld"}.isdisjoint(changed.values()):
            return
        side, paths = SIDE_OF[checked.phase], []
        for rule in self._rulebook.filters:
            if (verdict := changed.get(rule.id)) == "withheld":
                paths += [side, "context"]
            elif verdict == "filtered":
                paths += [_on_side(edit.field, side) for edit in rule.edits]
            is_in_force = rule.applies_in(self._job.terms.scope) and "before" in rule.phases
            if "before" not in trail and is_in_force and covers(rule, checked.tool):
                paths += [_on_side(edit.field, "input") for edit in rule.edits]
        if paths:
            trail["filtered"] = list(dict.fromkeys([*trail.get("filtered", ()), *paths]))

    def _close(self, checkpoint: str) -> int:
        self._stop_running(checkpoint, self._steps.pop(checkpoint)[0])
        return self._open.pop(checkpoint)

    def _stop_running(self, checkpoint: str, keys: tuple[str, ...]) -> None:
        for key in keys:
            self._running[key].pop(checkpoint, None)
            if not self._running[key]:
                del self._running[key]

    def _save(self, index: int, line: Line, is_wanted: bool) -> None:
        if not self.is_whole:
            line["trail"]["lacks"] = ["earlierSteps"]
        line["wanted"] |= is_wanted  # these two marks are the export's, which takes them off
        if line["wanted"] and "filtered" in line["trail"] and "counted" not in line:
            line["counted"] = True
            self._counts["filtered"] += 1
        self._lines[index] = line


def _on_side(field: str, side: str) -> str:
    return side + field.removeprefix("payload") if parse_path(field).root == "payload" else field
