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
FLOOR_PX = 0.031
NOISE_CORRELATION = 1.5  # compression noise is shared by neighbours, so it averages out less


def centre(history: History, one: Detection, *, riding: bool = False) -> Detection:
    """A sharper `one` where the background is known, or for a `riding` camera smooth; else the network's own centre."""
    box = history.box(one.eye, one.u_px, one.v_px, min(3 * one.diameter_px + 8, one.diameter_px + 24))
    left_px, top_px = box[1].start - one.eye * history.eye_width_px, box[0].start
    frame, spot = np.ascontiguousarray(history.frame[box]), (one.u_px - left_px, one.v_px - top_px, one.diameter_px)
    backgrounds = [] if riding and history.shifted else [np.ascontiguousarray(history.background[box])]
    backgrounds += [_painted_out(frame, *spot)] if riding else []
    u_px, v_px, sigma_px = min((_centroid(frame, image, *spot) for image in backgrounds), key=lambda found: found[2])
    u_px, v_px = u_px + left_px, v_px + top_px
    if not (sigma_px < one.sigma_px and math.hypot(u_px - one.u_px, v_px - one.v_px) < 6 * one.sigma_px):
        return one
    return one._replace(u_px=u_px, v_px=v_px, sigma_px=sigma_px)


@numba.njit(cache=True, nogil=True)
def _painted_out(frame: np.ndarray, u_px: float, v_px: float, diameter_px: float) -> np.ndarray:
    """Each row bridged from well left of the ball to well right of it: a court's far edges are mostly level."""
    background, last = frame.copy(), frame.shape[1] - 1
    left, right = max(0, round(u_px - diameter_px - 4)), min(last, round(u_px + diameter_px + 4))
    for y, channel in np.ndindex(frame.shape[0], 3):
        before = (float(frame[y, left, channel]) + float(frame[y, max(0, left - 1), channel])) / 2
        after = (float(frame[y, right, channel]) + float(frame[y, min(last, right + 1), channel])) / 2
        for x in range(left + 1, right):
            background[y, x, channel] = round(before + (after - before) * (x - left) / (right - left))
    return background


@numba.njit(cache=True, nogil=True, inline="always")
def _colour(image: np.ndarray, y: int, x: int) -> tuple[float, float, float]:
    blue, green, red = _LIGHT[image[y, x, 0]], _LIGHT[image[y, x, 1]], _LIGHT[image[y, x, 2]]
    luma = _LUMA[0] * blue + _LUMA[1] * green + _LUMA[2] * red
    return luma, math.sqrt(_COLOUR_WEIGHT) * (blue - luma), math.sqrt(_COLOUR_WEIGHT) * (red - luma)


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _ball_colour(frame: np.ndarray, background: np.ndarray, u_px: float, v_px: float, diameter_px: float) -> np.ndarray:
    """The ball's own colour, then the square of its distance from the background's."""
    seen, behind, total = np.zeros(4), np.zeros(3), 0.0
    sigma_px = max(0.6, diameter_px / 5)
    reach = int(2 * sigma_px) + 1
    for y in range(max(0, round(v_px) - reach), min(frame.shape[0], round(v_px) + reach + 1)):
        for x in range(max(0, round(u_px) - reach), min(frame.shape[1], round(u_px) + reach + 1)):
            weight = math.exp(-((x - u_px) ** 2 + (y - v_px) ** 2) / (2 * sigma_px**2))
            now, before, total = _colour(frame, y, x), _colour(background, y, x), total + weight
            for channel in range(3):
                seen[channel] += weight * now[channel]
                behind[channel] += weight * before[channel]
    cover = 1 - math.exp(-((diameter_px / 3.2) ** 2))  # a small ball fills no pixel
    for channel in range(3):
        contrast = (seen[channel] - behind[channel]) / total / cover
        seen[channel] = behind[channel] / total + contrast
        seen[3] += contrast**2
    return seen


@numba.njit(cache=True, nogil=True, error_model="numpy", inline="always")
def _coverage(frame: np.ndarray, background: np.ndarray, y: int, x: int, ball: np.ndarray) -> float:
    """How much of a pixel is ball. It is capped below 1, so that the ball's shading does not pull the centre."""
    now, before = _colour(frame, y, x), _colour(background, y, x)
    along, length = 0.0, 0.05 * ball[3]
    for channel in range(3):
        along += (now[channel] - before[channel]) * (ball[channel] - before[channel])
        length += (ball[channel] - before[channel]) ** 2
    return min(max(along / length, -0.85), 0.85)


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _centroid(
    frame: np.ndarray, background: np.ndarray, u_px: float, v_px: float, diameter_px: float
) -> tuple[float, float, float]:
    """Centre and its standard deviation, within a capsule that grows along the ball's streak."""
    ball = _ball_colour(frame, background, u_px, v_px, diameter_px)
    coverage = np.full(frame.shape[:2], np.nan)
    radius_px = 0.6 * diameter_px + 0.8
    half_px, along_u, along_v, sigma_px = 0.0, 1.0, 0.0, math.inf
    for _ in range(10):
        mass = mean_u = mean_v = uu = uv = vv = leverage = noise = outside = 0.0
        reach_u, reach_v = radius_px + 3 + half_px * abs(along_u), radius_px + 3 + half_px * abs(along_v)
        for y in range(max(0, int(v_px - reach_v)), min(frame.shape[0], int(v_px + reach_v) + 1)):
            for x in range(max(0, int(u_px - reach_u)), min(frame.shape[1], int(u_px + reach_u) + 1)):
                if math.isnan(coverage[y, x]):
                    coverage[y, x] = _coverage(frame, background, y, x, ball)
                du, dv = x - u_px, y - v_px
                slide = min(max(du * along_u + dv * along_v, -half_px), half_px)
                taper = min(
                    1.0, (radius_px + 1 - math.sqrt((du - slide * along_u) ** 2 + (dv - slide * along_v) ** 2)) / 2
                )
                if taper <= 0:
                    noise, outside = noise + coverage[y, x] ** 2, outside + 1
                    continue
                weight = taper * math.copysign(max(0.0, abs(coverage[y, x]) - 0.02), coverage[y, x])
                mass, mean_u, mean_v = mass + weight, mean_u + weight * du, mean_v + weight * dv
                uu, uv, vv = uu + weight * du * du, uv + weight * du * dv, vv + weight * dv * dv
                leverage += taper**2 * (du * du + dv * dv) / 2
        if not mass > 0.1:
            return u_px, v_px, math.inf
        mean_u, mean_v = mean_u / mass, mean_v / mass
        u_px, v_px = u_px + mean_u, v_px + mean_v
        uu, uv, vv = uu / mass - mean_u**2, uv / mass - mean_u * mean_v, vv / mass - mean_v**2
        angle = math.atan2(2 * uv, uu - vv) / 2
        # A streak of length L adds L^2 / 12 to the variance along it.
        was_px, half_px = half_px, max(0.0, math.sqrt(3 * math.hypot(uu - vv, 2 * uv)) - 0.5)
        along_u, along_v = math.cos(angle), math.sin(angle)
        sigma_px = math.hypot(
            FLOOR_PX + 0.0025 * diameter_px, NOISE_CORRELATION * math.sqrt(noise / outside * leverage) / mass
        )
        if math.hypot(mean_u, mean_v) < 0.004 and abs(half_px - was_px) < 0.2:
            break
    return u_px, v_px, sigma_px
