"""Scales the landing's stated error by how far earlier landings really were from their bounces.

The filter allows for gusts and spin as measured flights need. On a still day, that is more than there is.
"""

import math
import statistics
from collections import deque
from typing import NamedTuple

import numpy as np

LEAD_S = 0.35  # the landing that is judged is the last one with this long to go
# The first guess counts as this many flights, and the memory is this long, since the wind changes.
FIRST_FLIGHTS, KEPT_FLIGHTS = 2.0, 12.0
MAX_MISS_SIGMAS = 3.0  # one wild flight counts for no more
# Of the variances across and along the error's long axis. A wrong pose shifts the bounce too, so that hindsight cannot
# see it, and must not take the stated error far down.
MIN_SCALES, MAX_SCALE = np.array([0.2, 0.6]), 4.0
RECENT_FLIGHTS = 20  # for the error that is shown
CURVATURE_PER_M = 0.04  # the likely landings lie along a curve, from which a long, straight ellipse strays


class EarlyLanding(NamedTuple):
    place_m: np.ndarray
    covariance: np.ndarray  # as the filter had it, before any scaling


class Hindsight:
    def __init__(self) -> None:
        self._mean_squares, self._flights = np.ones(2), FIRST_FLIGHTS
        self._scales, self._misses_m = [1.0, 1.0], deque[float](maxlen=RECENT_FLIGHTS)
        self.median_miss_m: float | None = None

    def learn(self, landing: EarlyLanding, bounce_m: np.ndarray) -> None:
        self._misses_m.append(math.dist(bounce_m, landing.place_m))
        self.median_miss_m = statistics.median(self._misses_m)
        variances, axes = np.linalg.eigh(landing.covariance)
        squares = np.minimum(((bounce_m - landing.place_m) @ axes) ** 2 / variances, MAX_MISS_SIGMAS**2)
        self._flights = min(self._flights + 1, KEPT_FLIGHTS)
        self._mean_squares += (squares - self._mean_squares) / self._flights
        self._scales = np.clip(self._mean_squares, MIN_SCALES, MAX_SCALE).tolist()

    def scaled(self, covariance: np.ndarray) -> list[list[float]]:
        (xx, xy), (_, yy) = covariance.tolist()
        across, along = self._scales
        longest, angle = (xx + yy) / 2 + math.hypot((xx - yy) / 2, xy), math.atan2(2 * xy, xx - yy) / 2
        x, y, more = math.cos(angle), math.sin(angle), (along - across) * longest
        both, bend = across * xy + more * x * y, (CURVATURE_PER_M * longest) ** 2
        return [[across * xx + more * x * x + bend, both], [both, across * yy + more * y * y + bend]]
