"""The stereo camera on the court: from pixels to points and back."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numba
import numpy as np

from ballsight.config.checks import check_stereo_pose
from ballsight.config.settings import CameraSettings
from ballsight.geometry.base_poses import BaseMotion
from ballsight.geometry.frame import LEFT, NOWHERE, RIGHT, BoxPx, Detection
from ballsight.geometry.lens import CX, CY, FX, FY, pixel_from_ray, ray_from_pixel
from ballsight.geometry.optics import Calibration
from ballsight.geometry.rotations import product, turned

NEAREST_M = 0.2  # a nearer point counts as out of sight
Aim = tuple[float, float, float, float]  # yaw, pitch and roll in degrees, then the focal length in pixels


class Place(NamedTuple):
    u_px: float
    v_px: float
    depth_m: float


def court_from_camera(yaw_deg: float, pitch_deg: float, roll_deg: float) -> np.ndarray:
    (sin_yaw, cos_yaw), (sin_pitch, cos_pitch), (sin_roll, cos_roll) = (
        (math.sin(angle), math.cos(angle)) for angle in map(math.radians, (yaw_deg, pitch_deg, roll_deg))
    )
    right, down = (sin_yaw, -cos_yaw, 0.0), (sin_pitch * cos_yaw, sin_pitch * sin_yaw, -cos_pitch)
    forward = cos_yaw * cos_pitch, sin_yaw * cos_pitch, sin_pitch
    return np.array(
        [
            (cos_roll * x + sin_roll * y, cos_roll * y - sin_roll * x, z)
            for x, y, z in zip(right, down, forward, strict=True)
        ]
    )


def angles_deg(court_from_left: np.ndarray) -> tuple[float, float, float]:
    """The yaw, pitch and roll that `court_from_camera` takes."""
    right, down, forward = court_from_left.T
    yaw, pitch = math.atan2(forward[1], forward[0]), math.atan2(forward[2], math.hypot(*forward[:2]))
    return math.degrees(yaw), math.degrees(pitch), math.degrees(math.atan2(-right[2], -down[2]))


def poses_apart(one: Sequence[float] | np.ndarray, other: Sequence[float] | np.ndarray) -> tuple[float, float]:
    """In metres and in degrees."""
    cosine = (np.trace(court_from_camera(*one[3:]).T @ court_from_camera(*other[3:])) - 1) / 2
    return math.dist(one[:3], other[:3]), math.degrees(math.acos(min(1.0, max(-1.0, cosine))))


def widest_ray(lens: np.ndarray) -> float:
    """The tangent of the angle at which the distortion polynomial folds back into the picture."""
    tangents = np.arange(0, 4, 0.02)
    grows = np.diff([pixel_from_ray(lens, tangent, 0.0)[0] for tangent in tangents.tolist()]) > 0
    return float(tangents[-1 if grows.all() else grows.argmin()])


def tilt_between_deg(pose: Sequence[float] | np.ndarray, up: Sequence[float] | np.ndarray) -> float:
    """How far the pose's vertical is from `up`, which is in the camera's axes and may point either way."""
    return math.degrees(math.acos(min(1.0, abs(court_from_camera(*pose[3:])[2] @ up) / np.linalg.norm(up))))


def _baseline_m(calibration: Calibration) -> np.ndarray:
    """The right eye's centre, in the left eye's axes."""
    return -calibration.right_from_left.T @ calibration.translation_m


@numba.njit(cache=True, nogil=True)
def _placed(
    right_from_left: np.ndarray,
    baseline_m: float,
    rectified_from_left: np.ndarray,
    position_m: np.ndarray,
    left_from_court: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Each eye from court, and each eye's centre."""
    axes, centres_m = np.empty((2, 3, 3)), np.empty((2, 3))
    right_from_court = product(right_from_left, left_from_court)
    for row in range(3):
        centres_m[LEFT, row] = centres_m[RIGHT, row] = position_m[row]
        for column in range(3):
            axes[LEFT, row, column], axes[RIGHT, row, column] = (
                left_from_court[row, column],
                right_from_court[row, column],
            )
            centres_m[RIGHT, row] += left_from_court[column, row] * rectified_from_left[0, column] * baseline_m
    return axes, centres_m


@numba.njit(cache=True, nogil=True)
def _drifted(
    lens: np.ndarray,
    right_from_left: np.ndarray,
    rectified_from_left: np.ndarray,
    axes: np.ndarray,
    disparity_px: float,
    row_px: float,
    zoom: float,
    roll_rad: float,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The right eye's lens, right from left, rectified from right, and both eyes from court."""
    lens, axes, rolled = lens.copy(), axes.copy(), turned(right_from_left, np.array((0.0, 0.0, 1.0)), roll_rad)
    lens[FX], lens[FY] = lens[FX] / (1 + zoom), lens[FY] / (1 + zoom)
    lens[CX], lens[CY], axes[RIGHT] = lens[CX] - disparity_px, lens[CY] - row_px, product(rolled, axes[LEFT])
    return lens, rolled, product(rectified_from_left, rolled.T), axes


@numba.njit(cache=True, nogil=True)
def _carried(
    centre_m: np.ndarray, axes: np.ndarray, pivot_m: np.ndarray, rates: np.ndarray, duration_s: float
) -> tuple[np.ndarray, np.ndarray]:
    """An eye's centre, and eye from court, once its base has moved on for this long."""
    back, later_m = turned(np.eye(3), rates[3:], duration_s), pivot_m + rates[:3] * duration_s
    for row, column in np.ndindex(3, 3):
        later_m[row] += back[column, row] * (centre_m[column] - pivot_m[column])
    return later_m, product(axes, back)


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _rectified(lens: np.ndarray, axes: np.ndarray, focal_px: float, u_px: float, v_px: float) -> tuple[float, float]:
    x, y = ray_from_pixel(lens, u_px, v_px)
    scale_px = focal_px / (axes[2, 0] * x + axes[2, 1] * y + axes[2, 2])
    across, down = axes[0, 0] * x + axes[0, 1] * y + axes[0, 2], axes[1, 0] * x + axes[1, 1] * y + axes[1, 2]
    return scale_px * across, scale_px * down


@numba.njit(cache=True, nogil=True)
def _in_court(
    rectified_m: tuple[float, float, float], rectified_from_eye: np.ndarray, centre_m: np.ndarray, axes: np.ndarray
) -> np.ndarray:
    point_m = centre_m.copy()
    for rectified, own, court in np.ndindex(3, 3, 3):
        point_m[court] += rectified_m[rectified] * rectified_from_eye[rectified, own] * axes[own, court]
    return point_m


@numba.njit(cache=True, nogil=True)
def _projected(
    lens: np.ndarray, widest: float, position_m: np.ndarray, centre_m: np.ndarray, axes: np.ndarray
) -> tuple[float, float, float]:
    """The pixel and the depth. The pixel is NaN where the lens does not see."""
    x = y = depth_m = 0.0
    for axis in range(3):
        offset_m = position_m[axis] - centre_m[axis]
        x, y, depth_m = x + axes[0, axis] * offset_m, y + axes[1, axis] * offset_m, depth_m + axes[2, axis] * offset_m
    if depth_m < NEAREST_M or math.hypot(x, y) > widest * depth_m:
        return math.nan, math.nan, depth_m
    return (*pixel_from_ray(lens, x / depth_m, y / depth_m), depth_m)


@dataclass(frozen=True, eq=False)
class Rig:
    """A calibrated pair at one pose. It never changes: a camera that moves has a new rig for each frame."""

    calibration: Calibration
    lenses: tuple[np.ndarray, np.ndarray]
    width_px: int
    height_px: int
    focal_px: float
    baseline_m: float
    row_time_s: float
    right_from_left: np.ndarray
    rectified_from_eye: tuple[np.ndarray, np.ndarray]
    widest_rays: tuple[float, ...]
    eye_from_court: np.ndarray  # a rotation for each eye
    centres_m: np.ndarray
    motion: BaseMotion | None = None  # of the base that carries it
    shake: np.ndarray | None = None  # in the left eye's axes: a turn that the pose includes, and its rate
    shake_sigma_px: float = 0.0

    @classmethod
    def at(
        cls, calibration: Calibration, position_m: np.ndarray, court_from_left: np.ndarray, row_time_us: float
    ) -> Rig:
        baseline = _baseline_m(calibration)
        baseline_m = float(np.linalg.norm(baseline))
        # Rectified axes: x along the baseline, so that both eyes see a point on the same row.
        along = baseline / baseline_m
        down = np.cross([0, 0, 1], along)
        down /= np.linalg.norm(down)
        rectified_from_left = np.stack([along, down, np.cross(along, down)])
        unplaced = cls(
            calibration,
            calibration.lenses,
            calibration.width_px,
            calibration.height_px,
            float(calibration.lenses[LEFT][FX]),
            baseline_m,
            row_time_us / 1e6,
            np.ascontiguousarray(calibration.right_from_left, float),
            (rectified_from_left, rectified_from_left @ calibration.right_from_left.T),
            tuple(map(widest_ray, calibration.lenses)),
            eye_from_court=np.zeros(0),
            centres_m=np.zeros(0),
        )
        return unplaced.moved_to(position_m, court_from_left)

    def _with(self, **fields: Any) -> Rig:
        """As `dataclasses.replace`, which is too slow for each frame."""
        vars(rig := object.__new__(Rig)).update(vars(self), **fields)
        return rig

    def _posed(self, position_m: np.ndarray, left_from_court: np.ndarray, **fields: Any) -> Rig:
        pose = np.ascontiguousarray(position_m, float), np.ascontiguousarray(left_from_court, float)
        axes, centres_m = _placed(self.right_from_left, self.baseline_m, self.rectified_from_eye[LEFT], *pose)
        return self._with(eye_from_court=axes, centres_m=centres_m, **fields)

    def moved_to(self, position_m: np.ndarray, court_from_left: np.ndarray, motion: BaseMotion | None = None) -> Rig:
        return self._posed(position_m, court_from_left.T, motion=motion, shake=None, shake_sigma_px=0.0)

    def with_offsets(self, disparity_px: float, row_px: float, zoom: float = 0.0, roll_rad: float = 0.0) -> Rig:
        """With the calibration's own optics, put right for a pair that has these offsets at the picture's centre.

        Away from the centre they change, if the right eye's rays must also be scaled by 1 + `zoom`, or rolled.
        """
        (left, right), rectified_from_left = self.calibration.lenses, self.rectified_from_eye[LEFT]
        given = right, self.calibration.right_from_left, rectified_from_left, self.eye_from_court
        right, right_from_left, rectified_from_right, axes = _drifted(*given, disparity_px, row_px, zoom, roll_rad)
        return self._with(
            lenses=(left, right),
            right_from_left=right_from_left,
            rectified_from_eye=(rectified_from_left, rectified_from_right),
            eye_from_court=axes,
        )

    @property
    def eyes(self) -> int:
        return self.calibration.eyes

    @property
    def pose(self) -> np.ndarray:
        """Of the left eye: x, y and z in metres, then yaw, pitch and roll in degrees."""
        return np.array([*self.centres_m[LEFT], *angles_deg(self.eye_from_court[LEFT].T)])

    def at_pose(self, pose: Sequence[float] | np.ndarray) -> Rig:
        return self.moved_to(np.array(pose[:3]), court_from_camera(*pose[3:]))

    @property
    def aim(self) -> Aim:
        return (*angles_deg(self.eye_from_court[LEFT].T), self.focal_px)

    def aimed(self, aim: Aim) -> Rig:
        """A single camera that has turned and zoomed on the spot."""
        optics = Calibration.of_one_eye(aim[-1], self.width_px, self.height_px)
        rig = self.at_pose((*self.centres_m[LEFT], *aim[:-1]))
        return rig._with(calibration=optics, lenses=optics.lenses, focal_px=aim[-1])

    def panned(self, scene_motion: np.ndarray) -> Rig:
        """A single camera, after the scene has moved like this in its picture."""
        middle_px, (cosine, sine) = self.lenses[LEFT][[CX, CY]], scene_motion[:, 0].tolist()
        right, down = (scene_motion @ (*middle_px, 1) - middle_px) / self.focal_px
        rig = self.shaken((down, -right, -sine / cosine))
        return self.aimed((*rig.aim[:-1], self.focal_px * math.hypot(cosine, sine)))

    def on_base(self, motion: BaseMotion) -> Rig:
        """Where this rig is on the court, if its own pose is its mount on a base that moves like this."""
        position_m = motion.position_m + motion.rotation @ self.centres_m[LEFT]
        return self.moved_to(position_m, motion.rotation @ self.eye_from_court[LEFT].T.copy(), motion)

    def trimmed(self, turn_rad: np.ndarray, lift_m: float) -> Rig:
        """Turned in the left eye's axes, and raised."""
        return self._posed(self.centres_m[LEFT] + (0.0, 0.0, lift_m), turned(self.eye_from_court[LEFT], turn_rad, 1.0))

    def shaken(self, shake: Sequence[float] | np.ndarray | None, sigma_px: float = 0.0) -> Rig:
        if shake is None:
            return self
        axes = turned(self.eye_from_court[LEFT], shake := np.array(shake, float), 1.0)
        return self._posed(self.centres_m[LEFT], axes, shake=shake, shake_sigma_px=sigma_px)

    def pose_at_row(self, eye: int, v_px: float) -> tuple[np.ndarray, np.ndarray]:
        """The eye's centre, and eye from court, when that row is exposed."""
        axes, delay_s = self.eye_from_court[eye], self.row_delay_s(v_px)
        if self.shake is not None:
            axes = turned(axes, self.shake[3:], delay_s)
        if not self.motion:
            return self.centres_m[eye], axes
        return _carried(self.centres_m[eye], axes, self.motion.position_m, self.motion.rates, delay_s)

    def rates(self, eye: int) -> tuple[np.ndarray, np.ndarray]:
        """The velocity and the rate of turn that the base gives this eye, in its own axes."""
        assert self.motion
        axes, rates = self.eye_from_court[eye], self.motion.rates
        (x, y, z), (a, b, c) = (self.centres_m[eye] - self.motion.position_m).tolist(), rates[3:].tolist()
        return axes @ (rates[:3] + (b * z - c * y, c * x - a * z, a * y - b * x)), axes @ rates[3:]

    @classmethod
    def from_settings(cls, calibration: Calibration, camera: CameraSettings) -> Rig:
        check_stereo_pose(camera, calibration.serial, calibration.images if calibration.eyes > 1 else None)
        rotation = court_from_camera(camera.yaw_deg, camera.pitch_deg, camera.roll_deg)
        row_time_us = calibration.row_time_us if camera.row_time_us is None else camera.row_time_us
        return cls.at(calibration, np.array(camera.position), rotation, row_time_us)

    def row_delay_s(self, v_px: float) -> float:
        """When a row is exposed, after the middle one."""
        return (v_px - (self.height_px - 1) / 2) * self.row_time_s

    def project(self, eye: int, position_m: np.ndarray) -> Place | None:
        """Pixel and depth of a point in the court, or None if it is out of this eye's sight."""
        position_m = np.ascontiguousarray(position_m, float)
        place = self._project(eye, position_m, self.centres_m[eye], self.eye_from_court[eye])
        return self._project(eye, position_m, *self.pose_at_row(eye, place.v_px)) if place and self.motion else place

    def _project(self, eye: int, position_m: np.ndarray, centre_m: np.ndarray, axes: np.ndarray) -> Place | None:
        u_px, v_px, depth_m = _projected(self.lenses[eye], self.widest_rays[eye], position_m, centre_m, axes)
        return Place(u_px, v_px, depth_m) if -1 < u_px < self.width_px and -1 < v_px < self.height_px else None

    def box_around(self, corners_m: np.ndarray) -> BoxPx:
        """Roughly where the left eye sees the space between these points, if they are all in front of it."""
        x, y, depth_m = self.eye_from_court[LEFT] @ (corners_m - self.centres_m[LEFT]).T
        if depth_m.min() < NEAREST_M:
            return NOWHERE
        lens = self.lenses[LEFT]
        us_px, vs_px = (lens[CX] + lens[FX] * x / depth_m).tolist(), (lens[CY] + lens[FX] * y / depth_m).tolist()
        return min(us_px), min(vs_px), max(us_px), max(vs_px)

    def covers(self, detection: Detection) -> bool:
        """Whether the lens model reaches this pixel."""
        return not math.isnan(ray_from_pixel(self.lenses[detection.eye], detection.u_px, detection.v_px)[0])

    def rectify(self, detection: Detection) -> tuple[float, float]:
        """Rectified pixels from the optical axis. Left minus right is the disparity, and a row error."""
        return self.rectify_pixel(detection.eye, detection.u_px, detection.v_px)

    def rectify_pixel(self, eye: int, u_px: float, v_px: float) -> tuple[float, float]:
        return _rectified(self.lenses[eye], self.rectified_from_eye[eye], self.focal_px, float(u_px), float(v_px))

    def point_at(self, left: Detection, disparity_px: float) -> np.ndarray:
        """The point in the court that has this left pixel and this disparity."""
        (u_px, v_px), m_per_px = self.rectify(left), self.baseline_m / disparity_px
        rectified_m = u_px * m_per_px, v_px * m_per_px, self.focal_px * m_per_px
        return _in_court(rectified_m, self.rectified_from_eye[LEFT], *self.pose_at_row(LEFT, left.v_px))

    def locate(self, seen: Sequence[Detection], ball_diameter_m: float) -> np.ndarray:
        """A ball's place by both eyes; or roughly, by its size in the left one."""
        if len(seen) > 1:
            return self.triangulate(*seen)
        return self.point_at(seen[0], seen[0].diameter_px * self.baseline_m / ball_diameter_m)

    def triangulate(self, left: Detection, right: Detection) -> np.ndarray:
        assert (left.eye, right.eye) == (LEFT, RIGHT)
        return self.point_at(left, self.rectify(left)[0] - self.rectify(right)[0])
