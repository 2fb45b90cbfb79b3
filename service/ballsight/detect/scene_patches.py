"""Chooses patches of the scene, and finds them again to a few hundredths of a pixel.

The court's lines never move, but show a shift only across themselves. Corners show both ways, but may be on a tree.
"""

from typing import NamedTuple

import cv2
import numba
import numpy as np

from ballsight.geometry.frame import LEFT
from ballsight.geometry.rig import Rig

PATCH_PX = 8  # small, so that few patches straddle a player's outline
CORNERS = 32  # for each eye
# Paint is sought on the ground this near, short of the net, and in each cell of a grid. It is thin, and this bright.
PAINT_RANGE_M, PAINT_GRID, PAINT_PX, PAINT_LEVELS = 11.0, (4, 12), 7, 25
LINE_SHARE, ALONG_LINE = 0.15, 1e6  # a patch is a line if its slopes along it are this much weaker than across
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


def choose_paint(green: np.ndarray, rig: Rig) -> np.ndarray:
    """Rows of u and v, in one eye."""
    (x_m, y_m, _), (ahead_x, ahead_y, _) = rig.centres_m[LEFT], rig.eye_from_court[LEFT][2]
    far = rig.project(LEFT, np.array([x_m + PAINT_RANGE_M * ahead_x, y_m + PAINT_RANGE_M * ahead_y, 0]))
    top_px, (rows, columns) = max(EDGE_PX, round(far.v_px)) if far else len(green), PAINT_GRID
    height_px, width_px = (len(green) - EDGE_PX - top_px) // rows, (green.shape[1] - 2 * EDGE_PX) // columns
    if height_px < PATCH_PX:
        return np.zeros((0, 2))
    ground = green[top_px : top_px + rows * height_px, EDGE_PX : EDGE_PX + columns * width_px]
    ridges = cv2.blur(cv2.morphologyEx(ground, cv2.MORPH_TOPHAT, np.ones((PAINT_PX, PAINT_PX), np.uint8)), (3, 3))
    cells = ridges.reshape(rows, height_px, columns, width_px).swapaxes(1, 2).reshape(rows, columns, -1)
    row, column = np.nonzero(cells.max(axis=2) > PAINT_LEVELS)
    v_px, u_px = np.divmod(cells[row, column].argmax(axis=1), width_px)
    return np.column_stack([EDGE_PX + column * width_px + u_px, top_px + row * height_px + v_px]).astype(float)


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
    normal = terms @ terms.transpose(0, 2, 1) + np.eye(3)
    strengths, axes = np.linalg.eigh(normal[:, 1:, 1:])
    # Along a line there is only noise, so the filters do not move that way, and the covariance says so.
    along = axes[:, :, :1] * axes[:, None, :, 0] * (strengths[:, 0] < LINE_SHARE * strengths[:, 1])[:, None, None]
    normal[:, 1:, 1:] += ALONG_LINE * along
    inverse = np.linalg.inv(normal)
    filters, contrasts = inverse @ terms, np.linalg.norm(terms[:, 0], axis=1) + 1
    filters[:, 0] = terms[:, 0] / contrasts[:, None] ** 2
    return Patches(filters.astype(np.float32), inverse[:, 1:, 1:] + along, contrasts)


def find_patches(image: np.ndarray, patches: Patches, expected_px: np.ndarray, guess_px: tuple[float, float]) -> Found:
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
