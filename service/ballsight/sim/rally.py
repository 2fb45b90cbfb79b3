"""What happens in a simulated scene."""

import math
from dataclasses import dataclass

import numpy as np

from ballsight.geometry import court
from ballsight.sim.physics import TICK_S, Trajectory, fly

PAUSE_S = 0.4
OUT_OF_PLAY_X_M = 0.8


@dataclass(frozen=True)
class Stroke:
    """Ranges to draw from."""

    speed_m_s: tuple[float, float]
    elevation_deg: tuple[float, float]
    height_m: tuple[float, float]
    topspin_rad_s: tuple[float, float]
    landing_x_m: tuple[float, float]


DRIVE = Stroke((19, 28), (6, 16), (0.7, 1.3), (-60, 260), (4.0, 7.5))
SERVE = Stroke((49, 51), (-8, -4), (2.7, 3.0), (50, 200), (5.5, 7.5))
LOB = Stroke((17, 22), (48, 58), (0.7, 1.2), (0, 150), (3.5, 6.0))


@dataclass(frozen=True)
class Rally:
    seed: int
    shots: tuple[Trajectory, ...]  # the ball in play
    strays: tuple[Trajectory, ...] = ()  # other moving balls
    resting_m: tuple[np.ndarray, ...] = ()
    hidden_s: tuple[tuple[float, float, tuple[int, ...]], ...] = ()  # from, until, and the eyes that lose the ball
    disparity_offset_px: float = 0.0
    dropped_share: float = 0.0  # of frames
    torn_s: tuple[float, ...] = ()  # the frames at these instants are shifted and off colour

    @property
    def duration_s(self) -> float:
        return max(ball.t_end_s for ball in self.shots or self.strays) + PAUSE_S

    def visible(self, eye: int, t_s: float) -> tuple[Trajectory, ...]:
        hidden = any(start_s <= t_s < end_s and eye in eyes for start_s, end_s, eyes in self.hidden_s)
        return self.strays + (() if hidden else self.shots)


def attempt(
    rng: np.random.Generator,
    t_s: float,
    stroke: Stroke,
    y_m: float,
    start_m: np.ndarray | None = None,
    aim_y_m: float | None = None,
) -> Trajectory:
    """Unless it is told otherwise, from the far baseline and along the line at `y_m`."""
    speed, elevation = rng.uniform(*stroke.speed_m_s), math.radians(rng.uniform(*stroke.elevation_deg))
    if start_m is None:
        start_m = np.array([rng.uniform(22, 24), y_m + rng.uniform(-2.5, 2.5), rng.uniform(*stroke.height_m)])
    aim = math.atan2((y_m + rng.uniform(-1, 1) if aim_y_m is None else aim_y_m) - start_m[1], 2 - start_m[0])
    direction = [math.cos(aim) * math.cos(elevation), math.sin(aim) * math.cos(elevation), math.sin(elevation)]
    wind_x, wind_y = rng.normal(0, 0.6, 2)
    spin, drag = rng.uniform(*stroke.topspin_rad_s), rng.uniform(0.5, 0.62)
    return fly(t_s, start_m, speed * np.array(direction), spin, drag, (float(wind_x), float(wind_y)))


def is_good(shot: Trajectory, stroke: Stroke) -> bool:
    """Whether it clears the net, lands where the stroke says, and reaches the robot."""
    net, (nearest_m, furthest_m) = shot.crossing(court.NET_X_M), stroke.landing_x_m
    reaches = net and net[1][2] > 1.0 and shot.crossing(OUT_OF_PLAY_X_M)
    return bool(reaches and nearest_m < shot.contacts[0][1][0] < furthest_m)


def strike(rng: np.random.Generator, t_s: float, stroke: Stroke, y_m: float = 0.0) -> Trajectory:
    while not (is_good(shot := attempt(rng, t_s, stroke, y_m), stroke) and (end := shot.crossing(OUT_OF_PLAY_X_M))):
        pass
    return shot.until(max(end[0], shot.contacts[0][0] + TICK_S))


def drives(seed: int, count: int = 6, stroke: Stroke = DRIVE) -> Rally:
    rng, shots = np.random.default_rng(seed), list[Trajectory]()
    for _ in range(count):
        shots.append(strike(rng, (shots[-1].t_end_s if shots else 0) + PAUSE_S, stroke))
    return Rally(seed, tuple(shots))
