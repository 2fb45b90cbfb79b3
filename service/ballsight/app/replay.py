"""Runs the tracker again on a recording's detections."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from ballsight.app.parts import PartChooser
from ballsight.camera.source import Fault, SourceState
from ballsight.common.errors import FrameFaultError
from ballsight.config.settings import InterceptSettings, Settings
from ballsight.detect.lookout import Outlook
from ballsight.detect.perception import Observation
from ballsight.geometry.frame import Detection, Frame, Hint
from ballsight.geometry.rig import Rig
from ballsight.pipeline import Pipeline, Run
from ballsight.record.layout import StoredDetection, StoredObservation
from ballsight.record.reader import Recording
from ballsight_proto import BallState

NO_PIXELS = np.zeros((0, 0, 3), np.uint8)
# With other settings, or in a later release, a hint may lie a little apart from the recorded one.
SAME_HINT_PX, SAME_HINT_RATIO = 1.0, 1.1
# What the service adds outside the pipeline.
ADDED = {"t_publish_ns": True, "side_port": True, "health": {"warnings", "poses_dropped"}}


def _detection(stored: StoredDetection) -> Detection:
    return Detection(*(getattr(stored, name) for name in Detection._fields))


class RecordedPerception:
    """Gives for each frame what was recorded of it."""

    _stored: StoredObservation
    observation = Observation()

    def cue(self, stored: StoredObservation) -> None:
        self._stored = stored

    def _fail_as(self, stage: str) -> None:
        if self._stored.failed_in == stage:
            raise FrameFaultError("inference_error")

    def inspect(self, frame: Frame) -> Observation:
        self._fail_as("inspect")
        failed_in = "recover" if self._stored.failed_in == "recover" else None
        self.observation = Observation(frozen=self._stored.frozen, failed_in=failed_in)
        return self.observation

    def look_out(self, rig: Rig | None) -> Outlook:
        self._fail_as("look_out")
        self.observation.outlook = Outlook(**{name: value for name, value in self._stored if name in Outlook._fields})
        return self.observation.outlook

    def take(self, rig: Rig | None) -> np.ndarray | None:
        self._fail_as("take")
        return None if self._stored.scene_motion is None else np.array(self._stored.scene_motion)

    def detect(self, hints: Sequence[Hint]) -> list[Detection]:
        self._fail_as("detect")
        self.observation.detections = [*map(_detection, self._stored.detections)]
        return self.observation.detections

    def recover(self, hint: Hint) -> Detection | None:
        near = [one for one in self._stored.recovered if one.found.eye == hint.eye]
        best = min(near, key=lambda one: math.dist(one.sought_px, hint[1:3]), default=None)
        if not best or math.dist(best.sought_px, hint[1:3]) > SAME_HINT_PX:
            return None
        return _detection(best.found) if best.found.diameter_px / hint.diameter_px < SAME_HINT_RATIO else None

    def explore(self, hints: Sequence[Hint], *, hurry: bool) -> list[Detection]:
        self._fail_as("explore")
        return [*map(_detection, self._stored.late)]

    def settle(self, balls: Sequence[Detection], rig: Rig | None) -> None:
        self._fail_as("settle")


def _intercept_of(state: BallState) -> InterceptSettings | None:
    if state.health and state.health.hit_height:
        return InterceptSettings(height=state.health.hit_height)
    return (
        InterceptSettings(plane_x=state.health.plane_x) if state.health and state.health.plane_x is not None else None
    )


def replay(recording: Recording, settings: Settings) -> Iterator[tuple[BallState, bool]]:
    """Each state, and whether it equals the recorded one in every bit."""
    opening, perception = recording.opening, RecordedPerception()
    calibration = next((entry.calibration for entry in recording.entries(quiet=True) if entry.observation), None)
    chooser = PartChooser(
        settings, (opening.width_px, opening.height_px), lambda _: perception, live=opening.run.origin == "live"
    )
    run = Run(**opening.run.model_dump(exclude={"valid_for_ns", "delay"}))
    pipeline, source = (
        Pipeline(run, chooser, calibration, settings.intercept),
        SourceState(opening.fps, opening.run.delay),
    )
    intercept = recording.settings.intercept
    for entry in recording.entries():
        old, poses = entry.state, tuple(entry.poses)
        if (ordered := _intercept_of(old)) and ordered.model_dump() != intercept.model_dump():
            pipeline.hit_at(intercept := ordered)
        if entry.observation and old.frame is not None and old.t_capture_ns is not None:
            perception.cue(entry.observation)
            timing = entry.observation.timing
            source = SourceState(timing.fps, timing.delay) if timing else SourceState(opening.fps, opening.run.delay)
            frame = Frame(NO_PIXELS, old.frame, old.t_capture_ns, old.t_arrival_ns, entry.calibration, poses=poses)
            state = pipeline.step(frame, source)
            pipeline.settle()
        else:
            state = pipeline.fault(Fault(old.status, poses), source)
        pipeline.hear(entry.reports)
        same = state.model_dump(exclude=ADDED) == old.model_dump(exclude=ADDED)  # type: ignore[arg-type]
        yield state.model_copy(update={"origin": "replay", "clock_id": "file"}), same
