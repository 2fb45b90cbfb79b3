"""The network, for a batch of windows."""

from pathlib import Path

import numpy as np

from ballsight.common.errors import InputError
from ballsight.detect.cuda_driver import pin
from ballsight.detect.model_file import BLOCK_PX, INPUTS, OUTPUT
from ballsight.detect.runtime import onnxruntime, open_session
from ballsight.detect.windows import MAX_WINDOWS, WINDOW_PX

SHAPE = (len(INPUTS), MAX_WINDOWS, 1, WINDOW_PX, WINDOW_PX * 3)
CAPTURE_RUNS = 4  # the first runs on a GPU build the engine and capture the graph


class WindowNetwork:
    """On a CPU, where each window costs time. Write the windows into `batch`, then `run` it."""

    def __init__(self, model: Path) -> None:
        (self._session, self.min_logit), self.batch = open_session(model, "cpu"), np.zeros(SHAPE, np.uint8)
        self._feeds = [dict(zip(INPUTS, self.batch[:, :count], strict=True)) for count in range(MAX_WINDOWS + 1)]
        for count in range(MAX_WINDOWS, 0, -1):  # each shape is planned on its first run
            self.run(count)

    def run(self, count: int) -> np.ndarray:
        """The peaks of the first `count` windows."""
        peaks: np.ndarray = self._session.run([OUTPUT], self._feeds[count])[0]
        return peaks


class CapturedNetwork(WindowNetwork):
    """On a GPU, where each launch costs time: the whole batch, as one upload, one captured graph and one download."""

    def __init__(self, model: Path, device: str) -> None:
        place, self.batch = "cpu" if device == "cpu" else "cuda", np.zeros(SHAPE, np.uint8)
        self._session, self.min_logit = open_session(
            model, device, shape=(MAX_WINDOWS, WINDOW_PX, WINDOW_PX), graph=True
        )
        if place == "cuda":
            pin(self.batch)
        try:
            self._bind(place)
            for _ in range(CAPTURE_RUNS):
                self.run(1)
        except Exception as error:  # the runtime's errors share no narrower base
            raise InputError(
                f"the model does not run as a graph on {device} ({error!s:.200}): use --device cpu"
            ) from error

    def _bind(self, place: str) -> None:
        allocate, blocks = onnxruntime.OrtValue.ortvalue_from_shape_and_type, WINDOW_PX // BLOCK_PX
        self._windows = allocate(SHAPE, np.uint8, place, 0)
        self._peaks = allocate((MAX_WINDOWS, 4, blocks, blocks), np.float32, place, 0)
        self._binding = self._session.io_binding()
        for index, name in enumerate(INPUTS):
            address = self._windows.data_ptr() + index * self.batch[0].nbytes
            self._binding.bind_input(name, place, 0, np.uint8, SHAPE[1:], address)
        self._binding.bind_ortvalue_output(OUTPUT, self._peaks)

    def run(self, count: int) -> np.ndarray:
        self._windows.update_inplace(self.batch)
        self._session.run_with_iobinding(self._binding)
        peaks: np.ndarray = self._peaks.numpy()[:count]
        return peaks
