"""What lies behind a ball in this frame, from what surrounds it."""

import numpy as np

from ballsight.detect.ball_model import RADIUS_PX, U_PX, V_PX, elongation, fast, squeezed
from ballsight.detect.recolouring import YCC_FROM_BGR

CLEAR_RADII, CLEAR_PX, RING_PX = 1.15, 1.6, 3.5  # the ring that is compared starts clear of the ball's blur
# How far the frame may differ from the background: in level and in gain, in place along each axis, and in sharpness.
SIGMAS = np.array([3.0, 0.05, 0.5, 0.5, 0.1, 0.1])
MIN_VARIANCE = 0.3  # grey levels squared, from rounding
SIGMA_PER_MEAN = 1.25  # of Gaussian noise, from its mean size, which a stray pixel moves less
ROBUST_VARIANCES = 6.0
BRIDGE_MARGIN_PX = 4.0


@fast
def adapt(
    frame: np.ndarray, background: np.ndarray, ball: np.ndarray
) -> tuple[np.ndarray, np.ndarray, tuple[float, float]]:
    """The background, shifted by up to a pixel and brightened until it matches the frame in a ring around the ball.

    Also the square of its slope at each pixel, and the variances of brightness and colour that are left in the ring.
    """
    clear_px = CLEAR_RADII * ball[RADIUS_PX] + CLEAR_PX
    reach_px, rows, columns = clear_px * elongation(ball) + RING_PX, frame.shape[0], frame.shape[1]
    top, bottom = max(1, int(ball[V_PX] - reach_px)), min(rows - 1, int(ball[V_PX] + reach_px) + 2)
    left, right = max(1, int(ball[U_PX] - reach_px)), min(columns - 1, int(ball[U_PX] + reach_px) + 2)
    luma, terms = np.empty((rows, columns)), np.empty((rows, columns, len(SIGMAS)))
    for y in range(top - 1, bottom + 1):
        for x in range(left - 1, right + 1):
            luma[y, x] = _plane(background, y, x, 0)
    ring, count, colour_sum, colours = np.empty((rows * columns, len(SIGMAS) + 1)), 0, 0.0, 1e-9
    for y in range(top, bottom):
        for x in range(left, right):
            own, west, east, north, south = luma[y, x], luma[y, x - 1], luma[y, x + 1], luma[y - 1, x], luma[y + 1, x]
            values = 1.0, own, (east - west) / 2, (south - north) / 2, east + west - 2 * own, south + north - 2 * own
            for term in range(len(SIGMAS)):
                terms[y, x, term] = ring[count, term] = values[term]
            across, down = squeezed(ball, x - ball[U_PX], y - ball[V_PX])
            if across**2 + down**2 > clear_px**2:
                ring[count, -1], count = _plane(frame, y, x, 0) - own, count + 1
                for plane in range(1, 1 if x % 2 or y % 2 else 3):
                    colour_sum += abs(_plane(frame, y, x, plane) - _plane(background, y, x, plane))
                    colours += 1
    fit, variance = _robust_fit(ring[:count])
    behind, slopes = background.astype(np.float32), np.zeros((rows, columns))
    for y in range(top, bottom):
        for x in range(left, right):
            slopes[y, x], change = terms[y, x, 2] ** 2 + terms[y, x, 3] ** 2, fit[0]
            for term in range(2, len(SIGMAS)):
                change += fit[term] * terms[y, x, term]
            for channel in range(3):
                behind[y, x, channel] = behind[y, x, channel] * (1 + fit[1]) + change
    return behind, slopes, (variance, (SIGMA_PER_MEAN * colour_sum / colours) ** 2)


@fast
def _plane(image: np.ndarray, y: int, x: int, plane: int) -> float:
    weights = YCC_FROM_BGR[plane]
    return float(weights[0] * image[y, x, 0] + weights[1] * image[y, x, 1] + weights[2] * image[y, x, 2])


@fast
def _robust_fit(ring: np.ndarray) -> tuple[np.ndarray, float]:
    """The last column as a sum of the others, and the variance that is left."""
    factors, count = np.zeros(ring.shape[1]), max(1, len(ring))
    factors[-1] = -1
    misses = ring @ factors
    for _ in range(2):
        variance, weighted = (SIGMA_PER_MEAN * np.abs(misses).sum() / count) ** 2 + MIN_VARIANCE, np.empty_like(ring)
        for index in range(len(ring)):
            weight = 0.5 / (variance + misses[index] ** 2 / ROBUST_VARIANCES)
            for term in range(ring.shape[1]):
                weighted[index, term] = weight * ring[index, term]
        normal = weighted.T @ ring
        factors[:-1] = np.linalg.solve(normal[:-1, :-1] + np.diag(1 / SIGMAS**2), normal[:-1, -1])
        misses = ring @ factors
    return factors[:-1], (SIGMA_PER_MEAN * np.abs(misses).sum() / count) ** 2 + MIN_VARIANCE


@fast
def painted_out(frame: np.ndarray, u_px: float, diameter_px: float) -> np.ndarray:
    """Each row bridged from well left of the ball to well right of it: a court's far edges are mostly level."""
    background, last = frame.copy(), frame.shape[1] - 1
    left = max(0, round(u_px - diameter_px - BRIDGE_MARGIN_PX))
    right = min(last, round(u_px + diameter_px + BRIDGE_MARGIN_PX))
    for y, channel in np.ndindex(frame.shape[0], 3):
        before = (float(frame[y, left, channel]) + float(frame[y, max(0, left - 1), channel])) / 2
        after = (float(frame[y, right, channel]) + float(frame[y, min(last, right + 1), channel])) / 2
        for x in range(left + 1, right):
            background[y, x, channel] = round(before + (after - before) * (x - left) / (right - left))
    return background
