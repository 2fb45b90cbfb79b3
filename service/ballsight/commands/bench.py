import json
from argparse import Namespace
from contextlib import nullcontext
from typing import Any

from ballsight.bench.measure import TOTAL, measure
from ballsight.camera.sources import files_read
from ballsight.files import refuse_overwriting, replacing
from ballsight.settings import load_settings


def main(options: Namespace) -> None:
    refuse_overwriting([options.json], [options.config, *files_read(options.source, load_settings(options.config))])
    with replacing(options.json) if options.json else nullcontext() as path:
        results = measure(options)
        if path:
            path.write_text(json.dumps(results, indent=1) + "\n", encoding="utf-8")
    print(table(results))


def table(results: dict[str, Any]) -> str:
    source, machine, latency_ms = results["source"], results["machine"], results["latency_ms"]
    lines = [
        f"{source['name']}: {source['width_px']}x{source['height_px']} at {source['fps']:.4g} fps, "
        f"device {results['device']}, search {results['search']}",
        f"{machine['cpu']}, {machine['cores']} cores" + (f"; {machine['gpu']}" if machine["gpu"] else ""),
        "",
        f"{'ms':34s}" + "".join(f"{name:>9s}" for name in latency_ms["all"][TOTAL]),
    ]

    def add(label: str, spread: dict[str, float]) -> None:
        lines.append(f"{label:34s}" + "".join(f"{value:9.3f}" for value in spread.values()))

    for stage, spread in latency_ms["all"].items():
        add(
            stage.replace("_", " ") if "_" in stage else "  " + stage + " (after publishing)" * (stage == "settle"),
            spread,
        )
        if stage == TOTAL:
            for status in sorted(latency_ms.keys() - {"all"}):
                add(f"  while {status} ({results['frames'][status]} frames)", latency_ms[status][TOTAL])
            lines.append("by stage")
    delay = f"is taken as {results['capture_delay_ms']:.1f} ms ({results['capture_delay']})"
    lines += [
        "",
        f"{results['frames']['all']} frames received, {results['frames_dropped']} dropped, "
        f"{results['missed_deadlines']} later than one frame; the loop's work allows {results['highest_fps']} fps.",
        f"Loaded in {results['load_s']:.1f} s; peak memory {results['memory_mb']:.0f} MB, less the looped frames.",
        f"The camera's own delay {delay if results['live'] else 'comes on top'}.",
    ]
    return "\n".join(lines)
