"""What can be known of the GPU's path without a GPU."""

import ctypes

import numpy as np
import onnx
import pytest

from ballsight.common.errors import InputError
from ballsight.common.pool import FramePool
from ballsight.detect import cuda_driver, devices, runtime
from ballsight.detect.model_file import INPUTS, half_precision_path, shipped_model
from ballsight.detect.window_network import CapturedNetwork, WindowNetwork
from helpers import toss

# Each has a CUDA kernel for the types that we give it. None computes a shape, which would run on the host.
CUDA_OPERATORS = {
    *("Abs", "Add", "And", "Cast", "Concat", "Constant", "Conv", "Div", "Equal", "Floor", "Greater", "GreaterOrEqual"),
    *("Identity", "Less", "MatMul", "MaxPool", "Min", "Mul", "Relu", "Resize", "Sign", "Slice", "Sub", "Where"),
}


def test_the_graphs_stay_on_the_device_and_have_static_shapes():
    model = onnx.load(half_precision_path(shipped_model()))
    assert {node.op_type for node in model.graph.node} <= CUDA_OPERATORS
    constants = {node.output[0] for node in model.graph.node if node.op_type == "Constant"} | {""}
    for node in model.graph.node:
        if node.op_type in ("Resize", "Slice"):  # these arguments are read on the host
            assert set(node.input[1:]) <= constants
        if set(node.input) & set(INPUTS):
            assert node.op_type == "Cast"  # TensorRT takes uint8 nowhere else
    for port in model.graph.input:
        for side, size in zip(port.type.tensor_type.shape.dim, (1, 1, 720, 7680), strict=True):
            side.dim_value = size
    values = onnx.shape_inference.infer_shapes(model, strict_mode=True, data_prop=True).graph.value_info
    assert len(values) > 50
    assert all(side.dim_value for value in values for side in value.type.tensor_type.shape.dim)


def test_the_bound_batch_gives_the_cpus_answer_from_under_half_a_megabyte():
    bound = CapturedNetwork(shipped_model(), "cpu")
    devices.prove(bound, on_cpu := WindowNetwork(shipped_model()), "the bound session")
    assert bound.batch.nbytes < 500_000
    assert (on_cpu.run(12)[:, 0].max(axis=(1, 2)) > 0).all()  # the proof's windows each show a ball


@pytest.mark.parametrize(
    ("trouble", "chosen", "reason"),
    [
        ("", "cuda", "ms on CUDA"),
        ("slow", "cpu", "ms on CUDA"),
        ("stale", "cpu", "disagree"),
        ("capture", "cpu", "graph"),
    ],
)
def test_auto_takes_a_gpu_only_if_it_is_right_and_faster(monkeypatch, trouble, chosen, reason):
    class Gpu(WindowNetwork):
        def __init__(self, model, device):
            if trouble == "capture":
                raise InputError("the model does not run as a graph: use --device cpu")
            super().__init__(model)

        def run(self, count):
            return super().run(count) * (trouble != "stale")

    monkeypatch.setattr(devices, "CapturedNetwork", Gpu)
    monkeypatch.setattr(devices.onnxruntime, "get_available_providers", lambda: ["CUDAExecutionProvider"])
    monkeypatch.setattr(devices, "_time_ms", lambda network: 1.0 if isinstance(network, Gpu) == (not trouble) else 2.0)
    choice = devices.choose_device("auto", shipped_model())
    assert (choice.device, reason in choice.reason) == (chosen, True)
    if trouble in ("stale", "capture"):
        with pytest.raises(InputError, match=reason):
            devices.choose_device("cuda", shipped_model())


def test_half_precision_gives_the_same_peaks():
    source = toss()
    images = [source.render(index)[:368].reshape(1, 1, 368, -1) for index in (0, 38, 39, 40)]
    full, half = (
        runtime.open_any(model, "cpu").run(None, dict(zip(INPUTS, images, strict=True)))[0][0]
        for model in (shipped_model(), half_precision_path(shipped_model()))
    )
    assert np.allclose(half[0], full[0], devices.LOGIT_RTOL, devices.LOGIT_ATOL)
    assert np.abs(half - full)[1:, full[0] > 0].max() < 0.1


def test_an_engine_is_cached_by_model_shape_gpu_and_version(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))

    def folder(model=b"a", rows=720, gpu="Orin", version="10.3"):
        monkeypatch.setattr(runtime, "tensorrt_version", lambda: version)
        monkeypatch.setattr(runtime, "describe_gpu", lambda: gpu)
        return runtime._tensorrt_options(model, {"rows": rows}, True)["trt_engine_cache_path"]

    assert len({folder(), folder(), folder(b"b"), folder(rows=376), folder(gpu="H100"), folder(version="10.4")}) == 5
    assert len(list((tmp_path / "ballsight").iterdir())) == 5


def test_the_pool_never_reuses_an_image_while_a_view_of_it_lives():
    pool = FramePool(32, 64, 2)
    corner, second = pool.take()[:4, :4], pool.take()
    assert np.shares_memory(second, pool.memory)
    assert not np.shares_memory(pool.take(), pool.memory)
    address = corner.ctypes.data
    del corner
    assert pool.take().ctypes.data == address


def test_pinning_registers_the_whole_pool_and_reports_a_refusal(monkeypatch):
    calls, codes = [], {}

    class Driver:
        def __getattr__(self, name):
            return lambda *arguments: calls.append((name, arguments)) or codes.get(name, 0)

    monkeypatch.setattr(ctypes, "CDLL", lambda name: Driver())
    monkeypatch.setattr(cuda_driver, "_device", cuda_driver._device.__wrapped__)
    cuda_driver.pin(memory := FramePool(32, 64).memory)
    address, size, _ = dict(calls)["cuMemHostRegister_v2"]
    assert (address.value, size.value) == (memory.ctypes.data, memory.nbytes)
    codes["cuMemHostRegister_v2"] = 2
    with pytest.raises(InputError, match="error 2"):
        cuda_driver.pin(memory)
    assert calls[-1][0] == "cuCtxPopCurrent_v2"
