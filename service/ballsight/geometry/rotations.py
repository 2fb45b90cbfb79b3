"""Rotations for compiled code. SciPy's would take half a millisecond a frame."""

import math

import numba
import numpy as np


@numba.njit(cache=True, nogil=True)
def product(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Of two 3x3 matrices, for which a call to BLAS costs more than the sums."""
    result = np.zeros((3, 3))
    for row, column, along in np.ndindex(3, 3, 3):
        result[row, column] += left[row, along] * right[along, column]
    return result


@numba.njit(cache=True, nogil=True)
def turned(axes: np.ndarray, turn: np.ndarray, times: float) -> np.ndarray:
    """Eye from court, once the eye has turned by `times` this rotation vector in its own axes."""
    x, y, z = times * turn[0], times * turn[1], times * turn[2]
    cross, angle = np.array(((0.0, -z, y), (z, 0.0, -x), (-y, x, 0.0))), math.sqrt(x * x + y * y + z * z) + 1e-30
    once = product(cross, axes)
    return axes - math.sin(angle) / angle * once + 2 * (math.sin(angle / 2) / angle) ** 2 * product(cross, once)


@numba.njit(cache=True, nogil=True)
def turn_between(start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """The rotation vector from one quaternion (x, y, z, w) to another."""
    (a, b, c, d), (x, y, z, w) = start, end
    u, v, t = d * x - w * a - y * c + z * b, d * y - w * b - z * a + x * c, d * z - w * c - x * b + y * a
    sine, cosine = math.sqrt(u * u + v * v + t * t), w * d + x * a + y * b + z * c
    scale = math.copysign(2 * math.atan2(sine, abs(cosine)) / sine, cosine) if sine else 0.0
    return np.array((u * scale, v * scale, t * scale))
