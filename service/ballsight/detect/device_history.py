"""The model's four images, kept on its device at fixed addresses, as a captured graph needs."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx.parser

from ballsight.detect.background import MAX_STEP, STEP_SHIFT
from ballsight.detect.cuda_driver import pin
from ballsight.detect.model_file import BLOCK_PX, INPUTS
from ballsight.detect.recolouring import recoloured
from ballsight.detect.runtime import onnxruntime, open_any

MAX_BOXES = 24  # each eye of every track
_HEADER = '<ir_version: 8, opset_import: ["" : 17]>'
COPY = _HEADER + "copy (uint8[1, 1, H, W] source) => (uint8[1, 1, H, W] target) { target = Identity(source) }"
# The device's twin of `background.follow`. `rows` times `columns` is 0 outside the spared boxes.
FOLLOW = f"""{_HEADER}
follow (uint8[1, 1, H, W] background, uint8[1, 1, H, W] frame, float[H, 1] row, float[1, W] column,
        float[1, N] top, float[1, N] bottom, float[N, 1] left, float[N, 1] right) => (uint8[1, 1, H, W] later)
<float zero = {{0}}, float one = {{1}}, float eighth = {{{2**-STEP_SHIFT}}}, float most = {{{MAX_STEP}}}> {{
    old = Cast<to = 1>(background)  new = Cast<to = 1>(frame)
    gap = Sub(new, old)  size = Abs(gap)  sign = Sign(gap)
    part = Mul(size, eighth)  whole = Floor(part)  wanted = Add(whole, one)  step = Min(wanted, most)
    below = GreaterOrEqual(row, top)  above = Less(row, bottom)  in_rows = And(below, above)
    after = GreaterOrEqual(column, left)  before = Less(column, right)  in_columns = And(after, before)
    rows = Cast<to = 1>(in_rows)  columns = Cast<to = 1>(in_columns)
    covers = MatMul(rows, columns)  spared = Greater(covers, zero)
    signed = Mul(sign, step)  moved = Add(old, signed)  kept = Where(spared, old, moved)
    later = Cast<to = 2>(kept)
}}"""


class DeviceHistory:
    def __init__(self, device: str, recolouring: np.ndarray | None, width_px: int, height_px: int) -> None:
        self._recolouring = recolouring
        self.place = place = "cpu" if device == "cpu" else "cuda"
        self.rows, self.columns = -(-height_px // BLOCK_PX), -(-width_px // BLOCK_PX)
        self.padded = np.zeros((self.rows * BLOCK_PX, self.columns * BLOCK_PX, 3), np.uint8)
        if place == "cuda":
            pin(self.padded)
        self._shape = shape = (1, 1, self.rows * BLOCK_PX, self.columns * BLOCK_PX * 3)
        allocate = onnxruntime.OrtValue.ortvalue_from_shape_and_type
        self.images = {name: allocate(shape, np.uint8, place, 0) for name in INPUTS}
        self._copier, self._follower = (
            open_any(onnx.parser.parse_model(text).SerializeToString(), place) for text in (COPY, FOLLOW)
        )
        self._indices = {
            name: onnxruntime.OrtValue.ortvalue_from_numpy(np.arange(count, dtype=np.float32).reshape(to), place, 0)
            for name, count, to in (("row", shape[2], (-1, 1)), ("column", shape[3], (1, -1)))
        }

    def upload(self, name: str, image: np.ndarray, on_device: Any = None) -> None:
        """`on_device` is the same image as a contiguous CuPy array, which saves the upload."""
        image = recoloured(image, self._recolouring)
        if image.shape != self.padded.shape:
            self.padded[: image.shape[0], : image.shape[1]] = image
            image = self.padded
        elif on_device is not None and self.place == "cuda" and self._recolouring is None:
            self._copy(on_device.data.ptr, name)
            return
        self.images[name].update_inplace(image.reshape(self._shape))

    def _copy(self, address: int, name: str) -> None:
        binding = self._copier.io_binding()
        binding.bind_input("source", self.place, 0, np.uint8, self._shape, address)
        binding.bind_ortvalue_output("target", self.images[name])
        self._copier.run_with_iobinding(binding)

    def advance(self, spared: Sequence[tuple[slice, slice]]) -> None:
        """Learn the background, and make room for the next frame. Only the boxes' corners leave the host."""
        sides = np.zeros((4, MAX_BOXES), np.float32)
        for index, (rows, columns) in enumerate(spared[:MAX_BOXES]):
            sides[:, index] = rows.start, rows.stop, 3 * columns.start, 3 * columns.stop
        binding = self._follower.io_binding()
        for name, value in (self._indices | {name: self.images[name] for name in ("background", "frame")}).items():
            binding.bind_ortvalue_input(name, value)
        for name, side in zip(("top", "bottom", "left", "right"), sides, strict=True):
            binding.bind_cpu_input(name, side.reshape((1, -1) if name in ("top", "bottom") else (-1, 1)))
        binding.bind_ortvalue_output("later", self.images["older"])  # which is about to be replaced
        self._follower.run_with_iobinding(binding)
        for source, target in (("older", "background"), ("previous", "older"), ("frame", "previous")):
            self._copy(self.images[source].data_ptr(), target)
