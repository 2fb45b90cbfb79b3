"""ballsight's whole pipeline beside its peers' inference alone, on the same frames and runtime, in one run.

    python bench/peers.py FOLDER [the arguments of ballsight bench]

Needs `pip install ultralytics onnxslim` (AGPL, so never a dependency) unless FOLDER already holds the exports, whose
weights are random, which does not change the time. Each peer gets a static shape, I/O binding, every core, and on a
GPU fp16 and a captured graph. Its resizing, upload, decoding and tracking are not counted.
"""

import argparse
import itertools
import time
from pathlib import Path

import cv2
import numpy as np
import onnx

from ballsight.app.opening import open_source
from ballsight.cli.arguments import make_parser
from ballsight.config.settings_file import load_settings
from ballsight.detect.model_file import shipped_model
from ballsight.detect.runtime import onnxruntime, open_any
from ballsight.tools.latency.measure import measure, quantiles_ms
from ballsight.tools.latency.results import TOTAL

SHAPES = {640: (384, 640), 1280: (736, 1280)}  # 720p letterboxed to the stride, as Ultralytics does
WARM_UPS, RUNS = 4, 40


def yolo(folder: Path, name: str, width_px: int, half: bool) -> Path:
    path = folder / f"{name}-{width_px}{'-fp16' * half}.onnx"
    if not path.exists():
        from ultralytics import YOLO
        from ultralytics.nn.tasks import DetectionModel

        peer = YOLO(f"{name}.yaml")
        peer.model = DetectionModel(f"{name}.yaml", nc=1, verbose=False)
        peer.model.args, peer.model.task = {"imgsz": width_px, "data": ""}, "detect"
        peer.model.pt_path = str(path.with_suffix(".pt"))
        peer.export(format="onnx", imgsz=SHAPES[width_px], batch=2, half=half, verbose=False)
    return path


def paper(folder: Path, half: bool) -> Path:
    """The shipped `yolobr-paper`, for two images at once."""
    from onnxruntime.transformers.float16 import convert_float_to_float16

    model = onnx.load(shipped_model("yolobr-paper"))
    for port in (*model.graph.input, *model.graph.output):
        port.type.tensor_type.shape.dim[0].dim_value = 2
    onnx.save(convert_float_to_float16(model) if half else model, path := folder / "yolobr-paper-416.onnx")
    return path


def inference_ns(path: Path, device: str, frames: list[np.ndarray]) -> np.ndarray:
    session, place = open_any(path, device, threads=0, graph=True), "cpu" if device == "cpu" else "cuda"
    (images,), (boxes,), binding = session.get_inputs(), session.get_outputs(), session.io_binding()
    kind = np.float16 if "16" in images.type else np.float32
    value = onnxruntime.OrtValue.ortvalue_from_shape_and_type(images.shape, kind, place, 0)
    binding.bind_ortvalue_input(images.name, value)
    binding.bind_ortvalue_output(
        boxes.name, onnxruntime.OrtValue.ortvalue_from_shape_and_type(boxes.shape, kind, place, 0)
    )
    times_ns = []
    for frame in frames:
        pair = cv2.dnn.blobFromImages(np.hsplit(frame, 2), 1 / 255, images.shape[:1:-1], swapRB=True)
        value.update_inplace(pair.astype(kind))
        start_ns = time.monotonic_ns()
        session.run_with_iobinding(binding)
        times_ns.append(time.monotonic_ns() - start_ns)
    return np.array(times_ns[WARM_UPS:])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    own, rest = parser.parse_known_args()
    options = make_parser().parse_args(["bench", *rest])
    own.folder.mkdir(parents=True, exist_ok=True)
    results = measure(options)[0]
    ours, half = results["latency_ms"]["all"][TOTAL], results["device"] != "cpu"
    paths = [yolo(own.folder, name, width, half) for name in ("yolo11n", "yolo12n") for width in SHAPES]
    source, _ = open_source(options.source, load_settings(options.config))
    frames = [frame.image for frame in itertools.islice(iter(source.read, None), WARM_UPS + RUNS)]
    print(
        f"| ms a pair | p50 | Times ours |\n|---|---|---|\n| ballsight, pixels to subscriber | {ours['p50']:.1f} | 1 |"
    )
    for path in (*paths, paper(own.folder, half)):
        median_ms = quantiles_ms(inference_ns(path, results["device"], frames))["p50"]
        print(f"| {path.stem} | {median_ms:.1f} | {median_ms / ours['p50']:.1f} |", flush=True)
