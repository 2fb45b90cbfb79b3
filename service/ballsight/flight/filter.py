"""Estimates one flight, from hit to hit.

An extended Kalman filter does the steady work. Where its one linearisation would be poor, at the start
and around a bounce, the recent measurements are instead re-fitted together, from the filter's last estimate.
"""

import math
from dataclasses import dataclass, field

import numpy as np
from filterpy.kalman import ExtendedKalmanFilter

from ballsight.flight import model
from ballsight.flight.conditions import Conditions, spin_prior
from ballsight.flight.measurements import DISPARITY, ROW_ERROR, linearise, residuals
from ballsight.flight.model import BOUNCES, POSITION, SPIN, T_S, VELOCITY, VZ, Z

FIRST_WINDOW_S = 0.8  # until then a far ball's depth is too uncertain for one linearisation
# The re-fit covers this long before and after the ball comes this near the ground.
BEFORE_BOUNCE_S, AFTER_BOUNCE_S, BOUNCE_HEIGHT_M = 0.12, 0.2, 0.1
MAX_WINDOW_S, MAX_ITERATIONS = 1.3, 8  # they bound the time of a re-fit
STEP_SHARES = (1.0, 0.5, 0.2, 0.05)  # a bounce is a kink, over which a whole Gauss-Newton step can overshoot
# In squared standard deviations. A re-fit ends when a step gains less than the first; or less than the second, and
# just what the linear model expected, since the next step would then gain nothing.
CONVERGED, NEARLY_CONVERGED = 0.3, 12.0
SPEED_PRIOR_MEASUREMENTS = 4  # then it fades: left on, it would pull a far ball nearer, where it is slower
ROBUST_SIGMAS = 2.5  # a residual counts for less beyond this
OUTLIER_SIGMAS = 6.0  # a measurement that is further off belongs to another flight
BUFFET_M2_S3 = 0.012  # gusts, and whatever else the model lacks, as white acceleration
FLOOR = 1e-10  # variance; the ground would otherwise make a rolling ball's height exactly known
# A flight updates the conditions only if it has this many measurements, and they fit: their mean squared misfit, of
# four residuals that are each capped, is at most three times that of pure noise.
TEACHING_MEASUREMENTS, MAX_MEAN_MISFIT, MISFIT_CAP_SIGMAS = 20, 12.0, 4.0
RECENT_MEASUREMENTS, USUAL_MISFIT = (
    12,
    1.5,
)  # by chance, the worst mean square of four kinds over this many is about this
MAX_DEPTH_MISFIT = 4.0  # a mean square: two standard deviations, frame after frame
MAX_RANGE_M, MAX_SPEED_M_S, MAX_TOTAL_VARIANCE = 200.0, 150.0, 1e8  # no ball is beyond these


@dataclass
class FitWindow:
    """Measurements since `t_s`, the prior for that instant, and the best fit so far."""

    t_s: float
    bounces: int
    mean: np.ndarray
    information: np.ndarray
    fit: np.ndarray
    measurements: list[np.ndarray] = field(default_factory=list)


class FlightFilter:
    def __init__(self, conditions: Conditions, t_s: float, position_m: np.ndarray, measurement: np.ndarray) -> None:
        self._conditions, self.physics = conditions, conditions.physics
        self._prior = mean, variance = conditions.prior(t_s, position_m)
        self._kalman = ExtendedKalmanFilter(len(mean), 4)
        self._buffeted, self._floor = np.zeros((len(mean), len(mean))), FLOOR * np.eye(len(mean))
        self._buffeted[VELOCITY, VELOCITY] = BUFFET_M2_S3 * np.eye(3)
        self.t_s = self.t_start_s = t_s
        self.bounces = self.measurements = 0
        self.last_bounce: np.ndarray | None = None  # the knot that met the ground, on this flight's clock
        self._misfit, self._has_taught = 0.0, False
        self.row_error = 0.0  # of the last measurement, in standard deviations
        self._squares = np.zeros(4)  # the recent mean square of each kind of residual
        self._window: FitWindow | None = FitWindow(t_s, 0, mean.copy(), np.diag(1 / variance), mean.copy())
        self.update(measurement)

    @property
    def state(self) -> np.ndarray:
        state: np.ndarray = self._kalman.x
        return state

    @property
    def covariance(self) -> np.ndarray:
        covariance: np.ndarray = self._kalman.P
        return covariance

    @property
    def excess_variance(self) -> float:
        """How many times worse the recent measurements fit than their stated errors allow; at least 1."""
        return max(1.0, float(self._squares.max()) / USUAL_MISFIT)

    @property
    def contradicts_depth(self) -> bool:
        """Whether it flies like a ball only at another distance than the eyes show. Noise shows in the rows too."""
        return bool(self._squares[DISPARITY] > MAX_DEPTH_MISFIT * max(1.0, self._squares[ROW_ERROR]))

    def predict(self, t_s: float) -> None:
        state, elapsed_s = self.state, t_s - self.t_s
        if (
            not self._window
            and state[Z] + state[VZ] * (elapsed_s + BEFORE_BOUNCE_S) < BOUNCE_HEIGHT_M
            and state[VZ] < 0
        ):
            self._window = FitWindow(self.t_s, self.bounces, state.copy(), np.linalg.inv(self.covariance), state.copy())
        self._carry(state, self.covariance, self.t_s, self.bounces, t_s, elapsed_s)

    def _carry(
        self, state: np.ndarray, covariance: np.ndarray, from_s: float, bounces: int, to_s: float, buffeted_s: float
    ) -> None:
        self._kalman.x, jacobian, knots = model.propagate(state, self.physics, to_s - from_s)
        self._kalman.P = jacobian @ covariance @ jacobian.T + buffeted_s * self._buffeted + self._floor
        self.t_s, self.bounces = to_s, bounces + int(knots[-1, BOUNCES])
        if self.bounces > bounces:
            self.last_bounce = knots[np.argmax(knots[:, BOUNCES]) - 1].copy()
            self.last_bounce[T_S] += from_s

    def update(self, measurement: np.ndarray) -> bool:
        """Take in a measurement made at the predicted instant. False, and no change, if it is not this flight's."""
        accepted = self._refit(self._window, measurement) if self._window else self._filter(measurement)
        self.measurements += accepted
        return accepted

    def _filter(self, measurement: np.ndarray) -> bool:
        misses, jacobian = linearise(self.state, self.physics, self.t_s, measurement[None])
        sigmas = np.abs(misses) / np.sqrt(((jacobian @ self.covariance) * jacobian).sum(axis=1) + 1)
        if np.hypot(*sigmas[:2]) > OUTLIER_SIGMAS:
            return False
        noise = np.diag(1 / _weights(sigmas))
        self._kalman.update(misses, lambda _: jacobian, lambda _: 0.0, noise)
        self._misfit, self.row_error = self._misfit + _capped_misfit(sigmas), float(sigmas[ROW_ERROR])
        self._squares += (np.minimum(sigmas, MISFIT_CAP_SIGMAS) ** 2 - self._squares) / RECENT_MEASUREMENTS
        return True

    def _refit(self, window: FitWindow, measurement: np.ndarray) -> bool:
        measurements, fit = np.array([*window.measurements, measurement]), window.fit
        first = window.t_s == self.t_start_s
        if first:
            window.mean[SPIN], covariance = spin_prior(fit[VELOCITY])
            window.information[SPIN, SPIN] = np.linalg.inv(covariance)
            window.information[VELOCITY, VELOCITY] = np.diag(
                1 / self._prior[1][VELOCITY] / max(1, len(measurements) / SPEED_PRIOR_MEASUREMENTS) ** 2
            )
        fit, information, misses = gauss_newton(self.physics, window, measurements)
        # What the newest measurement costs the whole fit is its squared Mahalanobis distance.
        if window.measurements:
            before = residuals(window.fit, self.physics, window.t_s, measurements[:-1])
        else:
            before = np.zeros((0, 4))
        added = _cost(window, fit, misses[:-1]) + misses[-1, :2] @ misses[-1, :2] - _cost(window, window.fit, before)
        if self.measurements and not added < OUTLIER_SIGMAS**2:
            return False
        window.fit = fit
        window.measurements.append(measurement)
        self._misfit, self.row_error = self._misfit + _capped_misfit(misses[-1]), float(misses[-1, ROW_ERROR])
        self._squares = np.minimum(misses[-RECENT_MEASUREMENTS:] ** 2, MISFIT_CAP_SIGMAS**2).mean(axis=0)
        age_s = self.t_s - window.t_s
        # Buffeting over the window moves the ball as a third of it would, had it all come at the end.
        self._carry(fit, np.linalg.inv(information), window.t_s, window.bounces, self.t_s, age_s / 3)
        since_bounce_s = self.t_s - self.last_bounce[T_S] if self.last_bounce is not None else np.inf
        clear = (
            since_bounce_s > AFTER_BOUNCE_S
            and self.state[Z] + min(self.state[VZ], 0) * 2 * BEFORE_BOUNCE_S > BOUNCE_HEIGHT_M
        )
        if age_s > MAX_WINDOW_S or (clear and age_s > (FIRST_WINDOW_S if first else AFTER_BOUNCE_S)):
            self._window = None
        return True

    @property
    def has_cleared_a_bounce(self) -> bool:
        return self.last_bounce is not None and self.t_s - self.last_bounce[T_S] > AFTER_BOUNCE_S

    def update_conditions(self) -> None:
        """Pass on what this flight has shown, once, if it was long and flew as a ball does."""
        fits = self.measurements >= TEACHING_MEASUREMENTS and self._misfit < MAX_MEAN_MISFIT * self.measurements
        if fits and not self._has_taught:
            self._has_taught = True
            self._conditions.learn(self._prior, self.state, self.covariance)

    def is_sound(self) -> bool:
        """False once clutter has dragged the estimate to where no ball can be."""
        x_m, y_m, z_m, *velocity = self.state[[*range(6), model.WIND_X, model.WIND_Y]].tolist()
        plausible = math.hypot(x_m, y_m, z_m) < MAX_RANGE_M and math.hypot(*velocity) < MAX_SPEED_M_S
        return plausible and self.covariance.trace() < MAX_TOTAL_VARIANCE

    def position_at(self, t_s: float) -> np.ndarray:
        """Along a straight line, so for nearby instants only."""
        position: np.ndarray = self.state[POSITION] + (t_s - self.t_s) * self.state[VELOCITY]
        return position


def gauss_newton(
    physics: np.ndarray, window: FitWindow, measurements: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The best state at the window's start, its information, and the residuals."""
    fit = window.fit
    for _ in range(MAX_ITERATIONS):
        misses, jacobian = linearise(fit, physics, window.t_s, measurements)
        weighted = jacobian.T * _weights(misses)
        information = window.information + weighted @ jacobian
        gradient = weighted @ misses + window.information @ (window.mean - fit)
        step, cost = np.linalg.solve(information, gradient), _cost(window, fit, misses)
        for length in STEP_SHARES:
            trial = fit + length * step
            trial_misses = residuals(trial, physics, window.t_s, measurements)
            if (trial_cost := _cost(window, trial, trial_misses)) < cost:
                fit, misses = trial, trial_misses
                break
        else:
            break
        expected_gain = gradient @ step
        linear = length == 1 and abs(cost - trial_cost - expected_gain) < CONVERGED
        if expected_gain < (NEARLY_CONVERGED if linear else CONVERGED):
            break
    return fit, information, misses.reshape(-1, 4)


def _capped_misfit(sigmas: np.ndarray) -> float:
    return float(np.minimum(sigmas**2, MISFIT_CAP_SIGMAS**2).sum())


def _weights(sigmas: np.ndarray) -> np.ndarray:
    """Cauchy's, which leave a wild residual almost no pull."""
    weights: np.ndarray = 1 / (1 + (sigmas / ROBUST_SIGMAS) ** 2 / 2)
    return weights


def _cost(window: FitWindow, fit: np.ndarray, misses: np.ndarray) -> float:
    offset, scale = fit - window.mean, 2 * ROBUST_SIGMAS**2
    return float(offset @ window.information @ offset + scale * np.log1p(misses**2 / scale).sum())
