"""Chooses where the network runs. A GPU must first give the CPU's answer, in the very session that will be used."""

import statistics
import time
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from ballsight.common.errors import InputError
from ballsight.detect.recolouring import YELLOW_BGR
from ballsight.detect.runtime import NAMES, PROVIDERS, onnxruntime
from ballsight.detect.window_network import CapturedNetwork, WindowNetwork
from ballsight.detect.windows import MAX_WINDOWS, WINDOW_PX

LOGIT_RTOL, LOGIT_ATOL, CENTRE_PX = 0.05, 0.3, 0.25  # what half precision may cost
MESSAGE_WINDOWS, TIMED_RUNS = 2, 15  # a message waits for a window in each eye


class Choice(NamedTuple):
    device: str  # `cpu`, `cuda` or `tensorrt`
    reason: str
    network: WindowNetwork


def choose_device(asked: str, model: Path) -> Choice:
    """Only `auto` falls back."""
    on_cpu, gpu = WindowNetwork(model), "cuda" if asked == "auto" else asked
    if asked == "cpu":
        return Choice(asked, "it was asked for", on_cpu)
    try:
        if PROVIDERS[gpu] not in onnxruntime.get_available_providers():
            raise InputError(
                f'this ONNX Runtime is built without {NAMES[gpu]}: pip uninstall onnxruntime and install ".[gpu]", '
                "or use --device cpu"
            )
        prove(on_gpu := CapturedNetwork(model, gpu), on_cpu, NAMES[gpu])
    except InputError as error:
        if asked != "auto":
            raise
        return Choice("cpu", str(error).rpartition(": ")[0], on_cpu)
    gpu_ms, cpu_ms = _time_ms(on_gpu), _time_ms(on_cpu)
    reason = f"a message's windows take {gpu_ms:.2f} ms on {NAMES[gpu]}, and {cpu_ms:.2f} ms on the CPU"
    return Choice("cpu", reason, on_cpu) if asked == "auto" and cpu_ms < gpu_ms else Choice(gpu, reason, on_gpu)


def prove(network: WindowNetwork, on_cpu: WindowNetwork, name: str) -> None:
    """On windows that each show a ball in flight. A wrong kernel, or a stale graph, shows only in what it gives."""
    images = np.random.default_rng(0).integers(
        96, 104, (len(on_cpu.batch), MAX_WINDOWS, WINDOW_PX, WINDOW_PX, 3), np.uint8
    )
    for age, windows in enumerate(images[:0:-1]):
        for index, window in enumerate(windows):
            cv2.circle(window, (28 - 9 * age, 18 + index), 2 + index // 4, YELLOW_BGR, -1, cv2.LINE_AA)
    network.batch[:] = on_cpu.batch[:] = images.reshape(on_cpu.batch.shape)
    peaks, expected = network.run(MAX_WINDOWS), on_cpu.run(MAX_WINDOWS)
    centred = (np.abs(peaks - expected)[:, 1:3].max(axis=1) < CENTRE_PX)[expected[:, 0] > 0].all()
    if not (centred and np.allclose(peaks[:, 0], expected[:, 0], LOGIT_RTOL, LOGIT_ATOL)):
        raise InputError(
            f"{name} and the CPU disagree on the model's output: export both files again, or use --device cpu"
        )


def _time_ms(network: WindowNetwork) -> float:
    times_s = []
    for _ in range(TIMED_RUNS):
        t_s = time.perf_counter()
        network.run(MESSAGE_WINDOWS)
        times_s.append(time.perf_counter() - t_s)
    return 1e3 * statistics.median(times_s)
