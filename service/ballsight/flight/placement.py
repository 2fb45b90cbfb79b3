"""How deep the opponent's shots land. A player aims, so a faster shot is also flatter, or has more topspin.

A prior over launches misses that, since it takes many shots to show. Like that one, this only reweighs a fit's result.
"""

import math
from collections import deque

import numba
import numpy as np

from ballsight.flight.launches import ANY_SIGMAS, GUESS_SHOTS, KEPT, UNUSUAL_SHARE
from ballsight.flight.milestones import HORIZON_S
from ballsight.flight.model import BOUNCES, FLIGHT_SIZE, NUDGE, T_S, VX, X, nudged, roll_out
from ballsight.geometry import court

DEPTH_M, DEPTH_SIGMA_M = 7.8, 2.7  # beyond the net, of any player's shots
NEGLIGIBLE_SHARE = 0.03  # of the shots' variance; a landing that is known this well would hardly be moved


class Placement:
    """Of the shots that come over the net toward the robot, other than serves."""

    def __init__(self) -> None:
        self._seen_x_m: deque[float] = deque(maxlen=KEPT)
        self._mean_x_m, self._variance_m2 = court.NET_X_M - DEPTH_M, DEPTH_SIGMA_M**2

    def learn(self, bounce_x_m: float) -> None:
        self._seen_x_m.append(bounce_x_m)
        seen_x_m, count = np.array(self._seen_x_m), len(self._seen_x_m)
        self._mean_x_m = float(court.NET_X_M - DEPTH_M + seen_x_m.sum()) / (1 + count)
        squares_m2 = GUESS_SHOTS * DEPTH_SIGMA_M**2 + ((seen_x_m - self._mean_x_m) ** 2).sum()
        self._variance_m2 = float(squares_m2) / (GUESS_SHOTS + count)

    def reweigh(self, state: np.ndarray, covariance: np.ndarray, physics: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The estimate of such a shot before its bounce, given where the earlier ones landed."""
        return _mix(state, covariance, physics, self._mean_x_m, self._variance_m2)


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _mix(
    state: np.ndarray, covariance: np.ndarray, physics: np.ndarray, mean_x_m: float, variance_m2: float
) -> tuple[np.ndarray, np.ndarray]:
    """Mixes the estimate for a usual shot with the one for any other, such as one that is going out."""
    landing = roll_out(state, physics, HORIZON_S, 1)[-1]
    rough_m2 = covariance[X, X] + covariance[VX, VX] * landing[T_S] ** 2
    if not landing[BOUNCES] or rough_m2 < NEGLIGIBLE_SHARE * variance_m2:
        return state, covariance
    slopes = np.zeros(len(state))
    for column in range(FLIGHT_SIZE):
        slopes[column] = (roll_out(nudged(state, column), physics, HORIZON_S, 1)[-1, X] - landing[X]) / NUDGE
    cross = covariance @ slopes
    own_m2, offset_m = slopes @ cross, mean_x_m - landing[X]
    spread_m2 = own_m2 + variance_m2
    usual = (1 - UNUSUAL_SHARE) * math.exp(-(offset_m**2) / (2 * spread_m2)) / math.sqrt(spread_m2)
    share, step = usual / (usual + UNUSUAL_SHARE / math.sqrt(own_m2 + ANY_SIGMAS[X] ** 2)), offset_m / spread_m2
    if not (own_m2 > 0 and share > 0):
        return state, covariance
    change = share * ((1 - share) * step**2 - 1 / spread_m2)
    return state + share * step * cross, covariance + change * np.outer(cross, cross)
