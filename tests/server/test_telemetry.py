"""Spans and metrics, as the real SDK and Prometheus' parser read them."""

import json
import subprocess
import sys

from prometheus_client.parser import text_string_to_metric_families

from tests.server.support import BIG, SMALL
from tests.support import rule

# In a process of its own, because a provider can be set only once.
TRACED = """
import asyncio, json, sys, rulesctl
job = rulesctl.load(sys.argv[1], trust="trust.json").start_job(run_id="r1")
job.before("pay", {"amount": 1})
assert "opentelemetry" not in sys.modules
from opentelemetry import metrics, trace
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
spans, reader = InMemorySpanExporter(), InMemoryMetricReader()
trace.set_tracer_provider(provider := TracerProvider())
provider.add_span_processor(SimpleSpanProcessor(spans))
metrics.set_meter_provider(MeterProvider([reader]))

@job.guard
async def pay(amount, note):
    return note

with trace.get_tracer("agent").start_as_current_span("turn"):
    asyncio.run(pay(1, "a-secret"))
    job.wait(job.before("pay", {"amount": 200, "note": "a-secret"}, step_id="s1"), timeout=0.2)
    try:
        job.before("pay", {"a-secret": object()})
    except rulesctl.PayloadError:
        pass
ended = [json.loads(each.to_json()) for each in spans.get_finished_spans()]
print(json.dumps([ended, reader.get_metrics_data().to_json()]))
"""


def test_each_checkpoint_is_a_span_in_the_callers_trace(repo):
    repo.write("r.yaml", rule("large", "approvalRequired"))
    repo.publish()
    printed = subprocess.check_output([sys.executable, "-c", TRACED, repo.dest], cwd=repo.root, text=True)
    (*spans, turn), measured = json.loads(printed)
    assert "a-secret" not in printed
    assert {span["parent_id"] for span in spans} == {turn["context"]["span_id"]}
    assert [(span["name"].split()[1], span["attributes"]["rulesctl.outcome"]) for span in spans] == [
        *[("before", "continue"), ("after", "continue"), ("before", "pause"), ("before", "error")]
    ]
    paused = {"gen_ai.tool.name": "pay", "gen_ai.tool.call.id": "s1", "rulesctl.fired": ["large"]}
    assert spans[2]["attributes"] | paused == spans[2]["attributes"]
    assert [span["status"]["status_code"] for span in spans] == ["UNSET"] * 3 + ["ERROR"]
    points = {
        (metric["name"], point["attributes"]["rulesctl.outcome"]): point.get("value", point.get("count"))
        for metric in json.loads(measured)["resource_metrics"][0]["scope_metrics"][0]["metrics"]
        for point in metric["data"]["data_points"]
        if point["attributes"]["rulesctl.rule"] == "large"
    }
    names = ("rulesctl.checkpoints", "rulesctl.checkpoint.duration", "rulesctl.rules.fired")
    assert points == {(name, "pause"): 1 for name in names}


def test_metrics_are_for_those_who_may_read_the_mission(served):
    job = served.client("agent").start_job("shop")
    for amount in (SMALL, SMALL, BIG | {"note": "a-secret"}):
        job.before("pay", amount)

    def samples(name):
        text = served.ask(name, "GET", "/metrics").text
        assert "a-secret" not in text
        found = (each for family in text_string_to_metric_families(text) for each in family.samples)
        return {
            (each.name.removeprefix("rulesctl_"), each.labels.get("outcome"), each.labels.get("rule")): each.value
            for each in found
            if each.labels["mission"] == "shop" and each.name.endswith(("_total", "_count", "_waiting"))
        }

    assert samples("auditor") == samples("lead")
    assert samples("lead") == {
        ("checkpoints_total", "continue", ""): 2,
        ("checkpoints_total", "pause", "large"): 1,
        ("checkpoint_duration_seconds_count", "continue", ""): 2,
        ("checkpoint_duration_seconds_count", "pause", "large"): 1,
        ("rules_fired_total", "pause", "large"): 1,
        ("rules_fired_total", "continue", "no-pin"): 2,
        ("rules_fired_total", "pause", "no-pin"): 1,
        ("pauses_waiting", None, None): 1,
    }
    assert samples("other-lead") == {}
    assert [served.ask(name, "GET", "/metrics").status_code for name in (None, "agent", "stranger")] == [401, 403, 403]


def test_a_pause_that_is_claimed_by_its_id_is_counted_in_its_phase(served):
    job = served.client("agent").start_job("shop")
    paused = job.after("report", {}, {"draft": True})
    served.decide(paused)
    served.ask("agent", "POST", f"/v1/jobs/{job.run_id}/wait", {"checkpoint": paused.checkpoint_id, "timeout": 0})
    counted = 'rulesctl_checkpoints_total{mission="shop",outcome="continue",phase="after",rule=""} 1.0'
    assert counted in served.ask("auditor", "GET", "/metrics").text
