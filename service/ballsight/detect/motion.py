"""The cheap search that tells a CPU where the network should look."""

import numba
import numpy as np

from ballsight.geometry.frame import BoxPx

TILE_PX = 8  # about a far ball and its streak
MIN_CHANGE = 9  # grey levels; noise and compression give less
NOISE_FACTOR = 1.4  # on the mean tile's change, which in poor light is noise; few tiles of noise alone pass this
SCALES = (1, 2, 4)  # of a candidate, in tiles, as of the windows that can show it
NOISE_LEVELS = 4.0  # added to the change around a candidate, so that a still scene does not divide by zero
# A candidate's score grows by itself for each of these grey levels that it has turned yellow, up to this many times.
YELLOW_LEVELS, MAX_YELLOW_BONUS = 8.0, 6.0
HUES = np.array([[-1.0, 1, 0], [0, -1, 1]])  # from BGR: how yellow a pixel is, and how orange
ORANGE_PENALTY = 2.0  # for each level of red over green, as in skin
LIKELY_FACTOR = 4.0  # it makes up for the player beside the ball, whose own motion lowers the score


@numba.njit(cache=True, nogil=True, inline="always")
def change(background: int, older: int, now: int) -> np.uint8:
    """How far a value is from both the background and an earlier frame, so that ghosts give none."""
    return min(np.uint8(max(now, older) - min(now, older)), np.uint8(max(now, background) - min(now, background)))


@numba.njit(cache=True, nogil=True)
def tile_changes(background: np.ndarray, older: np.ndarray, frame: np.ndarray, width_px: int) -> np.ndarray:
    """The largest change in each tile of the leftmost `width_px` columns.

    Memory is the limit here, so it reads only the older frame, from which a slow ball has moved further.
    """
    height_px = frame.shape[0]
    tiles = np.empty((-(-height_px // TILE_PX), -(-width_px // TILE_PX)), np.uint8)
    column_peaks = np.empty(tiles.shape[1] * TILE_PX * 3, np.uint8)
    for row in range(tiles.shape[0]):
        column_peaks[:] = 0
        for y in range(row * TILE_PX, min(height_px, (row + 1) * TILE_PX)):
            slow, before, now = background[y].reshape(-1), older[y].reshape(-1), frame[y].reshape(-1)
            for x in range(width_px * 3):
                column_peaks[x] = max(column_peaks[x], change(slow[x], before[x], now[x]))
        by_tile = column_peaks.reshape(-1, TILE_PX * 3)
        for column in range(tiles.shape[1]):
            peak = np.uint8(0)
            for x in range(TILE_PX * 3):
                peak = max(peak, by_tile[column, x])
            tiles[row, column] = peak
    return tiles


@numba.njit(cache=True, nogil=True)
def largest_change(image: np.ndarray, other: np.ndarray, enough: int, sparseness: int, top: int) -> tuple[int, int]:
    """The largest difference between two images, or the first that reaches `enough`; and the row where it stopped.

    It starts at the row `top`, and wraps around. With a `sparseness` of 2 it reads only every second row, and only the
    left half of that.
    """
    peak = np.uint8(0)
    for step in range(0, len(image), sparseness):
        y = (top + step) % len(image)
        now, before = image[y].reshape(-1), other[y].reshape(-1)
        for x in range(len(now) // sparseness):
            peak = max(peak, np.uint8(max(now[x], before[x]) - min(now[x], before[x])))
        if peak >= enough:
            return int(peak), y
    return int(peak), top


@numba.njit(cache=True, nogil=True, inline="always")
def _box_sum(sums: np.ndarray, row: int, column: int, reach: int) -> tuple[float, int]:
    top, bottom = max(0, row - reach), min(sums.shape[0] - 1, row + reach + 1)
    left, right = max(0, column - reach), min(sums.shape[1] - 1, column + reach + 1)
    return sums[bottom, right] - sums[top, right] - sums[bottom, left] + sums[top, left], (bottom - top) * (
        right - left
    )


@numba.njit(cache=True, nogil=True)
def rank_candidates(
    tiles: np.ndarray,
    sums: np.ndarray,
    background: np.ndarray,
    frame: np.ndarray,
    hues: np.ndarray,
    visits: np.ndarray,
    likely: BoxPx,
    most: int,
) -> np.ndarray:
    """Rows of score, u, v, scale, unordered: changes that stand alone, and that turn a place yellow.

    `sums` is the integral image of `tiles`. `hues` is `HUES` for this ball's colour. `visits` demotes tiles that were
    searched lately, and those in `likely` are promoted.
    """
    best = np.zeros((most, 4))
    weakest, least = 0, max(MIN_CHANGE, NOISE_FACTOR * sums[-1, -1] / tiles.size)
    for row in range(tiles.shape[0]):
        for column in range(tiles.shape[1]):
            peak = tiles[row, column]
            if peak < least or not _is_summit(tiles, row, column):
                continue
            alone, scale = 0.0, 1
            for trial in SCALES:
                core, core_count = _box_sum(sums, row, column, trial - 1)
                inner, inner_count = _box_sum(sums, row, column, 2 * trial - 1)
                outer, outer_count = _box_sum(sums, row, column, 3 * trial)
                contrast = core / core_count / (NOISE_LEVELS + (outer - inner) / max(1, outer_count - inner_count))
                if contrast > alone:
                    alone, scale = contrast, trial
            u_px, v_px = (column + 0.5) * TILE_PX, (row + 0.5) * TILE_PX
            score = alone / (1 + visits[row, column])
            if likely[0] < u_px < likely[2] and likely[1] < v_px < likely[3]:
                score *= LIKELY_FACTOR
            if score * (1 + MAX_YELLOW_BONUS) <= best[weakest, 0]:  # no colour could save it
                continue
            yellow = 0.0
            for y in range(row * TILE_PX, min(frame.shape[0], (row + 1) * TILE_PX)):
                for x in range(column * TILE_PX, min(frame.shape[1], (column + 1) * TILE_PX)):
                    now = before = orange = 0.0
                    for channel in range(3):
                        now += hues[0, channel] * frame[y, x, channel]
                        before += hues[0, channel] * background[y, x, channel]
                        orange += hues[1, channel] * frame[y, x, channel]
                    yellow = max(yellow, now - max(before, ORANGE_PENALTY * max(0.0, orange)))
            score *= 1 + min(MAX_YELLOW_BONUS, yellow / YELLOW_LEVELS)
            if score > best[weakest, 0]:
                best[weakest, 0], best[weakest, 3] = score, scale
                best[weakest, 1], best[weakest, 2] = u_px, v_px
                weakest = int(np.argmin(best[:, 0]))
    return best


@numba.njit(cache=True, nogil=True, inline="always")
def _is_summit(tiles: np.ndarray, row: int, column: int) -> bool:
    for y in range(max(0, row - 1), min(tiles.shape[0], row + 2)):
        for x in range(max(0, column - 1), min(tiles.shape[1], column + 2)):
            if tiles[y, x] > tiles[row, column]:
                return False
    return True
