"""How far a camera has turned, from how far the scene's corners are from where they were expected.

A shake is six numbers, in the left eye's axes: the turn at the middle row, and its rate, which a rolling shutter shows.
"""

import numba
import numpy as np

from ballsight.detect.scene_patches import Found
from ballsight.geometry.lens import pixel_from_ray, ray_from_pixel
from ballsight.geometry.rig import Rig

PASSES, ROBUST_VARIANCES = 4, 4.0  # a corner that is off by this square counts half: it is on a player, or a leaf
MIN_PAINTED = 8  # fewer patches of paint cannot overrule the others
# Trees sway together, so their misses do not average out, and count several times. A gust is remembered for a while.
FIRST_SWAY_PX, MIN_SWAY_PX, SWAY_TOGETHER, SWAY_KEPT = 0.5, 0.1, 8.0, 0.98
FIRST_SIGMA_PX, FIRST_SWAYS = 0.5, 50.0  # the first passes forgive, so that they find the majority, of paint if any
TURN_SIGMA_RAD = 0.1
# The rate is as uncertain as a swing of this size at this frequency makes it; so a still camera's is held at zero.
SWING_RAD_S = 60.0
NUDGE = 1e-4


def turn_slopes(rig: Rig, places_px: np.ndarray) -> np.ndarray:
    """How each corner's u and v change with the six numbers. Its place is in the whole picture."""
    return _slopes(rig.lenses, places_px, rig.width_px, rig.height_px, rig.row_time_s)


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _slopes(
    lenses: tuple[np.ndarray, ...], places_px: np.ndarray, width_px: int, height_px: int, row_time_s: float
) -> np.ndarray:
    slopes = np.zeros((len(places_px), 2, 6))
    for index, (u_px, v_px) in enumerate(places_px):
        eye = int(u_px >= width_px)
        x, y = ray_from_pixel(lenses[eye], u_px - eye * width_px, v_px)
        if np.isnan(x):
            continue
        for axis, (dx, dy) in enumerate(((x * y, 1 + y * y), (-1 - x * x, -x * y), (y, -x))):
            u_next, v_next = pixel_from_ray(lenses[eye], x + NUDGE * dx, y + NUDGE * dy)
            for own, slope in enumerate(((u_next + eye * width_px - u_px) / NUDGE, (v_next - v_px) / NUDGE)):
                slopes[index, own, axis] = slope
                slopes[index, own, 3 + axis] = slope * (v_px - (height_px - 1) / 2) * row_time_s
    return slopes


class ShakeFit:
    """It trusts the paint, and the other patches as far as they have lately agreed with it."""

    def __init__(self) -> None:
        self.shake, self._sway_px = np.zeros(6), FIRST_SWAY_PX

    def update(self, found: Found, painted: np.ndarray, slopes: np.ndarray) -> None:
        """`painted` marks the patches that are on the court's lines."""
        self.shake, off_px = _fit(*found, painted, slopes, self.shake, self._sway_px)
        self._sway_px = max(MIN_SWAY_PX + SWAY_TOGETHER * max(0.0, off_px - MIN_SWAY_PX), SWAY_KEPT * self._sway_px)


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _fit(
    shifts_px: np.ndarray,
    covariances: np.ndarray,
    painted: np.ndarray,
    slopes: np.ndarray,
    last: np.ndarray,
    sway_px: float,
) -> tuple[np.ndarray, float]:
    """Also the median miss of the patches that are not paint."""
    shake, swing_rad, seen = np.zeros(6), 0.0, np.isfinite(shifts_px[:, 0])
    sways_px2, misses_px = ~painted * sway_px**2 * ((painted & seen).sum() >= MIN_PAINTED), np.zeros(len(seen))
    for turn in range(PASSES):
        normal, pull = np.zeros((6, 6)), np.zeros(6)
        for index in range(len(shifts_px)):
            if not seen[index]:
                continue
            slack_px2 = sways_px2[index] + (FIRST_SIGMA_PX**2 + FIRST_SWAYS * sways_px2[index]) * (turn < PASSES // 2)
            # Whitened by the Cholesky factor of the covariance.
            a = np.sqrt(covariances[index, 0, 0] + slack_px2)
            b = covariances[index, 0, 1] / a
            c, slope = np.sqrt(covariances[index, 1, 1] + slack_px2 - b * b), slopes[index]
            miss_u, miss_v = shifts_px[index, 0], shifts_px[index, 1]
            for i in range(6):
                miss_u, miss_v = miss_u - slope[0, i] * shake[i], miss_v - slope[1, i] * shake[i]
            misses_px[index] = np.hypot(miss_u, miss_v)
            miss_u, miss_v = miss_u / a, (miss_v - b * miss_u / a) / c
            weight = 1 / (1 + (miss_u**2 + miss_v**2) / ROBUST_VARIANCES) if turn else 1.0
            for i in range(6):
                across, down = slope[0, i] / a, (slope[1, i] - b / a * slope[0, i]) / c
                pull[i] += weight * (across * miss_u + down * miss_v)
                for j in range(6):
                    normal[i, j] += weight * ((across - down * b / c) / a * slope[0, j] + down / c * slope[1, j])
        for i in range(6):
            prior = 1 / (TURN_SIGMA_RAD, SWING_RAD_S * swing_rad + 1e-6)[i // 3] ** 2
            normal[i, i], pull[i] = normal[i, i] + prior, pull[i] - prior * shake[i]
        shake += np.linalg.solve(normal, pull)
        swing_rad = np.sqrt(((shake[:3] - last[:3]) ** 2).sum() + (last[3:] ** 2).sum() / SWING_RAD_S**2 / 4)
    return shake, np.median(misses_px[seen & ~painted]) if (seen & ~painted).any() else 0.0


def shift_px(rig: Rig, shake: np.ndarray | None) -> tuple[float, float]:
    """How far the turn moves the middle of the picture."""
    return (0.0, 0.0) if shake is None else (-rig.focal_px * shake.item(1), rig.focal_px * shake.item(0))
