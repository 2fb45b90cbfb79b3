"""The detection stage: YOLOBR searches, FTOC recovers, and centring sharpens what stereo needs."""

import math
from collections.abc import Callable, Sequence
from typing import TypeVar

import cv2
import numpy as np

from ballsight.detect.alignment import Alignment
from ballsight.detect.centring import centre
from ballsight.detect.ego_motion import STILL, EgoMotion
from ballsight.detect.ftoc import find_by_outline
from ballsight.detect.history import History
from ballsight.detect.motion import largest_change, unrest
from ballsight.detect.search import Search
from ballsight.frame import LEFT, Detection, Frame, Hint
from ballsight.rig import Rig

MAX_SHORT_SIDE_PX = 1300  # one camera's larger frames are searched reduced: their ball is large in proportion
REPEAT_LEVELS = 20  # a repeated picture differs by less, even after compression
MAX_REPEATS = 3
SPECK_PX = 8.0
Spot = TypeVar("Spot", Detection, Hint)


class Detector:
    def __init__(self, make_search: Callable[[int, int], Search], name: str, eyes: int) -> None:
        """`make_search` takes the width and height of what it is to search."""
        self._make_search, self.search_name, self._eyes = make_search, name, eyes
        self._shape: tuple[int, ...] = ()
        self._alignment: Alignment | None = None

    def ride(self, rig: Rig) -> None:
        """From now on, undo the motion of this rig."""
        self._alignment = Alignment(rig)

    def prepare(self, width_px: int, height_px: int) -> None:
        """Load the model for this size of picture, and run it."""
        blank = np.zeros((height_px, width_px, 3), np.uint8)
        self._shape = blank.shape
        self._scale = math.ceil(min(width_px, height_px) / MAX_SHORT_SIDE_PX) if self._eyes == 1 else 1
        self._search = self._make_search(width_px // self._scale, height_px // self._scale)
        self.history = History(self._reduce(blank), self._eyes)
        self.restart(blank)
        self.detect([Hint(LEFT, 8.0, 8.0, 4.0, 4.0, 0.0)])

    def _reduce(self, image: np.ndarray) -> np.ndarray:
        if self._scale == 1:
            return image
        rows, columns = (side // self._scale for side in image.shape[:2])
        return cv2.resize(
            image[: rows * self._scale, : columns * self._scale], (columns, rows), interpolation=cv2.INTER_AREA
        )

    def restart(self, image: np.ndarray) -> None:
        """Forget the past: this image is the first."""
        if image.shape != self._shape:
            self.prepare(image.shape[1], image.shape[0])
        image = self._reduce(image)
        self.history = History(image, self._eyes, self.history.background)
        self._ego = EgoMotion(image) if self._eyes == 1 else None
        self._change = self._repeats = 0
        self._search.restart(self.history)
        if self._alignment:
            self._alignment.restart()

    def take(self, frame: Frame) -> np.ndarray | None:
        """Make this the frame to search. Returns how the scene moved in it, or None if it repeats the last."""
        image, motion = self._reduce(frame.image), STILL
        if self._ego:
            change = largest_change(image, self.history.frame, 3 * REPEAT_LEVELS)
            if change < min(REPEAT_LEVELS, self._change / 3) and self._repeats < MAX_REPEATS:
                self._repeats += 1
                return None
            self._change, self._repeats, motion = change, 0, self._ego.follow(image)
        self.history.push(image, motion)
        self.history.frame_on_device = frame.image_on_device
        if self._alignment:
            self._alignment.apply(self.history)
        return motion if motion is STILL else motion * (1, 1, self._scale)

    def detect(self, hints: Sequence[Hint]) -> list[Detection]:
        return self._finish(self._search.search(self.history, [_scaled(hint, 1 / self._scale) for hint in hints]))

    def explore(self) -> list[Detection]:
        """New balls whose search could wait until the answer was out."""
        return self._finish(self._search.explore(self.history), new=True)

    def look_again(self, hints: Sequence[Hint]) -> list[Detection]:
        """Search a few more places in the same stereo image."""
        return self._finish(self._search.look_again(self.history, hints))

    def recover(self, hint: Hint) -> Detection | None:
        found = find_by_outline(self.history, _scaled(hint, 1 / self._scale))
        return next(iter(self._finish([found])), None) if found else None

    def settle(self, balls: Sequence[Detection]) -> None:
        """The work that can wait until the answer is out."""
        if not (self._alignment and self.history.shifted):
            self.history.learn_background([_scaled(ball, 1 / self._scale) for ball in balls])
        self._search.settle(self.history)
        if self._ego:
            self._ego.settle()

    def _finish(self, found: list[Detection], *, new: bool = False) -> list[Detection]:
        # A speck in the background alone can look like a ball, and once tracked it would never be learnt away.
        # Only one camera asks for change too: stereo has a second eye, and its far ball hardly moves.
        alone = self._eyes == 1
        found = [one for one in found if one.diameter_px > SPECK_PX or self.history.shows(one, moving=alone)]
        if self._alignment and self.history.shifted:
            found = [one._replace(scenery=self.history.was_there(one)) for one in found]
            found = [one for one in found if not (new and one.scenery)]
        if not alone:
            return [centre(self.history, one, riding=bool(self._alignment)) for one in found]
        images = self.history.background, self.history.older, self.history.frame
        return [
            _scaled(one._replace(unrest=unrest(*images, one.u_px, one.v_px, one.diameter_px)), self._scale)
            for one in found
        ]


def _scaled(spot: Spot, scale: float) -> Spot:
    if scale == 1:
        return spot
    lengths = {name: getattr(spot, name) * scale for name in spot._fields if name.endswith("_px")}
    return spot._replace(**lengths | {name: lengths[name] + (scale - 1) / 2 for name in ("u_px", "v_px")})
