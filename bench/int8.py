"""Quantises the shipped model, and times both on a frame's windows: python bench/int8.py VIDEO OUT.onnx

VIDEO supplies the calibration windows. Score the result with `ballsight evaluate --model OUT.onnx`.
"""

import sys
import timeit
from pathlib import Path

import numpy as np
import onnx
from onnxruntime import quantization

from ballsight.app.assembly import assemble
from ballsight.app.opening import open_source
from ballsight.config.settings import Settings
from ballsight.detect.model_file import INPUTS, shipped_model
from ballsight.detect.runtime import open_session


class Windows(quantization.CalibrationDataReader):
    def __init__(self, video: str) -> None:
        source, settings = open_source(video, Settings())
        pipeline, self.feeds = assemble(source, settings, "cpu", None, real_time=False), []
        for frame in iter(source.read, None):
            pipeline.step(frame, source.state)
            self.feeds.append(
                dict(zip(INPUTS, pipeline.perception.detector._search._network.batch.copy(), strict=True))
            )
        self._unread = iter(self.feeds)

    def get_next(self) -> dict[str, np.ndarray] | None:
        return next(self._unread, None)


if __name__ == "__main__":
    windows, out = Windows(sys.argv[1]), Path(sys.argv[2])
    convolutions = [node.name for node in onnx.load(shipped_model()).graph.node if node.op_type == "Conv"]
    quantization.quantize_static(
        shipped_model(),
        out,
        windows,
        op_types_to_quantize=["Conv", "Relu", "Add"],
        nodes_to_exclude=[convolutions[0], *convolutions[-2:]],  # pixels in and coordinates out need their precision
        per_channel=True,
        reduce_range=True,
        activation_type=quantization.QuantType.QUInt8,
    )
    for model in (shipped_model(), out):
        session, _ = open_session(model, "cpu")
        for count in (2, 12):
            feed = {name: crops[:count] for name, crops in windows.feeds[-1].items()}
            times_s = timeit.repeat(lambda: session.run(None, feed), number=1, repeat=300)  # noqa: B023
            print(f"{model.name}: {count} windows in {1e3 * np.median(times_s):.2f} ms")
