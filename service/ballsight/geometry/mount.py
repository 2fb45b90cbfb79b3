"""Where a camera is at each instant. A tripod, a moving base and a camera with no pose differ only here."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from ballsight.common.errors import FrameFaultError
from ballsight.geometry.base_poses import PoseHistory
from ballsight.geometry.rig import Rig
from ballsight_proto import BasePose

STILL = np.eye(2, 3)


class Viewpoint(NamedTuple):
    """Where the camera was for one frame."""

    t_ns: int
    rig: Rig | None  # None for a camera with no pose
    scene_motion: np.ndarray = STILL  # 2x3, from the last picture into this one
    delay_sigma_s: float = 0.0  # how well `t_ns` is known


class Mount:
    """A camera that stays where it is: at the pose of `rig`, or without one at an unknown place."""

    takes_poses = False

    def __init__(self, rig: Rig | None) -> None:
        self._rig = rig

    def rig_at(self, t_ns: int) -> Rig | None:
        return self._rig

    def add(self, pose: BasePose) -> bool:
        """Whether the pose was taken in."""
        return False

    @property
    def poses_dropped(self) -> Mapping[str, int]:
        return {}


class BaseMount(Mount):
    """A camera on a moving base. The pose of `rig` is in the base frame."""

    _rig: Rig
    takes_poses = True

    def __init__(self, rig: Rig, poses: PoseHistory) -> None:
        super().__init__(rig)
        self._poses = poses

    def rig_at(self, t_ns: int) -> Rig:
        if not (motion := self._poses.at(t_ns)):
            raise FrameFaultError("no_pose")
        return self._rig.on_base(motion)

    def add(self, pose: BasePose) -> bool:
        return self._poses.add(pose)

    @property
    def poses_dropped(self) -> Mapping[str, int]:
        return self._poses.dropped
