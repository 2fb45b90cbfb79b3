"""All that the pipeline asks of pixels. The answers are noted, so that a recording can give them again without any."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from ballsight.detect.detector import Detector
from ballsight.detect.motion import largest_change
from ballsight.frame import Detection, Frame, Hint
from ballsight.knock import KnockWatch
from ballsight.rig import Rig
from ballsight.settings import Settings
from ballsight.track.pairing import missing_partners

log = logging.getLogger(__name__)

FORGET_S = 1.0  # after a longer gap, earlier frames say nothing about motion


class InferenceError(Exception):
    """The detector failed on this frame."""


@dataclass
class Sight:
    """What one frame showed."""

    camera_moved: bool = False
    frozen: bool = False
    scene_motion: list[list[float]] | None = None  # None unless it was searched
    detections: list[Detection] = field(default_factory=list)
    recovered: list[tuple[Hint, Detection]] = field(default_factory=list)
    late: list[Detection] = field(default_factory=list)
    failed_in: str | None = None


class Eyes(Protocol):
    sight: Sight

    def mount(self, rig: Rig | None) -> None: ...
    def inspect(self, frame: Frame) -> Sight: ...
    def take(self) -> np.ndarray | None: ...
    def detect(self, hints: Sequence[Hint]) -> list[Detection]: ...
    def recover(self, hint: Hint) -> Detection | None: ...
    def explore(self, balls: Sequence[Detection]) -> list[Detection]: ...


class Perception:
    """For each frame: `inspect`, `take`, `detect`, any number of `recover`, and once the answer is out, `explore`."""

    _frame: Frame

    def __init__(self, detector: Detector, settings: Settings) -> None:
        self.detector, self._settings, self.sight = detector, settings, Sight()
        self._failing = False

    def mount(self, rig: Rig | None) -> None:
        self._rig, self.knock = rig, KnockWatch()
        self._image: np.ndarray | None = None
        self._t_taken_ns: int | None = None
        if rig and self._settings.base:
            self.detector.ride(rig)

    def inspect(self, frame: Frame) -> Sight:
        last, self._image, self._frame = self._image, frame.image, frame
        frozen = last is not None and last.shape == frame.image.shape and not largest_change(frame.image, last, 1)
        self.sight = Sight(self.knock.check(frame.image, frame.t_capture_ns), frozen)
        return self.sight

    @contextmanager
    def _guarded(self, stage: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # a runtime's errors share no narrower base
            if not self._failing:
                log.error("the detector failed: %r", error)
            self.sight.failed_in, self._t_taken_ns, self._failing = stage, None, True
            raise InferenceError(repr(error)) from error

    def take(self) -> np.ndarray | None:
        """How the scene moved, or None if one camera repeats its last picture."""
        t_ns = self._frame.t_capture_ns
        with self._guarded("take"):
            if self._t_taken_ns is None or t_ns - self._t_taken_ns > FORGET_S * 1e9:
                self.detector.restart(self._frame.image)
            self._t_taken_ns, motion = t_ns, self.detector.take(self._frame)
        self.sight.scene_motion = None if motion is None else motion.tolist()
        return motion

    def detect(self, hints: Sequence[Hint]) -> list[Detection]:
        with self._guarded("detect"):
            self.sight.detections = self._with_partners(self.detector.detect(hints))
        return self.sight.detections

    def recover(self, hint: Hint) -> Detection | None:
        if found := self._settings.detector.ftoc and self.detector.recover(hint):
            self.sight.recovered.append((hint, found))
        return found or None

    def explore(self, balls: Sequence[Detection]) -> list[Detection]:
        """Does the housekeeping, sparing the tracked `balls`, and returns the new ones whose search was put off."""
        with self._guarded("explore"):
            self.sight.late = self._with_partners(self.detector.explore())
            self.detector.settle(balls)
        self._failing &= not self.sight.detections
        if self._rig and not self._settings.base:
            self.knock.settle(self._frame.image, self._frame.t_capture_ns)
        return self.sight.late

    def _with_partners(self, detections: list[Detection]) -> list[Detection]:
        if not self._rig:
            return detections
        places = missing_partners(self._rig, self._settings.ball.diameter_m, detections)
        return detections + self.detector.look_again(places)
