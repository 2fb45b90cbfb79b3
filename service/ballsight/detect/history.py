"""The images that motion is measured against.

Evening the light and undoing the camera's motion take a pass over whole images. A message needs only the few boxes
around its ball, so that work is put off, and done for each box as it is asked for.
"""

from collections.abc import Callable, Container, Sequence
from functools import partial

import cv2
import numba
import numpy as np

from ballsight.common.pool import FramePool
from ballsight.detect.background import follow
from ballsight.detect.correlation import best_correlation
from ballsight.geometry.frame import Detection

MIN_CONTRAST, MIN_CHANGE = 10, 12  # grey levels; noise and compression give less
BLUR_PX = 2.0  # around a detection, where its edge lies
# Scenery is aligned to within this, and then correlates this well with itself. The patch has a margin for context.
MISALIGNED_PX, ALIKE, CONTEXT_PX = 4, 0.85, 3.0
SLACK_PX = 0.8  # the network and the centring bear with so much, and a tremor would otherwise move every frame
SPARED_DIAMETERS, SPARED_PX = 0.75, 3.0  # around a ball, the background is not learnt this far out, for its streak

MOVED_IMAGES = 7  # the three earlier ones before and after a move, and a new history's background
EVERY_IMAGE = BACKGROUND, OLDER, PREVIOUS, FRAME = range(4)

Region = tuple[slice, slice]  # rows and columns of the whole picture
Fill = Callable[[Region], None]


class _Deferred:
    """Writes the boxes of one image as they are asked for."""

    def __init__(self, write: Fill) -> None:
        self._write, self._written = write, list[tuple[int, int, int, int]]()

    def fill(self, box: Region) -> None:
        top, bottom, left, right = box[0].start, box[0].stop, box[1].start, box[1].stop
        for own_top, own_bottom, own_left, own_right in self._written:
            if own_top <= top and bottom <= own_bottom and own_left <= left and right <= own_right:
                return
        self._write(box)
        self._written.append((top, bottom, left, right))


class History:
    """The newest frame, the two before it, and the slow background."""

    def __init__(self, image: np.ndarray, eyes: int, pool: FramePool | None = None) -> None:
        """`pool` is an earlier history's. Memory that has been touched before is quick to fill."""
        self.eyes, self.eye_width_px = eyes, image.shape[1] // eyes
        self.frame = self.previous = self.older = image
        # By each image's place in `images`. The frame comes first, since the others take from it what is new in view.
        self._deferred: dict[int, _Deferred] = {}
        self._last = image, 0j  # the previous frame as it was taken, and how far the scene has moved since
        self.shifted, self._owed_px = False, 0j
        self.pool = pool or FramePool(len(image), image.shape[1], MOVED_IMAGES)
        self.background = self.pool.take()
        self.background[:] = image

    @property
    def images(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """In the model's order."""
        return self.background, self.older, self.previous, self.frame

    def push(self, image: np.ndarray, moved_px: Sequence[float] = (0.0, 0.0), fill: Fill | None = None) -> None:
        """Take a new frame, which `fill` has yet to write. The earlier images move with the scene, right and down."""
        self.finish()
        # By whole pixels, since resampling is slow and blurs; what is left over is carried to the next frame.
        self._owed_px += complex(*moved_px)
        self.shifted = max(abs(self._owed_px.real), abs(self._owed_px.imag)) > SLACK_PX
        step_px = complex(round(self._owed_px.real), round(self._owed_px.imag)) * self.shifted
        self._owed_px -= step_px
        (older, since_px), self._last = self._last, (self.frame, step_px)
        self._deferred = {FRAME: _Deferred(fill)} if fill else {}
        self.background = self._moved(BACKGROUND, self.background, image, step_px)
        self.older = self._moved(OLDER, older, image, since_px + step_px)
        self.previous, self.frame = self._moved(PREVIOUS, self.frame, image, step_px), image

    def _moved(self, which: int, old: np.ndarray, new: np.ndarray, shift_px: complex) -> np.ndarray:
        if not shift_px:
            return old
        moved = self.pool.take()
        self._deferred[which] = _Deferred(partial(_shift, old, new, moved, int(shift_px.real), int(shift_px.imag)))
        return moved

    def replace_past(self, images: Sequence[np.ndarray], fills: Sequence[Fill]) -> None:
        """With the same three images, which `fills` move to where the scene is in the newest frame."""
        (self.background, self.older, self.previous), self.shifted = images, True
        self._deferred |= zip((BACKGROUND, OLDER, PREVIOUS), map(_Deferred, fills), strict=True)

    def fill(self, box: Region | None = None, images: Container[int] = EVERY_IMAGE) -> None:
        """Makes this box of these images ready to be read; or without one, the whole of them."""
        for which, deferred in self._deferred.items():
            if which in images:
                for part in [box] if box else map(self.eye_box, range(self.eyes)):
                    deferred.fill(part)

    def finish(self) -> None:
        """Makes ready the two images that the next frame builds on."""
        self.fill(images=(BACKGROUND, FRAME))

    def abandon_background(self) -> None:
        """So that it is never finished. The next frame must come with a `replace_past`."""
        self._deferred.pop(BACKGROUND, None)

    def eye_box(self, eye: int) -> Region:
        return slice(0, len(self.frame)), slice(eye * self.eye_width_px, (eye + 1) * self.eye_width_px)

    def box(self, eye: int, u_px: float, v_px: float, reach_px: float, *, even: bool = False) -> Region:
        """Around a pixel, cut to its eye, and ready to be read. An `even` one starts on the grid of video's colour."""
        first, height_px = eye * self.eye_width_px, self.frame.shape[0]
        left, right = (min(max(round(u_px + side), 0), self.eye_width_px) for side in (-reach_px, reach_px + 1))
        top, bottom = (min(max(round(v_px + side), 0), height_px) for side in (-reach_px, reach_px + 1))
        self.fill(box := (slice(top // 2 * 2, bottom), slice((first + left) // 2 * 2, first + right)))
        return box if even else (slice(top, bottom), slice(first + left, first + right))

    def _around(self, one: Detection) -> Region:
        return self.box(one.eye, one.u_px, one.v_px, one.diameter_px / 2 + BLUR_PX)

    def has_contrast(self, one: Detection) -> bool:
        """Whether the newest frame shows anything at a detection."""
        rows, columns = self._around(one)
        return _contrast(self.frame, rows.start, rows.stop, columns.start, columns.stop) >= MIN_CONTRAST

    def has_changed(self, one: Detection) -> bool:
        box, earlier = self._around(one), (self.older, self.previous)
        return any(cv2.norm(self.frame[box], old[box], cv2.NORM_INF) >= MIN_CHANGE for old in earlier)

    def was_there(self, one: Detection) -> bool:
        """Whether the background shows the same thing close by, as it does scenery that is aligned imperfectly."""
        reach_px = one.diameter_px / 2 + CONTEXT_PX
        now = self.frame[self.box(one.eye, one.u_px, one.v_px, reach_px)]
        before = self.background[self.box(one.eye, one.u_px, one.v_px, reach_px + MISALIGNED_PX)]
        return bool(now.size and best_correlation(np.ascontiguousarray(now), np.ascontiguousarray(before)) > ALIKE)

    def learn_background(self, balls: Sequence[Detection]) -> None:
        """Spares the tracked balls: a far one lingers, and would fade into the background."""
        self.finish()
        boxes = [
            self.box(ball.eye, ball.u_px, ball.v_px, SPARED_DIAMETERS * ball.diameter_px + SPARED_PX) for ball in balls
        ]
        kept = [self.background[box].copy() for box in boxes]
        follow(self.background, self.frame)
        for box, pixels in zip(boxes, kept, strict=True):
            self.background[box] = pixels


@numba.njit(cache=True, nogil=True)
def _contrast(image: np.ndarray, top: int, bottom: int, left: int, right: int) -> int:
    """The widest range of any channel."""
    widest = 0
    for channel in range(3):
        low, high = 255, 0
        for y in range(top, bottom):
            for x in range(left, right):
                low, high = min(low, image[y, x, channel]), max(high, image[y, x, channel])
        widest = max(widest, high - low)
    return widest


def _shift(old: np.ndarray, new: np.ndarray, moved: np.ndarray, right_px: int, down_px: int, box: Region) -> None:
    """What has just come into view is taken from `new`."""
    rows, columns = box
    top, bottom = (min(max(edge, rows.start), rows.stop) for edge in (down_px, len(new) + down_px))
    left, right = (min(max(edge, columns.start), columns.stop) for edge in (right_px, new.shape[1] + right_px))
    moved[top:bottom, left:right] = old[top - down_px : bottom - down_px, left - right_px : right - right_px]
    above, below = np.s_[rows.start : top, columns], np.s_[bottom : rows.stop, columns]
    for strip in (above, below, np.s_[rows, columns.start : left], np.s_[rows, right : columns.stop]):
        moved[strip] = new[strip]
