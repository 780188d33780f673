"""One module for each agent: how to read its events, and how to word its replies.

They import only the standard library, so that the hook can still block when the rest can't be imported.
"""

from importlib import import_module

from rulesctl.hosts.hooks.agents.base import Agent

NAMES = {"claude-code": "ClaudeCode", "codex": "Codex", "gemini": "Gemini", "copilot": "Copilot"}


def agent_named(name: str) -> type[Agent]:
    agent: type[Agent] = getattr(import_module(f"{__name__}.{name.replace('-', '_')}"), NAMES[name])
    return agent
