"""How far down the court a ball is, by the two eyes alone. The filter would draw a far, slow thing nearer."""

from collections.abc import Sequence

from ballsight.flight.conditions import Conditions
from ballsight.flight.model import DISPARITY_PX, X
from ballsight.geometry.frame import Detection
from ballsight.geometry.pairing import MAX_RANGE_M
from ballsight.geometry.rig import Rig

KEPT = 0.75  # of the earlier pairs' weight, with each new one; a shot soon leaves its first places behind


class StereoDepth:
    def __init__(self) -> None:
        self.nearest_x_m = 0.0  # that the pairs allow, given what is known of the disparity offset
        self._weight = 0.0
        self._t_ns: int | None = None

    def add(self, t_ns: int, rig: Rig, pair: Sequence[Detection], conditions: Conditions) -> None:
        """Each instant counts once."""
        if t_ns == self._t_ns:
            return
        self._t_ns, (left, right) = t_ns, pair
        offset_px = conditions.mean[DISPARITY_PX] - conditions.sigma(DISPARITY_PX)
        least_px = rig.focal_px * rig.baseline_m / MAX_RANGE_M
        disparity_px = max(rig.rectify(left)[0] - rig.rectify(right)[0] - offset_px, least_px)
        weight = 1 / (left.sigma_px**2 + right.sigma_px**2)
        self._weight = KEPT * self._weight + weight
        self.nearest_x_m += (float(rig.point_at(left, disparity_px)[X]) - self.nearest_x_m) * weight / self._weight
