"""Detection with a stereo camera, fixed or riding on a base. Depth needs sharp centres, in both eyes."""

import itertools
from collections.abc import Sequence

import numpy as np

from ballsight.detect.alignment import Alignment
from ballsight.detect.centring import Centring, learnt_background, riding_backgrounds
from ballsight.detect.detector import Detector, MakeSearch
from ballsight.detect.far_centring import NO_BALL_SIGMA_PX, centre_far_balls
from ballsight.detect.peaks import merge
from ballsight.detect.shake import shift_px
from ballsight.geometry import court
from ballsight.geometry.frame import Detection, Frame, Hint
from ballsight.geometry.mount import STILL
from ballsight.geometry.pairing import missing_partners, pair_up
from ballsight.geometry.rig import Rig

ROUGH_PAIR_COST = 1.3  # two of the network's own centres that are this far from a pair may make one once centred
# The corners of the space in which most shots start: around the opponent's baseline, up to a server's reach.
STRIKING_ZONE_M = np.array(
    [
        *itertools.product(
            (court.NET_X_M + court.SERVICE_LINE_M, court.FURTHEST_X_M),
            (-court.DOUBLES_HALF_WIDTH_M, court.DOUBLES_HALF_WIDTH_M),
            (0.0, court.REACH_M),
        )
    ]
)


class StereoDetector(Detector):
    _backgrounds = staticmethod(learnt_background)

    def __init__(self, make_search: MakeSearch, rig: Rig, ball_diameter_m: float) -> None:
        self._rig, self._ball_diameter_m, self._centring = rig, ball_diameter_m, Centring(self._backgrounds)
        super().__init__(make_search(rig.width_px, rig.height_px), 2 * rig.width_px, rig.height_px, eyes=2)

    def take(self, frame: Frame, rig: Rig | None, *, frozen: bool) -> np.ndarray | None:
        assert rig
        if frozen or self._repeat_check.repeats(frame.image, frame.t_capture_ns, eyes=2):
            return None
        self.history.finish()  # the light is judged against the whole background
        image, fill = self._light.apply(frame.image, self._lit_as())
        self.history.push(image, self._shaking(rig), fill)
        self._rig = rig
        return STILL

    def _lit_as(self) -> np.ndarray:
        """The image whose brightness a new frame is brought to."""
        return self.history.background

    def _shaking(self, rig: Rig) -> tuple[float, float]:
        """How it has moved the picture since the last frame."""
        (u_before, v_before), (u_now, v_now) = shift_px(rig, self._rig.shake), shift_px(rig, rig.shake)
        return u_now - u_before, v_now - v_before

    def detect(self, hints: Sequence[Hint]) -> list[Detection]:
        self._found = self._finish(self._search.search_near(self.history, hints))
        return self._found

    def explore(self, hints: Sequence[Hint], *, hurry: bool = False) -> list[Detection]:
        likely = self._rig.box_around(STRIKING_ZONE_M)
        found = self._sifted(self._search.explore(self.history, hints, likely, hurry=hurry))
        places = missing_partners(self._rig, self._ball_diameter_m, found)
        found += self._sifted(merge(self._search.look_again(self.history, places), self._found + found))
        # Centring is slow, and only a detection that may start or extend a track needs it.
        moving = [one for one in (*self._found, *found) if not one.scenery]
        paired = set(itertools.chain(*pair_up(self._rig, self._ball_diameter_m, moving, ROUGH_PAIR_COST)))
        wanted = [one for one in found if one in paired or any(hint.admits(one) for hint in hints)]
        return self._centred(found, wanted)

    def settle(self, balls: Sequence[Detection]) -> None:
        self._centring.settle(balls)
        super().settle(balls)

    def _finish(self, found: list[Detection]) -> list[Detection]:
        found = self._sifted(found)
        return self._centred(found, found)

    def _sifted(self, found: list[Detection]) -> list[Detection]:
        return self._visible(found)

    def _centred(self, found: list[Detection], wanted: list[Detection]) -> list[Detection]:
        """With the `wanted` ones centred, and without those that then turn out to be no ball."""
        far = centre_far_balls(self.history, wanted)
        sharper = {one: far.get(one) or self._centring.centre(self.history, one) for one in wanted}
        return [sharper.get(one, one) for one in found if one not in far or far[one].sigma_px < NO_BALL_SIGMA_PX]


class RidingDetector(StereoDetector):
    """It undoes the base's motion in the earlier frames, and marks the scenery that still seems to move."""

    _backgrounds = staticmethod(riding_backgrounds)

    def __init__(self, make_search: MakeSearch, rig: Rig, ball_diameter_m: float) -> None:
        super().__init__(make_search, rig, ball_diameter_m)
        self._alignment = Alignment(rig)

    def restart(self, frame: Frame) -> None:
        super().restart(frame)
        self._alignment.restart()

    def take(self, frame: Frame, rig: Rig | None, *, frozen: bool) -> np.ndarray | None:
        if (scene_motion := super().take(frame, rig, frozen=frozen)) is not None:
            self._alignment.apply(self.history, self._rig, frame.t_capture_ns)
        return scene_motion

    def _lit_as(self) -> np.ndarray:
        return self.history.frame if self._alignment.is_moving else self.history.background

    def _shaking(self, rig: Rig) -> tuple[float, float]:
        return 0.0, 0.0  # the alignment undoes it with the rest

    def _learn_background(self, balls: Sequence[Detection]) -> None:
        if self._alignment.is_moving:  # an older frame stands in for it
            self.history.abandon_background()
            self.history.finish()
        else:
            super()._learn_background(balls)

    def _sifted(self, found: list[Detection]) -> list[Detection]:
        history = self.history
        return [one._replace(scenery=history.shifted and history.was_there(one)) for one in self._visible(found)]
