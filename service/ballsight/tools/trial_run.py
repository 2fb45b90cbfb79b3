"""Runs the camera and the detector for a few seconds, and tests each thing that ballsight assumes of them."""

import json
import re
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path

import cv2
import numpy as np

from ballsight.app.assembly import assemble
from ballsight.app.live import serve
from ballsight.app.opening import open_source
from ballsight.app.options import Options
from ballsight.app.searches import plan_search
from ballsight.common.errors import WELL
from ballsight.common.files import replacing
from ballsight.geometry.frame import Frame
from ballsight.publish.publisher import Publisher
from ballsight.publish.sockets import PRIVATE_ENDPOINT
from ballsight.tools.doctor import Verdict
from ballsight.tools.latency.machine import describe_machine
from ballsight_proto import BallState

DURATION_S, MIN_FRAMES = 5.0, 10
MAX_RATE_SHARE, MAX_DROPPED_SHARE = 0.02, 0.02
MAX_JITTER_MS = 1.0  # a ball flies 2 cm in it
DARK, BURNT_OUT, MAX_BURNT_SHARE = 35, 250, 0.1  # grey levels, in the lower half of the picture


def try_out(name: str, options: Options) -> Iterator[Verdict]:
    """A base is taken to stand still, since no poses come."""
    stated = options.settings_for(name)
    settings = stated.model_copy(update={"base": None}).with_keys("camera", relative_to=None)
    if stated.base:
        settings = settings.with_keys("court", lines=False)
    plan = plan_search(settings, options.device, options.search)
    source, settings = open_source(name, settings, endless=True)
    pipeline = assemble(source, settings, options.device, options.search, real_time=True, plan=plan)
    states, t_end_s = [], time.monotonic() + DURATION_S
    lower_half: np.ndarray = np.zeros(1)

    def meter(item: object, state: BallState) -> None:
        nonlocal lower_half
        if isinstance(item, Frame):
            lower_half = cv2.cvtColor(item.image[len(item.image) // 2 :: 8, ::8], cv2.COLOR_BGR2GRAY)

    with closing(Publisher(PRIVATE_ENDPOINT)) as publisher, closing(serve(source, pipeline, publisher, [meter])) as run:
        for state in run:
            states.append(state)
            if time.monotonic() > t_end_s:
                break
    if len(frames := [state for state in states if state.frame is not None]) < MIN_FRAMES:
        yield Verdict("FAIL", "frames", f"only {len(frames)} came in {DURATION_S:g} s: replug the camera")
        return
    yield from _timing(frames, source.fps)
    level, burnt = float(np.median(lower_half)), float(np.mean(lower_half >= BURNT_OUT))
    yield _judged(
        "brightness",
        f"the court's grey level is {level:.0f}, and {burnt:.0%} of it is burnt out",
        level >= DARK and burnt < MAX_BURNT_SHARE,
        "change the light, camera.exposure_us or camera.gain",
    )
    faults = Counter(state.status for state in states if state.status not in (*WELL, "checking"))
    named = [f"{count} messages of {status}" for status, count in faults.items()] + list(source.warnings)
    yield _judged("faults", ", ".join(named) or "none, and no warning", not faults, "see docs/troubleshooting.md")


def _judged(subject: str, found: str, well: bool, remedy: str) -> Verdict:
    return Verdict("ok", subject, found) if well else Verdict("FAIL", subject, f"{found}: {remedy}")


def _timing(states: Sequence[BallState], fps: float) -> Iterator[Verdict]:
    table = np.array([(one.frame, one.t_capture_ns, one.t_arrival_ns, one.t_publish_ns) for one in states], np.int64)
    frames, (captured_ms, arrived_ms, sent_ms) = table[:, 0], (table[:, 1:] - table[0, 1]).T / 1e6
    period_ms = np.median(np.diff(captured_ms) / np.diff(frames))
    yield _judged(
        "rate",
        f"the stamps show {1e3 / period_ms:.2f} fps, and the camera says {fps:.4g}",
        abs(1e3 / period_ms / fps - 1) < MAX_RATE_SHARE,
        "add light, or choose a smaller size",
    )
    jitter_ms = np.quantile(np.abs(np.diff(captured_ms) - period_ms * np.diff(frames)), 0.9)
    yield _judged(
        "stamps",
        f"nine in ten are within {jitter_ms:.2f} ms of an even pace",
        jitter_ms < MAX_JITTER_MS,
        "give the camera a USB port or a cable of its own",
    )
    dropped = 1 - len(frames) / (frames[-1] - frames[0] + 1)
    yield _judged(
        "dropped",
        f"{dropped:.1%} of the frames",
        dropped < MAX_DROPPED_SHARE,
        "stop other programs, or choose a smaller size",
    )
    p50_ms, p99_ms = np.quantile(sent_ms - arrived_ms, (0.5, 0.99))
    tracking = sum(state.status == "tracking" for state in states)
    found = f"p50 {p50_ms:.1f} ms and p99 {p99_ms:.1f} ms from pixels to sending; {tracking} frames had a ball"
    yield _judged("latency", found, p50_ms < period_ms, "run ballsight bench to see what is slow")


def save_findings(path: Path, verdicts: Sequence[Verdict], device: str) -> None:
    """With no picture, and with no path or address, since those may hold a name or a password."""
    findings = [
        one._replace(text=re.sub(r"\w+://\S*|(?<![\w.])[~.]*/\S+", "...", one.text))._asdict() for one in verdicts
    ]
    with replacing(path) as partial:
        partial.write_text(json.dumps({"machine": describe_machine(device), "findings": findings}, indent=1) + "\n")
