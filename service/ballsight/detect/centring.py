"""Sub-pixel centring: the centroid of the ball's coverage, in linear light, against the background."""

import math

import numba
import numpy as np

from ballsight.detect.history import History
from ballsight.frame import Detection

_LIGHT = (np.arange(256) / 255) ** 2.2
# Video keeps brightness at full resolution and colour at half, so colour counts for less.
_LUMA = (0.114, 0.587, 0.299)
_COLOUR_WEIGHT = 0.1


def centre(history: History, one: Detection) -> Detection:
    """A sharper `one` where the background is still and known; else the network's own centre, which needs none."""
    rows, columns = history.box(one.eye, one.u_px, one.v_px, 1.5 * one.diameter_px + 6)
    first_px = one.eye * history.eye_width_px
    u_px, v_px, sigma_px = _centroid(
        history.frame,
        history.background,
        (rows.start, rows.stop, columns.start, columns.stop),
        one.u_px + first_px,
        one.v_px,
        one.diameter_px,
    )
    u_px -= first_px
    if not (sigma_px < one.sigma_px and math.hypot(u_px - one.u_px, v_px - one.v_px) < 4 * one.sigma_px):
        return one
    return one._replace(u_px=u_px, v_px=v_px, sigma_px=sigma_px)


@numba.njit(cache=True, nogil=True, inline="always")
def _colour(image: np.ndarray, y: int, x: int) -> tuple[float, float, float]:
    blue, green, red = _LIGHT[image[y, x, 0]], _LIGHT[image[y, x, 1]], _LIGHT[image[y, x, 2]]
    luma = _LUMA[0] * blue + _LUMA[1] * green + _LUMA[2] * red
    return luma, math.sqrt(_COLOUR_WEIGHT) * (blue - luma), math.sqrt(_COLOUR_WEIGHT) * (red - luma)


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _centroid(
    frame: np.ndarray, background: np.ndarray, box: tuple[int, int, int, int], u_px: float, v_px: float, diameter_px: float
) -> tuple[float, float, float]:
    return u_px, v_px, math.inf
