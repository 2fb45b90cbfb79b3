"""The core: a frame in, a state out. It reads no clock, socket or file, so live runs and replays agree."""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from ballsight.audit.auditor import Auditor
from ballsight.camera.source import Fault, SourceState
from ballsight.common.errors import WELL, FrameFaultError
from ballsight.common.tracebacks import TracebackLog
from ballsight.config.settings import InterceptSettings
from ballsight.detect.perception import Observation, Perception
from ballsight.geometry.frame import Detection, Frame
from ballsight.geometry.mount import STILL, Mount, Viewpoint
from ballsight.geometry.optics import Calibration
from ballsight.geometry.reports import CameraReport, cued_hints
from ballsight.geometry.rig import Rig
from ballsight.track.ledger import Ledger
from ballsight.track.lifecycle import MultiTracker
from ballsight.track.revision import Reviser, TrackedFrame
from ballsight_proto import Ball, BallState, BasePose, Event, Health, Knot

FROZEN_S = 0.1  # a real sensor has noise, so a live picture that stays the same for this long is stuck


@dataclass(frozen=True)
class Run:
    """What is the same in every message of a run."""

    run_id: str
    origin: str
    clock_id: str
    device: str


@dataclass(frozen=True)
class Parts[AnyPerception: Perception]:
    """All that differs from one set-up to another."""

    mount: Mount
    perception: AnyPerception
    tracker: MultiTracker[Any]
    auditor: Auditor
    revisers: Sequence[Reviser] = ()


class Pipeline[AnyPerception: Perception]:
    """Call `step` for each frame, and `settle` once its state has been sent. A failure in either becomes a fault."""

    def __init__(
        self,
        run: Run,
        choose_parts: Callable[[Calibration | None, Ledger], Parts[AnyPerception]],
        calibration: Calibration | None,
        intercept: InterceptSettings,
        on_stage: Callable[[str], None] = lambda stage: None,
    ) -> None:
        """The parts are chosen now, and again only if the camera's calibration changes. `on_stage` hears each end."""
        self.run, self._choose_parts, self._intercept, self._on_stage = run, choose_parts, intercept, on_stage
        self._ledger, self._seq, self._tracebacks = Ledger(), 0, TracebackLog()
        self._calibration, self._parts = calibration, choose_parts(calibration, self._ledger)
        self._view = Viewpoint(0, None)
        self._index: int | None = None
        self._frames_dropped = self.frames_hurried = self._t_fresh_ns = 0
        self._unsettled, self._asked = False, deque[InterceptSettings](maxlen=1)
        self.heard: Sequence[CameraReport] = ()
        self._warnings: tuple[str, ...] = ()
        self._late_fault: str | None = None  # from `settle`, for the next message

    @property
    def perception(self) -> AnyPerception:
        return self._parts.perception

    @property
    def revisers(self) -> Sequence[Reviser]:
        return self._parts.revisers

    @property
    def rig(self) -> Rig | None:
        """Where the camera was for the last frame that had a pose."""
        return self._view.rig

    def measured(self, ball: Ball | None) -> Sequence[Detection]:
        """The last frame's detections of this ball."""
        return self._parts.tracker.measured(ball.id) if ball else ()

    def hit_at(self, intercept: InterceptSettings) -> None:
        """From the next message on. Any thread may call it."""
        self._asked.append(intercept)

    def step(self, frame: Frame, source: SourceState) -> BallState:
        self.settle()
        self._frames_dropped += 0 if self._index is None else frame.index - self._index - 1
        self._index = frame.index
        self._ledger.advance(frame.t_capture_ns)
        try:
            self._follow(frame, source)
            if finding := self._parts.auditor.finding:  # the tracking goes on, since later flights may clear it
                raise FrameFaultError(finding.status)
            ball, others = self._conclude()
            state = self._message("tracking" if ball else "searching", frame, source, ball=ball, others=others)
        except Exception as error:
            return self._message(self._name_fault(error), frame, source)
        self._on_stage("predict")
        return state

    def settle(self, *, hurry: bool = False) -> None:
        """The work that could wait until the state was out. In a `hurry`, it does not search for new balls."""
        if not self._unsettled:
            return
        self._unsettled, tracker = False, self._parts.tracker
        self.frames_hurried += hurry
        try:
            late = self.perception.explore(tracker.resume(self._view), hurry=hurry)
            tracker.catch_up(self._view, late, self.perception.recover)
            self.perception.settle(tracker.measured(), self._view.rig)
            if shown := self._parts.auditor.watch(self._view, self.perception.observation.detections + late):
                tracker.check_offset(shown.offset_px, shown.offset_sigma_px)
        except Exception as error:
            self._late_fault = self._name_fault(error)

    def hear(self, reports: Sequence[CameraReport]) -> None:
        """What the other cameras have sent. Call it after each `settle`, with or without any."""
        self.heard = reports
        try:
            self._parts.tracker.hear(self._ledger.now_ns, reports)
        except Exception as error:
            self._late_fault = self._name_fault(error)

    def cues(self) -> tuple[Knot, ...]:
        return self._parts.tracker.cues()

    def report(self, name: str, state: BallState) -> CameraReport:
        """What this camera tells the service of a frame that has been settled."""
        found, believed = self.perception.observation, self.measured(state.ball)
        seen = [*found.detections, *found.late, *(one for _, one in found.recovered)] if state.status in WELL else []
        return CameraReport.of(name, state, self.rig, believed, seen)

    def fault(self, fault: Fault, source: SourceState) -> BallState:
        """The message for when there is no frame."""
        self._take_poses(fault.poses)
        return self._message(fault.status, None, source)

    def finish(self) -> tuple[Event, ...]:
        """The recent events, with those that were still waiting for later frames when the source ended."""
        for reviser in self._parts.revisers:
            reviser.finish()
        return self._ledger.events

    def _name_fault(self, error: Exception) -> str:
        if isinstance(error, FrameFaultError):
            return error.status
        self._tracebacks.report("tracking", error)
        self._parts.tracker.reset()
        return "internal_error"

    def _take_poses(self, poses: Sequence[BasePose]) -> None:
        self._intercept = self._asked.pop() if self._asked else self._intercept
        for pose in poses:
            if self._parts.mount.add(pose) and pose.plane_x is not None:
                self._intercept = InterceptSettings(plane_x=pose.plane_x)

    def _follow(self, frame: Frame, source: SourceState) -> None:
        """Moves the tracks on to this frame."""
        if frame.calibration is not self._calibration:
            self._parts = self._choose_parts(frame.calibration, self._ledger)
            self._calibration = frame.calibration
        self._take_poses(frame.poses)
        perception, tracker, t_ns = self.perception, self._parts.tracker, frame.t_capture_ns
        observation = perception.inspect(frame)
        self._t_fresh_ns = self._t_fresh_ns if observation.frozen else t_ns
        rig = self._locate(t_ns)
        self._refuse_unusable(observation, t_ns)
        scene_motion = perception.take(rig)
        if rig and observation.outlook.aim and scene_motion is not None and (scene_motion != STILL).any():
            rig = rig.panned(scene_motion)
        self._view = view = Viewpoint(
            t_ns, rig, STILL if scene_motion is None else scene_motion, source.delay.sigma_ns / 1e9
        )
        if scene_motion is None:
            tracker.repeat(view)
            return
        hints = tracker.predict(view) + cued_hints(view, frame.cues)
        self._on_stage("hints")
        detections = perception.detect(hints)
        self._on_stage("detect")
        tracker.update(view, detections, perception.recover)
        if observation.failed_in:
            raise FrameFaultError("inference_error")
        self._unsettled = True
        self._on_stage("track")

    def _locate(self, t_ns: int) -> Rig | None:
        """Where the camera is, by all that is known."""
        auditor, stated = self._parts.auditor, self._parts.mount.rig_at(t_ns)
        auditor.check_rig(stated)
        outlook = self.perception.look_out(rig := auditor.corrected(stated))
        self._warnings = outlook.warnings
        if outlook.survey:
            if (change := auditor.take_survey(outlook.survey, stated)).new_sigma_px is not None:
                self._parts.tracker.trust_offset(change.new_sigma_px)
            else:
                self._parts.tracker.move_offset(change.offset_px)
            rig = auditor.corrected(stated)
        if rig and outlook.aim:
            return rig.aimed(outlook.aim)
        return rig and rig.shaken(outlook.shake, outlook.shake_sigma_px)

    def _refuse_unusable(self, observation: Observation, t_ns: int) -> None:
        if observation.outlook.camera_moved:
            raise FrameFaultError("camera_moved")
        if observation.outlook.checking:
            raise FrameFaultError("checking")
        if self.run.origin == "live" and t_ns - self._t_fresh_ns > FROZEN_S * 1e9:
            raise FrameFaultError("bad_frames")
        if status := self._late_fault:
            self._late_fault = None
            raise FrameFaultError(status)

    def _conclude(self) -> tuple[Ball | None, tuple[Ball, ...]]:
        ball, others = self._parts.tracker.conclude(self._intercept)
        detections = self.perception.observation.detections
        for reviser in self._parts.revisers:
            ball = reviser.revise(TrackedFrame(self._view, self._intercept, self.measured(ball), detections), ball)
        return ball, others

    def _message(self, status: str, frame: Frame | None, source: SourceState, **balls: Any) -> BallState:
        auditor = self._parts.auditor
        finding = auditor.finding
        health = Health(
            device=self.run.device,
            frames_dropped=self._frames_dropped,
            warnings=source.warnings + self._warnings + auditor.warnings,
            advice=finding.advice if finding and finding.status == status else None,
            capture_delay=source.delay.basis,
            capture_delay_ms=source.delay.ns / 1e6 if source.delay.basis else None,
            poses_dropped={**source.poses_dropped, **self._parts.mount.poses_dropped},
            plane_x=None if self._intercept.height else self._intercept.plane_x,
            hit_height=self._intercept.height,
            takes_poses=self._parts.mount.takes_poses,
            **auditor.health(self._parts.tracker.health()),
        )
        state = BallState(
            run_id=self.run.run_id,
            seq=self._seq,
            origin=self.run.origin,
            clock_id=self.run.clock_id,
            frame=frame.index if frame else None,
            t_capture_ns=frame.t_capture_ns if frame else None,
            t_arrival_ns=frame.t_arrival_ns if frame else None,
            valid_for_ns=source.valid_for_ns if status in WELL else 0,
            status=status,
            events=self._ledger.events if frame else (),
            health=health,
            **balls,
        )
        self._seq += 1
        return state
