"""Scales a prediction's stated error by how far earlier ones really were from what was then seen.

The filter allows for gusts, spin and bounces as measured flights need. On a still day, that is more than there is.
"""

import itertools
import math
import statistics
from collections import deque
from collections.abc import Mapping
from typing import NamedTuple

import numba
import numpy as np

from ballsight.config.settings import InterceptSettings
from ballsight.flight.milestones import INTERCEPT, LANDING

# A late prediction errs mostly by gusts and an early one by noise, so each of these times to go has scales of its own.
LEADS_S = LATE_S, EARLY_S = 0.35, 0.8
# The first guess counts as this many flights, and the memory is this long, since the wind changes.
FIRST_FLIGHTS, KEPT_FLIGHTS = 2.0, 12.0
MAX_MISS_SIGMAS = 3.0  # one wild flight counts for no more
# Of the variances across and along the error's long axis. A wrong disparity offset shifts what is seen too, so that
# hindsight cannot see it, and must not take the stated error far down.
MIN_SCALES, MAX_SCALE = np.array([0.2, 0.6]), 4.0
CROSSING_S = 0.04  # an intercept this soon is as good as seen
RECENT_FLIGHTS = 20  # for the error that is shown
CURVATURE_PER_M = 0.04  # the likely places lie along a curve, from which a long, straight ellipse strays


class Prediction(NamedTuple):
    """Of a landing or an intercept, on its two axes."""

    to_go_s: float
    place_m: np.ndarray
    covariance: np.ndarray  # before any scaling, and without the pose's part


class Hindsight:
    def __init__(self) -> None:
        self._mean_squares, self._flights = np.ones((len(LEADS_S), 2)), [FIRST_FLIGHTS] * len(LEADS_S)
        self.scales, self._misses_m = self._mean_squares.copy(), deque[float](maxlen=RECENT_FLIGHTS)
        self.median_miss_m: float | None = None

    def learn(self, predictions: dict[float, Prediction], seen_m: np.ndarray) -> None:
        if late := predictions.get(LATE_S):
            self._misses_m.append(math.dist(seen_m, late.place_m))
            self.median_miss_m = statistics.median(self._misses_m)
        for lead_s, (_, place_m, covariance) in predictions.items():
            row, (variances, axes) = LEADS_S.index(lead_s), np.linalg.eigh(covariance)
            squares = np.minimum(((seen_m - place_m) @ axes) ** 2 / variances, MAX_MISS_SIGMAS**2)
            self._flights[row] = min(self._flights[row] + 1, KEPT_FLIGHTS)
            self._mean_squares[row] += (squares - self._mean_squares[row]) / self._flights[row]
        self.scales = np.clip(self._mean_squares, MIN_SCALES, MAX_SCALE)


class KeptPredictions:
    """One flight's predictions of its landing and intercept: for each lead, the last with that long to go."""

    def __init__(self, hindsights: Mapping[int, Hindsight]) -> None:
        self._hindsights, self._kept = hindsights, {milestone: dict[float, Prediction]() for milestone in hindsights}
        self._intercept: InterceptSettings | None = None  # that they are for
        self._crossed_m: np.ndarray | None = None

    def add(self, predictions: Mapping[int, Prediction], intercept: InterceptSettings, *, seen: bool) -> None:
        if intercept is not self._intercept and intercept != self._intercept:
            self._intercept, self._kept[INTERCEPT], self._crossed_m = intercept, {}, None
        for (milestone, newest), lead_s in itertools.product(predictions.items(), LEADS_S):
            if newest.to_go_s > lead_s:
                self._kept[milestone][lead_s] = newest
        if seen and (crossing := predictions.get(INTERCEPT)) and crossing.to_go_s < CROSSING_S:
            self._crossed_m = crossing.place_m

    def judge_landing(self, bounce_m: np.ndarray) -> bool:
        """Whether there was a prediction to judge. Each is judged once."""
        return self._judge(LANDING, bounce_m)

    def judge_intercept(self) -> None:
        if self._crossed_m is not None:
            self._judge(INTERCEPT, self._crossed_m)

    def _judge(self, milestone: int, seen_m: np.ndarray) -> bool:
        predictions, self._kept[milestone] = self._kept[milestone], {}
        if predictions:
            self._hindsights[milestone].learn(predictions, seen_m)
        return bool(predictions)


@numba.njit(cache=True, nogil=True)
def scaled(covariance: np.ndarray, to_go_s: float, scales: np.ndarray) -> np.ndarray:
    """By a `Hindsight`'s scales."""
    across, along = scales[0] + (scales[1] - scales[0]) * min(max((to_go_s - LATE_S) / (EARLY_S - LATE_S), 0.0), 1.0)
    xx, xy, yy = covariance[0, 0], covariance[0, 1], covariance[1, 1]
    longest, angle = (xx + yy) / 2 + math.hypot((xx - yy) / 2, xy), math.atan2(2 * xy, xx - yy) / 2
    x, y, more = math.cos(angle), math.sin(angle), (along - across) * longest
    both, bend = across * xy + more * x * y, (CURVATURE_PER_M * longest) ** 2
    return np.array(((across * xx + more * x * x + bend, both), (both, across * yy + more * y * y + bend)))
