"""The core: a frame in, a state out. It reads no clock, socket or file, so live runs and replays agree."""

import itertools
import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, Protocol, TypeVar

import numpy as np

from ballsight.base import BaseTrack
from ballsight.calibration import Calibration
from ballsight.camera.delay import Delay
from ballsight.flight.model import DISPARITY_PX
from ballsight.frame import Detection, Frame
from ballsight.perception import Eyes, InferenceError
from ballsight.rig import Rig
from ballsight.settings import InterceptSettings, Settings
from ballsight.track.ledger import Ledger
from ballsight.track.pixels import PixelTracker
from ballsight.track.stereo import StereoTracker
from ballsight_proto import Ball, BallState, BasePose, Health

FROZEN_S = 0.1
AnyEyes = TypeVar("AnyEyes", bound=Eyes, covariant=True)


@dataclass(frozen=True)
class Run:
    """What is the same in every message of a run."""

    run_id: str
    origin: str
    clock_id: str
    device: str
    valid_for_ns: int
    delay: Delay


class Reviser(Protocol):
    """An optional last stage, such as another predictor. It gets the ball in play, and this frame's sightings of it."""

    def __call__(
        self, pipeline: "Pipeline[Eyes]", t_ns: int, ball: Ball | None, seen: Sequence[Detection]
    ) -> Ball | None: ...


class Pipeline(Generic[AnyEyes]):
    """Call `step` for each frame, and `settle` once its state has been sent."""

    def __init__(self, settings: Settings, run: Run, eyes: AnyEyes, calibration: Calibration | None) -> None:
        self.settings, self.run, self.eyes = settings, run, eyes
        self.ledger, self._seq = Ledger(), itertools.count()
        self._index: int | None = None
        self._t_unsettled_ns: int | None = None
        self._frames_dropped = self._t_fresh_ns = 0
        self._failed_late = False
        self._base = BaseTrack(settings.base) if settings.base else None
        self.revisers: list[Reviser] = []
        self.poses_dropped = Counter[str]()  # before they reached the pipeline
        self.warnings: tuple[str, ...] = ()
        self.mark: Callable[[str], None] = lambda stage: None  # called as each stage ends
        self._mount(calibration)

    def _mount(self, calibration: Calibration | None) -> None:
        self._calibration = calibration
        self.rig = Rig.from_settings(calibration, self.settings.camera) if calibration else None
        self._tracker: StereoTracker | PixelTracker = PixelTracker(self.ledger)
        if self.rig:
            self._tracker = StereoTracker(self.ledger, self.rig, self.settings, self.run.delay.sigma_ns / 1e9)
        self.eyes.mount(self.rig)

    def _take_poses(self, poses: tuple[BasePose, ...]) -> None:
        plane_x_m = None
        for pose in poses:
            if self._base and self._base.add(pose) and pose.plane_x is not None:
                plane_x_m = pose.plane_x
        if plane_x_m is not None and isinstance(self._tracker, StereoTracker):
            moved = self.settings.model_copy(update={"intercept": InterceptSettings(plane_x=plane_x_m)})
            self._tracker.settings = self.settings = moved

    def step(self, frame: Frame) -> BallState:
        self.settle()
        self._frames_dropped += 0 if self._index is None else frame.index - self._index - 1
        self._index, t_ns = frame.index, frame.t_capture_ns
        if frame.calibration is not self._calibration:
            self._mount(frame.calibration)
        self.ledger.advance(t_ns)
        self._take_poses(frame.poses)
        try:
            fault = self._follow(frame)
        except InferenceError:
            fault = "inference_error"
        if fault:
            return self._message(fault, frame, valid_for_ns=0)
        ball, others = self._tracker.report()
        for revise in self.revisers:
            ball = revise(self, t_ns, ball, self._tracker.measured(ball.id) if ball else ())
        state = self._message(
            "tracking" if ball else "searching", frame, self.run.valid_for_ns, ball=ball, others=others
        )
        self.mark("predict")
        return state

    def _follow(self, frame: Frame) -> str | None:
        """Moves the tracks on to this frame, or names the fault that prevents it."""
        t_ns, sight = frame.t_capture_ns, self.eyes.inspect(frame)
        self._t_fresh_ns = self._t_fresh_ns if sight.frozen else t_ns
        if self._base and self.rig:
            if not (motion := self._base.at(t_ns)):
                return "no_pose"
            self.rig.ride(motion)
        if sight.camera_moved:
            return "camera_moved"
        if self.run.origin == "live" and t_ns - self._t_fresh_ns > FROZEN_S * 1e9:  # a real sensor has noise
            return "bad_frames"
        if self._failed_late:
            self._failed_late = False
            return "inference_error"
        if sight.frozen and self.rig:  # the ball flies on, so the tracks coast
            self._tracker.predict(t_ns)
        elif (scene_motion := self.eyes.take()) is not None:  # else one camera repeats its last answer
            self._measure(t_ns, scene_motion)
        return None

    def _measure(self, t_ns: int, scene_motion: np.ndarray) -> None:
        if isinstance(self._tracker, PixelTracker):
            self._tracker.carry(scene_motion)
        hints = self._tracker.predict(t_ns)
        self.mark("hints")
        detections = self.eyes.detect(hints)
        self.mark("detect")
        self._tracker.update(t_ns, detections, self.eyes.recover)
        self._t_unsettled_ns = t_ns
        self.mark("track")

    def settle(self) -> None:
        t_ns, self._t_unsettled_ns = self._t_unsettled_ns, None
        try:
            if t_ns is not None and (late := self.eyes.explore(self._tracker.measured())):
                self._tracker.adopt(t_ns, late)
        except InferenceError:
            self._failed_late = True

    def fault(self, status: str, poses: tuple[BasePose, ...] = ()) -> BallState:
        """The message for when there is no frame."""
        self._take_poses(poses)
        return self._message(status, None, valid_for_ns=0)

    def _message(self, status: str, frame: Frame | None, valid_for_ns: int, **balls: Any) -> BallState:
        health: dict[str, Any] = {"device": self.run.device, "frames_dropped": self._frames_dropped}
        if self.run.delay.basis:
            health |= {"capture_delay": self.run.delay.basis, "capture_delay_ms": self.run.delay.ns / 1e6}
        if self._base:
            health["poses_dropped"] = self.poses_dropped + self._base.dropped
        if isinstance(self._tracker, StereoTracker):
            health["disparity_offset_px"] = self._tracker.conditions.mean[DISPARITY_PX]
            health["disparity_offset_sigma_px"] = math.sqrt(self._tracker.conditions.variance[DISPARITY_PX])
        return BallState(
            run_id=self.run.run_id,
            seq=next(self._seq),
            origin=self.run.origin,
            clock_id=self.run.clock_id,
            frame=frame.index if frame else None,
            t_capture_ns=frame.t_capture_ns if frame else None,
            t_arrival_ns=frame.t_arrival_ns if frame else None,
            valid_for_ns=valid_for_ns,
            status=status,
            events=self.ledger.events if frame else (),
            health=Health(**health, warnings=self.warnings),
            **balls,
        )
