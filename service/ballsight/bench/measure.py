"""Starts the service, subscribes to it, and joins what each side timed."""

import multiprocessing
import time
from argparse import Namespace
from collections import defaultdict
from typing import Any

from ballsight.bench import subject
from ballsight.bench.machine import describe_machine
from ballsight.errors import InputError
from ballsight.quantiles import quantile
from ballsight_proto import Subscriber

TOTAL, AGE = "pixels_to_subscriber", "capture_to_subscriber"


def spread_ms(durations_ns: list[int]) -> dict[str, float]:
    shares = {"p50": 0.5, "p99": 0.99, "p99.9": 0.999, "max": 1.0}
    return {name: round(quantile(durations_ns, share) / 1e6, 3) for name, share in shares.items()}


def measure(options: Namespace) -> dict[str, Any]:
    context = multiprocessing.get_context("spawn")
    pipe, theirs = context.Pipe()
    service = context.Process(target=subject.run, args=(options, theirs), daemon=True)
    service.start()
    theirs.close()

    def hear() -> Any:
        if isinstance(word := pipe.recv(), InputError):
            raise word
        return word

    received: dict[int, tuple[int, int, int]] = {}
    try:
        with Subscriber(hear()) as subscriber:
            while (state := subscriber.receive(0.2)) or not pipe.poll():
                now_ns = time.monotonic_ns()
                if state and state.t_arrival_ns and state.t_capture_ns and state.t_publish_ns:
                    received[state.seq] = (
                        now_ns - state.t_capture_ns,
                        now_ns - state.t_arrival_ns,
                        now_ns - state.t_publish_ns,
                    )
        results: dict[str, Any] = hear()
        service.join(5)
    finally:
        service.kill()

    rows = [row for row in results.pop("rows") if row["seq"] in received]
    if not rows:
        raise InputError("no frame reached the subscriber: check the camera, or give a longer --duration")
    samples: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    for row in rows:
        age_ns, total_ns, deliver_ns = received[row["seq"]]
        stages_ns = ({AGE: age_ns} if results["live"] else {}) | {TOTAL: total_ns} | row["stages_ns"]
        stages_ns |= {"deliver": deliver_ns, "settle": stages_ns.pop("settle")}
        for group in ("all", row["status"]):
            for stage, duration_ns in stages_ns.items():
                samples[group][stage].append(duration_ns)
    busy_ns = sum(sum(row["stages_ns"].values()) - row["stages_ns"]["wait"] for row in rows)
    return results | {
        "machine": describe_machine(results["device"]),
        "frames": {group: len(stages[TOTAL]) for group, stages in samples.items()},
        "missed_deadlines": sum(total_ns > 1e9 / results["source"]["fps"] for total_ns in samples["all"][TOTAL]),
        "highest_fps": round(len(rows) * 1e9 / busy_ns),
        "latency_ms": {
            group: {name: spread_ms(ns) for name, ns in stages.items()} for group, stages in samples.items()
        },
    }
