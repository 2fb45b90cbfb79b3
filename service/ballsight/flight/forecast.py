"""Turns a flight's state and covariance into what a hitting controller asks for."""

import math
from typing import Any, NamedTuple

import numpy as np

from ballsight.config.settings import CourtSettings, InterceptSettings
from ballsight.flight.conditions import Conditions
from ballsight.flight.filter import BUFFET_M2_S3
from ballsight.flight.hindsight import LEAD_S, EarlyLanding
from ballsight.flight.milestones import APEX, HORIZON_S, INTERCEPT, LANDING, MAX_BOUNCES, NET, WALL, milestones
from ballsight.flight.model import BOUNCES, FLIGHT_SIZE, POSITION, RADIUS_M, SPIN, T_S, VELOCITY, VX, VY, VZ, X, Y, Z
from ballsight.geometry import court

SURE_SIGMAS = 3.0  # a ball is "into the net" only when it is this surely below the cord
# The covariance describes the landing only once the speed is known to this share of itself, and this much more.
SETTLED_SHARE, SETTLED_M_S = 0.12, 0.3
AWAY_SIGMAS = 4.0  # a far ball's first speeds have long tails
BOUNCE_SHARE = 0.1  # of the way to the second bounce: the standard deviation that spin and the first one add
IN_CHANCE, OUT_CHANCE = 0.9, 0.02  # to leave a good ball costs the point, and to chase a bad one costs little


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
) -> tuple[dict[str, Any], EarlyLanding | None]:
    """The predicted keys of a ball that has bounced `bounced` times since the hit; and a landing to judge later.

    `alone` is the estimate that owes nothing to earlier shots. Those went in, so it alone makes the call.
    """
    layout, intercept, _ = target
    height_m, wall_x_m, physics = intercept.height, layout.wall_x, conditions.physics
    axis, level_m = (X, intercept.plane_x) if height_m is None else (Z, height_m)
    knots, found, jacobians = milestones(
        state, physics, bounced, axis, level_m, math.nan if wall_x_m is None else wall_x_m
    )
    covariances = jacobians @ covariance[:FLIGHT_SIZE, :FLIGHT_SIZE] @ jacobians.transpose(0, 2, 1)
    # Buffeting from now on moves the ball as would this much more variance of its velocity now.
    by_velocity = jacobians[:, :, VELOCITY]
    covariances += BUFFET_M2_S3 / 3 * found[:, T_S, None, None] * (by_velocity @ by_velocity.transpose(0, 2, 1))
    moments, judged = found.tolist(), None
    if not bounced and moments[LANDING][T_S] > LEAD_S:
        judged = EarlyLanding(found[LANDING, :2], covariances[LANDING, :2, :2].copy())
    if not bounced:
        covariances[LANDING, :2, :2] = conditions.hindsight.scaled(covariances[LANDING, :2, :2])
    radius_m, keys = float(physics[RADIUS_M]), dict[str, Any]()

    speed_sigma_m_s = math.sqrt(alone[1][VELOCITY, VELOCITY].trace())
    settled = speed_sigma_m_s < SETTLED_SHARE * math.hypot(*state[VELOCITY]) + SETTLED_M_S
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
        matrix = covariances[milestone].tolist()
        return instant(moments[milestone]) | {
            "t_sigma_ns": round(min(math.sqrt(abs(matrix[T_S][T_S])), HORIZON_S) * 1e9),
            "covariance": ((matrix[a][a], matrix[a][b]), (matrix[a][b], matrix[b][b])),
        }

    if moments[LANDING][T_S] < end_s:
        keys["landing"] = uncertain(LANDING, X, Y)
    if settled and not bounced and ("landing" in keys or obstacle == "into_net"):
        chance = 0.0
        if "landing" in keys:
            slopes, own = jacobians[LANDING, :2], (alone[1] - covariance)[:FLIGHT_SIZE, :FLIGHT_SIZE]
            place_m = found[LANDING, :2] + slopes @ (alone[0] - state)[:FLIGHT_SIZE]
            variances = covariances[LANDING].diagonal()[:2] + np.maximum((slopes @ own * slopes).sum(axis=1), 0)
            chance = _chance_in(place_m.tolist(), variances.tolist(), _bounds_m(target, state[VX] < 0), radius_m)
        keys |= {"is_in": None if OUT_CHANCE < chance < IN_CHANCE else chance >= IN_CHANCE, "in_probability": chance}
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
            "velocity_covariance": [
                [covariances[INTERCEPT, min(a, b), max(a, b)] for a in (VX, VY, VZ)] for b in (VX, VY, VZ)
            ],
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


def _may_yet_reach(knots: np.ndarray, axis: int, level_m: float, speed_sigma_m_s: float, bounced: int) -> bool:
    """Whether a path that ends before the hitting plane might really get there."""
    short_m, flown_m = knots[-1, X] - level_m, knots[0, X] - knots[-1, X]
    sigma_m = math.hypot(speed_sigma_m_s * knots[-1, T_S], 0.0 if bounced else BOUNCE_SHARE * flown_m)
    return bool(axis == X and bounced < MAX_BOUNCES and short_m < SURE_SIGMAS * sigma_m)


def _bounds_m(target: Target, coming: bool) -> tuple[tuple[float, float], tuple[float, float]]:
    """Along x and y: the half that the ball is flying to, or the service box across from the server."""
    half_m = court.DOUBLES_HALF_WIDTH_M if target.layout.doubles else court.SINGLES_HALF_WIDTH_M
    depth_m, sides_m = court.NET_X_M, (-half_m, half_m)
    if (server_y_m := target.server_y_m) is not None:
        depth_m, half_m, line_m = court.SERVICE_LINE_M, court.SINGLES_HALF_WIDTH_M, court.LINE_M / 2
        sides_m = (-half_m, line_m) if server_y_m > 0 else (-line_m, half_m)
    return (court.NET_X_M - depth_m * coming, court.NET_X_M + depth_m * (not coming)), sides_m


def _chance_in(
    place_m: list[float], variances: list[float], bounds_m: tuple[tuple[float, float], ...], radius_m: float
) -> float:
    """A ball that touches a line is in."""
    chance = 1.0
    for at_m, variance, (low_m, high_m) in zip(place_m, variances, bounds_m, strict=True):
        scale_m = math.sqrt(2 * abs(variance)) + 1e-9
        chance *= (math.erf((high_m + radius_m - at_m) / scale_m) - math.erf((low_m - radius_m - at_m) / scale_m)) / 2
    return chance
