"""Runs the network on a whole picture, once the answer is out, to say where the next frame's windows should look."""

from pathlib import Path

import numpy as np

from ballsight.detect.history import History
from ballsight.detect.model_file import BLOCK_PX, INPUTS
from ballsight.detect.peaks import read_peaks
from ballsight.detect.recolouring import recoloured
from ballsight.detect.runtime import open_session
from ballsight.geometry.frame import LEFT, Hint

PIXELS_A_FRAME = 330_000  # on average, so every third frame at 720p; a small GPU's memory holds that beside the windows
MAX_PROPOSALS, MIN_CONFIDENCE = 3, 0.3


class WholePicture:
    """Of the left eye only, since the right one is asked where the left has found something."""

    def __init__(self, model: Path, device: str, recolouring: np.ndarray | None, width_px: int, height_px: int) -> None:
        rows, columns = (-(-side // BLOCK_PX) * BLOCK_PX for side in (height_px, width_px))
        self._images, self._recolouring = np.zeros((len(INPUTS), rows, columns, 3), np.uint8), recolouring
        self._feed = dict(zip(INPUTS, self._images.reshape(len(INPUTS), 1, 1, rows, -1), strict=True))
        self._session, self._min_logit = open_session(
            model, device, threads=int(device != "cpu"), shape=(1, rows, columns)
        )
        self._session.run(None, self._feed)
        self._every, self._count = -(-rows * columns // PIXELS_A_FRAME), 0

    def propose(self, history: History) -> list[Hint]:
        self._count += 1
        if self._count % self._every:
            return []
        history.fill(history.eye_box(LEFT))
        height_px, width_px = len(history.frame), history.eye_width_px
        for padded, image in zip(self._images, history.images, strict=True):
            padded[:height_px, :width_px] = recoloured(image[:, :width_px], self._recolouring)
        peaks = sorted(read_peaks(self._session.run(None, self._feed)[0], self._min_logit), key=lambda peak: -peak[-1])
        return [
            Hint(LEFT, u_px, v_px, diameter_px, 0.0, 0.0)
            for _, u_px, v_px, diameter_px, confidence in peaks[:MAX_PROPOSALS]
            if confidence > MIN_CONFIDENCE
        ]
