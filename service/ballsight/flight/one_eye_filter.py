"""The filter for a flight that one eye has started. Flights at quite different distances then look much alike.

So the whole flight is re-fitted, from several guesses, and more is assumed of how a shot starts.
"""

import math
from collections.abc import Iterator

import numpy as np

from ballsight.flight.filter import FIRST_FITS, FlightFilter
from ballsight.flight.measurements import IS_OTHER, SEEN_S, line_of_sight
from ballsight.flight.milestones import LANDING, NET, milestones
from ballsight.flight.model import (
    BOUNCES,
    GRAVITY_M_S2,
    MAX_KNOTS,
    POSITION,
    RADIUS_M,
    T_S,
    VELOCITY,
    VX,
    VZ,
    X,
    Z,
    roll_out,
)
from ballsight.flight.placement import DEPTH_M, DEPTH_SIGMA_M
from ballsight.flight.refit import FitWindow, WindowFit, fit_cost, gauss_newton
from ballsight.geometry import court
from ballsight.geometry.frame import LEFT

START_HEIGHT_M, START_HEIGHT_SIGMA_M = 1.3, 1.0  # of a racket, and of most of any flight
RETURN_M_S, RETURN_SIGMAS_M_S = 18.0, np.array([9.0, 6.0, 5.0])  # a struck ball's speed toward the net, and its scatter
RANGE_RATES_M_S = (-25.0, -10.0, 10.0, 25.0)  # the guesses at how fast the ball draws away
EARLY_MEASUREMENTS = 6  # until then every guess is tried
POOR_SQUARE = 3.0  # later they are tried only if one of the last measurements fits worse than this
BOUNCED_AGO = (0.5, 1.5)  # in measurements, the guesses at when a ball that has turned met the ground
BOUNCE_COST, ROLLING_COST = 6.0, 60.0  # a bounce could excuse any small misfit, and a rolling ball any path
# A ball this fast is a shot. One that has flown on past the net went over it, by little if it seems not to.
SHOT_M_S, CORD_M, OVER_NET_M, OVER_NET_SIGMA_M = 8.0, 1.05, 1.3, 0.25
LOW_M, NEAREST_M = 0.2, 1.0  # a guess keeps this far from the ground and from the camera
AIMS = 3  # times that a guess, or what is known of shots, is linearised again
CURVED = 3.0  # the likely flights lie along a curve, whose ends a covariance from its middle makes too little of


class OneEyeFilter(FlightFilter):
    first_window_s, max_window_s, outlier_sigmas = 2.0, 2.5, 4.0
    _toward_x, _has_company = 0.0, False

    def struck_toward(self, sign_x: float) -> None:
        self._toward_x = sign_x

    @property
    def excess_variance(self) -> float:
        return super().excess_variance * (1.0 if self.bounces or self._has_company else CURVED)

    def add_late(self, measurement: np.ndarray) -> None:
        self._has_company = True
        super().add_late(measurement)

    def _launch_prior(self, fit: np.ndarray, measurements: int) -> tuple[np.ndarray, np.ndarray]:
        mean, information = super()._launch_prior(fit, measurements)
        mean[Z], information[Z, Z] = START_HEIGHT_M, START_HEIGHT_SIGMA_M**-2
        return mean, information

    def _velocity_prior(self, measurements: int) -> tuple[np.ndarray, np.ndarray]:
        if not self._toward_x:
            return super()._velocity_prior(1)
        return np.array([self._toward_x * RETURN_M_S, 0, 0]), RETURN_SIGMAS_M_S**2

    def _search(self, window: FitWindow, measurements: np.ndarray) -> WindowFit:
        best = self._likeliest(window, measurements)
        span_s, too_low = measurements[:, LEFT, SEEN_S].max() - window.t_s, False
        for _ in range(AIMS if self._conditions.has_net and len(measurements) >= FIRST_FITS else 0):
            _, found, slopes = milestones(best.state, self.physics, 0, X, 0.0, math.nan)
            (x_m, vx), net, told = best.state[[X, VX]], found[NET], window
            too_low |= bool(net[T_S] < span_s and not net[BOUNCES] and net[Z] < CORD_M)
            if too_low and net[T_S] >= 0:
                told = told.knowing(slopes[NET, Z], best.state, OVER_NET_M - net[Z], OVER_NET_SIGMA_M)
            if found[LANDING, T_S] >= 0 and abs(vx) > SHOT_M_S and (court.NET_X_M - x_m) * vx > 0:
                short_m = court.NET_X_M + math.copysign(DEPTH_M, vx) - found[LANDING, X]
                told = told.knowing(slopes[LANDING, X], best.state, short_m, DEPTH_SIGMA_M)
            if told is window:
                break
            best = gauss_newton(self.physics, told, best.state, measurements)
        return best

    def _likeliest(self, window: FitWindow, measurements: np.ndarray) -> WindowFit:
        own, best = measurements[measurements[:, LEFT, IS_OTHER] == 0, LEFT], super()._search(window, measurements)
        if not len(own) or own[-1, SEEN_S] <= max(window.t_s, own[0, SEEN_S]):
            return best
        span_s = own[-1, SEEN_S] - window.t_s

        def cost(fit: WindowFit) -> float:
            return fit_cost(window, fit.state, fit.misses) + self._ground_cost(fit.state, span_s)

        poor = (best.misses[-3:, :2] ** 2).sum(axis=1).max() > POOR_SQUARE
        if poor or len(own) <= EARLY_MEASUREMENTS or self._ground_cost(best.state, span_s) > BOUNCE_COST:
            fits = [gauss_newton(self.physics, window, guess, measurements) for guess in self._guesses(window, own)]
            return min([best, *fits], key=cost)
        return best

    def _ground_cost(self, state: np.ndarray, span_s: float) -> float:
        knots = roll_out(state, self.physics, span_s, MAX_KNOTS)
        rolls = knots[:, Z].min() < 0 or not knots[1:, VZ].all() or knots[-1, BOUNCES] > 1
        return float(BOUNCE_COST * knots[-1, BOUNCES] + ROLLING_COST * rolls)

    def _guesses(self, window: FitWindow, rows: np.ndarray) -> Iterator[np.ndarray]:
        """Flights from where this one is thought to start, to places on the newest lines of sight."""
        centre_m, ray = line_of_sight(rows[0])
        along = window.information[POSITION, POSITION] @ ray
        start_m = _above(centre_m, ray, along @ (window.mean[POSITION] - centre_m) / (along @ ray), LOW_M)
        centre_m, ray = line_of_sight(rows[-1])
        span_s, range_m = rows[-1, SEEN_S] - window.t_s, np.linalg.norm(start_m - centre_m)
        for rate_m_s in RANGE_RATES_M_S:
            yield self._aimed(window, start_m, _above(centre_m, ray, range_m + rate_m_s * span_s, LOW_M), span_s)
        for ago in BOUNCED_AGO[: max(0, len(rows) - 3)]:
            row = rows[-2 - int(ago) : len(rows) - int(ago)].mean(axis=0)
            if (sight := line_of_sight(row))[1][Z] < 0:
                bounce_m = _above(*sight, np.inf, self.physics[RADIUS_M] + 1e-3)
                yield self._aimed(window, start_m, bounce_m, row[SEEN_S] - window.t_s)

    def _aimed(self, window: FitWindow, start_m: np.ndarray, end_m: np.ndarray, span_s: float) -> np.ndarray:
        state = window.mean.copy()
        state[POSITION], state[VELOCITY] = start_m, (end_m - start_m) / span_s + (0, 0, GRAVITY_M_S2 * span_s / 2)
        state[Z] += (clear_m := 100.0)  # so that no trial bounces
        for _ in range(AIMS):
            reached_m = roll_out(state, self.physics, span_s, MAX_KNOTS)[-1, POSITION] - (0, 0, clear_m)
            state[VELOCITY] += (end_m - reached_m) / span_s
        state[Z] -= clear_m
        return state


def _above(centre_m: np.ndarray, ray: np.ndarray, range_m: float, height_m: float) -> np.ndarray:
    """The point at this range on a line of sight; or a nearer one, if that would be lower than `height_m`."""
    furthest_m = (height_m - centre_m[Z]) / ray[Z] if ray[Z] < 0 else np.inf
    point_m: np.ndarray = centre_m + max(NEAREST_M, min(range_m, furthest_m)) * ray
    return point_m
