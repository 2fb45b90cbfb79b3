"""Small squares of a frame, as the network's input."""

from typing import NamedTuple

import cv2
import numpy as np

from ballsight.detect.history import History, Region

WINDOW_PX = 48  # three of the network's blocks
MAX_WINDOWS = 12  # for a frame; it bounds the time
MARGIN_PX = 8  # the network wants this much around a ball


class Window(NamedTuple):
    eye: int
    left_px: int
    top_px: int
    scale: int  # source pixels to a window pixel

    @classmethod
    def around(cls, history: History, eye: int, u_px: float, v_px: float, scale: int) -> Window:
        side_px = WINDOW_PX * scale
        # Even corners keep the picture's chroma grid, on which the network was trained.
        left_px = max(0, min(2 * round((u_px - side_px / 2) / 2), history.eye_width_px - side_px))
        top_px = max(0, min(2 * round((v_px - side_px / 2) / 2), history.frame.shape[0] - side_px))
        return cls(eye, left_px, top_px, scale)

    def box(self, history: History) -> Region:
        side_px, first_px = WINDOW_PX * self.scale, self.eye * history.eye_width_px
        right_px = min(self.left_px + side_px, history.eye_width_px)
        rows = slice(self.top_px, min(self.top_px + side_px, len(history.frame)))
        return rows, slice(first_px + self.left_px, first_px + right_px)

    def cut(self, pixels: np.ndarray, crop: np.ndarray) -> None:
        """The pixels of its box into `crop`, averaged down by the scale. Past the eye's edge its last pixel repeats."""
        side_px = WINDOW_PX * self.scale
        if pixels.shape[:2] != (side_px, side_px):
            pixels = cv2.copyMakeBorder(
                pixels, 0, side_px - pixels.shape[0], 0, side_px - pixels.shape[1], cv2.BORDER_REPLICATE
            )
        while len(pixels) > WINDOW_PX:  # OpenCV is quick only at halving
            pixels = cv2.resize(pixels, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
        crop[0] = pixels.reshape(WINDOW_PX, -1)


def covered(windows: list[Window], eye: int, u_px: float, v_px: float, scale: int) -> bool:
    """Whether one of them already shows this place, at about this scale."""
    for own_eye, left_px, top_px, own_scale in windows:
        low_px, high_px = MARGIN_PX * own_scale, (WINDOW_PX - MARGIN_PX) * own_scale
        inside = low_px <= u_px - left_px <= high_px and low_px <= v_px - top_px <= high_px
        if inside and eye == own_eye and scale <= own_scale <= 2 * scale:
            return True
    return False
