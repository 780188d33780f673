"""Adding the hook to a Claude Code settings file."""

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
from rulesctl.hosts.claude_code.events import EVENTS
from rulesctl.hosts.opening import Target
from rulesctl.model.errors import Error

_SPARE_SECONDS = 10  # between our deadline and Claude Code's, for Python to start on a busy machine
_OURS = re.compile(r"\brulesctl['\"]? hook claude-code\b")


def user_settings() -> Path:
    return Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude") / "settings.json"


def install(settings: Path, target: Target, seconds: float) -> tuple[str, bool]:
    """Gives the hook's command, and whether the file changed. Nothing is written unless the hook answers."""
    settings = settings.resolve()  # through a symlink, which stays one
    before = settings.read_bytes() if settings.exists() else b""
    document = _read(settings, before)
    command = _command(target, seconds)
    hook = {"type": "command", "command": command, "timeout": math.ceil(seconds) + _SPARE_SECONDS}
    hooks = document.get("hooks", {})
    merged = document | {"hooks": hooks | {name: _with_hook(hooks.get(name, []), hook) for name in EVENTS}}
    _try_out(command, hook["timeout"])
    if merged == document:
        return command, False
    indent = re.search(rb'\n([ \t]+)"', before)
    text = json.dumps(merged, indent=indent[1].decode() if indent else 2, ensure_ascii=False) + "\n"
    mode = settings.stat().st_mode if before else None
    settings.parent.mkdir(parents=True, exist_ok=True)
    replace_file(settings, text.replace("\n", "\r\n" if b"\r\n" in before else "\n").encode(errors="backslashreplace"))
    if mode is not None:
        settings.chmod(mode)
    return command, True


def _read(settings: Path, data: bytes) -> dict[str, Any]:
    untouched = "Mend the file, which was left as it is."
    try:
        document = read_json(data.decode("utf-8-sig").strip() or "{}")
    except (ValueError, RecursionError) as error:
        raise Error(f"{settings} is not JSON in UTF-8: {error}.\n{untouched}") from None
    if not isinstance(document, dict) or not isinstance(hooks := document.get("hooks", {}), dict):
        raise Error(f"{settings} must hold an object, and its `hooks` must be one too.\n{untouched}")
    for name in EVENTS:
        groups = hooks.get(name, [])
        if not isinstance(groups, list) or not all(
            isinstance(group, dict) and isinstance(group.get("hooks"), list) for group in groups
        ):
            raise Error(f"In {settings}, `hooks.{name}` must list objects that each have `hooks`.\n{untouched}")
    if document.get("disableAllHooks"):
        raise Error(f"{settings} sets `disableAllHooks`, so the hook would never run.\nRemove that setting.")
    return document


def _with_hook(groups: list[dict[str, Any]], hook: dict[str, Any]) -> list[dict[str, Any]]:
    """An earlier install is replaced, and everyone else's hooks stay."""
    ours, kept = {"matcher": "*", "hooks": [hook]}, []
    for group in groups:
        others = [each for each in group["hooks"] if not (isinstance(each, dict) and _OURS.search(str(each)))]
        if group == ours and ours not in kept:
            kept.append(group)
        elif others or not group["hooks"]:
            kept.append(group | {"hooks": others})
    return kept if ours in kept else [*kept, ours]


def _command(target: Target, seconds: float) -> str:
    """It runs in whichever folder the agent has moved to, so every path is absolute and -P imports nothing there."""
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
    words = [sys.executable, "-P", "-m", "rulesctl", "hook", "claude-code"]
    words += [word for flag, value in flags.items() if value is not None for word in (flag, value)]
    words += [word for name, choice in target.controls.items() for word in ("--control", f"{name}={choice}")]
    return f"{shlex.join(words)} || exit 2"  # a program that is missing or killed blocks too


def _absolute(location: str | None) -> str | None:
    return location if location is None or "://" in location else str(Path(location).expanduser().absolute())


def _try_out(command: str, seconds: Any) -> None:
    """Runs the command as Claude Code will, from another folder, in a session of its own."""
    event = {
        "session_id": f"install-check-{os.urandom(6).hex()}",
        "hook_event_name": "PreToolUse",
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
