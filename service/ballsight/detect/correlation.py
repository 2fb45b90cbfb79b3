"""Normalised cross-correlation of small colour patches, for which `cv2.matchTemplate` takes too long to set up."""

import numba
import numpy as np

SQUARES = 3  # the integral image that follows the three channels'


@numba.njit(cache=True, nogil=True, fastmath=True)
def best_correlation(patch: np.ndarray, image: np.ndarray) -> float:
    """Of `patch` with any place in `image`, or 0 if none is positive."""
    rows, columns, width_px = patch.shape[0], patch.shape[1], image.shape[1]
    # Padded with zeros to the image's width, the patch meets each place in one long dot product.
    padded, totals = np.zeros((rows, width_px, 3), np.float32), _integrals(patch)[-1, -1]
    for y, x, channel in np.ndindex(patch.shape):
        padded[y, x, channel] = patch[y, x, channel] - totals[channel] / (rows * columns)
    own, levels = padded.reshape(-1)[: 3 * ((rows - 1) * width_px + columns)], image.reshape(-1).astype(np.float32)
    sums, own_squares, best = _integrals(image), own @ own, 0.0
    for top, left in np.ndindex(image.shape[0] - rows + 1, width_px - columns + 1):
        box, start = (top, top + rows, left, left + columns), 3 * (top * width_px + left)
        squares = _total(sums, SQUARES, box)
        for channel in range(3):
            squares -= _total(sums, channel, box) ** 2 / (rows * columns)
        best = max(best, own @ levels[start : start + len(own)] / np.sqrt(own_squares * squares + 1))
    return best


@numba.njit(cache=True, nogil=True)
def _integrals(image: np.ndarray) -> np.ndarray:
    """The integral image of each channel, and of the sum of their squares."""
    sums = np.zeros((image.shape[0] + 1, image.shape[1] + 1, 4))
    for y, x in np.ndindex(image.shape[:2]):
        blue, green, red = np.int64(image[y, x, 0]), np.int64(image[y, x, 1]), np.int64(image[y, x, 2])
        for kind, value in enumerate((blue, green, red, blue * blue + green * green + red * red)):
            sums[y + 1, x + 1, kind] = value + sums[y, x + 1, kind] + sums[y + 1, x, kind] - sums[y, x, kind]
    return sums


@numba.njit(cache=True, nogil=True, inline="always")
def _total(sums: np.ndarray, kind: int, box: tuple[int, int, int, int]) -> float:
    top, bottom, left, right = box
    return float(sums[bottom, right, kind] - sums[top, right, kind] - sums[bottom, left, kind] + sums[top, left, kind])
