"""Fits one flight to many measurements at once."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numba
import numpy as np

from ballsight.flight.measurements import linearise, residuals

MAX_ITERATIONS = 8  # it bounds the time of a re-fit
STEP_SHARES = (1.0, 0.5, 0.2, 0.05)  # a bounce is a kink, over which a whole Gauss-Newton step can overshoot
# In squared standard deviations. A re-fit ends when a step gains less than the first; or less than the second, and
# just what the linear model expected, since the next step would then gain nothing.
CONVERGED, NEARLY_CONVERGED = 0.3, 12.0
ROBUST_SIGMAS = 2.5  # a residual counts for less beyond this


@dataclass
class FitWindow:
    """Measurements since `t_s`, the prior for that instant, and the best fit so far."""

    t_s: float
    bounces: int
    mean: np.ndarray
    information: np.ndarray
    fit: np.ndarray
    covariance: np.ndarray
    measurements: list[np.ndarray] = field(default_factory=list)
    fitted: int = 0  # how many of them the fit has taken in

    def knowing(self, slopes: np.ndarray, state: np.ndarray, more: float, sigma: float) -> FitWindow:
        """With a prior that also holds: what has these slopes at `state` is that much `more` than there."""
        slopes = np.pad(slopes, (0, len(state) - len(slopes))) / sigma
        information = self.information + np.outer(slopes, slopes)
        pull = self.information @ self.mean + slopes * (more / sigma + slopes @ state)
        return replace(self, mean=np.linalg.solve(information, pull), information=information)


class WindowFit(NamedTuple):
    state: np.ndarray  # at the window's start
    information: np.ndarray
    misses: np.ndarray


def gauss_newton(physics: np.ndarray, window: FitWindow, fit: np.ndarray, measurements: np.ndarray) -> WindowFit:
    """The best fit that lies downhill from `fit`."""
    for _ in range(MAX_ITERATIONS):
        misses, jacobian = linearise(fit, physics, window.t_s, measurements)
        weighted = jacobian.T * robust_weights(misses)
        information = window.information + weighted @ jacobian
        gradient = weighted @ misses + window.information @ (window.mean - fit)
        step, cost = np.linalg.solve(information, gradient), fit_cost(window, fit, misses)
        for length in STEP_SHARES:
            trial = fit + length * step
            trial_misses = residuals(trial, physics, window.t_s, measurements)
            if (trial_cost := fit_cost(window, trial, trial_misses)) < cost:
                fit, misses = trial, trial_misses
                break
        else:
            break
        expected_gain = gradient @ step
        linear = length == 1 and abs(cost - trial_cost - expected_gain) < CONVERGED
        if expected_gain < (NEARLY_CONVERGED if linear else CONVERGED):
            break
    return WindowFit(fit, information, misses.reshape(-1, 4))


@numba.njit(cache=True, nogil=True)
def robust_weights(sigmas: np.ndarray) -> np.ndarray:
    """Cauchy's, which leave a wild residual almost no pull."""
    weights: np.ndarray = 1 / (1 + (sigmas / ROBUST_SIGMAS) ** 2 / 2)
    return weights


def fit_cost(window: FitWindow, fit: np.ndarray, misses: np.ndarray) -> float:
    return _cost(fit - window.mean, window.information, misses.ravel())


@numba.njit(cache=True, nogil=True)
def _cost(offset: np.ndarray, information: np.ndarray, misses: np.ndarray) -> float:
    scale = 2 * ROBUST_SIGMAS**2
    return float(offset @ information @ offset + scale * np.log1p(misses**2 / scale).sum())
