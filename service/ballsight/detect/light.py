"""Brings a frame to the background's brightness. Lamps flicker, and a rolling shutter turns that into bands."""

import numba
import numpy as np

from ballsight.common.pool import FramePool
from ballsight.detect.history import Fill

BANDS = 32  # rows at which the gain is measured; flicker's bands are at least eight of these apart
FIRST_BANDS = 8  # these few show whether the light has changed at all
RUNS, RUN_PX = 32, 12  # along each such row, so many runs of pixels are summed and compared
DARK, BURNT_OUT = 6, 248  # grey levels; the first keeps a black run's ratio near 1
SURE_SIGMAS = 2.5  # a gain counts half when it is this many of its own standard deviations from 1
SPARED = 0.004  # so much of each gain is left in, so that the background follows a lasting change
MIN_CHANGE = 0.012  # two grey levels, which are not worth a pass over the picture
MAX_GAIN = 1.7  # beyond it the light was switched, and the background had better be learnt anew
FRAMES = 6  # the history's, and the one in work


class EvenLight:
    def __init__(self, height_px: int, width_px: int) -> None:
        self._pool = FramePool(height_px, width_px, FRAMES)
        blank = self._pool.take()
        _divide(blank, blank, _row_gains(blank, blank), blank, 0, 1, 0, 1)  # so that no frame waits for it
        self.apply(blank, blank)

    def apply(self, image: np.ndarray, background: np.ndarray) -> tuple[np.ndarray, Fill | None]:
        """The evened image, and what writes each box of it; or `image` itself, if the light has not changed."""
        if _largest_change(image, background) < MIN_CHANGE:
            return image, None
        gains, even = _row_gains(image, background), self._pool.take()
        return even, lambda box: _divide(
            image, background, gains, even, box[0].start, box[0].stop, box[1].start, box[1].stop
        )


@numba.njit(cache=True, nogil=True)
def _log_gains(image: np.ndarray, background: np.ndarray, bands: int) -> tuple[np.ndarray, np.ndarray]:
    """Each band's row and median ratio. Where its runs disagree, as over a player or in a pan, it is taken for 1."""
    height_px, width_px = image.shape[:2]
    rows, logs, ratios = np.linspace(0, height_px - 1, bands).astype(np.int64), np.zeros(bands), np.empty(RUNS)
    run_px = min(RUN_PX, width_px)
    for band in range(bands):
        now, before, count = image[rows[band]].reshape(-1), background[rows[band]].reshape(-1), 0
        for run in range(RUNS):
            start, seen, known = 3 * ((width_px - run_px) * run // (RUNS - 1)), 0, 0
            for index in range(start, start + 3 * run_px):
                seen, known = seen + now[index], known + before[index]
            if max(seen, known) < 3 * run_px * BURNT_OUT:
                ratio, place = (seen + DARK * run_px) / (known + DARK * run_px), count
                while place and ratios[place - 1] > ratio:  # kept in order
                    ratios[place], place = ratios[place - 1], place - 1
                ratios[place], count = ratio, count + 1
        if count < RUNS // 4:
            logs[band] = logs[band - 1]  # a burnt-out sky shows nothing
            continue
        log = np.log(ratios[count // 2])
        variance = np.log(ratios[3 * count // 4] / ratios[count // 4]) ** 2 / count
        sure = log**4 / (log**4 + (SURE_SIGMAS**2 * variance) ** 2 + 1e-18)
        logs[band] = np.sign(log) * min(max(0.0, abs(log) * sure - SPARED), np.log(MAX_GAIN))
    return rows, logs


@numba.njit(cache=True, nogil=True)
def _largest_change(image: np.ndarray, background: np.ndarray) -> float:
    return float(np.abs(np.expm1(_log_gains(image, background, FIRST_BANDS)[1])).max())


@numba.njit(cache=True, nogil=True)
def _row_gains(image: np.ndarray, background: np.ndarray) -> np.ndarray:
    gains: np.ndarray = np.exp(np.interp(np.arange(len(image)), *_log_gains(image, background, BANDS)))
    return gains


@numba.njit(cache=True, nogil=True)
def _divide(
    image: np.ndarray,
    background: np.ndarray,
    gains: np.ndarray,
    even: np.ndarray,
    top: int,
    bottom: int,
    left: int,
    right: int,
) -> None:
    """A burnt-out pixel was at least as bright as it shows, so it is not dimmed below the background."""
    for y in range(top, bottom):
        now, before = image[y, left:right].reshape(-1), background[y, left:right].reshape(-1)
        out = even[y, left:right].reshape(-1)
        scale = np.float32(1 / gains[y])
        for x in range(len(now)):
            seen, known = now[x], before[x]  # read in a branch, `known` would make the loop four times slower
            level = np.uint8(min(np.int32(np.float32(seen) * scale + np.float32(0.5)), np.int32(255)))
            out[x] = max(level, known if seen >= BURNT_OUT else np.uint8(0))
