"""Where the robot's base is at any instant, from its recent poses."""

import math
from bisect import bisect_left
from collections import Counter
from typing import NamedTuple

import numba
import numpy as np

from ballsight.config.settings import BaseSettings
from ballsight.geometry.rotations import turn_between, turned
from ballsight_proto import BasePose

MAX_EXTRAPOLATION_NS = 20_000_000
MAX_GAP_NS = 110_000_000
SMOOTHING_NS = 12_000_000  # each side
KEPT_NS = 1_500_000_000
MAX_SIGMAS = np.array([0.5] * 3 + [math.radians(5)] * 3)
HARDEST_M_S2, HARDEST_RAD_S2 = 5.0, 10.0  # what a base may do between two poses


class BaseMotion(NamedTuple):
    """Court from base. Six-vectors are a displacement, then a rotation about the court's axes."""

    position_m: np.ndarray
    rotation: np.ndarray
    rates: np.ndarray
    covariance_root: np.ndarray  # 6x6, a square root of the pose's covariance
    jitter: np.ndarray  # standard deviations of what changes from frame to frame


@numba.njit(cache=True, nogil=True)
def _fit_lines(poses: np.ndarray, unseen_s2: float) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """From rows of an offset in seconds, a position and a quaternion: the position and the rotation at offset 0.

    Also their rates, and their errors from the scatter and from a swerve unseen.
    """
    offsets_s, first, count = poses[:, 0], poses[0, 4:], len(poses)
    samples, now, rates, jitter = np.empty((count, 6)), np.empty(6), np.empty(6), np.empty(6)
    for index in range(count):
        samples[index, :3], samples[index, 3:] = poses[index, 1:4], turn_between(first, poses[index, 4:])
    middle_s = offsets_s.mean()
    about_s = offsets_s - middle_s
    squares_s2 = (about_s**2).sum()
    for axis in range(6):
        rates[axis] = (about_s * samples[:, axis]).sum() / squares_s2
        now[axis] = samples[:, axis].mean() - rates[axis] * middle_s
        scatter = ((samples[:, axis] - now[axis] - rates[axis] * offsets_s) ** 2).sum() / max(1, count - 2)
        swerve = (HARDEST_M_S2 if axis < 3 else HARDEST_RAD_S2) * unseen_s2 / 4
        jitter[axis] = math.sqrt(scatter * (1 / count + middle_s**2 / squares_s2) + swerve**2)
    rotation = turned(turned(np.eye(3), turn_between(first, np.eye(4)[3]), 1.0), now[3:], -1.0)
    return now[:3], rotation, rates, jitter


class PoseHistory:
    def __init__(self, settings: BaseSettings) -> None:
        self._default = np.diag([settings.position_sigma_m] * 3 + [math.radians(settings.angle_sigma_deg)] * 3)
        self._poses: list[BasePose] = []
        self.dropped = Counter[str]()
        self._rooted: tuple[object, np.ndarray] = None, self._default

    def add(self, pose: BasePose) -> bool:
        poses = self._poses
        if poses and pose.t_ns <= poses[-1].t_ns:
            self.dropped["out_of_order"] += 1
            return False
        poses.append(pose)
        if pose.t_ns - poses[0].t_ns > 2 * KEPT_NS:
            del poses[: self._count_before(pose.t_ns - KEPT_NS)]
        return True

    def _count_before(self, t_ns: int) -> int:
        return bisect_left(self._poses, t_ns, key=lambda pose: pose.t_ns)

    def at(self, t_ns: int) -> BaseMotion | None:
        """By a straight line through the poses around `t_ns`. None if they are too few, stale or uncertain."""
        poses = self._poses
        if len(poses) < 2 or not poses[0].t_ns <= t_ns <= poses[-1].t_ns + MAX_EXTRAPOLATION_NS:
            return None
        after = min(max(self._count_before(t_ns), 1), len(poses) - 1)
        if poses[after].t_ns - poses[after - 1].t_ns > MAX_GAP_NS:
            return None
        middle_ns = min(t_ns, poses[-1].t_ns - SMOOTHING_NS)
        first, last = self._count_before(middle_ns - SMOOTHING_NS), self._count_before(middle_ns + SMOOTHING_NS + 1)
        near = poses[min(first, after - 1) : max(last, after + 1)]
        if (covariance_root := self._covariance_root(poses[after])) is None:
            return None
        rows = np.array([((pose.t_ns - t_ns) / 1e9, *pose.position, *pose.quaternion_xyzw) for pose in near])
        unseen_s2 = abs((poses[after].t_ns - t_ns) * (t_ns - poses[after - 1].t_ns)) / 1e18
        position_m, rotation, rates, jitter = _fit_lines(rows, unseen_s2)
        return BaseMotion(position_m, rotation, rates, covariance_root, jitter)

    def _covariance_root(self, pose: BasePose) -> np.ndarray | None:
        if pose.covariance == self._rooted[0]:  # most bases state the same one again and again
            return self._rooted[1]
        if pose.covariance is None or not (covariance := np.array(pose.covariance)).any():  # zeros say "unknown" in ROS
            return self._default
        if (covariance.diagonal() > MAX_SIGMAS**2).any():
            self.dropped["too_unsure"] += 1
            return None
        # The symmetric root changes smoothly with the covariance, as a flight's one error in it must.
        variances, axes = np.linalg.eigh(covariance / 2 + covariance.T / 2)
        root: np.ndarray = axes * np.sqrt(np.clip(variances, 0, 1)) @ axes.T
        self._rooted = pose.covariance, root
        return root
