"""All that the pipeline asks of pixels. The answers are noted, so that a recording can give them again without any."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from ballsight.common.errors import FrameFaultError
from ballsight.common.tracebacks import TracebackLog
from ballsight.detect.detector import Detector
from ballsight.detect.lookout import Lookout, Outlook
from ballsight.detect.motion import largest_change
from ballsight.geometry.frame import Detection, Frame, Hint
from ballsight.geometry.rig import Rig

FORGET_S = 1.0  # after a longer gap, earlier frames say nothing about motion


@dataclass
class Observation:
    """What one frame showed."""

    outlook: Outlook = field(default_factory=Outlook)
    frozen: bool = False
    scene_motion: list[list[float]] | None = None  # None unless it was searched
    detections: list[Detection] = field(default_factory=list)
    recovered: list[tuple[Hint, Detection]] = field(default_factory=list)
    late: list[Detection] = field(default_factory=list)
    failed_in: str | None = None  # the method that did


class Perception(Protocol):
    """For each frame: `inspect`, `look_out`, `take`, `detect`; once the answer is out, `explore` and `settle`.

    `recover` may follow either search.
    A failure is noted in the observation, and raised as a fault. Only `recover` just gives nothing, since it is called
    in the middle of the tracker's work.
    """

    @property
    def observation(self) -> Observation: ...
    def inspect(self, frame: Frame) -> Observation: ...
    def look_out(self, rig: Rig | None) -> Outlook: ...
    def take(self, rig: Rig | None) -> np.ndarray | None: ...
    def detect(self, hints: Sequence[Hint]) -> list[Detection]: ...
    def recover(self, hint: Hint) -> Detection | None: ...
    def explore(self, hints: Sequence[Hint], *, hurry: bool) -> list[Detection]: ...
    def settle(self, balls: Sequence[Detection], rig: Rig | None) -> None: ...


class ImagePerception:
    _frame: Frame

    def __init__(self, detector: Detector, lookout: Lookout | None = None, *, ftoc: bool = True) -> None:
        self.detector, self.lookout, self._ftoc = detector, lookout or Lookout(), ftoc
        self.observation, self._tracebacks = Observation(), TracebackLog()
        self._image: np.ndarray | None = None
        self._t_taken_ns: int | None = None

    @contextmanager
    def _guarded(self, stage: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # a runtime's errors share no narrower base
            self._tracebacks.report("the detector", error)
            self.observation.failed_in, self._t_taken_ns = stage, None
            raise FrameFaultError("inference_error") from error

    def inspect(self, frame: Frame) -> Observation:
        last, self._image, self._frame, self.observation = self._image, frame.image, frame, Observation()
        with self._guarded("inspect"):
            self.observation.frozen = last is not None and not largest_change(frame.image, last, 1, 1, 0)[0]
        return self.observation

    def look_out(self, rig: Rig | None) -> Outlook:
        with self._guarded("look_out"):
            self.observation.outlook = self.lookout.check(self._frame, rig)
        return self.observation.outlook

    def take(self, rig: Rig | None) -> np.ndarray | None:
        """How the scene moved, or None if the picture repeats the last."""
        t_ns = self._frame.t_capture_ns
        with self._guarded("take"):
            if self._t_taken_ns is None or t_ns - self._t_taken_ns > FORGET_S * 1e9:
                self.detector.restart(self._frame)
            self._t_taken_ns, motion = t_ns, self.detector.take(self._frame, rig, frozen=self.observation.frozen)
        self.observation.scene_motion = None if motion is None else motion.tolist()
        return motion

    def detect(self, hints: Sequence[Hint]) -> list[Detection]:
        with self._guarded("detect"):
            self.observation.detections = self.detector.detect(hints)
        return self.observation.detections

    def recover(self, hint: Hint) -> Detection | None:
        with suppress(FrameFaultError), self._guarded("recover"):
            if self._ftoc and (found := self.detector.recover(hint)):
                self.observation.recovered.append((hint, found))
                return found
        return None

    def explore(self, hints: Sequence[Hint], *, hurry: bool = False) -> list[Detection]:
        """The balls at these further hints, and unless in a `hurry`, new ones."""
        with self._guarded("explore"):
            self.observation.late = self.detector.explore(hints, hurry=hurry)
        return self.observation.late

    def settle(self, balls: Sequence[Detection], rig: Rig | None) -> None:
        """The housekeeping, which spares the tracked `balls`."""
        with self._guarded("settle"):
            self.detector.settle(balls)
            self.lookout.settle(self._frame, rig)
