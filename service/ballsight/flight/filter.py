"""Estimates one flight, from hit to hit.

An extended Kalman filter takes in each measurement at once. Where one linearisation would not do for long, at the start
and around a bounce, the recent measurements are also re-fitted together, once the answer is out.
"""

import math
from collections import deque
from typing import NamedTuple

import numpy as np

from ballsight.flight import model
from ballsight.flight.conditions import Conditions
from ballsight.flight.kalman_step import predicted, updated
from ballsight.flight.launches import spin_prior
from ballsight.flight.measurements import DISPARITY, FIRST_ERROR, ROW_ERROR, linearise, residuals
from ballsight.flight.model import BOUNCES, MOTION_SIZE, POSITION, SPIN, T_S, VELOCITY, VZ, Z
from ballsight.flight.origin import Origin, with_origin
from ballsight.flight.refit import FitWindow, WindowFit, fit_cost, gauss_newton

FIRST_WINDOW_S = 0.8  # until then a far ball's depth is too uncertain for one linearisation
# The re-fit covers this long before and after the ball comes this near the ground.
BEFORE_BOUNCE_S, AFTER_BOUNCE_S, BOUNCE_HEIGHT_M = 0.12, 0.2, 0.1
MAX_WINDOW_S = 1.3  # it bounds the time of a re-fit
SPEED_PRIOR_MEASUREMENTS = 4  # then it fades: left on, it would pull a far ball nearer, where it is slower
OUTLIER_SIGMAS = 6.0  # a measurement that is further off belongs to another flight
# A flight updates the conditions only if it has this many measurements, and they fit: their mean squared misfit, of
# four residuals that are each capped, is at most three times that of pure noise.
TEACHING_MEASUREMENTS, MAX_MEAN_MISFIT, MISFIT_CAP_SIGMAS = 20, 12.0, 4.0
# By chance, the worst mean square of the four kinds of residual, over this many measurements, is about this.
RECENT_MEASUREMENTS, USUAL_MISFIT = 12, 1.5
FIRST_FITS = 4  # so few measurements leave the velocity too open for a Kalman step
MAX_DEPTH_MISFIT = 4.0  # a mean square: two standard deviations, frame after frame
MAX_RANGE_M, MAX_SPEED_M_S, MAX_TOTAL_VARIANCE = 200.0, 150.0, 1e8  # no ball is beyond these
# Far away, a returned ball stays near its old path in the picture. A flight may take its measurements for this long.
MISTAKEN_S, KEPT_ESTIMATES = 0.03, 6


class _Estimate(NamedTuple):
    t_s: float
    state: np.ndarray
    covariance: np.ndarray


class FlightFilter:
    first_window_s, max_window_s, outlier_sigmas = FIRST_WINDOW_S, MAX_WINDOW_S, OUTLIER_SIGMAS

    def __init__(self, conditions: Conditions, t_s: float, position_m: np.ndarray, measurement: np.ndarray) -> None:
        self._conditions, self.physics = conditions, conditions.physics
        self._prior = mean, covariance = conditions.prior(t_s, position_m)
        self.state, self.covariance = mean, covariance
        self.t_s = self.t_start_s = t_s
        self.bounces = self.measurements = 0
        self.last_bounce: np.ndarray | None = None  # the knot that met the ground, on this flight's clock
        self._misfit, self._has_taught = 0.0, False
        self.launch: tuple[np.ndarray, np.ndarray] | None = None  # the motion at the start, and its covariance
        self.row_error = 0.0  # of the last measurement, in standard deviations
        self._squares = [0.0] * 4  # the recent mean square of each kind of residual
        self._first_information = np.linalg.inv(covariance)
        self._window: FitWindow | None = FitWindow(t_s, 0, mean, self._first_information, mean.copy(), covariance)
        self._origin: Origin | None = None
        self._past = deque[_Estimate](maxlen=KEPT_ESTIMATES)  # after each of the last measurements
        self.update(measurement)

    @property
    def excess_variance(self) -> float:
        """How many times worse the recent measurements fit than their stated errors allow; at least 1."""
        return max(1.0, max(self._squares) / USUAL_MISFIT)

    @property
    def contradicts_depth(self) -> bool:
        """Whether the disparities fit it worse than their errors allow. Noise shows in the rows too."""
        return self._squares[DISPARITY] > MAX_DEPTH_MISFIT * max(1.0, self._squares[ROW_ERROR])

    def predict(self, t_s: float) -> None:
        self.settle()
        state, elapsed_s = self.state, t_s - self.t_s
        if (
            not self._window
            and state[Z] + state[VZ] * (elapsed_s + BEFORE_BOUNCE_S) < BOUNCE_HEIGHT_M
            and state[VZ] < 0
        ):
            self._window = FitWindow(
                self.t_s, self.bounces, state.copy(), np.linalg.inv(self.covariance), state.copy(), self.covariance
            )
        self._carry(state, self.covariance, self.t_s, self.bounces, t_s, elapsed_s)

    def _carry(
        self, state: np.ndarray, covariance: np.ndarray, from_s: float, bounces: int, to_s: float, buffeted_s: float
    ) -> None:
        self.state, self.covariance, knots = predicted(state, covariance, self.physics, to_s - from_s, buffeted_s)
        self.t_s, self.bounces = to_s, bounces + int(knots[-1, BOUNCES])
        if self.bounces > bounces:
            self.last_bounce = knots[np.argmax(knots[:, BOUNCES]) - 1].copy()
            self.last_bounce[T_S] += from_s

    def update(self, measurement: np.ndarray) -> bool:
        """Take in a measurement made at the predicted instant. False, and no change, if it is not this flight's."""
        window = self._window
        if self.measurements >= FIRST_FITS and self._filter(measurement):
            if window:
                window.measurements.append(measurement)
        elif not (window and self._refit_with(window, measurement)):
            return False
        self.measurements += 1
        self._past.append(_Estimate(self.t_s, self.state, self.covariance))
        return True

    def surprise(self, measurement: np.ndarray) -> float:
        """In standard deviations, of a measurement from any nearby instant."""
        window = self._window
        state, covariance, t_s = (
            (window.fit, window.covariance, window.t_s) if window else (self.state, self.covariance, self.t_s)
        )
        misses, jacobian = linearise(state, self.physics, t_s, measurement[None])
        return math.sqrt(misses @ np.linalg.solve(jacobian @ covariance @ jacobian.T + np.eye(4), misses))

    def add_late(self, measurement: np.ndarray) -> None:
        """One of any nearby instant, which `surprise` has let through. It counts from the next `settle`."""
        if self._window:
            self._window.measurements.append(measurement)
            self._origin = None  # a second view shows the distance better, and a wrong origin would shut it out
        else:
            self._filter(measurement)
        self.measurements += 1
        self._past.append(_Estimate(self.t_s, self.state, self.covariance))

    def disown(self, first_error: int) -> bool:
        """Takes one camera's measurements out again, as far as they are still held. Whether any flight is left."""
        if window := self._window:
            kept = [one for one in window.measurements if one[:, FIRST_ERROR].max() != first_error]
            if kept and len(kept) < len(window.measurements):
                window.measurements, window.fitted = kept, 0
                self.settle()
            return bool(kept or window.t_s != self.t_start_s)
        return True

    def origin(self, t_next_s: float) -> Origin:
        """For a flight that this one turned into, and that was first seen then."""
        t_first_s = self._past[-1].t_s - MISTAKEN_S
        own = next((past for past in reversed(self._past) if past.t_s <= t_first_s), self._past[0])
        t_s = (t_first_s + t_next_s) / 2
        elapsed_s = max(0.0, t_s - own.t_s)
        state, covariance, _ = predicted(own.state, own.covariance, self.physics, elapsed_s, elapsed_s)
        t_sigma_s = (t_next_s - t_first_s) / math.sqrt(12)
        return Origin(own.t_s + elapsed_s, t_sigma_s, state, covariance[POSITION, POSITION] * self.excess_variance)

    def start_at(self, origin: Origin) -> None:
        if (window := self._window) and window.t_s == self.t_start_s:
            self._origin = origin
            self._adopt(window, *self._fit(window, window.measurements))

    def settle(self) -> None:
        """The re-fit that could wait."""
        if (window := self._window) and window.fitted < len(window.measurements):
            self._adopt(window, *self._fit(window, window.measurements))

    def _filter(self, measurement: np.ndarray) -> bool:
        state, covariance, sigmas, square = updated(
            self.state, self.covariance, self.physics, self.t_s, measurement[None]
        )
        if square >= self.outlier_sigmas**2:
            return False
        self.state, self.covariance, self.row_error = state, covariance, float(sigmas[ROW_ERROR])
        squares = [min(sigma, MISFIT_CAP_SIGMAS) ** 2 for sigma in sigmas.tolist()]
        self._misfit += sum(squares)
        self._squares = [
            old + (new - old) / RECENT_MEASUREMENTS for old, new in zip(self._squares, squares, strict=True)
        ]
        return True

    def _fit(self, window: FitWindow, measurements: list[np.ndarray]) -> WindowFit:
        if window.t_s == self.t_start_s:
            mean, information = self._launch_prior(window.fit, len(measurements))
            if self._origin:
                mean, information = with_origin(mean, information, window.fit, window.t_s, self._origin)
            window.mean, window.information = mean, information
        return self._search(window, np.array(measurements))

    def _launch_prior(self, fit: np.ndarray, measurements: int) -> tuple[np.ndarray, np.ndarray]:
        """The mean and the information."""
        mean, information = self._prior[0].copy(), self._first_information.copy()
        mean[SPIN], covariance = spin_prior(fit[VELOCITY])
        information[SPIN, SPIN] = np.linalg.inv(covariance)
        mean[VELOCITY], variances = self._velocity_prior(measurements)
        information[VELOCITY, VELOCITY] = np.diag(1 / variances)
        return mean, information

    def _velocity_prior(self, measurements: int) -> tuple[np.ndarray, np.ndarray]:
        faded = max(1, measurements / SPEED_PRIOR_MEASUREMENTS) ** 2
        return self._prior[0][VELOCITY], self._prior[1].diagonal()[VELOCITY] * faded

    def _search(self, window: FitWindow, measurements: np.ndarray) -> WindowFit:
        return gauss_newton(self.physics, window, window.fit, measurements)

    def _refit_with(self, window: FitWindow, measurement: np.ndarray) -> bool:
        earlier = window.measurements
        fit, information, misses = self._fit(window, [*earlier, measurement])
        before = residuals(window.fit, self.physics, window.t_s, np.array(earlier)) if earlier else np.zeros((0, 4))
        # What the newest measurement costs the whole fit is its squared Mahalanobis distance.
        added = (
            fit_cost(window, fit, misses[:-1]) + misses[-1, :2] @ misses[-1, :2] - fit_cost(window, window.fit, before)
        )
        if self.measurements and not added < self.outlier_sigmas**2:
            return False
        earlier.append(measurement)
        self._misfit += float(np.minimum(misses[-1] ** 2, MISFIT_CAP_SIGMAS**2).sum())
        self.row_error = float(misses[-1, ROW_ERROR])
        self._adopt(window, fit, information, misses)
        return True

    def _adopt(self, window: FitWindow, fit: np.ndarray, information: np.ndarray, misses: np.ndarray) -> None:
        window.fit, window.covariance, window.fitted = fit, np.linalg.inv(information), len(misses)
        self._squares = np.minimum(misses[-RECENT_MEASUREMENTS:] ** 2, MISFIT_CAP_SIGMAS**2).mean(axis=0).tolist()
        age_s, first = self.t_s - window.t_s, window.t_s == self.t_start_s
        # Buffeting over the window moves the ball as a third of it would, had it all come at the end.
        self._carry(fit, window.covariance, window.t_s, window.bounces, self.t_s, age_s / 3)
        if first:
            self.launch = fit[:MOTION_SIZE], window.covariance[:MOTION_SIZE, :MOTION_SIZE]
        since_bounce_s = self.t_s - self.last_bounce[T_S] if self.last_bounce is not None else np.inf
        clear = (
            since_bounce_s > AFTER_BOUNCE_S
            and self.state[Z] + min(self.state[VZ], 0) * 2 * BEFORE_BOUNCE_S > BOUNCE_HEIGHT_M
        )
        if age_s > self.max_window_s or (clear and age_s > (self.first_window_s if first else AFTER_BOUNCE_S)):
            self._window = None

    @property
    def has_cleared_a_bounce(self) -> bool:
        return self.last_bounce is not None and self.t_s - self.last_bounce[T_S] > AFTER_BOUNCE_S

    def update_conditions(self) -> bool:
        """Pass on what this flight has shown, once, if it was long and flew as a ball does. Whether it has now."""
        taught = self._has_taught
        fits = self.measurements >= TEACHING_MEASUREMENTS and self._misfit < MAX_MEAN_MISFIT * self.measurements
        if fits and not taught:
            self._has_taught = True
            self._conditions.learn(self._prior, self.state, self.covariance)
        return fits and not taught

    def is_sound(self) -> bool:
        """False once clutter has dragged the estimate to where no ball can be."""
        state = self.state.tolist()
        speed_m_s = math.hypot(*state[VELOCITY], state[model.WIND_X], state[model.WIND_Y])
        plausible = math.hypot(*state[POSITION]) < MAX_RANGE_M and speed_m_s < MAX_SPEED_M_S
        return plausible and self.covariance.trace() < MAX_TOTAL_VARIANCE

    def motion_at(self, t_s: float) -> tuple[np.ndarray, np.ndarray]:
        """Along a straight line, back to any bounce and on from there, so for nearby instants only."""
        if t_s == self.t_s:
            return self.state[POSITION], self.state[VELOCITY]
        contact = self.last_bounce
        motion, from_s = (
            (contact, contact[T_S]) if contact is not None and t_s < contact[T_S] else (self.state, self.t_s)
        )
        return motion[POSITION] + (t_s - from_s) * motion[VELOCITY], motion[VELOCITY]

    def position_at(self, t_s: float) -> np.ndarray:
        return self.motion_at(t_s)[0].copy()
