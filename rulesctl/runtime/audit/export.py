"""The trail's stored payloads, as recorded calls for `eval` and `diff --replay`."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from rulesctl.model.messages import SPEAKER_OF
from rulesctl.runtime.events import Checked, to_json
from rulesctl.runtime.store import Store
from rulesctl.runtime.store.jobs import job_of
from rulesctl.runtime.store.trail import Filter, read_events, runs_with_payloads


def recorded_calls(store: Store, wanted: Filter) -> Iterator[dict[str, Any]]:
    """Run by run, each call with its output if that was kept. Checkpoints that kept no payload are left out."""
    wanted = replace(wanted, kind="checkpoint")
    with store.read() as connection:
        runs = runs_with_payloads(connection, wanted)
    for run in runs:
        with store.read() as connection:
            mission, job = job_of(connection, run).terms.names
        calls: list[dict[str, Any]] = []
        unanswered: dict[str, list[dict[str, Any]]] = defaultdict(list)
        for event in read_events(store, replace(wanted, run=run)):
            checked = event.body_as(Checked)
            if payload := checked.payload:
                same = unanswered[to_json([checked.tool, checked.step_id, payload["input"]])]
                if checked.phase == "after" and same:
                    same.pop().update(output=payload["output"], outputTime=event.time)
                    continue
                about = {"run": run, "mission": mission, "job": job, "time": event.time}
                if speaker := SPEAKER_OF.get(checked.tool):
                    text = payload["input"].get("text", "")
                    context = {"context": payload["context"]} if "context" in payload else {}
                    calls.append({**about, "speaker": speaker, "text": text, **context})
                    continue
                calls.append({**about, "tool": checked.tool, **payload})
                if checked.phase == "before":
                    same.append(calls[-1])
        yield from calls
