"""A benchmark's results as text: alone, against earlier ones, or against a budget."""

import json
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError, field_validator

from ballsight.common.errors import InputError
from ballsight.common.files import read_text

TOTAL, AGE = "pixels_to_subscriber", "capture_to_subscriber"
SHARES = {"p50": 0.5, "p99": 0.99, "p99.9": 0.999, "max": 1.0}


class Saved(BaseModel):
    """What a comparison needs of a results file, from any release."""

    source: dict[str, Any]
    device: str
    machine: dict[str, Any]
    latency_ms: dict[str, dict[str, dict[str, float]]]
    highest_fps: float
    memory_mb: float

    @field_validator("latency_ms")
    @classmethod
    def _is_whole(cls, groups: dict[str, Any]) -> dict[str, Any]:
        rows = [quantiles for stages in groups.values() for quantiles in stages.values()]
        if TOTAL not in groups.get("all", ()) or any(SHARES.keys() - quantiles.keys() for quantiles in rows):
            raise ValueError("latency_ms is incomplete")
        return groups


def read_results(path: Path) -> Saved:
    try:
        return Saved.model_validate(json.loads(read_text(path, "results file")))
    except (ValidationError, ValueError, RecursionError) as error:
        raise InputError(f"{path} is not a benchmark's results: write them with ballsight bench --json") from error


def _label(stage: str) -> str:
    return stage.replace("_", " ") if "_" in stage else "  " + stage + " (after publishing)" * (stage == "settle")


def table(results: dict[str, Any]) -> str:
    source, machine, latency_ms = results["source"], results["machine"], results["latency_ms"]
    clocks = [f"{machine['cpu_mhz']} MHz" if machine["cpu_mhz"] else None, machine["governor"], machine["power_mode"]]
    lines = [
        f"{source['name']}: {source['width_px']}x{source['height_px']} at {source['fps']:.4g} fps, "
        f"device {results['device']} ({results['provider']}), search {results['search']}",
        ", ".join(filter(None, [machine["cpu"], f"{machine['cores']} cores", *clocks, machine["gpu"]])),
        ", ".join(f"{name} {version}" for name, version in machine["versions"].items()),
    ]
    for group, stages in latency_ms.items():
        if group == "all" or len(latency_ms) > 2:
            title = f"{'all frames' if group == 'all' else 'while ' + group} ({results['frames'][group]}), ms"
            lines += ["", f"{title:34s}" + "".join(f"{name:>9s}" for name in SHARES)]
            lines += [
                f"{_label(stage):34s}" + "".join(f"{ms:9.3f}" for ms in stages[stage].values()) for stage in stages
            ]
    delay = f"is {results['capture_delay']}, at {results['capture_delay_ms']:.1f} ms"
    start = f"{results['first_message_s']:.1f} s" if results["first_message_s"] else "an unknown time"
    lines += [
        "",
        f"{results['frames']['all']} of {results['frames_served']} frames received, "
        f"{results['frames_dropped']} dropped, "
        f"{results['missed_deadlines']} later than one frame; the loop's work allows {results['highest_fps']} fps.",
        f"For lack of time, {results['frames_hurried']} frames were not searched for new balls.",
        f"Memory, less the benchmark's own: {results['resident_mb'][0]:.0f} MB after a tenth of the run, "
        f"{results['resident_mb'][-1]:.0f} MB at its end, {results['memory_mb']:.0f} MB at most.",
        f"A start takes {start} to the first message.",
        f"The camera's own delay {delay if results['live'] else 'comes on top'}.",
    ]
    return "\n".join(lines)


def comparison(old: Saved, new: Saved) -> str:
    lines = [
        f"The {name} differs: {before} -> {after}"
        for name, before, after in (
            ("source", old.source, new.source),
            ("device", old.device, new.device),
            ("processor", old.machine.get("cpu"), new.machine.get("cpu")),
        )
        if before != after
    ]

    def change(before: float, after: float) -> str:
        return f"{before:8.2f} ->{after:7.2f}" + (f"{after / before - 1:+6.0%}" if before else " " * 6)

    lines.append(f"{'ms':28s}" + "".join(f"{name:>24s}" for name in SHARES))
    for stage, before in old.latency_ms["all"].items():
        if after := new.latency_ms["all"].get(stage):
            lines.append(f"{_label(stage):28s}" + "".join(change(before[name], after[name]) for name in SHARES))
    lines.append(f"{'highest fps':28s}" + change(old.highest_fps, new.highest_fps))
    lines.append(f"{'memory, MB':28s}" + change(old.memory_mb, new.memory_mb))
    return "\n".join(lines)


def overruns(latency_ms: dict[str, Any], budget_ms: dict[str, float]) -> list[str]:
    quantiles = latency_ms["all"][TOTAL]
    return [
        f"{name} is {quantiles[name]:g} ms, past the budget of {limit_ms:g} ms"
        for name, limit_ms in budget_ms.items()
        if quantiles[name] > limit_ms
    ]
