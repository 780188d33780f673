"""`rulesctl hook AGENT`. It runs twice for each tool call, so it reads its flags without click, whose import takes
longer than Python's own start."""

import os
from collections.abc import Callable
from typing import Any

from rulesctl import interrupts
from rulesctl.hosts.hooks.agents import NAMES, agent_named
from rulesctl.hosts.hooks.agents.base import HookError, Reply
from rulesctl.hosts.hooks.failsafe import BLOCK, SECONDS, HookRun

MOST_SECONDS = 3600
FLAGS = {"--bundle": "source", "--control": "controls"} | {
    f"--{name}": name for name in ("trust", "channel", "store", "server", "mission", "job", "timeout")
}


def hook_in(words: list[str], *, with_resident: bool = False) -> Callable[[], int] | None:
    """A function that runs the hook and returns its exit status, or None if the command line
    asks for something else.
    """
    start = 2 if words[:1] == ["--policies"] else 1 if words and words[0].startswith("--policies=") else 0
    command, name, *flags = [*words[start:], "", ""]
    if command != "hook" or name not in NAMES or {"-h", "--help"} & set(words):
        return None
    return lambda: _run(name, flags[:-2], with_resident)


def _run(name: str, flags: list[str], with_resident: bool) -> int:
    """Runs the hook. The hook must block on any failure, so even its imports and flags are
    handled inside its fail-safe.
    """
    try:
        interrupts.hold_for_hook()
        call = HookRun(agent_named(name))
        return call.answer(lambda: _work(call, name, flags, with_resident))
    except KeyboardInterrupt:
        return BLOCK


def _work(call: HookRun, name: str, flags: list[str], with_resident: bool) -> Reply:
    given = _read_flags(flags)
    call.limit_to(seconds := _seconds(given.pop("timeout")))
    agent = call.agent
    if interrupts.release_for_hook():
        raise HookError("It was interrupted.")
    from rulesctl.hosts.opening import as_target

    target, address = as_target(**given), None
    if agent is None:
        raise HookError("Standard input does not hold a hook's event as JSON.")
    if agent.is_repeat(flags):
        return {}
    # With a server, nothing that the agent's user can write decides a step. A socket would.
    with_resident &= target.server is None and agent.kind not in ("start", "batch", None)
    if with_resident and os.name == "posix" and os.environ.get("RULESCTL_HOOK_RESIDENT") != "0":
        from rulesctl.hosts.hooks import resident

        address = resident.address_for(flags)
        request = {"agent": name, "event": agent.as_sent, "target": given, "seconds": seconds}
        if (reply := resident.ask(address, request)) is not None:
            return reply
    from rulesctl.hosts.hooks.answers import answer

    reply = answer(agent, target)
    if address:
        resident.start(address)
    return reply


def _read_flags(flags: list[str]) -> dict[str, Any]:
    given: dict[str, Any] = dict.fromkeys(FLAGS.values()) | {"channel": "stable", "controls": [], "timeout": SECONDS}
    words = iter(flags)
    for word in words:
        flag, joined, value = word.partition("=")
        if flag not in FLAGS:
            raise HookError(f"No such option: {flag}.")
        if (found := value if joined else next(words, None)) is None:
            raise HookError(f"The option {flag} needs a value.")
        given[FLAGS[flag]] = [*given["controls"], found] if flag == "--control" else found
    return given


def _seconds(text: str) -> float:
    try:
        if 0 < (seconds := float(text)) <= MOST_SECONDS:
            return seconds
    except ValueError:
        pass
    raise HookError(f"--timeout is a number of seconds, above 0 and at most {MOST_SECONDS}.")
