"""`/metrics`: this server's checkpoints and the store's pauses, for Prometheus."""

from collections import Counter as Tally
from collections.abc import Iterator

from fastapi import APIRouter, Request, Response
from prometheus_client import CollectorRegistry, Counter, Histogram, Metric, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4

from rulesctl.runtime.store.inbox import InboxSearch, search_waiting
from rulesctl.runtime.telemetry import SECONDS, Measurement

routes = APIRouter(include_in_schema=False)


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        labels = ("mission", "outcome", "phase", "rule")
        self._checkpoints = Counter("rulesctl_checkpoints", "Checkpoints decided.", labels, registry=registry)
        self._fired = Counter("rulesctl_rules_fired", "Rules that fired.", labels, registry=registry)
        self._duration = Histogram(
            "rulesctl_checkpoint_duration_seconds", "Time to decide.", labels, registry=registry, buckets=SECONDS
        )

    def add(self, mission: str | None, measurement: Measurement) -> None:
        labels = (mission or "", measurement.outcome, measurement.phase)
        self._checkpoints.labels(*labels, measurement.rule).inc()
        self._duration.labels(*labels, measurement.rule).observe(measurement.seconds)
        for rule in measurement.fired:
            self._fired.labels(*labels, rule).inc()


class _Scrape:
    """The samples of some missions or, for None, of all."""

    def __init__(self, families: list[Metric], missions: frozenset[str] | None) -> None:
        self._families, self._missions = families, missions

    def collect(self) -> Iterator[Metric]:
        for family in self._families:
            if self._missions is not None:
                family.samples = [each for each in family.samples if each.labels["mission"] in self._missions]
            yield family


@routes.get("/metrics")
def scrape(request: Request) -> Response:
    site, caller = request.app.state.site, request.state.caller
    caller.require("read")
    waiting = GaugeMetricFamily("rulesctl_pauses_waiting", "Pauses that wait for a person.", labels=["mission"])
    with site.store.read() as connection:
        counts = Tally(each.mission or "" for each in search_waiting(connection, InboxSearch()))
    for mission in {"", *site.channel.bundle.rulebook.ruled_missions, *counts}:
        waiting.add_metric([mission], counts[mission])
    families = [*site.jobs.metrics.registry.collect(), waiting]
    return Response(generate_latest(_Scrape(families, caller.missions("read"))), media_type=CONTENT_TYPE_PLAIN_0_0_4)
