"""How far down the court a ball is, by the two eyes alone. The filter would draw a far, slow thing nearer."""

import math
from collections.abc import Sequence

import numpy as np

from ballsight.flight.conditions import Conditions
from ballsight.flight.model import DISPARITY_PX, X
from ballsight.geometry.frame import LEFT, Detection
from ballsight.geometry.pairing import MAX_RANGE_M
from ballsight.geometry.rig import Rig

KEPT = 0.75  # of the earlier pairs' weight, with each new one; a shot soon leaves its first places behind
MISS_PAIRS = 6  # the miss is a mean of about this many, so that one pair that agrees by chance decides nothing


class StereoDepth:
    def __init__(self) -> None:
        self.nearest_x_m = 0.0  # that the pairs allow, given what is known of the disparity offset
        self._weight = 0.0
        self.miss_share = 1.0  # of their distance, by which the recent pairs were from the flight

    def compare(self, rig: Rig, pair: Sequence[Detection], flight_m: np.ndarray) -> None:
        seen_m = rig.triangulate(*pair)
        share = math.dist(seen_m, flight_m) / math.dist(seen_m, rig.centres_m[LEFT])
        self.miss_share += (share - self.miss_share) / MISS_PAIRS

    def add(self, rig: Rig, pair: Sequence[Detection], conditions: Conditions) -> None:
        left, right = pair
        offset_px = conditions.mean[DISPARITY_PX] - conditions.sigma(DISPARITY_PX)
        least_px = rig.focal_px * rig.baseline_m / MAX_RANGE_M
        disparity_px = max(rig.rectify(left)[0] - rig.rectify(right)[0] - offset_px, least_px)
        weight = 1 / (left.sigma_px**2 + right.sigma_px**2)
        self._weight = KEPT * self._weight + weight
        self.nearest_x_m += (float(rig.point_at(left, disparity_px)[X]) - self.nearest_x_m) * weight / self._weight
