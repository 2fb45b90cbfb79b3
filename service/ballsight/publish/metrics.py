"""Health and counters for Prometheus."""

from collections import Counter
from collections.abc import Iterator

from prometheus_client import CollectorRegistry, Histogram, ProcessCollector, start_http_server
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from ballsight.common.errors import InputError
from ballsight_proto import BallState

BUCKETS_S = (0.0005, 0.001, 0.002, 0.003, 0.004, 0.006, 0.008, 0.012, 0.016, 0.033, 0.1)


class Metrics(Collector):
    def __init__(self, host: str, port: int, restarts: int) -> None:
        self._restarts, self._statuses, self._events = restarts, Counter[str](), Counter[str]()
        self._state: BallState | None = None
        self._event_id = 0
        ProcessCollector(registry=(registry := CollectorRegistry()))
        self._latency = Histogram(
            "ballsight_latency_seconds", "From pixels in memory to sending", buckets=BUCKETS_S, registry=registry
        )
        registry.register(self)
        try:
            self._server, _ = start_http_server(port, host, registry)
        except OSError as error:
            raise InputError(f"cannot serve metrics on {host}:{port} ({error.strerror}): choose another") from error

    def __call__(self, item: object, state: BallState) -> None:
        self._state = state
        self._statuses[state.status] += 1
        if state.t_publish_ns and state.t_arrival_ns:
            self._latency.observe((state.t_publish_ns - state.t_arrival_ns) / 1e9)
        for event in state.events:
            self._events[event.kind] += event.id > self._event_id
            self._event_id = max(self._event_id, event.id)

    def collect(self) -> Iterator[Metric]:
        yield CounterMetricFamily("ballsight_restarts", "Of the service, after a hang or a crash", self._restarts)
        if not (state := self._state) or not (health := state.health):
            return
        yield CounterMetricFamily("ballsight_frames_dropped", "By the camera or the service", health.frames_dropped)
        for kind, name, meaning, label, counts in (
            (CounterMetricFamily, "messages", "Published", "status", self._statuses),
            (CounterMetricFamily, "events", "Hits, bounces and the like", "kind", self._events),
            (CounterMetricFamily, "poses_dropped", "Pose messages that were not used", "reason", health.poses_dropped),
            (GaugeMetricFamily, "status", "That of the last message", "status", {state.status: 1}),
            (GaugeMetricFamily, "warning", "Those of the last message", "name", dict.fromkeys(health.warnings, 1)),
            (GaugeMetricFamily, "device", "Where the detector runs", "device", {health.device: 1}),
        ):
            family = kind(f"ballsight_{name}", meaning, labels=[label])
            for value, count in dict(counts).items():
                family.add_metric([value], count)
            yield family
        if (offset_px := health.disparity_offset_px) is not None:
            yield GaugeMetricFamily("ballsight_disparity_offset_pixels", "The camera's learnt drift", offset_px)
        if (error_m := health.landing_error_m) is not None:
            yield GaugeMetricFamily(
                "ballsight_landing_error_metres", "The recent median, against seen bounces", error_m
            )

    def close(self) -> None:
        self._server.shutdown()
        self._server.server_close()
