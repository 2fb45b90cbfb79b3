"""Loads a model on the device that was asked for, and proves that it runs there."""

import contextlib
import io
import re
from pathlib import Path
from typing import Any

import numpy as np

from ballsight.detect.model import INPUTS, half_precision_path, min_logit
from ballsight.errors import InputError

try:
    import onnxruntime
except ImportError as error:
    raise InputError('ONNX Runtime is not installed: pip install ".[cpu]" or ".[gpu]" in the checkout') from error

CUDA = "CUDAExecutionProvider"
_SILENT = 4  # failures reach the user as our one line, not as the runtime's log
_CUDA_MEND = "check the NVIDIA driver, CUDA and cuDNN against docs/runtime.md, or use --device cpu"


def choose_device(device: str, model: Path) -> tuple[str, str]:
    """`cpu` or `cuda`, and why. Only `auto` falls back."""
    if device == "tensorrt":
        raise InputError("this release has no TensorRT support: use --device cuda")
    if device == "cpu":
        return device, "it was asked for"
    try:
        _prove_cuda(model)
    except InputError as error:
        if device == "cuda":
            raise
        return "cpu", str(error).rpartition(": ")[0]
    return "cuda", "the model runs on it"


def _prove_cuda(model: Path) -> None:
    if CUDA not in onnxruntime.get_available_providers():
        raise InputError(
            'this ONNX Runtime is built without CUDA: pip uninstall onnxruntime and install ".[gpu]", '
            "or use --device cpu"
        )
    # A missing cuDNN shows only when a convolution runs, and a wrong kernel only in what it gives.
    images = np.random.default_rng(0).integers(90, 130, (len(INPUTS), 1, 1, 32, 96), np.uint8)
    feed = dict(zip(INPUTS, images, strict=True))
    (expected,), (session, _) = open_session(model, "cpu")[0].run(None, feed), open_session(model, "cuda")
    try:
        (peaks,) = session.run(None, feed)
    except Exception as error:  # the runtime's errors share no narrower base
        raise InputError(f"CUDA loaded but cannot run the model ({_gist(error)}): {_CUDA_MEND}") from error
    if not np.allclose(peaks[:, 0], expected[:, 0], rtol=0.05, atol=0.3):
        raise InputError(
            "CUDA and the CPU disagree on the model's output: export both files again, or use --device cpu"
        )


def open_session(model: Path, device: str, *, threads: int = 1, graph: bool = False) -> tuple[Any, float]:
    """The session and its model's threshold. A CUDA `graph` needs I/O binding and one input shape."""
    onnxruntime.disable_telemetry_events()
    onnxruntime.set_default_logger_severity(_SILENT)
    if not model.is_file():
        raise InputError(f"the model {model} does not exist: correct detector.model")
    options = onnxruntime.SessionOptions()
    options.log_severity_level = _SILENT
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    if device == "cuda":
        half = half_precision_path(model)
        session = _open_on_cuda(half if half.exists() else model, options, graph)
    else:
        try:
            session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
        except Exception as error:
            raise InputError(f"{model} is not an ONNX model ({_gist(error)}): correct detector.model") from error
    return session, min_logit(model, session.get_modelmeta().custom_metadata_map)


def _open_on_cuda(model: Path, options: Any, graph: bool) -> Any:
    provider = (CUDA, {"enable_cuda_graph": int(graph)})
    printed = io.StringIO()
    try:
        with contextlib.redirect_stdout(printed):  # stdout may be carrying JSON lines
            if hasattr(onnxruntime, "preload_dlls"):
                onnxruntime.preload_dlls()
            session = onnxruntime.InferenceSession(model, options, [provider], enable_fallback=0)
    except Exception as error:
        raise InputError(f"CUDA did not load ({_gist(error)}): {_CUDA_MEND}") from error
    # Without its libraries the runtime quietly builds a CPU session.
    if session.get_providers()[0] != CUDA:
        reason = _gist(printed.getvalue().partition("\n")[0]) or "its libraries or the driver are missing"
        raise InputError(f"CUDA did not load ({reason}): {_CUDA_MEND}")
    session.disable_fallback()
    return session


def _gist(error: object) -> str:
    text = " ".join(str(error).split())
    cause = re.search(r"CU\w+ failure[^;]*", text)
    return (cause[0] if cause else text)[:200].strip()
