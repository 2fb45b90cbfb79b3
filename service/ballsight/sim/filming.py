"""Films a rally with a ZED 2-like camera: lens distortion, rolling shutter, motion blur and noise."""

import itertools
import math

import cv2
import numpy as np

from ballsight.camera.delay import capture_delay
from ballsight.camera.factory_file import ZED_MODES
from ballsight.camera.source import Source
from ballsight.config.settings import CameraSettings
from ballsight.geometry.frame import LEFT, RIGHT, Frame
from ballsight.geometry.lens import make_lens
from ballsight.geometry.optics import Calibration
from ballsight.geometry.rig import Place, Rig
from ballsight.sim.paint import paint_ball
from ballsight.sim.physics import RADIUS_M, Trajectory
from ballsight.sim.rally import Rally
from ballsight.sim.scenery import render_court

POSE = {"position": (-0.5, 0.2, 1.4), "yaw_deg": 0.0, "pitch_deg": 0.0, "roll_deg": 0.0}
EXPOSURE_S = 0.002
NOISE_LEVELS = 1.5
GAMMA = 2.2
BLUR_PX = 0.6
DRAWN_PX = 5.0  # a ball that is drawn smaller clings to the nearest pixel's centre
GRAIN_MEAN, _GRAIN_ROWS = 6, 61
_BALL = np.array([[[0.07, 0.78, 0.66, 1]]], np.float32)


def sim_calibration(resolution: str = "HD720") -> Calibration:
    width_px, height_px, _ = ZED_MODES[resolution]
    focal_px, u_px, v_px = 530 * width_px / 1280, width_px / 2, height_px / 2
    left = make_lens(focal_px, focal_px, u_px + 3, v_px - 6, (-0.04, 0.01, 2e-4, 1e-4, -0.004))
    right = make_lens(focal_px - 0.6, focal_px - 0.6, u_px - 2, v_px + 2, (-0.043, 0.012, 1e-4, -2e-4, -0.005))
    rotation = cv2.Rodrigues(np.array([0.002, -0.004, 0.0005]))[0]
    return Calibration(width_px, height_px, (left, right), rotation, np.array([-0.12, 2e-4, -3e-4]), 15.7)


def locate(rig: Rig, eye: int, ball: Trajectory, t_s: float) -> Place | None:
    """Where an eye has the ball in the frame for `t_s`. Its row decides when it is seen, which decides its row."""
    place = None
    for _ in range(3):
        position_m = ball.at(t_s + (rig.row_delay_s(place.v_px) if place else 0))
        if position_m is None or not (place := rig.project(eye, position_m)):
            return None
    return place


def ball_light(
    light: np.ndarray, place_px: tuple[float, float], diameter_px: float, streak_px: tuple[float, float]
) -> np.ndarray:
    """What a ball adds to a picture. A lens blurs it before the pixels sample it, so it is drawn on a finer grid."""
    scale = math.ceil(DRAWN_PX / diameter_px)
    bare = light.repeat(scale, 0).repeat(scale, 1)
    u_px, v_px = ((at_px + 0.5) * scale - 0.5 for at_px in place_px)
    paint_ball(painted := bare.copy(), _BALL, u_px, v_px, diameter_px * scale, *(scale * px for px in streak_px))
    blurred = cv2.GaussianBlur(painted - bare, (4 * scale + 1,) * 2, BLUR_PX * scale)
    return cv2.resize(blurred, light.shape[1::-1], interpolation=cv2.INTER_AREA)


class SimSource(Source):
    """`camera` may change the resolution, the rate and the pose. `endless` repeats the rally."""

    origin = "sim"
    pose = POSE

    def __init__(
        self,
        rally: Rally,
        camera: CameraSettings | None = None,
        *,
        endless: bool = False,
        calibration: Calibration | None = None,
    ) -> None:
        given = camera.model_dump(exclude_unset=True, exclude_none=True, exclude={"serial", "images"}) if camera else {}
        self.rally, self.camera = rally, CameraSettings.model_validate(self.pose | given)
        self.calibration = calibration or sim_calibration(self.camera.resolution or "HD720")
        self.rig = Rig.from_settings(self.calibration, self.camera)
        self._set_size(2 * self.rig.width_px, self.rig.height_px)
        self.fps = self.camera.fps or 60.0
        self.rally_frames = math.ceil(rally.duration_s * self.fps)
        self.frame_count = None if endless else self.rally_frames
        luck = np.random.default_rng(rally.seed)
        indices = itertools.islice(itertools.count(), self.frame_count)
        self._indices = (index for index in indices if luck.random() >= rally.dropped_share)

        self._resting = tuple(Trajectory(-1, np.tile(position_m, (1000, 1))) for position_m in rally.resting_m)
        self._prepare_scenery()
        paint_ball(np.zeros((4, 4, 3), np.float32), _BALL, 2.0, 2.0, 2.0, 0.0, 0.0)  # compiles it before the clock runs
        # Each frame adds another stretch of the same grain, which is far quicker than drawing more.
        shape = (self.height_px + _GRAIN_ROWS, self.width_px, 3)
        grain = np.random.default_rng(rally.seed).standard_normal(shape, np.float32)
        self._grain = np.clip(grain * NOISE_LEVELS + GRAIN_MEAN + 0.5, 0, 2 * GRAIN_MEAN).astype(np.uint8)
        if self.camera.capture_delay_ms is not None:
            self.delay = capture_delay(self.camera, self.fps)

    def _prepare_scenery(self) -> None:
        drifted = self.rig.with_offsets(self.rally.disparity_offset_px, 0.0)
        self._empty = np.hstack([render_court(drifted, eye) for eye in (LEFT, RIGHT)])
        for eye, ball in itertools.product((LEFT, RIGHT), self._resting):
            self._paint(self._empty, eye, ball, 0.0)
        self._empty = cv2.subtract(self._empty, (GRAIN_MEAN,) * 3 + (0,))  # type: ignore[call-overload]

    def _scenery(self, index: int) -> np.ndarray:
        """The picture without flying balls, and darker by the grain's mean."""
        return self._empty

    def _locate(self, eye: int, ball: Trajectory, t_s: float) -> Place | None:
        return locate(self.rig, eye, ball, t_s)

    def read(self) -> Frame | None:
        index = next(self._indices, None)
        if index is None:
            return None
        return Frame(self.render(index), index, round(index * 1e9 / self.fps), None, self.calibration)

    def render(self, index: int) -> np.ndarray:
        t_s, first = index % self.rally_frames / self.fps, index * 23 % _GRAIN_ROWS
        image = cv2.add(self._scenery(index), self._grain[first : first + self.height_px])
        for eye in (LEFT, RIGHT):
            for ball in self.rally.visible(eye, t_s):
                self._paint(image, eye, ball, t_s)
        if any(0 <= t_s - torn_s < 1 / self.fps for torn_s in self.rally.torn_s):
            return np.ascontiguousarray(np.roll(image, (9, 37), (0, 1))[..., [1, 2, 0]])
        return image

    def _paint(self, image: np.ndarray, eye: int, ball: Trajectory, t_s: float) -> None:
        if not (seen := self._locate(eye, ball, t_s)):
            return
        start, end = (self._locate(eye, ball, t_s + side * EXPOSURE_S / 2) or seen for side in (-1, 1))
        u_px, v_px = seen.u_px - eye * self.rally.disparity_offset_px, seen.v_px
        diameter_px = 2 * RADIUS_M * self.rig.focal_px / seen.depth_m
        streak = (end.u_px - start.u_px, end.v_px - start.v_px)
        reach_px = int(diameter_px + math.hypot(*streak)) // 2 + 5
        left, top = max(0, int(u_px) - reach_px), max(0, int(v_px) - reach_px)
        view = np.hsplit(image, 2)[eye][top : int(v_px) + reach_px, left : int(u_px) + reach_px]
        light = ((view / 255) ** GAMMA).astype(np.float32)
        light += ball_light(light, (u_px - left, v_px - top), diameter_px, streak)
        view[:] = np.clip(light, 0, 1) ** (1 / GAMMA) * 255 + 0.5


class OneEyeSim(SimSource):
    """An ordinary camera, whose lens does not distort."""

    def __init__(self, rally: Rally, camera: CameraSettings, focal_px: float, *, endless: bool = False) -> None:
        width_px, height_px, _ = ZED_MODES[camera.resolution or "HD720"]
        super().__init__(
            rally, camera, endless=endless, calibration=Calibration.of_one_eye(focal_px, width_px, height_px)
        )
        self.calibration, self.width_px = None, width_px

    def render(self, index: int) -> np.ndarray:
        return np.ascontiguousarray(super().render(index)[:, : self.width_px])
