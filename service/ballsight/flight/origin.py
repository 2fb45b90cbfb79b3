"""A shot starts where the last one ended. Far away, that shows its distance better than its first ten frames do."""

from typing import NamedTuple

import numba
import numpy as np

from ballsight.flight.model import GRAVITY_M_S2, POSITION, VELOCITY, Z

CONTACT_SIGMA_M = 0.02  # a racket carries the ball along, so the two flights do not quite meet
STRAY_SIGMAS = 3.0  # beyond this, the old flight is more and more likely to be another ball's


class Origin(NamedTuple):
    """The old flight, at the likeliest instant of the turn."""

    t_s: float
    t_sigma_s: float
    motion: np.ndarray
    covariance: np.ndarray  # of its position


@numba.njit(cache=True, nogil=True)
def with_origin(
    mean: np.ndarray, information: np.ndarray, fit: np.ndarray, t_s: float, origin: Origin
) -> tuple[np.ndarray, np.ndarray]:
    """The prior for a flight at `t_s`, given also that it met the old one. That is linearised about `fit`."""
    age_s = t_s - origin.t_s  # so short that the air hardly matters
    slopes = np.eye(3, len(fit)) - age_s * np.eye(3, len(fit), 3)
    gap_m, change = origin.motion[POSITION] - slopes @ fit, fit[VELOCITY] - origin.motion[VELOCITY]
    gap_m[Z] += GRAVITY_M_S2 * age_s**2 / 2
    change[Z] += GRAVITY_M_S2 * age_s
    # A turn at another instant moves the new flight by the change of velocity. The picture shows which it was.
    by_instant = origin.t_sigma_s**2 * np.outer(change, change)
    weights = np.linalg.inv(origin.covariance + CONTACT_SIGMA_M**2 * np.eye(3) + by_instant)
    weights /= 1 + gap_m @ weights @ gap_m / (2 * STRAY_SIGMAS**2)
    weighted = slopes.T @ weights
    total = information + weighted @ slopes
    return mean + np.linalg.solve(total, weighted @ (gap_m + slopes @ (fit - mean))), total
