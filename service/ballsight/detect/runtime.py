"""Loads a model on the device that was asked for."""

import contextlib
import ctypes
import hashlib
import importlib
import io
import logging
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ballsight.common.errors import InputError
from ballsight.detect.cuda_driver import describe_gpu
from ballsight.detect.model_file import half_precision_path, min_logit

try:
    import onnxruntime
except (ImportError, AttributeError) as error:  # a wheel for NumPy 1 raises either
    if getattr(error, "name", None) == "onnxruntime":
        raise InputError('ONNX Runtime is not installed: pip install ".[cpu]" or ".[gpu]" in the checkout') from error
    raise InputError(
        f"ONNX Runtime is installed, but does not load ({' '.join(str(error).split())[:200]}): "
        "it may be built for another NumPy, as on a Jetson; see docs/deployment.md"
    ) from error

log = logging.getLogger(__name__)

PROVIDERS = {"cpu": "CPUExecutionProvider", "cuda": "CUDAExecutionProvider", "tensorrt": "TensorrtExecutionProvider"}
NAMES = {"cuda": "CUDA", "tensorrt": "TensorRT"}
_SILENT = 4  # failures reach the user as our one line, not as the runtime's log
_GPU_REMEDY = "check the NVIDIA driver and libraries against docs/runtime.md, or use --device cpu"


def open_session(
    model: Path, device: str, *, threads: int = 1, shape: tuple[int, int, int] | None = None, graph: bool = False
) -> tuple[Any, float]:
    """A YOLOBR session and its threshold. `shape` fixes its images, rows and columns."""
    half = half_precision_path(model)
    sizes = {"images": shape[0], "rows": shape[1], "row_bytes": 3 * shape[2]} if shape else {}
    chosen = half if device != "cpu" and model.is_file() and half.exists() else model
    session = open_any(chosen, device, threads=threads, sizes=sizes, graph=graph)
    return session, min_logit(model, session.get_modelmeta().custom_metadata_map)


def open_any(
    model: Path | bytes, device: str, *, threads: int = 1, sizes: Mapping[str, int] | None = None, graph: bool = False
) -> Any:
    """A captured `graph` needs I/O binding and fixed shapes."""
    onnxruntime.disable_telemetry_events()
    onnxruntime.set_default_logger_severity(_SILENT)
    if isinstance(model, Path) and not model.is_file():
        raise InputError(f"the model {model} does not exist: correct detector.model")
    options = onnxruntime.SessionOptions()
    options.log_severity_level = _SILENT
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    for name, size in (sizes or {}).items():
        options.add_free_dimension_override_by_name(name, size)
    if device == "cpu":
        try:
            return onnxruntime.InferenceSession(model, options, [PROVIDERS[device]])
        except Exception as error:
            raise InputError(f"{model!s} is not an ONNX model ({_gist(error)}): correct detector.model") from error
    providers: list[Any] = [(PROVIDERS["cuda"], {"enable_cuda_graph": int(graph and device == "cuda")})]
    if device == "tensorrt":
        providers.insert(0, (PROVIDERS[device], _tensorrt_options(model, sizes, graph)))
    return _open_on_gpu(model, options, providers, NAMES[device])


def tensorrt_version() -> int:
    """From the library itself, since TensorRT 10 has no bindings for this Python."""
    with contextlib.suppress(ModuleNotFoundError):  # a Jetson has the libraries without the wheel
        importlib.import_module("tensorrt_libs")  # which loads them
    try:
        return int(ctypes.CDLL("libnvinfer.so.10").getInferLibVersion())
    except OSError as error:
        raise InputError(
            f'TensorRT does not load ({error}): pip install ".[tensorrt]", or use --device cuda'
        ) from error


def _tensorrt_options(model: Path | bytes, sizes: Mapping[str, int] | None, graph: bool) -> dict[str, Any]:
    key = hashlib.sha256(model.read_bytes() if isinstance(model, Path) else model)
    key.update(f"{sizes} {describe_gpu()} {tensorrt_version()} {onnxruntime.__version__}".encode())
    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "ballsight", key.hexdigest()[:16])
    folder.mkdir(parents=True, exist_ok=True)
    if not any(folder.glob("*.engine")):
        log.info("building a TensorRT engine in %s; this can take minutes, once", folder)
    return {
        "trt_fp16_enable": True,
        "trt_engine_cache_enable": True,
        "trt_engine_cache_path": str(folder),
        "trt_cuda_graph_enable": graph,
    }


def _open_on_gpu(model: Path | bytes, options: Any, providers: list[Any], name: str) -> Any:
    printed = io.StringIO()
    try:
        with contextlib.redirect_stdout(printed):  # stdout may be carrying JSON lines
            if hasattr(onnxruntime, "preload_dlls"):
                onnxruntime.preload_dlls()
            session = onnxruntime.InferenceSession(model, options, providers, enable_fallback=0)
    except Exception as error:
        raise InputError(f"{name} did not load ({_gist(error)}): {_GPU_REMEDY}") from error
    # Without its libraries the runtime quietly builds a session on the next provider.
    if session.get_providers()[0] != providers[0][0]:
        reason = _gist(printed.getvalue().partition("\n")[0]) or "its libraries or the driver are missing"
        raise InputError(f"{name} did not load ({reason}): {_GPU_REMEDY}")
    session.disable_fallback()
    return session


def _gist(error: object) -> str:
    text = " ".join(str(error).split())
    cause = re.search(r"CU\w+ failure[^;]*", text)
    return (cause[0] if cause else text)[:200].strip()
