"""The images that motion is measured against."""

from collections.abc import Sequence

import numpy as np

from ballsight.detect.background import follow
from ballsight.frame import Detection


class History:
    """The newest frame, the two before it, and the slow background."""

    def __init__(self, image: np.ndarray, eyes: int) -> None:
        self.eyes, self.eye_width_px = eyes, image.shape[1] // eyes
        self.frame = self.previous = self.older = image
        self.background = image.copy()

    @property
    def images(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """In the model's order."""
        return self.background, self.older, self.previous, self.frame

    def push(self, image: np.ndarray) -> None:
        self.older, self.previous, self.frame = self.previous, self.frame, image

    def box(self, eye: int, u_px: float, v_px: float, reach_px: float) -> tuple[slice, slice]:
        """Rows and columns of the whole picture around a pixel, cut to its eye."""
        first, height_px = eye * self.eye_width_px, self.frame.shape[0]
        left, right = (min(max(round(u_px + side), 0), self.eye_width_px) for side in (-reach_px, reach_px + 1))
        top, bottom = (min(max(round(v_px + side), 0), height_px) for side in (-reach_px, reach_px + 1))
        return slice(top, bottom), slice(first + left, first + right)

    def learn_background(self, balls: Sequence[Detection]) -> None:
        """Spares the tracked balls: a far one lingers, and would fade into the background."""
        boxes = [self.box(ball.eye, ball.u_px, ball.v_px, 0.75 * ball.diameter_px + 3) for ball in balls]
        kept = [self.background[box].copy() for box in boxes]
        follow(self.background, self.frame)
        for box, pixels in zip(boxes, kept, strict=True):
            self.background[box] = pixels
