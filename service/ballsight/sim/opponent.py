"""The shots that a simulated opponent can play."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ballsight.geometry import court
from ballsight.sim.hardships import inside_by_m
from ballsight.sim.physics import RADIUS_M, Trajectory, fly
from ballsight.sim.rally import DRIVE, LOB, SERVE, Stroke, attempt, is_good

ATTEMPTS = 400  # from some places a stroke cannot be played, and the opponent takes a new ball
MACHINE = Stroke((23.7, 24.3), (11.2, 11.8), (1.0, 1.0), (140, 160), (2.0, 9.0))
MACHINE_AT_M, MACHINE_SPREAD_M = np.array([23.0, 0.5, 1.0]), 0.2
STROKES = {
    "drive": DRIVE,
    "lob": LOB,
    "serve": SERVE,
    "out": replace(DRIVE, landing_x_m=(-1.5, 7.5)),
    "net": replace(DRIVE, elevation_deg=(0, 8)),
    "machine": MACHINE,
}
MAX_OUT_M, OFF_THE_NET = 1.5, np.array([0.5, 0, 0])


class Shot(NamedTuple):
    stroke: str
    flights: tuple[Trajectory, ...]  # one after another: a ball that meets the net or a racket starts another
    inside_by_m: float | None  # None in the net


def meets_net(flight: Trajectory) -> tuple[float, np.ndarray] | None:
    at = flight.crossing(court.NET_X_M)
    return at if at and abs(at[1][1]) < court.POST_Y_M and at[1][2] < court.net_height_m(at[1][1]) + RADIUS_M else None


def with_net(flight: Trajectory) -> tuple[Trajectory, ...]:
    """The flight, or its part up to the net and the drop from there."""
    if not (at := meets_net(flight)):
        return (flight,)
    back = np.sign(flight.positions_m[0, 0] - court.NET_X_M)
    return flight.until(at[0]), fly(*at, back * OFF_THE_NET, bounces=1)


def play_shot(rng: np.random.Generator, t_s: float, name: str, start_m: np.ndarray | None = None) -> Shot | None:
    """None only if it cannot be played from `start_m`."""
    stroke, count = STROKES[name], 0
    while start_m is None or (count := count + 1) < ATTEMPTS:
        origin_m, aim_y_m, side = start_m, rng.uniform(-2, 2), rng.choice((-1, 1))
        if name == "serve":
            origin_m, aim_y_m = np.array([23.6, side, rng.uniform(*stroke.height_m)]), -side * rng.uniform(0.5, 2)
        elif name == "machine":
            origin_m, aim_y_m = MACHINE_AT_M, rng.normal(0, MACHINE_SPREAD_M)
        elif name == "out":
            aim_y_m = rng.uniform(-6, 6)
        flight = attempt(rng, t_s, stroke, 0.0, origin_m, aim_y_m)
        (x_m, y_m, _), margin_m = flight.contacts[0][1].tolist(), inside_by_m(flight)
        if name == "serve":
            margin_m = min(margin_m, RADIUS_M + x_m - (court.NET_X_M - court.SERVICE_LINE_M), -side * y_m)
        if name == "net" and meets_net(flight) and x_m < court.NET_X_M:
            return Shot(name, with_net(flight), None)
        if name != "net" and is_good(flight, stroke) and (-MAX_OUT_M < margin_m < 0 if name == "out" else margin_m > 0):
            return Shot(name, (flight,), margin_m)
    return None
