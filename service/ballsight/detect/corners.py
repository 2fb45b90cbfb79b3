"""Finds corners of the scene again, each to a few hundredths of a pixel. Pixels are those of the whole picture."""

from typing import NamedTuple

import cv2
import numba
import numpy as np

PATCH_PX = 8  # small, so that few patches straddle a player's outline
CORNERS = 48  # for each eye
CORNER_QUALITY, CORNER_SPACING_SHARE = 0.02, 1 / 24  # of the best corner, and of the width, so that they are scattered
EDGE_PX = 16  # a corner keeps this far inside its eye, so that it stays in sight while it moves
MIN_LIKENESS = 0.75  # correlation with the patch as it was
FLOW_STEPS, SETTLED_PX, REACH_PX = 6, 0.12, 3.5  # a patch that has not settled by then, or strays further, is lost
NOISE_CORRELATION = 2.0  # so many neighbouring pixels share their noise
FLOOR_PX = 0.03  # from interpolation
LEAD = 0.3  # each corner is sought where the ones before it were found, by a running mean with this gain


class Patches(NamedTuple):
    """How corners look. Each has three filters: for its own contrast, and for a shift across and down."""

    filters: np.ndarray
    covariances: np.ndarray  # of the shift, for noise of one grey level
    contrasts: np.ndarray  # the root of the sum of squares


class Found(NamedTuple):
    shifts_px: np.ndarray  # from where each was expected; NaN for one that is lost
    covariances: np.ndarray

    @property
    def sizes_px(self) -> np.ndarray:
        sizes_px: np.ndarray = np.hypot(*self.shifts_px.T)
        return sizes_px


def green_of(image: np.ndarray) -> np.ndarray:
    return cv2.extractChannel(image, 1)


def choose_corners(green: np.ndarray) -> np.ndarray:
    """Rows of u and v, in one eye."""
    half, edge = cv2.resize(green, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA), EDGE_PX // 2
    inside = half[edge:-edge, edge:-edge]
    points = cv2.goodFeaturesToTrack(inside, CORNERS, CORNER_QUALITY, half.shape[1] * CORNER_SPACING_SHARE)
    return np.zeros((0, 2)) if points is None else 2.0 * (points.reshape(-1, 2).astype(float) + edge)


def cut_patches(green: np.ndarray, places_px: np.ndarray) -> Patches:
    """At whole pixels. The filters for a shift answer to no change of brightness or contrast."""
    around, (u, v) = np.arange(-1, PATCH_PX + 1) - PATCH_PX // 2, places_px.astype(int).T
    cut = green[v[:, None, None] + around[:, None], u[:, None, None] + around].astype(float)
    planes = cut[:, 1:-1, 1:-1], (cut[:, 1:-1, 2:] - cut[:, 1:-1, :-2]) / 2, (cut[:, 2:, 1:-1] - cut[:, :-2, 1:-1]) / 2
    terms = np.stack(planes, axis=1).reshape(len(cut), 3, PATCH_PX**2)
    terms -= terms.mean(axis=2, keepdims=True)
    inverse = np.linalg.inv(terms @ terms.transpose(0, 2, 1) + np.eye(3))
    filters, contrasts = inverse @ terms, np.linalg.norm(terms[:, 0], axis=1) + 1
    filters[:, 0] = terms[:, 0] / contrasts[:, None] ** 2
    return Patches(filters.astype(np.float32), inverse[:, 1:, 1:].copy(), contrasts)


def find_patches(image: np.ndarray, patches: Patches, expected_px: np.ndarray, guess_px: np.ndarray) -> Found:
    """`guess_px` is roughly how far all of them have moved."""
    return Found(*_find(image, *patches, expected_px, *guess_px))


@numba.njit(cache=True, nogil=True, error_model="numpy", fastmath={"reassoc", "contract"})
def _find(
    image: np.ndarray,
    filters: np.ndarray,
    covariances: np.ndarray,
    contrasts: np.ndarray,
    expected_px: np.ndarray,
    guess_u: float,
    guess_v: float,
) -> tuple[np.ndarray, np.ndarray]:
    """By Lucas-Kanade steps."""
    shifts_px, errors = np.full(expected_px.shape, np.nan), np.zeros(covariances.shape)
    pixels, now = np.empty((PATCH_PX + 1, PATCH_PX + 1), np.float32), np.empty(PATCH_PX**2, np.float32)
    for index in range(len(expected_px)):
        du, dv, held = guess_u, guess_v, (-1, -1)
        for _ in range(FLOW_STEPS):
            u, v = expected_px[index, 0] + du - PATCH_PX // 2, expected_px[index, 1] + dv - PATCH_PX // 2
            if not (0 <= u < image.shape[1] - PATCH_PX and 0 <= v < image.shape[0] - PATCH_PX):
                break
            left, top, right, down = int(u), int(v), np.float32(u - int(u)), np.float32(v - int(v))
            if held != (left, top):
                held = left, top
                for row in range(PATCH_PX + 1):
                    for column in range(PATCH_PX + 1):
                        pixels[row, column] = image[top + row, left + column, 1]
            for row in range(PATCH_PX):
                for column in range(PATCH_PX):
                    upper = pixels[row, column] + right * (pixels[row, column + 1] - pixels[row, column])
                    lower = pixels[row + 1, column] + right * (pixels[row + 1, column + 1] - pixels[row + 1, column])
                    now[row * PATCH_PX + column] = upper + down * (lower - upper)
            total = squares = gain = pull_u = pull_v = np.float32(0)
            for at in range(PATCH_PX**2):
                total, squares, gain = total + now[at], squares + now[at] ** 2, gain + filters[index, 0, at] * now[at]
                pull_u, pull_v = pull_u + filters[index, 1, at] * now[at], pull_v + filters[index, 2, at] * now[at]
            squares, alike = squares - total**2 / PATCH_PX**2 + 1, (gain * contrasts[index]) ** 2
            scale = max(gain, np.sqrt(squares) / contrasts[index])
            du, dv = du - pull_u / scale, dv - pull_v / scale
            if not (du - guess_u) ** 2 + (dv - guess_v) ** 2 < REACH_PX**2:
                break
            if pull_u**2 + pull_v**2 < (SETTLED_PX * scale) ** 2:
                if gain > 0 and alike > MIN_LIKENESS**2 * squares:
                    noise = NOISE_CORRELATION * max(squares - alike, 1.0) / PATCH_PX**2 / gain**2
                    for row, column in np.ndindex(2, 2):
                        errors[index, row, column] = (
                            noise * covariances[index, row, column] + (row == column) * FLOOR_PX**2
                        )
                    shifts_px[index, 0], shifts_px[index, 1] = du, dv
                    guess_u, guess_v = guess_u + LEAD * (du - guess_u), guess_v + LEAD * (dv - guess_v)
                break
    return shifts_px, errors
