"""Runs the model on whole frames, keeping the earlier ones on the device."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ballsight.common.errors import InputError
from ballsight.detect.device_history import DeviceHistory
from ballsight.detect.history import History
from ballsight.detect.model_file import INPUTS, OUTPUT
from ballsight.detect.peaks import detection, in_eyes, read_peaks
from ballsight.detect.runtime import onnxruntime, open_session
from ballsight.detect.search import Search
from ballsight.geometry.frame import Detection, Hint

CAPTURE_RUNS = 4  # the first runs on a GPU build the engine and capture the graph


class FullSearch(Search):
    def __init__(self, model: Path, device: str, recolouring: np.ndarray | None, width_px: int, height_px: int) -> None:
        self.on_device = kept = DeviceHistory(device, recolouring, width_px, height_px)
        self._session, self._min_logit = open_session(
            model, device, threads=int(device != "cpu"), size_px=(kept.padded.shape[1], len(kept.padded)), graph=True
        )
        shape = (1, 4, kept.rows, kept.columns)
        self._peaks = onnxruntime.OrtValue.ortvalue_from_shape_and_type(shape, np.float32, kept.place, 0)
        self._binding = self._session.io_binding()
        for name, value in kept.images.items():
            kept.upload(name, kept.padded)
            self._binding.bind_ortvalue_input(name, value)
        self._binding.bind_ortvalue_output(OUTPUT, self._peaks)
        try:
            for _ in range(1 if device == "cpu" else CAPTURE_RUNS):
                self._session.run_with_iobinding(self._binding)
            kept.advance([])
        except Exception as error:  # the runtime's errors share no narrower base
            raise InputError(f"whole frames do not run on {device} ({error!s:.200}): use --search windows") from error

    def restart(self, history: History) -> None:
        for name in INPUTS:
            self.on_device.upload(name, history.frame)

    def search(self, history: History, hints: Sequence[Hint]) -> list[Detection]:
        self.on_device.upload("frame", history.frame, history.frame_on_device)
        if history.shifted:  # the camera's motion is undone on the host
            for name, image in zip(INPUTS[:-1], history.images, strict=False):
                self.on_device.upload(name, image)
        self._session.run_with_iobinding(self._binding)
        peaks = read_peaks(self._peaks.numpy(), self._min_logit)
        return in_eyes(history, [detection(*peak) for peak in peaks])

    def settle(self, history: History) -> None:
        self.on_device.advance(history.spared)
