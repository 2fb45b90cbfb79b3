"""Times YOLO11n and YOLO12n on a 720p stereo pair, inference alone: python bench/peers.py FOLDER [cpu|cuda]

Needs `pip install ultralytics onnxslim` (AGPL, so never a dependency) unless FOLDER already holds the exports.
Weights are random, which does not change the time. Each peer gets a static shape, I/O binding, every core,
and on CUDA fp16 and a captured graph. Its resizing, upload, decoding and tracking are not counted.
"""

import statistics
import sys
import time
from pathlib import Path

import numpy as np
import onnxruntime

SHAPES = {640: (384, 640), 1280: (736, 1280)}  # 720p letterboxed to the stride, as Ultralytics does
RUNS = 30


def exported(folder: Path, name: str, width_px: int, half: bool) -> Path:
    path = folder / f"{name}-{width_px}{'-fp16' * half}.onnx"
    if not path.exists():
        from ultralytics import YOLO
        from ultralytics.nn.tasks import DetectionModel

        peer = YOLO(f"{name}.yaml")
        peer.model = DetectionModel(f"{name}.yaml", nc=1, verbose=False)
        peer.model.args, peer.model.task, peer.model.pt_path = (
            {"imgsz": width_px, "data": ""},
            "detect",
            str(path.with_suffix(".pt")),
        )
        peer.export(format="onnx", imgsz=SHAPES[width_px], batch=2, half=half, verbose=False)
    return path


def median_ms(path: Path, device: str) -> float:
    provider = ("CUDAExecutionProvider", {"enable_cuda_graph": 1}) if device == "cuda" else "CPUExecutionProvider"
    session = onnxruntime.InferenceSession(path, providers=[provider])
    if device == "cuda" and session.get_providers()[0] != "CUDAExecutionProvider":
        sys.exit("CUDA did not load")
    binding, rng = session.io_binding(), np.random.default_rng(0)
    (images,), (boxes,) = session.get_inputs(), session.get_outputs()
    values = [
        onnxruntime.OrtValue.ortvalue_from_numpy(
            rng.random(port.shape).astype(np.float16 if "16" in port.type else np.float32), device, 0
        )
        for port in (images, boxes)
    ]
    binding.bind_ortvalue_input(images.name, values[0])
    binding.bind_ortvalue_output(boxes.name, values[1])
    times_ms = []
    for _ in range(3 + RUNS):
        start_s = time.perf_counter()
        session.run_with_iobinding(binding)
        times_ms.append(1e3 * (time.perf_counter() - start_s))
    return statistics.median(times_ms[3:])


if __name__ == "__main__":
    folder, device = Path(sys.argv[1]), (sys.argv[2:] or ["cpu"])[0]
    folder.mkdir(parents=True, exist_ok=True)
    if device == "cuda":
        onnxruntime.preload_dlls()
    paths = [exported(folder, name, width, device == "cuda") for name in ("yolo11n", "yolo12n") for width in SHAPES]
    for path in paths:
        print(f"{path.stem}: {median_ms(path, device):.2f} ms a pair", flush=True)
