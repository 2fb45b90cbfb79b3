"""Runs the model on whole frames, keeping the earlier ones on the device."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ballsight.detect.history import History
from ballsight.detect.model import BLOCK_PX, INPUTS, OUTPUT
from ballsight.detect.peaks import detection, merge, read_peaks
from ballsight.detect.runtime import onnxruntime, open_session
from ballsight.frame import Detection, Hint

SLOTS = 3


class FullSearch:
    """A frame is uploaded once, into a ring. A CUDA graph fixes its addresses, so each turn has its own."""

    def __init__(self, model: Path, device: str, width_px: int, height_px: int) -> None:
        self._session, self._min_logit = open_session(model, device, threads=0 if device == "cpu" else 1, graph=True)
        rows, columns = -(-height_px // BLOCK_PX), -(-width_px // BLOCK_PX)
        self._padded = np.zeros((rows * BLOCK_PX, columns * BLOCK_PX, 3), np.uint8)
        shape = (1, 1, rows * BLOCK_PX, columns * BLOCK_PX * 3)
        allocate = onnxruntime.OrtValue.ortvalue_from_shape_and_type
        self._background, *self._ring = (allocate(shape, np.uint8, device, 0) for _ in INPUTS)
        self._peaks = allocate((1, 4, rows, columns), np.float32, device, 0)
        self._turns = []
        for newest in range(SLOTS):
            binding, options = self._session.io_binding(), onnxruntime.RunOptions()
            frames = [self._ring[(newest - age) % SLOTS] for age in (2, 1, 0)]
            for name, value in zip(INPUTS, (self._background, *frames), strict=True):
                binding.bind_ortvalue_input(name, value)
            binding.bind_ortvalue_output(OUTPUT, self._peaks)
            options.add_run_config_entry("gpu_graph_id", str(newest))
            self._turns.append((binding, options))
        self._newest = 0
        self.restart(History(self._padded, 1))
        for turn in self._turns * (3 if device == "cuda" else 1):  # the first runs of each capture its graph
            self._session.run_with_iobinding(*turn)

    def _upload(self, target: "onnxruntime.OrtValue", image: np.ndarray) -> None:
        if image.shape != self._padded.shape:
            self._padded[: image.shape[0], : image.shape[1]] = image
            image = self._padded
        target.update_inplace(image.reshape(1, 1, image.shape[0], -1))

    def restart(self, history: History) -> None:
        for target in (self._background, *self._ring):
            self._upload(target, history.frame)

    def search(self, history: History, hints: Sequence[Hint]) -> list[Detection]:
        self._newest = (self._newest + 1) % SLOTS
        self._upload(self._ring[self._newest], history.frame)
        if history.shifted:
            self._upload(self._background, history.background)
            for age, image in ((1, history.previous), (2, history.older)):
                self._upload(self._ring[self._newest - age], image)
        self._session.run_with_iobinding(*self._turns[self._newest])
        found = []
        for _, u_px, v_px, diameter_px, confidence in read_peaks(self._peaks.numpy(), self._min_logit):
            if -0.5 <= u_px < history.frame.shape[1] - 0.5 and -0.5 <= v_px < history.frame.shape[0] - 0.5:
                eye = int((u_px + 0.5) // history.eye_width_px)
                found.append(detection(eye, u_px - eye * history.eye_width_px, v_px, diameter_px, confidence))
        return merge(found)

    def look_again(self, history: History, hints: Sequence[Hint]) -> list[Detection]:
        """Nothing: every place has been searched."""
        return []

    def settle(self, history: History) -> None:
        self._upload(self._background, history.background)
