"""Ways to make a rally harder."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ballsight.geometry import court
from ballsight.geometry.frame import LEFT, RIGHT
from ballsight.sim.physics import RADIUS_M, TICK_S, Trajectory, fly
from ballsight.sim.rally import DRIVE, PAUSE_S, Rally, strike
from ballsight_proto import BallState

NEXT_COURT_Y_M, NEAR_LINE_M, INTRUDER_S = 13.0, 1.5, 0.8
# The level speed and the fall in m/s, the swerve in metres, and the distances at which a ball would look the same.
INTRUDERS = {
    "rain": (1.0, 7.0, 0.0, (3, 12)),
    "snow": (0.7, 1.0, 0.01, (2, 12)),
    "insects": (2.5, 0.0, 0.04, (2, 8)),
    "birds": (7.0, 0.0, 0.02, (8, 25)),
}


def occluded(rally: Rally, duration_s: float = 0.2, eyes: tuple[int, ...] = (LEFT, RIGHT)) -> Rally:
    """Hides each shot once, starting 0.65 s before its bounce or as soon as it can have been confirmed."""
    starts_s = [max(shot.t_start_s + 0.2, shot.contacts[0][0] - 0.65) for shot in rally.shots]
    return replace(rally, hidden_s=tuple((start_s, start_s + duration_s, eyes) for start_s in starts_s))


def dropping(rally: Rally) -> Rally:
    return replace(rally, dropped_share=0.1)


def corrupted(rally: Rally) -> Rally:
    return replace(rally, torn_s=tuple(shot.contacts[0][0] - 0.45 for shot in rally.shots))


def crowded(rally: Rally) -> Rally:
    """Twenty resting balls; and with each shot a drive on the next court, or a ball thrown back across ours."""
    rng, strays = np.random.default_rng(rally.seed), []
    for index, shot in enumerate(rally.shots):
        if index % 2:
            strays.append(strike(rng, shot.t_start_s + 0.1, DRIVE, NEXT_COURT_Y_M))
        else:
            strays.append(fly(shot.t_start_s + 0.1, np.array([4, -3, 1.2]), np.array([7, 1, 4.5]), bounces=1))
    resting_m = tuple(np.array([rng.uniform(1.5, 11), rng.uniform(-5, 5), RADIUS_M]) for _ in range(20))
    return replace(rally, strays=tuple(strays), resting_m=resting_m)


def intruder(rng: np.random.Generator, kind: str, t_s: float) -> Trajectory:
    (level_m_s, fall_m_s, swerve_m, range_m), times_s = INTRUDERS[kind], np.arange(0, INTRUDER_S, TICK_S)[:, None]
    distance_m, heading = rng.uniform(*range_m), rng.uniform(0, 2 * np.pi)
    velocity_m_s = np.array([level_m_s * np.cos(heading), level_m_s * np.sin(heading), -fall_m_s])
    middle_m = np.array([distance_m, rng.uniform(-0.6, 0.6) * distance_m, 1.4 + rng.uniform(0, 0.3) * distance_m])
    swerves_m = swerve_m * np.sin(2 * np.pi * (rng.uniform(0.5, 4, 3) * times_s + rng.random(3)))
    path_m = middle_m + velocity_m_s * (times_s - INTRUDER_S / 2) + swerves_m
    return Trajectory(t_s, path_m[path_m[:, 2] > 0])


def with_intruders(rally: Rally, kind: str, count: int = 30) -> Rally:
    """Things that fly through the view all along. They are drawn as balls, so only their flight gives them away."""
    rng = np.random.default_rng(rally.seed)
    starts_s = rng.uniform(0.1, rally.duration_s - INTRUDER_S - PAUSE_S, count)
    return replace(rally, strays=rally.strays + tuple(intruder(rng, kind, t_s) for t_s in starts_s))


def near_the_lines(seed: int, count: int) -> Rally:
    """Drives that clear the net and land evenly from 1.5 m outside the singles court to 3 m inside it."""
    rng, shots = np.random.default_rng(seed), list[Trajectory]()
    while len(shots) < count:
        t_s = (shots[-1].t_end_s if shots else 0) + PAUSE_S
        shot = strike(rng, t_s, replace(DRIVE, landing_x_m=(-1.5, 7.5)), rng.uniform(-4.5, 4.5))
        if inside_by_m(shot) // NEAR_LINE_M == len(shots) % 3 - 1:
            shots.append(shot)
    return Rally(seed, tuple(shots))


def inside_by_m(shot: Trajectory) -> float:
    x_m, y_m, _ = shot.contacts[0][1].tolist()
    return float(RADIUS_M + min(x_m, court.SINGLES_HALF_WIDTH_M - abs(y_m)))


def ids_in_play(states: Sequence[BallState], shot: Trajectory) -> set[int | None]:
    """From 0.2 s into a shot until the robot hits it. A kept track gives one id, and no None."""
    end_s = (shot.crossing(2.0) or (shot.t_end_s,))[0]
    during = [state for state in states if shot.t_start_s + 0.2 < (state.t_capture_ns or 0) / 1e9 < end_s]
    return {state.ball.id if state.ball else None for state in during}
