"""A framework's tool gives a result that is small in memory and huge once written out."""

import tracemalloc

import pytest

from rulesctl import limits
from tests.hosts import drivers, world


def rows() -> list[dict]:
    """Gives rows that share one long text."""
    text = "x" * limits.MIB
    return [{"id": id, "text": text} for id in range(300)]


@pytest.mark.parametrize("kind", [drivers.LangChain, drivers.OpenAI, drivers.Pydantic])
def test_an_oversized_result_is_refused_without_being_written_out(kind, open_job, tmp_path, monkeypatch):
    monkeypatch.setattr(world, "tools", lambda failure: [rows])
    kind(open_job, tmp_path).run([("rows", {})])  # so that the framework's imports are not traced
    host = kind(open_job, tmp_path)
    tracemalloc.start()
    try:
        seen = host.run([("rows", {})]).seen[-1]
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert "larger than 32 MiB" in seen and peak < 100 * limits.MIB
