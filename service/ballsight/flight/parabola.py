"""Fits a constant acceleration to measurements, knowing nothing of gravity or the ground. So it can check both."""

import math
from typing import NamedTuple

import numba
import numpy as np

from ballsight.flight.measurements import (
    CENTRE,
    EYE_FROM_COURT,
    FOCAL_PX,
    SEEN_S,
    SHARED_SIGMA_PX,
    SIGMA_PX,
    U_PX,
    V_PX,
)
from ballsight.geometry.frame import LEFT, RIGHT
from ballsight.geometry.rig import NEAREST_M

# Standard deviations before the fit: position, velocity, and then acceleration, which along the ground is drag's.
PRIOR_SIGMAS = np.array([100.0] * 3 + [25.0] * 3 + [10.0, 10.0, 100.0])
LEVEL_ACCELERATION, ACCELERATION_Z = [6, 7], 8
GUST_M_S2, AIR_PER_M = 1.0, 0.02  # the second is about the drag, for each squared m/s


class Parabola(NamedTuple):
    t_s: float
    terms: np.ndarray  # position, velocity and acceleration at that instant
    covariance: np.ndarray
    misfit: float  # the mean square, in standard deviations

    def position_at(self, t_s: float | np.ndarray) -> np.ndarray:
        position: np.ndarray = np.power.outer(t_s - self.t_s, (0, 1, 2)) * (1, 1, 0.5) @ self.terms.reshape(3, 3)
        return position

    def velocity_at(self, t_s: float) -> np.ndarray:
        velocity: np.ndarray = self.terms[3:6] + (t_s - self.t_s) * self.terms[6:]
        return velocity

    @property
    def fall_m_s2(self) -> float:
        return -float(self.terms[ACCELERATION_Z])

    @property
    def fall_sigma_m_s2(self) -> float:
        return math.sqrt(self.covariance[ACCELERATION_Z, ACCELERATION_Z] * max(1.0, self.misfit))


def air_sigma_m_s2(velocity_m_s: np.ndarray) -> float:
    """Of the level acceleration that drag, lift and wind give a ball."""
    return GUST_M_S2 + AIR_PER_M * float(velocity_m_s @ velocity_m_s)


def fit_parabola(measurements: np.ndarray, first_m: np.ndarray, last_m: np.ndarray, *, level: bool = False) -> Parabola:
    """About the middle of the measurements, in which the ball goes roughly from `first_m` to `last_m`.

    If the pose is trusted to be `level`, only the air accelerates the ball along the ground.
    """
    first_s, last_s = measurements[[0, -1], :, SEEN_S].max(axis=1).tolist()
    t_s = (first_s + last_s) / 2
    terms = np.concatenate([(first_m + last_m) / 2, (last_m - first_m) / (last_s - first_s), np.zeros(3)])
    for _ in range(3):
        design, misses = _linearised(measurements, t_s, terms)
        prior = np.diag(PRIOR_SIGMAS**-2)
        if level:
            prior[LEVEL_ACCELERATION, LEVEL_ACCELERATION] = air_sigma_m_s2(terms[3:6]) ** -2
        covariance = np.linalg.inv(design.T @ design + prior)
        step = covariance @ (design.T @ misses - prior @ terms)
        terms = terms + step
    return Parabola(t_s, terms, covariance, float(np.mean((misses - design @ step) ** 2)))


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _linearised(measurements: np.ndarray, t_s: float, terms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Two equations for each eye that saw the ball, in standard deviations."""
    design, misses, count = np.zeros((4 * len(measurements), 9)), np.zeros(4 * len(measurements)), 0
    for index, eye in np.ndindex(len(measurements), 2):
        row, seen = measurements[index, eye], np.zeros(3)
        if not row[SIGMA_PX]:
            continue
        powers = 1.0, row[SEEN_S] - t_s, (row[SEEN_S] - t_s) ** 2 / 2
        for axis, own in np.ndindex(3, 3):
            at_m = terms[axis] + powers[1] * terms[3 + axis] + powers[2] * terms[6 + axis]
            seen[own] += row[EYE_FROM_COURT + 3 * own + axis] * (at_m - row[CENTRE + axis])
        depth_m, sigma_px = max(seen[2], NEAREST_M), math.hypot(row[SIGMA_PX], row[SHARED_SIGMA_PX])
        for own in range(2):
            misses[count] = (row[(U_PX, V_PX)[own]] - row[FOCAL_PX] * seen[own] / depth_m) / sigma_px
            for power, axis in np.ndindex(3, 3):
                slope = row[EYE_FROM_COURT + 3 * own + axis] - seen[own] / depth_m * row[EYE_FROM_COURT + 6 + axis]
                design[count, 3 * power + axis] = powers[power] * slope * row[FOCAL_PX] / depth_m / sigma_px
            count += 1
        if eye == RIGHT and measurements[index, LEFT, SIGMA_PX]:
            _separate_disparity(design, misses, count - 4, count - 2, measurements[index, LEFT], row)
    return design[:count], misses[:count]


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _separate_disparity(
    design: np.ndarray, misses: np.ndarray, left_u: int, right_u: int, left: np.ndarray, right: np.ndarray
) -> None:
    """Takes out of the right eye's equation for u the error that it shares with the left's, which costs no depth."""
    alike = min(left[SHARED_SIGMA_PX], right[SHARED_SIGMA_PX]) ** 2
    for row in (left, right):
        alike /= math.hypot(row[SIGMA_PX], row[SHARED_SIGMA_PX])
    design[right_u] = (design[right_u] - alike * design[left_u]) / math.sqrt(1 - alike**2)
    misses[right_u] = (misses[right_u] - alike * misses[left_u]) / math.sqrt(1 - alike**2)
