"""The resident process: it answers each request in the folder and environment of the hook that sent it."""

import io
import math
import os
import signal
import sys
from contextlib import chdir, redirect_stderr
from pathlib import Path
from typing import Any

from rulesctl.hosts.hooks.agents import agent_named
from rulesctl.hosts.hooks.answers import answer
from rulesctl.hosts.hooks.failsafe import cause_of
from rulesctl.hosts.hooks.resident import serve
from rulesctl.hosts.opening import as_target


def respond(request: dict[str, Any]) -> dict[str, Any]:
    signal.alarm(math.ceil(request["seconds"]))  # the hook will have blocked by then, so a stall ends this process
    os.environ.clear()
    os.environ.update(request["environment"])
    logged = io.StringIO()
    try:
        with chdir(request["folder"]), redirect_stderr(logged):
            agent = agent_named(request["agent"]).sender_of(request["event"])
            outcome: dict[str, Any] = {"reply": answer(agent, as_target(**request["target"]))}
    except Exception as error:
        outcome = {"failure": cause_of(error)}
    signal.alarm(0)
    return outcome | {"logged": logged.getvalue()}


if __name__ == "__main__":
    serve(Path(sys.argv[1]), respond)
