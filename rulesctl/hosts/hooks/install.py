"""Adding the hook to an agent's settings."""

import json
import math
import os
import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from rulesctl.bundle.storage import replace_file
from rulesctl.engine.json_text import read_json
from rulesctl.hosts.hooks.agents.base import Agent, or_block
from rulesctl.hosts.opening import Target
from rulesctl.model.errors import Error

_SPARE_SECONDS = 10  # between our deadline and the agent's, for Python to start on a busy machine


def settings_file(agent: type[Agent], scope: str) -> Path:
    if scope not in agent.settings:
        raise Error(f"{agent.title} has no `{scope}` settings.\nUse --scope {' or '.join(agent.settings)}.")
    variable, default = agent.folder
    return Path((os.environ.get(variable) or default) if scope == "user" else "", agent.settings[scope]).expanduser()


def install(agent: type[Agent], settings: Path, target: Target, seconds: float) -> tuple[str, bool]:
    """Installs the hook, unless it fails a trial run. Returns its command, and whether any file changed."""
    settings = settings.resolve()  # through a symlink, which stays one
    before = settings.read_bytes() if settings.exists() else b""
    document = _read(agent, settings, before)
    command, limit = _command(agent, target, seconds), math.ceil(seconds) + _SPARE_SECONDS
    hooks = dict(document.get("hooks", {}))
    for event in agent.events:
        hooks[event] = _with_entry(agent, hooks.get(event, []), agent.entry(event, command, limit))
    merged = agent.prepared(document) | {"hooks": hooks}
    command += or_block("before")
    files = agent.companions(settings.parent)
    _try_out(agent, command, limit)
    if merged != document:
        indent = re.search(rb'\n([ \t]+)"', before)
        text = json.dumps(merged, indent=indent[1].decode() if indent else 2, ensure_ascii=False) + "\n"
        files[settings] = text.replace("\n", "\r\n" if b"\r\n" in before else "\n").encode(errors="backslashreplace")
    changed = [path for path, content in files.items() if not path.exists() or path.read_bytes() != content]
    for path in changed:
        mode = path.stat().st_mode if path.exists() else None
        path.parent.mkdir(parents=True, exist_ok=True)
        replace_file(path, files[path])
        if mode is not None:
            path.chmod(mode)
    return command, bool(changed)


def _read(agent: type[Agent], settings: Path, data: bytes) -> dict[str, Any]:
    untouched = "Mend the file, which was left as it is."
    try:
        document = read_json(data.decode("utf-8-sig").strip() or "{}")
    except (ValueError, RecursionError) as error:
        raise Error(f"{settings} is not JSON in UTF-8: {error}.\n{untouched}") from None
    if not isinstance(document, dict) or not isinstance(hooks := document.get("hooks", {}), dict):
        raise Error(f"{settings} must hold an object, and its `hooks` must be one too.\n{untouched}")
    for name in agent.events:
        entries, nested = hooks.get(name, []), "hooks" in agent.entry(name, "", 0)
        if not isinstance(entries, list) or not all(
            isinstance(entry, dict) and (not nested or isinstance(entry.get("hooks"), list)) for entry in entries
        ):
            each = " that each have `hooks`" if nested else ""
            raise Error(f"In {settings}, `hooks.{name}` must list objects{each}.\n{untouched}")
    if switch := agent.off_switch(document):
        raise Error(f"{settings} sets `{switch}`, so the hook would never run.\nRemove that setting.")
    return document


def _with_entry(agent: type[Agent], entries: list[dict[str, Any]], ours: dict[str, Any]) -> list[dict[str, Any]]:
    """The entries with ours in place of any earlier install.

    Everyone else's hooks stay. An entry is a hook, or a group of them.
    """
    is_ours, kept = re.compile(rf"\brulesctl['\"]? hook {agent.name}\b").search, []
    for entry in entries:
        hooks = entry.get("hooks", [entry])
        others = [each for each in hooks if not is_ours(str(each))]
        if others == hooks or (entry == ours and ours not in kept):
            kept.append(entry)
        elif others:
            kept.append(entry | {"hooks": others})
    return kept if ours in kept else [*kept, ours]


def _command(agent: type[Agent], target: Target, seconds: float) -> str:
    """The hook's shell command.

    It runs in whichever folder the agent is in, so paths are absolute and -P imports nothing there.
    """
    store = None if target.server else target.store or os.environ.get("RULESCTL_STORE")
    if store and "://" in store and re.search(r"://[^/]*:[^/]*@|[?&]password=", store):
        raise Error("The store's URL holds a password, which would be written to the settings.\nPut it in PGPASSWORD.")
    flags = {
        "--server": target.server,
        "--bundle": _absolute(target.source),
        "--trust": _absolute(target.trust),
        "--channel": None if target.server else target.channel,
        "--store": _absolute(store),
        "--mission": target.mission,
        "--job": target.job,
        "--timeout": f"{seconds:g}",
    }
    words = [sys.executable, "-P", "-m", "rulesctl", "hook", agent.name]
    words += [word for flag, value in flags.items() if value is not None for word in (flag, value)]
    words += [word for name, choice in target.controls.items() for word in ("--control", f"{name}={choice}")]
    return shlex.join(words)


def _absolute(location: str | None) -> str | None:
    return location if location is None or "://" in location else str(Path(location).expanduser().absolute())


def _try_out(agent: type[Agent], command: str, seconds: int) -> None:
    """Runs the command as the agent will, from another folder, in a session of its own."""
    event = {
        "session_id": f"install-check-{os.urandom(6).hex()}",
        "hook_event_name": next(name for name, kind in agent.events.items() if kind == "before"),
        "tool_name": "rulesctl_install_check",
        "tool_input": {},
    }
    with tempfile.TemporaryDirectory() as folder:
        try:
            done = subprocess.run(
                command,
                shell=True,
                cwd=folder,
                input=json.dumps(event),
                capture_output=True,
                errors="replace",
                timeout=seconds,
            )
        except subprocess.TimeoutExpired:
            raise Error(f"The hook gave no answer within {seconds} s, so it was not installed.") from None
    if done.returncode != 0:
        raise Error(f"The hook does not run, so it was not installed.\n{done.stderr.strip()}")
