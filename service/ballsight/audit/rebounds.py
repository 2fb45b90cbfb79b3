"""What two arcs that meet in a bounce say of the clock, of the ground and of the camera."""

import math
from typing import NamedTuple

import numpy as np

from ballsight.audit.arcs import Arc
from ballsight.config.settings import Settings
from ballsight.flight import model
from ballsight.flight.conditions import Conditions
from ballsight.flight.launches import spin_prior
from ballsight.flight.measurements import CENTRE, SEEN_S
from ballsight.flight.model import DISPARITY_PX, GRAVITY_M_S2, SPIN, VELOCITY, Z
from ballsight.flight.parabola import Parabola, fit_parabola
from ballsight.flight.refit import FitWindow, gauss_newton
from ballsight.geometry.frame import LEFT

# To each side of the bounce. Drag leaves a longer arc no parabola, but a slow camera needs enough points too.
SPAN_S, SPAN_POINTS = 0.25, 12
MAX_BOUNCE_GAP_S = 0.12  # between the two arcs
MAX_MISFIT = 50.0  # a mean square in standard deviations
MAX_RANGE_M = 25.0  # beyond it the depth is too rough
MIN_TURN_M_S = 0.7  # the ball's vertical speed, on each side
MAX_APART_M, MAX_APART_SHARE = 0.2, 0.1  # of the range: how far the two arcs may miss each other
MAX_LEVEL_GAIN_M_S, MAX_LEVEL_GAIN = 2.0, 1.1  # a racket gives a ball more speed along the ground than spin can
MAX_LIFT = 0.45  # the largest lift coefficient that any spin gives
FALL_SLACK_M_S2, FALL_SIGMAS = 2.5, 2.0  # for wind, and for an error of scale
LIFTED_M = 100.0  # the camera is raised this far for a fit, so that the flight meets no ground
ANY_OFFSET_PX = 1.0  # the standard deviation of the disparity offset before that fit
GROUND_SIGMA_M = 0.015  # a right pose has the ground within this
# A lag between the eyes shows if the ball moves this fast across the rows, and explains this many times more of the
# change in the rows' error than it leaves. A shorter one is the rolling shutter's own.
MIN_ROW_SPEED_PX_S, LAG_CLEARNESS, MIN_LAG_S = 60.0, 2.0, 0.004


class Rebound(NamedTuple):
    t_s: float
    before: Parabola
    after: Parabola
    measurements: np.ndarray  # of the whole arc before it


class GroundCheck(NamedTuple):
    height_m: float  # of the ball's underside at the bounce
    height_sigma_m: float
    offset_px: float  # the disparity offset, if that height is really 0
    offset_sigma_px: float


def _measurements(arc: Arc, t_zero_ns: int) -> np.ndarray:
    measurements = np.array([point.measurement for point in arc])
    measurements[:, :, SEEN_S] += [[(point.view.t_ns - t_zero_ns) / 1e9] for point in arc]
    return measurements


def find_rebound(first: Arc, second: Arc) -> Rebound | None:
    """If the second is the first's ball after it has met something level."""
    t_zero_ns, rig = first[-1].view.t_ns, first[-1].view.rig
    assert rig
    gap_s, near_m = (second[0].view.t_ns - t_zero_ns) / 1e9, first[-1].place_m
    range_m = math.dist(near_m, rig.centres_m[LEFT])
    if not 0 < gap_s < MAX_BOUNCE_GAP_S or range_m > MAX_RANGE_M:
        return None
    # The point next to the bounce may lie on either side of it.
    falling, rising = _measurements(first[:-1], t_zero_ns), _measurements(second[1:], t_zero_ns)
    start = min(int((falling[:, LEFT, SEEN_S] < -SPAN_S).sum()), max(0, len(falling) - SPAN_POINTS))
    end = max(int((rising[:, LEFT, SEEN_S] < gap_s + SPAN_S).sum()), min(len(rising), SPAN_POINTS))
    before = fit_parabola(falling[start:], first[start].place_m, first[-2].place_m)
    after = fit_parabola(rising[:end], second[1].place_m, second[end].place_m)
    # They meet where the camera sees them in one direction, which is known far better than their depths.
    times_s = np.linspace(falling[-1, LEFT, SEEN_S], rising[0, LEFT, SEEN_S], 101)
    rays = [arc.position_at(times_s) - rig.centres_m[LEFT] for arc in (before, after)]
    ones = [ray / np.linalg.norm(ray, axis=1, keepdims=True) for ray in rays]
    t_s = float(times_s[np.linalg.norm(ones[0] - ones[1], axis=1).argmin()])
    arriving, leaving, down = before.velocity_at(t_s), after.velocity_at(t_s), -math.copysign(1, before.fall_m_s2)
    meet = math.dist(before.position_at(t_s), after.position_at(t_s)) < MAX_APART_M + MAX_APART_SHARE * range_m
    turns = min(down * arriving[Z], -down * leaving[Z]) > MIN_TURN_M_S and before.fall_m_s2 * after.fall_m_s2 > 0
    level = (
        arriving[:2] @ leaving[:2] > -MAX_LEVEL_GAIN_M_S
        and math.hypot(*leaving[:2]) < MAX_LEVEL_GAIN * math.hypot(*arriving[:2]) + MAX_LEVEL_GAIN_M_S
    )
    smooth = max(before.misfit, after.misfit) < MAX_MISFIT
    return Rebound(t_s, before, after, falling) if meet and turns and level and smooth else None


def fall_beyond_spin(arc: Parabola, settings: Settings) -> float:
    """How much faster it falls than any spin explains: negative if slower, and 0 if it falls as a ball may."""
    velocity, air_per_m = arc.velocity_at(arc.t_s), model.make_physics(settings)[model.AIR_PER_M]
    speed_m_s = math.hypot(*velocity)
    excess = arc.fall_m_s2 - GRAVITY_M_S2 - air_per_m * settings.ball.drag_coefficient * speed_m_s * velocity[Z]
    allowed = MAX_LIFT * air_per_m * speed_m_s**2 + FALL_SLACK_M_S2 + FALL_SIGMAS * arc.fall_sigma_m_s2
    return math.copysign(max(0.0, abs(excess) - allowed), excess)


def check_ground(rebound: Rebound, settings: Settings) -> GroundCheck:
    """The flight's drag and fall roughly fix the disparity offset, and so the height at which the ball turned."""
    lifted, conditions = rebound.measurements.copy(), Conditions(settings, ANY_OFFSET_PX)
    lifted[:, :, CENTRE + Z] += LIFTED_M
    t_s = lifted[0, LEFT, SEEN_S]
    ends_m = (rebound.before.position_at(one[LEFT, SEEN_S]) for one in rebound.measurements[[0, -1]])
    rough = fit_parabola(rebound.measurements, *ends_m)
    mean, covariance = conditions.prior(t_s, rough.position_at(t_s) + (0, 0, LIFTED_M))
    mean[VELOCITY], information = rough.velocity_at(t_s), np.linalg.inv(covariance)
    mean[SPIN], spin_covariance = spin_prior(mean[VELOCITY])
    information[SPIN, SPIN] = np.linalg.inv(spin_covariance)
    window = FitWindow(t_s, 0, mean, information, mean.copy(), covariance)
    for _ in range(3):
        window.fit, information, _ = gauss_newton(conditions.physics, window, window.fit, lifted)
    state, jacobian, _ = model.propagate(window.fit, conditions.physics, rebound.t_s - t_s)
    both = (jacobian @ np.linalg.inv(information) @ jacobian.T)[np.ix_(*[(Z, DISPARITY_PX)] * 2)]
    height_m, gain = state[Z] - LIFTED_M - settings.ball.diameter_m / 2, both[0, 1] / (both[0, 0] + GROUND_SIGMA_M**2)
    return GroundCheck(
        height_m,
        math.sqrt(both[0, 0]),
        state[DISPARITY_PX] - gain * height_m,
        math.sqrt(both[1, 1] - gain * both[0, 1]),
    )


def eye_lag_s(arc: Arc) -> float | None:
    """How much older the right eye's picture is, from how the rows' error follows the ball. None if unclear."""
    times_s = np.array([(point.view.t_ns - arc[0].view.t_ns) / 1e9 for point in arc])
    speeds_px_s, errors_px = (
        np.gradient([point.v_px for point in arc], times_s),
        np.array([point.row_error_px for point in arc]),
    )
    if np.sqrt(np.mean(speeds_px_s**2)) < MIN_ROW_SPEED_PX_S:
        return None
    lag_s = float(speeds_px_s @ errors_px / (speeds_px_s @ speeds_px_s))
    left_px, explained_px = np.std(errors_px - lag_s * speeds_px_s), abs(lag_s) * np.std(speeds_px_s)
    if abs(lag_s) < MIN_LAG_S:
        return 0.0
    return lag_s if explained_px > LAG_CLEARNESS * left_px else None
