"""The SDK's double for a real process, which misbehaves as the file $ZED_TROUBLE says."""

import ctypes
import os
import sys
import time
from pathlib import Path

import numpy as np
import onnxruntime

import zed_double
from helpers import rectified_sim


def trouble():
    return Path(os.environ["ZED_TROUBLE"]).read_text() if "ZED_TROUBLE" in os.environ else ""


class Stamps:
    last_ns = 0

    def get(self, count, default):
        def stamp(t_ns):
            kind = trouble()
            self.last_ns = self.last_ns if kind == "repeat" else t_ns
            return self.last_ns + {"jump ahead": 3600 * 10**9, "jump back": -3600 * 10**9}.get(kind, 0)

        return stamp


class Opens:
    def popleft(self):
        return "CAMERA_NOT_DETECTED" if trouble() == "unplugged" else "SUCCESS"


def before_grab():
    if (kind := trouble()) == "hang":
        time.sleep(1e4)
    elif kind == "hang with the lock":
        ctypes.PyDLL(None).sleep(10_000)
    elif kind == "crash":
        os.abort()
    elif kind == "corrupt":  # a real camera still takes a frame's time over it
        bench.count += 1
        time.sleep(1 / bench.sim.fps)
    return {"unplugged": "CAMERA_NOT_DETECTED", "corrupt": "CORRUPTED_FRAME"}.get(kind)


def picture(count):
    bench.shown = getattr(bench, "shown", count) if trouble() == "frozen" else count
    return np.roll(bench.sim.render(bench.shown), 8 * (trouble() == "knocked"), 0)


def run(session, *arguments, real=onnxruntime.InferenceSession.run):
    if trouble() == "inference":
        raise RuntimeError("CUDA failure 700: an illegal memory access")
    return real(session, *arguments)


onnxruntime.InferenceSession.run = run
bench = zed_double.Bench(rectified_sim(), opens=Opens(), stamps=Stamps(), before_grab=before_grab, trouble=picture)
zed_double._bench = bench
sys.modules[__name__] = zed_double
