"""The trail's stored payloads as recorded calls, for `eval` and `diff --replay`, and what those lack."""

from collections import Counter
from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any

from msgspec.structs import replace

from rulesctl.model.wording import count_of
from rulesctl.runtime.audit.exported_run import ExportedRun
from rulesctl.runtime.audit.spool import Spool
from rulesctl.runtime.events import CallAbandoned, Checked, Erased, Event
from rulesctl.runtime.store import Store
from rulesctl.runtime.store.event_filter import Filter
from rulesctl.runtime.store.jobs import find_job
from rulesctl.runtime.store.releases import stored_rulebook
from rulesctl.runtime.store.trail import read_events
from rulesctl.runtime.timestamps import timestamp

_MOST_SKEW = timedelta(minutes=1)
# By reason: what is counted, and what is said of that.
_LACKS = {
    "notRecorded": (
        "checkpoint",
        "Left out: {} of jobs that kept only paused steps. To keep more, set `recordPayloads` in policy.yaml "
        "to true, or to a share of jobs such as 0.05.",
    ),
    "notSampled": ("checkpoint", "Left out: {} of jobs outside the share that `recordPayloads` keeps."),
    "notChecked": ("checkpoint", "Left out: {} that no rule saw, as the job had ended or the step could not be read."),
    "erased": ("run", "Left out: {} that had been erased."),
    "filtered": ("call", "A filter changed values in {}. A replay names the rules that it can't judge without them."),
}


class Export:
    """An export of recorded calls.

    It reads the trail once, and `calls` then gives them in the order in which they were asked for.
    """

    def __init__(self, store: Store, wanted: Filter) -> None:
        self._store, self._wanted, self._lines = store, wanted, Spool()
        self._runs: dict[str, ExportedRun | None] = {}
        self._counts: Counter[str] = Counter()
        self._last_time = ""
        # What became of a call is told by events of other kinds and outcomes, so those are read too.
        for event in read_events(store, replace(wanted, kind=None, outcome=None, rule=None)):
            self._take(event)

    def _take(self, event: Event) -> None:
        if event.kind == Erased.kind:
            self._counts["erased"] += 1
        if event.kind not in (Checked.kind, CallAbandoned.kind, "start"):
            return
        if event.run not in self._runs:
            self._runs[event.run] = self._open(event)
        if (run := self._runs[event.run]) is None or event.kind == "start":
            return
        is_wanted = self._wanted.outcome in (None, event.outcome) and self._wanted.confirms(event)
        if event.checkpoint or event.kind == CallAbandoned.kind:
            run.follow_up(event, self._time(event), is_wanted)
        elif '"payload":' in event.body_json and (checked := event.body_as(Checked)).payload:
            run.add(event, checked, self._time(event), is_wanted)
        else:
            self._counts[run.leave_out(event)] += is_wanted

    def _open(self, first: Event) -> ExportedRun | None:
        """Starts the export of a run at its first event. None for a run that is being erased."""
        with self._store.read() as connection:
            if (job := find_job(connection, first.run)) is None:
                return None
            rulebook = stored_rulebook(connection, job.digest)
        is_whole = first.kind == "start" and not (self._wanted.outcome or self._wanted.rule)
        return ExportedRun(job, rulebook, self._lines, self._counts, is_whole=is_whole)

    def _time(self, event: Event) -> str:
        """The event's time, moved just past the one before if need be.

        Hosts' clocks differ a little, and a replay orders steps by it.
        """
        time = event.time
        if time <= self._last_time:
            last = datetime.fromisoformat(self._last_time)
            if last - datetime.fromisoformat(time) <= _MOST_SKEW:
                time = timestamp(last + timedelta(microseconds=1))
        self._last_time = time
        return time

    def lacks(self) -> list[dict[str, Any]]:
        """What is missing: each with its `reason`, a `count` and a `message` for people."""
        return [
            {"reason": reason, "count": count, "message": words.format(count_of(count, noun))}
            for reason, (noun, words) in _LACKS.items()
            if (count := self._counts[reason])
        ]

    def calls(self) -> Iterator[dict[str, Any]]:
        """The exported calls, each a line of a calls file. They can be read only once."""
        is_narrowed = replace(self._wanted, kind=None, until=None) != Filter()
        has_gaps = any(run is None or not run.is_whole for run in self._runs.values())
        for line in self._lines.drain():
            line.pop("counted", None)
            if line.pop("wanted"):
                if is_narrowed or has_gaps or self._counts["erased"]:
                    line["trail"].setdefault("lacks", []).append("otherJobs")
                yield line
