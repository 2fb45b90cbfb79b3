"""The detection stage: YOLOBR searches, FTOC recovers, and centring sharpens what stereo needs."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ballsight.detect.centring import centre
from ballsight.detect.ftoc import find_by_outline
from ballsight.detect.full_search import FullSearch
from ballsight.detect.history import History
from ballsight.detect.window_search import WindowSearch
from ballsight.frame import Detection, Hint


class Detector:
    def __init__(self, model: Path, device: str, search: str, eyes: int) -> None:
        self._model, self._device, self._full, self._eyes = model, device, search == "full", eyes
        self._shape: tuple[int, ...] = ()

    def prepare(self, width_px: int, height_px: int) -> None:
        """Load the model for this size of picture, and run it."""
        blank = np.zeros((height_px, width_px, 3), np.uint8)
        self._shape = blank.shape
        self._search = (
            FullSearch(self._model, self._device, width_px, height_px)
            if self._full
            else WindowSearch(self._model, self._device)
        )
        self.restart(blank)
        if not self._full:
            self.detect(blank, [Hint(0, 8.0, 8.0, 4.0, 4.0, 0.0)])

    def restart(self, image: np.ndarray) -> None:
        """Forget the past: this image is the first."""
        if image.shape != self._shape:
            self.prepare(image.shape[1], image.shape[0])
        self._history = History(image, self._eyes)
        self._search.restart(self._history)

    def detect(self, image: np.ndarray, hints: Sequence[Hint]) -> list[Detection]:
        self._history.push(image)
        return self._sharpen(self._search.search(self._history, hints))

    def look_again(self, hints: Sequence[Hint]) -> list[Detection]:
        """Search a few more places in the same image."""
        return self._sharpen(self._search.look_again(self._history, hints))

    def recover(self, hint: Hint) -> Detection | None:
        found = find_by_outline(self._history, hint)
        return found and self._sharpen([found])[0]

    def settle(self, balls: Sequence[Detection]) -> None:
        """The work that can wait until the answer is out."""
        self._history.learn_background(balls)
        self._search.settle(self._history)

    def _sharpen(self, found: list[Detection]) -> list[Detection]:
        return [centre(self._history, one) for one in found] if self._eyes == 2 else found
