"""The extended Kalman filter's two steps, compiled whole, since the message waits for them."""

import numba
import numpy as np

from ballsight.flight.measurements import linearise
from ballsight.flight.model import VX, VZ, propagate
from ballsight.flight.refit import robust_weights

BUFFET_M2_S3 = 0.012  # gusts, and whatever else the model lacks, as white acceleration
FLOOR = 1e-10  # variance; the ground would otherwise make a rolling ball's height exactly known


@numba.njit(cache=True, nogil=True)
def predicted(
    state: np.ndarray, covariance: np.ndarray, physics: np.ndarray, duration_s: float, buffeted_s: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The state and its covariance after `duration_s`, and the knots on the way."""
    later, jacobian, knots = propagate(state, physics, duration_s)
    wider = jacobian @ covariance @ jacobian.T
    for index in range(len(state)):
        wider[index, index] += FLOOR + buffeted_s * BUFFET_M2_S3 * (VX <= index <= VZ)
    return later, wider, knots


@numba.njit(cache=True, nogil=True, error_model="numpy")
def updated(
    state: np.ndarray, covariance: np.ndarray, physics: np.ndarray, t_s: float, measurement: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, float]:
    """The state and its covariance; each residual in standard deviations; and the squared distance in the picture."""
    misses, jacobian = linearise(state, physics, t_s, measurement)
    cross = covariance @ jacobian.T
    spread, sigmas = jacobian @ cross, np.empty(len(misses))
    across, both, down, u, v = spread[0, 0] + 1, spread[0, 1], spread[1, 1] + 1, misses[0], misses[1]
    square = (down * u * u - 2 * both * u * v + across * v * v) / (across * down - both * both)
    if not 0 <= square < np.inf:
        return state, covariance, sigmas, np.inf
    for index in range(len(misses)):
        sigmas[index] = abs(misses[index]) / np.sqrt(spread[index, index] + 1)
    noise = 1 / robust_weights(sigmas)
    gain = cross @ np.linalg.inv(spread + np.diag(noise))
    kept = np.eye(len(state)) - gain @ jacobian  # Joseph's form, which keeps the covariance positive
    return state + gain @ misses, kept @ covariance @ kept.T + (gain * noise) @ gain.T, sigmas, square
