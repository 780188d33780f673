"""Each command-line agent's side of the real `rulesctl hook`, as `agents/` saw the programs play it.

The tools are those of an MCP server named `shop`.
"""

import json
import re

from rulesctl.hosts.hooks.agents.gemini import FILTERED
from tests.hosts import world
from tests.hosts.drivers import Refusing
from tests.support import cli


class Hook(Refusing):
    name = ""
    changes_errors = False  # whether a hook's reply can stand in for a tool's error
    halted = False

    def __init__(self, flags, open_job, folder):
        super().__init__(open_job, folder)
        self.flags, self.tools = flags, {tool.__name__: tool for tool in world.tools(ValueError)}

    @property
    def stopped(self):
        """Not every agent lets a hook end the turn, and those are told of the stop."""
        return self.halted or any("The job is stopped" in text for text in self.seen)

    def send(self, event):
        done = cli("hook", self.name, *self.flags, input=json.dumps(event))
        if done.exit_code == 2:
            return {"blocked": done.stderr}
        assert done.exit_code == 0
        reply = json.loads(done.stdout or "{}")
        return reply | reply.pop("hookSpecificOutput", {})

    def event(self, name, **fields):
        return self.send({"session_id": "run", "hook_event_name": name, **fields})

    def call(self, calls):
        return [self._use(*call) for call in calls]

    def _use(self, tool, arguments):
        said = self.before(tool, arguments)
        assert said.get("permissionDecision") != "ask"
        if reason := said.get("blocked") or said.get("permissionDecisionReason") or said.get("reason"):
            unwanted = re.findall(r"`(\w+)`", reason.partition("Repeat it without")[2])
            rest = {key: value for key, value in arguments.items() if key not in unwanted}
            return self._use(tool, rest) if unwanted else reason  # the model does as it is told
        arguments = said.get(self.new_input, arguments)
        try:
            result = self.tools[tool](**arguments)
        except ValueError as error:
            return self.after_error(tool, arguments, str(error))
        return self.after(tool, arguments, result if isinstance(result, str) else json.dumps(result))

    def prompt(self, text):
        """What the model gets of the user's message, if anything."""
        said = self.event("UserPromptSubmit", prompt=text)
        return None if "reason" in said else text

    def reply(self, text):
        """Why the agent is sent back, if it is."""
        return self.event("Stop", last_assistant_message=text, stop_hook_active=False).get("reason")


class ClaudeCode(Hook):
    name, new_input = "claude-code", "updatedInput"

    def about(self, name, tool, arguments, **more):
        return self.event(name, tool_name=f"mcp__shop__{tool}", tool_input=arguments, tool_use_id="1", **more)

    def before(self, tool, arguments):
        said = self.about("PreToolUse", tool, arguments)
        self.halted |= said.get("continue") is False
        return said

    def after(self, tool, arguments, text):
        blocks = [{"type": "text", "text": text}]
        said = self.about("PostToolUse", tool, arguments, tool_response=blocks)
        self.halted |= said.get("continue") is False
        return said.get("updatedToolOutput", blocks)[0]["text"]

    def after_error(self, tool, arguments, text):
        self.about("PostToolUseFailure", tool, arguments, error=text)  # its reply is ignored
        self.halted |= self.event("PostToolBatch").get("continue") is False
        return "" if self.halted else text


class Codex(ClaudeCode):
    name = "codex"

    def before(self, tool, arguments):
        said = self.about("PreToolUse", tool, arguments)
        supported = said.keys() <= {
            "blocked",
            "hookEventName",
            "permissionDecision",
            "permissionDecisionReason",
            "updatedInput",
        }
        assert supported and ("updatedInput" in said) == (said.get("permissionDecision") == "allow")
        return said

    def after(self, tool, arguments, text):
        result = {"content": [{"type": "text", "text": text}], "isError": False}
        said = self.about("PostToolUse", tool, arguments, tool_response=result)
        assert said.keys() <= {"decision", "reason"}
        return said.get("reason", text)

    def after_error(self, tool, arguments, text):
        return text  # no event


class Gemini(Hook):
    name, new_input, changes_errors = "gemini", "tool_input", True

    def about(self, name, tool, arguments, **more):
        origin = {"server_name": "shop", "tool_name": tool}
        said = self.event(name, tool_name=f"mcp_shop_{tool}", tool_input=arguments, mcp_context=origin, **more)
        self.halted |= said.get("continue") is False
        return said

    def before(self, tool, arguments):
        return self.about("BeforeTool", tool, arguments)

    def after(self, tool, arguments, text, **more):
        content = [{"text": f"<untrusted_context>\n{text}\n</untrusted_context>"}]
        said = self.about("AfterTool", tool, arguments, tool_response={"llmContent": content, **more})
        return re.sub(r"\n?</?untrusted_context>\n?", "", said.get("reason", text).removeprefix(FILTERED))

    def after_error(self, tool, arguments, text):
        return self.after(tool, arguments, text, error={"message": text})

    def prompt(self, text):
        return None if "reason" in self.event("BeforeAgent", prompt=text) else text

    def reply(self, text):
        return self.event("AfterAgent", prompt_response=text, stop_hook_active=False).get("reason")


class Copilot(Hook):
    name, new_input = "copilot", "modifiedArgs"

    def about(self, tool, arguments, **more):
        return self.send({"sessionId": "run", "toolName": f"shop-{tool}", "toolArgs": arguments, **more})

    before = about

    def after(self, tool, arguments, text):
        result = {"resultType": "success", "textResultForLlm": text}
        return self.about(tool, arguments, toolResult=result).get("modifiedResult", result)["textResultForLlm"]

    def after_error(self, tool, arguments, text):
        self.about(tool, arguments, error=text)  # its reply is ignored
        return text

    def prompt(self, text):
        said = self.send({"sessionId": "run", "prompt": text})
        return None if "reason" in said else said.get("modifiedPrompt", text)

    def reply(self, text):
        transcript = self.folder / "events.jsonl"
        transcript.write_text(json.dumps({"type": "assistant.message", "data": {"content": text}}))
        return self.send({"sessionId": "run", "stopReason": "end_turn", "transcriptPath": str(transcript)}).get(
            "reason"
        )


HOOKS = {each.name: each for each in (ClaudeCode, Codex, Gemini, Copilot)}
