"""Whether a track in the picture falls. Specks, birds and rain keep their speed, and insects swerve every way."""

import math
from collections import deque

import numpy as np

from ballsight.flight.model import GRAVITY_M_S2
from ballsight.geometry.frame import Detection

SPAN_S, MIN_POINTS = 0.3, 4  # three points fit any acceleration
# Standard deviations of the acceleration, in units of gravity. A ball's allows for spin, and for a misjudged size.
BALL_SIGMA, STEADY_SIGMA, SWERVING_SIGMA = 0.5, 0.1, 2.0
STEADY_SHARE = 0.7  # of the things that are no ball
PERSPECTIVE_PER_S = 2.0  # a ball that changes its distance seems to accelerate, by this share of its speed
MAX_LOG_ODDS = 4.0  # a ball may roll, and a video may be in slow motion


class Fall:
    def __init__(self) -> None:
        self._points: deque[tuple[float, float, float]] = deque()
        self._scene_px = np.zeros(2)  # how far the scene has moved under the ball
        self.log_odds = 0.0  # of a ball against anything else

    def carry(self, by_px: np.ndarray) -> None:
        self._scene_px += by_px

    def add(self, t_s: float, one: Detection, px_per_m: float) -> None:
        points = self._points
        points.append((t_s, one.u_px - self._scene_px[0], one.v_px - self._scene_px[1]))
        while points[0][0] < t_s - SPAN_S:
            points.popleft()
        if len(points) < MIN_POINTS:
            return
        table, gravity_px_s2 = np.array(points), GRAVITY_M_S2 * px_per_m
        design = (table[:, :1] - table[:, 0].mean()) ** (0, 1, 2) * (1, 1, gravity_px_s2 / 2)
        unit = np.linalg.inv(design.T @ design)
        terms = unit @ design.T @ table[:, 1:]
        scatter_px2 = ((design @ terms - table[:, 1:]) ** 2).sum() / (2 * len(table) - 6)
        noise, (across, down) = unit[2, 2] * max(one.sigma_px**2, scatter_px2), terms[2].tolist()

        def density(mean: float, variance: float) -> float:
            return math.exp(-(across**2 + (down - mean) ** 2) / (2 * (variance + noise))) / (variance + noise) + 1e-6

        ball = density(1, BALL_SIGMA**2 + (PERSPECTIVE_PER_S * math.hypot(*terms[1]) / gravity_px_s2) ** 2)
        other = STEADY_SHARE * density(0, STEADY_SIGMA**2) + (1 - STEADY_SHARE) * density(0, SWERVING_SIGMA**2)
        self.log_odds = min(max(math.log(ball / other), -MAX_LOG_ODDS), MAX_LOG_ODDS)
