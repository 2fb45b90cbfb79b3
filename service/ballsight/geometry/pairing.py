"""Matches the two eyes. A tennis ball's size fixes its disparity, which rules out most other things."""

import math
from collections.abc import Sequence

from ballsight.geometry.frame import LEFT, RIGHT, Detection, Hint
from ballsight.geometry.rig import Rig

MAX_RANGE_M = 40.0
ROW_TOLERANCE_PX = 2.5
SIZE_TOLERANCE = 0.55  # of the logarithm
SOFTENING_PX = 1.5  # blur hides the true size of a small ball
SEEK_CONFIDENCE = 0.25
ROW_TOLERANCE_DIAMETERS = 0.1  # the centre of a large ball is less sharp


def pair_cost(rig: Rig, ball_diameter_m: float, left: Detection, right: Detection) -> float:
    """Under 1 if the two can be one ball."""
    (left_u, left_v), (right_u, right_v) = rig.rectify(left), rig.rectify(right)
    disparity_px, diameter_px = left_u - right_u, (left.diameter_px + right.diameter_px) / 2
    if disparity_px < rig.focal_px * rig.baseline_m / MAX_RANGE_M:
        return math.inf
    expected_px = disparity_px * ball_diameter_m / rig.baseline_m
    resized = math.log((diameter_px + SOFTENING_PX) / (expected_px + SOFTENING_PX)) / SIZE_TOLERANCE
    return math.hypot((left_v - right_v) / (ROW_TOLERANCE_PX + ROW_TOLERANCE_DIAMETERS * diameter_px), resized)


def pair_up(
    rig: Rig, ball_diameter_m: float, detections: Sequence[Detection], max_cost: float = 1.0
) -> list[tuple[Detection, Detection]]:
    """Disjoint pairs, likeliest first."""
    options = [
        (cost**2 - left.confidence - right.confidence, left, right)
        for left in detections
        if left.eye == LEFT
        for right in detections
        if right.eye == RIGHT and (cost := pair_cost(rig, ball_diameter_m, left, right)) < max_cost
    ]
    pairs: list[tuple[Detection, Detection]] = []
    for _, left, right in sorted(options):
        if not any(left in pair or right in pair for pair in pairs):
            pairs.append((left, right))
    return pairs


def missing_partners(rig: Rig, ball_diameter_m: float, detections: Sequence[Detection]) -> list[Hint]:
    """Where the right eye should see the left detections that have no partner yet."""
    hints = []
    for left in detections:
        if left.eye != LEFT or left.scenery or left.confidence < SEEK_CONFIDENCE:
            continue
        if any(right.eye == RIGHT and pair_cost(rig, ball_diameter_m, left, right) < 1 for right in detections):
            continue
        disparity_px = left.diameter_px * rig.baseline_m / ball_diameter_m
        if place := rig.project(RIGHT, rig.point_at(left, disparity_px)):
            hints.append(Hint(RIGHT, place.u_px, place.v_px, left.diameter_px, disparity_px / 2, 0.0))
    return hints
