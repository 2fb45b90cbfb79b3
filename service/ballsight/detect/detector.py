"""The detection stage: a search finds balls, and FTOC recovers those that it missed. Each kind of camera adds to it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence

import numpy as np

from ballsight.detect.ftoc import find_by_outline
from ballsight.detect.history import History
from ballsight.detect.light import EvenLight
from ballsight.detect.repeats import RepeatCheck
from ballsight.detect.search import Search
from ballsight.geometry.frame import LEFT, Detection, Frame, Hint
from ballsight.geometry.rig import Rig

SPECK_PX = 8.0  # a speck in the background alone can pass for a ball up to this size, and would never be learnt away
MakeSearch = Callable[[int, int], Search]  # from the width and height of an eye


class Detector(ABC):
    """For each frame: `take`, `detect`, any number of `recover`, and once the answer is out, `explore` and `settle`."""

    def __init__(self, search: Search, width_px: int, height_px: int, eyes: int) -> None:
        self._search, self.history = search, History(np.zeros((height_px, width_px, 3), np.uint8), eyes)
        self._light = EvenLight(height_px, width_px)
        search.restart(self.history)
        search.search(self.history, [Hint(LEFT, 0.0, 0.0, 1.0, 1.0, 0.0)])  # so that no frame waits for its first run

    def restart(self, frame: Frame) -> None:
        """Forget the past: this frame is the first."""
        self.history = History(frame.image, self.history.eyes, self.history.pool)
        self._repeat_check = RepeatCheck(frame.image, frame.t_capture_ns)
        self._search.restart(self.history)

    @abstractmethod
    def take(self, frame: Frame, rig: Rig | None, *, frozen: bool) -> np.ndarray | None:
        """Make this the frame to search. Returns how the scene moved in it, or None if it repeats the last."""

    @abstractmethod
    def detect(self, hints: Sequence[Hint]) -> list[Detection]: ...

    def recover(self, hint: Hint) -> Detection | None:
        found = find_by_outline(self.history, hint)
        return next(iter(self._finish([found])), None) if found else None

    def explore(self, hints: Sequence[Hint], *, hurry: bool = False) -> list[Detection]:
        """What could wait until the answer was out: the balls at these hints, and unless in a `hurry`, new ones."""
        return []

    def settle(self, balls: Sequence[Detection]) -> None:
        """The housekeeping, which spares the tracked `balls`."""
        self._learn_background(balls)
        self._search.settle(self.history)

    def _learn_background(self, balls: Sequence[Detection]) -> None:
        self.history.learn_background(balls)

    def _visible(self, found: list[Detection]) -> list[Detection]:
        return [one for one in found if one.diameter_px > SPECK_PX or self.history.has_contrast(one)]

    @abstractmethod
    def _finish(self, found: list[Detection]) -> list[Detection]:
        """Weeds out and refines what a search or FTOC has found."""
