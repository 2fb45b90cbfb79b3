"""Turns a flight's state and covariance into what a hitting controller asks for."""

import math
from typing import Any, NamedTuple

import numba
import numpy as np

from ballsight.config.settings import CourtSettings, InterceptSettings
from ballsight.flight.conditions import Conditions
from ballsight.flight.hindsight import Prediction, scaled
from ballsight.flight.kalman_step import BUFFET_M2_S3
from ballsight.flight.milestones import APEX, HORIZON_S, INTERCEPT, LANDING, MAX_BOUNCES, NET, WALL, milestones
from ballsight.flight.model import (
    BOUNCES,
    FLIGHT_SIZE,
    KNOT_SIZE,
    POSE_ERRORS,
    POSITION,
    RADIUS_M,
    SPIN,
    STATE_SIZE,
    T_S,
    VELOCITY,
    VX,
    VY,
    VZ,
    X,
    Y,
    Z,
)
from ballsight.geometry import court

SURE_SIGMAS = 3.0  # a ball is "into the net" only when it is this surely below the cord
# The covariance describes the landing only once the speed is known to this share of itself, and this much more.
SETTLED_SHARE, SETTLED_M_S = 0.12, 0.3
AWAY_SIGMAS = 4.0  # a far ball's first speeds have long tails
BOUNCE_SHARE = 0.1  # of the way to the second bounce: the standard deviation that spin and the first one add
IN_CHANCE, OUT_CHANCE = 0.9, 0.02  # to leave a good ball costs the point, and to chase a bad one costs little
POSE_SIGMA_M = 0.012  # of the court's place, as the camera has it; no number of frames lessens it
ON_GROUND, IN_PLANE = slice(X, Z), slice(Y, VX)  # the two axes of a landing, and of an intercept at a plane


class Target(NamedTuple):
    layout: CourtSettings
    intercept: InterceptSettings
    server_y_m: float | None  # where a serve was struck


def forecast(
    state: np.ndarray,
    covariance: np.ndarray,
    alone: tuple[np.ndarray, np.ndarray],
    conditions: Conditions,
    bounced: int,
    t_ns: int,
    target: Target,
) -> tuple[dict[str, Any], dict[int, Prediction]]:
    """The predicted keys of a ball that has bounced `bounced` times since the hit; and what to judge later.

    `alone` is the estimate that owes nothing to earlier shots. Those went in, so it alone makes the call.
    """
    layout, intercept, _ = target
    height_m, wall_x_m, physics = intercept.height, layout.wall_x, conditions.physics
    axis, level_m = (X, intercept.plane_x) if height_m is None else (Z, height_m)
    knots, found, jacobians, covariances = _foresee(
        state, covariance, physics, bounced, axis, level_m, math.nan if wall_x_m is None else wall_x_m
    )
    moments, judged = found.tolist(), {}
    for milestone, axes in ((LANDING, ON_GROUND), (INTERCEPT, IN_PLANE if axis == X else ON_GROUND)):
        is_second_bounce = milestone == LANDING and bounced
        if not is_second_bounce and 0 <= (to_go_s := moments[milestone][T_S]) < math.inf:
            whole, slopes = covariances[milestone, axes, axes], jacobians[milestone, axes]
            scales = conditions.hindsights[milestone].scales
            own = _rescale(whole, slopes, covariance, conditions.rides, to_go_s, scales)
            judged[milestone] = Prediction(to_go_s, found[milestone, axes], own)
    radius_m, keys = float(physics[RADIUS_M]), dict[str, Any]()

    speed_sigma_m_s = math.sqrt(alone[1][VX, VX] + alone[1][VY, VY] + alone[1][VZ, VZ])
    settled = speed_sigma_m_s < SETTLED_SHARE * math.hypot(state[VX], state[VY], state[VZ]) + SETTLED_M_S
    end_s, obstacle = math.inf, None
    net, wall = moments[NET], moments[WALL]
    if layout.net and net[T_S] >= 0 and abs(net[Y]) < court.POST_Y_M:
        keys["net_clearance_m"] = clearance_m = net[Z] - radius_m - court.net_height_m(net[Y])
        if settled and clearance_m < -SURE_SIGMAS * math.sqrt(abs(covariances[NET, Z, Z])):
            end_s, obstacle = net[T_S], "into_net"
    if wall[T_S] < end_s:
        end_s, obstacle = wall[T_S], "into_wall"

    def instant(knot: list[float]) -> dict[str, Any]:
        return {"t_ns": t_ns + round(knot[T_S] * 1e9), "position": knot[POSITION], "velocity": knot[VELOCITY]}

    def uncertain(milestone: int, a: int, b: int) -> dict[str, Any]:
        matrix = covariances[milestone].item
        return instant(moments[milestone]) | {
            "t_sigma_ns": round(min(math.sqrt(abs(matrix(T_S, T_S))), HORIZON_S) * 1e9),
            "covariance": ((matrix(a, a), matrix(a, b)), (matrix(a, b), matrix(b, b))),
        }

    if moments[LANDING][T_S] < end_s:
        keys["landing"] = uncertain(LANDING, X, Y)
    if settled and not bounced and ("landing" in keys or obstacle == "into_net"):
        chance = float("landing" in keys)
        for along, bounds_m in enumerate(_bounds_m(target, state[VX] < 0) if chance else ()):
            further_m, more_m2 = _landing_alone(jacobians[LANDING, along], state, covariance, *alone)
            variance_m2 = covariances.item(LANDING, along, along) + more_m2
            chance *= _chance_in(moments[LANDING][along] + further_m, variance_m2, bounds_m, radius_m)
        keys |= _call(chance)
    if moments[APEX][T_S] < end_s and bounced < MAX_BOUNCES:
        keys["apex"] = instant(moments[APEX])

    hit = moments[INTERCEPT]
    if state[VX] >= 0:
        sure = state[VX] > AWAY_SIGMAS * math.sqrt(covariance[VX, VX])
        keys["intercept_reason"] = "going_away" if sure and (settled or bounced) else "too_early"
    elif hit[T_S] < end_s and bounced < MAX_BOUNCES:
        keys["intercept"] = uncertain(INTERCEPT, *((Y, Z) if axis == X else (X, Y))) | {
            "bounces_before": int(hit[BOUNCES]),
            "spin": hit[SPIN],
            "velocity_covariance": covariances[INTERCEPT, VELOCITY, VELOCITY].tolist(),
        }
    elif axis == X and state[X] <= level_m:
        keys["intercept_reason"] = "passed"
    elif obstacle:
        keys["intercept_reason"] = obstacle
    elif not (bounced or settled) or _may_yet_reach(knots, axis, level_m, speed_sigma_m_s, bounced):
        keys["intercept_reason"] = "too_early"
    else:
        keys["intercept_reason"] = "second_bounce" if bounced + knots[-1, BOUNCES] >= MAX_BOUNCES else "out_of_reach"

    path = [knot for knot in knots.tolist() if knot[T_S] < end_s]
    keys["path"] = [instant(knot) for knot in (*path, *([net if obstacle == "into_net" else wall] if obstacle else []))]
    for before, after in zip(keys["path"], keys["path"][1:], strict=False):
        after["t_ns"] = max(after["t_ns"], before["t_ns"] + 1)  # so that no reader divides by zero at a bounce
    return keys, judged


@numba.njit(cache=True, nogil=True, fastmath={"reassoc", "contract"})
def _foresee(
    state: np.ndarray,
    covariance: np.ndarray,
    physics: np.ndarray,
    bounced: int,
    axis: int,
    level_m: float,
    wall_m: float,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """What `milestones` gives, and each one's covariance."""
    knots, found, jacobians = milestones(state, physics, bounced, axis, level_m, wall_m)
    covariances, own = np.zeros((len(found), KNOT_SIZE, KNOT_SIZE)), covariance[:FLIGHT_SIZE, :FLIGHT_SIZE].copy()
    for milestone in (LANDING, INTERCEPT, NET):
        slopes = jacobians[milestone]
        spread = slopes @ own
        for row in range(KNOT_SIZE):
            # Buffeting from now on moves the ball as would this much more variance of its velocity now.
            for along in (VX, VY, VZ):
                spread[row, along] += BUFFET_M2_S3 / 3 * found[milestone, T_S] * slopes[row, along]
            for column in range(row + 1):
                total = POSE_SIGMA_M**2 * (row == column <= Z)
                for along in range(FLIGHT_SIZE):
                    total += spread[row, along] * slopes[column, along]
                covariances[milestone, row, column] = covariances[milestone, column, row] = total
    return knots, found, jacobians, covariances


@numba.njit(cache=True, nogil=True)
def _rescale(
    whole: np.ndarray, slopes: np.ndarray, covariance: np.ndarray, rides: bool, to_go_s: float, scales: np.ndarray
) -> np.ndarray:
    """Scales a prediction's `whole` covariance in place, but for the pose's part. Returns the rest, as it was.

    A wrong pose shifts what is seen as much as what is predicted, so hindsight says nothing of that part.
    """
    by_pose = POSE_SIGMA_M**2 * np.eye(2)
    if rides:
        errors = slice(STATE_SIZE, STATE_SIZE + POSE_ERRORS)
        cross = slopes @ covariance[:FLIGHT_SIZE, errors].copy()
        by_pose += cross @ np.linalg.solve(covariance[errors, errors], cross.T)
        by_pose = (by_pose + by_pose.T) / 2
    rest: np.ndarray = whole - by_pose
    whole[:] = scaled(rest, to_go_s, scales) + by_pose
    return rest


@numba.njit(cache=True, nogil=True)
def _landing_alone(
    slopes: np.ndarray, state: np.ndarray, covariance: np.ndarray, alone: np.ndarray, alone_covariance: np.ndarray
) -> tuple[float, float]:
    """Along one axis: how much further on the estimate `alone` lands, and how much more variance it has there."""
    further_m = more_m2 = 0.0
    for row in range(FLIGHT_SIZE):
        further_m += slopes[row] * (alone[row] - state[row])
        for column in range(FLIGHT_SIZE):
            more_m2 += slopes[row] * (alone_covariance[row, column] - covariance[row, column]) * slopes[column]
    return further_m, max(more_m2, 0.0)


def _may_yet_reach(knots: np.ndarray, axis: int, level_m: float, speed_sigma_m_s: float, bounced: int) -> bool:
    """Whether a path that ends before the hitting plane might really get there."""
    short_m, flown_m = knots[-1, X] - level_m, knots[0, X] - knots[-1, X]
    sigma_m = math.hypot(speed_sigma_m_s * knots[-1, T_S], 0.0 if bounced else BOUNCE_SHARE * flown_m)
    return bool(axis == X and bounced < MAX_BOUNCES and short_m < SURE_SIGMAS * sigma_m)


def _call(chance: float) -> dict[str, Any]:
    return {"is_in": None if OUT_CHANCE < chance < IN_CHANCE else chance >= IN_CHANCE, "in_probability": chance}


def call_bounce(contact: np.ndarray, covariance: np.ndarray, radius_m: float, target: Target) -> dict[str, Any]:
    """Of a bounce that has been seen."""
    bounds_m = _bounds_m(target, contact[VX] < 0)
    variances_m2 = covariance.diagonal()[:2] + POSE_SIGMA_M**2
    return _call(math.prod(_chance_in(contact[axis], variances_m2[axis], bounds_m[axis], radius_m) for axis in (X, Y)))


def _bounds_m(target: Target, coming: bool) -> tuple[tuple[float, float], tuple[float, float]]:
    """Along x and y: the half that the ball is flying to, or the service box across from the server."""
    half_m = court.DOUBLES_HALF_WIDTH_M if target.layout.doubles else court.SINGLES_HALF_WIDTH_M
    depth_m, sides_m = court.NET_X_M, (-half_m, half_m)
    if (server_y_m := target.server_y_m) is not None:
        depth_m, half_m, line_m = court.SERVICE_LINE_M, court.SINGLES_HALF_WIDTH_M, court.LINE_M / 2
        sides_m = (-half_m, line_m) if server_y_m > 0 else (-line_m, half_m)
    return (court.NET_X_M - depth_m * coming, court.NET_X_M + depth_m * (not coming)), sides_m


def _chance_in(at_m: float, variance_m2: float, bounds_m: tuple[float, float], radius_m: float) -> float:
    """Along one axis. A ball that touches a line is in."""
    (low_m, high_m), scale_m = bounds_m, math.sqrt(2 * abs(variance_m2)) + 1e-9
    return (math.erf((high_m + radius_m - at_m) / scale_m) - math.erf((low_m - radius_m - at_m) / scale_m)) / 2
