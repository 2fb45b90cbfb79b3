"""Sharpens a moving base's poses with the picture. Odometry is right in the long run, and misses every quick turn."""

import math

import numba
import numpy as np

from ballsight.detect.scene_patches import choose_corners, cut_patches, find_patches, green_of
from ballsight.detect.shake import ShakeFit, shift_px, turn_slopes
from ballsight.geometry.frame import LEFT, RIGHT, Detection
from ballsight.geometry.lens import pixel_from_ray
from ballsight.geometry.rig import NEAREST_M, Rig

MIN_LANDMARKS = 10  # fewer could all be on one player
RENEW_S, RENEW_SHARE, RETRY_S = 0.5, 0.6, 0.1  # a patch soon looks different from a base that moves and turns
TYPICAL_RANGE_M, FURTHEST_M = 20.0, 200.0  # the right eye's search starts from the first
MAX_DISPARITY_SIGMA_PX = 0.3  # a level edge shows no depth
TRUST_ODOMETRY_S = 0.3  # a turn that lasts longer is put down to the landmarks' own drift
DISPUTED = 0.4  # of a turn that the picture shows and the poses do not: it may be the scenery that moved
# How late the poses may be stamped; and the turns that this does not explain, as if each frame's were new.
LAG_SIGMA_S, TURN_NOISE_RAD = 0.01, 4e-3


class Landmarks:
    """Corners, placed on the court by both eyes. Paint is so near that a step would pass for a turn."""

    def __init__(self) -> None:
        self._points_m = np.zeros((0, 3))
        self._fit, self._drift_rad, self._slow_rad_s = ShakeFit(), np.zeros(3), np.zeros(3)
        self._lag_s, self._lag_information = 0.0, LAG_SIGMA_S**-2
        self._t_ns, self._t_renewed_ns, self._seen = 0, -(2**62), 0

    def check(self, image: np.ndarray, t_ns: int, rig: Rig) -> tuple[np.ndarray | None, float]:
        """The shake that the poses lack, or None if the picture does not show it; and its error in pixels."""
        axes, centre_m, (velocity_m_s, turn_rad_s) = rig.eye_from_court[LEFT], rig.centres_m[LEFT], rig.rates(LEFT)
        rays, lens, size_px = (self._points_m - centre_m) @ axes.T, rig.lenses[LEFT], (rig.width_px, rig.height_px)
        expected_px = _project(lens, rays, velocity_m_s, turn_rad_s, self._lag_s, rig.row_time_s, *size_px)
        found = len(rays) and find_patches(image, self._patches, expected_px, shift_px(rig, self._fit.shake))
        self._seen = int(np.isfinite(found.shifts_px[:, 0]).sum()) if found else 0
        gain, self._t_ns = -math.expm1((self._t_ns - t_ns) / 1e9 / TRUST_ODOMETRY_S), t_ns
        if not found or self._seen < MIN_LANDMARKS:
            self._fit.shake, self._drift_rad, self._slow_rad_s = np.zeros(6), np.zeros(3), turn_rad_s
            return None, 0.0
        self._fit.update(found, np.zeros(len(rays), bool), turn_slopes(rig, expected_px))
        self._drift_rad += gain * (self._fit.shake[:3] - self._drift_rad)
        self._slow_rad_s += gain * (turn_rad_s - self._slow_rad_s)
        quick_rad = self._fit.shake[:3] - self._drift_rad
        shake = np.concatenate([quick_rad + self._lag_s * turn_rad_s, self._fit.shake[3:]])
        self._learn_lag(quick_rad, turn_rad_s - self._slow_rad_s)
        lagging_rad = math.hypot(*self._slow_rad_s) / math.sqrt(self._lag_information)
        return shake, rig.focal_px * math.hypot(DISPUTED * math.hypot(*quick_rad[:2]), lagging_rad)

    def _learn_lag(self, quick_rad: np.ndarray, quick_rad_s: np.ndarray) -> None:
        """Poses that are stamped late fall behind in each turn, for as long as it lasts. That is no drift."""
        self._lag_information += quick_rad_s @ quick_rad_s / TURN_NOISE_RAD**2
        change_s = quick_rad @ quick_rad_s / TURN_NOISE_RAD**2 / self._lag_information
        # The landmarks were placed with the old lag, so the new one shifts them all for as long as the base turns.
        self._lag_s, self._drift_rad = self._lag_s + change_s, self._drift_rad - change_s * self._slow_rad_s

    def settle(self, image: np.ndarray, t_ns: int, rig: Rig) -> None:
        """`rig` has the shake that `check` gave, so the new landmarks carry on from the old ones."""
        wait_s = RENEW_S if self._seen > max(MIN_LANDMARKS, RENEW_SHARE * len(self._points_m)) else RETRY_S
        if t_ns - self._t_renewed_ns < wait_s * 1e9:
            return
        if rig.shake is None:  # they must be placed with the lag that they will be sought with
            rig = rig.shaken((*(self._lag_s * self._slow_rad_s), 0, 0, 0))
        green = green_of(image[:, : rig.width_px])
        places_px, points_m = _triangulated(image, green, rig)
        self._points_m, self._patches = np.reshape(points_m, (-1, 3)), cut_patches(green, places_px)
        self._fit.shake[:3] -= self._drift_rad
        self._drift_rad, self._t_renewed_ns = np.zeros(3), t_ns


def _triangulated(image: np.ndarray, green: np.ndarray, rig: Rig) -> tuple[np.ndarray, list[np.ndarray]]:
    """The left eye's corners that the right one sees too: their pixels, and their places on the court."""
    px_m = rig.focal_px * rig.baseline_m
    lefts = [_spot(place_px) for place_px in choose_corners(green)]
    partners = {
        left: right for left in lefts if (right := rig.project(RIGHT, rig.point_at(left, px_m / TYPICAL_RANGE_M)))
    }
    lefts_px = np.reshape([left[1:3] for left in partners], (-1, 2))
    rights_px = np.reshape([right[:2] for right in partners.values()], (-1, 2))
    found = find_patches(image, cut_patches(green, lefts_px), rights_px + (rig.width_px, 0), (0.0, 0.0))
    kept, points_m = np.isfinite(found.shifts_px[:, 0]) & (found.covariances[:, 0, 0] < MAX_DISPARITY_SIGMA_PX**2), []
    for left_px, right_px in zip(lefts_px[kept], (rights_px + found.shifts_px)[kept], strict=True):
        disparity_px = rig.rectify_pixel(LEFT, *left_px)[0] - rig.rectify_pixel(RIGHT, *right_px)[0]
        points_m.append(rig.point_at(_spot(left_px), max(disparity_px, px_m / FURTHEST_M)))
    return lefts_px[kept], points_m


def _spot(place_px: np.ndarray) -> Detection:
    return Detection(LEFT, float(place_px[0]), float(place_px[1]), 0.0, 0.0, "", 0.0)


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _project(
    lens: np.ndarray,
    rays: np.ndarray,
    velocity_m_s: np.ndarray,
    turn_rad_s: np.ndarray,
    lag_s: float,
    row_time_s: float,
    width_px: int,
    height_px: int,
) -> np.ndarray:
    """Each point's pixel at the instant of its own row, or NaN. All is in the eye's axes."""
    places_px, (a, b, c) = np.full((len(rays), 2), np.nan), turn_rad_s
    for index, (x, y, z) in enumerate(rays):
        if z > NEAREST_M:
            delay_s = lag_s + (pixel_from_ray(lens, x / z, y / z)[1] - (height_px - 1) / 2) * row_time_s
            depth_m = z - delay_s * (velocity_m_s[2] + a * y - b * x)
            across_m = x - delay_s * (velocity_m_s[0] + b * z - c * y)
            down_m = y - delay_s * (velocity_m_s[1] + c * x - a * z)
            u_px, v_px = pixel_from_ray(lens, across_m / depth_m, down_m / depth_m)
            if u_px < width_px:
                places_px[index, 0], places_px[index, 1] = u_px, v_px
    return places_px
