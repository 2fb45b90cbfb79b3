"""Corrects the tilt and the height of a camera on a base by the court's lines.

Its heading and place are left alone. The robot steers by its own idea of those, so the ball must be in that frame too.
"""

import math

import cv2
import numpy as np

from ballsight.geometry.base_poses import BaseMotion
from ballsight.geometry.rig import Rig, court_from_camera
from ballsight.survey.findings import Pose

TRIM_SURVEYS = 30  # the mean follows about a minute, over which the odometry's own errors average out


class MountTrim:
    def __init__(self) -> None:
        self.turn_rad, self.lift_m = np.zeros(3), 0.0  # the turn is in the left eye's axes
        self._mean, self._surveys = np.zeros(4), 0

    def applied(self, rig: Rig) -> Rig:
        return rig.trimmed(self.turn_rad, self.lift_m) if self.lift_m or any(self.turn_rad.tolist()) else rig

    def learn(self, seen: Pose, assumed: Pose, motion: BaseMotion) -> None:
        """`assumed` already has the trim. The lines give `seen` far better than any odometry does."""
        rotation = court_from_camera(*assumed[3:])
        turn_rad, up = cv2.Rodrigues(rotation.T @ court_from_camera(*seen[3:]))[0].ravel(), rotation[2]
        needed = np.append(self.turn_rad + turn_rad - (turn_rad @ up) * up, self.lift_m + seen[2] - assumed[2])
        self._surveys = min(self._surveys + 1, TRIM_SURVEYS)
        self._mean += (needed - self._mean) / self._surveys
        _, _, height_m2, roll_rad2, pitch_rad2, _ = (motion.covariance_root**2).sum(axis=1) / self._surveys
        self.turn_rad = self._mean[:3] * _beyond_chance(math.hypot(*self._mean[:3]), roll_rad2 + pitch_rad2)
        self.lift_m = float(self._mean[3] * _beyond_chance(self._mean[3], height_m2))


def _beyond_chance(size: float, variance: float) -> float:
    """The share of an error that the odometry does not explain, so that a good mount is not made worse."""
    return 1 - variance / size**2 if size**2 > variance else 0.0
