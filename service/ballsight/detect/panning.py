"""Follows a single camera that pans, tilts or zooms. The scene's motion carries its aim, and the lines put it right."""

import math

from ballsight.detect.lookout import Lookout, Outlook
from ballsight.geometry.frame import LEFT, Frame
from ballsight.geometry.rig import Aim, Rig
from ballsight.survey.court_fit import ON_THE_SPOT, ZOOM, refine
from ballsight.survey.ridges import whiteness

MOVING_EVERY_S, STILL_EVERY_S = 0.1, 1.0  # between fits to the lines
SAME_PX = 0.7  # two fits of a still camera differ by less
LOST_S, LOST_PX = 1.0, 5.0  # the scene's motion alone is not trusted for longer, if it has come to more than this


class PanLookout(Lookout):
    """A camera whose lines are never found is taken to stand still."""

    def __init__(self) -> None:
        self._aim: Aim | None = None
        self._fitted: tuple[int, Aim] | None = None  # when the lines were last found, and what they gave
        self._t_tried_ns, self._lost = -(2**62), False

    def check(self, frame: Frame, rig: Rig | None) -> Outlook:
        if rig and self._lost and self._aim:  # nothing is settled in a fault
            self._fit(frame, rig.aimed(self._aim), rig)
        return super().check(frame, rig)._replace(aim=self._aim, camera_moved=self._lost)

    def settle(self, frame: Frame, rig: Rig | None) -> None:
        assert rig
        self._aim = rig.aim if self._fitted else None
        self._fit(frame, rig)

    def _fit(self, frame: Frame, rig: Rig, *others: Rig) -> None:
        """If it is due, starting from any of these rigs."""
        t_ns, moved_px = frame.t_capture_ns, _apart_px(rig, self._fitted[1]) if self._fitted else 0.0
        if t_ns - self._t_tried_ns < (MOVING_EVERY_S if moved_px > SAME_PX else STILL_EVERY_S) * 1e9:
            return
        self._t_tried_ns, white = t_ns, whiteness(frame.image)
        fits = (refine(white, start.lenses[LEFT], start.pose, ON_THE_SPOT) for start in (rig, *others))
        if fit := next((fit for fit in fits if fit.is_court), None):
            yaw_deg, pitch_deg, roll_deg = fit.pose[3:].tolist()
            aim = yaw_deg, pitch_deg, roll_deg, float(fit.lens[0]) * math.exp(fit.unknowns[ZOOM])
            self._aim = aim if _apart_px(rig, aim) > SAME_PX else rig.aim
            self._fitted, self._lost = (t_ns, self._aim), False
        elif self._fitted:
            self._lost |= moved_px > LOST_PX and t_ns - self._fitted[0] > LOST_S * 1e9


def _apart_px(rig: Rig, aim: Aim) -> float:
    """Roughly, halfway to the picture's side."""
    yaw, pitch, roll = (
        math.radians((own - other + 180) % 360 - 180) for own, other in zip(rig.aim[:3], aim, strict=False)
    )
    return math.hypot(
        rig.focal_px * math.hypot(yaw, pitch), rig.width_px / 4 * math.hypot(roll, aim[3] / rig.focal_px - 1)
    )
