"""The core: a frame in, a state out. It reads no clock, socket or file, so live runs and replays agree."""

import itertools
import math
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ballsight.base import BaseTrack
from ballsight.calibration import Calibration
from ballsight.camera.delay import Delay
from ballsight.detect.detector import Detector
from ballsight.detect.motion import largest_change
from ballsight.flight.model import DISPARITY_PX
from ballsight.frame import Detection, Frame
from ballsight.knock import KnockWatch
from ballsight.rig import Rig
from ballsight.settings import InterceptSettings, Settings
from ballsight.track.ledger import Ledger
from ballsight.track.pairing import missing_partners
from ballsight.track.pixels import PixelTracker
from ballsight.track.stereo import StereoTracker
from ballsight_proto import BallState, BasePose, Health

FROZEN_S = 0.1
FORGET_S = 1.0  # after a longer gap, earlier frames say nothing about motion


@dataclass(frozen=True)
class Run:
    """What is the same in every message of a run."""

    run_id: str
    origin: str
    clock_id: str
    device: str
    valid_for_ns: int
    delay: Delay


class Pipeline:
    """Call `step` for each frame, and `settle` once its state has been sent."""

    def __init__(self, settings: Settings, run: Run, detector: Detector, calibration: Calibration | None) -> None:
        self._settings, self._run, self.detector = settings, run, detector
        self._ledger, self._seq = Ledger(), itertools.count()
        self._last: Frame | None = None
        self._unsettled = False
        self._frames_dropped = self._t_fresh_ns = 0
        self._t_searched_ns: int | None = None
        self._base = BaseTrack(settings.base) if settings.base else None
        self.poses_dropped = Counter[str]()  # before they reached the pipeline
        self.warnings: tuple[str, ...] = ()
        self.mark: Callable[[str], None] = lambda stage: None  # called as each stage ends
        self._mount(calibration)

    def _mount(self, calibration: Calibration | None) -> None:
        self._calibration, self._knock = calibration, KnockWatch()
        self.rig = Rig.from_settings(calibration, self._settings.camera) if calibration else None
        self._tracker: StereoTracker | PixelTracker = PixelTracker(self._ledger)
        if self.rig:
            self._tracker = StereoTracker(self._ledger, self.rig, self._settings, self._run.delay.sigma_ns / 1e9)
            if self._base:
                self.detector.ride(self.rig)

    def _take_poses(self, poses: tuple[BasePose, ...]) -> None:
        plane_x_m = None
        for pose in poses:
            if self._base and self._base.add(pose) and pose.plane_x is not None:
                plane_x_m = pose.plane_x
        if plane_x_m is not None and isinstance(self._tracker, StereoTracker):
            moved = self._settings.model_copy(update={"intercept": InterceptSettings(plane_x=plane_x_m)})
            self._tracker.settings = self._settings = moved

    def step(self, frame: Frame) -> BallState:
        self.settle()
        last, self._last, t_ns = self._last, frame, frame.t_capture_ns
        self._frames_dropped += frame.index - last.index - 1 if last else 0
        if changed := frame.calibration is not self._calibration:
            self._mount(frame.calibration)
            self._t_searched_ns = None
        self._ledger.advance(t_ns)
        self._take_poses(frame.poses)
        if self._base and self.rig:
            if not (motion := self._base.at(t_ns)):
                return self._message("no_pose", frame, valid_for_ns=0)
            self.rig.ride(motion)
        if self._knock.check(frame.image, t_ns):
            return self._message("camera_moved", frame, valid_for_ns=0)
        frozen = last is not None and not changed and not largest_change(frame.image, last.image, 1)
        self._t_fresh_ns = self._t_fresh_ns if frozen else t_ns
        if self._run.origin == "live" and t_ns - self._t_fresh_ns > FROZEN_S * 1e9:  # a real sensor has noise
            return self._message("bad_frames", frame, valid_for_ns=0)
        if self._t_searched_ns is None or t_ns - self._t_searched_ns > FORGET_S * 1e9:
            self.detector.restart(frame.image)
        self._t_searched_ns = t_ns
        if frozen and self.rig:  # the ball flies on, so the tracks coast
            self._tracker.predict(t_ns)
        elif (scene_motion := self.detector.take(frame)) is not None:  # one camera repeats its last answer
            self._unsettled = True
            self._follow(t_ns, scene_motion)
        ball, others = self._tracker.report()
        state = self._message(
            "tracking" if ball else "searching", frame, self._run.valid_for_ns, ball=ball, others=others
        )
        self.mark("predict")
        return state

    def _follow(self, t_ns: int, scene_motion: np.ndarray) -> None:
        if isinstance(self._tracker, PixelTracker):
            self._tracker.carry(scene_motion)
        hints = self._tracker.predict(t_ns)
        self.mark("hints")
        detections = self._with_partners(self.detector.detect(hints))
        self.mark("detect")
        self._tracker.update(
            t_ns, detections, self.detector.recover if self._settings.detector.ftoc else lambda _: None
        )
        self.mark("track")

    def _with_partners(self, detections: list[Detection]) -> list[Detection]:
        if not self.rig:
            return detections
        places = missing_partners(self.rig, self._settings.ball.diameter_m, detections)
        return detections + self.detector.look_again(places)

    def settle(self) -> None:
        if self._unsettled and self._last:
            self._unsettled = False
            if late := self.detector.explore():
                self._tracker.adopt(self._last.t_capture_ns, self._with_partners(late))
            self.detector.settle(self._tracker.measured())
            if self.rig and not self._base:
                self._knock.settle(self._last.image, self._last.t_capture_ns)

    def fault(self, status: str, poses: tuple[BasePose, ...] = ()) -> BallState:
        """The message for when there is no frame."""
        self._take_poses(poses)
        return self._message(status, None, valid_for_ns=0)

    def _message(self, status: str, frame: Frame | None, valid_for_ns: int, **balls: Any) -> BallState:
        health: dict[str, Any] = {"device": self._run.device, "frames_dropped": self._frames_dropped}
        if self._run.delay.basis:
            health |= {"capture_delay": self._run.delay.basis, "capture_delay_ms": self._run.delay.ns / 1e6}
        if self._base:
            health["poses_dropped"] = self.poses_dropped + self._base.dropped
        if isinstance(self._tracker, StereoTracker):
            health["disparity_offset_px"] = self._tracker.conditions.mean[DISPARITY_PX]
            health["disparity_offset_sigma_px"] = math.sqrt(self._tracker.conditions.variance[DISPARITY_PX])
        return BallState(
            run_id=self._run.run_id,
            seq=next(self._seq),
            origin=self._run.origin,
            clock_id=self._run.clock_id,
            frame=frame.index if frame else None,
            t_capture_ns=frame.t_capture_ns if frame else None,
            t_arrival_ns=frame.t_arrival_ns if frame else None,
            valid_for_ns=valid_for_ns,
            status=status,
            events=self._ledger.events if frame else (),
            health=Health(**health, warnings=self.warnings),
            **balls,
        )
