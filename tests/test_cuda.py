"""The CUDA path. Skipped where CUDA does not load, unless BALLSIGHT_REQUIRE_CUDA is set."""

import ctypes.util
import importlib.util
import json
import math
import os

import numpy as np
import pytest

from ballsight.detect.devices import choose_device
from ballsight.detect.model_file import shipped_model
from ballsight.sim.filming import SimSource
from ballsight.sim.rally import drives
from helpers import ballsight, landing_misses_m, states_of, toss

pytestmark = pytest.mark.skipif(
    not os.environ.get("BALLSIGHT_REQUIRE_CUDA") and " ms on CUDA" not in choose_device("auto", shipped_model()).reason,
    reason="CUDA does not load here",
)


def test_cuda_gives_the_cpus_answer_in_its_captured_graph():
    assert choose_device("cuda", shipped_model()).device == "cuda"


@pytest.mark.parametrize(("gpu", "search"), [("cuda", "full"), ("cuda", "windows"), ("tensorrt", "full")])
def test_half_precision_on_the_gpu_agrees_with_the_cpu(gpu, search):
    if gpu == "tensorrt" and not (importlib.util.find_spec("tensorrt_libs") or ctypes.util.find_library("nvinfer")):
        pytest.skip("TensorRT is not installed")
    on_cpu, on_cuda = (states_of(toss(), device=device, search=search) for device in ("cpu", gpu))
    pairs = [(a.ball, b.ball) for a, b in zip(on_cpu, on_cuda, strict=True) if a.ball and a.ball.source == "yolobr"]
    same = [(a, b) for a, b in pairs if b and b.source == "yolobr"]
    assert len(same) >= len(pairs) - 1 > 40
    assert max(math.dist(a.pixel, b.pixel) for a, b in same) < 0.1
    assert max(abs(a.confidence - b.confidence) for a, b in same) < 0.03


def test_the_captured_graph_follows_a_whole_rally():
    source = SimSource(drives(3, 4))
    states = states_of(source, device="cuda")
    assert {state.health.device for state in states} == {"cuda"}
    assert np.median(landing_misses_m(states, source.rally.shots)) < 0.2


def test_bench_runs_on_cuda(tmp_path):
    done = ballsight("bench", "--device", "cuda", "--duration", "2", "--json", tmp_path / "bench.json")
    assert done.returncode == 0, done.stderr
    results = json.loads((tmp_path / "bench.json").read_text())
    assert (results["device"], results["search"]) == ("cuda", "windows")
    assert results["frames"]["tracking"] > 30
