"""FTOC and OpenCV's trackers with no detector: each is put on the true ball once a second, and left to follow it."""

import itertools
import math
import statistics
import time
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from ballsight.camera.video import VideoSource
from ballsight.detect.ftoc import find_by_outline
from ballsight.detect.history import History
from ballsight.geometry.frame import LEFT, Hint
from ballsight.tools.evaluate.clips import NEW_APPEARANCE_FRAMES, TOLERANCE_PX, Label, read_labels

RESTART_S = 1.0
MIN_BOX_PX = 20  # OpenCV's trackers fail on less


class Ftoc:
    def __init__(self, history: History, label: Label) -> None:
        self._history, self._diameter_px = history, label.diameter_px
        self._at_px, self._step_px, self._sure = np.array(label.pixel), np.zeros(2), False

    def follow(self) -> tuple[float, float] | None:
        self._at_px += self._step_px
        gate_px = (2 if self._sure else 6) * self._diameter_px + 10
        step_px = math.hypot(*self._step_px) if self._sure else 2 * self._diameter_px
        found = find_by_outline(self._history, Hint(LEFT, *self._at_px, self._diameter_px, gate_px, step_px))
        if found:
            self._step_px, self._at_px = self._step_px + found[1:3] - self._at_px, np.array(found[1:3])
        self._sure = bool(found)
        return found and found[1:3]


class OpenCv:
    def __init__(self, name: str, history: History, label: Label) -> None:
        self._history, side_px = history, max(MIN_BOX_PX, round(1.3 * label.diameter_px))
        corner_px = np.clip(
            np.subtract(label.pixel, side_px / 2 - 0.5), 1, np.subtract(history.frame.shape[1::-1], side_px + 2)
        )
        self._tracker = getattr(cv2.legacy if name == "TLD" else cv2, f"Tracker{name}_create")()
        self._tracker.init(history.frame, (*map(round, corner_px), side_px, side_px))

    def follow(self) -> tuple[float, float] | None:
        found, (left, top, width, height) = self._tracker.update(self._history.frame)
        return (left + width / 2 - 0.5, top + height / 2 - 0.5) if found else None


def _follow(name: str, clip: Path, errors_px: list[float], times_s: list[float]) -> None:
    labels = {label.frame: label for label in read_labels(clip / "labels.csv") if label.pixel}
    source, history, tracker, started, last = VideoSource(clip / "video.mp4"), None, None, 0, -math.inf
    for frame in itertools.takewhile(lambda frame: frame.index <= max(labels, default=-1), iter(source.read, None)):
        history = history or History(frame.image, 1)
        history.learn_background([])
        history.push(frame.image)
        label = labels.get(frame.index)
        if frame.index > min(last + NEW_APPEARANCE_FRAMES, started + RESTART_S * source.fps):
            tracker = None
        if tracker:
            start_s = time.perf_counter()
            pixel = tracker.follow()
            times_s.append(time.perf_counter() - start_s)
            if label:
                error_px = math.dist(pixel, label.pixel) if pixel else math.inf
                errors_px.append(error_px if error_px <= max(TOLERANCE_PX, label.diameter_px) else math.inf)
        elif label:
            tracker, started = Ftoc(history, label) if name == "FTOC" else OpenCv(name, history, label), frame.index
        last = frame.index if label else last


def scores(data: Path, models: Path) -> Iterator[tuple]:
    yield "Tracker", "Recall", "Error (px)", "Frames a second"
    for name in ("FTOC", "MIL", "KCF", "CSRT", "TLD"):
        if name not in ("FTOC", "MIL") and not hasattr(cv2, "legacy"):
            continue
        errors_px, times_s = [], []
        for path in sorted(data.glob("clips/*/labels.csv")):
            _follow(name, path.parent, errors_px, times_s)
        right = [error_px for error_px in errors_px if error_px < math.inf]
        yield (
            name,
            f"{len(right) / len(errors_px):.3f}",
            f"{statistics.median(right):.1f}",
            f"{1 / statistics.median(times_s):.0f}",
        )
