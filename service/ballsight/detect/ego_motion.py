"""How the whole picture moves from frame to frame, for a hand-held or panning camera."""

import math

import cv2
import numba
import numpy as np

from ballsight.geometry.mount import STILL

SMALL_PX = 480  # the longer side of the picture that corners are followed in
CORNERS, MIN_CORNERS = 48, 8  # enough to outvote a player, and few enough to be quick
# Weak corners will do, as long as they are far enough apart to cover the picture.
CORNER_QUALITY, CORNER_SPACING_SHARE = 0.003, 1 / 14
RENEW_S, RENEW_LOST_S = 0.5, 0.12  # corners drift and leave; they are renewed sooner once half are lost
# The optical flow's window, pyramid and end: small and coarse, since only the median shift matters.
FLOW_WINDOW_PX, FLOW_LEVELS, FLOW_STEPS, FLOW_SETTLED_PX = 9, 3, 8, 0.02
RESTING_S = 0.4  # a hand-held camera does not keep still for so long
MIN_MOTION_PX = 0.06  # in the small picture; less is noise
# A player or a car moves some corners; only the camera moves this share of them alike.
MIN_AGREEING_SHARE, AGREEING_PX, RANSAC_TRIALS = 0.4, 0.6, 60


class EgoMotion:
    def __init__(self, image: np.ndarray, t_ns: int, drift_px: float) -> None:
        """A step of less than `drift_px` in a frame may be given one frame late."""
        self._drift_px, self._scale = drift_px, math.ceil(max(image.shape[:2]) / SMALL_PX)
        self._before, self._t_ns = self._shrink(image), t_ns
        self._renew()
        self._t_moved_ns, self._owed = t_ns, STILL
        self._unmeasured: np.ndarray | None = None

    @property
    def is_moving(self) -> bool:
        return self._t_ns - self._t_moved_ns < RESTING_S * 1e9

    def _shrink(self, image: np.ndarray) -> np.ndarray:
        size = (max(1, image.shape[1] // self._scale), max(1, image.shape[0] // self._scale))
        return cv2.blur(_sparse_green(image, self._scale, *size), (3, 3))

    def _renew(self) -> None:
        corners = cv2.goodFeaturesToTrack(
            self._before, CORNERS, CORNER_QUALITY, max(self._before.shape) * CORNER_SPACING_SHARE
        )
        self._corners = np.zeros((0, 1, 2), np.float32) if corners is None else corners
        self._found, self._t_renewed_ns = len(self._corners), self._t_ns

    def follow(self, image: np.ndarray, t_ns: int) -> np.ndarray:
        """The 2x3 map from a pixel of the last image to the same part of the scene in this one.

        A camera that is at rest, or only drifts, is checked in `settle`, so its step comes with the next image's.
        """
        moving, self._t_ns, owed, self._owed = self.is_moving, t_ns, self._owed, STILL
        if not moving:
            self._unmeasured = image
            return owed
        motion = self._measure(image)
        return motion if owed is STILL else motion @ np.vstack([owed, (0, 0, 1)])

    def _measure(self, image: np.ndarray) -> np.ndarray:
        small, before, motion = self._shrink(image), self._corners, STILL
        if len(before) >= MIN_CORNERS:
            stop = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, FLOW_STEPS, FLOW_SETTLED_PX)
            after, found, _ = cv2.calcOpticalFlowPyrLK(
                self._before,
                small,
                before,
                before.copy(),
                winSize=(FLOW_WINDOW_PX,) * 2,
                maxLevel=FLOW_LEVELS,
                criteria=stop,
            )
            before, after = before[found.ravel() == 1], after[found.ravel() == 1]
            step_px = np.median(np.abs(after - before).sum(axis=2)) if len(before) >= MIN_CORNERS else 0.0
            if step_px > MIN_MOTION_PX:
                fit, agree = cv2.estimateAffinePartial2D(
                    before, after, ransacReprojThreshold=AGREEING_PX, maxIters=RANSAC_TRIALS
                )
                if fit is not None and agree.sum() >= max(MIN_CORNERS, MIN_AGREEING_SHARE * len(before)):
                    motion = fit * (1, 1, self._scale)
                    if step_px * self._scale > self._drift_px:
                        self._t_moved_ns = self._t_ns
            self._corners = after
        self._before = small
        return motion

    def settle(self) -> None:
        if self._unmeasured is not None:
            self._owed, self._unmeasured = self._measure(self._unmeasured), None
        half_lost = len(self._corners) < self._found // 2
        if self._t_ns - self._t_renewed_ns > (RENEW_LOST_S if half_lost else RENEW_S) * 1e9:
            self._renew()


@numba.njit(cache=True, nogil=True)
def _sparse_green(image: np.ndarray, scale: int, width_px: int, height_px: int) -> np.ndarray:
    """From one row in every `scale`, since it is the reading of a large picture that takes the time."""
    small, gain = np.empty((height_px, width_px), np.uint8), 65536 // scale
    for y in range(height_px):
        row = image[min(y * scale + scale // 2, len(image) - 1)]
        for x in range(width_px):
            total = 0
            for step in range(x * scale, min((x + 1) * scale, len(row))):
                total += row[step, 1]
            small[y, x] = total * gain >> 16
    return small
