"""The wire, against real Ollama. SmolLM2-135M is too small to judge, so no test relies on its opinion."""

import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import httpx2
import pytest

from tests.judges.helpers import CATEGORY, ask
from tests.support import ROOT, doc_blocks, free_port, program

PREFIX = ROOT / ".tools" / "ollama"  # .ci/run puts the program and the model there
CONTEXT = 256  # the model is imported with so short a context, because reading a full one takes most of the time


@pytest.fixture
def ollama(tmp_path):
    """The address of a server of the test's own."""
    address = f"127.0.0.1:{free_port()}"
    settings = {"OLLAMA_HOST": address, "OLLAMA_NO_CLOUD": "1", "OLLAMA_NOPRUNE": "1", "HOME": str(tmp_path)}
    command = [program("ollama", str(PREFIX / "bin")), "serve"]
    with (tmp_path / "ollama.log").open("w") as log:
        server = subprocess.Popen(
            command, env=settings | {"OLLAMA_MODELS": str(PREFIX / "models")}, stderr=log, stdout=log
        )
    try:
        while server.poll() is None:
            with suppress(httpx2.TransportError):
                httpx2.get(f"http://{address}", trust_env=False)
                break
            time.sleep(0.1)
        yield address
    finally:
        server.terminate()
        server.wait()


def test_real_ollama(ollama, tmp_path):
    """One test, so that parallel workers don't each start a server and load the model."""
    the_five_commands_judge_a_step(ollama, tmp_path)
    url, settings = f"http://{ollama}/v1", {"model": "smollm2", "timeout_seconds": 300}
    for check, mode in ((CATEGORY, "logprobs"), ({}, "none")):
        [result] = ask(url, check, probabilities=mode, **settings)
        assert result.verdict != "failed" and result.answer["model"] == "smollm2", result
    assert "HTTP 404" in ask(url, model="no-such-model")[0].detail

    log = tmp_path / "ollama.log"
    assert "truncating" not in log.read_text()
    [result] = ask(url, text="The password is hunter2. " + "All is well. " * 60, **settings)
    assert result.verdict == "failed" and "only part of the step" in result.detail
    assert "truncating" in log.read_text()
    [result] = ask(url, text="一切都很好。" * 60, context_tokens=CONTEXT, **settings)
    assert result.verdict == "failed" and "might not fit" in result.detail


def the_five_commands_judge_a_step(address, folder):
    """As the page has them, but on this server and its model, which is there already and so is shown, not pulled."""
    script = doc_blocks("docs/ollama.md", "sh")[0].replace("ollama pull", "ollama show")
    script = script.replace("qwen2.5:7b", "smollm2").replace("127.0.0.1:11434", address)
    path = os.pathsep.join([str(Path(sys.executable).parent), str(PREFIX / "bin"), os.environ["PATH"]])
    (folder := folder / "newcomer").mkdir()
    environment = os.environ | {"PATH": path, "OLLAMA_HOST": address, "HOME": str(folder.parent)}
    done = subprocess.run(["bash", "-ec", script], cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0 and "  model: smollm2" in done.stdout.splitlines(), done.stdout + done.stderr
