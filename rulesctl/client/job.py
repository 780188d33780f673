"""A job whose rules run on a server."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any
from urllib.parse import quote

from rulesctl.client.answers import read_decision, read_output_path
from rulesctl.client.models import as_filtered_here, as_sent
from rulesctl.client.transport import Transport, Unsendable
from rulesctl.language.markers import ABSENT
from rulesctl.model.decisions import Decision
from rulesctl.model.errors import NotFound, PayloadError
from rulesctl.model.messages import Speaker
from rulesctl.model.rules import Phase
from rulesctl.runtime.calls.checkpoints import OutputPath, Preview, Request
from rulesctl.runtime.calls.states import CallState
from rulesctl.runtime.jobs.base import BaseJob, as_context
from rulesctl.runtime.telemetry import measured


class RemoteJob(BaseJob):
    """A job on a server. Get one from a `Client`.

    It sends its context with every step, so that any server of the store can answer.
    """

    def __init__(
        self,
        transport: Transport,
        run_id: str,
        context: dict[str, Any],
        phases: list[str] | None,
        speakers: list[str] | None,
    ) -> None:
        self._transport, self.run_id, self._context = transport, run_id, context
        self._host = {"phases": phases, "speakers": speakers}
        self._path = job_path(run_id)
        self._output_paths: dict[str, list[OutputPath]] = {}
        self._plain_tools: set[str] = set()  # no rule of theirs pauses a call or filters its input

    def __repr__(self) -> str:
        return f"<RemoteJob {self.run_id}>"

    @property
    def state(self) -> str:
        return str(self._transport.ask("GET", self._path)["state"])

    @measured
    def check(self, request: Request) -> Decision:
        if request.speaker:
            message = {"speaker": request.speaker, "text": request.input["text"], "stepId": request.step_id}
            context = as_sent({"context": self._context | as_context(request.context)})
            return read_decision(self._post("message", message | context), request)
        if request.phase == "before":
            about: dict[str, Any] = {"keepsInput": bool(request.keeps_input)}
        else:
            about = {"failed": bool(request.failed), "permit": request.permit}
        try:
            step = self._step(request)
        except PayloadError:
            self._report_unreadable(request)
            raise
        try:
            return read_decision(self._post(request.phase, step | about), request)
        except Unsendable:
            self._report_unreadable(request)
            raise

    def message_once(self, speaker: Speaker, text: str, occurrence: int, message_id: str | None = None) -> Decision:
        request = Request.message(speaker, text)
        about = {"speaker": speaker, "text": text, "occurrence": occurrence, "messageId": message_id}
        return read_decision(self._post("message", about | as_sent({"context": self._context})), request)

    @cached_property
    def checks_replies(self) -> bool:
        return bool(self._transport.ask("GET", self._path)["checksReplies"])

    def hearing(self, speakers: Collection[str]) -> "RemoteJob":
        job = RemoteJob(self._transport, self.run_id, self._context, self._host["phases"], list(speakers))
        job.note_tools("-", {})  # so that the server refuses now, if it will
        return job

    def note_tools(self, server: str, tools: Mapping[str, Mapping[str, str]]) -> list[str]:
        return list(self._post("tools", {"server": server, "tools": tools})["refused"])

    def preview(self, request: Request) -> Preview:
        if request.tool in self._plain_tools:
            return Preview(request.input)
        answer = self._post("preview", self._step(request))
        if not answer["needed"]:
            self._plain_tools.add(request.tool)
        pause = answer["pause"] and read_decision(answer["pause"], None)
        input = as_filtered_here(answer["input"], request.input) if answer["filtered"] else request.input
        return Preview(input, pause, answer["ran"])

    def ask_ahead(self, request: Request) -> Decision | None:
        if request.tool in self._plain_tools:
            return None
        pause = self._post("ask-ahead", self._step(request))["decision"]
        return None if pause is None else read_decision(pause, request)

    def would_touch(self, request: Request) -> bool:
        return bool(self._post("would-touch", self._step(request))["touched"])

    def poll(self, decision: Decision) -> Decision | None:
        if decision.checkpoint_id is None:
            raise NotFound("This decision came from a dry run, so no checkpoint waits for a person.")
        pause = self._transport.ask("GET", f"{self._path}/checkpoints/{_segment(decision.checkpoint_id)}")
        if pause["open"] and pause["state"] == "paused":
            return None
        if isinstance(decision.pending, Request) and pause["state"] not in ("denied", "expired"):
            return self.check(decision.pending)
        return read_decision(self._post("wait", {"checkpoint": decision.checkpoint_id, "timeout": 0}), None)

    def abandon(self, state: CallState, permit: str | None, tool: str | None = None) -> None:
        self._post("abandon", {"permit": permit, "state": state.value, "tool": tool})

    def reject_unreadable(self, tool: str, phase: Phase, *, step_id: str | None = None) -> Decision:
        return read_decision(self._post("unreadable", {"tool": tool, "phase": phase, "stepId": step_id}), None)

    def output_paths(self, tool: str) -> list[OutputPath]:
        if tool not in self._output_paths:
            answer = self._transport.ask("GET", f"{self._path}/output-paths/{_segment(tool)}")
            self._output_paths[tool] = list(map(read_output_path, answer["paths"]))
        return self._output_paths[tool]

    def finish(self, *, failed: bool = False, leave_paused: bool = False) -> None:
        self._post("finish", {"failed": bool(failed), "leavePaused": bool(leave_paused)})

    def _post(self, verb: str, body: dict[str, Any]) -> Any:
        return self._transport.ask("POST", f"{self._path}/{verb}", body | self._host)

    def _step(self, request: Request) -> dict[str, Any]:
        """The step as a request's body. The caller's objects are read afresh each time, since they may have changed."""
        payloads = {"input": request.input, "output": request.output, "runsAs": request.runs_as}
        payloads["context"] = self._context | as_context(request.context)
        step = as_sent({name: value for name, value in payloads.items() if value is not ABSENT})
        return step | {"tool": request.tool, "stepId": request.step_id, "filledIn": request.filled_in}

    def _report_unreadable(self, request: Request) -> None:
        """Tells the server of a step that could not be sent to it, because later rules may depend on that step."""
        with suppress(PayloadError):
            self.reject_unreadable(request.tool, request.phase, step_id=request.step_id)


def _segment(name: str) -> str:
    return quote(str(name), safe="", errors="surrogatepass").replace(".", "%2E")  # or `..` would be a step upward


def job_path(run_id: str) -> str:
    return f"/jobs/{_segment(run_id)}"
