"""The second stage: a MobileNetV2 says whether each candidate looks like a tennis ball."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from ballsight.common.errors import InputError
from ballsight.detect.history import History
from ballsight.detect.runtime import open_any
from ballsight.detect.search import Search
from ballsight.geometry.frame import NOWHERE, BoxPx, Detection, Hint
from ballsight.methods.crops import cut

SIDE_PX = 64
MIN_CHANCE = 0.5


def crop(image: np.ndarray, u_px: float, v_px: float, diameter_px: float) -> np.ndarray:
    return cut(image, u_px, v_px, 2.5 * diameter_px + 4, SIDE_PX)


class Verified(Search):
    """Another search, less what the verifier rejects."""

    def __init__(self, first: Search, model: Path, device: str) -> None:
        self._first, self._session = first, open_any(model, device)
        if [port.name for port in self._session.get_outputs()] != ["chance"]:
            raise InputError(f"{model} is not a verifier: make one with ballsight train verifier")

    def _passing(self, history: History, found: list[Detection]) -> list[Detection]:
        if not found:
            return []
        history.fill()
        eyes = np.hsplit(history.frame, history.eyes)
        crops = [crop(eyes[one.eye], one.u_px, one.v_px, one.diameter_px) for one in found]
        (chances,) = self._session.run(None, {"images": cv2.dnn.blobFromImages(crops, 1 / 255, swapRB=True)})
        return [one for one, chance in zip(found, chances.ravel(), strict=True) if chance >= MIN_CHANCE]

    def search(self, history: History, hints: Sequence[Hint]) -> list[Detection]:
        return self._passing(history, self._first.search(history, hints))

    def search_near(self, history: History, hints: Sequence[Hint]) -> list[Detection]:
        return self._passing(history, self._first.search_near(history, hints))

    def explore(
        self, history: History, hints: Sequence[Hint], likely: BoxPx = NOWHERE, *, hurry: bool = False
    ) -> list[Detection]:
        return self._passing(history, self._first.explore(history, hints, likely, hurry=hurry))

    def look_again(self, history: History, hints: Sequence[Hint]) -> list[Detection]:
        return self._passing(history, self._first.look_again(history, hints))

    def restart(self, history: History) -> None:
        self._first.restart(history)

    def settle(self, history: History) -> None:
        self._first.settle(history)
