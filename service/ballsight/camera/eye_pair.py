"""The two eyes as two videos or two folders."""

from contextlib import closing

import numpy as np

from ballsight.camera.source import Source
from ballsight.common.errors import InputError
from ballsight.geometry.frame import Frame

SAME_RATE_SHARE = 0.002


class PairSource(Source):
    """Frames of one number are taken for one instant. The checks of the set-up notice an eye that is late."""

    def __init__(self, left: Source, right: Source) -> None:
        self._sources, self._eyes = (left, right), (left.frames(), right.frames())
        counts = {left.frame_count, right.frame_count} - {None}
        if (
            (left.width_px, left.height_px) != (right.width_px, right.height_px)
            or len(counts) > 1
            or abs(left.fps / right.fps - 1) > SAME_RATE_SHARE
        ):
            one, other = (
                f"{eye.frame_count or 'some'} frames of {eye.width_px}x{eye.height_px} at {eye.fps:.4g} fps"
                for eye in (left, right)
            )
            raise InputError(f"the left eye has {one}, and the right one {other}: cut and scale them alike")
        self.fps, self.frame_count = left.fps, left.frame_count
        self.knows_rate = left.knows_rate
        self._set_size(2 * left.width_px, left.height_px)

    def read(self) -> Frame | None:
        left, right = (next(eye, None) for eye in self._eyes)
        while left and right and left.index != right.index:  # one of them has a damaged frame
            left, right = (
                (next(self._eyes[0], None), right) if left.index < right.index else (left, next(self._eyes[1], None))
            )
        if not (left and right):
            return None
        return Frame(np.hstack([left.image, right.image]), left.index, left.t_capture_ns, None, self.calibration)

    def close(self) -> None:
        with closing(self._sources[0]):
            self._sources[1].close()
