"""Follows a fixed camera's shaking, and notices a knock, after which its pose, and so every position, is wrong."""

import math

import cv2
import numba
import numpy as np

from ballsight.detect.scene_patches import (
    PATCH_PX,
    Found,
    choose_corners,
    choose_paint,
    cut_patches,
    find_patches,
    green_of,
)
from ballsight.detect.shake import ShakeFit, shift_px, turn_slopes
from ballsight.geometry.rig import Rig

MIN_CORNERS = 12  # for each eye; fewer could all be hidden by one player
MIN_TEXTURE = 6.0  # of a renewed patch, as a standard deviation in grey levels; noise alone gives less
GLIMPSES, GLIMPSE_S = 3, 0.04  # corners are chosen in the median of frames this far apart, which has no rain or snow
MIN_SEEN_SHARE = 0.25  # players and shadows never cover the rest of an eye's corners
MIN_PAINT_SHARE = 0.75  # without corners, more is needed: a turn leaves the level lines where they were
# Corners show a turn, and not whether the camera has slid too. So a shift that lasts, or a large one, is a knock.
MOVED_PX, JOLT_S, MAX_JOLT_PX = 1.5, 0.5, 10.0
STILL_PX, SHAKE_KEPT = 0.12, 0.95  # leaves in a breeze seem to shake the camera by less; its peak fades each frame
FRAMES_TO_BELIEVE = 2  # one torn frame is no knock
# A corner that has gone is sought through this many halvings, and found if it differs by fewer grey levels than this.
SEARCH_LEVELS, MAX_FLOW_ERROR = 4, 12.0
BLIND_S = 1.0  # glare or a passing player is over sooner
RETRY_S, RENEW_S = 3.0, 5.0  # choosing corners is slow, and shadows creep slowly
HOME = 0.0, 0.0


class KnockWatch:
    """Compares corners of the scene with how they first looked. A player hides a few; a turn shifts them all."""

    def __init__(self) -> None:
        self._places_px = np.zeros((0, 2))  # in the whole picture, while the camera is at home
        self._slopes, self._painted = np.zeros((0, 2, 6)), np.zeros(0, bool)
        self._frames_away = self._t_still_ns = self.t_renewed_ns = 0
        self._t_try_ns: int | None = None
        self._glimpses: list[np.ndarray] = []
        self._fit, self._peak_px = ShakeFit(), 0.0
        self.shake: np.ndarray | None = None  # of the last frame; None if it was too small to matter
        self.moved = self.has_failed = False  # the latter: the scene had too few corners at the last try

    @property
    def watching(self) -> bool:
        return len(self._places_px) > 0

    def suits(self, height_px: int, width_px: int) -> bool:
        return self.watching and self._green.shape == (height_px, width_px)

    def check(self, image: np.ndarray, t_ns: int, rig: Rig) -> bool:
        """Whether the camera is now away from where it started."""
        if not self.watching:
            return False
        found = self._find(image, HOME if self.moved else shift_px(rig, self._fit.shake))
        size_px = 0.0
        if not (found or self.moved) and (guess_px := self._search(image)) is not None:
            found, size_px = self._find(image, guess_px), math.hypot(*guess_px)
        if found:
            self._fit.update(found, self._painted, self._slopes)
            self._found, size_px = found, _typical_px(self._slopes, self._fit.shake)
            self._peak_px = max(size_px, SHAKE_KEPT * self._peak_px)
            self.shake = self._fit.shake if self._peak_px > STILL_PX else None
        if found and size_px < MOVED_PX * (0.9 if self.moved else 1):  # so that the status does not flicker
            self._frames_away, self._t_still_ns, self.moved = 0, t_ns, False
        elif not self.moved:
            self._frames_away += 1
            far = size_px > (MAX_JOLT_PX if found else MOVED_PX) and self._frames_away >= FRAMES_TO_BELIEVE
            self.moved = far or t_ns - self._t_still_ns > (JOLT_S if found else BLIND_S) * 1e9
        return self.moved

    def _find(self, image: np.ndarray, guess_px: tuple[float, float]) -> Found | None:
        """One eye may be covered; a knock moves both. Coming back asks for more corners."""
        found = find_patches(image, self._patches, self._places_px, guess_px)
        corners, paint = _seen_shares(found.shifts_px, self._kinds)
        enough = corners >= (2 if self.moved else 1) * MIN_SEEN_SHARE or paint >= MIN_PAINT_SHARE
        return found if enough else None

    def _search(self, image: np.ndarray) -> tuple[float, float] | None:
        """Tells a jolt or a knock from a moment of glare or darkness, by finding the corners somewhere else."""
        before = self._places_px.astype(np.float32)
        after, found, error = cv2.calcOpticalFlowPyrLK(
            self._green, green_of(image), before, before.copy(), maxLevel=SEARCH_LEVELS
        )
        good = (found.ravel() == 1) & (error.ravel() < MAX_FLOW_ERROR)
        return tuple(np.median((after - before)[good], axis=0).tolist()) if good.sum() >= MIN_CORNERS else None

    def settle(self, image: np.ndarray, t_ns: int, rig: Rig) -> None:
        if not self.watching:
            if self._t_try_ns is None or t_ns - self._t_try_ns > (GLIMPSE_S if self._glimpses else RETRY_S) * 1e9:
                self._t_try_ns = t_ns
                self._glimpses.append(green_of(image))
            if len(self._glimpses) == GLIMPSES:
                self._choose_corners(image, t_ns, rig)
        elif not self._frames_away and t_ns - self.t_renewed_ns > RENEW_S * 1e9:
            self._renew(green_of(image))
            self.t_renewed_ns = t_ns

    def _renew(self, green: np.ndarray) -> None:
        """Shadows creep and people leave. A new patch gets its place at home, so that a slow sag still shows."""
        moved_px = self._slopes @ self._fit.shake
        fresh = cut_patches(green, now_px := np.round(self._places_px + moved_px))
        renew = np.isnan(self._found.shifts_px[:, 0]) & (fresh.contrasts > MIN_TEXTURE * PATCH_PX)
        for old, new in zip((*self._patches, self._places_px), (*fresh, now_px - moved_px), strict=True):
            old[renew] = new[renew]
        self._green = green

    def _choose_corners(self, image: np.ndarray, t_ns: int, rig: Rig) -> None:
        (first, second, third), self._glimpses = self._glimpses, []
        green = cv2.max(cv2.min(first, second), cv2.min(cv2.max(first, second), third))
        halves = list(zip(np.hsplit(green, 2), ((0, 0), (rig.width_px, 0)), strict=True))
        paint_px = np.vstack([choose_paint(half, rig) + corner_px for half, corner_px in halves])
        places_px = np.vstack([paint_px, *(choose_corners(half) + corner_px for half, corner_px in halves)])
        # The patches are the first frame's: those that are still there in this one are neither noise nor snow.
        kept = find_patches(image, cut_patches(first, places_px), places_px, HOME).sizes_px < MOVED_PX
        places_px, self._painted = places_px[kept], np.flatnonzero(kept) < len(paint_px)
        self._kinds = (places_px[:, 0] >= rig.width_px) + 2 * self._painted  # each eye's corners, then each one's paint
        self.has_failed = bool(np.bincount(self._kinds % 2, minlength=2).min() < MIN_CORNERS)
        if not self.has_failed:
            self._places_px, self._patches, self._green = places_px, cut_patches(first, places_px), green
            self._slopes = turn_slopes(rig, places_px)
            self._found = Found(np.zeros_like(places_px), self._patches.covariances)
            self._t_still_ns = self.t_renewed_ns = t_ns


@numba.njit(cache=True, nogil=True)
def _seen_shares(shifts_px: np.ndarray, kinds: np.ndarray) -> tuple[float, float]:
    """Of the corners and of the paint, each in the eye that has found more."""
    seen, counts = np.zeros(4), np.zeros(4)
    for index, kind in enumerate(kinds):
        seen[kind], counts[kind] = seen[kind] + np.isfinite(shifts_px[index, 0]), counts[kind] + 1
    shares = seen / np.maximum(counts, MIN_CORNERS)
    return max(shares[0], shares[1]), max(shares[2], shares[3])


@numba.njit(cache=True, nogil=True)
def _typical_px(slopes: np.ndarray, shake: np.ndarray) -> float:
    squares_px2 = 0.0
    for index, axis in np.ndindex(len(slopes), 2):
        shift_px = 0.0
        for term in range(len(shake)):
            shift_px += slopes[index, axis, term] * shake[term]
        squares_px2 += shift_px**2
    return math.sqrt(squares_px2 / len(slopes))
