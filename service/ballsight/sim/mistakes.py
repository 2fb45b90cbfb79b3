"""Ways in which a stereo set-up is really got wrong, for any source that has it right."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import cv2
import numpy as np

from ballsight.config.settings import Settings
from ballsight.geometry.frame import LEFT, Frame
from ballsight.geometry.lens import pixel_from_ray
from ballsight.geometry.optics import Calibration
from ballsight.geometry.rig import Rig
from ballsight.sim.scenery import pixel_rays


class SetUp(NamedTuple):
    settings: Settings
    calibration: Calibration
    frames: Iterator[Frame]


Mistake = Callable[[SetUp], SetUp]
FEET_PER_M = 3.281


def _stated(change: Callable[[Any], dict[str, Any]]) -> Mistake:
    return lambda right: right._replace(settings=right.settings.with_keys("camera", **change(right.settings.camera)))


def _each_frame(change: Callable[[Frame], Frame]) -> Mistake:
    return lambda right: right._replace(frames=map(change, right.frames))


def _with_last(join: Callable[[Frame, Frame], np.ndarray]) -> Mistake:
    def changed(frames: Iterator[Frame]) -> Iterator[Frame]:
        last = None
        for frame in frames:
            yield replace(frame, image=join(last or frame, frame))
            last = frame

    return lambda right: right._replace(frames=changed(right.frames))


def _calibrated(change: Callable[[Calibration], Calibration]) -> Mistake:
    def mistake(right: SetUp) -> SetUp:
        wrong = change(right.calibration)
        return SetUp(right.settings, wrong, (replace(frame, calibration=wrong) for frame in right.frames))

    return mistake


def _another_cameras(own: Calibration) -> Calibration:
    """Two ZEDs' factory files differ by about this much."""
    left, right = (lens.copy() for lens in own.lenses)
    left[:4], right[:4] = left[:4] + (3, 3, -14, 9), right[:4] + (1, 1, -6, 3)
    turn = cv2.Rodrigues(np.array([0.001, 0.004, -0.001]))[0]
    return replace(own, lenses=(left, right), right_from_left=turn @ own.right_from_left)


def _rectified(right: SetUp) -> SetUp:
    rig, maps = Rig.from_settings(right.calibration, right.settings.camera), []
    matrices = [np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]]) for fx, fy, cx, cy, *_ in rig.lenses]
    for matrix, lens, turn in zip(matrices, rig.lenses, rig.rectified_from_eye, strict=True):
        maps.append(
            cv2.initUndistortRectifyMap(
                matrix, lens[4:], turn, matrices[LEFT], (rig.width_px, rig.height_px), cv2.CV_16SC2
            )
        )

    def warp(frame: Frame) -> Frame:
        eyes = zip(np.hsplit(frame.image, 2), maps, strict=True)
        return replace(frame, image=np.hstack([cv2.remap(eye, *own, cv2.INTER_LINEAR) for eye, own in eyes]))

    return _each_frame(warp)(right)


def _twice(last: Frame, frame: Frame) -> np.ndarray:
    """Compression leaves the copy a little different."""
    return cv2.add(last.image, np.full_like(last.image, 1)) if frame.index % 2 else frame.image


def _in_wxyz_order(frame: Frame) -> Frame:
    poses = (
        pose.model_copy(update={"quaternion_xyzw": tuple(np.roll(pose.quaternion_xyzw, 1))}) for pose in frame.poses
    )
    return replace(frame, poses=tuple(poses))


def knocked(from_s: float, pitch_deg: float, yaw_deg: float) -> Mistake:
    """Turns the camera about its own axes, by warping its pictures."""

    def mistake(right: SetUp) -> SetUp:
        own, turn = right.calibration, cv2.Rodrigues(np.radians([pitch_deg, yaw_deg, 0.0]))[0]
        maps = []
        for lens in own.lenses:
            rays = pixel_rays(lens, np.arange(float(own.width_px)), np.arange(float(own.height_px))) @ turn.T
            pixels = pixel_from_ray.py_func(lens, rays[..., 0] / rays[..., 2], rays[..., 1] / rays[..., 2])
            maps.append(np.dstack(pixels).astype(np.float32))

        def warp(frame: Frame) -> Frame:
            if frame.t_capture_ns < from_s * 1e9:
                return frame
            eyes = zip(np.hsplit(frame.image, 2), maps, strict=True)
            return replace(
                frame, image=np.hstack([cv2.remap(eye, to, np.empty(0), cv2.INTER_CUBIC) for eye, to in eyes])
            )

        return _each_frame(warp)(right)

    return mistake


ANGLES = ("yaw_deg", "pitch_deg", "roll_deg")
MISTAKES: dict[str, Mistake] = {
    "None": lambda right: right,
    "Position in feet": _stated(lambda camera: {"position": tuple(FEET_PER_M * at for at in camera.position)}),
    "Height 0.25 m off": _stated(lambda camera: {"position": (*camera.position[:2], camera.position[2] + 0.25)}),
    "Pitch of the wrong sign": _stated(lambda camera: {"pitch_deg": -camera.pitch_deg}),
    "Pitch 1° too high": _stated(lambda camera: {"pitch_deg": camera.pitch_deg + 1}),
    "Pitch 1° too low": _stated(lambda camera: {"pitch_deg": camera.pitch_deg - 1}),
    "Turned by 4°": _stated(lambda camera: {"yaw_deg": camera.yaw_deg + 4}),
    "Upside down": _stated(lambda camera: {"roll_deg": camera.roll_deg + 180}),
    "Angles in radians": _stated(lambda camera: {name: math.radians(getattr(camera, name)) for name in ANGLES}),
    "Quaternion in wxyz order": _each_frame(_in_wxyz_order),
    "Stamped at half the rate": _each_frame(lambda frame: frame.restamped(2 * frame.t_capture_ns)),
    "Stamped at twice the rate": _each_frame(lambda frame: frame.restamped(frame.t_capture_ns // 2)),
    "One eye a frame late": _with_last(
        lambda last, now: np.hstack([np.hsplit(now.image, 2)[0], np.hsplit(last.image, 2)[1]])
    ),
    "Each picture twice": _with_last(_twice),
    "Another camera's file": _calibrated(_another_cameras),
    "Swapped eyes": _each_frame(lambda frame: replace(frame, image=np.hstack(np.hsplit(frame.image, 2)[::-1]))),
    "A rectified export": _rectified,
    "Baseline in board squares": _calibrated(lambda own: replace(own, translation_m=own.translation_m / 0.05)),
    "Knocked by 2°": knocked(2.6, 1.4, 1.4),
}
