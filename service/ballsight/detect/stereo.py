"""Detection with a stereo camera, fixed or riding on a base. Depth needs sharp centres, in both eyes."""

from collections.abc import Sequence

import numpy as np

from ballsight.detect.alignment import Alignment
from ballsight.detect.centring import Centring, learnt_background, riding_backgrounds
from ballsight.detect.detector import Detector, MakeSearch
from ballsight.detect.shake import shift_px
from ballsight.geometry.frame import Detection, Frame, Hint
from ballsight.geometry.mount import STILL
from ballsight.geometry.pairing import missing_partners
from ballsight.geometry.rig import Rig


class StereoDetector(Detector):
    def __init__(self, make_search: MakeSearch, rig: Rig, ball_diameter_m: float) -> None:
        self._rig, self._ball_diameter_m, self._centring = rig, ball_diameter_m, Centring(learnt_background)
        size_px = 2 * rig.width_px, rig.height_px
        super().__init__(make_search(*size_px), *size_px, eyes=2)

    def take(self, frame: Frame, rig: Rig | None, *, frozen: bool) -> np.ndarray | None:
        assert rig
        image = self._light.apply(frame.image, self.history.background)
        if frozen or self._repeat_check.repeats(image, self.history.frame, frame.t_capture_ns, eyes=2):
            return None
        self.history.push(image, self._shaking(rig), frame.image_on_device if image is frame.image else None)
        self._rig = rig
        return STILL

    def _shaking(self, rig: Rig) -> np.ndarray:
        """How it has moved the picture since the last frame."""
        before, now = (np.zeros(6) if one.shake is None else one.shake for one in (self._rig, rig))
        return STILL if rig.shake is self._rig.shake else np.column_stack([np.eye(2), shift_px(rig, now - before)])

    def detect(self, hints: Sequence[Hint]) -> list[Detection]:
        """A track needs three measurements, so a new ball cannot change this frame's message, and may wait."""
        return self._with_partners(self._finish(self._search.search_near(self.history, hints)))

    def explore(self) -> list[Detection]:
        return self._with_partners(self._finish_new(self._search.explore(self.history)))

    def settle(self, balls: Sequence[Detection]) -> None:
        self._centring.settle(balls)
        super().settle(balls)

    def _with_partners(self, found: list[Detection]) -> list[Detection]:
        places = missing_partners(self._rig, self._ball_diameter_m, found)
        return found + self._finish(self._search.look_again(self.history, places))

    def _finish(self, found: list[Detection]) -> list[Detection]:
        return [self._centring.centre(self.history, one) for one in self._visible(found)]

    def _finish_new(self, found: list[Detection]) -> list[Detection]:
        return self._finish(found)


class RidingDetector(StereoDetector):
    """It undoes the base's motion in the earlier frames, and marks the scenery that still seems to move."""

    def __init__(self, make_search: MakeSearch, rig: Rig, ball_diameter_m: float) -> None:
        super().__init__(make_search, rig, ball_diameter_m)
        self._alignment, self._centring = Alignment(rig), Centring(riding_backgrounds)

    def restart(self, frame: Frame) -> None:
        super().restart(frame)
        self._alignment.restart()

    def take(self, frame: Frame, rig: Rig | None, *, frozen: bool) -> np.ndarray | None:
        if (scene_motion := super().take(frame, rig, frozen=frozen)) is not None:
            self._alignment.apply(self.history, self._rig)
        return scene_motion

    def _shaking(self, rig: Rig) -> np.ndarray:
        return STILL  # the alignment undoes it with the rest

    def _learn_background(self, balls: Sequence[Detection]) -> None:
        if not self.history.shifted:  # else an older frame stands in for it
            super()._learn_background(balls)

    def _marked(self, found: list[Detection]) -> list[Detection]:
        history = self.history
        return [one._replace(scenery=history.shifted and history.was_there(one)) for one in self._visible(found)]

    def _finish(self, found: list[Detection]) -> list[Detection]:
        return [self._centring.centre(self.history, one) for one in self._marked(found)]

    def _finish_new(self, found: list[Detection]) -> list[Detection]:
        return [self._centring.centre(self.history, one) for one in self._marked(found) if not one.scenery]
