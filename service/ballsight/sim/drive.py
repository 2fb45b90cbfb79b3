"""A base that never rests: it circles at 2 m/s, swings at 90 degrees a second, and nods by a degree as if braking."""

import math
from collections.abc import Iterator
from itertools import count

import numpy as np
from scipy.spatial.transform import Rotation

from ballsight_proto import BasePose

SPEED_M_S, RADIUS_M, CENTRE_X_M = 2.0, 1.0, -1.0
TURN_RAD_S, SWING_S, SQUARENESS = math.radians(90), 1.3, 0.98
NOD_RAD, NOD_S = math.radians(1), 1.7
RATE_HZ = 200
# What its localisation gets wrong: an error that wanders, one that is new in each pose, and the time.
WANDER = np.array([0.01] * 3 + [math.radians(0.1)] * 3)
WANDER_S, JITTER_SHARE = 3.0, 0.2
SKEW_NS = 5_000_000


def true_pose(t_s: float) -> tuple[np.ndarray, Rotation]:
    around, swing = SPEED_M_S / RADIUS_M * t_s, 2 * math.pi / SWING_S
    position_m = np.array([CENTRE_X_M + RADIUS_M * math.cos(around), RADIUS_M * math.sin(around), 0])
    yaw = TURN_RAD_S / swing / SQUARENESS * math.asin(SQUARENESS * math.sin(swing * t_s))  # a rounded triangle
    nod = NOD_RAD * math.tanh(4 * math.sin(2 * math.pi * t_s / NOD_S))
    return position_m, Rotation.from_euler("ZY", [yaw, nod])


def reported_poses(seed: int, skew_ns: int = SKEW_NS) -> Iterator[BasePose]:
    rng, kept = np.random.default_rng((seed, 1)), math.exp(-1 / (RATE_HZ * WANDER_S))
    wander, covariance = rng.normal(0, WANDER), np.diag(WANDER**2 * (1 + JITTER_SHARE**2)).tolist()
    for tick in count(-RATE_HZ // 10):
        wander = kept * wander + math.sqrt(1 - kept**2) * rng.normal(0, WANDER)
        error, (position_m, rotation) = wander + JITTER_SHARE * rng.normal(0, WANDER), true_pose(tick / RATE_HZ)
        yield BasePose(
            t_ns=tick * 10**9 // RATE_HZ + skew_ns,
            position=(position_m + error[:3]).tolist(),
            quaternion_xyzw=(Rotation.from_rotvec(error[3:]) * rotation).as_quat().tolist(),
            covariance=covariance,
        )
