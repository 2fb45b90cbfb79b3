"""Links stereo detections into smooth arcs, by pixels alone: the tracker would reject the very flights that matter."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from ballsight.flight.measurements import make_measurement
from ballsight.geometry.frame import LEFT, RIGHT, Detection
from ballsight.geometry.mount import Viewpoint

MIN_CONFIDENCE, MAX_PAIRS, MAX_ARCS = 0.3, 6, 8  # the last two bound the time of a frame
MAX_ROW_ERROR_PX = 12.0  # wide, since an eye that is a frame late has the ball on another row
MIN_DISPARITY_PX = 1.0
MAX_GAP_S, MAX_ARC_S = 0.1, 2.5
MAX_RAD_S = 6.0  # across the picture: a drive that passes at 3 m
# From a straight line through its last two places, an arc strays by no more than this. A bounce does.
STRAY_PX, STRAY_STEPS, STRAY_DIAMETERS = 1.5, 0.25, 0.2
DISPARITY_STRAY_PX, DISPARITY_STRAY_SHARE = 1.0, 0.25
MIN_POINTS = 6


@dataclass(frozen=True, eq=False)
class ArcPoint:
    """All that is needed of it is worked out at once, since a whole arc would take longer than a frame."""

    view: Viewpoint
    diameter_px: float
    u_px: float  # rectified, in the left eye
    v_px: float
    disparity_px: float
    row_error_px: float
    place_m: np.ndarray
    measurement: np.ndarray  # in seconds from its own frame


Arc = list[ArcPoint]


def _points(view: Viewpoint, detections: Sequence[Detection]) -> list[ArcPoint]:
    assert view.rig
    strong = [(one, view.rig.rectify(one)) for one in detections if one.confidence > MIN_CONFIDENCE and not one.scenery]
    points = []
    for left, (u_px, v_px) in [found for found in strong if found[0].eye == LEFT][:MAX_PAIRS]:
        options = [
            (right, u_px - right_u_px, v_px - right_v_px)
            for right, (right_u_px, right_v_px) in strong
            if right.eye == RIGHT and u_px - right_u_px > MIN_DISPARITY_PX and abs(v_px - right_v_px) < MAX_ROW_ERROR_PX
        ]
        if options:
            right, disparity_px, row_error_px = min(options, key=lambda option: option[1] + abs(option[2]))
            place_m = view.rig.point_at(left, disparity_px)
            measurement = make_measurement(view.rig, 0.0, (left, right), place_m, view.delay_sigma_s)
            points.append(
                ArcPoint(view, left.diameter_px, u_px, v_px, disparity_px, row_error_px, place_m, measurement)
            )
    return points


def _stray(arc: Arc, point: ArcPoint) -> float:
    """Under 1 if the point may continue the arc."""
    assert point.view.rig
    last, elapsed_s = arc[-1], (point.view.t_ns - arc[-1].view.t_ns) / 1e9
    if abs(point.disparity_px - last.disparity_px) > DISPARITY_STRAY_PX + DISPARITY_STRAY_SHARE * last.disparity_px:
        return math.inf
    step_px = complex(point.u_px - last.u_px, point.v_px - last.v_px)
    if len(arc) == 1:
        return abs(step_px) / (MAX_RAD_S * point.view.rig.focal_px * elapsed_s)
    before = arc[-2]
    expected_px = (
        complex(last.u_px - before.u_px, last.v_px - before.v_px)
        * elapsed_s
        * 1e9
        / (last.view.t_ns - before.view.t_ns)
    )
    return abs(step_px - expected_px) / (
        STRAY_PX + STRAY_STEPS * abs(expected_px) + STRAY_DIAMETERS * point.diameter_px
    )


class ArcLinker:
    def __init__(self) -> None:
        self._arcs: list[Arc] = []

    def add(self, view: Viewpoint, detections: Sequence[Detection]) -> list[Arc]:
        """Returns the arcs that have ended."""
        ended = [
            arc
            for arc in self._arcs
            if view.t_ns - arc[-1].view.t_ns > MAX_GAP_S * 1e9 or view.t_ns - arc[0].view.t_ns > MAX_ARC_S * 1e9
        ]
        self._arcs = sorted((arc for arc in self._arcs if not any(arc is one for one in ended)), key=len, reverse=True)
        points = _points(view, detections)
        for arc in self._arcs:
            if points and _stray(arc, best := min(points, key=partial(_stray, arc))) < 1:
                arc.append(best)
                points.remove(best)
        self._arcs = [arc for arc in self._arcs if len(arc) > 1 or arc[0].view is view] + [[point] for point in points]
        del self._arcs[MAX_ARCS:]
        return [arc for arc in ended if len(arc) >= MIN_POINTS]
