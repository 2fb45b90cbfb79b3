"""What passes between the stages. Pixels are an eye's own, with (0, 0) the centre of its top-left pixel."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ballsight.geometry.optics import Calibration
from ballsight_proto import BasePose, Knot

LEFT, RIGHT = 0, 1
BoxPx = tuple[float, float, float, float]  # left, top, right and bottom
NOWHERE: BoxPx = (0.0, 0.0, 0.0, 0.0)


def in_picture(u_px: float, v_px: float, width_px: int, height_px: int) -> bool:
    return -0.5 <= u_px < width_px - 0.5 and -0.5 <= v_px < height_px - 0.5


@dataclass(frozen=True)
class Frame:
    """One BGR picture; a stereo pair lies side by side. The source never writes to `image` again."""

    image: np.ndarray
    index: int
    t_capture_ns: int
    t_arrival_ns: int | None = None
    calibration: Calibration | None = None  # None for one camera
    poses: tuple[BasePose, ...] = ()  # those of the base that have come since the last frame
    up: tuple[float, ...] | None = None  # the vertical in the left eye's axes, if the camera has an IMU
    cues: tuple[Knot, ...] = ()  # where the service has its balls, for a camera that is not its main one

    def restamped(self, t_capture_ns: int, t_arrival_ns: int | None = None) -> Frame:
        by_ns = t_capture_ns - self.t_capture_ns
        poses = tuple(pose.model_copy(update={"t_ns": pose.t_ns + by_ns}) for pose in self.poses)
        return replace(self, t_capture_ns=t_capture_ns, t_arrival_ns=t_arrival_ns, poses=poses)


class Hint(NamedTuple):
    """Where a track should be in one eye."""

    eye: int
    u_px: float
    v_px: float
    diameter_px: float
    gate_px: float  # how far off the ball may be
    step_px: float  # how far it moves in a frame

    def admits(self, one: Detection) -> bool:
        return one.eye == self.eye and math.dist(one[1:3], self[1:3]) < self.gate_px


class Detection(NamedTuple):
    eye: int
    u_px: float
    v_px: float
    diameter_px: float
    confidence: float
    source: str
    sigma_px: float
    scenery: bool = False  # a moving camera saw it there before; it may extend a confirmed track, but start none
    colour: str = ""  # which of the colour detector's it has
