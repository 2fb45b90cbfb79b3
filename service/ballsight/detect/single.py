"""Detection with one camera, which may pan, repeat its pictures, or be very large."""

import math
from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from ballsight.detect.detector import SPECK_PX, Detector, MakeSearch
from ballsight.detect.ego_motion import EgoMotion
from ballsight.geometry.frame import Detection, Frame, Hint
from ballsight.geometry.mount import STILL
from ballsight.geometry.rig import Rig

MAX_SHORT_SIDE_PX = 1300  # larger frames are searched reduced: their ball is large in proportion
CLEAR_CONFIDENCE = 0.6
DRIFT_PX = 1.0  # the detector bears with so much of the scene's motion unmeasured, but a pose does not


class SingleDetector(Detector):
    def __init__(self, make_search: MakeSearch, width_px: int, height_px: int, *, has_pose: bool) -> None:
        self._drift_px = 0.0 if has_pose else DRIFT_PX
        self._scale = math.ceil(min(width_px, height_px) / MAX_SHORT_SIDE_PX)
        size_px = width_px // self._scale, height_px // self._scale
        super().__init__(make_search(*size_px), *size_px, eyes=1)
        self.restart(Frame(np.zeros((height_px, width_px, 3), np.uint8), 0, 0))

    def _reduce(self, image: np.ndarray) -> np.ndarray:
        if self._scale == 1:
            return image
        rows, columns = (side // self._scale for side in image.shape[:2])
        whole = image[: rows * self._scale, : columns * self._scale]
        return cv2.resize(whole, (columns, rows), interpolation=cv2.INTER_AREA)

    def restart(self, frame: Frame) -> None:
        super().restart(replace(frame, image=self._reduce(frame.image)))
        self._ego = EgoMotion(self.history.frame, frame.t_capture_ns, self._drift_px)

    def take(self, frame: Frame, rig: Rig | None, *, frozen: bool) -> np.ndarray | None:
        if self._repeat_check.repeats(image := self._reduce(frame.image), frame.t_capture_ns):
            return None
        self.history.finish()  # the light is judged against the whole background
        image, fill = self._light.apply(image, self.history.background)
        if fill and self._ego.is_moving:  # the scene's motion is measured in even light
            fill((slice(0, len(image)), slice(0, image.shape[1])))
            fill = None
        motion, middle_px = self._ego.follow(image, frame.t_capture_ns), np.array(image.shape[1::-1]) / 2
        self.history.push(image, motion @ (*middle_px, 1) - middle_px, fill)
        return motion if motion is STILL else motion * (1, 1, self._scale)

    def detect(self, hints: Sequence[Hint]) -> list[Detection]:
        """The search for new balls can wait only if the likeliest track has clearly been found."""
        found = self._finish(self._search.search_near(self.history, [_scaled(hint, 1 / self._scale) for hint in hints]))
        self._explored = False
        sure = hints and any(one.confidence > CLEAR_CONFIDENCE and hints[0].admits(one) for one in found)
        return found if sure else sorted(found + self.explore(()), key=lambda one: -one.confidence)

    def explore(self, hints: Sequence[Hint], *, hurry: bool = False) -> list[Detection]:
        explored, self._explored = self._explored, True
        return [] if explored or hurry else self._finish(self._search.explore(self.history, ()))

    def recover(self, hint: Hint) -> Detection | None:
        return super().recover(_scaled(hint, 1 / self._scale))

    def settle(self, balls: Sequence[Detection]) -> None:
        super().settle([_scaled(ball, 1 / self._scale) for ball in balls])
        self._ego.settle()

    def _finish(self, found: list[Detection]) -> list[Detection]:
        # Stereo cannot ask whether a speck has changed: its far ball hardly moves.
        moving = (one for one in self._visible(found) if one.diameter_px > SPECK_PX or self.history.has_changed(one))
        return [_scaled(one, self._scale) for one in moving]


def _scaled[Located: (Detection, Hint)](spot: Located, scale: float) -> Located:
    if scale == 1:
        return spot
    lengths = {name: getattr(spot, name) * scale for name in spot._fields if name.endswith("_px")}
    return spot._replace(**lengths | {name: lengths[name] + (scale - 1) / 2 for name in ("u_px", "v_px")})
