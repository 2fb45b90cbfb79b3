"""Runs the tracker again on a recording's detections."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from ballsight.assembly import add_revisers
from ballsight.frame import Detection, Frame, Hint
from ballsight.perception import InferenceError, Sight
from ballsight.pipeline import Pipeline
from ballsight.record.layout import Seen, Spot
from ballsight.record.reader import Recording
from ballsight.rig import Rig
from ballsight.settings import Settings
from ballsight_proto import BallState

NO_PIXELS = np.zeros((0, 0, 3), np.uint8)
# What the service adds outside the pipeline.
ADDED = {"t_publish_ns": True, "side_port": True, "health": {"warnings", "poses_dropped"}}


def _detection(spot: Spot) -> Detection:
    return Detection(**dict(spot))


class RecordedEyes:
    seen: Seen
    sight = Sight()

    def mount(self, rig: Rig | None) -> None:
        pass

    def _fail_as(self, stage: str) -> None:
        if self.seen.failed_in == stage:
            raise InferenceError(stage)

    def inspect(self, frame: Frame) -> Sight:
        self.sight = Sight(self.seen.camera_moved, self.seen.frozen)
        return self.sight

    def take(self) -> np.ndarray | None:
        self._fail_as("take")
        return None if self.seen.scene_motion is None else np.array(self.seen.scene_motion)

    def detect(self, hints: Sequence[Hint]) -> list[Detection]:
        self._fail_as("detect")
        self.sight.detections = [*map(_detection, self.seen.detections)]
        return self.sight.detections

    def recover(self, hint: Hint) -> Detection | None:
        # With other settings, or in a later release, the hint may lie a little apart from the recorded one.
        near = [one for one in self.seen.recovered if one.found.eye == hint.eye]
        best = min(near, key=lambda one: math.dist(one.sought_px, hint[1:3]), default=None)
        same = best and math.dist(best.sought_px, hint[1:3]) < 1 and best.found.diameter_px / hint.diameter_px < 1.1
        return _detection(best.found) if best and same else None

    def explore(self, balls: Sequence[Detection]) -> list[Detection]:
        self._fail_as("explore")
        return [*map(_detection, self.seen.late)]


def replay(recording: Recording, settings: Settings) -> Iterator[tuple[BallState, bool]]:
    """Each state, and whether it equals the recorded one in every bit."""
    calibration = next((entry.calibration for entry in recording.entries(quiet=True) if entry.seen), None)
    pipeline = Pipeline(settings, recording.run, eyes := RecordedEyes(), calibration)
    add_revisers(pipeline, (recording.opening.width_px, recording.opening.height_px))
    for entry in recording.entries():
        old, poses = entry.state, tuple(entry.poses)
        if entry.seen and old.frame is not None and old.t_capture_ns is not None:
            eyes.seen = entry.seen
            frame = Frame(NO_PIXELS, old.frame, old.t_capture_ns, old.t_arrival_ns, entry.calibration, poses=poses)
            state = pipeline.step(frame)
            pipeline.settle()
        else:
            state = pipeline.fault(old.status, poses)
        same = state.model_dump(exclude=ADDED) == old.model_dump(exclude=ADDED)  # type: ignore[arg-type]
        yield state.model_copy(update={"origin": "replay", "clock_id": "file"}), same
